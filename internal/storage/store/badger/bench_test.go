package badger

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

// BenchmarkIngest does for 500 turns at a time what ingest asks of the engine: it appends packs, looks up
// random keys that are mostly absent, and writes random and ordered keys.
func BenchmarkIngest(b *testing.B) {
	const turns = 500
	engine, space, random := open(b, b.TempDir()), store.SpaceOf("default"), rand.New(rand.NewPCG(1, 1))
	pack, summary := storetest.Noise(1, 150<<10), make([]byte, 200)
	var earlier [][]byte
	for round := uint64(0); b.Loop(); round++ {
		var packs store.Batch
		packs.Swap(space.Key(store.TablePacks, binary.BigEndian.AppendUint64(nil, round)), nil, pack)
		require.NoError(b, engine.Write(b.Context(), &packs))

		fold, keys := store.Batch{Unsynced: true}, make([][]byte, 2*turns)
		for i := range keys {
			keys[i] = space.Key(store.TableListings, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, random.Uint64()), round))
			fold.Put(keys[i], keys[i][9:])
		}
		for i := range uint64(turns) {
			fold.Put(space.Key(store.TableTimeline, binary.BigEndian.AppendUint64(nil, round*turns+i)), append(pack[i*40:][:40:40], summary...))
		}
		earlier = append(earlier, keys[:turns/10]...)
		for range turns / 10 {
			keys = append(keys, earlier[random.IntN(len(earlier))])
		}
		_, err := engine.Get(b.Context(), keys...)
		require.NoError(b, err)
		require.NoError(b, engine.Write(b.Context(), &fold))
	}
}
