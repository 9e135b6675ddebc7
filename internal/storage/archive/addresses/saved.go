package addresses

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// savedSet is a Bloom filter of a generation's addresses in the store. Most text is new, and needs no look-up.
type savedSet struct {
	mu     sync.Mutex
	filter *z.Bloom
}

// Watching returns the table with a filter, if this process will have saved all of that generation's addresses itself.
func (t Table) Watching(ctx context.Context, generation uint32) Table {
	found := func(_, _ []byte) error { return store.ErrConflict }
	if t.Keeper.Engine.Exclusive() && t.Keeper.Engine.Scan(ctx, store.Range{Prefix: t.prefix(generation), Expect: 1}, found) == nil {
		t.saved = new(savedSet)
	}
	return t
}

func (s *savedSet) add(all []content.Known) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filter == nil {
		const entries, falseShare = 400_000, 0.02
		s.filter = z.NewBloomFilter(entries, falseShare)
	}
	for i := range all {
		s.filter.Add(binary.LittleEndian.Uint64(all[i].Address[:]))
	}
}

// among returns those of the addresses that may have been saved.
func (s *savedSet) among(addresses []content.Address) (maybe []content.Address) {
	if s == nil {
		return addresses
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range addresses {
		if s.filter != nil && s.filter.Has(binary.LittleEndian.Uint64(address[:])) {
			maybe = append(maybe, address)
		}
	}
	return maybe
}
