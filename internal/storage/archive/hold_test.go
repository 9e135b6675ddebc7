package archive_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

func TestUnderLoadATurnIsFiledOnceItHasEndedOrWaitedLong(t *testing.T) {
	var clock atomic.Int64
	in := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }}).Instance("default")
	send := func(at int64, turn, span byte) {
		clock.Store(1e12 + at)
		records := must(new(otlp.Parser).Request(otlp.Traces, request(call{turn: otlp.TraceID{turn}, id: otlp.SpanID{span}, tokens: 1})))
		if span == 0xff {
			records[0].ParentID = otlp.SpanID{}
		}
		require.NoError(t, in.UnderLoad(t.Context(), records))
	}
	filed := func() (turns []byte) {
		changes, _, err := in.Log().Read(t.Context(), 0, 100)
		require.NoError(t, err)
		for _, change := range changes {
			turns = append(turns, change.Turn[0])
		}
		return turns
	}
	send(0, 1, 1)
	send(10, 2, 1)
	send(500, 1, 0xff)
	send(550, 1, 2) // its root overtook it
	require.Empty(t, filed())
	send(1000, 3, 1)
	require.Equal(t, []byte{1}, filed())
	send(15_500, 3, 2)
	require.Equal(t, []byte{1, 2}, filed())

	require.Len(t, must(in.Turn(t.Context(), otlp.TraceID{3})).Records, 2)
	require.Equal(t, []byte{1, 2, 3}, filed())
	require.EqualValues(t, 6, must(in.Usage(t.Context())).Records)
}

func TestInstancesShareTheBoundOnHeldRecords(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends 160,000 spans")
	}
	now := time.Now()
	a := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return now }})
	calls := make([]call, 80_000)
	for i := range calls {
		calls[i] = call{turn: otlp.TraceID{1, byte(i), byte(i >> 8 % 4)}, id: otlp.SpanID{1, byte(i >> 10)}}
	}
	records := must(new(otlp.Parser).Request(otlp.Traces, request(calls...)))
	filesSome := func(id string) bool {
		require.NoError(t, a.Instance(id).UnderLoad(t.Context(), records))
		changes, _, err := a.Instance(id).Log().Read(t.Context(), 0, 1)
		require.NoError(t, err)
		return len(changes) > 0
	}
	require.False(t, filesSome("first"))
	require.True(t, filesSome("second"))
	for _, id := range []string{"first", "second"} {
		require.EqualValues(t, len(calls), must(a.Instance(id).Usage(t.Context())).Records)
	}
	require.False(t, filesSome("third"), "a read has made room")
}

// stalling is an engine that does something between a pack's landing and its acknowledgement.
type stalling struct {
	store.Engine
	landed func()
}

func (s *stalling) Write(ctx context.Context, batch *store.Batch) error {
	err := s.Engine.Write(ctx, batch)
	if s.landed != nil && len(batch.Changes) == 1 && store.Table(batch.Changes[0].Key[0]) == store.TablePacks {
		s.landed()
	}
	return err
}

func TestAFoldLeavesThePackThatIsStillBeingCommitted(t *testing.T) {
	engine := &stalling{Engine: enginetest.Badger(t)}
	in := openArchive(t, engine).Instance("default")
	archivetest.Send(t, in, otlp.Traces, request(numbered(1)))
	var meanwhile int64
	engine.landed = func() { meanwhile = must(in.Usage(t.Context())).Turns }
	archivetest.Send(t, in, otlp.Traces, request(numbered(2)))
	require.EqualValues(t, 1, meanwhile)
	require.EqualValues(t, 2, must(in.Usage(t.Context())).Turns)
}
