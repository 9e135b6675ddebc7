package e2e

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// apiRequest is a request that succeeds for a key of its scope, or for the owner's alone if it has none.
type apiRequest struct {
	scope          auth.Scope
	method, target string
	body           any
}

// keyedRequests fills the instance, and returns a request for each operation that takes a key but the tail.
func (c *apiClient) keyedRequests() []apiRequest {
	const get, post = http.MethodGet, http.MethodPost
	retriever := map[string]any{"gen_ai.operation.name": "execute_tool", "iris.component.name": "context_retriever"}
	c.send(chatTurn(1, "s", time.Minute), chatTurn(2, "s", 0, "user.id", "u"), plainSpan{turn: 2, id: 2, parent: 1, attributes: retriever})
	spare := decodeAs[auth.Key](c.t, c.ok(post, c.v1+"/keys", `{"scope":"gateway","budget":{"perDayUsd":5,"each":{"user":{"tokensPerMinute":9}}},"models":["m"]}`))
	turn := "/turns/" + turnNumbered(2)
	requests := []apiRequest{
		{auth.Ingest, post, c.v1 + turn + "/feedback", `{"name":"helpful","value":1,"comment":"quick"}`},
		{auth.Ingest, post, c.v1 + "/sessions/s/feedback", `{"value":"solved","author":{"kind":"person","name":"Ada"}}`},
		{auth.Read, get, c.v1 + "/sessions/s/feedback", nil},
		{auth.Ingest, post, c.v1 + "/import", c.ok(get, c.v1+turn+"/otlp", nil, "Accept", otlpProtobuf)},
		{auth.Full, http.MethodPut, c.v1 + "/retention", `{"turns":"30d","content":"7d","maxBytes":1000000000}`},
		{auth.Full, post, c.v1 + "/retention/review", `{"turns":"30 days"}`},
		{auth.Full, get, c.v1 + "/sessions/s/erasure", nil},
		{auth.Full, get, c.v1 + "/users/u/erasure", nil},
		{auth.Full, http.MethodDelete, c.v1 + "/sessions/gone", nil},
		{auth.Full, http.MethodDelete, c.v1 + "/users/gone", nil},
		{"", post, "/api/v1/instances", `{"id":"second"}`},
		{"", post, c.v1 + "/keys", `{"name":"ci","scope":"ingest"}`},
		{"", http.MethodPut, c.v1 + "/keys/" + spare.ID + "/allowance", `{}`},
		{"", http.MethodDelete, c.v1 + "/keys/" + spare.ID, nil},
		{"", post, "/api/v1/compact", nil},
		{"", post, "/api/v1/reindex", nil},
		{"", http.MethodPut, "/api/v1/prices/models/m", `{"inputPerMTok":1,"outputPerMTok":2}`},
		{"", get, "/api/v1/prices", nil},
		{"", http.MethodDelete, "/api/v1/prices/models/m", nil},
		{"", http.MethodPut, "/api/v1/prices/catalogue", `[{"id":"p","models":[{"id":"m","match":{"equals":"m"},"prices":{}}]}]`},
		{"", http.MethodDelete, "/api/v1/prices/catalogue", nil},
		{auth.Read, get, c.v1 + "/unpriced", nil},
		{auth.Read, get, c.v1 + "/labels", nil},
		{auth.Read, get, c.v1 + "/explain?userId=u", nil},
		{auth.Read, get, c.v1 + "/problems", nil},
		{auth.Read, get, c.v1 + "/prompt-versions", nil},
		{auth.Read, get, c.v1 + "/metrics", nil},
		{auth.Read, get, c.v1 + "/export?format=parquet&of=calls", nil},
	}
	for _, target := range []string{"/api/v1/instances", c.v1 + "/keys", "/api/v1/storage", "/api/v1/backup"} {
		requests = append(requests, apiRequest{"", get, target, nil})
	}
	for _, target := range []string{
		"/agents", "/sessions?agentId=a&range=1h", "/sessions/s", turn, turn + "/content/" + hashOfText(""), turn + "/tools/" + spanNumbered(2) + "/result",
	} {
		requests = append(requests, apiRequest{auth.Read, get, c.lens + target, nil})
	}
	for _, target := range []string{
		"/search?q=question&limit=1", "/stats?range=1h&step=10m&groupBy=agent,model,tool,user,source", "/export", "/export?format=csv",
		"/sessions", "/sessions/s?limit=1", turn, turn + "/spans/" + spanNumbered(1), turn + "/diff", turn + "/otlp", "/diagnostics", "/usage", "/retention",
	} {
		requests = append(requests, apiRequest{auth.Read, get, c.v1 + target, nil})
	}
	return slices.Concat(requests, c.evalRequests(), c.alertRequests(), c.savedRequests(), c.promptRequests(), c.teamRequests())
}

func TestEveryOperationFitsItsSchemaAndChecksItsKey(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	keys := map[auth.Scope]string{"": c.key}
	for _, scope := range []auth.Scope{auth.Ingest, auth.Read, auth.Full} {
		keys[scope] = c.server.NewKey(auth.DefaultInstance, scope)
	}
	stranger := c.server.NewKey("other", auth.Full)
	for _, r := range c.keyedRequests() {
		for _, key := range []string{"", "wrong"} {
			require.Equal(t, lens.ProblemTypeAuthentication, c.withKey(key).problem(http.StatusUnauthorized, r.method, r.target, r.body).Type)
		}
		c.withKey(stranger).problem(http.StatusForbidden, r.method, r.target, r.body)
		for scope, key := range keys {
			c.restoreDeleted(r)
			c.readyAlerts(r)
			c.readySaved(r)
			c.readyPrompts(r)
			if scope == "" || scope == r.scope || scope == auth.Full && r.scope != "" {
				c.withKey(key).ok(r.method, r.target, r.body)
			} else {
				require.Equal(t, lens.ProblemTypePermissions, c.withKey(key).problem(http.StatusForbidden, r.method, r.target, r.body).Type)
			}
		}
	}
	c.problem(http.StatusForbidden, http.MethodGet, "/api/v1/instances/other/search", nil)
	require.Equal(t, "other", decodeAs[auth.Key](t, c.withKey("").ok(http.MethodGet, "/api/v1/key", nil, "X-Api-Key", stranger)).Instance)
	for _, target := range []string{"/health/liveness", "/health/readiness", "/openapi.yaml"} {
		c.withKey("").ok(http.MethodGet, target, nil)
	}

	require.Equal(t, http.StatusOK, c.server.Do(http.MethodHead, c.server.API+"/health/readiness", "", nil).Status)

	served, err := openapi3.NewLoader().LoadFromData(c.withKey("").ok(http.MethodGet, "/openapi.json", nil))
	require.NoError(t, err)
	require.NoError(t, served.Validate(t.Context()))
	for _, item := range served.Paths.Map() {
		for _, operation := range item.Operations() {
			require.True(t, c.called[operation.OperationID] || operation.OperationID == "Tail" || operation.OperationID == "RunVariant", "no test calls %s", operation.OperationID)
		}
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	feedback := c.v1 + "/turns/" + turnNumbered(1) + "/feedback"
	for body, want := range map[string]struct {
		kind            lens.ProblemType
		pointer, detail string
	}{
		`{"name":7}`:   {lens.ProblemTypeInvalidData, "/name", "must be a string"},
		`{"value":[]}`: {lens.ProblemTypeInvalidData, "/value", "a number, a label"},
		`{"score":1}`:  {lens.ProblemTypeUnknownMember, "/score", "not a known member"},
		`{"value":1`:   {lens.ProblemTypeInvalidData, "", "not valid JSON"},
		``:             {lens.ProblemTypeInvalidData, "", "not valid JSON"},
		`[]`:           {lens.ProblemTypeInvalidData, "", "JSON object"},
	} {
		problem := c.problem(http.StatusBadRequest, http.MethodPost, feedback, body)
		require.Equal(t, want.kind, problem.Type)
		require.Contains(t, problem.Detail, want.detail)
		if want.pointer != "" {
			require.Equal(t, want.pointer, problem.Errors[0].Pointer)
		}
	}
	require.Contains(t, c.problem(http.StatusRequestEntityTooLarge, http.MethodPost, feedback, `{}`+strings.Repeat(" ", 1<<20)).Detail, "larger than")
	c.ok(http.MethodPost, feedback, "\ufeff{\r\n\"value\": \"good\"}\r\n", "Content-Type", "application/x-www-form-urlencoded")
	c.problem(http.StatusBadRequest, http.MethodPut, c.v1+"/retention", "null")
	require.Contains(t, c.problem(http.StatusBadRequest, http.MethodPost, c.v1+"/import", "{}").Detail, "cannot be read")
	c.problem(http.StatusConflict, http.MethodPost, "/api/v1/instances", `{"id":"default"}`)
	require.Equal(t, "agnet", c.problem(http.StatusBadRequest, http.MethodGet, c.v1+"/export?agnet=a", nil).Errors[0].Parameter)

	wrongMethod := c.server.Do(http.MethodPost, c.server.API+c.v1+"/retention", c.key, nil)
	require.Equal(t, http.StatusMethodNotAllowed, wrongMethod.Status)
	require.Equal(t, "GET, PUT", wrongMethod.Header.Get("Allow"))
	for target, want := range map[string]string{"/api/v1/nothing": "no such route", "/v1/traces": "OTLP/HTTP port"} {
		reply := c.server.Do(http.MethodPost, c.server.API+target, c.key, nil)
		require.Equal(t, http.StatusNotFound, reply.Status)
		require.Contains(t, decodeAs[lens.Problem](t, reply.Body).Detail, want)
	}
}

func TestOtherSitesCannotReachThePages(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	status := func(method, target, key string, headers ...string) int {
		return c.server.Do(method, c.server.API+target, key, nil, headers...).Status
	}
	require.Equal(t, http.StatusForbidden, status(http.MethodGet, "/", "", "Host", "rebound.example"))
	require.Equal(t, http.StatusForbidden, status(http.MethodPost, "/", "", "Origin", "https://other.example"))
	require.NotEqual(t, http.StatusForbidden, status(http.MethodGet, "/", "", "Host", "LOCALHOST:4319"))
	require.Equal(t, http.StatusUnauthorized, status(http.MethodGet, c.lens+"/agents", "", "Host", "rebound.example"))
	require.Equal(t, http.StatusOK, status(http.MethodGet, c.lens+"/agents", c.key, "Host", "proxy.example"))
	require.Equal(t, http.StatusUnauthorized, status(http.MethodPost, "/mcp", ""))
	require.Equal(t, http.StatusForbidden, status(http.MethodPost, "/mcp", c.server.NewKey(auth.DefaultInstance, auth.Ingest)))
}

func (c *apiClient) tail(t *testing.T, parameters string) *bufio.Scanner {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.server.API+c.v1+"/tail?"+parameters, nil)
	require.NoError(t, err)
	request.Header.Set("X-Api-Key", c.key)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	return bufio.NewScanner(response.Body)
}

// nextEvent returns an event's data, or nil at the end of the stream.
func nextEvent(lines *bufio.Scanner) []byte {
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			return []byte(data)
		}
	}
	return nil
}

func TestTailOutlivesTheWriteTimeoutButNotItsKeyOrServer(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "timeouts.yaml")
	require.NoError(t, os.WriteFile(config, []byte("extensions: {lensapi: {write_timeout: 4s, read_timeout: 4s}}"), 0o600))
	c := startAPI(t, "--config", config)
	reader := c.withKey(c.server.NewKey(auth.DefaultInstance, auth.Read))
	kept, revoked := c.tail(t, "sessionId=wanted"), reader.tail(t, "")
	c.ok(http.MethodDelete, c.v1+"/keys/"+getAs[auth.Key](reader, "/api/v1/key").ID, nil)
	time.Sleep(4200 * time.Millisecond)
	c.send(chatTurn(1, "other", 0), chatTurn(2, "wanted", 0))

	event := nextEvent(kept)
	require.Equal(t, turnNumbered(2), decodeAs[query.TurnItem](t, event).TraceID)
	own, err := ownSchema()
	require.NoError(t, err)
	require.NoError(t, features{}.fit(own.Components.Schemas["TurnItem"], decodeAs[any](t, event)))
	require.Nil(t, nextEvent(revoked))

	c.server.Stop()
	require.Nil(t, nextEvent(kept))
	require.NoError(t, kept.Err())
}
