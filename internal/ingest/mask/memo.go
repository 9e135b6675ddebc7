package mask

import (
	"hash/maphash"
	"sync/atomic"
)

// memo remembers which blocks of text hold no credential. Each model call resends its history, and hashing a
// block is many times faster than searching it. The seeds are secret, so a sender cannot make two blocks collide.
type memo struct {
	// seeds has one for content and one for the rest, which are judged differently.
	seeds [2]maphash.Seed
	clean []atomic.Uint64
}

const (
	blockBytes = 2 << 10
	// memoBlocks take 4 MiB, and stand for up to 1 GiB of text.
	memoBlocks = 1 << 19
	// A text this short is searched in less time than a slot takes to fetch.
	shortestRemembered = 64
)

func newMemo() *memo {
	return &memo{[2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, make([]atomic.Uint64, memoBlocks)}
}

// find returns the credentials in a text.
func (m *memo) find(text string, inContent bool) []match {
	s := search{text: text, inContent: inContent}
	if len(text) < shortestRemembered {
		s.between(0, len(text))
		return s.found
	}
	seed := m.seeds[0]
	if inContent {
		seed = m.seeds[1]
	}
	for from, next := 0, 0; from < len(text); from += blockBytes {
		to := min(from+blockBytes, len(text))
		if next > from { // a credential runs into this block
			next = s.between(next, to)
			continue
		}
		// What lies within reach decides too. The first block has nothing before it.
		sum := maphash.String(seed, text[max(0, from-reach):min(len(text), to+reach)]) + uint64(min(from, 1))
		slot := &m.clean[sum%memoBlocks]
		if slot.Load() == sum {
			continue
		}
		before := len(s.found)
		if next = s.between(from, to); len(s.found) == before {
			slot.Store(sum)
		}
	}
	return s.found
}
