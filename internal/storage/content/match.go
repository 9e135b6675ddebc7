package content

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/base/words"
)

// place is a pack's number and an offset in its text.
type place uint64

func placeOf(pack uint32, offset int) place { return place(pack)<<32 | place(offset) }
func (p place) pack() uint32                { return uint32(p >> 32) }
func (p place) offset() int                 { return int(uint32(p)) }

// nowhere is where a body stands before its first extent.
const nowhere = ^place(0)

const (
	// window is how many bytes a sign is looked up by.
	window = 48
	// An extent shorter than these costs more than the text it saves. One that an anchor found also
	// splits new text in two, for every later call of its conversation.
	shortestFollowed = 24
	shortestAnchored = 512
	// shortestForeign holds for text of another group, which a read must fetch another pack for.
	shortestForeign = 1024
	// longestWord bounds the search for the edge of a word.
	longestWord = 256
	// anchorBits gives one anchor to every 128 bytes of new text.
	anchorBits = 7
)

// matcher finds text that the volume already holds. Its trails and tables only give hints: every match is
// confirmed by comparing the bytes, so there is no hash to collide.
type matcher struct {
	// texts holds each pack's text. The last one is still growing.
	texts [][]byte
	// trails hold where the extents of earlier bodies start, in order. A resent history is matched by walking
	// its trail, with one comparison for each extent.
	trails [][]place
	// signs lead onto a trail, given where a body's last extent ended and its next bytes.
	signs map[uint64]post
	// anchors finds text again by content, after a changed line or a trimmed start.
	anchors map[uint64]place
	// groupStart is where the current group's own text begins.
	groupStart place
}

// match is a stretch of a body that the volume holds at a place.
type match struct {
	from, to int
	at       place
}

// post is one extent of a trail.
type post struct{ trail, index int32 }

// walk is how far a body has been matched.
type walk struct {
	body []byte
	from int
	// after is where the last extent ended. It is nowhere at the start, where last means nothing.
	after place
	last  post
}

func (w *walk) signKey() uint64 {
	if len(w.body) < shortestAnchored { // a short body is shared whole or not at all
		return xxh3.Hash(w.body[w.from:])
	}
	return xxh3.Hash(w.body[w.from:min(w.from+window, len(w.body))]) + uint64(w.after)*0x9E3779B97F4A7C15
}

// follow tries the next extent of the walk's trail, and then the one that a sign points to.
func (m *matcher) follow(w *walk) (match, bool) {
	if next := (post{w.last.trail, w.last.index + 1}); w.after != nowhere && int(next.index) < len(m.trails[next.trail]) {
		if found, ok := m.goTo(w, next); ok {
			return found, true
		}
	}
	if signed, ok := m.signs[w.signKey()]; ok {
		return m.goTo(w, signed)
	}
	return match{}, false
}

func (m *matcher) goTo(w *walk, next post) (match, bool) {
	found := m.confirm(w.body, w.from, w.from, m.trails[next.trail][next.index])
	ok := found.from == w.from && m.worthIt(found, shortestFollowed)
	if ok {
		w.last = next
	}
	return found, ok
}

// blaze notes that the walk goes on at a place: on its trail if that ends here, and else on a new one.
func (m *matcher) blaze(w *walk, at place) {
	if w.after != nowhere && int(w.last.index) == len(m.trails[w.last.trail])-1 {
		m.trails[w.last.trail] = append(m.trails[w.last.trail], at)
		w.last.index++
	} else {
		w.last, m.trails = post{trail: int32(len(m.trails))}, append(m.trails, []place{at})
	}
	m.signs[w.signKey()] = w.last
}

// search scans the body from that offset for the first long match, and notes the anchors that it passes
// as being at next, where the caller will put those bytes.
func (m *matcher) search(body []byte, from int, next place) (match, bool) {
	if len(body)-from < shortestAnchored {
		return match{}, false
	}
	for at, hash := nextAnchor(body, from); at < len(body); at, hash = nextAnchor(body, at) {
		if known, ok := m.anchors[hash]; ok {
			if found := m.confirm(body, from, at, known); m.worthIt(found, shortestAnchored) {
				return found, true
			}
		}
		m.anchors[hash] = next + place(at-from)
	}
	return match{}, false
}

// learn notes the anchors of a pack that an earlier process wrote.
func (m *matcher) learn(pack uint32) {
	text := m.texts[pack]
	for at, hash := nextAnchor(text, 0); at < len(text); at, hash = nextAnchor(text, at) {
		m.anchors[hash] = placeOf(pack, at)
	}
}

// nextAnchor returns the next offset that the 64 bytes before it mark as an anchor, and their hash.
func nextAnchor(text []byte, from int) (at int, hash uint64) {
	const gap = 16 // keeps a run of one byte from being all anchors
	for _, b := range text[max(0, from+gap-64):min(from+gap, len(text))] {
		hash = hash<<1 + gear[b]
	}
	for at = from + gap; at < len(text); at++ {
		if hash>>(64-anchorBits) == 0 {
			return at, hash
		}
		hash = hash<<1 + gear[text[at]]
	}
	return len(text), 0
}

var gear = func() (table [256]uint64) {
	for b := range table {
		table[b] = xxh3.Hash([]byte{byte(b)})
	}
	return table
}()

func (m *matcher) worthIt(found match, shortest int) bool {
	if found.at < m.groupStart {
		shortest = shortestForeign
	}
	return found.to-found.from >= shortest
}

// confirm compares the body around an offset with the text around a place, back no further than floor.
// It keeps to whole words on both sides, so that each word of a body is a word of the indexed text.
func (m *matcher) confirm(body []byte, floor, offset int, at place) match {
	if int(at.pack()) >= len(m.texts) || at.offset() > len(m.texts[at.pack()]) {
		return match{}
	}
	text := m.texts[at.pack()]
	shift := at.offset() - offset
	from, to := offset, offset+commonPrefix(body[offset:], text[at.offset():])
	for from > floor && from+shift > 0 && body[from-1] == text[from+shift-1] {
		from--
	}
	canCut := func(at, trimmed int) bool {
		return words.Between(body, at) && words.Between(text, at+shift) || trimmed > 2*longestWord
	}
	for end := to; to > from && !canCut(to, end-to); {
		to--
	}
	for start := from; from < to && !canCut(from, from-start); {
		from++
	}
	return match{from, to, placeOf(at.pack(), from+shift)}
}

func commonPrefix(a, b []byte) (n int) {
	size := min(len(a), len(b))
	for _, step := range [...]int{512, 64, 8} {
		for n+step <= size && bytes.Equal(a[n:n+step], b[n:n+step]) {
			n += step
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}
