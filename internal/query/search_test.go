package query

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/scores"
)

func TestTextIsFoundWhereItIsNew(t *testing.T) {
	f := newFixture(t)
	history := []said{system("Be polite"), user("My parcel.\n\nIt is lost"), assistant("Sorry")}
	for turn, pair := range [][]said{
		{user("Refund order-4471 to Oslo"), assistant("Shall I?")},
		{user("yes"), assistant("Done. 退款已完成")},
		{user("yes"), assistant("Anything else?")},
	} {
		history = append(history, pair...)
		f.chat(turn+1, "s", 9-turn, history...)
	}
	f.chat(4, "other", 1, system("Be polite"), user("hi"), assistant("hello"))

	f.finds("q=4471", 1)
	f.finds("q=parcel", 1)
	f.finds(`q="parcel it"`, 1)
	f.finds("q=polite", 4, 1)
	f.finds("q=YES", 3, 2)
	f.finds("q=退款", 2)
	f.finds("q=oslo+shall", 1)
	f.finds("q=oslo+done")
	f.finds(`q="oslo refund"`)
	f.finds("q=447")
	f.finds("q=role") // a member of the messages' JSON
	f.finds("q=parcel&range=8m")

	hit := f.search("q=oslo+refund")[0].Hit
	f.same("the hit", []any{hit.Snippet, hit.Role, hit.SpanID, len(hit.Highlights)}, []any{"Refund order-4471 to Oslo", "user", spanID(rootID), 2})
	f.same("the snippet without text", f.search("sessionId=other")[0].Snippet, "hi")
}

func TestASnippetIsOneShortLine(t *testing.T) {
	f := newFixture(t)
	f.chat(1, "s", 1, user(strings.Repeat("語", 500)+"needle"+strings.Repeat(" größer\n", 500)), assistant("ok"))
	hit := f.search("q=needle")[0].Hit
	f.same("the snippet", hit.Snippet, "…"+strings.Repeat("語", 26)+"needle"+strings.Repeat(" größer", 15)+"…")
	f.same("its highlight", hit.Snippet[hit.Highlights[0].Start:hit.Highlights[0].End], "needle")
}

func TestFeedbackMayComeBeforeItsTurn(t *testing.T) {
	f := newFixture(t)
	give := func(turn int, feedback scores.Feedback) {
		f.same("feedback", f.score(turn, feedback), nil)
	}
	give(1, scores.Feedback{Name: "helpful", Value: 1.0})
	f.finds("")
	for turn := 1; turn <= 3; turn++ {
		f.chat(turn, "s", 9-turn, user("hi"), assistant("hello"))
	}
	give(2, scores.Feedback{Name: "helpful", Value: true})
	give(2, scores.Feedback{Name: "helpful", Value: "0.25", Comment: "wrong day"})
	give(2, scores.Feedback{Name: "tone", Value: "rude"})
	for test, turns := range map[string][]int{
		"any": {2, 1}, "none": {3}, "helpful": {2, 1}, "RUDE": {2}, "tone=rude": {2}, "helpful<0.5": {2}, "helpful >= 1": {1}, "helpful>1": nil,
	} {
		f.finds("feedback="+url.QueryEscape(test), turns...)
	}
	f.same("a comment", must(f.Outline(f.ctx, traceID(2))).Evaluations[1].Comment, "wrong day")
	f.same("bad feedback", f.score(1, scores.Feedback{Value: []any{}}).Error(), "value must be a number, a label or a boolean")
}

func TestAnUnknownCostIsAbsent(t *testing.T) {
	f := newFixture(t)
	f.send(
		span{turn: 1, id: rootID, start: noon, model: "obscure", input: 10, output: 1},
		span{turn: 2, id: rootID, start: noon, model: "priced"},
		span{turn: 3, id: rootID, start: noon, model: "priced", input: 1000, cached: 250, output: 100},
		span{turn: 4, id: rootID, start: noon, model: "obscure", input: 10, output: 1, attrs: map[string]any{"gen_ai.usage.cost": 0.5}},
	)
	var costs []Cost
	for _, item := range f.search("sort=cost") {
		costs = append(costs, item.Cost)
	}
	f.same("costs", costs, []Cost{{new(0.5), 1, 0}, {new(0.00275), 1, 0}, {nil, 1, 1}, {nil, 1, 1}})
	f.same("the total", f.stats("").Cost, Cost{new(0.50275), 4, 2})
	f.same("cache hits", f.stats("model=priced").CacheHitShare, new(0.25))
	f.same("points", len(f.stats("range=1h&step=5m").Series), 13)
}

func TestTailSendsWhatMatches(t *testing.T) {
	f := newFixture(t)
	items := must(f.Tail(f.ctx, Filter{Text: "needle"}))
	f.chat(1, "s", 3, user("hay"), assistant("hay"))
	f.chat(2, "s", 2, user("a needle"), assistant("ouch"))
	select {
	case item := <-items:
		f.same("the first item", []string{item.TraceID, item.Snippet}, []string{traceID(2), "a needle"})
	case <-time.After(30 * time.Second):
		t.Fatal("the tail sent nothing")
	}
}

func TestEveryBadParameterIsNamed(t *testing.T) {
	f := newFixture(t)
	_, err := ParseSearch(must(url.ParseQuery("q=?!&range=1y&from=noon&outcome=ok&minTokens=many&limit=0&sort=up&feedback=a<b&agent=x&tool=a&tool=b&model=")))
	faults, _ := errors.AsType[Invalid](err)
	var named []string
	for _, fault := range faults {
		named = append(named, fault.Parameter)
	}
	f.same("faults", strings.Join(named, " "), "range from outcome feedback minTokens q sort limit agent")

	for _, text := range []string{"2026-03-10T12:00:00Z", "2026-03-10 12:00", "2026-03-10t13:00:00+01:00", "2026-03-10T13:00 01:00"} {
		f.same(text, must(ParseFilter(url.Values{"from": {text}})).From.Equal(noon), true)
	}
	_, err = f.Stats(f.ctx, StatsRequest{Filter: Filter{Range: "52w"}, Step: "1m"})
	f.same("too many steps", err, error(invalid("step", "must cut the range into at most 2000 steps")))
}
