package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func (b *browser) search(text string) {
	b.t.Helper()
	b.fill("[name=q]", text)
	b.navigates(func() { b.press(kb.Enter) })
}

func (b *browser) back(address string) {
	b.t.Helper()
	evaluate[bool](b, "history.back(), true")
	b.await(`location.pathname + location.search === %s`, address)
}

// chooseDates types days with no time of day into the filter menu.
func (b *browser) chooseDates(days ...time.Time) {
	b.t.Helper()
	b.click("summary", "Filters")
	for i, day := range days {
		evaluate[bool](b, `document.querySelectorAll("[data-time] [type=date]")[%s].focus(), true`, fmt.Sprint(i))
		b.press(day.Format("01022006"))
	}
}

func uiControlsMatchTheURL(t *testing.T, b *browser, c *apiClient) {
	failed := chatTurn(2, "user:7:chat", time.Minute, "user.id", "ada", "tags", []any{"refunds", "vip"})
	failed.status = ptrace.StatusCodeError
	c.send(chatTurn(1, "s", time.Hour, "user.id", "bo", "env", "staging"), failed)
	controls := func(want ...string) {
		t.Helper()
		b.await(`["q", "userId", "outcome", "range"].map(name => document.querySelector("[name=" + name + "]").value).join() === %s`, strings.Join(want, ","))
	}

	b.open("/turns")
	b.search("question")
	b.click("summary", "Filters")
	b.fill("[name=userId]", "ada")
	b.choose("[name=outcome]", "FAILED")
	b.follow("button", "Apply")
	b.navigates(func() { b.choose("[name=range]", "24h") })
	controls("question", "ada", "FAILED", "24h")
	b.back("/turns?outcome=FAILED&q=question&range=all&userId=ada")
	controls("question", "ada", "FAILED", "all")
	b.back("/turns?q=question&range=all")
	controls("question", "", "", "all")
	b.back("/turns")
	controls("", "", "", "all")

	for typed, want := range map[string]string{
		"attr=tags=refunds": "question 2", "attr=env!=staging": "question 2", "outcome:failed outcome:timeout": "question 2",
		"user: bo": "question 1", "user:7:chat": "question 2", "-user:ada": "question 1",
	} {
		b.open("/turns")
		b.search(typed)
		require.Equal(t, []string{want}, b.texts("[data-row]"), typed)
		chips := b.texts(".chip")
		b.navigates(func() { b.choose("[name=sort]", "cost") })
		require.Equal(t, chips, b.texts(".chip"), "the form sends again what %s set", typed)
	}

	b.open("/sessions?userId=ada&range=7d&sessionIdPrefix=us")
	b.search("question")
	require.ElementsMatch(t, []string{"q=question", "range=7d", "sessionIdPrefix=us", "userId=ada"}, strings.Split(strings.TrimPrefix(b.address(), "/turns?"), "&"))
	require.Len(t, b.texts("[data-row]"), 1)

	zone := b.livesIn("America/New_York")
	b.open("/turns?range=1h")
	b.chooseDates(time.Date(2026, 3, 1, 0, 0, 0, 0, zone))
	b.navigates(func() { b.press(kb.Escape) })
	require.Equal(t, "/turns?from=2026-03-01T05%3A00%3A00.000Z", b.address())
	require.Equal(t, []string{"Chosen dates"}, b.texts("[name=range] :checked"))
	require.Equal(t, "2026-03-01", b.value("[type=date]"))

	// Half a date is no date, and holds nothing up.
	b.open("/turns")
	b.click("summary", "Filters")
	evaluate[bool](b, `document.querySelector("[type=date]").focus(), true`)
	b.press("03")
	b.click("[name=q]", "")
	b.search("answer")
	require.Equal(t, "/turns?q=answer&range=all", b.address())
}

func uiLists(t *testing.T, b *browser, c *apiClient) {
	c.send(plainSpan{turn: 1000}, plainSpan{turn: 1001})
	b.open("/turns")
	b.sees("#count", "2 turns")

	var spans []plainSpan
	for turn := 1; turn <= 120; turn++ {
		spans = append(spans, chatTurn(turn, fmt.Sprint("chat-", turn), time.Duration(turn)*time.Minute, "user.id", fmt.Sprint("user-", turn),
			"gen_ai.request.model", fmt.Sprint("model-", turn%8), "gen_ai.usage.cost", 0.01))
	}
	unpriced := plainSpan{turn: 1, id: 2, ago: time.Minute, attributes: object{
		"gen_ai.operation.name": "chat", "gen_ai.request.model": "home-made", "gen_ai.usage.input_tokens": 5_000_000,
	}}
	c.send(append(spans, unpriced)...)
	for _, list := range []string{"/sessions", "/turns"} {
		b.open(list)
		b.sees("#plain", "2 plain traces")
		require.Equal(t, "question 1", b.texts("[data-row]")[0])
		b.follow("a", "Next page")
		second := b.texts("[data-row]")
		b.follow("a", "Next page")
		b.follow("a", "Previous page")
		require.Equal(t, second, b.texts("[data-row]"))
		b.follow("a", "Previous page")
		require.Equal(t, list, b.address())
		b.follow("#plain a", "")
		require.Len(t, b.texts("[data-row]"), 2)
	}

	b.open("/turns")
	b.sees("#count", "120 turns")
	b.click("[data-tick]", "")
	b.sees(".rows tr", "question 2", "user-2", "chat-2")
	b.follow(".about-turn a", "user-2")
	b.click("[data-tick]", "")
	b.follow("button", "Compare (2 of 2)")
	require.Equal(t, "/compare?turn="+turnNumbered(1)+"&turn="+turnNumbered(2), b.address(), "a tick outlives a change of filter")

	b.open("/")
	b.sees(".ranking", "Models", "home-made")
	b.follow("a", "All users")
	require.Len(t, b.texts(".ranking .row-link"), 120)
	b.open("/?model=model-1")
	b.sees(".list-notes", "whole turns", "model-1 alone: 180 tokens, $0.15")

	c.send(chatTurn(200, "tagged", 0, "gen_ai.input.messages", strings.Repeat("hay ", 90)+"needle"))
	for _, name := range []string{"helpfulness overall", "tone of the answer", "groundedness in sources"} {
		c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(200)+"/feedback", object{"name": name, "value": 1})
	}
	defer b.do(chromedp.EmulateViewport(1440, 900))
	for _, width := range []int64{1440, 880, 375} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.open("/turns?q=needle&sort=cost")
		b.await(`(() => {
			const box = document.querySelector("mark").getBoundingClientRect(), link = document.querySelector(".hit").getBoundingClientRect();
			return box.bottom <= link.bottom + 1 && box.right <= link.right + 1;
		})()`)
		shown := evaluate[[]string](b, `[...document.querySelectorAll("th")].filter(e => e.checkVisibility()).map(e => e.textContent)`)
		require.Contains(t, shown, "Cost", width)
		require.Equal(t, width > 375, len(shown) >= 6, "%d: %v", width, shown)
	}
}

func uiPagesFollow(t *testing.T, b *browser, c *apiClient) {
	c.send(chatTurn(1, "s", 0, "gen_ai.usage.input_tokens", 0, "gen_ai.usage.output_tokens", 0))
	b.open("/sessions")
	b.sees("tr", "question 1")
	c.send(chatTurn(1, "s", 0, "gen_ai.usage.cost", 0.25))
	b.sees("tr", "question 1", "$0.25")

	b.open("/turns/" + turnNumbered(1) + "?tab=feedback")
	c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(1)+"/feedback", object{"name": "tone", "value": "curt"})
	b.sees("main", "curt")

	c.send(chatTurn(2, "ageing", 56*time.Second))
	b.open("/turns?range=1m")
	b.await(`document.querySelectorAll("[data-row]").length === 1`)

	b.open("/")
	require.Equal(t, "1h", b.value("[name=range]"))
	c.send(chatTurn(3, "s", 72*time.Hour))
	b.sees(".figure", "Turns", "3 spans")
	require.Equal(t, "7d", b.value("[name=range]"), "the range that the figures are of")

	b.open("/turns/" + turnNumbered(1))
	c.ok(http.MethodDelete, c.v1+"/sessions/s", nil)
	b.sees("main", "not found")

	b.open("/turns")
	c.server.Kill()
	b.sees(".live", "Offline")
	c.server.Restart()
	b.sees(".live", "Live")
	for _, line := range b.takeLog() {
		require.Contains(t, line, "Failed to load resource")
	}
}
