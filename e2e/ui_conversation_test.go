package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
)

// setMarkdown chooses between rendering and text as it was sent, for the pages that are opened next.
func (b *browser) setMarkdown(on bool) {
	evaluate[string](b, `document.cookie = "lenscol-markdown=" + %s + "; path=/"`, map[bool]string{true: "1"}[on])
}

func uiRecordedConversations(t *testing.T, b *browser, c *apiClient) {
	files, err := filepath.Glob(filepath.Join(lenstest.Root(), "testdata", "conversations", "*.jsonl"))
	require.NoError(t, err)
	c.server.Run(append([]string{"import"}, files...)...)
	turnOf := func(session string) string { return "/turns/" + c.session(session).Turns[0].TraceID }
	calls := func(session string) []string {
		b.open("/session?id=" + session)
		return evaluate[[]string](b, `[...document.querySelectorAll(".call > summary")].map(e => e.innerText.replaceAll("\n", " | "))`)
	}

	for _, session := range []string{"real-oi", "real-lf"} {
		require.Equal(t, []string{"weather | city: Oslo | weather of Oslo", "weather | city: Cairo | weather of Cairo"}, calls(session)[:2])
		b.sees(".call.failed", "refund", "card expired")
		b.sees(".exchange:last-of-type", "Turn 3", "Failed", "401 Incorrect API key")
	}
	b.audit()
	require.Equal(t, []string{"get_weather | city: Oslo | -4C snow", "get_weather | city: Cairo | 35C sunny"}, calls("noid"))
	require.Equal(t, []string{"get_weather | city: Oslo | 4", "get_time | city: Oslo | 11"}, calls("split")[2:])
	calls("fail1")
	b.click(".call summary", "refund")
	b.sees(".call[open]", "PaymentError: card expired", "Error: card expired, ask for another")

	b.open("/session?id=sub")
	require.Equal(t, []string{"Plan my trip to Rome"}, b.texts(".by-user .sent"))
	require.NotContains(t, b.texts("main")[0], "book nothing")
	b.click(".apart summary", "Sub-agent researcher")
	b.sees(".apart[open]", "Prompt", "Research Rome and book nothing")
	b.audit()

	b.open("/session?id=anth")
	b.sees(".exchange", "Policy", "cannot be returned under any circumstances.", "Reasoning", "The policy says")

	b.open("/session?id=md")
	sent := getAs[query.Conversation](c, c.v1+"/sessions/md").Turns[0].Messages[0].Parts[0].Text
	require.Contains(t, sent, "Compute 2*3*4")
	require.Equal(t, []string{sent}, b.texts(".by-user .sent"))
	b.follow("button", "Markdown")
	b.sees(".prose table", "cat a")
	b.follow("button[aria-pressed=true]", "Markdown")
	require.Equal(t, []string{sent}, b.texts(".by-user .sent"))

	b.open(turnOf("unch"))
	b.press("jjj")
	b.sees("#panel", "Balance: -50")
	require.NotContains(t, b.texts("#panel")[0], "unchanged")
	b.click("summary", "What changed")
	b.sees(".edit", "Approve if amount <> 100")
	require.Equal(t, []string{">", "-"}, b.texts(".edit ins"))

	for session, texts := range map[string][]string{
		"ctx6": {"3 used of 150 fetched", "the first 100 are listed"}, "ctx7": {"pinecone", "The Alpine tent", "Used"},
		"f-retrEmpty": {"Failed", "refund policy", "connection refused"},
	} {
		b.open(turnOf(session) + "?tab=context")
		b.sees("#panel .block", texts...)
		require.NotContains(t, b.texts("#panel")[0], "Found nothing")
	}

	for session, first := range map[string]string{"hid": "pay failed", "par": "declined", "deep": "boom"} {
		b.open(turnOf(session))
		b.sees(".findings > :first-child", "Unrecovered error", first)
	}
	b.open(turnOf("deep"))
	b.await(`(name => name.scrollWidth > 80 && name.clientWidth > 80)([...document.querySelectorAll(".failed .row-link")].at(-1))`)
	b.audit()

	c.send(plainSpan{turn: 1, attributes: map[string]any{"gen_ai.operation.name": "invoke_agent"}})
	b.open("/turns/" + turnNumbered(1))
	require.NotContains(t, b.texts(".facts")[0], "Tokens", "nobody reported usage")
}

func uiCompare(t *testing.T, b *browser, c *apiClient) {
	send := func(turn, limit int, spacing string, temperature float64) {
		var rules []string
		for line := range 60 {
			rules = append(rules, fmt.Sprintf("Rule %d: be careful with order number %d and its customer.", line, line))
		}
		rules[47] = fmt.Sprintf("Refund up to %d euros.", limit)
		c.send(chatTurn(turn, "s", 0, "gen_ai.request.temperature", temperature,
			"gen_ai.input.messages", jsonText([]object{textMessage("system", strings.Join(rules, "\n")), textMessage("user", "Refund?")}),
			"gen_ai.output.messages", "Yes", "gen_ai.tool.definitions", `[{"name":"refund","description":"Pays`+spacing+`back"}]`))
	}
	send(1, 100, " ", 0.2)
	send(2, 1000, "  ", 0.9)
	b.open("/compare?turn=" + turnNumbered(1) + "&turn=" + turnNumbered(2))
	marked := `[...document.querySelectorAll(%s)].filter(e => e.getBoundingClientRect().bottom < innerHeight).map(e => e.textContent)`
	require.Equal(t, []string{"0.2", "100"}, evaluate[[]string](b, marked, ".edit del"), "each change is in view")
	require.Equal(t, []string{"0.9", " ", "1000"}, evaluate[[]string](b, marked, ".edit ins"))
	require.NotContains(t, b.texts("main")[0], "Rule 20:")
	b.audit()
	b.click("a", "lines the same")
	b.sees(".words", "Rule 20:")
}

func uiRunningTurn(t *testing.T, b *browser, c *apiClient) {
	tool := func(id int, result string) plainSpan {
		return plainSpan{turn: 1, id: id, parent: 1, ago: time.Duration(1000-id) * time.Second, attributes: map[string]any{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": fmt.Sprint("tool-", id), "session.id": "s",
			"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": result,
		}}
	}
	next := 2
	grow := func(count int) {
		var spans []plainSpan
		for ; count > 0; count, next = count-1, next+1 {
			spans = append(spans, tool(next, strings.Repeat("long ", 1000)+fmt.Sprint("end-", next)))
		}
		c.send(spans...)
	}
	grow(70)
	b.open("/turns/" + turnNumbered(1))
	// Scrolling to the link loads the rest, so a click could land on a row that has taken its place.
	b.sees("#tree", "more spans")
	evaluate[bool](b, `document.querySelector("#tree > [data-more]").scrollIntoView({block: "center"}), true`)
	b.sees("#tree", "tool-71")
	b.click(".call summary", "tool-52")
	b.click(".call[open] a", "Read on")
	b.sees(".call[open]", "end-52")
	const places = `["#tree", "#panel-body"].map(pane => document.querySelector(pane).scrollTop > 0).concat(
		Math.round(document.querySelector("#tree").scrollTop), Math.round(document.querySelector(".call[open]").getBoundingClientRect().top))`
	before := evaluate[[]any](b, places)
	require.Equal(t, []any{true, true}, before[:2])
	grow(3) // which folds the open call away for a new visitor
	b.sees("#tree", "tool-74")
	b.sees("#panel", "tool-74")
	b.sees(".call[open]", "end-52")
	require.Equal(t, before, evaluate[[]any](b, places))
	b.click("#panel a", "more steps")
	b.await(`document.querySelectorAll(".call").length > 70`)
	b.unfold()
	require.Len(t, b.texts(".call"), 73)

	b.press("3")
	b.fill("[name=comment]", "Half a thou")
	c.send(plainSpan{turn: 1, ago: time.Second})
	b.sees(".page-head", "Completed")
	b.press("ght")
	require.Equal(t, "Half a thought", evaluate[string](b, `document.querySelector("[name=comment]").value`))

	b.open("/session?id=s")
	b.click(".call summary", "tool-2")
	b.sees(".call[open]", "Read on")
	grow(1)
	c.send(chatTurn(2, "s", 0))
	b.sees("main", "tool-75", "answer 2")
	b.sees(".call[open]", "tool-2", "Read on")
}
