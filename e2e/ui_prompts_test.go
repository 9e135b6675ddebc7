package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/router/routertest"
)

func TestPromptsInABrowser(t *testing.T) {
	t.Parallel()
	midway := make(chan struct{})
	defer close(midway)
	provider := routertest.NewProvider(t, func(ctx context.Context, r routertest.Received) routertest.Script {
		if r.Body.Get("tools.#").Int() > 0 && len(r.Results) < 2 {
			return routertest.Script{Text: "Let me look.", Tools: []routertest.ToolUse{{Name: "get_weather", Arguments: `{"city":"Bergen"}`}}}
		}
		script := parrot(ctx, r)
		if strings.Contains(script.Text, "slowly") {
			script.Midway = func() routertest.Mishap { <-midway; return routertest.NoMishap }
		}
		return script
	})
	claude := routertest.NewProvider(t, func(context.Context, routertest.Received) routertest.Script {
		return routertest.Script{Text: "<b>Grey.</b>"}
	})
	dear := strings.Replace(provider.Entry("dear", "openai", ""), "input_per_mtok: 2", "input_per_mtok: 100000", 1)
	router := routerWith(t, provider.Entry("parrot", "openai", ""), claude.Entry("claude", "anthropic", ""), dear)
	newBrowser(t).run(t, "from an empty store", func(t *testing.T, b *browser, c *apiClient) {
		uiWriteAndShipAPrompt(t, b, c)
		uiTryAPrompt(t, b, c, midway)
		uiReplayACall(t, b, c, provider)
	}, router...)
}

func uiWriteAndShipAPrompt(t *testing.T, b *browser, c *apiClient) {
	b.open("/turns")
	b.do(chromedp.EmulateViewport(375, 800))
	b.click(".top button", "Turns")
	b.follow("#screens a", "Prompts")
	b.do(chromedp.EmulateViewport(1440, 900))
	b.follow("main a", "Write a prompt")
	b.fill("[name=name]", "shop/<help> & ?")
	b.fill("[name='content.0']", "\nBe kind to {{who}}.")
	b.click("button", "Add a message")
	b.choose("[name='role.2']", "(placeholder)")
	b.fill("[name='content.2']", "history")
	b.fill("[name=config]", `{"model": "parrot", "top_p": 0.9,}`)
	b.fill("[name=labels]", "Production")
	b.follow("button", "Save the version")
	b.expectStatus(http.StatusBadRequest)
	b.sees(".notice", "are JSON")
	b.audit()
	b.fill("[name=config]", `{"model": "parrot", "top_p": 0.9}`)
	b.follow("button", "Save the version")
	require.Equal(t, `[{"role":"system","content":"\nBe kind to {{who}}."},{"placeholder":"history"}]`, c.at("/prompts/shop%2F%3Chelp%3E%20&%20%3F", "messages"))

	c.send(instructedTurn(1, "x", "prompt.name", "shop/<help> & ?", "prompt.version", 1))
	b.follow("#version a", "Edit")
	b.fill("[name='content.0']", "\nBe brief to {{who}}.")
	b.follow("button", "Save the version")
	require.Equal(t, [][]string{{"Only in version 1", "kind"}, {"Only in version 2", "brief"}}, [][]string{b.texts("#changes del"), b.texts("#changes ins")})
	b.fill("#label [name=label]", "production")
	b.follow("#label button", "version 2")
	b.audit()
	b.follow("button", "Roll back to 1")
	b.sees("#versions tr", "Version 1", "production", "$")
	b.follow("#versions [data-turns='1']", "")
	b.sees("#count", "1 turn")
}

func uiTryAPrompt(t *testing.T, b *browser, c *apiClient, midway chan<- struct{}) {
	b.open("/prompts")
	b.follow("#prompts a", "shop/")
	b.follow("a", "Try in the playground")
	b.fill("#variables label:nth-child(1) textarea", "Bo")
	b.fill("#variables label:nth-child(2) textarea", "Speak slowly")
	b.click("[data-run]", "")
	b.sees("[data-reply]", "system")
	require.NotContains(t, b.texts("[data-reply]")[0], "slowly", "the reply shows before it has ended")
	midway <- struct{}{}
	b.sees(".variant", "Be brief to Bo. | user: Speak slowly", "$0.0", "Open its turn")

	b.click("[data-run]", "")
	b.sees("[data-reply]", "system")
	b.click("[data-stop]", "")
	b.sees("[data-notice]", "Stopped.")
	b.choose(".variant [name=model]", "dear")
	b.click(".variant summary", "Settings")
	b.fill("[name=max_tokens]", "many")
	b.click("[data-run]", "")
	b.sees("[data-notice]", "“Most tokens” is not a number.")
	b.fill("[name=max_tokens]", "200")
	b.fill("#variables textarea", strings.Repeat("dear ", 10_000))
	b.click("[data-run]", "")
	b.sees("[data-notice]", "budget")

	b.fill(".variant [data-messages] textarea", "Be bold to {{who}}.")
	b.click(".variant summary", "Save as a prompt")
	b.click(".variant button", "Save the version")
	b.follow("[data-notice] a", "Open it")
	b.sees("#version", "Version 3", "Be bold to {{who}}.", "history", `"top_p": 0.9`, `"dear"`)

	c.ok(http.MethodPost, c.v1+"/datasets/set", `{"items":[{"input":"hi","metadata":{"who":"Bo"},"expected":"Be kind to Bo. | user: hi"}]}`)
	b.follow("#versions a", "Version 1")
	b.follow("a", "Test on a data set")
	b.choose("#run [name=kind]", "contains")
	b.follow("#run button", "Run")
	b.sees("#measures", "100.00%")
	b.follow(".facts a", "@1")
	b.sees("#versions tr", "Version 1", "tried: contains")
}

func uiReplayACall(t *testing.T, b *browser, c *apiClient, provider *routertest.Provider) {
	const messages = `[{"role":"system","content":"You forecast.\r\nBe exact."},{"role":"user","content":"Weather in Oslo?"},` +
		`{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"get_weather","arguments":"{\"city\":\"Oslo\"}"}}]},` +
		`{"role":"tool","tool_call_id":"c1","content":"rain"}]`
	const tools = `[{"type":"function","function":{"name":"get_weather","description":"Looks out.","parameters":{"type":"object"}}}]`
	c.send(chatTurn(2, "s", 0, "user.id", "kim", "gen_ai.input.messages", messages, "gen_ai.tool.definitions", tools, "gen_ai.request.temperature", 0.5))
	call := "/turns/" + turnNumbered(2) + "?span=" + spanNumbered(1)
	b.open(call)
	b.follow("#panel a", "Open in the playground")
	b.sees("main", "no model “gpt-4o”", "answer 2")
	b.choose(".variant [name=model]", "parrot")
	b.click("button", "Add a variant")
	const second = ".variant:nth-child(2) "
	b.choose(second+"[name=model]", "claude")
	b.fill(second+"[data-messages] textarea", "You guess.")
	b.click("button", "Run all")
	b.sees(".variant + .variant", "<b>Grey.</b>", "claude-model", "Open its turn")
	b.sees(".variant", "Let me look.", `{"city":"Bergen"}`, "Open its turn")
	sent := provider.Received()[len(provider.Received())-1].Body
	require.JSONEq(t, `[`+messages+`,`+tools+`,0.5]`, sent.Get("[messages,tools,temperature]").Raw)
	b.audit()

	b.click("[data-continue]", "")
	b.press("sun")
	b.click("[data-run]", "")
	b.sees("[data-reply]", "tool: rain", "tool: sun")
	require.EqualValues(t, 2, c.turnsWith(""), "runs are no live turns")

	b.click(second+"summary", "Keep as a test")
	b.fill(second+"[name=dataset]", "weather")
	b.click(second+"form button", "Keep")
	b.sees(second+"[data-notice]", "has 1 item")
	require.Equal(t, `["You guess.","<b>Grey.</b>","kim"]`, c.at("/datasets/weather", "items.0.[input.0.content,expected,source.userId]"))

	b.open(call)
	b.click("#panel summary", "Save as a prompt")
	b.fill("#panel [name=name]", "forecast")
	b.follow("#panel button", "Save its instructions")
	b.sees("#version", "You forecast.", "is erased with it", "get_weather")
	require.NotContains(t, b.texts("#version")[0], "Oslo")
	b.audit()
	b.follow("#version a", "Edit")
	b.follow("button", "Save the version")
	b.follow("#versions a", "Version 1")
	b.follow("button", "Keep it")
	c.ok(http.MethodDelete, c.v1+"/users/kim", nil)
	require.Equal(t, "[1]", c.at("/prompts/forecast/versions", "items.#.version"), "an edit of a turn's text is erased with it too")
	require.Equal(t, "0", c.at("/datasets/weather", "items.#"))
}
