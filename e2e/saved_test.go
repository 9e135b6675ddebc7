package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/saved"
)

// savedRequests has one for each operation on views and dashboards.
func (c *apiClient) savedRequests() []apiRequest {
	const get, put, del = http.MethodGet, http.MethodPut, http.MethodDelete
	return []apiRequest{
		{auth.Full, put, c.v1 + "/views/v", `{"query":"measure=firstTokenMs.p95&by=model"}`}, {auth.Full, put, c.v1 + "/dashboards/d", `{"views":["v"]}`},
		{auth.Read, get, c.v1 + "/views", nil}, {auth.Read, get, c.v1 + "/views/v?range=today&tz=Europe/Oslo", nil},
		{auth.Read, get, c.v1 + "/dashboards", nil}, {auth.Read, get, c.v1 + "/dashboards/d", nil},
		{auth.Full, del, c.v1 + "/dashboards/d", nil}, {auth.Full, del, c.v1 + "/views/v", nil},
	}
}

// readySaved makes what a request is about to delete.
func (c *apiClient) readySaved(r apiRequest) {
	if r.method == http.MethodDelete && (r.target == c.v1+"/views/v" || r.target == c.v1+"/dashboards/d") {
		c.ok(http.MethodPut, r.target, `{}`)
	}
}

func TestSavedViews(t *testing.T) {
	t.Parallel()
	server := lenstest.Start(t)
	c := newAPIClient(t, server, auth.DefaultInstance, server.Key)
	read := func(target, path string) string {
		return gjson.GetBytes(c.ok(http.MethodGet, c.v1+target, nil), path).Raw
	}
	require.Equal(t, "[]", read("/views", "items"))
	c.sendReleases()

	server.Run("views", "set", "bad/rate", "--measure", "failureRate", "--by", "release", "--shape", "bars", "--range", "7d")
	c.ok(http.MethodPut, c.v1+"/views/helpful", `{"query":"measure=score.helpful&by=attr.plan&step=1d"}`)
	c.ok(http.MethodPut, c.v1+"/views/fine", `{"query":"step=1m&range=1h"}`)
	server.Run("dashboards", "set", "daily", "helpful", "bad/rate", "fine", "helpful")
	assert.Equal(t, `[["helpful","bad/rate","fine"]]`, read("/dashboards", "items.#.views"))
	assert.Equal(t, `[["v2"],["v1"]]`, read("/views/bad%2Frate", "chart.groups.#.names"))
	assert.Equal(t, "[0.5,1,1]", read("/views/helpful", "chart.groups.#.values.0"))
	assert.Equal(t, "[30,120,2]", read("/dashboards/daily", "views.#.chart.total.turns"))
	assert.Equal(t, "[2,2,2]", read("/dashboards/daily?range=1h", "views.#.chart.total.turns"))
	assert.Contains(t, read("/dashboards/daily?range=90d", "views.2.fault"), "step")
	assert.Contains(t, read("/views/helpful?tz=Asia/Kolkata", "chart.steps.0.to"), "+05:30")
	// The worst group is kept, though it is not the largest.
	c.ok(http.MethodPut, c.v1+"/views/worst", `{"query":"measure=failureRate&by=release&thenBy=attr.plan&shape=bars&limit=1&sessionId!=s5"}`)
	assert.Equal(t, `[{"turns":19,"values":[1]}]`, read("/views/worst", "chart.groups.#.{turns,values}"))
	server.Run("views", "delete", "worst", "--yes")
	assert.Regexp(t, `v2 +33.3%`, server.Run("dashboards", "show", "daily"))

	for _, wrong := range []string{"measure=luck", "by=colour", "relase=v1", "by=agent*model&thenBy=tool", "sort=cost", "shape=list&by=tool", "%zz", "q=" + strings.Repeat("a", limits.SavedViewBytes)} {
		c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/views/fine", saved.View{Name: "fine", Query: wrong})
	}
	c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/dashboards/daily", `{"views":["absent"]}`)
	c.problem(http.StatusBadRequest, http.MethodGet, c.v1+"/dashboards/daily?range=soon", nil)
	c.problem(http.StatusNotFound, http.MethodGet, c.v1+"/views/absent", nil)
	c.withKey(server.NewKey(auth.DefaultInstance, auth.Read)).problem(http.StatusForbidden, http.MethodDelete, c.v1+"/views/fine", nil)
	other := c.fresh(t)
	other.problem(http.StatusNotFound, http.MethodGet, other.v1+"/dashboards/daily", nil)

	// An erased id stays in no view.
	server.Run("views", "set", "one user", "--user", "U1")
	server.Run("views", "set", "one session", "--session", "s2")
	c.ok(http.MethodDelete, c.v1+"/users/u1", nil)
	c.ok(http.MethodDelete, c.v1+"/sessions/s2", nil)
	server.Run("views", "delete", "fine", "--yes")
	assert.Equal(t, `["bad/rate","helpful"]`, read("/views", "items.#.name"))

	server.Restart()
	c = newAPIClient(t, server, auth.DefaultInstance, server.Key)
	assert.Equal(t, `[["helpful","bad/rate"]]`, read("/dashboards", "items.#.views"))
	server.Run("dashboards", "delete", "daily", "--yes")
	assert.Equal(t, "[]", read("/dashboards", "items"))
}
