package query

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/scores"
)

func (f *fixture) groupNames(parameters string) (names []string) {
	for _, groups := range f.stats(parameters).Groups {
		for _, g := range groups {
			names = append(names, g.Name)
		}
	}
	return names
}

func TestGroupsAreSortedByAnyMeasure(t *testing.T) {
	f := newFixture(t)
	var spans []span
	add := func(plan string, turns, failed int, took time.Duration) {
		for i := range turns {
			n := len(spans) + 1
			spans = append(spans, span{turn: n, id: rootID, start: noon.Add(-time.Hour), took: took, failed: i < failed, attrs: attrs{"plan": plan, "order": fmt.Sprint("o", n)}})
		}
	}
	add("large", 17_000, 170, 2*time.Second)
	add("middling", 20, 5, 9*time.Second)
	add("small", 1, 1, time.Second)
	spans[16_990].took = time.Minute
	f.send(spans...)
	require.NoError(t, f.score(1, scores.Feedback{Name: "helpful", Value: 1.0}))
	require.NoError(t, f.score(17_001, scores.Feedback{Name: "helpful", Value: 0.0}))
	for sort, want := range map[string][]string{
		"failed": {"large", "middling", "small"}, "-turns": {"small", "middling", "large"},
		"failureRate": {"small", "middling", "large"}, "failureRate&minTurns=10": {"middling", "large", "small"},
		"latencyMs.p95&figures=turns": {"middling", "large", "small"}, "-LatencyMs.p50": {"small", "large", "middling"},
		"score.helpful": {"large", "middling", "small"}, "-score.helpful": {"middling", "large", "small"},
	} {
		assert.Equal(t, want, f.groupNames("groupBy=attr.plan&sort="+sort), sort)
	}
	assert.Equal(t, []string{"o16991"}, f.groupNames("groupBy=attr.order&sort=latencyMs.p99&limit=1"), "more groups than one pass takes")
	chart := must(f.Chart(f.ctx, must(ParseChart(must(url.ParseQuery("measure=latencyMs.p99&by=attr.order&shape=bars&limit=1"))))))
	assert.Equal(t, "o16991", chart.Groups[0].Name())
}

func TestAFilterChoosesEachGroupWithoutAName(t *testing.T) {
	f := newFixture(t)
	f.send(
		span{turn: 1, id: rootID, start: noon, user: "ada", model: "priced", failed: true, attrs: attrs{"plan": "pro", "release": "r1"}},
		span{turn: 2, id: rootID, start: noon},
	)
	for _, g := range []Grouping{"user", "release", "attr.plan", "finding"} {
		require.EqualValues(t, 1, f.turnsBy("groupBy=" + string(g))[""], g)
		param, value := g.Parameter("")
		f.finds(url.Values{param: {value}}.Encode(), 2)
	}
	f.finds("userId=*", 1)
	f.send(span{turn: 3, id: rootID, start: noon.Add(time.Second)})
	f.finds("finding=REPEATED_TOOL") // a block with no finding at all
	f.finds("model!=*", 3, 2)
	f.finds("model.also=*", 1)
}

func TestAnUnknownLabelIsNamed(t *testing.T) {
	f := newFixture(t)
	f.labelled(attrs{"customer.id": "c1", "metadata": attrs{"plan": "pro"}, "release": "r1"})
	for parameters, want := range map[string]string{
		"groupBy=attr.customer.id&attr=customer.id=c2": "",
		"groupBy=attr.custmer.id":                      "No turn has the label attr.custmer.id. Did you mean attr.customer.id?",
		"groupBy=agent*attr.Customer_ID":               "No turn has the label attr.Customer_ID. Did you mean attr.customer.id?",
		"attr=plan!=pro":                               "No turn has the label attr.plan. Did you mean attr.metadata.plan?",
		"attr=weather":                                 "No turn has the label attr.weather.",
		"attr=input.value":                             "",
	} {
		assert.Equal(t, want, f.stats(parameters).Note, parameters)
	}
	assert.Contains(t, must(f.Search(f.ctx, must(ParseSearch(url.Values{"attr": {"relase=r1"}})))).Note, "Did you mean release?")
}

func TestSessionScoresAreCountedOncePerSession(t *testing.T) {
	f := newFixture(t)
	for i, session := range []string{"a", "a", "a", "b", "c"} {
		f.send(span{turn: i + 1, id: rootID, session: session, start: noon.Add(time.Duration(i-9) * time.Minute), attrs: attrs{"release": fmt.Sprint("r", min(i/2, 1))}})
	}
	for _, given := range []struct {
		session string
		solved  bool
	}{{"a", false}, {"a", true}, {"b", false}, {"absent", true}} {
		require.NoError(t, f.service.store.Scores.ScoreSession(f.ctx, auth.Principal{Instance: f.id}, given.session, scores.Feedback{Name: "solved", Value: given.solved}))
	}
	f.finds("sessionFeedback=solved>0.5", 3, 2, 1)
	f.finds("sessionFeedback=none", 5)
	f.finds("sessionFeedback=solved&sessionFeedback!=solved=true", 4)
	f.finds("sessionFeedback=other")
	f.finds("feedback=any")
	stats := f.stats("figures=sessionScores&groupBy=release&sort=turns")
	means := func(of Figures) []float64 {
		return []float64{float64(of.SessionScores["solved"].Count), *of.SessionScores["solved"].Mean}
	}
	groups := stats.Groups["release"]
	assert.Equal(t, [][]float64{{2, 0.5}, {2, 0.5}, {1, 1}}, [][]float64{means(stats.Figures), means(groups[0].Figures), means(groups[1].Figures)})
	f.eraseSession("a")
	assert.Equal(t, []float64{1, 0}, means(f.stats("figures=sessionScores").Figures))
}

func TestExplainNamesEachThingOnce(t *testing.T) {
	f := newFixture(t)
	var spans []span
	for n := 1; n <= 400; n++ {
		spans = append(spans, span{turn: n, id: rootID, start: noon, failed: n%4 == 3})
		for bit, tool := range []string{"find", "send"} {
			if n>>bit&1 == 1 {
				spans = append(spans, span{turn: n, id: 2 + bit, start: noon, tool: tool})
			}
		}
	}
	f.send(spans...)
	found := must(f.Explain(f.ctx, must(ParseExplain(url.Values{"outcome": {"failed"}})))).Items
	require.Len(t, found, 1)
	assert.JSONEq(t, `{"where": {"tool": ["find", "send"]}, "turns": 100, "others": 0, "rate": 1, "otherRate": 0}`, string(must(json.Marshal(found[0]))))
	var read Difference
	require.NoError(t, json.Unmarshal(must(json.Marshal(found[0])), &read))
	assert.Equal(t, found[0], read)
}

func TestExplainFindsACauseOfEveryFailure(t *testing.T) {
	f := newFixture(t)
	var spans []span
	for n := 1; n <= 60; n++ {
		s := span{turn: n, id: rootID, start: noon, attrs: attrs{"region": "US"}}
		if n%4 == 0 {
			s.failed, s.attrs = true, attrs{"region": "EU", "error.type": "Timeout"}
		}
		spans = append(spans, s)
	}
	f.send(spans...)
	for name, value := range map[string]string{"outcome": "failed", "problem": "*", "finding": "unrecovered_error", "attr": "error.type=Timeout"} {
		found := must(f.Explain(f.ctx, must(ParseExplain(url.Values{name: {value}})))).Items
		assert.Equal(t, []Difference{{Where: Traits{{"attr.region", "EU"}}, Turns: 15, Rate: 1}}, found, name)
	}
}
