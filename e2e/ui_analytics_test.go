package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/auth"
)

const awkwardPlan = `<b>pro</b> & "co"`

// sendReleases sends a turn every 20 minutes. The 20 of release v2 on the awkward plan fail, and are unhelpful.
func (c *apiClient) sendReleases() {
	var spans []plainSpan
	for n := 1; n <= 120; n++ {
		release, plan := []string{"v1", "v2"}[n%2], []string{"free", "team", awkwardPlan}[n%3]
		span := chatTurn(n, fmt.Sprint("s", n), time.Duration(n)*20*time.Minute, "release", release, "plan", plan, "user.id", fmt.Sprint("u", n%5),
			"gen_ai.system_instructions", "You answer questions about parcels and orders, and you are always "+map[bool]string{true: "terse", false: "thorough"}[n <= 60])
		if n%6 == 5 {
			span.status, span.attributes["error.type"] = ptrace.StatusCodeError, "quota"
		}
		spans = append(spans, span)
	}
	c.send(append(spans, plainSpan{turn: 1000, ago: time.Hour})...)
	for n := 1; n <= 30; n++ {
		c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(n)+"/feedback", fmt.Sprintf(`{"name":"helpful","value":%t}`, n%6 != 5))
	}
}

// countsEqualLists opens the list behind each link that says how many turns it leads to.
func (b *browser) countsEqualLists(atLeast int) {
	b.t.Helper()
	found := evaluate[[][3]string](b, `Promise.all([...document.querySelectorAll("[data-turns]")].map(async link => {
		const href = link.getAttribute("href"), page = new DOMParser().parseFromString(await (await fetch(href)).text(), "text/html");
		return [href, link.dataset.turns, page.querySelector("#count")?.textContent.replace(/\D/g, "") ?? "0"];
	}))`)
	require.GreaterOrEqual(b.t, len(found), atLeast, b.address())
	for _, link := range found {
		require.Equal(b.t, link[1], link[2], link[0])
	}
}

func TestAnalyticsInABrowser(t *testing.T) {
	t.Parallel()
	newBrowser(t).run(t, "from an empty store", uiAnalytics)
}

func TestAnalyticsOnMongoDB(t *testing.T) {
	t.Parallel()
	cluster := startMongoDB(t, 1)
	t.Run("a month equals DuckDB", func(t *testing.T) {
		server := serveMongoDB(t, cluster.URI("month"))
		monthEqualsDuckDB(t, newAPIClient(t, server, auth.DefaultInstance, server.Key))
	})
	newBrowser(t).run(t, "in a browser", uiAnalytics, "--mongodb", cluster.URI("pages"))
}

func uiAnalytics(t *testing.T, b *browser, c *apiClient) {
	for path, firstStep := range map[string]string{
		"/chart": "send the first trace", "/dashboards": "press Save", "/explain": "send the first trace", "/problems": "status ERROR", "/prompt-versions": "prompt.version",
	} {
		b.open(path)
		b.sees("main", firstStep)
	}
	b.leave()
	c.sendReleases()
	uiBuildAChart(t, b)
	uiSaveViews(t, b, c)
	uiFromAFigureToItsCause(t, b)
	uiSaveAList(t, b)
}

func uiBuildAChart(t *testing.T, b *browser) {
	zone := b.livesIn("Asia/Kolkata")
	b.open("/")
	b.follow("nav a", "Charts")
	b.sees(".plot-total", "120 in all")
	for _, control := range [][2]string{{"measure", "failureRate"}, {"by", "release"}, {"thenBy", "attr.plan"}, {"step", "1d"}} {
		b.navigates(func() { b.choose("[name="+control[0]+"]", control[1]) })
	}
	require.Equal(t, "/chart?by=release&measure=failureRate&range=7d&step=1d&thenBy=attr.plan", b.address())
	require.Equal(t, "v2 / "+awkwardPlan+"\n100%", b.texts(".plot-legend li")[0])
	dayEnd, err := time.Parse(time.RFC3339, evaluate[string](b, `document.querySelector("[data-to]").dataset.to`))
	require.NoError(t, err)
	require.Equal(t, "00:00", dayEnd.In(zone).Format("15:04"))
	b.countsEqualLists(15)
	b.audit()

	b.navigates(func() { b.choose("[name=shape]", "table") })
	b.sees(".plot-rows tr", awkwardPlan, "100%", "20")
	b.countsEqualLists(7)
	b.audit()

	b.click("summary", "Filters")
	b.fill("[name=attr]", "pla")
	b.await(`document.querySelector("#attributes [value=plan]")?.textContent === "120 turns"`)
	b.fill("[name=attr]", "plan=fr")
	b.await(`document.querySelector("#attributes [value='plan=free']")?.textContent === "40 turns"`)
	b.fill("[name=attr]", "plan=free")
	b.follow("button", "Apply")
	b.sees(".plot-total", "0%", "over 40 turns")
	b.follow("a.button", "Alert")
	require.Equal(t, []string{"failureRate", "attr=plan%3Dfree", "release*attr.plan"},
		evaluate[[]string](b, `["metric", "filter", "groupBy"].map(name => document.querySelector("main [name=" + name + "]").value)`))

	for _, chart := range []string{
		"measure=failedTurns&by=user&shape=bars", "measure=score.helpful&by=outcome&range=all", "by=tool&thenBy=tag&shape=bars&release=v1", "shape=table&step=1d",
		"measure=findings.UNRECOVERED_ERROR&by=release", "by=finding&shape=bars", "by=user&kind=PLAIN&shape=bars",
	} {
		b.open("/chart?" + chart)
		b.countsEqualLists(1)
	}
	b.open("/chart?by=attr.plam&shape=bars")
	b.sees(".plot-note", "Did you mean attr.plan?")
	b.open("/chart?measure=luck")
	b.sees("[role=alert]", "“Measure” must be one of turns")
}

func uiSaveViews(t *testing.T, b *browser, c *apiClient) {
	save := func(chart, name string) {
		b.open(chart)
		b.click("summary", "Save")
		b.fill("#save [name=name]", name)
		b.fill("#save [name=dashboard]", "ops/daily & more")
		b.follow("#save button", "Save")
	}
	save("/chart?measure=failedTurns&by=release&shape=bars", "Failures")
	save("/chart?measure=costUsd", "Spend")
	require.Equal(t, []string{"Failures", "Spend"}, b.texts(".card h2"))
	b.countsEqualLists(5)
	b.audit()
	b.follow("[name=earlier]", "")
	require.Equal(t, []string{"Spend", "Failures"}, b.texts(".card h2"))
	b.navigates(func() { b.choose("[name=range]", "1h") })
	b.sees(".plot-total", "over 2 turns")

	save("/chart?measure=tokens", "Spend")
	b.expectStatus(http.StatusConflict)
	b.sees("[data-reason]", "already")
	b.open("/dashboards")
	b.audit()
	b.follow("#views .row-link", "Spend")
	b.navigates(func() { b.choose("[name=by]", "user") })
	b.click("summary", "Save")
	b.follow("#save button", "Save")
	b.sees("#views", "Cost by user")
	drawn := gjson.ParseBytes(c.ok(http.MethodGet, c.v1+"/dashboards/"+url.PathEscape("ops/daily & more"), nil))
	require.Equal(t, `["Cost by user","Failed turns by release"]`, drawn.Get("views.#.chart.title").Raw)

	b.click("#views summary", "Delete")
	b.follow("#views button", "Delete for good")
	b.follow("#boards .row-link", "ops/daily")
	require.Equal(t, []string{"Spend"}, b.texts(".card h2"))
}

func uiSaveAList(t *testing.T, b *browser) {
	b.open("/turns?outcome=FAILED&sort=oldest")
	b.click("summary", "Save")
	b.fill("#save [name=name]", "First failures")
	b.fill("#save [name=dashboard]", "lists")
	b.follow("#save button", "Save")
	b.sees(".plot-total", "20 in all")
	require.Equal(t, turnNumbered(119), evaluate[string](b, `document.querySelector(".plot-rows a").pathname.split("/").pop()`))
	b.countsEqualLists(1)
	b.audit()
	b.follow(".card h2 a", "First failures")
	b.navigates(func() { b.choose("[name=shape]", "bars") })
	b.sees(".plot-total", "20 in all")
}

func uiFromAFigureToItsCause(t *testing.T, b *browser) {
	b.open("/")
	b.sees("#scores", "Mean helpful", "0.833")
	b.follow("#scores .explain", "")
	b.sees("#compared", "5 turns", "against 25 others")
	b.open("/")
	b.follow(".explain", "")
	b.sees("#compared", "20 turns", "against 100 others")
	b.sees(".difference", "v2", awkwardPlan, "100% have it")
	b.countsEqualLists(2)
	b.audit()
	for _, which := range []string{"duration", "cost", "tokens", "period&range=24h", "matching&release=v2", "prompt%3D*"} {
		b.open("/explain?which=" + which)
		b.countsEqualLists(1)
	}

	b.open("/explain")
	b.follow("nav a", "Problems")
	b.sees(".recurrence", "quota", "20", "v2")
	b.countsEqualLists(3)
	b.audit()
	b.follow(".recurrence .id", "")
	b.click("#labels summary", "from attributes")
	b.audit()
	b.follow("#labels .chip", awkwardPlan)
	b.sees("#count", "40 turns")
	b.follow("a", "What is different here?")
	b.sees("#compared", "40 turns", "against 80 others")

	b.open("/prompt-versions")
	require.Equal(t, []string{"terse"}, b.texts(".recurrence ins"))
	require.Equal(t, []string{"thorough"}, b.texts(".recurrence del"))
	b.countsEqualLists(4)
	b.audit()
}
