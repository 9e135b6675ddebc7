package alerts

import (
	"bytes"
	"math"
	"math/rand/v2"
	"mime"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/router/netguard"
)

const window = 5 * time.Minute

// traffic fills a judge's memory with windows of about 60 to 300 turns, by the time of day.
type traffic struct {
	*judge
	random *rand.Rand
}

func (tr traffic) draw(end time.Time, failureRate float64) {
	usual := 180 + 120*math.Sin(2*math.Pi*float64(end.Unix()%86400)/86400)
	turns, failed := int64(usual+math.Sqrt(usual)*tr.random.NormFloat64()), int64(0)
	for range turns {
		if tr.random.Float64() < failureRate {
			failed++
		}
	}
	put := func(length time.Duration) {
		tr.read[[2]int64{end.Add(-length).UnixNano(), end.UnixNano()}] = groups{"": {Figures: query.Figures{
			Turns: turns, Outcomes: map[lens.OutcomeFacet]int64{lens.OutcomeFacetFAILED: failed},
		}}}
	}
	put(window)
	for _, back := range []time.Duration{window, 2 * window} {
		if g := tr.read[[2]int64{end.Add(-back - window).UnixNano(), end.Add(-back).UnixNano()}][""]; g != nil {
			turns, failed = turns+g.Turns, failed+g.Outcomes[lens.OutcomeFacetFAILED]
		}
	}
	put(3 * window)
}

func TestUnusualIsQuietForAMonthAndCatchesATripledFailureRate(t *testing.T) {
	for seed := range uint64(4) {
		for _, metric := range []string{"failureRate", "failedTurns", "turns"} {
			w, err := Rule{Metric: metric, Unusual: true}.compile()
			require.NoError(t, err)
			tr, start := traffic{newJudge(w, nil), rand.New(rand.NewPCG(seed, 1))}, time.Unix(0, 0)
			open, fired, at := map[string]firing{}, 0, start
			check := func(failureRate float64) int {
				at = at.Add(window)
				if tr.draw(at, failureRate); at.Sub(start) <= usualDays*units.Day {
					return 0
				}
				found, err := tr.breaches(t.Context(), at)
				require.NoError(t, err)
				started, _ := w.advance(open, found, at)
				return len(started)
			}
			for at.Sub(start) < 37*units.Day+time.Duration(seed)*3*time.Hour {
				fired += check(0.05)
			}
			require.LessOrEqual(t, fired, 1, "%s, seed %d", metric, seed)
			if metric != "turns" {
				require.Equal(t, 1, check(0.15)+check(0.15)+check(0.15), "%s, seed %d", metric, seed)
			}
		}
	}
}

// The judge has no store, so it would panic if it asked for another window.
func TestUnusualComparesTheSameHourOfItsZone(t *testing.T) {
	w, err := Rule{Metric: "turns", GroupBy: "user", Unusual: true, TZ: "Europe/Oslo"}.compile()
	require.NoError(t, err)
	j, end := newJudge(w, nil), time.Date(2026, 3, 31, 9, 0, 0, 0, w.zone) // two days after the clocks changed
	put := func(from, to time.Time, turns int64) {
		j.read[[2]int64{from.UnixNano(), to.UnixNano()}] = groups{"a": {Figures: query.Figures{Turns: turns}}}
	}
	put(end.Add(-window-missedFor), end.Add(-window), 1)
	for back := range usualDays + 1 {
		until := time.Date(2026, 3, 31-back, 9, 0, 0, 0, w.zone)
		put(until.Add(-window), until, 100)
		put(until.Add(-3*window), until, 300)
	}
	found, err := j.breaches(t.Context(), end)
	require.NoError(t, err)
	require.Empty(t, found)
}

func TestALongSubjectIsFolded(t *testing.T) {
	n, from := &notice{State: Firing, Alert: strings.Repeat("警", 100), Group: strings.Repeat("報", 100)}, &mail.Address{Address: "a@example.com"}
	text := message(from, []*mail.Address{from}, n)
	for line := range bytes.Lines(text) {
		require.Less(t, len(line), 200)
	}
	parsed, err := mail.ReadMessage(bytes.NewReader(text))
	require.NoError(t, err)
	subject, err := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	require.NoError(t, err)
	require.Equal(t, n.title(), subject)
}

func TestBadRulesNameTheirCause(t *testing.T) {
	one := new(1.0)
	for want, rule := range map[string]Rule{
		"only one of them":  {Metric: "turns", Above: one, Below: one},
		"must be one of":    {Metric: "turn", Above: one},
		"0.05 for 5%":       {Metric: "failureRate", Above: new(5.0)},
		"whole minutes":     {Metric: "turns", Above: one, Window: "90s"},
		"starts empty":      {Metric: "turns", Below: one, Window: "Today"},
		"agnet":             {Metric: "turns", Above: one, Filter: "agnet=a"},
		"window sets":       {Metric: "turns", Above: one, Filter: "range=1h"},
		"must be attr.KEY":  {Metric: "turns", Above: one, GroupBy: "colour"},
		"must have tool":    {Metric: "toolCalls", Above: one},
		"must be left out":  {NewProblem: true, GroupBy: "agent"},
		"budgetShare takes": {Metric: BudgetShare, Unusual: true},
	} {
		_, err := rule.compile()
		require.ErrorContains(t, err, want)
	}
}

func TestTodayBeginsAtMidnightInItsZone(t *testing.T) {
	w, err := Rule{Metric: "costUsd", Above: new(50.0), Window: "today", TZ: "Europe/Oslo"}.compile()
	require.NoError(t, err)
	require.Equal(t, time.Date(2026, 6, 1, 22, 0, 0, 0, time.UTC), w.start(time.Date(2026, 6, 1, 23, 0, 0, 0, time.UTC)).UTC())
}

// Nothing is dialled: a target is judged as it is added.
func TestTargetsThatAreRefused(t *testing.T) {
	guard, err := netguard.New(nil, netguard.Network{})
	require.NoError(t, err)
	for want, target := range map[string]Target{
		"--allow-host to reach": {Kind: Webhook, URL: "https://127.0.0.1/hook"},
		"https://":              {Kind: Slack, URL: "http://hooks.example/x"},
		"percent-encoded":       {Kind: Email, URL: "smtp://ada:12/secret@mail.example"},
		"mail server":           {Kind: Email, URL: "https://mail.example"},
		"one or more":           {Kind: Email, URL: "smtp://mail.example", From: "a@example.com", To: []string{"b@example.com\r\nBcc: c@example.com"}},
	} {
		target.Name = "n"
		require.ErrorContains(t, (&Keeper{Guard: guard}).In("").checkTarget(&target), want)
	}
}

func TestNamesStayText(t *testing.T) {
	n := &notice{State: Firing, Alert: "spend", Group: "<!channel>\r\nBcc: x"}
	require.Equal(t, "*[FIRING] spend: &lt;!channel&gt; Bcc: x*\n\n<|Open in lenscol>", slackText(n))
}
