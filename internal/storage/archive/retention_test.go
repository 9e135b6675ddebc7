package archive_test

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
)

func TestTheSizeCapDropsTheOldestFirst(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1.8e12)
	const maxBytes, turns = 200_000, 120
	in := archivetest.NewWith(t, archive.Options{
		Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }, Retention: archive.Retention{MaxBytes: maxBytes},
	}).Instance("default")
	for number := range turns {
		c := numbered(number)
		for range 300 {
			c.prompt += rand.Text()
		}
		archivetest.Send(t, in, otlp.Traces, request(c))
		clock.Add(1000)
		require.NoError(t, in.Archive().Upkeep(t.Context()))
	}
	usage, err := in.Usage(t.Context())
	require.NoError(t, err)
	require.InDelta(t, maxBytes, usage.StoredBytes, maxBytes/5)
	for number := range turns {
		_, err := in.Turn(t.Context(), numbered(number).turn)
		require.Equal(t, number >= turns-int(usage.Turns), err == nil, "turn %d of the last %d", number, usage.Turns)
	}
}

func TestTextSharedWithALiveTurnOutlivesItsFirstOwner(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1.8e12)
	in := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }}).Instance("default")
	require.NoError(t, in.SetRetention(t.Context(), archive.Retention{Turns: time.Hour}))
	old, young := numbered(1), numbered(2)
	old.prompt = strings.Repeat("The house rules. ", 200)
	young.prompt = old.prompt
	for _, c := range []call{old, young} {
		archivetest.Send(t, in, otlp.Traces, request(c))
		clock.Add((40 * time.Minute).Milliseconds())
	}
	require.NoError(t, in.Archive().Compact(t.Context(), nil))
	_, err := in.Turn(t.Context(), old.turn)
	require.ErrorIs(t, err, archive.ErrNotFound)
	require.Equal(t, young.prompt, promptOf(t, in, young.turn))
}

func TestTheSizeCapKeepsItsShareOfABurst(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1.8e12)
	in := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }}).Instance("default")
	const burst = 100
	for number := range burst + 1 {
		c := numbered(number)
		for range 100 {
			c.prompt += rand.Text()
		}
		if clock.Add(1); number == burst {
			clock.Add(time.Minute.Milliseconds())
		}
		archivetest.Send(t, in, otlp.Traces, request(c))
	}
	usage, err := in.Usage(t.Context())
	require.NoError(t, err)
	require.NoError(t, in.SetRetention(t.Context(), archive.Retention{MaxBytes: usage.StoredBytes / 2}))
	require.NoError(t, in.Archive().Upkeep(t.Context()))
	usage, err = in.Usage(t.Context())
	require.NoError(t, err)
	require.InDelta(t, burst/2, usage.Turns, burst/10)
}
