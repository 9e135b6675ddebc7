package writer

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHasteLastsOnlyWhileNewTextFloodsIn(t *testing.T) {
	var h haste
	now := time.Now()
	// send returns in how many hundredths of those seconds it was in haste.
	send := func(seconds int, timesCalm float64) (inHaste int) {
		for range 100 * seconds {
			now = now.Add(10 * time.Millisecond)
			if h.add(now, int(timesCalm*calmBytes/100)*runtime.GOMAXPROCS(0)); h.holds(now) {
				inHaste++
			}
		}
		return inHaste
	}
	require.Zero(t, send(60, 0.95))
	require.InDelta(t, 6000-25, send(60, 2), 2)
	require.InDelta(t, 100, send(60, 0), 2, "however long the flood was")
}
