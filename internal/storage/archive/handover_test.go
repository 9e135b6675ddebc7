package archive_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

var endedTurn, runningTurn = otlp.TraceID{1}, otlp.TraceID{2}

// stoppedMidTurn returns a store whose process stopped with one turn ended and one running, both in one pack.
func stoppedMidTurn(t *testing.T) store.Engine {
	engine := enginetest.Badger(t)
	a := openArchive(t, engine)
	traces := must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request(
		call{endedTurn, otlp.SpanID{0xff}, "one-that-ended", "Is it done?", 1},
		call{runningTurn, otlp.SpanID{1}, "one-that-goes-on", "Is it running?", 10})))
	spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	spans.At(0).SetParentSpanID([8]byte{})
	spans.At(1).Attributes().PutStr("question", "where is acme now?")
	records := must(new(otlp.Parser).Request(otlp.Traces, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))))
	require.NoError(t, a.Instance("default").UnderLoad(t.Context(), records))
	require.NoError(t, a.Close())
	require.True(t, isHandedOver(t, engine))
	var shards store.Size
	require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: store.SpaceOf("default").Key(store.TableWords)}, func(key, value []byte) error {
		shards.Add(key, value)
		return nil
	}))
	require.Positive(t, shards.Bytes, "the next process need not index the volume again")
	return engine
}

func isHandedOver(t *testing.T, engine store.Engine) bool {
	return must(store.GetOne(t.Context(), engine, handoverKey)) != nil
}

var handoverKey = store.SpaceOf("default").Key(store.TableRunning, []byte("held"))

func TestATurnThatRunsThroughRestartsIsFiledOnce(t *testing.T) {
	engine := stoppedMidTurn(t)
	var in *archive.Instance
	for _, span := range []byte{2, 3, 0xff} {
		if in != nil {
			require.NoError(t, in.Archive().Close())
		}
		in = openArchive(t, engine).Instance("default")
		records := must(new(otlp.Parser).Request(otlp.Traces, request(call{runningTurn, otlp.SpanID{span}, "one-that-goes-on", "And now?", 10})))
		if span == 0xff {
			records[0].ParentID = otlp.SpanID{}
		}
		require.NoError(t, in.UnderLoad(t.Context(), records))
	}
	require.Len(t, must(in.Turn(t.Context(), runningTurn)).Records, 4)
	require.EqualValues(t, 5, must(in.Usage(t.Context())).Records)
	require.EqualValues(t, 2, must(in.LogPosition(t.Context())), "one change for each turn")
}

func TestWhatAStopHandedOverIsNotNeeded(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, store.Engine){
		"whole": func(*testing.T, store.Engine) {},
		"cut short": func(t *testing.T, engine store.Engine) {
			var batch store.Batch
			value := must(store.GetOne(t.Context(), engine, handoverKey))
			batch.Put(handoverKey, value[:len(value)-3])
			require.NoError(t, engine.Write(t.Context(), &batch))
		},
		"taken by a process that was killed": func(t *testing.T, engine store.Engine) {
			require.NoError(t, openArchive(t, engine).Instance("default").UnderLoad(t.Context(), nil))
			require.False(t, isHandedOver(t, engine))
		},
	} {
		t.Run(name, func(t *testing.T) {
			engine := stoppedMidTurn(t)
			spoil(t, engine)
			in := openArchive(t, engine).Instance("default")
			usage := must(in.Usage(t.Context()))
			require.Equal(t, []int64{2, 2}, []int64{usage.Turns, usage.Records})
			require.Equal(t, "Is it running?", promptOf(t, in, runningTurn))
			require.False(t, isHandedOver(t, engine))
			found, _ := must(in.Candidates(t.Context(), "running")).Refs()
			require.Len(t, found, 1)
			require.Equal(t, runningTurn, found[0].ID)
		})
	}
}

func TestATurnThatWasHandedOverCanBeErased(t *testing.T) {
	engine := stoppedMidTurn(t)
	a := openArchive(t, engine)
	require.NoError(t, a.Instance("default").Erase(t.Context(), []otlp.TraceID{runningTurn}))
	require.NoError(t, a.Close())
	require.False(t, isHandedOver(t, engine))
	require.EqualValues(t, 1, must(openArchive(t, engine).Instance("default").Usage(t.Context())).Turns)
}

func TestLabelsThatExpiredWhileStoppedAreNotTakenOver(t *testing.T) {
	for stopped, kept := range map[time.Duration]bool{time.Minute: true, 2 * time.Hour: false} {
		later := func() time.Time { return time.Now().Add(stopped) }
		a := must(archive.Open(t.Context(), stoppedMidTurn(t), archive.Options{Manual: true, Now: later, Retention: archive.Retention{Content: time.Hour}}))
		in := a.Instance("default")
		ref := must(in.Entries(t.Context(), runningTurn))[0].Ref()
		view, _, err := in.Columns(t.Context())
		require.NoError(t, err)
		require.NoError(t, view.Read(t.Context(), nil, func(s *columns.Snapshot) error {
			labels := must(s.Details(t.Context(), []catalog.Ref{ref}, false))[0].Labels
			require.Equal(t, kept, strings.Contains(fmt.Sprint(labels), "acme"))
			return nil
		}))
		require.NoError(t, a.Close())
	}
}
