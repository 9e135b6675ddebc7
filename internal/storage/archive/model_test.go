package archive_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

var modelSeeds = flag.Int("seeds", 3, "how many seeds the model-based test runs")

// call is a model call, as a test sends it.
type call struct {
	turn    otlp.TraceID
	id      otlp.SpanID
	session string
	prompt  string
	tokens  int64
}

func request(calls ...call) []byte {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, c := range calls {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID(c.turn))
		span.SetSpanID(pcommon.SpanID(c.id))
		span.SetParentSpanID([8]byte{0xff})
		span.SetStartTimestamp(pcommon.Timestamp(1e18 + c.tokens))
		span.SetEndTimestamp(pcommon.Timestamp(1e18 + 2*c.tokens))
		attrs := span.Attributes()
		attrs.PutStr("gen_ai.operation.name", "chat")
		attrs.PutStr("session.id", c.session)
		attrs.PutStr("gen_ai.input.messages", c.prompt)
		attrs.PutInt("gen_ai.usage.input_tokens", c.tokens)
	}
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return body
}

type modelSpan struct {
	call
	arrived time.Time
}

// model is what an instance should hold, kept in the plainest way.
type model struct {
	turns  map[otlp.TraceID]map[otlp.SpanID]modelSpan
	erased map[otlp.TraceID]bool
}

func (m *model) add(c call, now time.Time) {
	if m.erased[c.turn] {
		return
	}
	if m.turns[c.turn] == nil {
		m.turns[c.turn] = map[otlp.SpanID]modelSpan{}
	}
	m.turns[c.turn][c.id] = modelSpan{c, now}
}

func (m *model) expire(cutoff time.Time) {
	maps.DeleteFunc(m.turns, func(_ otlp.TraceID, spans map[otlp.SpanID]modelSpan) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(spans)), func(s modelSpan) bool { return !s.arrived.Before(cutoff) })
	})
}

// shared makes Badger behave as a database that other processes write too.
type shared struct{ store.Engine }

func (shared) Exclusive() bool { return false }

// world is one store, the archives open on it, and the model that they must agree with.
type world struct {
	*testing.T
	model
	random    *rand.Rand
	dir       string
	processes int
	engine    *badger.Engine
	archives  []*archive.Archive
	clock     atomic.Int64
	histories [5][]string
}

var retention = archive.Retention{Turns: 3 * time.Hour, Content: 2 * time.Hour}

const turnCount, vocabulary = 40, 600

func (w *world) now() time.Time { return time.UnixMilli(w.clock.Load()) }

func (w *world) open() {
	var err error
	w.engine, err = badger.Open(w.dir, badger.Options{})
	require.NoError(w, err)
	var engine store.Engine = w.engine
	if w.processes > 1 {
		engine = shared{engine}
	}
	for range w.processes {
		a, err := archive.Open(w.Context(), engine, archive.Options{Now: w.now, Manual: true, Retention: retention, VolumeBytes: 6000})
		require.NoError(w, err)
		w.archives = append(w.archives, a)
	}
}

func (w *world) close() {
	for _, a := range w.archives {
		require.NoError(w, a.Close())
	}
	w.archives = nil
	require.NoError(w, w.engine.Close())
}

func (w *world) any() *archive.Instance {
	return w.archives[w.random.IntN(len(w.archives))].Instance("default")
}

func (w *world) anyTurn() otlp.TraceID { return otlp.TraceID{1, byte(w.random.IntN(turnCount))} }

// newCalls makes calls of one turn, whose span ids are few enough that many are resends.
func (w *world) newCalls(turn otlp.TraceID) (calls []call) {
	session := int(turn[1]) % len(w.histories)
	for range 1 + w.random.IntN(6) {
		history := &w.histories[session]
		*history = append((*history)[max(0, len(*history)-8):], fmt.Sprint("Please tell me more about word", w.random.IntN(vocabulary), " today"))
		prompt, _ := json.Marshal(*history)
		calls = append(calls, call{turn, otlp.SpanID{byte(1 + w.random.IntN(20))}, fmt.Sprint("s", session), string(prompt), 1 + w.random.Int64N(1000)})
	}
	return calls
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
	if in := w.any(); w.random.IntN(12) == 0 {
		running.Go(func() { failures <- in.Archive().Compact(w.Context(), nil) })
	}
	running.Wait()
	close(failures)
	for err := range failures {
		require.NoError(w, err)
	}
}

func (w *world) step() {
	w.clock.Add(10)
	switch choice := w.random.IntN(40); {
	case choice < 1:
		w.close()
		w.open()
	case choice < 2 && w.processes == 1:
		require.NoError(w, w.any().Archive().Reindex(w.Context(), nil))
	case choice < 3:
		id := w.anyTurn()
		require.NoError(w, w.any().Erase(w.Context(), []otlp.TraceID{id}))
		delete(w.turns, id)
		w.erased[id] = true
	case choice < 14:
		w.clock.Add((30*time.Minute + time.Second).Milliseconds())
		require.NoError(w, w.any().Archive().Upkeep(w.Context()))
		w.expire(w.now().Add(-retention.Turns))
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

func (w *world) checkSummaries() {
	got, want := map[otlp.TraceID]int64{}, map[otlp.TraceID]int64{}
	summaries, err := w.any().Catalog(w.Context())
	require.NoError(w, err)
	require.NoError(w, summaries.Scan(w.Context(), catalog.Walk{Window: catalog.Always}, func(e *catalog.Entry) bool {
		got[e.ID] += e.Tokens.Input
		return true
	}))
	for id, spans := range w.turns {
		for _, span := range spans {
			want[id] += span.tokens
		}
	}
	require.Equal(w, want, got)
	usage, err := w.any().Usage(w.Context())
	require.NoError(w, err)
	require.EqualValues(w, len(want), usage.Turns)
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

func TestAgainstAModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), dir: t.TempDir(), processes: 1 + seed%2}
			w.turns, w.erased = map[otlp.TraceID]map[otlp.SpanID]modelSpan{}, map[otlp.TraceID]bool{}
			w.clock.Store(1.8e12)
			w.open()
			defer w.close()
			for range 120 {
				if w.step(); w.random.IntN(3) == 0 {
					w.checkTurns()
					w.checkSummaries()
					w.checkSearch()
				}
			}
			report, err := w.any().Archive().Verify(t.Context(), nil)
			require.NoError(t, err)
			require.Empty(t, report.Damage)
			require.Positive(t, report.Records)
		})
	}
}

func TestInstancesShareNothing(t *testing.T) {
	a := archivetest.New(t)
	id := otlp.TraceID{1}
	archivetest.Send(t, a.Instance("one"), otlp.Traces, request(call{turn: id, id: otlp.SpanID{1}, prompt: "a private word"}))
	_, err := a.Instance("two").Turn(t.Context(), id)
	require.ErrorIs(t, err, archive.ErrNotFound)
	for instance, want := range map[string]int{"one": 1, "two": 0} {
		candidates, err := a.Instance(instance).Candidates(t.Context(), "private")
		require.NoError(t, err)
		refs, _ := candidates.Refs()
		require.Len(t, refs, want)
	}
}
