package catalog

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

// world is a catalog beside a plain map of the same turns.
type world struct {
	*Catalog
	t     testing.TB
	rng   *rand.Rand
	turns map[otlp.TraceID]*Entry
}

func newWorld(t testing.TB, seed uint64) *world {
	engine, err := badger.Open(t.TempDir(), badger.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	return &world{New(engine, store.SpaceOf("test")), t, rand.New(rand.NewPCG(seed, 0)), map[otlp.TraceID]*Entry{}}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) same(what string, got, want any) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) {
		w.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// file makes each turn the given entry, or removes it.
func (w *world) file(next map[otlp.TraceID]*Entry) *store.Batch {
	var changes []Change
	for id, e := range next {
		change := Change{New: e}
		if old := w.turns[id]; old != nil {
			change.Old = new(old.Ref())
		}
		changes = append(changes, change)
		if w.turns[id] = e; e == nil {
			delete(w.turns, id)
		}
	}
	var batch store.Batch
	w.must(w.Apply(w.t.Context(), changes, &batch))
	w.must(w.engine.Write(w.t.Context(), &batch))
	return &batch
}

func (w *world) sorted(keep func(*Entry) bool) (turns []Entry) {
	for _, e := range w.turns {
		if keep(e) {
			turns = append(turns, *e)
		}
	}
	slices.SortFunc(turns, func(a, b Entry) int { return a.Ref().Compare(b.Ref()) })
	return turns
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

var (
	epoch    = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	longID   = strings.Repeat("é", 100)
	sessions = []string{"ab", "AB", "abc", "ab\x00", "Σας", "crowded", "crowded", "crowded", longID + "1", longID + "2"}
	users    = []string{"", "ann", "Ann", "bo"}
)

func (w *world) someTime() int64 {
	return epoch + w.rng.Int64N(60)*pick(w.rng, int64(time.Minute), int64(71*time.Minute))
}

func (w *world) someEntry(id otlp.TraceID) *Entry {
	rng := w.rng
	if old := w.turns[id]; old != nil && rng.IntN(2) == 0 {
		grown := *old
		grown.Start, grown.End, grown.Spans = old.Start-rng.Int64N(2), old.LastSeen()+rng.Int64N(2), old.Spans+1
		return &grown
	}
	tokens := func() turn.Tokens {
		return turn.Tokens{Input: rng.Int64N(900), Output: rng.Int64N(90), CacheRead: rng.Int64N(2)}
	}
	e := &Entry{Arrived: 1_800_000_000 + rng.Int64N(99), Summary: turn.Summary{
		ID: id, Session: pick(rng, pick(rng, sessions...), pick(rng, sessions...), id.String()), Agent: pick(rng, "a", "A", "b"),
		User: pick(rng, users...), Start: w.someTime(), Outcome: turn.Outcome(rng.IntN(Outcomes)), Spans: 1 + rng.IntN(9),
		Findings: turn.Findings(rng.IntN(32)), HasPrompt: rng.IntN(2) == 0, HasResponse: rng.IntN(2) == 0,
	}}
	e.Thread, e.End = pick(rng, e.Session, "thread"), pick(rng, 0, e.Start, e.Start-5, e.Start+rng.Int64N(1e11))
	if e.Session == "crowded" {
		e.Agent = pick(rng, "a", fmt.Sprint("agent", rng.IntN(999)), fmt.Sprint("agent", rng.IntN(999)))
	}
	if rng.IntN(4) > 0 {
		for range rng.IntN(5) {
			offer := price.Offer{Model: pick(rng, "m", "n"), Terms: dialect.Terms{Tier: pick(rng, "", "flex")}}
			e.Charges = append(e.Charges, price.Charge{Offer: offer, Usage: price.Usage{
				Minute: price.MinuteOf(e.Start) + price.Minute(rng.IntN(2)), Tokens: tokens(), NoCall: rng.IntN(9) == 0,
				Extras: dialect.Extras{WebSearches: rng.Int32N(2)},
			}})
		}
		e.Tools = []turn.ToolUse{{Name: pick(rng, "t", "u"), Calls: 3, Errors: rng.IntN(2), Nanos: rng.Int64N(1e9)}}
	}
	if rng.IntN(4) == 0 {
		e.Charges = append(e.Charges, price.Charge{
			Offer: price.Offer{Model: "z", Provider: "p"}, Usage: price.Usage{Tokens: tokens(), Basis: price.Reported, ReportedNanoUSD: 7},
		})
		e.Sources = []turn.SourceUse{{Name: "docs", Fetched: 4, Judged: 3, Used: rng.IntN(3)}}
		e.Feedback, e.Scores = "good", []turn.Score{{Name: "s", Label: "good", Value: 0.25, HasValue: true}}
	}
	e.SumCharges()
	return e
}

func TestAgreesWithAPlainScan(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for range 60 {
				next := map[otlp.TraceID]*Entry{}
				for range 1 + w.rng.IntN(30) {
					id := otlp.TraceID{byte(w.rng.IntN(200)), 1}
					if next[id] = w.someEntry(id); w.rng.IntN(6) == 0 {
						next[id] = nil
					}
				}
				w.file(next)
				w.checkSessions()
			}

			next := maps.Clone(w.turns)
			for id := range next {
				next[id] = nil
			}
			w.file(next)
			for _, table := range "wsmluar" {
				w.must(w.engine.Scan(t.Context(), store.Range{Prefix: w.space.Key(store.Table(table))}, func(key, _ []byte) error {
					t.Errorf("%q outlives the last turn", key)
					return nil
				}))
			}
		})
	}
}

func (w *world) checkSessions() {
	ctx := w.t.Context()
	var all []*Session
	agents, ids := map[string]bool{}, map[string]bool{}
	for _, e := range w.turns {
		agents[e.Agent], ids[e.Session] = true, true
	}
	for id := range ids {
		want := w.sorted(func(e *Entry) bool { return e.Session == id })
		turns, err := w.SessionTurns(ctx, id)
		w.must(err)
		w.same("turns", turns, want)
		session, err := w.Session(ctx, id)
		w.must(err)
		w.same("session", session, SessionOf(id, want))
		all = append(all, session)
	}
	gotAgents, err := w.Agents(ctx)
	w.must(err)
	w.same("agents", gotAgents, slices.Sorted(maps.Keys(agents)))

	slices.SortFunc(all, func(a, b *Session) int { return b.Position().compare(a.Position()) })
	theirs, err := w.UserSessions(ctx, "ANN")
	w.must(err)
	w.same("a user's sessions", len(theirs), len(w.plainly(all, SessionFilter{User: "ann", Since: Always.From})))
	for range 5 {
		f := SessionFilter{
			Agent: pick(w.rng, "", "a", "A"), Prefix: pick(w.rng, "", "", "aB", "σΑΣ", strings.ToUpper(longID)+"1"), User: pick(w.rng, "", "", "ANN"),
			Outcomes: pick(w.rng, 0, OutcomeSet(w.rng.IntN(64))), Since: pick(w.rng, Always.From, w.someTime()), Limit: 1 + w.rng.IntN(9),
		}
		w.same(fmt.Sprintf("%+v", f), w.pages(f), w.plainly(all, f))
	}
}

func (w *world) plainly(all []*Session, f SessionFilter) (ids []string) {
	for _, s := range all {
		has := func(match func(*Entry) bool) bool {
			return len(w.sorted(func(e *Entry) bool { return e.Session == s.ID && match(e) })) > 0
		}
		if strings.HasPrefix(strings.ToUpper(s.ID), strings.ToUpper(f.Prefix)) &&
			has(func(e *Entry) bool { return f.Agent == "" || e.Agent == f.Agent }) &&
			has(func(e *Entry) bool { return f.User == "" || strings.EqualFold(e.User, f.User) }) &&
			has(func(e *Entry) bool { return f.Outcomes == 0 || f.Outcomes.Has(e.Outcome) }) &&
			has(func(e *Entry) bool { return e.LastSeen() >= f.Since }) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

func (w *world) pages(f SessionFilter) (ids []string) {
	for {
		page, err := w.Sessions(w.t.Context(), f)
		w.must(err)
		for _, s := range page {
			ids, f.After = append(ids, s.ID), new(s.Position())
		}
		if len(page) < f.Limit {
			return ids
		}
	}
}

func plainTurn(n int, session string) *Entry {
	start := epoch + int64(n)*int64(time.Second)
	return &Entry{Summary: turn.Summary{
		ID: otlp.TraceID{byte(n), byte(n >> 8), byte(n >> 16), 1}, Session: session, Thread: session, Agent: "a", User: "all",
		Start: start, End: start + 5, HasPrompt: true, HasResponse: true,
	}}
}

// counting counts the entries that are read.
type counting struct {
	store.Engine
	reads int
}

func (c *counting) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	c.reads += len(keys)
	return c.Engine.Get(ctx, keys...)
}

func (c *counting) Scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	return c.Engine.Scan(ctx, r, func(key, value []byte) error {
		c.reads++
		return visit(key, value)
	})
}

func (w *world) readsAtMost(most int, what string, do func()) {
	w.t.Helper()
	engine := &counting{Engine: w.engine}
	w.engine = engine
	do()
	if w.engine = engine.Engine; engine.reads > most {
		w.t.Errorf("%s read %d entries", what, engine.reads)
	}
}

func TestReadsLittleOfALargeCatalog(t *testing.T) {
	w := newWorld(t, 0)
	const size = 5000
	for n := 0; n < 2*size; {
		next := map[otlp.TraceID]*Entry{}
		for range 1000 {
			e := plainTurn(n, pick(w.rng, "long", fmt.Sprint("s-", n)))
			if n == 7 {
				e.Session, e.User = "rare", "rare"
			}
			next[e.ID], n = e, n+1
		}
		w.file(next)
	}

	e := plainTurn(2*size, "long")
	w.readsAtMost(10, "a new turn", func() { w.file(map[otlp.TraceID]*Entry{e.ID: e}) })
	rooted := *e
	rooted.Start, rooted.End = e.Start-1, e.End+1
	w.readsAtMost(10, "a late root", func() { w.file(map[otlp.TraceID]*Entry{e.ID: &rooted}) })
	for f, want := range map[SessionFilter]int{{}: 50, {Prefix: "S-"}: 50, {User: "ALL"}: 50, {Prefix: "RA"}: 1, {User: "rare"}: 1, {Prefix: "none"}: 0} {
		f.Agent, f.Limit = "a", 50
		w.readsAtMost(1000, fmt.Sprintf("%+v", f), func() {
			page, err := w.Sessions(t.Context(), f)
			w.must(err)
			w.same("sessions", len(page), want)
		})
	}
}

func TestTimesAtTheEndsOfTheScale(t *testing.T) {
	w := newWorld(t, 0)
	for n, start := range []int64{math.MinInt64, -1, 0, math.MaxInt64} {
		e := plainTurn(n, "s")
		e.Start, e.End = start, math.MaxInt64
		w.file(map[otlp.TraceID]*Entry{e.ID: e})
	}
	w.checkSessions()
}

func TestLayoutIsPinned(t *testing.T) {
	w := newWorld(t, 0)
	e := plainTurn(0, "S")
	e.Arrived = e.Start / int64(time.Second)
	e.Charges = []price.Charge{{Offer: price.Offer{Model: "m"}, Usage: price.Usage{Minute: price.MinuteOf(e.Start), Tokens: turn.Tokens{Input: 3, Output: 1}}}}
	e.SumCharges()
	var got []string
	for _, change := range w.file(map[otlp.TraceID]*Entry{e.ID: e}).Changes {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%c %x %x", change.Key[0], change.Key[1+len(w.space):], change.Value)))
	}
	slices.Sort(got)
	w.same("keys and values", strings.Join(got, "\n"), strings.TrimSpace(`
a 6100 020161
l 684888c0ebb17f3798988e8f6b2f0005738de0b3c47f112c5901 01
l dc6250311f21f51398988e8f6b2f0005738de0b3c47f112c5901 01
m 8de0b3c47f112c5998988e8f6b2f000000000001000000000000000000000000
s 738de0b3c47f112c5901 1e01538080f8b2eda3c798310a0200000000000000020161020203616c6c020000000001000000000000000000000000000a
u 5ef5ef0364b6939c738de0b3c47f112c5901
w 98988e8f6b2f000000000001000000000000000000000000 6a0153016103616c6c0a000000020200016d0000060200
`))
}

func TestDamagedValuesAreReported(t *testing.T) {
	value := encodeEntry(newWorld(t, 1).someEntry(otlp.TraceID{1}))
	for size := range value {
		if _, err := decodeEntry(Ref{}, value[:size]); err == nil {
			t.Errorf("%s was read as an entry", hex.EncodeToString(value[:size]))
		}
	}
}
