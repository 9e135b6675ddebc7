package badger

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// run is changes in key order, one for each key. It is never altered, so reads need no lock.
type run []*store.Entry

// runOf sorts changes. Of several to one key, the last is kept.
func runOf(changes []store.Entry) run {
	order := make([]int32, len(changes))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		if c := bytes.Compare(changes[a].Key, changes[b].Key); c != 0 {
			return c
		}
		return int(b - a)
	})
	r := make(run, len(order))
	for i, at := range order {
		r[i] = &changes[at]
	}
	return slices.CompactFunc(r, func(a, b *store.Entry) bool { return bytes.Equal(a.Key, b.Key) })
}

func (r run) search(key []byte) (int, bool) {
	return slices.BinarySearchFunc(r, key, func(change *store.Entry, key []byte) int { return bytes.Compare(change.Key, key) })
}

func (r run) within(bounds keyrange.Bounds) run {
	from, _ := r.search(bounds.From)
	count, _ := r[from:].search(bounds.To)
	return r[from : from+count]
}

func merge(older, newer run) run {
	merged := make(run, 0, len(older)+len(newer))
	for len(older) > 0 && len(newer) > 0 {
		order := bytes.Compare(older[0].Key, newer[0].Key)
		if order < 0 {
			merged = append(merged, older[0])
		} else {
			merged, newer = append(merged, newer[0]), newer[1:]
		}
		if order <= 0 {
			older = older[1:]
		}
	}
	return append(append(merged, older...), newer...)
}

// recent is the commits of one journal file, in memory. A copy of it is a snapshot.
type recent struct {
	runs []run // oldest first, each over twice as long as the next
	// keys is a Bloom filter, since most keys that are asked for are not here. Copies share it.
	keys *[filterWords]atomic.Uint64
}

const filterWords = 1 << 14

func filterBits(hash uint64) (word, bits uint64) {
	return hash % filterWords, 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
}

// with returns the commits and one more.
func (r recent) with(changes run) recent {
	if r.keys == nil {
		r.keys = new([filterWords]atomic.Uint64)
	}
	for _, change := range changes {
		word, bits := filterBits(xxh3.Hash(change.Key))
		r.keys[word].Or(bits)
	}
	n := len(r.runs)
	for ; n > 0 && len(r.runs[n-1]) <= 2*len(changes); n-- {
		changes = merge(r.runs[n-1], changes)
	}
	r.runs = append(r.runs[:n:n], changes)
	return r
}

// find returns the last change to a key, or nil.
func (r recent) find(key []byte) *store.Entry {
	if r.keys == nil {
		return nil
	}
	if word, bits := filterBits(xxh3.Hash(key)); r.keys[word].Load()&bits != bits {
		return nil
	}
	for _, changes := range slices.Backward(r.runs) {
		if i, found := changes.search(key); found {
			return changes[i]
		}
	}
	return nil
}

// all returns the last change to each key.
func (r recent) all() (all run) {
	for _, changes := range slices.Backward(r.runs) {
		all = merge(changes, all)
	}
	return all
}

// runWalk goes through several runs as one, in either direction.
type runWalk struct {
	rest    []run // oldest first, none empty
	reverse bool
	// next is nil at the end.
	next *store.Entry
}

func walkRuns(runs []run, bounds keyrange.Bounds, reverse bool) *runWalk {
	w := &runWalk{reverse: reverse}
	for _, changes := range runs {
		if part := changes.within(bounds); len(part) > 0 {
			w.rest = append(w.rest, part)
		}
	}
	w.advance()
	return w
}

// compare orders keys as the walk meets them.
func (w *runWalk) compare(a, b []byte) int {
	if w.reverse {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

func (w *runWalk) first(r run) (*store.Entry, run) {
	if w.reverse {
		return r[len(r)-1], r[:len(r)-1]
	}
	return r[0], r[1:]
}

func (w *runWalk) advance() {
	w.next = nil
	for _, r := range w.rest {
		if first, _ := w.first(r); w.next == nil || w.compare(first.Key, w.next.Key) <= 0 {
			w.next = first
		}
	}
	for i, r := range w.rest {
		if first, rest := w.first(r); bytes.Equal(first.Key, w.next.Key) {
			w.rest[i] = rest
		}
	}
	w.rest = slices.DeleteFunc(w.rest, func(r run) bool { return len(r) == 0 })
}
