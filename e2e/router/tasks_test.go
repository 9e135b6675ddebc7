package router

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/routertest"
)

func TestOffline(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "refunds.md"), []byte("Refunds take 14 days."), 0o600))
	owner := start(t, "search_folder: "+folder, nil)
	subtest := func(name string, test func(*testing.T, client)) {
		t.Run(name, func(t *testing.T) {
			test(t, client{t, owner.server, owner.server.NewKey(strings.Fields(name)[0], auth.Full)})
		})
	}

	subtest("each task is a turn that can be read at once", func(t *testing.T, c client) {
		task := c.run("Summarize in one sentence: "+bridge, nil)
		assert.Equal(t, "The council met to discuss the new bridge.", task.Get("result.text").Str)
		assert.Equal(t, `["form","length","grounding"]`, task.Get("result.result_validation.checks.#.name").Raw)
		turn := c.lens(task.Get("result.turn.path").Str)
		assert.Equal(t, `["router","`+task.Get("id").Str+`","COMPLETED"]`, turn.Get("[agentId,sessionId,outcome]").Raw)
		assert.Equal(t, `["decide","execute_tool builtin-summarize","verify"]`, turn.Get("spans.0.children.#.name").Raw)

		turn = c.lens(c.run("Search for refunds", nil).Get("result.turn.path").Str)
		assert.Equal(t, `["file:refunds.md"]`, turn.Get("manifest.entries.0.candidates.#.id").Raw)
		assert.Equal(t, `{"turns":2}`, c.lens("/api/v1/instances/each/stats?range=1h").Get("{turns,modelCalls,unpricedCalls}").Raw)
	})

	subtest("what nothing can do says what to configure", func(t *testing.T, c client) {
		task := c.run("Translate to French: hello", nil)
		assert.Equal(t, "actor.no_agent", task.Get("error.code").Str)
		assert.Contains(t, task.Get("error.detail").Str, "libretranslate")
		assert.Len(t, task.Get("explanation.0.candidates.#.excluded_because").Array(), 4)
		completion := c.tool("atl_complete_task", object{"task": "Classify as red or green: sky"})
		assert.Equal(t, `[false,"decision","NO_MATCH",null]`, completion.Get("[ok,stage,execution_status,execution]").Raw)
	})

	subtest("traceparent joins the caller's turn, and erasing that erases the task", func(t *testing.T, c client) {
		const trace = "0af7651916cd43dd8448eb211c80319c"
		task := c.run("Summarize: "+bridge, nil, "traceparent", "00-"+trace+"-b7ad6b7169203331-01")
		path := task.Get("result.turn.path").Str
		assert.Equal(t, `["`+trace+`"]`, c.lens(path).Get("[sessionId,outcome]").Raw)
		root := `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + trace + `","spanId":"b7ad6b7169203331","name":"plan","attributes":[` +
			`{"key":"session.id","value":{"stringValue":"chat"}},{"key":"agent.name","value":{"stringValue":"caller"}}]}]}]}]}`
		c.json(http.StatusOK, c.server.Do(http.MethodPost, c.server.OTLP+"/v1/traces", c.key, root))
		assert.Equal(t, `["chat","caller","router POST /v1/tasks"]`, c.lens(path).Get("[sessionId,agentId,spans.0.children.0.name]").Raw)

		own := c.run("Summarize: "+bridge, nil).Get("id").Str
		for session, id := range map[string]string{"chat": task.Get("id").Str, own: own} {
			c.get("/v1/tasks/" + id)
			require.Less(t, c.server.Do(http.MethodDelete, c.server.API+"/api/v1/instances/traceparent/sessions/"+session, c.key, nil).Status, 300)
			c.json(http.StatusNotFound, c.do(http.MethodGet, "/v1/tasks/"+id, nil))
		}
	})

	subtest("idempotency keys, pages and other projects", func(t *testing.T, c client) {
		first := c.run("Summarize: "+bridge, nil, "Idempotency-Key", "k")
		id := first.Get("id").Str
		assert.Equal(t, first.Raw, c.json(http.StatusOK, c.do(http.MethodPost, "/v1/tasks", request("Summarize: "+bridge, nil), "Idempotency-Key", "k")).Raw)
		c.json(http.StatusConflict, c.do(http.MethodPost, "/v1/tasks", request("Something else", nil), "Idempotency-Key", "k"))
		assert.EqualValues(t, 1, c.lens("/api/v1/instances/idempotency/stats?range=1h").Get("turns").Int())

		other := client{t, c.server, c.server.Key}
		assert.NotEqual(t, first.Get("project_id").Str, other.run("Summarize: "+bridge, nil, "Idempotency-Key", "k").Get("project_id").Str)
		other.json(http.StatusNotFound, other.do(http.MethodGet, "/v1/tasks/"+id, nil))
		other.json(http.StatusNotFound, other.do(http.MethodPost, "/v1/tasks/"+id+"/cancel", nil))

		second, third := c.run("Hello", nil), c.run("Hello", nil)
		assert.Equal(t, first.Get("[project_id,requester]").Raw, third.Get("[project_id,requester]").Raw)
		page := c.get("/v1/tasks?limit=2")
		assert.Equal(t, "["+third.Raw+","+second.Raw+"]", page.Get("tasks").Raw)
		assert.Equal(t, `{"tasks":[`+first.Raw+`],"next":null}`, c.get("/v1/tasks?limit=2&before="+page.Get("next").Str).Raw)
	})

	subtest("keys need their scope", func(t *testing.T, c client) {
		for key, want := range map[string][2]int{
			"": {401, 401}, "wrong": {401, 401}, c.server.NewKey("keys", auth.Ingest): {403, 403}, c.server.NewKey("keys", auth.Read): {200, 403},
		} {
			c.key = key
			c.json(want[0], c.do(http.MethodGet, "/v1/tasks", nil))
			c.json(want[1], c.do(http.MethodPost, "/v1/tasks", request("Hello", nil)))
			c.json(want[1], c.do(http.MethodPost, "/mcp", "{}"))
		}
	})

	subtest("bad requests name the member", func(t *testing.T, c client) {
		hook := func(url, event, secret string) object {
			return request("x", object{"webhooks": []object{{"url": url, "events": []string{event}, "secret_ref": secret}}})
		}
		for _, bad := range []struct {
			member string
			body   any
		}{
			{"task", object{"budget": object{"per_task_usd": 1, "per_day_usd": 1}}}, {"task", request(" ", nil)},
			{"task", request(strings.Repeat("é", 100_001), nil)}, {"task", request("", object{"task": 7})},
			{"task", request(`Extract with the schema {"type":7}: x`, nil)},
			{"budget", object{"task": "x"}}, {"budget", request("x", object{"budget": 5})},
			{"budget.per_day_usd", request("x", object{"budget": object{"per_task_usd": 1}})},
			{"budget.per_task_usd", request("x", object{"budget": object{"per_task_usd": -1, "per_day_usd": 1}})},
			{"budget.per_task_usd", request("x", object{"budget": object{"per_task_usd": "1", "per_day_usd": 1}})},
			{"budget.per_hour_usd", request("x", object{"budget": object{"per_hour_usd": 1}})},
			{"mode", request("x", object{"mode": "smart"})}, {"mode", `{"mode":"best","mode":"private"}`}, {"Mode", request("x", object{"Mode": "best"})},
			{"webhooks[0].url", hook("http://hooks.test/", "failed", "")}, {"webhooks[0].url", hook("https://127.0.0.1/", "failed", "")},
			{"webhooks[0].events", hook("https://hooks.test/", "done", "")}, {"webhooks[0].secret_ref", hook("https://hooks.test/", "failed", "PATH")},
			{"the body", "[]"}, {"the body", ""},
		} {
			assert.Equal(t, bad.member, c.json(http.StatusBadRequest, c.do(http.MethodPost, "/v1/tasks", bad.body)).Get("member").Str)
		}
		c.json(http.StatusRequestEntityTooLarge, c.do(http.MethodPost, "/v1/tasks", request(strings.Repeat("x", 2<<20), nil)))
		assert.Empty(t, c.get("/v1/tasks").Get("tasks").Array())
	})
}

// frames reads a task's events, and calls visit with the id and kind of each.
func (c client) frames(url, lastID string, visit func(frame string)) {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, nil)
	require.NoError(c.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + c.key}, "Last-Event-Id": {lastID}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok && lines.Scan() {
			visit(id + " " + strings.TrimPrefix(lines.Text(), "event: "))
		}
	}
}

// startStuckTask returns once a task's call has reached a model that never answers. hungUp closes when the call is given up.
func startStuckTask(t *testing.T) (c client, id string, hungUp chan struct{}) {
	t.Helper()
	hungUp = make(chan struct{})
	model := routertest.NewModel(t, func(ctx context.Context, _ routertest.Call) routertest.Answer {
		<-ctx.Done()
		close(hungUp)
		return routertest.Answer{}
	})
	c = start(t, "builtin: false\nbackends:\n"+model.Entry("slow", 1, ""), nil)
	id = c.submit(classify, nil)
	c.server.Await(func() bool { return len(model.Calls()) == 1 })
	return c, id, hungUp
}

func TestCancelStopsTheCallAndChargesIt(t *testing.T) {
	t.Parallel()
	c, id, hungUp := startStuckTask(t)
	open, reserved := c.resource(c.get("/v1/tasks/"+id)), c.get("/v1/budget").Get("reserved_usd").Num
	assert.Equal(t, `["running",3]`, open.Get("[state,progress.last_seq]").Raw)
	assert.Greater(t, reserved, 1024e-6)

	var frames []string
	c.frames(open.Get("progress.stream_url").Str, "1", func(frame string) {
		if frames = append(frames, frame); frame == "3 output" {
			assert.Contains(t, []int{http.StatusAccepted, http.StatusOK}, c.do(http.MethodPost, "/v1/tasks/"+id+"/cancel", nil).Status)
		}
	})
	assert.Equal(t, []string{"2 state", "3 output", "4 output", "5 end"}, frames)
	<-hungUp
	ended := c.resource(c.json(http.StatusOK, c.do(http.MethodPost, "/v1/tasks/"+id+"/cancel", nil)))
	assert.Equal(t, "cancelled", ended.Get("state").Str)
	assert.Equal(t, reserved, ended.Get("cost.usd").Num)
	assert.Equal(t, []any{reserved, 0.0}, c.get("/v1/budget").Get("[spent_usd,reserved_usd]").Value())
	assert.Equal(t, reserved, c.lens("/api/v1/instances/default/stats?range=1h").Get("costUsd").Num)
}

func TestErasureReachesARunningTask(t *testing.T) {
	t.Parallel()
	c, id, hungUp := startStuckTask(t)
	trace := path.Base(c.do(http.MethodGet, "/v1/tasks/"+id, nil).Header.Get("Lens-Turn"))
	require.Equal(t, http.StatusOK, c.server.Do(http.MethodDelete, c.server.API+"/api/v1/instances/default/sessions/"+id, c.key, nil).Status)
	<-hungUp
	assert.Equal(t, http.StatusNotFound, c.do(http.MethodGet, "/v1/tasks/"+id, nil).Status)
	// Another process that ran the task would export its turn before it learned of the erasure.
	now := strconv.FormatInt(time.Now().UnixNano(), 10)
	late := `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + trace + `","spanId":"b7ad6b7169203331","name":"late",` +
		`"startTimeUnixNano":"` + now + `","endTimeUnixNano":"` + now + `"}]}]}]}`
	c.json(http.StatusOK, c.server.Do(http.MethodPost, c.server.OTLP+"/v1/traces", c.key, late))
	assert.Zero(t, c.lens("/api/v1/instances/default/stats").Get("turns").Num)
}

func TestARetryIsTheSameRequestUnderAnotherBudget(t *testing.T) {
	t.Parallel()
	c := start(t, "budget: {per_task_usd: 0.5, per_day_usd: 5}", nil)
	id := c.run("Summarize: "+bridge, nil, "Idempotency-Key", "k").Get("id").Str
	c.server.Args = append(c.server.Args, "--router", configFile(t, "budget: {per_task_usd: 0.2, per_day_usd: 2}"))
	c.server.Restart()
	require.EqualValues(t, 2, c.get("/v1/budget").Get("budget.per_day_usd").Num)
	assert.Equal(t, id, c.json(http.StatusOK, c.do(http.MethodPost, "/v1/tasks", request("Summarize: "+bridge, nil), "Idempotency-Key", "k")).Get("id").Str)
}

func TestMaskingAndRetentionCoverTasks(t *testing.T) {
	t.Parallel()
	c := start(t, "", nil, "--mask", "email", "--content-retention", "1s")
	task := c.run("Extract the emails: write to ann@example.com", nil)
	assert.Equal(t, `["ann@example.com"]`, task.Get("result.text").Str, "the caller gets what it asked for")
	assert.NotContains(t, c.get("/v1/tasks").Raw, "ann@example.com")
	c.server.Restart()
	assert.NotContains(t, c.await(task.Get("id").Str).Raw, "ann@example.com")
	c.server.Await(func() bool {
		return c.await(task.Get("id").Str).Get("[task,result.text]").Raw == `["[EXPIRED]","[EXPIRED]"]`
	})

	c.server.Args = append(c.server.Args, "--retention", "2s")
	c.server.Restart()
	c.server.Await(func() bool { return c.get("/v1/tasks").Get("tasks.#").Int() == 0 })
}
