package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASecondCopyLeavesWhatWasDoneHere(t *testing.T) {
	source, c := startLangfuseSource(t, 3), copier(t, startAPI(t))
	c.run("import", "--from-langfuse", source.URL)
	c.ok(http.MethodPost, c.v1+"/datasets/orders", `{"description":"Ours","items":[{"id":"item-1","input":"Ours?"}],"remove":["item-2"]}`)
	c.ok(http.MethodPut, c.v1+"/prompts/triage/tags", `{"tags":["ours"]}`)
	c.ok(http.MethodDelete, c.v1+"/prompts/shop%2Fsupport?version=3", nil)
	run := c.readJSON("/api/public/datasets/orders/runs").Get("data.0.id").Str
	c.server.Do(http.MethodPost, c.server.API+"/api/public/scores", c.key, map[string]any{"datasetRunId": run, "name": "mean", "value": 1})
	c.run("erase", "session", "chat-1", "--yes")

	// Meanwhile each item, and each prompt's tags, change in Langfuse too.
	source.failWith(func(w http.ResponseWriter, r *http.Request) bool {
		var reply any
		switch r.URL.Path {
		case "/api/public/dataset-items":
			var items []sourceRow
			for _, id := range []string{"item-1", "item-2", "item-3"} {
				items = append(items, sourceRow{"id": id, "datasetName": "orders", "input": "Theirs?"})
			}
			reply = numberedPage(r, items)
		case "/api/public/v2/prompts/triage":
			reply = sourceRow{"type": "chat", "prompt": sourcePrompts["triage 1"]["prompt"], "config": sourcePrompts["triage 1"]["config"], "tags": []string{"theirs"}}
		case "/api/public/v2/prompts/shop/support":
			reply = sourceRow{"type": "text", "prompt": sourcePrompts["shop/support "+r.FormValue("version")]["prompt"], "config": sourceRow{}, "tags": []string{"theirs"}}
		default:
			return false
		}
		_, _ = w.Write(mustEncode(reply))
		return true
	})
	_, stderr := c.exits(3, "import", "--from-langfuse", source.URL)
	assert.Contains(t, stderr, `version 3 of the prompt "shop/support" is left out: it was deleted here`)
	assert.Equal(t, `["Ours",["Ours?","Theirs?"]]`, c.readJSON(c.v1+"/datasets/orders").Get("[dataset.description,items.#.input]").Raw)
	assert.Equal(t, `[[[1],["theirs"]],[[1],["ours"]]]`, c.readJSON(c.v1+"/prompts").Get("items.#.[versions,tags]").Raw)
	assert.Equal(t, "[1]", c.readJSON("/api/public/v2/scores?datasetRunId="+run).Get("data.#.value").Raw)
	assert.Equal(t, "[]", c.readJSON("/api/public/v2/scores?name=solved").Get("data").Raw, "an erased session's score")

	// The session's id may be used again.
	c.server.Do(http.MethodPost, c.server.API+"/api/public/scores", c.key, map[string]any{"sessionId": "chat-1", "name": "solved", "value": 0})
	assert.Equal(t, "[0]", c.readJSON("/api/public/v2/scores?name=solved").Get("data.#.value").Raw)
}
