package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/require"
)

// manyItems makes them from turns, from a file, and one by one as an SDK does, and runs experiments on them.
func manyItems(d doors, items int) {
	d.sendLopsided(items)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "yes") }))
	defer agent.Close()
	var file strings.Builder
	file.WriteString("input,expected\n")
	for i := range items {
		fmt.Fprintf(&file, "question %d,yes\n", i)
	}
	d.once("CLI `datasets import`", func() { d.Run("datasets", "import", "file", writeFile(d.b, d.b.TempDir(), "items.csv", file.String())) })
	d.commands("datasets add kept --limit 10000 --keep-answers", "datasets export kept")
	for _, name := range []string{"before", "after"} {
		d.once("CLI `eval`, "+name, func() {
			d.Run("eval", "--dataset", "kept", "--name", name, "--check", "contains:yes", "--agent-url", agent.URL)
		})
	}
	require.NoError(d.b, d.request(http.MethodPost, langfuseAPI+"/v2/datasets", `{"name":"sdk"}`))
	d.posts("Langfuse: add an item", items, func(i int) (string, string) {
		return langfuseAPI + "/dataset-items", fmt.Sprintf(`{"datasetName":"sdk","id":"item-%d","input":"question %[1]d"}`, i)
	})
	d.posts("Langfuse: link a trace to a run", items, func(i int) (string, string) {
		return langfuseAPI + "/dataset-run-items", fmt.Sprintf(`{"runName":"linked","datasetItemId":"item-%d","traceId":%q}`, i, turnID(i))
	})
	d.rest()
	d.gets("API", ownAPI, "/datasets/kept", "/experiments", "/experiments/after/report?baseline=before", "/experiments/linked/report", "/audit", "/audit/export")
	d.gets("UI", "", "/dataset?name=kept", "/experiments", "/experiment?name=after&baseline=before", "/experiment?name=linked", "/settings/audit")
	d.gets("Langfuse", langfuseAPI, "/dataset-items?datasetName=sdk", "/dataset-items?datasetName=sdk&page=20", "/dataset-items", "/datasets/sdk/runs/linked")
	d.once("Langfuse: read a set page by page", func() {
		for page := range items / 50 {
			require.NoError(d.b, d.request(http.MethodGet, fmt.Sprint(langfuseAPI, "/dataset-items?datasetName=sdk&limit=50&page=", page+1), ""))
		}
	})
	d.tools("list_evals", `get_dataset "name":"kept"`, `get_experiment "name":"after","baseline":"before"`)
	d.commands("erase user heavy --yes", "experiments delete before --yes", "datasets delete file --yes")
}

// manyVersions saves them all under one name, as a job that saves a prompt at each deployment does.
func manyVersions(d doors, versions int) {
	d.sendLopsided(1000)
	d.posts("Langfuse: save a version", versions-1, func(i int) (string, string) {
		return langfuseAPI + "/v2/prompts", fmt.Sprintf(`{"name":"p","prompt":"Help {{who}}, take %d.","labels":["production"]}`, i)
	})
	d.rest()
	d.gets("API", ownAPI, "/prompts", "/prompts/p", "/prompts/p/versions", "/prompts/p/diff?from=1")
	d.gets("UI", "", "/prompts", "/prompt?name=p", "/playground?prompt=p")
	d.gets("Langfuse", langfuseAPI, "/v2/prompts", "/v2/prompts/p")
	d.tools("list_prompts", `get_prompt_history "name":"p"`)
	d.commands("prompts rollback p production", "prompts delete p --yes")
}

// manyNames makes prompts, data sets with a run each, and alerts.
func manyNames(d doors, count int) {
	d.sendLopsided(1000)
	each := func(name, path, body string) {
		d.posts(name, count-2, func(i int) (string, string) { return path, strings.ReplaceAll(body, "#", fmt.Sprint(i)) })
	}
	each("Langfuse: save a prompt", langfuseAPI+"/v2/prompts", `{"name":"p#","prompt":"Help {{who}}.","labels":["production"]}`)
	each("Langfuse: make a set", langfuseAPI+"/v2/datasets", `{"name":"set#"}`)
	each("Langfuse: add an item", langfuseAPI+"/dataset-items", `{"datasetName":"set#","id":"item-#","input":"q"}`)
	each("Langfuse: link a trace to a run", langfuseAPI+"/dataset-run-items", `{"runName":"run#","datasetItemId":"item-#","traceId":"trace-#"}`)
	each("API: add an alert", ownAPI+"/alerts", `{"name":"a#","metric":"latencyMs.p95","filter":"attr=app.customer%3Dc-#","window":"1d","above":9000}`)
	d.gets("API", ownAPI, "/prompts", "/datasets", "/experiments", "/alerts")
	d.gets("UI", "", "/?range=30d", "/prompts", "/datasets", "/experiments", "/experiment?name=run7", "/alerts", "/turns/"+turnID(7).String())
	d.gets("Langfuse", langfuseAPI, "/v2/prompts", "/v2/prompts/p7", "/v2/datasets", "/dataset-items/item-7", "/datasets/set7/runs/run7", "/v2/scores")
	d.tools("list_prompts", "list_evals", "list_alerts")
	d.commands("erase user heavy --yes")
}
