package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/router/routertest"
)

func TestUI(t *testing.T) {
	t.Parallel()
	uiScreens(t, newBrowser)
}

// uiScreens goes through every screen, with a browser for each group of them.
func uiScreens(t *testing.T, open func(testing.TB) *browser) {
	for name, screens := range map[string]func(*testing.T, *browser){
		"turns": uiTurnScreens, "lists": uiListScreens, "settings": uiSettingScreens, "router": uiRouterScreens,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			screens(t, open(t))
		})
	}
}

func uiTurnScreens(t *testing.T, b *browser) {
	b.run(t, "session and turn", uiSessionAndTurn)
	b.run(t, "live updates", uiLiveUpdates)
	b.run(t, "recorded conversations", uiRecordedConversations)
	b.run(t, "compare", uiCompare)
	b.run(t, "a running turn", uiRunningTurn)
	b.run(t, "long things", uiLongThings)
	b.run(t, "markup stays text", uiMarkupStaysText)
	b.run(t, "missing content", uiMissingContent, "--mask", "email")
}

func uiListScreens(t *testing.T, b *browser) {
	b.run(t, "first visit", uiFirstVisit)
	b.run(t, "overview and search", uiOverviewAndSearch)
	b.run(t, "figures equal their lists", uiFiguresEqualLists)
	b.run(t, "controls match the URL", uiControlsMatchTheURL)
	b.run(t, "lists", uiLists)
	b.run(t, "pages follow", uiPagesFollow)
}

func uiSettingScreens(t *testing.T, b *browser) {
	b.run(t, "settings", uiSettings)
	b.run(t, "access", uiAccess)
	b.run(t, "alerts", uiAlerts, "--allow-host", "127.0.0.1")
	b.run(t, "forms", uiForms)
	b.run(t, "diagnostics", uiDiagnostics)
}

func uiRouterScreens(t *testing.T, b *browser) {
	release := make(chan struct{})
	down := routertest.NewModel(t, func(context.Context, routertest.Call) routertest.Answer {
		return routertest.Answer{Status: http.StatusBadRequest}
	})
	slow := routertest.NewModel(t, func(ctx context.Context, _ routertest.Call) routertest.Answer {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return routertest.Answer{Text: "A haiku has **three** lines."}
	})
	file := filepath.Join(t.TempDir(), "router.yaml")
	require.NoError(t, os.WriteFile(file, []byte("backends:\n"+down.Entry("cheap", 1, "")+slow.Entry("dear", 20, "")), 0o600))
	b.run(t, "router", func(t *testing.T, b *browser, c *apiClient) { uiRouter(t, b, c, release) }, "--router", file)

	silent := routertest.NewModel(t, func(ctx context.Context, _ routertest.Call) routertest.Answer {
		<-ctx.Done()
		return routertest.Answer{}
	})
	b.run(t, "router's notes", uiRouterNotes, "--router",
		writeTemp(t, "router.yaml", "budget: {per_day_usd: 0}\nstop_timeout: 1ms\nbackends:\n"+silent.Entry("free", 0, "max_in_flight: 1")))
}

func uiFirstVisit(t *testing.T, b *browser, c *apiClient) {
	b.open("/")
	b.sees("main", "Send your first trace", "OTEL_EXPORTER_OTLP_ENDPOINT="+c.server.OTLP)
	b.audit()
	c.server.Do(http.MethodPost, c.server.OTLP+"/v1/traces", "a wrong key", "{}")
	b.sees("#waiting", "Bad key")
	c.send(chatTurn(1, "first", 0))
	b.sees(".figures", "1 span")

	b.follow("button[aria-label='Sign out']", "")
	b.open(strings.TrimPrefix(c.server.SignIn, c.server.API))
	b.expectStatus(http.StatusUnauthorized)
	b.sees("[role=alert]", "already used")
	b.audit()

	b.open("/turns?q=question")
	b.fill("[name=key]", " "+c.fresh(t).key+" ")
	b.follow("button", "Sign in")
	require.Equal(t, "/turns?q=question", b.address())
	b.sees("main", "No turns match")
	b.open("/")
	b.follow("button", "Load the demo data")
	b.sees(".ranking", "claude")
}

func uiOverviewAndSearch(t *testing.T, b *browser, c *apiClient) {
	c.server.Run("demo")
	stats := func(filters string) query.Stats { return getAs[query.Stats](c, c.v1+"/stats?"+filters) }
	rows := func() int64 { return int64(len(b.texts(".rows tbody tr"))) }

	b.open("/")
	b.sees(".figure", "Turns", fmt.Sprint(stats("range=7d").Turns))
	b.audit()
	b.follow(".row-link", "Cut off")
	require.Equal(t, stats("range=7d&finding=CUT_OFF").Turns, rows())
	b.follow(".chip", "Cut off")
	require.Equal(t, "/turns?range=7d", b.address())

	b.press("/")
	b.await(`document.activeElement.name === "q"`)
	b.fill("[name=q]", "parcel outcome:failed")
	b.navigates(func() { b.press(kb.Enter) })
	require.Equal(t, "/turns?outcome=failed&q=parcel&range=7d", b.address())
	require.Equal(t, stats("range=7d&outcome=failed&q=parcel").Turns, rows())
	require.Equal(t, "parcel", strings.ToLower(b.texts("mark")[0]))
	b.click("summary", "Filters")
	b.await(`document.querySelector("#all-model option")`)
	b.audit()
	b.fill("[name=minTokens]", "many")
	b.follow("button", "Apply")
	b.sees("[role=alert]", "must be a number")

	b.open("/turns?agentId=coder&sort=cost")
	csv := evaluate[string](b, `fetch(document.querySelector("[href*='format=csv']").href).then(reply => reply.text())`)
	require.Equal(t, string(c.ok(http.MethodGet, c.v1+"/export?format=csv&agentId=coder", nil)), csv)
	b.click("tr:nth-child(1) [type=checkbox]", "")
	b.click("tr:nth-child(2) [type=checkbox]", "")
	b.follow("button", "Compare")
	b.sees("main", "Compare two turns", "Input tokens", "The answer, and the prompt that gave it")

	b.navigates(func() { b.press("gs") })
	first := b.texts("[data-row]")
	b.audit()
	b.navigates(func() { b.press("]") })
	require.NotEqual(t, first, b.texts("[data-row]"))
	second := b.texts("[data-row]")[1]
	b.navigates(func() { b.press("jj" + kb.Enter) })
	b.sees("h1", second)
}

func uiSessionAndTurn(t *testing.T, b *browser, c *apiClient) {
	c.server.Run("demo")
	b.livesIn("Etc/GMT-9")
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
	})
	require.NoError(t, err)

	session := c.session("demo-boots-01")
	b.open("/session?id=demo-boots-01")
	b.sees(".facts", session.Session.FirstSeen.In(time.FixedZone("", 9*3600)).Format("Jan 2, 03:04"))
	require.Len(t, b.texts(".by-user"), len(session.Turns), "each question once, though every prompt resends it")
	b.sees(".sent", "**43**")
	b.audit()
	b.navigates(func() { b.choose("[name=threadId]", "billing") })
	require.Len(t, b.texts(".exchange"), 1)

	b.open("/turns?q=" + session.Turns[0].TraceID)
	b.click(".crumbs .copy", "")
	b.sees("#toast", "Copied")
	require.Equal(t, session.Turns[0].TraceID, evaluate[string](b, "navigator.clipboard.readText()"))
	b.press("2")
	b.sees("#panel .block", "customer-memory", "1 used of 2 fetched", "Not used")
	b.audit()
	b.press("3")
	b.fill("[name=comment]", "Too short.")
	b.follow("button", "Not helpful")
	b.sees(".evaluation", "helpful: no", "Too short.")

	b.open("/compare?turn=" + session.Turns[0].TraceID + "&turn=" + session.Turns[2].TraceID)
	b.sees(".edit, .only.side-B", "43 in stock")
	b.click("summary", "the same in both")
	b.sees("details[open]", "mountain boots")
	b.audit()

	b.open("/session?id=demo-chart-01")
	b.await(`document.querySelector(".by-user img").naturalWidth > 0`)

	b.open("/session?id=demo-refactor-01")
	b.follow("[data-row]", "Turn 1")
	b.click(".call summary", "grep")
	b.sees(".call[open]", "ARGUMENTS", "RESULT", "store/account.go")
	b.press("jjjj")
	b.sees("#panel", "New in this call", "earlier messages", "Tool definitions", "Tool results")
	require.Empty(t, b.texts("#panel .by-user"), "the question is not new in the second call")
	b.click("summary", "earlier messages")
	b.sees("#panel .by-user", "Queries keep running")
	b.audit()
	b.press("2")
	b.sees(".attribute", "gen_ai.request.model")

	spans := len(b.texts(".fall-name"))
	b.click(".check", "failed")
	b.await(`document.querySelectorAll(".fall-name").length === 1`)
	b.open(b.address())
	require.Len(t, b.texts(".fall-name"), 1, "the URL holds the view")
	b.sees(".attribute", "gen_ai.request.model")
	b.click(".check", "failed")
	b.click(".row-link", "coder")
	b.await("true")
	b.press("f")
	b.sees(".fall-name", fmt.Sprint("+", spans-1))

	b.click("[data-toggle-theme]", "")
	b.navigates(func() { b.press("]") })
	b.sees(".crumbs", "Turn 2 of 2")
	require.Equal(t, "dark", evaluate[string](b, "getComputedStyle(document.documentElement).colorScheme"))
	evaluate[string](b, `document.cookie = "lenscol-theme=; path=/; max-age=0"`)
}

func uiLiveUpdates(t *testing.T, b *browser, c *apiClient) {
	c.send(chatTurn(1, "s", time.Minute))
	b.open("/turns?sessionId=s")
	b.click("[type=checkbox]", "")
	c.send(chatTurn(2, "s", 0), chatTurn(3, "other", 0))
	b.sees(".rows", "question 2")
	require.Equal(t, []string{"question 2", "question 1"}, b.texts("[data-row]"))
	require.Len(t, b.texts(":checked[type=checkbox]"), 1, "an update leaves unchanged rows alone")

	call := chatTurn(4, "s", 0)
	call.id, call.parent = 2, 1
	c.send(call)
	b.open("/turns/" + turnNumbered(4))
	b.sees(".workbench", "No outcome", "answer 4")
	c.send(plainSpan{turn: 4})
	b.sees(".workbench", "Completed", "answer 4")
}

func uiMissingContent(t *testing.T, b *browser, c *apiClient) {
	c.send(chatTurn(1, "s", time.Minute, "gen_ai.output.messages", "Write to ada@example.com"), plainSpan{turn: 2})
	b.open("/turns/" + turnNumbered(1) + "?span=" + spanNumbered(1))
	b.sees("#panel", "Masked.", "Write to [MASKED]")
	b.open("/turns/" + turnNumbered(2))
	b.sees("#panel", "Not captured.")
	b.audit()
	b.open("/compare?turn=" + turnNumbered(1) + "&turn=" + turnNumbered(2))
	b.sees("main", "no prompt to compare")

	c.send(chatTurn(3, "old", 0, "gen_ai.input.messages", "[EXPIRED]", "gen_ai.output.messages", "[EXPIRED]"))
	b.open("/session?id=old")
	b.sees(".exchange", "Expired.", "12 tokens")

	b.open("/turns/" + turnNumbered(9))
	b.expectStatus(http.StatusNotFound)
	b.sees("main", "The turn was not found.")
	b.audit()
}

func uiSettings(t *testing.T, b *browser, c *apiClient) {
	c.send(chatTurn(1, "../a b", 0, "user.id", "Ada"), chatTurn(2, "kept", 0))
	b.open("/settings")
	b.sees("#senders", "OpenTelemetry GenAI")
	b.audit()

	b.follow(".tabs a", "Storage")
	b.fill("[name=turns]", "a month")
	b.follow("button", "Save")
	b.expectStatus(http.StatusBadRequest)
	b.sees("[role=alert]", "must be a period")
	b.fill("[name=turns]", "30 D")
	b.fill("[name=size]", "1GiB")
	for range 2 {
		b.follow("button", "Save")
		require.Equal(t, deletion.Retention{Turns: "30d", MaxBytes: 1 << 30}, getAs[deletion.Retention](c, c.v1+"/retention"))
	}
	b.audit()

	b.follow(".tabs a", "Keys")
	b.fill("[name=name]", "reviewer")
	b.choose("[name=scope]", string(auth.Read))
	b.follow("button", "Make the key")
	reviewer := c.withKey(b.texts("#secret .plain")[0])
	reviewer.session("kept")
	b.audit()
	b.click("summary", "Revoke")
	b.follow("button", "Revoke it")
	reviewer.problem(http.StatusUnauthorized, http.MethodGet, c.lens+"/agents", nil)

	b.open("/sessions?userId=ada")
	b.follow("[data-row]", "question 1")
	b.follow("a", "Erase")
	b.sees(".danger-zone", "../a b", "1 turn")
	b.audit()
	b.click("button", "Erase for good")
	c.turn(turnNumbered(1))
	b.click("[name=confirmed]", "")
	b.follow("button", "Erase for good")
	b.sees("main", "Erased 1 turn.")
	require.Equal(t, []string{"kept"}, sessionIDsOf(c.sessions("agentId=a&range=1h")))
}

func uiRouterNotes(_ *testing.T, b *browser, _ *apiClient) {
	for _, note := range []string{"Running", "It waits its turn"} {
		b.open("/router")
		b.sees("main", "The day's budget is used up", "until 00:00 UTC")
		b.fill("[name=task]", "Write a haiku about rain.")
		b.follow("button", "Run the task")
		b.sees("main", note)
	}
}

func uiRouter(t *testing.T, b *browser, c *apiClient, release chan struct{}) {
	lenstest.AvoidMidnight()
	submit := func(text string) {
		b.open("/router")
		b.fill("[name=task]", text)
		b.choose("[name=mode]", "cheapest")
		b.follow("button", "Run the task")
		b.sees("tr", "cheap", "Refused")
		b.sees("tr", "dear", "Running")
	}
	submit("Write a haiku about rain.")
	b.follow("button", "Cancel the task")
	b.sees(".page-head", "Cancelled")
	b.sees("tr", "dear", "charged its reservation")

	submit("Write a haiku about snow.")
	close(release)
	b.sees(".page-head", "Succeeded")
	b.sees(".sent", "**three**")
	b.sees("section", "Decision 1: cheap", "Chosen", "builtin-summarize")
	b.audit()
	b.follow("a", "Open its turn")
	b.sees(".workbench", "router", "haiku about snow")

	b.open("/router")
	require.Equal(t, []string{"Write a haiku about snow.", "Write a haiku about rain."}, b.texts("[data-row]"))
	require.NotEqual(t, "$0", b.texts(".figure strong")[0])
	b.sees(".subrow", "100%")

	b.sees("#gateway", "OPENAI_BASE_URL="+c.server.Router+"/v1")
	b.follow("a", "Make a key")
	b.fill("[name=name]", "support bot")
	b.choose("[name=scope]", "gateway")
	b.fill("[name=perDayUsd]", "2.5")
	b.follow("button", "Make the key")
	key := regexp.MustCompile(`lens_\w+`).FindString(b.texts("#secret")[0])
	reply := c.server.Do(http.MethodPost, c.server.Router+"/v1/chat/completions", key,
		`{"model":"dear","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"A haiku, please."}]}`)
	require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
	b.open("/router")
	b.sees("#key-spending", "support bot", "$2.5 a day", "$0.0003")
	b.audit()
	b.follow("a", "support bot")
	b.sees("main", "A haiku, please.")

	b.open("/router")
	b.fill("[name=task]", "Summarize: The bridge is open. Lunch was good.")
	b.fill("[name=budget]", "50")
	b.follow("button", "Run the task")
	b.sees("main", "was lowered to $1")
}
