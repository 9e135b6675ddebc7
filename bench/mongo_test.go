package bench

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
)

// BenchmarkMongoDB replays each workload twice, as new text, into one lenscol on two shards. The second
// time shows what a fuller store changes.
func BenchmarkMongoDB(b *testing.B) {
	lenstest.NeedProgram(b, "mongos")
	shards, err := cluster.Start(b.Context(), cluster.Options{Dir: b.TempDir(), Members: []int{1, 1}})
	require.NoError(b, err)
	defer shards.Stop()
	operations := func() (total float64) {
		counts, err := shards.Operations(b.Context())
		require.NoError(b, err)
		for _, count := range counts {
			total += float64(count)
		}
		return total
	}

	var t table
	for _, w := range []workload{support, coding} {
		s := lenstest.Start(b, "--mongodb", shards.URI(w.corpus))
		engine, err := mongo.Open(b.Context(), shards.URI(w.corpus))
		require.NoError(b, err)
		var figures [2][4]float64
		wire := 0.0
		for round := range figures {
			before := operations()
			ledger, sent := s.Replay(w.args(b, round*w.copies)...)
			get(b, s.API+ownAPI+"/usage", s.Key) // waits for the summaries to be written
			const spansPerBatch, bytesPerBatch = 128, 2 << 20
			perBatch := (operations() - before) / math.Max(sent.Spans/spansPerBatch, sent.WireBytes/bytesPerBatch)
			require.NoError(b, shards.Flush(b.Context()))
			status, err := engine.Status(b.Context())
			require.NoError(b, err)
			wire += sent.WireBytes
			figures[round] = [...]float64{sent.Spans / sent.Seconds, wire / float64(status.DiskBytes), perBatch, s.ReadBack(ledger, readSample).Turn.P50}
		}
		for i, name := range []string{"spans/s acknowledged", "wire ÷ data and indexes on disk", "database operations for each request", "read a turn, p50 ms"} {
			t.add("MongoDB, "+w.name+": "+name, figures[0][i], figures[1][i], figures[1][i]/figures[0][i])
		}
		s.Stop()
		require.NoError(b, engine.Close())
	}
	t.print("empty store", "as much again", "ratio")
}
