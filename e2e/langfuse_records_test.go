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
		for _, limit := range []int{1, 2, 4} {
			var ids []string
			for page := 1; page <= 7/limit+2; page++ {
				reply := c.call(http.StatusOK, http.MethodGet, fmt.Sprintf("%s&limit=%d&page=%d", list, limit, page), nil)
				assert.EqualValues(t, len(strings.Fields(want)), reply.Get("meta.totalItems").Int(), list)
				for _, id := range reply.Get("data.#.id").Array() {
					ids = append(ids, id.Str)
				}
			}
			assert.Equal(t, want, strings.Join(ids, " "), "%s by %d", list, limit)
		}
	}
	assert.Equal(t, "again", c.call(http.StatusOK, http.MethodGet, "v2/scores/1", nil).Get("name").Str)
	c.call(http.StatusOK, http.MethodDelete, "traces/t1", nil)
	assert.EqualValues(t, 3, c.call(http.StatusOK, http.MethodGet, "scores?limit=1", nil).Get("meta.totalItems").Int())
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
