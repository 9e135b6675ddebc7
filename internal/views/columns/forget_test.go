package columns

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

func TestTheCacheKeepsNothingOfReplacedBlocks(t *testing.T) {
	w := newWorld(t, enginetest.Badger(t))
	for range 12 {
		w.add(40)
		w.tidy()
		w.read(w.checkTotals)
	}
	w.read(func(s *Snapshot) {
		s.cache.RemoveIf(func(key cacheKey) bool {
			require.True(t, key.block == 0 || slices.ContainsFunc(s.blocks, func(b *block) bool { return b.id == key.block }), key.what)
			return false
		})
	})
}
