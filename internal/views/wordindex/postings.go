package wordindex

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Postings maps words to the numbered pages that hold them. It keeps only the top bits of each hash, so it
// may name a page too many, but never one too few. The zero value is empty.
//
// Every word of new text is added, and few are ever looked up. So postings are only appended, to a list for
// each first byte of a hash: a hash table would miss the processor's cache for each word.
type Postings struct {
	lists [1 << listBits]list
	// seen holds recent postings, most of which a page has many times.
	seen *[1 << 14]posting
	// hashes and fresh are for the page being added.
	hashes []uint64
	fresh  []posting
}

const listBits, hashBits = 8, 32

// posting is the top bits of a hash, and then a page.
type posting uint64

func (p posting) hash() uint32 { return uint32(p >> 32) }

// list grows by chunks, so that nothing is copied. It keeps the rest of each hash, and the page's low bits. A
// posting's hash is odd, so an even one can mark where the high bits change.
type list struct {
	full     [][]uint32
	last     []uint32
	highBits uint32
}

const lowMask, oddHash = 1<<listBits - 1, 1 << listBits

func (l *list) add(p posting) {
	if high := uint32(p) &^ lowMask; high != l.highBits {
		l.highBits = high
		l.push(high << 1)
	}
	l.push(p.hash()<<listBits | uint32(p)&lowMask)
}

func (l *list) push(item uint32) {
	const chunkItems = 512
	if len(l.last) == chunkItems {
		l.full, l.last = append(l.full, l.last), make([]uint32, 0, chunkItems)
	}
	l.last = append(l.last, item)
}

// postingsIn yields a list's, in the order that they were added.
func (x *Postings) postingsIn(number int) iter.Seq[posting] {
	return func(yield func(posting) bool) {
		l, high := &x.lists[number], uint32(0)
		for _, chunk := range append(slices.Clip(l.full), l.last) {
			for _, item := range chunk {
				if item&oddHash == 0 {
					high = item >> 1
				} else if !yield(posting(number)<<(64-listBits) | posting(item>>listBits)<<32 | posting(high|item&lowMask)) {
					return
				}
			}
		}
	}
}

// Add notes that a page holds some words. A page's words should be added together.
func (x *Postings) Add(page uint32, hashes ...uint64) {
	if x.seen == nil {
		x.seen = new([1 << 14]posting)
	}
	x.fresh = slices.Grow(x.fresh[:0], len(hashes))
	// Whether a word is a repeat cannot be predicted, so they are sifted in a loop that compiles to no branch.
	fresh, count, recent := x.fresh[:len(hashes)], 0, x.seen
	for _, hash := range hashes {
		p, seen := posting(hash>>32|1)<<32|posting(page), &recent[hash>>33%uint64(len(recent))]
		isNew := 0
		if *seen != p {
			isNew = 1
		}
		fresh[count], *seen = p, p
		count += isNew
	}
	for _, p := range fresh[:count] {
		x.lists[p>>(64-listBits)].add(p)
	}
}

// Pages returns, in order, the pages that may hold a word.
func (x *Postings) Pages(hash uint64) (pages []uint32) {
	for p := range x.postingsIn(int(hash >> (64 - listBits))) {
		if p.hash() == uint32(hash>>32|1) {
			pages = append(pages, uint32(p))
		}
	}
	slices.Sort(pages)
	return slices.Compact(pages)
}

// sortByHash is a radix sort of one list's postings. It keeps their pages in the order that they were added.
func sortByHash(postings, scratch []posting) {
	const digitBits = (hashBits - listBits) / 2
	for shift := 32; shift < 64-listBits; shift += digitBits {
		var starts [1<<digitBits + 1]int32
		for _, p := range postings {
			starts[p>>shift%(1<<digitBits)+1]++
		}
		for digit := range 1 << digitBits {
			starts[digit+1] += starts[digit]
		}
		for _, p := range postings {
			start := &starts[p>>shift%(1<<digitBits)]
			scratch[*start] = p
			*start++
		}
		postings, scratch = scratch, postings
	}
}

// A stored index is cut into shards by the top bits of the hash, and keeps keyBits more of each word.
// With at most 2^wordBits words in a shard, about one word in 64 shares its entry with another.
const (
	wordBits = 9
	keyBits  = wordBits + 6
)

// sorted returns a list's postings in order of hash, in the first of two buffers.
func (x *Postings) sorted(list int, buffers *[2][]posting) []posting {
	buffers[0] = slices.AppendSeq(buffers[0][:0], x.postingsIn(list))
	if len(buffers[0]) < 256 {
		slices.Sort(buffers[0])
	} else {
		buffers[1] = slices.Grow(buffers[1][:0], len(buffers[0]))
		sortByHash(buffers[0], buffers[1][:len(buffers[0])])
	}
	return buffers[0]
}

// words is about how many there are, judging by some of the lists.
func (x *Postings) words(buffers *[2][]posting) (count int) {
	const every = 8
	for i := 0; i < len(x.lists); i += every {
		count += every * len(slices.CompactFunc(x.sorted(i, buffers), func(a, b posting) bool { return a.hash() == b.hash() }))
	}
	return count
}

// Shards encodes the index as a power of two of small values, of which a lookup reads one.
func (x *Postings) Shards() [][]byte {
	var buffers [2][]posting
	shardBits := min(bits.Len(uint(x.words(&buffers)>>wordBits)), hashBits-1-keyBits)
	shards := make([][]byte, 1<<shardBits)
	keyOf := func(p posting) uint32 { return p.hash() >> (hashBits - shardBits - keyBits) }
	var pages []uint32
	var previous uint32
	var marks []uint64
	for i := range x.lists {
		for postings := x.sorted(i, &buffers); len(postings) > 0; {
			key := keyOf(postings[0])
			for pages = pages[:0]; len(postings) > 0 && keyOf(postings[0]) == key; postings = postings[1:] {
				pages = append(pages, uint32(postings[0]))
			}
			shard := &shards[key>>keyBits]
			if len(*shard) == 0 {
				previous = key >> keyBits << keyBits
			}
			*shard, previous = appendEntry(*shard, key-previous, inOrder(pages, &marks)), key
		}
	}
	for i, shard := range shards {
		shards[i] = content.Compress(append(shard, 0)) // the byte keeps an empty one from passing for a missing one
	}
	return shards
}

// inOrder sorts pages and drops repeats. A common word is on most pages, and those are quicker marked than compared.
func inOrder(pages []uint32, marks *[]uint64) []uint32 {
	size := int(slices.Max(pages))/64 + 1
	if len(pages) < max(size, 8) {
		slices.Sort(pages)
		return slices.Compact(pages)
	}
	*marks = append((*marks)[:0], make([]uint64, size)...)
	marked := *marks
	for _, page := range pages {
		marked[page/64] |= 1 << (page % 64)
	}
	pages = pages[:0]
	for i, some := range marked {
		for ; some != 0; some &= some - 1 {
			pages = append(pages, uint32(64*i+bits.TrailingZeros64(some)))
		}
	}
	return pages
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
	if shard, err = content.Decompress(shard); err != nil || len(shard) == 0 {
		return nil, errBadShard
	}
	r := packed.NewReader(shard[:len(shard)-1])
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
