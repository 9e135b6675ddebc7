package app

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

// madeTurn is a turn of one span. It failed if it has a failure.
type madeTurn struct {
	at                     time.Time
	user, release, failure string
}

var madeTurns atomic.Uint32

func (p *process) sendTurns(times int, turns ...madeTurn) {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range times {
		for _, turn := range turns {
			span, n := spans.AppendEmpty(), madeTurns.Add(1)
			span.SetTraceID(pcommon.TraceID{2, 13: byte(n >> 16), 14: byte(n >> 8), 15: byte(n)})
			span.SetSpanID(pcommon.SpanID{1})
			span.SetStartTimestamp(pcommon.NewTimestampFromTime(turn.at))
			span.SetEndTimestamp(pcommon.NewTimestampFromTime(turn.at.Add(time.Millisecond)))
			require.NoError(p.t, span.Attributes().FromRaw(map[string]any{"gen_ai.operation.name": "chat", "user.id": turn.user, "release": turn.release}))
			if turn.failure != "" {
				span.Status().SetCode(ptrace.StatusCodeError)
				span.Status().SetMessage(turn.failure)
			}
		}
	}
	require.Zero(p.t, p.ingest(otlp.Traces, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))).Count)
}

func (p *process) alerts() *alerts.Instance { return p.Alerts.In(p.by.Instance) }

// checkAfter lets time pass, and returns how an alert then stands.
func (p *process) checkAfter(d time.Duration, name string) alerts.Alert {
	p.skipped.Add(int64(d))
	require.NoError(p.t, p.Alerts.CheckDue(p.t.Context()))
	alert := must(p.alerts().Get(p.t.Context(), name))
	require.Empty(p.t, alert.Error)
	return alert
}

// inbox is a webhook that keeps the notices whose signatures hold.
type inbox struct {
	down    atomic.Bool
	mu      sync.Mutex
	notices []gjson.Result
}

func (p *process) newInbox() *inbox {
	box, signer := &inbox{}, atomic.Pointer[standardwebhooks.Webhook]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if box.down.Load() || signer.Load().Verify(body, r.Header) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		box.mu.Lock()
		defer box.mu.Unlock()
		box.notices = append(box.notices, gjson.ParseBytes(body))
	}))
	p.t.Cleanup(server.Close)
	added := must(p.alerts().AddDestination(p.t.Context(), alerts.Target{Name: "hook", Kind: alerts.Webhook, URL: server.URL + "/secret-path"}))
	signer.Store(must(standardwebhooks.NewWebhook(added.Secret)))
	return box
}

func (box *inbox) await(t *testing.T, states ...string) (notices []gjson.Result) {
	lenstest.Await(t, "a notice", func() bool {
		box.mu.Lock()
		defer box.mu.Unlock()
		notices = box.notices
		return len(notices) >= len(states)
	})
	var got []string
	for _, notice := range notices {
		got = append(got, notice.Get("state").String())
	}
	require.Equal(t, states, got)
	return notices
}

func (p *process) awaitFailedDelivery() {
	lenstest.Await(p.t, "a delivery to fail", func() bool { return must(p.alerts().Destinations(p.t.Context()))[0].Error != "" })
}

var reachesLoopback = Config{AllowHosts: []string{"127.0.0.1"}, PublicURL: "https://lens.example/"}

func TestAlerts(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{
		"two processes fire once and clear once": firesOnce,
		"groups, silence and erasure":            groupsSilenceAndErasure,
		"no data and new problems":               noDataAndNewProblems,
		"turns that come after their window":     lateTurns,
		"a notice that was held up":              heldUpNotice,
	})
}

func firesOnce(t *testing.T, engine store.Engine) {
	a := start(t, enginetest.Shared{Engine: engine}, reachesLoopback)
	b := startWith(t, enginetest.Shared{Engine: engine}, reachesLoopback, a.clock)
	box := a.newInbox()
	box.down.Store(true)
	both := func(d time.Duration) string {
		a.skipped.Add(int64(d))
		var checks sync.WaitGroup
		checks.Go(func() { _ = b.Alerts.CheckDue(t.Context()) })
		a.checkAfter(0, "failures")
		checks.Wait()
		return a.checkAfter(0, "failures").State
	}
	must(a.alerts().Create(t.Context(), alerts.Rule{Name: "failures", Metric: "failedTurns", Window: "5m", Above: new(3.0)}))
	failed := madeTurn{at: a.now(), release: "v2", failure: "the prompt said marmalade"}
	a.sendTurns(100, madeTurn{at: a.now(), release: "v1"})
	a.sendTurns(3, failed)
	require.Equal(t, alerts.OK, both(time.Minute))
	a.sendTurns(17, failed)
	require.Equal(t, alerts.Firing, both(time.Minute))
	a.awaitFailedDelivery()
	require.NotContains(t, fmt.Sprint(must(a.alerts().Destinations(t.Context()))), "secret-path")

	require.Equal(t, alerts.Firing, both(3*time.Minute+time.Second), "it waits before it clears")
	a.sendTurns(4, madeTurn{at: a.now().Add(-4 * time.Minute), failure: "late"})
	require.Equal(t, alerts.Firing, both(30*time.Second))
	both(time.Minute)
	require.Equal(t, alerts.OK, both(time.Minute))

	box.down.Store(false)
	fired := box.await(t, alerts.Firing, alerts.Cleared)[0]
	require.Contains(t, fired.Get("link").String(), "https://lens.example/turns?")
	require.Contains(t, fired.Get("setApart.0").String(), "release=v2")
	require.NotContains(t, fired.Raw, "marmalade")
	require.Len(t, must(b.alerts().History(t.Context(), "")), 1)
}

func groupsSilenceAndErasure(t *testing.T, engine store.Engine) {
	p := start(t, engine, reachesLoopback)
	box := p.newInbox()
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "heavy", Metric: "turns", GroupBy: "user", Window: "1d", Above: new(2.0)}))
	must(p.alerts().Silence(t.Context(), "heavy", "1 hour"))
	p.sendTurns(2, madeTurn{at: p.now(), user: "ada-77"}, madeTurn{at: p.now(), user: "ADA-77"}, madeTurn{at: p.now(), user: "bo"}, madeTurn{at: p.now()}, madeTurn{at: p.now()})
	p.sendTurns(1, madeTurn{at: p.now(), user: "ada-77"})
	firing := p.checkAfter(time.Minute, "heavy").Firing
	require.Len(t, firing, 1)
	require.Equal(t, []any{"ada-77", 5.0}, []any{firing[0].Group, firing[0].Value})
	require.Empty(t, p.recordsHolding(`"destination":"hook"`), "a silenced alert owes no notice")
	require.Empty(t, p.checkAfter(time.Minute, "heavy").Firing[0].Told)

	p.checkAfter(time.Hour, "heavy")
	require.Equal(t, "ada-77", box.await(t, alerts.Firing)[0].Get("group").String())
	must(deletion.In(p.Deletion, p.by.Instance).Erase(t.Context(), deletion.Owner{Kind: deletion.User, ID: "ada-77"}))
	require.NotContains(t, fmt.Sprint(must(p.alerts().History(t.Context(), "heavy"))), "ada-77")
	require.Empty(t, p.recordsHolding("ada-77"))
	require.NoError(t, p.alerts().Delete("heavy"))
	box.await(t, alerts.Firing, alerts.Cleared)
}

func noDataAndNewProblems(t *testing.T, engine store.Engine) {
	p := start(t, engine, reachesLoopback)
	box := p.newInbox()
	p.sendTurns(3, madeTurn{at: p.now().Add(-3 * day), failure: "an old fault"}, madeTurn{at: p.now(), release: "v1", failure: "an old fault"})
	p.sendTurns(2, madeTurn{at: p.now(), release: "v1", failure: "out of marmalade"})
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "new", NewProblem: true}))
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "quiet", NoData: true, GroupBy: "release", Window: "1h"}))
	require.Equal(t, alerts.OK, p.checkAfter(time.Minute, "new").State)
	require.Equal(t, alerts.OK, p.checkAfter(0, "quiet").State)
	p.sendTurns(1, madeTurn{at: p.now(), failure: "out of marmalade"})
	require.Equal(t, "out of marmalade", p.checkAfter(time.Minute, "new").Firing[0].Group)
	notice := box.await(t, alerts.Firing)[0]
	require.NotContains(t, notice.Raw, "marmalade")
	require.Regexp(t, "^problem [0-9a-f]{6}$", notice.Get("group").Str)
	link := must(url.Parse(notice.Get("link").Str))
	require.Equal(t, alerts.EpisodePath, link.Path)
	require.Contains(t, must(p.alerts().Episode(t.Context(), link.Query().Get("id"))).Turns, "problem=out+of+marmalade")
	require.Equal(t, "v1", p.checkAfter(time.Hour, "quiet").Firing[0].Group)
}

func lateTurns(t *testing.T, engine store.Engine) {
	p := start(t, engine, reachesLoopback)
	box := p.newInbox()
	p.sendTurns(5, madeTurn{at: p.now().Add(-15 * time.Minute), release: "v0", failure: "before the rule"})
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "failures", Metric: "failedTurns", GroupBy: "release", Above: new(3.0)}))
	started := p.now().Add(time.Minute)
	require.Equal(t, alerts.OK, p.checkAfter(11*time.Minute, "failures").State)

	p.sendTurns(4, madeTurn{at: started, release: "v1", failure: "timed out after ten minutes"})
	firing := p.checkAfter(5*time.Minute, "failures").Firing
	require.Len(t, firing, 1)
	require.Equal(t, "v1", firing[0].Group)
	behind := must(query.ParseFilter(must(url.Parse(firing[0].Turns)).Query()))
	require.EqualValues(t, 4, must(p.queries().Stats(t.Context(), query.StatsRequest{Filter: behind})).Turns)

	p.sendTurns(4, madeTurn{at: started, release: "v1", failure: "later still"})
	for range 8 {
		p.checkAfter(4*time.Minute, "failures")
	}
	box.await(t, alerts.Firing, alerts.Cleared)
	require.Len(t, must(p.alerts().History(t.Context(), "")), 1)
}

func heldUpNotice(t *testing.T, engine store.Engine) {
	p := start(t, engine, reachesLoopback)
	box := p.newInbox()
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "busy", Metric: "turns", Window: "1m", Above: new(0.0)}))
	p.sendTurns(1, madeTurn{at: p.now()})
	p.checkAfter(10*time.Second, "busy")
	box.await(t, alerts.Firing)

	box.down.Store(true)
	p.checkAfter(time.Minute, "busy")
	require.Equal(t, alerts.OK, p.checkAfter(time.Minute, "busy").State)
	p.awaitFailedDelivery() // or else the first try, which knows of no later episode, could get through
	p.sendTurns(1, madeTurn{at: p.now()})
	require.Equal(t, alerts.Firing, p.checkAfter(10*time.Second, "busy").State)
	box.down.Store(false)
	lenstest.Await(t, "a notice", func() bool {
		box.mu.Lock()
		defer box.mu.Unlock()
		return slices.ContainsFunc(box.notices, func(n gjson.Result) bool { return n.Get("state").Str == alerts.Cleared && n.Get("firesAgain").Bool() })
	})
}

func TestAlertsWatchWhateverChartsShow(t *testing.T) {
	p := start(t, enginetest.Badger(t), Config{})
	for n, tone := range []string{"rude", "rude", "rude", "kind"} {
		p.send(turnID(n), "s")
		p.rate(turnID(n), scores.Feedback{Name: "tone", Value: tone})
	}
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "rude", Metric: "score.tone=rude", Above: new(0.5)}))
	require.InDelta(t, 0.75, p.checkAfter(time.Minute, "rude").Firing[0].Value, 1e-9)
	for _, m := range query.ChartMeasures {
		_, err := p.alerts().Backtest(t.Context(), alerts.Rule{Metric: m.Name, GroupBy: "tool", Window: "1d", Above: new(0.5)})
		require.NoError(t, err, m.Name)
	}
}

func TestAFiringGroupStaysSoAmongManyLargerOnes(t *testing.T) {
	p := start(t, enginetest.Badger(t), Config{})
	must(p.alerts().Create(t.Context(), alerts.Rule{Name: "heavy", Metric: "failedTurns", GroupBy: "user", Window: "1d", Above: new(1.0)}))
	busy, failing := make([]madeTurn, 150), make([]madeTurn, 150)
	for i := range busy {
		busy[i], failing[i] = madeTurn{at: p.now(), user: fmt.Sprint("busy", i)}, madeTurn{at: p.now(), user: fmt.Sprint("failing", i), failure: "down"}
	}
	p.sendTurns(4, busy...)
	p.sendTurns(2, madeTurn{at: p.now(), user: "ada", failure: "down"})
	require.Equal(t, "ada", p.checkAfter(time.Minute, "heavy").Firing[0].Group)
	p.sendTurns(3, failing...)
	p.checkAfter(time.Minute, "heavy")
	firing := p.checkAfter(10*time.Minute, "heavy").Firing
	require.Len(t, firing, limits.FiringGroups)
	require.True(t, slices.ContainsFunc(firing, func(e alerts.Episode) bool { return e.Group == "ada" }))
}

func TestBacktestFindsATripledFailureRate(t *testing.T) {
	p := start(t, enginetest.Badger(t), Config{})
	// The traffic follows the time of day, so the seed gives the same turns only from the same hour.
	p.skipped.Store(int64(time.Until(time.Now().Truncate(day).Add(day + 12*time.Hour + 30*time.Minute))))
	random, now := rand.New(rand.NewPCG(1, 2)), p.now().Truncate(time.Hour)
	broke := now.Add(-5 * time.Hour)
	for at := now.Add(-5 * day); at.Before(now); at = at.Add(time.Hour) {
		turns := make([]madeTurn, int(60+20*math.Sin(float64(at.UTC().Hour())*math.Pi/12)))
		for i := range turns {
			if turns[i].at = at.Add(time.Minute); random.Float64() < 0.15 || !at.Before(broke) && random.Float64() < 0.36 {
				turns[i].failure = "down"
			}
		}
		p.sendTurns(1, turns...)
	}
	test := must(p.alerts().Backtest(t.Context(), alerts.Rule{Metric: "failureRate", Window: "1h", Unusual: true}))
	require.Equal(t, 1, test.Fired)
	require.WithinRange(t, test.Items[0].FiredAt, broke.Add(time.Hour), broke.Add(3*time.Hour))
	require.InDelta(t, 0.15, *test.Items[0].Usual, 0.06)
}
