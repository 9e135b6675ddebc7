package archive

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// A volume's index lists, for each word, the pages of text that hold it. Under usersOf it also lists, for
// each stretch of a pack's text, the first page of each later pack whose records use it. Two keys can share
// an entry, so both kinds must list pages, in order.

// A pack's text is cut into pages, of which the last takes all that is left. A search reads whole pages.
const (
	pageBytes    = 64 << 10
	packPages    = 8
	stretchBytes = 2 << 10
)

func pageOf(pack uint32, offset int) uint32 {
	return pack*packPages + uint32(min(offset/pageBytes, packPages-1))
}

func pageBounds(page uint32) (from, to int) {
	if from = int(page%packPages) * pageBytes; page%packPages == packPages-1 {
		return from, math.MaxInt
	}
	return from, from + pageBytes
}

func usersOf(pack uint32, offset int) uint64 {
	var stretch [8]byte
	binary.BigEndian.PutUint64(stretch[:], uint64(pack)<<32|uint64(offset/stretchBytes))
	return xxh3.Hash(stretch[:])
}

func indexPack(index *words.Index, number uint32, records *content.Records, text *content.Text) {
	for i := 0; records != nil && i < records.Len(); i++ {
		records.Extents(i, func(pack uint32, from, to int) bool {
			for offset := from - from%stretchBytes; pack != number && offset < to; offset += stretchBytes {
				index.Add(usersOf(pack, offset), pageOf(number, 0))
			}
			return true
		})
	}
	if text != nil {
		text.Words(0, math.MaxInt, func(word words.Word) { index.Add(word.Hash, pageOf(number, word.Start)) })
	}
}

// liveIndexes holds in memory the index of each volume that has none stored.
type liveIndexes struct {
	mu      sync.Mutex
	volumes map[volumeID]*liveIndex
}

type liveIndex struct {
	mu    sync.Mutex
	index words.Index
	packs uint32
}

func (l *liveIndexes) of(id volumeID) *liveIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.volumes == nil {
		l.volumes = map[volumeID]*liveIndex{}
	}
	if l.volumes[id] == nil {
		l.volumes[id] = &liveIndex{}
	}
	return l.volumes[id]
}

// keepOnly frees the indexes of volumes that are gone or have theirs stored.
func (l *liveIndexes) keepOnly(volumes []volume) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.volumes {
		if !slices.ContainsFunc(volumes, func(v volume) bool { return v.ID == id && v.Shards == 0 }) {
			delete(l.volumes, id)
		}
	}
}

// withLiveIndex brings a volume's index in memory up to date, and lends it.
func (in *Instance) withLiveIndex(ctx context.Context, v volume, use func(*words.Index)) error {
	live := in.indexes.of(v.ID)
	live.mu.Lock()
	defer live.mu.Unlock()
	for ; live.packs < v.Packs; live.packs++ {
		at := location{v.ID, live.packs}
		pack, err := in.recordsAt(ctx, at)
		if err != nil && !isLost(err) {
			return err
		}
		text, err := in.textAt(ctx, at)
		if err != nil && !isLost(err) {
			return err
		}
		indexPack(&live.index, at.pack, pack.records, text)
	}
	use(&live.index)
	return nil
}

// indexOwn indexes what this process wrote, so that a search need not.
func (in *Instance) indexOwn(ctx context.Context, h *head) error {
	id, _ := in.writing()
	if v := h.open(id); v != nil {
		return in.withLiveIndex(ctx, *v, func(*words.Index) {})
	}
	return nil
}

func (in *Instance) shardKey(id volumeID, shard int) []byte {
	return binary.BigEndian.AppendUint16(in.space.Key(store.TableWords, id.bytes()), uint16(shard))
}

// storeIndex gives a sealed volume its stored index.
func (in *Instance) storeIndex(ctx context.Context, v volume) error {
	var shards [][]byte
	if err := in.withLiveIndex(ctx, v, func(index *words.Index) { shards = index.Shards() }); err != nil {
		return err
	}
	if err := in.writeShards(ctx, &v, shards); err != nil {
		return err
	}
	return in.updateLeased(ctx, func(h *head, batch *store.Batch) error {
		in.putSealed(h, batch, v)
		return nil
	})
}

func (in *Instance) writeShards(ctx context.Context, v *volume, shards [][]byte) error {
	out := bulkWriter{engine: in.engine}
	for number, shard := range shards {
		if err := out.put(ctx, in.shardKey(v.ID, number), shard); err != nil {
			return err
		}
		v.Bytes += int64(len(shard))
	}
	v.Shards = len(shards)
	return out.flush(ctx)
}

// lookUp returns, for each hash, the pages that the volume's index lists.
func (in *Instance) lookUp(ctx context.Context, v volume, hashes []uint64) ([][]uint32, error) {
	pages := make([][]uint32, len(hashes))
	if v.Shards == 0 {
		return pages, in.withLiveIndex(ctx, v, func(index *words.Index) {
			for i, hash := range hashes {
				pages[i] = index.Pages(hash)
			}
		})
	}
	keys := make([][]byte, len(hashes))
	for i, hash := range hashes {
		keys[i] = in.shardKey(v.ID, words.ShardOf(hash, v.Shards))
	}
	shards, err := in.engine.Get(ctx, keys...)
	for i := 0; err == nil && i < len(hashes); i++ {
		if shards[i] == nil {
			return nil, errNoPack
		}
		pages[i], err = words.PagesIn(shards[i], hashes[i], v.Shards)
	}
	return pages, err
}

// bulkWriter writes values that nothing points to yet, a batch at a time.
type bulkWriter struct {
	engine store.Engine
	batch  store.Batch
	bytes  int
}

func (w *bulkWriter) put(ctx context.Context, key, value []byte) error {
	w.batch.Put(key, value)
	if w.bytes += len(key) + len(value); w.bytes < store.BatchBytes/2 && len(w.batch.Changes) < store.BatchEntries {
		return nil
	}
	return w.flush(ctx)
}

func (w *bulkWriter) flush(ctx context.Context) error {
	batch := w.batch
	if w.batch, w.bytes = (store.Batch{}), 0; len(batch.Changes) == 0 {
		return nil
	}
	return w.engine.Write(ctx, &batch)
}
