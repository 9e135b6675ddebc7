package upkeep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARepackStandsStillForAMinuteInAll(t *testing.T) {
	var r rests
	var stood time.Duration
	for look := range 10_000 {
		// Each short gap in the reads starts a new burst.
		if rest, again := r.after(0, load{sinceWrite: time.Hour, readsInBurst: look%300 > 0}); again {
			stood += rest
		}
	}
	require.Equal(t, time.Minute, stood)
}

func TestARepackStandsStillForHasteUntilItsBacklogIsLong(t *testing.T) {
	for _, longBacklog := range []bool{false, true} {
		_, again := new(rests).after(0, load{inHaste: true, longBacklog: longBacklog})
		require.Equal(t, !longBacklog, again)
	}
}

func TestARepackRestsBesideIngestUntilItsBacklogIsLong(t *testing.T) {
	const worked = 20 * time.Millisecond
	for l, want := range map[load]time.Duration{
		{sinceRead: time.Hour}:                        4 * worked,
		{readsInBurst: true}:                          4 * worked,
		{readsInBurst: true, longBacklog: true}:       0,
		{sinceWrite: time.Hour, sinceRead: time.Hour}: 0,
	} {
		rest, again := new(rests).after(worked, l)
		require.Equal(t, want, rest, "%+v", l)
		require.False(t, again, "%+v", l)
	}
}
