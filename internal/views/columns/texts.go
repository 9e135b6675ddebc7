package columns

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// textList is texts by their numbers. Unlike a million strings, it costs the garbage collector nothing. A copy stays
// valid while the original grows.
type textList struct {
	blob []byte
	ends []uint32
}

func (l *textList) texts() int { return len(l.ends) }

func (l *textList) text(number uint32) string {
	text := l.blob[:l.ends[number]]
	if number > 0 {
		text = text[l.ends[number-1]:]
	}
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (l *textList) addText(text string) {
	l.blob = append(l.blob, text...)
	l.ends = append(l.ends, uint32(len(l.blob)))
}

func (l *textList) textBytes() int { return cap(l.blob) + 4*cap(l.ends) }

// textSet is a textList that has each text once, and can find it.
type textSet struct {
	textList
	// slots is a hash table of numbers plus one.
	slots []uint32
}

var slotSeed = maphash.MakeSeed()

// slot returns the one that holds a text, or the empty one that it belongs in.
func (s *textSet) slot(text string) *uint32 {
	for at := maphash.String(slotSeed, text); ; at++ {
		if slot := &s.slots[at&uint64(len(s.slots)-1)]; *slot == 0 || s.text(*slot-1) == text {
			return slot
		}
	}
}

// reserve makes room to find that many texts.
func (s *textSet) reserve(texts int) {
	if 2*texts <= len(s.slots) {
		return
	}
	s.slots = make([]uint32, 1<<bits.Len(uint(2*texts)))
	for number := range uint32(s.texts()) {
		*s.slot(s.text(number)) = number + 1
	}
}

func (s *textSet) find(text string) (number uint32, found bool) {
	if s.slots == nil {
		return 0, false
	}
	slot := *s.slot(text)
	return slot - 1, slot != 0
}

// numberOf adds the text if it is new.
func (s *textSet) numberOf(text string) uint32 {
	s.reserve(s.texts() + 1)
	slot := s.slot(text)
	if *slot == 0 {
		s.addText(text)
		*slot = uint32(s.texts())
	}
	return *slot - 1
}
