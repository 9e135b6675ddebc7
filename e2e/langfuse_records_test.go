package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

func (c langfuseClient) own(path string) gjson.Result {
	c.t.Helper()
	reply := c.Do(http.MethodGet, c.API+"/api/v1/instances/default"+path, c.Key, nil)
	require.Equal(c.t, http.StatusOK, reply.Status, "%s: %s", path, reply.Body)
	return gjson.ParseBytes(reply.Body)
}

// checkPages reads a list in pages of several sizes, and compares its ids and its total.
func (c langfuseClient) checkPages(list, want string) {
	c.t.Helper()
	total := len(strings.Fields(want))
	for _, limit := range []int{1, 2, 4} {
		var ids []string
		for page := 1; page <= total/limit+2; page++ {
			reply := c.call(http.StatusOK, http.MethodGet, fmt.Sprintf("%s&limit=%d&page=%d", list, limit, page), nil)
			assert.EqualValues(c.t, total, reply.Get("meta.totalItems").Int(), list)
			for _, id := range reply.Get("data.#.id").Array() {
				ids = append(ids, id.Str)
			}
		}
		assert.Equal(c.t, want, strings.Join(ids, " "), "%s by %d", list, limit)
	}
}

// checkCursor is checkPages for a list that has no total.
func (c langfuseClient) checkCursor(list, want string) {
	c.t.Helper()
	var ids []string
	for cursor := "1"; cursor != ""; {
		reply := c.call(http.StatusOK, http.MethodGet, list+"&limit=2&cursor="+cursor, nil)
		for _, id := range reply.Get("data.#.id").Array() {
			ids = append(ids, id.Str)
		}
		cursor = reply.Get("meta.cursor").Str
	}
	assert.Equal(c.t, want, strings.Join(ids, " "), list)
}

func (c langfuseClient) traceOfACall(id string, trace object, input any) {
	trace["id"] = id
	c.ingest(langfuseEvent("trace-create", 0, trace), langfuseEvent("generation-create", 1, object{
		"id": id + " call", "traceId": id, "startTime": "2026-03-01T12:00:01Z", "endTime": "2026-03-01T12:00:02Z", "model": "m", "input": input, "output": "ok",
		"usage": object{"input": 1, "output": 1, "totalCost": 0.25},
	}))
}

func TestLinkedTurnsAreTheirRuns(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	link := func(item, trace string) {
		c.call(http.StatusOK, http.MethodPost, "dataset-run-items", object{"runName": "first try", "datasetItemId": item, "traceId": trace})
	}
	for set, items := range map[string][]string{"EN -> DE": {"a", "b", "c"}, "n=1": {"d"}} {
		c.call(http.StatusOK, http.MethodPost, "v2/datasets", object{"name": set})
		for _, id := range items {
			c.call(http.StatusOK, http.MethodPost, "dataset-items", object{"datasetName": set, "id": id, "input": "ask " + id})
		}
	}
	link("a", "early")
	for _, id := range []string{"early", "late", "elsewhere", "live"} {
		c.traceOfACall(id, object{"name": "agent of " + id}, "hello")
	}
	link("b", "late")
	link("b", "late")
	link("c", "never sent")
	link("d", "elsewhere")
	c.call(http.StatusOK, http.MethodPost, "scores", object{"traceId": "late", "name": "exact", "value": 1})
	c.ingest(langfuseEvent("span-create", 3, object{"id": "more", "traceId": "live"}))

	agents := func(query string) any { return c.own("/search?" + query).Get("items.#.agentId").Value() }
	assert.ElementsMatch(t, []any{"agent of live"}, agents(""))
	assert.ElementsMatch(t, []any{"agent of early", "agent of late"}, agents("experiment=first+try"))
	runs := c.own("/experiments").Get("items").Array()
	require.Len(t, runs, 2)
	assert.ElementsMatch(t, []any{"agent of elsewhere"}, agents("experiment="+url.QueryEscape(runs[0].Get("name").Str)))
	assert.JSONEq(t, `["EN -> DE",3,0.5,{"exact":1},{"exact":1}]`, runs[1].Get("[dataset,done,costUsd,sums,scored]").Raw)
	assert.EqualValues(t, 4, c.call(http.StatusOK, http.MethodGet, "traces", nil).Get("meta.totalItems").Int())
	assert.NotRegexp(t, "rejected_records|no_spans", c.own("/diagnostics").Raw)
}

func TestATraceNamedInProseGivesNoAgent(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t, "--no-content")}
	c.traceOfACall("short", object{"name": "order status"}, "hello")
	c.traceOfACall("long", object{"name": "why has my parcel to Elm Street not come"}, "hello")
	c.ingest(langfuseEvent("trace-create", 3, object{"id": "short", "output": "bye"}), langfuseEvent("trace-create", 3, object{"id": "long", "output": "bye"}))
	assert.ElementsMatch(t, []any{"order status", "langfuse"}, c.own("/search").Get("items.#.agentId").Value())
	assert.Equal(t, "order status", c.call(http.StatusOK, http.MethodGet, "traces/short", nil).Get("name").Str)
}

func TestAnErasedTraceGivesNoItem(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	c.traceOfACall("t", object{"userId": "ada"}, "my address")
	c.call(http.StatusOK, http.MethodPost, "v2/datasets", object{"name": "set"})
	item := object{"datasetName": "set", "id": "i", "input": "my address", "sourceTraceId": "t"}
	c.call(http.StatusOK, http.MethodPost, "dataset-items", item)
	require.Equal(t, http.StatusOK, c.Do(http.MethodDelete, c.API+"/api/v1/instances/default/users/ada", c.Key, nil).Status)
	c.call(http.StatusBadRequest, http.MethodPost, "dataset-items", item)
	c.call(http.StatusNotFound, http.MethodGet, "dataset-items/i", nil)
}

func TestListsOfScores(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	c.call(http.StatusOK, http.MethodPost, "v2/datasets", object{"name": "set"})
	c.call(http.StatusOK, http.MethodPost, "dataset-items", object{"datasetName": "set", "id": "i", "input": "ask"})
	run := c.call(http.StatusOK, http.MethodPost, "dataset-run-items", object{"runName": "r", "datasetItemId": "i", "traceId": "t0"}).Get("datasetRunId").Str
	for n := range 6 {
		c.ingest(langfuseEvent("score-create", n, object{"id": fmt.Sprint(n), "traceId": fmt.Sprint("t", n%3), "name": []string{"even", "odd"}[n%2], "value": n}))
	}
	c.ingest(
		langfuseEvent("score-create", 7, object{"id": "1", "traceId": "t1", "name": "again", "value": 9}),
		langfuseEvent("score-create", 8, object{"id": "session", "sessionId": "s", "name": "odd", "value": "fine"}),
		langfuseEvent("score-create", 9, object{"id": "run", "datasetRunId": run, "name": "even", "value": 4}),
	)
	c.call(http.StatusNoContent, http.MethodDelete, "scores/3", nil)
	for list, want := range map[string]string{
		"v2/scores?": "session 1 5 4 2 0 run", "scores?": "1 5 4 2 0", "v2/scores?name=odd": "session 5", "v2/scores?scoreIds=1,3,run": "run 1",
		"v2/scores?value=4&operator=>=": "1 5 4 run", "v2/scores?dataType=CATEGORICAL": "session", "v2/scores?traceId=t1": "1 4",
		"v2/scores?fromTimestamp=2026-03-01T12:00:01Z&toTimestamp=2026-03-01T12:00:05Z": "4 2", "v2/scores?datasetRunId=" + run: "run",
	} {
		c.checkPages(list, want)
	}
	c.checkCursor("v3/scores?", "session 1 5 4 2 0 run")
	c.checkCursor("v3/scores?valueMin=4", "1 5 4 run")
	assert.Equal(t, "again", c.call(http.StatusOK, http.MethodGet, "v2/scores/1", nil).Get("name").Str)
	c.call(http.StatusOK, http.MethodDelete, "traces/t1", nil)
	assert.EqualValues(t, 3, c.call(http.StatusOK, http.MethodGet, "scores?limit=1", nil).Get("meta.totalItems").Int())
}

func TestListsOfObservationsAndSessions(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	for n, trace := range []struct{ session, user, environment, spans string }{
		{"early", "ada", "", "a1 a2 a3"}, {"middle", "bo", "test", ""}, {"", "ada", "", "b1"}, {"late", "bo", "", "c1 c2"}, {"early", "ada", "test", "d1"},
	} {
		id := fmt.Sprint("t", n)
		c.ingest(langfuseEvent("trace-create", 10*n, object{"id": id, "sessionId": trace.session, "userId": trace.user, "environment": trace.environment}))
		for i, span := range strings.Fields(trace.spans) {
			c.ingest(langfuseEvent("span-create", 10*n+i+1, object{"id": span, "traceId": id, "name": span[1:]}))
		}
	}
	const byOTLP = "00000000000000e1" // no span stands for its trace
	require.Equal(t, http.StatusOK, c.Do(http.MethodPost, c.OTLP+"/v1/traces", c.Key, fmt.Sprintf(
		`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%s%[1]s","spanId":%[1]q,"name":"1","startTimeUnixNano":"%d"}]}]}]}`,
		byOTLP, time.Date(2026, 3, 1, 12, 0, 25, 0, time.UTC).UnixNano())).Status)

	all := "d1 c2 c1 " + byOTLP + " b1 a3 a2 a1"
	for list, want := range map[string]string{
		"observations?": all, "observations?userId=ada": "d1 b1 a3 a2 a1", "observations?name=2": "c2 a2", "observations?traceId=t3": "c2 c1",
		"observations?toStartTime=2026-03-01T12:00:03Z": "a2 a1",

		"sessions?": "late middle early", "sessions?environment=test": "early middle",
		"sessions?fromTimestamp=2026-03-01T12:00:05Z": "late middle", "sessions?toTimestamp=2026-03-01T12:00:30Z": "middle early",
	} {
		c.checkPages(list, want)
	}
	c.checkCursor("v2/observations?", all)
	c.checkCursor("v2/observations?name=1", "d1 c1 "+byOTLP+" b1 a1")
}

func TestListsOfItems(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	c.traceOfACall("t", object{}, "hello")
	add := func(set string, item object) {
		item["datasetName"], item["input"] = set, "ask"
		c.call(http.StatusOK, http.MethodPost, "v2/datasets", object{"name": set})
		c.call(http.StatusOK, http.MethodPost, "dataset-items", item)
	}
	add("one", object{"id": "kept", "sourceTraceId": "t"})
	for set, ids := range map[string]string{"one": "a b c d", "two": "e a f"} {
		for id := range strings.FieldsSeq(ids) {
			add(set, object{"id": id})
		}
	}
	c.checkPages("dataset-items?", "kept a b c d e a f")
	c.checkPages("dataset-items?sourceTraceId=t", "kept")
	c.call(http.StatusConflict, http.MethodGet, "dataset-items/a", nil)

	secondPage := func() string {
		return c.call(http.StatusOK, http.MethodGet, "dataset-items?datasetName=one&limit=2&page=2", nil).Get("data.#.id").Raw
	}
	c.call(http.StatusOK, http.MethodDelete, "traces/t", nil)
	assert.JSONEq(t, `["c","d"]`, secondPage())
	c.checkPages("dataset-items?datasetName=one", "a b c d")
	add("one", object{"id": "a", "status": "ARCHIVED"})
	add("one", object{"id": "g"})
	assert.JSONEq(t, `["d","g"]`, secondPage())
	assert.Equal(t, "two", c.call(http.StatusOK, http.MethodGet, "dataset-items/a", nil).Get("datasetName").Str)
	c.call(http.StatusNotFound, http.MethodGet, "dataset-items?datasetName=three", nil)
}

func TestThePlaygroundSendsAnUploadedImage(t *testing.T) {
	t.Parallel()
	echo := func(_ context.Context, r routertest.Received) routertest.Script {
		return routertest.Script{Text: r.Body.Get("messages.0.content.0.image_url.url").Str}
	}
	owner := startAPI(t, routerWith(t, routertest.NewProvider(t, echo).Entry("echo", "openai", ""))...)
	c, person := langfuseClient{t, owner.server}, newVisitor(t, owner.server)
	id, _ := c.upload("order/17", "image/png", sourceImage)
	assert.NotContains(t, c.own("/diagnostics").Raw, "no_spans")
	reference := "@@@langfuseMedia:type=image/png|id=" + id + "|source=base64_data_uri@@@"
	c.traceOfACall("order/17", object{}, []object{{"role": "user", "content": []object{{"type": "image_url", "image_url": object{"url": reference}}}}})
	person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.Key))
	assert.Contains(t, follow(t, c.Server, person, "/trace/order/17"), "/attachments/"+id)

	turn := c.own("/search").Get("items.0.traceId").Str
	span := c.own("/turns/" + turn).Get(`steps.#(operation=="model").spanId`).Str
	page := person.expect(http.StatusOK, http.MethodGet, "/playground?turn="+turn+"&span="+span, "")
	streamed, result := owner.play(variantsModel.ReplaceAllString(html.UnescapeString(openedVariant.FindStringSubmatch(page)[1]), `"settings":{"model":"echo"`))
	assert.Equal(t, "data:image/png;base64,"+base64.StdEncoding.EncodeToString([]byte(sourceImage)), streamed, result.Raw)
}
