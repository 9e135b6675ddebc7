package wordindex

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Postings maps words to the numbered pages that hold them. It keeps only the top bits of each hash, so it
// may name a page too many, but never one too few. The zero value is empty.
type Postings struct {
	// slots is an open-addressed table: this is the one lookup that every word of new text pays.
	slots    []slot
	used     int
	postings []posting
}

type slot struct {
	hash uint32
	page uint32 // the latest
	// earlier is the place in postings, from 1, of the page before it. It is 0 when there is none.
	earlier uint32
}

type posting struct{ page, earlier uint32 }

func slotHash(hash uint64) uint32 { return uint32(hash>>32) | 1 }

// Add notes that a page holds a word. A page's words should be added together.
func (x *Postings) Add(hash uint64, page uint32) {
	if x.used*2 >= len(x.slots) {
		x.grow()
	}
	switch s := x.find(slotHash(hash)); {
	case s.hash == 0:
		*s = slot{hash: slotHash(hash), page: page}
		x.used++
	case s.page != page:
		x.postings = append(x.postings, posting{s.page, s.earlier})
		s.page, s.earlier = page, uint32(len(x.postings))
	}
}

func (x *Postings) find(hash uint32) *slot {
	mask := len(x.slots) - 1
	for at := int(hash >> (32 - bits.Len(uint(mask)))); ; at = (at + 1) & mask {
		if s := &x.slots[at]; s.hash == hash || s.hash == 0 {
			return s
		}
	}
}

func (x *Postings) grow() {
	old := x.slots
	x.slots = make([]slot, max(2*len(old), 256))
	for _, s := range old {
		if s.hash != 0 {
			*x.find(s.hash) = s
		}
	}
}

// Pages returns, in order, the pages that may hold a word.
func (x *Postings) Pages(hash uint64) []uint32 {
	if x.used == 0 {
		return nil
	}
	pages := x.appendPages(nil, *x.find(slotHash(hash)))
	slices.Sort(pages)
	return slices.Compact(pages)
}

func (x *Postings) appendPages(pages []uint32, s slot) []uint32 {
	if s.hash == 0 {
		return pages
	}
	for p := (posting{s.page, s.earlier}); ; p = x.postings[p.earlier-1] {
		if pages = append(pages, p.page); p.earlier == 0 {
			return pages
		}
	}
}

// A stored index is cut into shards by the top bits of the hash, and keeps keyBits more of each word.
// With at most 2^wordBits words in a shard, about one word in 64 shares its entry with another.
const (
	wordBits = 9
	keyBits  = wordBits + 6
)

// Shards encodes the index as a power of two of small values, of which a lookup reads one.
func (x *Postings) Shards() [][]byte {
	shardBits := min(bits.Len(uint(x.used>>wordBits)), 31-keyBits)
	shards := make([][]byte, 1<<shardBits)
	slots := slices.DeleteFunc(slices.Clone(x.slots), func(s slot) bool { return s.hash == 0 })
	slices.SortFunc(slots, func(a, b slot) int { return int(int64(a.hash) - int64(b.hash)) })
	var pages []uint32
	var previous uint32
	for len(slots) > 0 {
		key := slots[0].hash >> (32 - shardBits - keyBits)
		for pages = pages[:0]; len(slots) > 0 && slots[0].hash>>(32-shardBits-keyBits) == key; slots = slots[1:] {
			pages = x.appendPages(pages, slots[0])
		}
		slices.Sort(pages)
		shard := &shards[key>>keyBits]
		if len(*shard) == 0 {
			previous = key >> keyBits << keyBits
		}
		*shard = appendEntry(*shard, key-previous, slices.Compact(pages))
		previous = key
	}
	for i, shard := range shards {
		shards[i] = binary.BigEndian.AppendUint32(shard, crc32.ChecksumIEEE(shard))
	}
	return shards
}

// appendEntry writes the step from the last key, then the steps between pages. The low bit of a page's
// step says that another follows.
func appendEntry(shard []byte, keyStep uint32, pages []uint32) []byte {
	shard = binary.AppendUvarint(shard, uint64(keyStep))
	previous := uint32(0)
	for i, page := range pages {
		step := uint64(page-previous) << 1
		if i < len(pages)-1 {
			step |= 1
		}
		shard, previous = binary.AppendUvarint(shard, step), page
	}
	return shard
}

// ShardOf returns which of that many shards lists a word.
func ShardOf(hash uint64, shards int) int {
	return int(hash >> 32 >> (32 - bits.Len(uint(shards-1))))
}

var errBadShard = fmt.Errorf("%w: the word index", store.ErrDamaged)

// PagesIn returns what Postings.Pages would, from the word's shard.
func PagesIn(shard []byte, hash uint64, shards int) (pages []uint32, err error) {
	want := hash >> (64 - bits.Len(uint(shards-1)) - keyBits) & (1<<keyBits - 1)
	end := len(shard) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(shard[end:]) != crc32.ChecksumIEEE(shard[:end]) {
		return nil, errBadShard
	}
	r := packed.NewReader(shard[:end])
	for key := uint64(0); r.More() && key <= want; {
		key += r.Uvarint()
		for page, more := uint32(0), true; more; {
			step := r.Uvarint()
			if page, more = page+uint32(step>>1), step&1 == 1; key == want {
				pages = append(pages, page)
			}
		}
	}
	if r.Failed() {
		return nil, errBadShard
	}
	return pages, nil
}
