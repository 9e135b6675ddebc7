package archive_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

var modelSeeds = flag.Int("seeds", 2, "how many seeds the model-based test runs on each engine")

var retention = archive.Retention{Turns: 3 * time.Hour, Content: 2 * time.Hour}

const turnCount, vocabulary, reader = 40, 600, "model"

type modelSpan struct {
	call
	arrived time.Time
}

// model is what an instance should hold, kept in the plainest way.
type model struct {
	turns  map[otlp.TraceID]map[otlp.SpanID]modelSpan
	erased map[otlp.TraceID]bool
	// events holds the tokens of a coding agent's calls by their second, and 0 for its prompts.
	events map[int]int64
	// unlogged holds what the log must still tell of each turn.
	unlogged map[otlp.TraceID]changelog.Kind
}

func (m *model) add(c call, now time.Time) {
	if m.erased[c.turn] {
		return
	}
	if m.turns[c.turn] == nil {
		m.turns[c.turn] = map[otlp.SpanID]modelSpan{}
	}
	m.turns[c.turn][c.id], m.unlogged[c.turn] = modelSpan{c, now}, changelog.Changed
}

func (m *model) expire(cutoff time.Time) {
	for id, spans := range m.turns {
		if !slices.ContainsFunc(slices.Collect(maps.Values(spans)), func(s modelSpan) bool { return !s.arrived.Before(cutoff) }) {
			m.unlogged[id] = changelog.Expired
			delete(m.turns, id)
		}
	}
}

// eventTokens returns those of each turn of the coding agent.
func (m *model) eventTokens() (turns []int64) {
	prompted := false
	for _, second := range slices.Sorted(maps.Keys(m.events)) {
		if isPrompt := m.events[second] == 0; turns == nil || isPrompt && prompted {
			turns = append(turns, 0)
		}
		turns[len(turns)-1] += m.events[second]
		prompted = prompted || m.events[second] == 0
	}
	return turns
}

// process is an archive that can be killed: from some write on, none of its writes lands.
type process struct {
	*archive.Archive
	engine *failing
}

// world is one store, the processes on it, and the model that they must agree with.
type world struct {
	*testing.T
	model
	random    *rand.Rand
	engine    store.Engine
	processes []process
	clock     atomic.Int64
	histories [5][]string
	// scores holds what Amend adds to each turn.
	scores sync.Map
}

func (w *world) now() time.Time { return time.UnixMilli(w.clock.Load()) }

func (w *world) amend(_ context.Context, _ string, entries []*catalog.Entry) error {
	for _, e := range entries {
		if value, scored := w.scores.Load(e.ID); scored {
			e.Scores = []turn.Score{{Name: "helpful", Value: value.(float64), HasValue: true}}
		}
	}
	return nil
}

func (w *world) start() process {
	engine := &failing{Engine: w.engine}
	engine.writesLeft.Store(never)
	a, err := archive.Open(w.Context(), engine, archive.Options{
		Now: w.now, Manual: true, Retention: retention, VolumeBytes: 6000, Amend: w.amend, Readers: []string{reader},
	})
	require.NoError(w, err)
	return process{a, engine}
}

func (w *world) anyProcess() *process   { return &w.processes[w.random.IntN(len(w.processes))] }
func (w *world) any() *archive.Instance { return w.anyProcess().Instance("default") }
func (w *world) anyTurn() otlp.TraceID  { return otlp.TraceID{1, byte(w.random.IntN(turnCount))} }

// newCalls makes calls of one turn, whose span ids are few enough that many are resends.
func (w *world) newCalls(turn otlp.TraceID) (calls []call) {
	session := int(turn[1]) % len(w.histories)
	for range 1 + w.random.IntN(6) {
		history := &w.histories[session]
		if len(*history) > 24 {
			*history = (*history)[12:]
		}
		*history = append(*history, fmt.Sprint("Please tell me more about word", w.random.IntN(vocabulary), " today,\n", strings.Repeat("and then more. ", w.random.IntN(8))))
		calls = append(calls, call{turn, otlp.SpanID{byte(1 + w.random.IntN(20))}, fmt.Sprint("s", session), promptOfHistory(*history), 1 + w.random.Int64N(1000)})
	}
	return calls
}

func promptOfHistory(history []string) string {
	var messages []map[string]string
	for _, text := range history {
		messages = append(messages, map[string]string{"role": "user", "content": text})
	}
	prompt, _ := json.Marshal(messages)
	return string(prompt)
}

// ingest sends three turns at once, sometimes while a repack runs.
func (w *world) ingest() {
	var running sync.WaitGroup
	failures := make(chan error, 4)
	for _, number := range w.random.Perm(turnCount)[:3] {
		calls, in := w.newCalls(otlp.TraceID{1, byte(number)}), w.any()
		for _, c := range calls {
			w.add(c, w.now())
		}
		records, err := new(otlp.Parser).Request(otlp.Traces, request(calls...))
		require.NoError(w, err)
		running.Go(func() {
			_, err := in.Append(w.Context(), records)
			failures <- err
		})
	}
	if p := w.anyProcess(); w.random.IntN(12) == 0 {
		running.Go(func() { failures <- p.Compact(w.Context(), nil) })
	}
	running.Wait()
	close(failures)
	for err := range failures {
		require.NoError(w, err)
	}
}

// load has one process file some turns and hold others back, and then sometimes die.
func (w *world) load() {
	p := w.anyProcess()
	for _, number := range w.random.Perm(turnCount)[:4] {
		w.clock.Add(1200)
		calls := w.newCalls(otlp.TraceID{1, byte(number)})
		for _, c := range calls {
			w.add(c, w.now())
		}
		require.NoError(w, p.Instance("default").UnderLoad(w.Context(), must(new(otlp.Parser).Request(otlp.Traces, request(calls...)))))
	}
	if w.random.IntN(2) == 0 {
		w.replace(p)
	}
}

func (w *world) replace(p *process) {
	p.engine.writesLeft.Store(-2)
	require.NoError(w, p.Close())
	*p = w.start()
}

// sendEvent sends a prompt or a call of the coding agent, in any order, to an instance that keeps everything.
func (w *world) sendEvent() {
	second := w.random.IntN(60)
	attrs := map[string]any{"event.name": "codex.user_prompt", "conversation.id": "c", "prompt": "go on"}
	if w.events[second] = int64(second % 4); w.events[second] > 0 {
		attrs = map[string]any{"event.name": "codex.sse_event", "event.kind": "response.completed", "conversation.id": "c", "input_token_count": second % 4}
	}
	sendLog(w.T, w.anyProcess().Instance("agent"), otlp.TraceID{}, second, attrs)
}

// kill stops a process some writes into its upkeep, and starts another when its lease has run out.
func (w *world) kill() {
	p := w.anyProcess()
	work := []func(context.Context, archive.Progress) error{p.Compact, p.Compact, p.Reindex}[w.random.IntN(3)]
	p.engine.lands = w.random.IntN(2) == 0
	p.engine.writesLeft.Store(w.random.Int64N(30))
	_ = work(w.Context(), nil) // it may have had writes enough
	w.replace(p)
	w.passTime(time.Minute)
}

func (w *world) passTime(duration time.Duration) {
	w.clock.Add(duration.Milliseconds())
	for range 2 { // the first may only rebuild
		require.NoError(w, w.anyProcess().Upkeep(w.Context()))
		w.clock.Add(10)
	}
	require.NoError(w, w.any().Expire(w.Context()))
	w.expire(w.now().Add(-retention.Turns))
}

func (w *world) step() {
	w.clock.Add(10)
	switch choice := w.random.IntN(44); {
	case choice < 1:
		p := w.anyProcess()
		require.NoError(w, p.Close())
		*p = w.start()
	case choice < 4:
		w.kill()
	case choice < 6:
		id := w.anyTurn()
		require.NoError(w, w.any().Erase(w.Context(), []otlp.TraceID{id}))
		delete(w.turns, id)
		w.erased[id], w.unlogged[id] = true, changelog.Erased
	case choice < 9:
		id := w.anyTurn()
		if w.scores.Store(id, float64(choice)); w.turns[id] != nil {
			w.unlogged[id] = changelog.Changed
		}
		require.NoError(w, w.any().Touch(w.Context(), []otlp.TraceID{id}))
	case choice < 16:
		w.passTime(30*time.Minute + time.Second)
	case choice < 23:
		w.sendEvent()
	case choice < 28:
		w.load()
	default:
		w.ingest()
	}
}

func (w *world) prompt(span modelSpan) string {
	if span.arrived.Before(w.now().Add(-retention.Content)) {
		return dialect.MarkerExpired
	}
	return span.prompt
}

func (w *world) checkTurns() {
	for number := range turnCount {
		id := otlp.TraceID{1, byte(number)}
		stored, err := w.any().Turn(w.Context(), id)
		if w.turns[id] == nil {
			require.ErrorIs(w, err, archive.ErrNotFound)
			continue
		}
		require.NoError(w, err)
		got, want := map[otlp.SpanID]string{}, map[otlp.SpanID]string{}
		for _, record := range stored.Records {
			loaded, err := record.Load()
			require.NoError(w, err)
			got[loaded.SpanID] += loaded.Attrs.Get("gen_ai.input.messages").Str()
		}
		for id, span := range w.turns[id] {
			want[id] = w.prompt(span)
		}
		require.Equal(w, want, got)
	}
}

func (w *world) entries(instance string) (all []*catalog.Entry) {
	summaries, err := w.anyProcess().Instance(instance).Catalog(w.Context())
	require.NoError(w, err)
	require.NoError(w, summaries.Scan(w.Context(), catalog.Walk{Window: catalog.Always}, func(e *catalog.Entry) bool {
		all = append(all, e)
		return true
	}))
	return all
}

func (w *world) checkSummaries() {
	got, want := map[otlp.TraceID]int64{}, map[otlp.TraceID]int64{}
	for _, e := range w.entries("default") {
		got[e.ID] += e.Tokens.Input
		if value, scored := w.scores.Load(e.ID); scored {
			require.Equal(w, []turn.Score{{Name: "helpful", Value: value.(float64), HasValue: true}}, e.Scores)
		}
	}
	for id, spans := range w.turns {
		for _, span := range spans {
			want[id] += span.tokens
		}
	}
	require.Equal(w, want, got)
	usage, err := w.any().Usage(w.Context())
	require.NoError(w, err)
	require.EqualValues(w, len(want), usage.Turns)

	var tokens []int64
	for _, e := range w.entries("agent") {
		tokens = append(tokens, e.Tokens.Input)
	}
	require.Equal(w, w.eventTokens(), tokens)
}

func (w *world) checkSearch() {
	history := w.histories[w.random.IntN(len(w.histories))]
	if len(history) == 0 {
		return
	}
	word := strings.Fields(history[w.random.IntN(len(history))])[5]
	candidates, err := w.any().Candidates(w.Context(), "please "+word)
	require.NoError(w, err)
	refs, few := candidates.Refs()
	for id, spans := range w.turns {
		for _, span := range spans {
			if strings.Contains(w.prompt(span), word+" ") {
				has, err := candidates.Has(w.Context(), id)
				require.NoError(w, err)
				require.True(w, has, word)
				require.True(w, !few || slices.ContainsFunc(refs, func(ref catalog.Ref) bool { return ref.ID == id }), word)
			}
		}
	}
}

// checkLog reads on from where it was. The last that it hears of each turn is the last that happened to it.
func (w *world) checkLog() {
	heard := map[otlp.TraceID]changelog.Kind{}
	require.NoError(w, jobs.Reader{Name: reader, Engine: w.engine}.CatchUp(w.Context(), "default", func(changes []changelog.Change) error {
		for _, change := range changes {
			heard[change.Turn] = change.Kind
		}
		return nil
	}))
	require.Equal(w, w.unlogged, heard)
	clear(w.unlogged)
}

// views returns all that the catalog stores, and what the columns answer.
func (w *world) views() map[string]string {
	all, prices := map[string]string{}, must(price.New(nil))
	for _, instance := range []string{"default", "agent"} {
		queries := query.New(query.Sources{Archive: w.anyProcess().Archive, Prices: prices, Aliases: func(id string) []string { return []string{id} }})
		stats, err := queries.Instance(instance).Stats(w.Context(), query.StatsRequest{GroupBy: []query.Grouping{"agent", "model"}})
		require.NoError(w, err)
		require.EqualValues(w, len(w.entries(instance)), stats.Turns)
		all[instance] = string(must(json.Marshal([]any{stats.Turns, stats.Tokens, stats.Scores, stats.Groups})))
	}
	for _, table := range catalog.Tables {
		require.NoError(w, w.engine.Scan(w.Context(), store.Range{Prefix: []byte{byte(table)}}, func(key, value []byte) error {
			all[strconv.Quote(string(key))] = strconv.Quote(string(value))
			return nil
		}))
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) check() {
	w.checkTurns()
	w.checkSummaries()
	w.checkSearch()
	w.checkLog()
}

func (w *world) run(steps int) {
	require.NoError(w, w.processes[0].Instance("agent").SetRetention(w.Context(), archive.Retention{}))
	for range steps {
		if w.step(); w.random.IntN(4) == 0 {
			w.check()
		}
	}
	w.passTime(time.Minute)
	w.check()
	before := w.views()
	require.NoError(w, w.anyProcess().Reindex(w.Context(), nil))
	require.Equal(w, before, w.views())

	require.NoError(w, w.anyProcess().Compact(w.Context(), nil))
	report, err := w.anyProcess().Verify(w.Context(), nil)
	require.NoError(w, err)
	require.Empty(w, report.Damage)
	require.Positive(w, report.Records)
	for _, pack := range packValues(w.T, w.engine) {
		for id := range w.erased {
			require.False(w, bytes.Contains(pack, id[:]), "turn %s is erased", id)
		}
	}
	require.NoError(w, w.anyProcess().Repair(w.Context(), nil))
	require.Equal(w, before, w.views())
	w.checkTurns()
}

func TestAgainstAModel(t *testing.T) {
	tests := map[string]enginetest.Test{}
	for seed := range *modelSeeds {
		tests[fmt.Sprint("seed ", seed)] = func(t *testing.T, engine store.Engine) {
			w := &world{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), engine: engine, model: model{
				turns: map[otlp.TraceID]map[otlp.SpanID]modelSpan{}, erased: map[otlp.TraceID]bool{}, events: map[int]int64{}, unlogged: map[otlp.TraceID]changelog.Kind{},
			}}
			steps := 60
			if engine.Exclusive() {
				steps = 150
			}
			if testing.Short() {
				steps /= 3
			}
			if w.clock.Store(1.8e12); seed%2 == 1 {
				w.engine = enginetest.Shared{Engine: engine}
			}
			for range 1 + seed%2 {
				w.processes = append(w.processes, w.start())
			}
			defer func() {
				for _, p := range w.processes {
					require.NoError(t, p.Close())
				}
			}()
			w.run(steps)
		}
	}
	enginetest.Run(t, tests)
}
