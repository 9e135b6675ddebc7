package columns

import "github.com/lenscol/lenscol/internal/storage/store"

// forgetReplaced drops what is kept of the blocks that a space had at its last read, and has no longer. Nothing asks
// for them again, so they would fill the whole cache, however few turns there are.
func (c Cache) forgetReplaced(space store.Space, blocks []*block) {
	ids := make(map[uint64]bool, len(blocks))
	for _, b := range blocks {
		ids[b.id] = true
	}
	last, _ := c.lastRead.Swap(space, ids)
	before, _ := last.(map[uint64]bool)
	for id := range before {
		if !ids[id] {
			c.RemoveIf(func(key cacheKey) bool { return before[key.block] && !ids[key.block] })
			return
		}
	}
}
