package archive_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

// newText is about 4 KB of words, of which some are far commoner than others.
func newText(random *rand.Rand) string {
	var text strings.Builder
	for text.Len() < 4000 {
		fmt.Fprintf(&text, "%x ", rand.NewPCG(random.Uint64N(8192)>>random.IntN(10), 0).Uint64()>>40)
	}
	return text.String()
}

func TestAFloodOfNewTextIsKeptWholeAndMadeSmallLater(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that 6 MiB at one moment are a flood
	// sizes returns the bytes of the packs after ingest, and after a repack.
	sizes := func(engine store.Engine, pause time.Duration) (raw, repacked int) {
		var clock atomic.Int64
		open := func() *archive.Archive {
			return must(archive.Open(t.Context(), engine, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(1.8e12 + clock.Load()) }}))
		}
		a, random := open(), rand.New(rand.NewPCG(1, 1))
		var sent []call
		var history []string
		send := func() {
			c := call{otlp.TraceID{1, byte(len(sent))}, otlp.SpanID{1}, fmt.Sprint("s", len(sent)), promptOfHistory(history), 1}
			archivetest.Send(t, a.Instance("default"), otlp.Traces, request(c))
			clock.Add(pause.Milliseconds())
			sent = append(sent, c)
		}
		measure := func() (size int) {
			for _, c := range sent {
				require.True(t, c.prompt == promptOf(t, a.Instance("default"), c.turn))
			}
			found, _ := must(a.Instance("default").Candidates(t.Context(), marker(17, 0))).Refs()
			require.Len(t, found, 1)
			eachPack(t, engine, func(_ *content.Pack, stored []byte) { size += len(stored) })
			return size
		}
		for chat := range 20 {
			history = []string{marker(chat, 0)}
			for range 150 {
				history = append(history, newText(random))
			}
			send()
		}
		raw = measure()

		require.NoError(t, a.Close())
		a, history = open(), append(history, "And then?")
		send()
		require.Less(t, measure()-raw, 2000, "the history is found by its tip")
		require.NoError(t, a.Compact(t.Context(), nil))
		repacked = measure()
		require.NoError(t, a.Close())
		return raw, repacked
	}
	calmRaw, calmRepacked := sizes(enginetest.Badger(t), time.Second)
	raw, repacked := sizes(enginetest.Badger(t), 0)
	require.Greater(t, raw, calmRaw*11/10, "it was never in haste")
	require.Less(t, raw, 2*calmRaw)
	require.InEpsilon(t, calmRepacked, repacked, 0.01)
}
