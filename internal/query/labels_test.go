package query

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/conversation"
)

type attrs = map[string]any

// labelled sends a turn of one span for each set of attributes, a second apart and numbered from 1.
func (f *fixture) labelled(sets ...attrs) {
	var spans []span
	for i, set := range sets {
		spans = append(spans, span{turn: i + 1, id: rootID, start: noon.Add(time.Duration(i-len(sets)) * time.Second), took: time.Second, attrs: set})
	}
	f.send(spans...)
}

func (f *fixture) turnsBy(parameters string) map[string]int64 {
	turns := map[string]int64{}
	for _, groups := range f.stats(parameters).Groups {
		for _, g := range groups {
			turns[g.Name] = g.Turns
		}
	}
	return turns
}

func TestLabelsNeedNoSetUp(t *testing.T) {
	f := newFixture(t)
	f.labelled(
		attrs{"deployment.environment": "prod", "service.version": "1.0", "langfuse.release": "r7", "langfuse.trace.tags": []any{"a", "b c"},
			"langfuse.observation.prompt.name": "triage", "langfuse.observation.prompt.version": 3, "seats": 12},
		attrs{"metadata": `{"customer": {"plan": "pro"}, "environment": "staging", "tags": ["a"]}`, "service.version": "1.0", "seats": 3},
		attrs{"langsmith.span.tags": "a, d", "metadata": attrs{"customer": attrs{"plan": "free"}}, "llm.prompt_template.version": "v2"},
		attrs{"lenscol.experiment": "trial"},
	)
	for parameters, want := range map[string]map[string]int64{
		"groupBy=environment":                 {"prod": 1, "staging": 1, "": 1},
		"groupBy=Release":                     {"r7": 1, "1.0": 1, "": 1},
		"groupBy=tag":                         {"a": 3, "b c": 1, "d": 1},
		"groupBy=prompt":                      {"triage@3": 1, "v2": 1, "": 1},
		"groupBy=experiment":                  {"trial": 1, "": 3},
		"groupBy=attr.metadata.customer.plan": {"pro": 1, "free": 1, "": 1},
		"groupBy=release*tag&tag=b+c":         {"r7 / a": 1, "r7 / b c": 1},
		"groupBy=outcome&attr=seats>5":        {"COMPLETED": 1},
	} {
		assert.Equal(t, want, f.turnsBy(parameters), parameters)
	}
	f.finds("tag=a&tag!=d&environment=*", 2, 1)
	f.finds("attr=metadata.customer.plan=pro|free", 3, 2)
	f.finds("attr=seats!=12", 3, 2)
	f.finds("experiment=*", 4)
	assert.Equal(t, []LabelCount{{"tag", 3}, {"attr.langfuse.trace.tags", 1}, {"attr.langsmith.span.tags", 1}, {"attr.metadata.tags", 1}},
		must(f.Labels(f.ctx, LabelsRequest{Contains: "TAG"})).Items)
	assert.Equal(t, LabelList{[]LabelCount{{"a", 3}}, 2}, must(f.Labels(f.ctx, LabelsRequest{Of: "tag", Limit: 1})))
	assert.Equal(t, []string{"a", "b c"}, must(f.Outline(f.ctx, fmt.Sprintf("%032x", 1))).Labels["tag"])
	for _, bad := range []string{"groupBy=attr.", "groupBy=a*b", "groupBy=tag*tag*tag", "groupBy=attr.gen_ai.input.messages", "tz=Mars", "seriesBy=tag", "sort=size"} {
		_, err := ParseStats(must(url.ParseQuery(bad)))
		assert.ErrorAs(t, err, new(Invalid), bad)
	}
}

func TestOnlyThePairsThatOccurCountTowardsTheLimit(t *testing.T) {
	f := newFixture(t)
	const values = 2100
	require.Greater(t, values*values, limits.GroupPairs)
	var sets []attrs
	for i := range values {
		sets = append(sets, attrs{"order": fmt.Sprint("o", i), "customer": fmt.Sprint("c", i)})
	}
	f.labelled(append(sets, sets[7], sets[7], sets[9])...)
	assert.Equal(t, map[string]int64{"o7 / c7": 3, "o9 / c9": 2}, f.turnsBy("groupBy=attr.order*attr.customer&limit=2"))
}

func TestFiltersFindWhatIsNoLabel(t *testing.T) {
	f := newFixture(t)
	long, crowd, many := strings.Repeat("x", limits.LabelBytes+1), attrs{}, []any{}
	for i := range limits.LabelsPerTurn + 9 {
		crowd[fmt.Sprintf("key%03d", i)] = i
	}
	for i := range limits.ValuesPerLabel + 1 {
		many = append(many, fmt.Sprint("t", i))
	}
	f.labelled(attrs{"note": long}, attrs{"note": long + "y", "tags": many}, crowd, attrs{"note": "short", "input.value": "hello", "tags": []any{"t1"}})
	f.finds("attr=note="+long, 1)
	f.finds("attr=note!="+long, 4, 3, 2)
	f.finds("attr=note", 4, 2, 1)
	f.finds("attr=tags=t1", 4, 2)
	f.finds("tag=t32", 2)
	f.finds("tag=t99")
	f.finds(`attr=tags=["t1"]`, 4)
	f.finds("attr=key520=520", 3)
	f.finds("attr=input.value=hello", 4)
	assert.Equal(t, map[string]int64{"(other)": 1, "short": 1}, f.turnsBy("groupBy=attr.note&tag=t1"))
}

func TestStepsFollowTheCalendarOfAZone(t *testing.T) {
	f := newFixture(t)
	for i, at := range []string{"2025-09-30T21:59:00Z", "2025-09-30T22:00:00Z", "2025-10-26T22:59:00Z", "2025-10-26T23:00:00Z"} {
		f.send(span{turn: i + 1, id: rootID, start: must(time.Parse(time.RFC3339, at)), took: time.Second})
	}
	for parameters, want := range map[string]string{
		"step=1mo&tz=Europe/Oslo&to=2025-11-02":                       "09-01T00+02:00 1, 10-01T00+02:00 3, 11-01T00+01:00 0",
		"step=1mo&to=2025-11-01":                                      "09-01T00Z 2, 10-01T00Z 2",
		"step=1d&tz=Europe/Oslo&from=2025-10-26&to=2025-10-27":        "10-26T00+02:00 1, 10-27T00+01:00 1",
		"step=1w&tz=Europe/Oslo&from=2025-10-26&to=2025-10-27":        "10-20T00+02:00 1, 10-27T00+01:00 1",
		"step=1h&tz=Asia/Kolkata&from=2025-10-26T22:30&to=2025-10-27": "10-27T04+05:30 2, 10-27T05+05:30 0",
		"step=1y&tz=America/Lima":                                     "01-01T00-05:00 4, 01-01T00-05:00 0",
	} {
		var got []string
		for _, point := range f.stats(parameters).Series {
			got = append(got, fmt.Sprint(point.Start.Format("01-02T15Z07:00 "), point.Turns))
		}
		assert.Equal(t, want, strings.Join(got, ", "), parameters)
	}
}

func TestProblemsRecurWhateverTheirIDs(t *testing.T) {
	f := newFixture(t)
	for i, message := range []string{
		"order 8812 not found at https://shop.example/o/8812", "order A-17 not found at https://shop.example/o/17",
		"Error code: 429 - can't use 'ada'", "Error code: 500 - can't use 'bo'",
	} {
		start := noon.Add(time.Duration(i-9) * time.Minute)
		f.send(span{turn: i + 1, id: rootID, start: start, took: time.Second, attrs: attrs{"release": fmt.Sprint("r", i)}},
			span{turn: i + 1, id: rootID + 1, parent: rootID, start: start, took: time.Second, tool: "find", attrs: attrs{"error.type": "Oops", "error.message": message}})
	}
	problems := must(f.Problems(f.ctx, ListRequest{})).Items
	require.NotEmpty(t, problems)
	var names []string
	for _, p := range problems {
		names = append(names, p.Name)
	}
	assert.ElementsMatch(t, []string{"order … not found at …", "Error code: 429 - can't use …", "Error code: 500 - can't use …"}, names)
	assert.Equal(t, Recurrence{
		problems[0].Group, noon.Add(-9 * time.Minute), noon.Add(-8 * time.Minute), problems[0].Agents,
		[]LabelCount{{"r0", 1}, {"r1", 1}}, []string{fmt.Sprintf("%032x", 2), fmt.Sprintf("%032x", 1)},
	}, problems[0])
}

func TestPromptVersionsAreDerived(t *testing.T) {
	f := newFixture(t)
	for i, text := range []string{
		"You help Ada Lovelace. Today is Monday, 2 March 2026, 09:00 CET.\nuser: ada\nAlways confirm \"refunds\".",
		"You help Bo. Today is Friday, 10 April 2026, 17:30 UTC.\nuser: bo\nAlways confirm \"refunds\".",
		"You help Bo. Today is Friday, 10 April 2026, 17:30 UTC.\nuser: bo\nNever confirm \"refunds\".",
		"Summarise logs for another agent, tersely.",
	} {
		f.send(span{
			turn: i + 1, id: rootID, agent: "a", start: noon.Add(time.Duration(i-9) * time.Minute), took: time.Second, model: "priced", flattened: i == 1,
			prompt: []said{system(text), user("hello")}, reply: assistant("hi"),
		})
	}
	versions := must(f.PromptVersions(f.ctx, ListRequest{})).Items
	require.Len(t, versions, 3)
	assert.Empty(t, versions[0].Previous)
	versions = versions[1:]
	assert.Equal(t, []any{int64(1), int64(2), versions[1].Name, noon.Add(-7 * time.Minute)},
		[]any{versions[0].Turns, versions[1].Turns, versions[0].Previous, versions[0].FirstSeen})
	assert.Subset(t, versions[0].Changes, []Stretch{{conversation.Removed, "Always"}, {conversation.Added, "Never"}})
	f.finds("prompt="+versions[1].Name, 2, 1)
}
