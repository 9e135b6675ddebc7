package mask

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/cpucache"
)

// memo remembers which blocks of text hold no credential. Each model call resends its history, and hashing a
// block is many times faster than searching it. The seeds are secret, so a sender cannot make two blocks collide.
type memo struct {
	// seeds has one for content and one for the rest, which are judged differently.
	seeds [2]maphash.Seed
	// levels go from long blocks to short, so that a history's end costs only what is new in it.
	levels [2]level
}

type level struct {
	blockBytes int
	clean      []atomic.Uint64
}

const (
	// levelBlocks take 2 MiB, and of the long blocks stand for up to 1 GiB of text.
	levelBlocks = 1 << 18
	// A text this short is searched in less time than a slot takes to fetch.
	shortestRemembered = 96
)

func newMemo() *memo {
	clean := cpucache.MakeTable[atomic.Uint64](2 * levelBlocks)
	return &memo{
		[2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		[2]level{{4 << 10, clean[:levelBlocks]}, {512, clean[levelBlocks:]}},
	}
}

// find returns the credentials in a text.
func (m *memo) find(text string, inContent bool) []match {
	s := search{text: text, inContent: inContent}
	switch {
	case len(text) < shortestRemembered:
		s.between(0, len(text))
	case inContent:
		s.byBlocks(m.levels[:], m.seeds[1], 0, len(text))
	default:
		s.byBlocks(m.levels[:], m.seeds[0], 0, len(text))
	}
	return s.found
}

// byBlocks is between, but skips the blocks that are remembered.
func (s *search) byBlocks(levels []level, seed maphash.Seed, from, end int) {
	for len(levels) > 1 && end-from <= levels[1].blockBytes {
		levels = levels[1:]
	}
	l := &levels[0]
	// Slots are seldom in the CPU's cache, so several are fetched side by side.
	var sums, remembered [8]uint64
	for from < end {
		count := min(len(sums), (end-from+l.blockBytes-1)/l.blockBytes)
		for i := range count {
			sums[i] = s.sum(seed, from+i*l.blockBytes, min(from+(i+1)*l.blockBytes, end))
		}
		for i := range count {
			remembered[i] = l.clean[sums[i]%levelBlocks].Load()
		}
		for i := range count {
			to := min(from+l.blockBytes, end)
			if remembered[i] != sums[i] {
				if len(levels) > 1 {
					s.byBlocks(levels[1:], seed, from, to)
				} else {
					s.between(from, to)
				}
				if s.searched <= from {
					l.clean[sums[i]%levelBlocks].Store(sums[i])
				}
			}
			from = to
		}
	}
}

// sum hashes a block with what lies within reach, which decides too, and with where it lies in that.
func (s *search) sum(seed maphash.Seed, from, to int) uint64 {
	start := max(0, from-reach)
	// Comparable hashes in one pass, where maphash.String starts again every 128 bytes.
	return maphash.Comparable(seed, s.text[start:min(len(s.text), to+reach)]) + uint64(from-start)<<32 + uint64(to-from)
}
