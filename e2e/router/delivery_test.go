package router

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestEveryViewOfATaskShowsTheAnswerThatWasDelivered(t *testing.T) {
	t.Parallel()
	c := start(t, "builtin: false\nbackends:\n"+scripted(t, "a", 0).Entry("a", 1, "quality: 0.9")+scripted(t, "b", 0).Entry("b", 1, "quality: 0.85")+
		scripted(t, "c", 0).Entry("c", 1, "quality: 0.8")+scripted(t, "d", 0).Entry("d", 1, "quality: 0.95"), nil)
	task := c.run("Which city is it? a=Lyon b=Nice c=Metz d=503 ", object{"mode": "best"})
	assert.Equal(t, []string{`["d","a","b","c"]`, "Lyon"}, []string{tried(task), task.Get("result.text").Str})
	assert.Contains(t, task.Get("result.result_validation.not_checked").Raw, "no two answers agree")

	turn := c.lens(instancePath + "/turns/" + task.Get("result.turn.turn_id").Str)
	assert.Equal(t, "Lyon", turn.Get("responsePreview.text").Str)
	assert.InDelta(t, task.Get("cost.usd").Num, turn.Get("turn.costUsd").Num, 1e-12)
	assert.Contains(t, turn.Get("steps.#.name").Raw, "deliver the answer of a")
	assert.JSONEq(t, `[1]`, c.lens(instancePath+"/stats?attr=router.delivered=true").Get("[turns]").Raw)
	session := c.lens(instancePath + "/sessions").Get("items.0").Raw
	assert.Contains(t, session, `"Lyon"`)
	assert.NotContains(t, session, `"Metz"`)
	chat := c.lens(instancePath + "/export?format=chat").Get("messages.@reverse.0")
	assert.Equal(t, "Lyon", chat.Get("content").Str, chat.Raw)

	failed := c.run(classify+" a=403 b=403 c=403 d=403 ", nil)
	assert.Equal(t, failed.Get("cost.usd").Num, c.lens(instancePath+"/turns/"+c.get("/v1/tasks/"+failed.Get("id").Str+"/execution").Get("turn.turn_id").Str).Get("turn.costUsd").Num)
}

func TestBothMCPServersAnswerBehindAProxy(t *testing.T) {
	t.Parallel()
	c := start(t, "", nil)
	for _, base := range []string{c.server.Router, c.server.API} {
		list := func(key string) int {
			return lenstest.Do(t, http.MethodPost, base+"/mcp", key, object{"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
				"Accept", "application/json, text/event-stream", "Host", "lens.example.com").Status
		}
		assert.Equal(t, []int{http.StatusOK, http.StatusUnauthorized}, []int{list(c.key), list("")})
	}
}
