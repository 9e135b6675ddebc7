package bench

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// lopsided is a month of turns that is hard on lists and labels: one user has a fifth of them, one session a twentieth,
// each turn has a label of its own, and a new system prompt and a new error come with every 40.
func lopsided(turns int) *traffic {
	t := newTraffic(200)
	now, system := time.Now(), ""
	for turn := range turns {
		session, user := fmt.Sprint("s-", turn/4), fmt.Sprint("u-", turn/12)
		if turn%20 == 0 {
			session, user = "endless", "heavy"
		} else if turn/4%6 == 0 {
			user = "heavy"
		}
		if turn%40 == 0 {
			system = message("system", t.prose(150))
		}
		t.start = now.Add(-30 * 24 * time.Hour / time.Duration(turns) * time.Duration(turns-turn)).Add(-time.Duration(t.spans) * time.Millisecond)
		t.call(turn, fmt.Sprint("agent-", turn/4%5), session, []string{system, message("user", t.prose(20))}, message("assistant", t.prose(60)))
		spans := t.requests[len(t.requests)-1].ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		span := spans.At(spans.Len() - 1)
		span.SetParentSpanID(pcommon.SpanID{})
		for key, value := range map[string]string{
			"user.id": user, "service.version": fmt.Sprint("v", turn/500), "app.request": fmt.Sprint("r-", turn), "app.customer": fmt.Sprint("c-", t.zipf.Uint64()),
		} {
			span.Attributes().PutStr(key, value)
		}
		if turn%10 == 3 {
			span.Status().SetCode(ptrace.StatusCodeError)
			span.Status().SetMessage(fmt.Sprint("no ", strings.Map(func(digit rune) rune { return 'g' + digit - '0' }, fmt.Sprint(1000+turn/40)), " in stock for order ", turn))
		}
	}
	return t
}

func (d doors) sendLopsided(turns int) {
	send := lopsided(turns).prepare(d.b, d.Server, protobufDoor, 2)
	d.once("send, score and repack", func() {
		_, err := send()
		require.NoError(d.b, err)
		d.Await(func() bool {
			time.Sleep(time.Second)
			body, _ := get(d.b, d.API+ownAPI+"/stats?figures=turns&feedback=quick", d.Key)
			return strings.HasPrefix(body, fmt.Sprintf(`{"turns":%d,`, turns))
		})
		d.rest()
	})
}

func product(d doors, turns int) {
	d.sendLopsided(turns)
	turn := turnID(1000).String()
	d.gets("API", ownAPI, "/search", "/search?q=ca", "/search?q=%22ca+ca+ca+da+fa%22", "/search?q=stock&userId=heavy&sort=cost", "/search?sort=-score.quick",
		"/turns/"+turn, "/sessions", "/sessions?sort=cost", "/sessions?sort=latencyMs.p95&agentId=agent-1", "/sessions?userId=heavy&outcome=FAILED", "/sessions/endless",
		"/stats?step=1d&seriesBy=release", "/stats?groupBy=attr.app.request", "/stats?groupBy=user*release&sort=latencyMs.p95&limit=20",
		"/explain?outcome=FAILED", "/problems", "/prompt-versions", "/labels", "/labels?of=attr.app.request&contains=77", "/metrics", "/usage",
		"/review?score=quick&reviewer=bo", "/evaluators", "/evaluators/quick/agreement", "/evaluators/quick/backfill", "/users/heavy/erasure",
		"/export?format=csv", "/export?format=parquet&of=calls", "/export?format=chat")
	d.gets("UI", "", "/?range=30d", "/turns", "/turns?page=40", "/turns?q=ca", "/turns/"+turn, "/sessions", "/sessions?sort=cost", "/session?id=endless",
		"/top/user?range=30d", "/chart?range=30d&measure=latencyMs.p95&by=user", "/explain?range=30d&outcome=FAILED", "/problems?range=30d", "/prompt-versions?range=30d",
		"/review?score=quick&reviewer=bo", "/evaluators", "/evaluator?name=quick", "/alerts", "/alerts/rule", "/prompts", "/settings/storage")
	d.gets("Langfuse", langfuseAPI, "/traces", "/traces?page=40", "/traces?userId=heavy", "/traces?name=agent-9&sessionId=endless", "/traces/"+turn, "/observations", "/observations?page=10",
		"/v2/observations", "/sessions", "/sessions?page=10", "/sessions/endless", "/v2/scores", "/v2/scores?value=0&operator=%3D")
	d.tools(`search_turns "q":"ca"`, `list_sessions "sort":"cost"`, `get_session "sessionId":"endless"`, `get_stats "groupBy":"user,release"`,
		`explain_turns "outcome":"FAILED"`, "list_problems", "list_labels", "list_prompt_versions", "list_alerts",
		`backtest_alert "metric":"failureRate","above":0.2`, `backtest_alert "metric":"costUsd","groupBy":"user","window":"1h","above":1`,
		`backtest_alert "metric":"latencyMs.p95","unusual":true`, `backtest_alert "newProblem":true`)
	d.commands("search ca", "sessions --limit 0", "sessions --sort cost --limit 0", "show endless", "stats --by user", "explain --outcome failed", "datasets add kept --outcome failed --limit 400")
	exported := filepath.Join(d.b.TempDir(), "turns.jsonl")
	d.once("CLI `export`", func() { d.Run("export", "--output", exported) })
	other := doors{scenario: &scenario{Server: lenstest.Start(d.b), b: d.b}}
	d.note("CLI `import`", other.cost(func() { other.Run("import", exported) }))
	other.Kill()
	d.commands("erase session s-7 --yes", "erase user heavy --yes")
	d.once("repack after the erasures", func() { require.NoError(d.b, d.request(http.MethodPost, "/api/v1/compact", "")) })
}

// manyScores has a person review nearly every turn, and a program score every session.
func manyScores(d doors, turns int) {
	d.sendLopsided(turns)
	d.posts("API: score a turn", turns-10, func(i int) (string, string) {
		return ownAPI + "/turns/" + turnID(10+i).String() + "/feedback", `{"name":"quick","value":1,"comment":"fine","author":{"kind":"person","name":"bo"}}`
	})
	d.posts("Langfuse: score a session", turns, func(i int) (string, string) {
		return langfuseAPI + "/scores", fmt.Sprintf(`{"id":"score-%d","sessionId":"s-%d","name":"solved-%d","value":%d}`, i, i/4, i%4, i%7)
	})
	d.rest()
	d.gets("API", ownAPI, "/review?score=quick&reviewer=bo", "/evaluators/quick/agreement", "/stats?figures=sessionScores&groupBy=user", "/search?sessionFeedback=solved-1%3E3",
		"/sessions?sort=sessionScore.solved-1")
	d.gets("UI", "", "/?range=30d", "/sessions", "/turns", "/evaluator?name=quick", "/review?score=quick&reviewer=bo")
	d.gets("Langfuse", langfuseAPI, "/v2/scores", "/v3/scores?name=solved-1", "/v2/scores?source=API", "/v2/scores/score-77")
	d.commands("erase user heavy --yes")
}
