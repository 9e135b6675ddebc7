package addresses

import (
	"encoding/binary"
	"sync"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/lenscol/lenscol/internal/storage/content"
)

// savedSet is a Bloom filter of a generation's addresses in the store. Most text is new, and needs no look-up.
type savedSet struct {
	mu     sync.Mutex
	filter *z.Bloom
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
