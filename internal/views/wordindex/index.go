// Package wordindex finds the turns that hold a word. Only new text is indexed, so a resent history costs nothing.
//
// A volume's index lists, for each word, the pages that hold it. For each body that is copied from, it also
// lists the pages of the blocks that copy from it.
package wordindex

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Version must be raised when what a word is, or the layout of a shard, changes. Each volume is then indexed again.
const Version = 2

// The index parts a pack into pages of its own: one for each block, and for each 64 KiB of a block's text.
// The last takes all that is left. A search scans whole pages.
const (
	pageBytes = 64 << 10
	packPages = 8
)

func pageOf(at content.Location, offset int) uint32 {
	return at.Pack*packPages + min(at.Block+uint32(offset/pageBytes), packPages-1)
}

func copiersOf(id content.BodyID) uint64 {
	var name [16]byte
	binary.BigEndian.PutUint64(name[:], uint64(id.Volume))
	binary.BigEndian.PutUint64(name[8:], uint64(id.Block)<<32|uint64(id.Body))
	return xxh3.Hash(name[:])
}

// AddBlock indexes what can be read of a block. It needs no records.
func (x *Postings) AddBlock(b packs.Block) {
	for body := range uint32(b.Recipes.Len()) {
		for _, e := range b.Recipes.Extents(body) {
			if !e.Kind.IsOwn() && e.Source.Location() != b.At {
				x.Add(pageOf(b.At, 0), copiersOf(e.Source))
			}
		}
	}
	for number := content.MediaPage + 1; number < len(b.Recipes.PageStarts)-1; number++ {
		page, err := b.Pack.Page(b.At, number)
		start := b.Recipes.PageStarts[number]
		for from := 0; err == nil && from < len(page.Bytes); {
			to := min(from+pageBytes-(start+from)%pageBytes, len(page.Bytes))
			x.hashes = page.AppendHashes(x.hashes[:0], from, to)
			x.Add(pageOf(b.At, start+from), x.hashes...)
			from = to
		}
	}
}

// Index is one instance's. It holds in memory the index of each volume that has none stored.
type Index struct {
	Keeper    *state.Keeper
	Shelf     *packs.Shelf
	Directory *directory.Directory

	mu      sync.Mutex
	live    map[content.VolumeID]*liveIndex
	offered [][]packs.Block
}

type liveIndex struct {
	mu       sync.Mutex
	postings Postings
	packs    uint32
}

// IsStored reports that a volume's index is in the store, in the version that this lenscol reads.
func IsStored(v state.Volume) bool { return v.IndexVersion == Version }

func (x *Index) liveOf(id content.VolumeID) *liveIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.live == nil {
		x.live = map[content.VolumeID]*liveIndex{}
	}
	if x.live[id] == nil {
		x.live[id] = &liveIndex{}
	}
	return x.live[id]
}

// Free drops from memory the indexes of volumes that are gone, or have theirs stored.
func (x *Index) Free(volumes state.Volumes, newest content.VolumeID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id := range x.live {
		if v := volumes.Find(id); v == nil && id != newest || v != nil && IsStored(*v) {
			delete(x.live, id)
		}
	}
}

// withLive brings a volume's index in memory up to its folded packs, and lends it.
func (x *Index) withLive(ctx context.Context, v state.Volume, use func(*liveIndex)) error {
	live := x.liveOf(v.ID)
	live.mu.Lock()
	defer live.mu.Unlock()
	for ; live.packs < v.Packs; live.packs++ {
		pack, err := x.Shelf.Fetch(ctx, v.ID, live.packs)
		if packs.IsLost(err) {
			continue
		} else if err != nil {
			return err
		}
		for _, at := range pack.Locations() {
			if recipes, err := pack.Recipes(at); err == nil {
				live.postings.AddBlock(packs.Block{At: at, Pack: pack, Recipes: recipes})
			}
		}
	}
	use(live)
	return nil
}

// Offer hands over the blocks of a pack that was just committed, for good. If too many wait, it is read back later.
func (x *Index) Offer(blocks []packs.Block) {
	const mostWaiting = 64
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.offered) < mostWaiting {
		x.offered = append(x.offered, blocks)
	}
}

// Warm indexes what was offered, so that a search need not.
func (x *Index) Warm(ctx context.Context) (err error) {
	x.mu.Lock()
	offered := x.offered
	x.offered = nil
	x.mu.Unlock()
	for i := 0; err == nil && i < len(offered); i++ {
		at := offered[i][0].At
		err = x.withLive(ctx, state.Volume{ID: at.Volume, Packs: at.Pack}, func(live *liveIndex) {
			if live.packs > at.Pack {
				return
			}
			for _, block := range offered[i] {
				live.postings.AddBlock(block)
			}
			live.packs++
		})
		offered[i][0].Pack.Release()
		offered[i] = nil
	}
	return err
}

// Prefix starts the keys of a volume's index.
func (x *Index) Prefix(id content.VolumeID) []byte {
	return x.Keeper.Space.Key(store.TableWords, id.Bytes())
}

func (x *Index) shardKey(id content.VolumeID, shard int) []byte {
	return binary.BigEndian.AppendUint16(x.Prefix(id), uint16(shard))
}

// Store gives a sealed volume its stored index.
func (x *Index) Store(ctx context.Context, lease state.Lease, v state.Volume) error {
	if err := x.Write(ctx, &v); err != nil {
		return err
	}
	err := lease.Update(ctx, func(s *state.State, batch *store.Batch) error {
		x.Keeper.PutSealed(s, batch, v)
		return nil
	})
	if err == nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.live, v.ID)
	}
	return err
}

// Write is WriteShards for all the packs of a volume that takes no more, folded or not.
func (x *Index) Write(ctx context.Context, v *state.Volume) error {
	var shards [][]byte
	whole := state.Volume{ID: v.ID, Packs: max(v.Packs, v.Written)}
	if err := x.withLive(ctx, whole, func(live *liveIndex) { shards = live.postings.Shards() }); err != nil {
		return err
	}
	return x.WriteShards(ctx, v, shards)
}

// WriteShards stores an index, and notes that in a description which the caller then writes.
func (x *Index) WriteShards(ctx context.Context, v *state.Volume, shards [][]byte) error {
	out := store.Loader{To: x.Keeper.Engine}
	for number, shard := range shards {
		if err := out.Add(ctx, x.shardKey(v.ID, number), shard); err != nil {
			return err
		}
	}
	v.Shards, v.IndexVersion, v.IndexBytes = len(shards), Version, out.Loaded.Bytes
	return out.Flush(ctx)
}

// Forget has the chosen volumes indexed again.
func (x *Index) Forget(ctx context.Context, chosen func(state.Volume) bool) error {
	return x.Keeper.Update(ctx, func(s *state.State, batch *store.Batch) error {
		return x.Keeper.EditSealed(ctx, s, batch, func(v *state.Volume) bool {
			forget := IsStored(*v) && chosen(*v)
			v.IndexVersion = 0
			return forget
		})
	})
}

// errUnreadable is a stored index that is damaged, or has just been dropped with its volume.
type errUnreadable struct{ volume content.VolumeID }

func (errUnreadable) Error() string { return "a volume's word index cannot be read" }

// lookUp returns, for each hash, the pages that the volume's index lists.
func (x *Index) lookUp(ctx context.Context, v state.Volume, hashes []uint64) ([][]uint32, error) {
	pages := make([][]uint32, len(hashes))
	if !IsStored(v) {
		return pages, x.withLive(ctx, v, func(live *liveIndex) {
			for i, hash := range hashes {
				pages[i] = live.postings.Pages(hash)
			}
		})
	}
	var numbers []int
	for _, hash := range hashes {
		numbers = append(numbers, ShardOf(hash, v.Shards))
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	keys := make([][]byte, len(numbers))
	for i, number := range numbers {
		keys[i] = x.shardKey(v.ID, number)
	}
	shards, err := x.Keeper.Engine.Get(ctx, keys...)
	for i := 0; err == nil && i < len(hashes); i++ {
		number, _ := slices.BinarySearch(numbers, ShardOf(hashes[i], v.Shards))
		pages[i], err = PagesIn(shards[number], hashes[i], v.Shards)
	}
	if errors.Is(err, store.ErrDamaged) {
		return nil, errUnreadable{v.ID}
	}
	return pages, err
}
