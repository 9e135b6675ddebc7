package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

// promptRequests has one for each operation on prompts.
func (c *apiClient) promptRequests() []apiRequest {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	p := c.v1 + "/prompts/a%2Fb"
	return []apiRequest{
		{auth.Full, post, c.v1 + "/prompts", `{"name":"a/b","messages":[{"role":"system","content":"{{x}}"}],"config":null,"labels":["production"],"tags":["t"]}`},
		{auth.Full, post, p + "/turns", `{"turnId":"` + turnNumbered(1) + `"}`},
		{auth.Read, get, c.v1 + "/prompts", nil}, {auth.Read, get, p + "?label=latest", nil}, {auth.Read, get, p + "/versions?range=1d&limit=3", nil},
		{auth.Read, get, p + "/diff?from=1", nil}, {auth.Full, post, p + "/keep", `{"version":3}`}, {auth.Full, put, p + "/tags", `{"tags":[]}`},
		{auth.Full, put, p + "/labels/production", `{"version":3}`}, {auth.Full, post, p + "/labels/production/rollback", nil},
		{auth.Full, del, p + "/labels/gone", nil}, {auth.Full, del, c.v1 + "/prompts/gone?label=latest", nil},
	}
}

// readyPrompts makes what a request is about to delete.
func (c *apiClient) readyPrompts(r apiRequest) {
	if strings.HasSuffix(r.target, "/labels/gone") {
		c.ok(http.MethodPut, r.target, `{"version":1}`)
	} else if strings.Contains(r.target, "/prompts/gone") {
		c.ok(http.MethodPost, c.v1+"/prompts", `{"name":"gone"}`)
	}
}

func (c *apiClient) at(target, member string) string {
	return gjson.GetBytes(c.ok(http.MethodGet, c.v1+target, nil), member).Raw
}

// parrot says which messages it was sent.
func parrot(_ context.Context, r routertest.Received) routertest.Script {
	var said []string
	for _, m := range r.Body.Get("messages").Array() {
		said = append(said, m.Get("role").Str+": "+m.Get("content").Str)
	}
	return routertest.Script{Text: strings.Join(said, " | ")}
}

func instructedTurn(n int, instructions string, more ...any) plainSpan {
	return chatTurn(n, fmt.Sprint("s", n), time.Minute, append([]any{"user.id", fmt.Sprint("u", n), "gen_ai.request.temperature", 0.5, "gen_ai.input.messages",
		fmt.Sprintf(`[{"role":"system","content":%q},{"role":"user","content":"question %d"}]`, instructions, n)}, more...)...)
}

// play runs a variant, and returns its streamed text and its result.
func (c *apiClient) play(variant string) (streamed string, result gjson.Result) {
	for line := range strings.Lines(string(c.ok(http.MethodPost, c.v1+"/playground", variant))) {
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			result = gjson.Parse(data)
			streamed += result.Get("text").Str
		}
	}
	return streamed, result
}

func TestPrompts(t *testing.T) {
	t.Parallel()
	local, external := routertest.NewProvider(t, parrot), routertest.NewProvider(t, parrot)
	server := startAPI(t, append(routerWith(t, local.Entry("parrot", "openai", "trust: private"), external.Entry("external", "openai", "")), "--mask", "email")...)
	t.Run("all", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, cli){
			"from a file to a rollback": promptsFromAFileToARollback, "experiments": promptsInExperiments,
			"from a turn": promptsFromATurn, "playground": playgroundRuns,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, cliOf(t, server.fresh(t)))
			})
		}
	})
	assert.Empty(t, external.Received(), "it was offered only what is private")

	server.ok(http.MethodPost, server.v1+"/prompts", `{"name":"p","text":"kept","labels":["production"]}`)
	file, data := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	server.server.Run("backup", file)
	require.NoError(t, lenstest.Command(t, "restore", file, "--data", data).Run())
	assert.Regexp(t, `(?s)p@1 \(latest, production\).*kept`, lenstest.Start(t, "--data", data).Run("prompts", "show", "p"))
	assert.Regexp(t, `prompt saved +done +p@1 \(latest, production\)`, server.server.Run("audit"))
}

func promptsFromAFileToARollback(t *testing.T, c cli) {
	file := writeTemp(t, "p.txt", "\ufeffWrite to help@shop.test.\r\nBe kind to {{name}}.\r\n")
	assert.Contains(t, c.run("prompts", "save", "shop/help", "@"+file, "--label", "production", "--config", `{"temperature":0}`), "shop/help@1 (latest, production)")
	c.run("prompts", "save", "shop/help", "Write to help@shop.test.\nBe brief to {{name}}.", "-m", "shorter", "--tag", "shop")
	assert.Equal(t, `["Write to help@shop.test.\nBe kind to {{name}}.",["name"]]`, c.at("/prompts/shop%2Fhelp", "[text,variables]"), "what people write is not masked")
	assert.Equal(t, `{"temperature":0}`, c.at("/prompts/shop%2Fhelp?version=2", "config"))
	assert.Regexp(t, `Be \[-kind ?-\]\{\+brief ?\+\}`, c.run("prompts", "diff", "shop/help"))
	c.exits(2, "prompts", "label", "shop/help", "production")
	c.run("prompts", "label", "shop/help@latest", "production")
	assert.Regexp(t, `shop/help +text .* latest=2 production=2 +shop`, c.run("prompts"))

	langfuse := func(n, version int) plainSpan {
		return instructedTurn(n, "filled in", "langfuse.observation.prompt.name", "shop/help", "langfuse.observation.prompt.version", version)
	}
	c.send(langfuse(1, 1), langfuse(2, 2), langfuse(3, 2), langfuse(4, 12), instructedTurn(5, "other", "prompt.name", "Shop/Help", "prompt.version", "2"))
	c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(2)+"/feedback", `{"name":"helpful","value":0.25}`)
	reply := c.server.Do(http.MethodPost, c.server.Router+"/v1/chat/completions", c.key, `{"model":"parrot","messages":[{"role":"user","content":"hi"}]}`,
		"Lens-Labels", "prompt.name=shop/help, prompt.version=1")
	require.Equal(t, http.StatusOK, reply.Status)
	assert.Equal(t, `[[2,2,0.25,0],[1,2,0]]`, c.at("/prompts/shop%2Fhelp/versions", "items.#.[version,live.turns,live.scores.helpful.mean,tried.turns]"))
	assert.InDelta(t, 2*(10*2.5+2*10)/1e6, gjson.Parse(c.at("/prompts/shop%2Fhelp/versions", "items.0.live.costUsd")).Num, 1e-12)
	assert.Equal(t, `[[1],"2"]`, c.at("/prompts/shop%2Fhelp/versions?userId=u3&limit=1", "[items.#.live.turns,nextCursor]"))
	assert.Regexp(t, `(?s)2 .* latest production +shorter.*LIVE.*\n2 +2 `, c.run("prompts", "versions", "shop/help"))

	for tool, want := range map[string]string{
		`"list_prompts","arguments":{}`: "production", `"get_prompt","arguments":{"name":"shop/help","version":"1"}`: "Be kind",
		`"get_prompt_history","arguments":{"name":"shop/help"}`: "0.25", `"diff_prompt_versions","arguments":{"name":"shop/help"}`: "brief",
	} {
		reply := c.server.Do(http.MethodPost, c.server.API+"/mcp", c.key, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":`+tool+`}}`,
			"Accept", "application/json, text/event-stream")
		assert.Contains(t, string(reply.Body), want)
	}

	assert.Contains(t, c.run("prompts", "rollback", "shop/help"), "shop/help@1 (production)")
	c.problem(http.StatusBadRequest, http.MethodDelete, c.v1+"/prompts/shop%2Fhelp?version=", nil)
	c.run("prompts", "delete", "shop/help@2", "--yes")
	assert.Equal(t, "[[1]]", c.at("/prompts", "items.#.versions"))
}

func promptsInExperiments(t *testing.T, c cli) {
	c.fed([]byte(`{"input":{"topic":"tax","history":[{"role":"user","content":"hi"}]},"expected":"system: Be calm. | user: hi | user: On tax"}`)).run("datasets", "import", "set", "-")
	c.run("prompts", "save", "tone", "Be calm.", "--label", "production")
	c.run("prompts", "save", "ask", `[{"role":"system","content":"@@@langfusePrompt:name=tone|label=production@@@"},{"type":"placeholder","name":"history"},`+
		`{"role":"user","content":"On {{topic}}"}]`, "--config", `{"model":"parrot","temperature":0.3}`, "--label", "staging")
	c.run("prompts", "save", "ask", `[{"role":"user","content":"Off {{topic}}"}]`)
	eval := []string{"eval", "--dataset", "set", "--check", "equals", "--min", "equals=1"}
	c.run(append(eval, "--name", "run", "--prompt", "ask@staging")...)
	c.exits(4, append(eval, "--prompt", "ask")...)
	assert.Equal(t, `["ask@1","parrot",0.3]`, c.at("/experiments/run", "[promptVersion,model,temperature]"))
	assert.Equal(t, `[[0,1,0],[0,1,1]]`, c.at("/prompts/ask/versions", "items.#.[live.turns,tried.turns,tried.scores.equals.mean]"))

	_, stderr := c.exits(2, append(eval, "--model", "parrot", "--prompt", "aks@staging")...)
	assert.Contains(t, stderr, "neither a managed prompt nor a file")
	_, stderr = c.exits(2, append(eval, "--prompt", "tone")...)
	assert.Contains(t, stderr, "name no model")
}

func promptsFromATurn(t *testing.T, c cli) {
	c.send(instructedTurn(1, "You serve kim@shop.test."), instructedTurn(2, "You serve kim@shop.test."), instructedTurn(3, "Be kind."), instructedTurn(4, "Be bold."))
	for n := 1; n <= 4; n++ {
		c.run("prompts", "save", "p", "--turn", turnNumbered(n))
	}
	assert.JSONEq(t, `[[{"role":"system","content":"You serve [MASKED]."},{"placeholder":"messages"}],{"model":"gpt-4o","temperature":0.5}]`,
		c.at("/prompts/p?version=1", "[messages,config]"))
	assert.Equal(t, "[1,1,2,2]", c.at("/prompts/p/versions", "items.#.live.turns"), "the turns that had these instructions")

	c.fed(numberedItems(1)).run("datasets", "import", "set", "-")
	for _, use := range [][]string{
		{"prompts", "label", "p@3", "production"}, {"eval", "--dataset", "set", "--model", "parrot", "--prompt", "p@3"},
	} {
		_, stderr := c.exits(1, use...)
		assert.Contains(t, stderr, "p@3 holds text from a turn")
	}
	c.run("prompts", "keep", "p@3")
	c.run("prompts", "label", "p@3", "production")
	c.run("erase", "user", "U1", "--yes")
	c.run("erase", "session", "s2", "--yes")
	c.run("erase", "session", "s3", "--yes")
	assert.Equal(t, `[[[3,4],{"latest":4,"production":3}]]`, c.at("/prompts", "items.#.[versions,labels.@pretty:{\"sortKeys\":true}.@ugly]"))
}

func playgroundRuns(t *testing.T, c cli) {
	variant := func(origin, model, text string) string {
		return fmt.Sprintf(`{%s,"settings":{"model":%q},"messages":[{"role":"user","parts":[{"type":"text","text":%q}]}],"variables":{"who":"Bo"}}`, origin, model, text)
	}
	c.run("prompts", "save", "greet", "Greet {{who}}")
	streamed, result := c.play(variant(`"prompt":"greet"`, "parrot", "Greet {{who}}"))
	assert.Equal(t, []string{"user: Greet Bo", "user: Greet Bo"}, []string{streamed, result.Get("parts.0.text").Str})
	assert.Equal(t, result.Get("costUsd").Num, gjson.Parse(c.at("/prompts/greet/versions", "items.0.tried.costUsd")).Num)
	c.play(variant(`"prompt":"greet"`, "parrot", "Shun {{who}}"))
	assert.Equal(t, "[0,1]", c.at("/prompts/greet/versions", "items.0.[live.turns,tried.turns]"), "an edited variant is not the version")
	assert.Equal(t, []int64{0, 2}, []int64{c.turnsWith(""), c.turnsWith("experiment=playground")})
	assert.Contains(t, c.problem(http.StatusBadRequest, http.MethodPost, c.v1+"/playground", variant(`"prompt":"greet"`, "auto", "x")).Detail, "no model")

	reply := c.server.Do(http.MethodPost, c.server.Router+"/v1/chat/completions", c.key, `{"model":"private","user":"kim","messages":[{"role":"user","content":"secret"}]}`)
	private := fmt.Sprintf(`"turnId":%q`, path.Base(reply.Header.Get("Lens-Turn")))
	_, result = c.play(variant(private, "external", "secret"))
	assert.Contains(t, result.Get("error").Str, "private")

	c.send(instructedTurn(1, "a"), instructedTurn(2, "b"), instructedTurn(3, "c"))
	var runs []string
	for n := 1; n <= 3; n++ {
		_, result := c.play(variant(fmt.Sprintf(`"turnId":%q`, turnNumbered(n)), "parrot", "theirs"))
		runs = append(runs, c.v1+"/turns/"+result.Get("turnId").Str)
	}
	c.run("erase", "user", "u1", "--yes")
	c.run("erase", "session", "s2", "--yes")
	c.problem(http.StatusNotFound, http.MethodGet, runs[0], nil)
	c.problem(http.StatusNotFound, http.MethodGet, runs[1], nil)
	c.ok(http.MethodGet, runs[2], nil)
	c.problem(http.StatusNotFound, http.MethodPost, c.v1+"/playground", variant(fmt.Sprintf(`"turnId":%q`, turnNumbered(1)), "parrot", "theirs"))
}
