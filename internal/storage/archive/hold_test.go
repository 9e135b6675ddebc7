package archive_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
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
	send(3500, 3, 2)
	require.Equal(t, []byte{1, 2}, filed())

	require.Len(t, must(in.Turn(t.Context(), otlp.TraceID{3})).Records, 2)
	require.Equal(t, []byte{1, 2, 3}, filed())
	require.EqualValues(t, 6, must(in.Usage(t.Context())).Records)
}
