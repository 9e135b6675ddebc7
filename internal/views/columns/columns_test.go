package columns

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

const everything = Findings | Latency | Spans | Tokens | Cost | Scores | Calls

// epoch is an hour before o3 got cheaper.
var epoch = time.Date(2025, 6, 9, 23, 0, 0, 0, time.UTC).UnixNano()

// world holds the same turns in the columns and in a map.
type world struct {
	*Columns
	t      testing.TB
	ctx    context.Context
	rng    *rand.Rand
	prices *price.List
	turns  map[otlp.TraceID]*catalog.Entry
	made   int
}

func newWorld(t testing.TB, engine store.Engine) *world {
	prices, err := price.NewList(nil, nil)
	require.NoError(t, err)
	return &world{
		Columns: New(engine, store.SpaceOf("test"), NewCache()), t: t, ctx: t.Context(), rng: rand.New(rand.NewPCG(17, 1)), prices: prices,
		turns: map[otlp.TraceID]*catalog.Entry{},
	}
}

func pick[T any](rng *rand.Rand, items ...T) T { return items[rng.IntN(len(items))] }

func (w *world) newTurn() *catalog.Entry {
	w.made++
	return w.someTurn(otlp.TraceID{byte(w.rng.Uint32()), 15: byte(w.made), 14: byte(w.made >> 8), 13: byte(w.made >> 16)}, epoch+int64(w.made)*int64(time.Second))
}

func (w *world) someTurn(id otlp.TraceID, about int64) *catalog.Entry {
	rng := w.rng
	e := &catalog.Entry{Summary: turn.Summary{
		ID: id, Start: about + rng.Int64N(3)*int64(time.Minute), Session: pick(rng, id.String(), fmt.Sprint("s", rng.IntN(50))),
		Agent: pick(rng, "a", "b"), User: pick(rng, "", "ada", "bo"), Outcome: turn.Outcome(rng.IntN(catalog.Outcomes)),
		Findings: turn.Findings(rng.IntN(4)), Spans: 1 + rng.IntN(300),
	}}
	e.End = pick(rng, 0, e.Start, e.Start+rng.Int64N(1e10)/1000*1000)
	timing := func() turn.Timing {
		return turn.Timing{
			Start: e.Start + rng.Int64N(90_000)*1e6, Nanos: pick(rng, -1, rng.Int64N(1e7)*1000), FirstToken: pick(rng, 0, (1+rng.Int64N(1e6))*1000),
			Failed: rng.IntN(9) == 0,
		}
	}
	for range rng.IntN(4) {
		t, c := timing(), price.Charge{Offer: price.Offer{Model: pick(rng, "o3", "gemini-2.5-pro", "unlisted"), Terms: dialect.Terms{Tier: pick(rng, "", "batch")}}}
		c.Usage = price.Usage{
			Minute: price.MinuteOf(t.Start), Tokens: turn.Tokens{Input: rng.Int64N(300_000), Output: rng.Int64N(99), CacheRead: rng.Int64N(2)},
			Extras: dialect.Extras{WebSearches: rng.Int32N(2)}, Basis: pick(rng, price.Metered, price.Metered, price.Reported, price.Unmetered),
			ReportedNanoUSD: rng.Int64N(9),
		}
		e.Charges, e.Timings = append(e.Charges, c), append(e.Timings, t)
	}
	for range rng.IntN(3) {
		e.ToolCalls = append(e.ToolCalls, turn.ToolCall{Name: pick(rng, "find", "send"), Timing: timing()})
	}
	if e.SumCharges(); rng.IntN(4) == 0 {
		e.Sources = []turn.SourceUse{{Name: "docs", Fetched: 4, Judged: 3, Used: rng.IntN(3)}}
		e.Scores = []turn.Score{{Name: "helpful", Label: pick(rng, "", "good"), HasValue: true, Value: float64(rng.IntN(5)) - 1}}
	}
	for _, tag := range []string{"x", "y", "z"} {
		if rng.IntN(3) == 0 {
			e.Labels = append(e.Labels, turn.Label{Key: dialect.LabelTag, Value: tag})
		}
	}
	e.Labels = append(e.Labels, turn.Label{Key: "plan", Value: pick(rng, "free", "pro")}, turn.Label{Key: "region", Value: fmt.Sprint(w.made / 4000)},
		turn.Label{Key: "request", Value: fmt.Sprintf("r-%x", rng.Uint64())})
	return e
}

func (w *world) apply(changes ...catalog.Change) {
	var batch store.Batch
	require.NoError(w.t, w.Apply(w.ctx, changes, &batch))
	require.NoError(w.t, w.engine.Write(w.ctx, &batch))
	for _, change := range changes {
		if change.New == nil {
			delete(w.turns, change.Old.ID)
		} else {
			w.turns[change.New.ID] = change.New
		}
	}
}

func (w *world) add(count int) {
	changes := make([]catalog.Change, count)
	for i := range changes {
		changes[i].New = w.newTurn()
	}
	w.apply(changes...)
}

func (w *world) sorted() []*catalog.Entry {
	return slices.SortedFunc(maps.Values(w.turns), func(a, b *catalog.Entry) int { return a.Ref().Compare(b.Ref()) })
}

// revise replaces or removes some turns.
func (w *world) revise(count int, remove bool) {
	all := w.sorted()
	var changes []catalog.Change
	for _, i := range w.rng.Perm(len(all))[:count] {
		change := catalog.Change{Old: new(all[i].Ref())}
		if !remove {
			change.New = w.someTurn(all[i].ID, all[i].Start)
		}
		changes = append(changes, change)
	}
	w.apply(changes...)
}

func (w *world) tidy() (steps int) {
	steps = must(w.TidySteps(w.ctx))
	for range steps {
		var batch store.Batch
		require.NoError(w.t, w.Tidy(w.ctx, &batch))
		require.NoError(w.t, w.engine.Write(w.ctx, &batch))
	}
	return steps
}

func (w *world) read(read func(*Snapshot)) {
	require.NoError(w.t, w.Read(w.ctx, w.prices, func(s *Snapshot) error {
		read(s)
		return nil
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func namesOf(e *catalog.Entry, column string) (names []string) {
	switch column {
	case User:
		return []string{e.User}
	case Agent:
		return []string{e.Agent}
	case Session:
		return []string{e.Session}
	case Outcome:
		return []string{fmt.Sprint(uint8(e.Outcome))}
	case Model:
		for _, m := range e.Models {
			names = append(names, m.Model)
		}
	case Tool:
		for _, call := range e.ToolCalls {
			names = append(names, call.Name)
		}
	case Source:
		for _, source := range e.Sources {
			names = append(names, source.Name)
		}
	default:
		for _, label := range e.Labels {
			if label.Key == column {
				names = append(names, label.Value)
			}
		}
		if names == nil {
			names = []string{""}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// plainTotals adds turns up one by one. With a part, the figures of calls are those of its name.
func (w *world) plainTotals(turns []*catalog.Entry, part, name string) (t Totals) {
	var latency, callLatency, firstToken []int64
	call := func(timing turn.Timing) {
		if t.FailedCalls += int64(one(timing.Failed)); timing.Nanos >= 0 {
			callLatency = append(callLatency, timing.Nanos)
		}
		if timing.FirstToken > 0 {
			firstToken = append(firstToken, timing.FirstToken)
		}
	}
	for _, e := range turns {
		t.Turns++
		t.ByOutcome[e.Outcome]++
		t.ByFinding[0], t.ByFinding[1] = t.ByFinding[0]+int64(e.Findings&1), t.ByFinding[1]+int64(e.Findings>>1)
		if took, ended := e.Duration(); ended {
			latency = append(latency, int64(took))
		}
		for _, s := range e.Scores {
			if t.Scores == nil {
				t.Scores = map[string]*ScoreTotals{s.Name: {Min: s.Value, Max: s.Value}}
			}
			sum := t.Scores[s.Name]
			sum.Count, sum.Valued, sum.Sum, sum.Min, sum.Max = sum.Count+1, sum.Valued+1, sum.Sum+s.Value, min(sum.Min, s.Value), max(sum.Max, s.Value)
			if s.Label != "" {
				sum.label(s.Label, 1)
			}
		}
		t.Spans += int64(e.Spans * one(part == ""))
		for i, c := range e.Charges {
			if part == "" || part == Model && c.Model == name {
				t.Tokens = t.Tokens.Plus(c.Tokens)
				t.Bill.Merge(w.prices.Bill(c))
				call(e.Timings[i])
			}
		}
		for _, c := range e.ToolCalls {
			if part == Tool && c.Name == name {
				t.ToolCalls, t.ToolTime = t.ToolCalls+1, t.ToolTime+time.Duration(max(c.Nanos, 0))
				call(c.Timing)
			}
		}
		if part == Source {
			t.Fetched, t.Judged, t.Used = t.Fetched+4, t.Judged+3, t.Used+int64(e.Sources[0].Used)
		}
	}
	t.Latency, t.CallLatency, t.FirstToken = plainPercentiles(latency), plainPercentiles(callLatency), plainPercentiles(firstToken)
	return t
}

func plainPercentiles(nanos []int64) *Percentiles {
	if slices.Sort(nanos); nanos == nil {
		return nil
	}
	at := func(percent int) time.Duration { return time.Duration(nanos[(len(nanos)*percent+99)/100-1]) }
	return &Percentiles{at(50), at(90), at(95), at(99)}
}

func (w *world) same(what string, want, got Totals) {
	w.t.Helper()
	for _, pair := range [][2]**Percentiles{{&want.Latency, &got.Latency}, {&want.CallLatency, &got.CallLatency}, {&want.FirstToken, &got.FirstToken}} {
		if exact, binned := *pair[0], *pair[1]; exact != nil && binned != nil {
			for i := range exact {
				require.InDelta(w.t, exact[i], binned[i], 0.022*float64(exact[i]), what)
			}
			*pair[1] = exact
		}
	}
	want.Bill.Priced, got.Bill.Priced = min(want.Bill.Priced, 1), min(got.Bill.Priced, 1)
	require.Equal(w.t, want, got, what)
}

// someFilter returns a filter in both forms.
func (w *world) someFilter() (Where, []*catalog.Entry) {
	where, turns := Where{Window: catalog.Always}, w.sorted()
	if len(turns) > 0 && w.rng.IntN(2) == 0 {
		where.Window.From = pick(w.rng, turns...).Start
		where.Window.To = pick(w.rng, catalog.Always.To, where.Window.From+1+w.rng.Int64N(int64(2*time.Hour)))
		turns = slices.DeleteFunc(turns, func(e *catalog.Entry) bool { return !where.Window.Holds(e.Start) })
	}
	for range w.rng.IntN(3) {
		test, passes := Test{Not: w.rng.IntN(3) == 0}, func(*catalog.Entry) bool { return false }
		switch w.rng.IntN(4) {
		case 0:
			test.Measure, test.Number = CostUSD, func(usd float64) bool { return usd > 0.2 }
			passes = func(e *catalog.Entry) bool { return w.prices.Bill(e.Charges...).NanoUSD > 2e8 }
		case 1:
			test.Score = func(s turn.Score) bool { return s.Value > 0 }
			passes = func(e *catalog.Entry) bool { return slices.ContainsFunc(e.Scores, test.Score) }
		default:
			c := pick(w.rng, [2]string{"plan", "pro"}, [2]string{dialect.LabelTag, "y"}, [2]string{Model, "o3"}, [2]string{Outcome, "2"},
				[2]string{Session, "s7"}, [2]string{"absent", "x"}, [2]string{"region", "1"})
			test.Column, test.Texts = c[0], pick(w.rng, nil, c[1:])
			test.Text = func(text string) Verdict { return Yes * Verdict(one(text == c[1])) }
			passes = func(e *catalog.Entry) bool { return slices.Contains(namesOf(e, c[0]), c[1]) }
		}
		where.Tests = append(where.Tests, test)
		turns = slices.DeleteFunc(turns, func(e *catalog.Entry) bool { return passes(e) == test.Not })
	}
	return where, turns
}

func hourOf(at int64) Step {
	start := at - at%int64(time.Hour)
	return Step{start, start + int64(time.Hour)}
}

func (w *world) checkTotals(s *Snapshot) {
	where, turns := w.someFilter()
	selected := must(s.Select(w.ctx, where, nil))
	w.same("totals", w.plainTotals(turns, "", ""), must(selected.Totals(w.ctx, everything)))
	steps := must(selected.Steps(w.ctx, hourOf, 99))
	during := func(turns []*catalog.Entry, step Step) []*catalog.Entry {
		return slices.DeleteFunc(slices.Clone(turns), func(e *catalog.Entry) bool { return hourOf(e.Start) != step })
	}
	series, total, err := selected.Series(w.ctx, steps, everything)
	require.NoError(w.t, err)
	w.same("the total of a series", w.plainTotals(turns, "", ""), total)
	for i, totals := range series {
		w.same("a step", w.plainTotals(during(turns, steps[i]), "", ""), totals)
	}

	by := pick(w.rng, []string{User}, []string{dialect.LabelTag}, []string{Model}, []string{Tool}, []string{Source}, []string{Session},
		[]string{dialect.LabelTag, "plan"}, []string{dialect.LabelTag, Model}, []string{Tool, Model}, []string{"request", User},
		[]string{Agent}, []string{"region"}, []string{"region", Tool}, []string{"absent"}, []string{"request"})
	want := map[string][]*catalog.Entry{}
	for _, e := range turns {
		for _, first := range namesOf(e, by[0]) {
			if len(by) == 1 {
				want[first] = append(want[first], e)
				continue
			}
			for _, second := range namesOf(e, by[1]) {
				want[first+" "+second] = append(want[first+" "+second], e)
			}
		}
	}
	groups, more, err := selected.Groups(w.ctx, Grouping{Columns: by, Figures: everything, Sort: TurnCount, Limit: 7, Steps: steps})
	require.NoError(w.t, err)
	require.Equal(w.t, []int{min(7, len(want)), len(want)}, []int{len(groups), len(groups) + more}, by)
	for _, g := range groups {
		part, name, key := "", "", strings.Join(g.Names, " ")
		if i := slices.IndexFunc(by, IsPart); i >= 0 {
			part, name = by[i], g.Names[i]
		}
		w.same(fmt.Sprintf("%q %s", by, key), w.plainTotals(want[key], part, name), g.Totals)
		for i, step := range steps {
			w.same(fmt.Sprintf("a step of %q %s", by, key), w.plainTotals(during(want[key], step), part, name), g.Series[i])
		}
		delete(want, key)
	}
	for _, left := range want {
		require.LessOrEqual(w.t, int64(len(left)), groups[len(groups)-1].Turns)
	}
}

func (w *world) checkOrder(s *Snapshot) {
	where, turns := w.someFilter()
	order := Order{pick(w.rng, "", "", CostUSD, Duration, ScoreMeasure+"helpful"), w.rng.IntN(2) == 0}
	var want, got []Ranked
	for _, e := range turns {
		rank, known := 0.0, true
		switch took, ended := e.Duration(); order.Measure {
		case "":
		case CostUSD:
			rank, known = w.prices.Bill(e.Charges...).USD()
		case Duration:
			rank, known = float64(took.Milliseconds()), ended
		default:
			rank, known = append(e.Scores, turn.Score{})[0].Value, e.Scores != nil
		}
		if order.Rising {
			rank = -rank
		}
		want = append(want, Ranked{Rank: [...]float64{-math.MaxFloat64, rank}[one(known)], Ref: e.Ref()})
	}
	slices.SortFunc(want, order.Compare)
	for after := (*Ranked)(nil); ; after = &got[len(got)-1] {
		page := must(s.First(w.ctx, where, order, after, 10+len(turns)/3))
		if got = append(got, page...); len(page) == 0 {
			break
		}
	}
	require.True(w.t, slices.Equal(want, got), "%v: %d turns, want %d", order, len(got), len(want))
}

func (w *world) checkDetails(s *Snapshot) {
	e := pick(w.rng, w.sorted()...)
	details := must(s.Details(w.ctx, []catalog.Ref{{Start: e.Start}, e.Ref()}, true))
	require.Equal(w.t, []*turn.Detail{nil, &e.Detail}, details)
}

func TestAgreesWithAPlainScan(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{"rounds": func(t *testing.T, engine store.Engine) {
		w := newWorld(t, engine)
		for round, count := range []int{1, 3, 70, 1, 200, 2, 3900, 500, 1, 5500, 30, 1} {
			w.add(count)
			w.revise(w.rng.IntN(1+len(w.turns)/pick(w.rng, 4, 100)), false)
			w.revise(w.rng.IntN(min(len(w.turns), 3)), true)
			if round == 5 || round == 9 {
				w.tidy()
			}
			if round%4 == 0 {
				w.cache = NewCache()
			}
			w.read(func(s *Snapshot) {
				for range 6 {
					w.checkTotals(s)
					w.checkOrder(s)
				}
				w.checkDetails(s)
			})
		}
		w.revise(len(w.turns), true)
		assert.Empty(t, w.stored())
	}})
}

func (w *world) stored() map[string][]byte {
	values := map[string][]byte{}
	require.NoError(w.t, w.engine.Scan(w.ctx, store.Range{Prefix: w.manifestKey()}, func(key, value []byte) error {
		values[string(key)] = bytes.Clone(value)
		return nil
	}))
	return values
}

// holds reports whether any row, dead or not, has a request's label.
func (w *world) holds(e *catalog.Entry) (found bool) {
	w.read(func(s *Snapshot) {
		for _, b := range s.blocks {
			_, has := must(b.lookup(w.ctx, "request")).find(namesOf(e, "request")[0])
			found = found || has
		}
	})
	return found
}

func TestErasedLabelsLeaveTheBlocks(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	w.add(sealedRows + 9)
	erased, expired := w.sorted()[5], w.sorted()[6]
	later := w.someTurn(erased.ID, erased.Start+int64(time.Hour))
	w.apply(catalog.Change{Old: new(erased.Ref()), New: later})
	require.True(t, w.holds(erased), "a changed turn only leaves a dead row")
	w.apply(catalog.Change{Old: new(later.Ref())})
	assert.False(t, w.holds(erased) || w.holds(later))
	w.apply(catalog.Change{Old: new(expired.Ref()), New: w.someTurn(expired.ID, expired.Start), Purge: true})
	assert.False(t, w.holds(expired))
	w.read(func(s *Snapshot) {
		for key := range w.stored() {
			assert.True(t, key == string(w.manifestKey()) || slices.ContainsFunc(s.blocks, func(b *block) bool {
				return strings.HasPrefix(key, string(b.key(0, "")[:len(w.manifestKey())+8]))
			}), "replaced blocks are deleted")
		}
	})
}

func TestAnErasureAcrossBlocksIsPurgedInSteps(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	var erased []*catalog.Entry
	var changes []catalog.Change
	for i := range 3 {
		w.add(sealedRows + 9)
		erased = append(erased, w.sorted()[i*sealedRows+2000])
		changes = append(changes, catalog.Change{Old: new(erased[i].Ref())})
	}
	w.apply(changes...)
	w.read(w.checkTotals)
	assert.Equal(t, 2, w.tidy())
	assert.False(t, slices.ContainsFunc(erased, w.holds))
	w.read(w.checkTotals)
}

func TestATrickleMakesFewBlocks(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	for range 300 {
		w.add(5)
	}
	w.read(func(s *Snapshot) { assert.LessOrEqual(t, len(s.blocks), 16) })
	w.read(w.checkTotals)
	w.tidy()
	w.read(func(s *Snapshot) { assert.Len(t, s.blocks, 1) })
}

func TestAReadStartsAgainWhenABlockIsReplaced(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	w.add(sealedRows)
	var turns []int64
	require.NoError(t, w.Read(w.ctx, w.prices, func(s *Snapshot) error {
		if turns == nil {
			w.revise(1, true)
		}
		totals, err := must(s.Select(w.ctx, Where{Window: catalog.Always}, nil)).Totals(w.ctx, everything)
		turns = append(turns, totals.Turns)
		return err
	}))
	assert.Equal(t, []int64{0, sealedRows - 1}, turns)
}

func TestNamesAreNumberedOnce(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	w.add(sealedRows)
	var serials []uint64
	for range 2 {
		w.Columns = New(w.engine, w.space, w.cache)
		w.read(func(s *Snapshot) {
			serials = append(serials, must(must(s.Select(w.ctx, Where{Window: catalog.Always}, nil)).dimension(w.ctx, "request")).names.serial)
		})
	}
	assert.Equal(t, serials[0], serials[1])
}

func TestDamageIsReported(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	w.add(20)
	for key, value := range w.stored() {
		for _, damaged := range [][]byte{value[:len(value)/2], value[1:], bytes.Repeat([]byte{0xff}, 40)} {
			require.NoError(t, w.engine.Write(w.ctx, &store.Batch{Changes: []store.Entry{{Key: []byte(key), Value: damaged}}}))
			w.cache = NewCache()
			err := w.Read(w.ctx, w.prices, func(s *Snapshot) error {
				selected, selectErr := s.Select(w.ctx, Where{Window: catalog.Always}, nil)
				_, _, err := selected.Groups(w.ctx, Grouping{Columns: []string{"request"}, Figures: everything})
				return cmp.Or(selectErr, err)
			})
			assert.ErrorIs(t, err, store.ErrDamaged)
		}
		require.NoError(t, w.engine.Write(w.ctx, &store.Batch{Changes: []store.Entry{{Key: []byte(key), Value: value}}}))
	}
}

func BenchmarkApply(b *testing.B) {
	w := newWorld(b, enginetest.Badger(b))
	changes := make([]catalog.Change, sealedRows)
	for i := range changes {
		changes[i].New = w.newTurn()
	}
	for b.Loop() {
		require.NoError(b, w.Apply(w.ctx, changes, &store.Batch{}))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(changes)), "ns/turn")
}
