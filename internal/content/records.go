package content

import (
	"errors"
	"strings"

	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/packed"
)

// Records is a pack's records section.
type Records struct {
	number  uint32
	section []byte
	blobs   [][]byte
	entries []entry
	// textBytes is the size of the text section that goes with it.
	textBytes int
}

type entry struct {
	Head
	idsCut          bool
	resource, scope uint32
	steps           uint32 // an offset in the section
	newText         uint32 // where the record's new text starts
	size            uint32
}

// ParseRecords reads a records section that is not compressed.
func ParseRecords(number uint32, section []byte) (*Records, error) {
	records := &Records{number: number, section: section}
	r := packed.NewReader(section)
	var e entry
	for r.More() {
		flags := r.Uvarint()
		e.Signal, e.idsCut = otlp.Traces, flags&flagIDsCut != 0
		if flags&flagLog != 0 {
			e.Signal = otlp.Logs
		}
		e.Arrived += r.Varint()
		e.resource, e.scope = records.readBlob(&r), records.readBlob(&r)
		if flags&flagSameTurn == 0 {
			copy(e.Turn[:], r.Bytes(len(e.Turn)))
		}
		copy(e.ID[:], r.Bytes(len(e.ID)))
		e.steps, e.size = uint32(len(section)-r.Len()), 0

		s := records.stepsOf(&e)
		for s.next() {
			e.size += uint32(s.length)
		}
		if r.Failed() || s.Failed() {
			return nil, ErrDamaged
		}
		records.entries = append(records.entries, e)
		r, e.newText = s.Reader, uint32(s.newText.offset())
	}
	records.textBytes = int(e.newText)
	return records, nil
}

func (rs *Records) readBlob(r *packed.Reader) uint32 {
	number := r.Count()
	if number == len(rs.blobs) {
		rs.blobs = append(rs.blobs, r.Bytes(r.Count()))
	}
	if number >= len(rs.blobs) {
		r.Fail()
	}
	return uint32(number)
}

// Len is the number of records.
func (rs *Records) Len() int { return len(rs.entries) }

// Head returns the head of the record at that index.
func (rs *Records) Head(index int) *Head { return &rs.entries[index].Head }

// WireBytes is the size of the record at that index as it was sent.
func (rs *Records) WireBytes(index int) int { return int(rs.entries[index].size) }

// PlainBytes is the size of the whole pack before compression.
func (rs *Records) PlainBytes() int { return len(rs.section) + rs.textBytes }

// Size is the memory that the section takes.
func (rs *Records) Size() int { return len(rs.section) + 64*cap(rs.entries) }

// steps walks the steps of one record.
type steps struct {
	packed.Reader
	newText place

	length int
	inline []byte // nil for an extent
	at     place  // of the latest extent
	end    place
}

func (rs *Records) stepsOf(e *entry) steps {
	return steps{Reader: packed.NewReader(rs.section[e.steps:]), newText: placeOf(rs.number, int(e.newText))}
}

func (s *steps) next() bool {
	step := s.Uvarint()
	s.length, s.inline = int(uint32(step>>2)), nil
	switch step & 3 {
	case stepInline:
		s.inline = s.Bytes(s.length)
		return !s.Failed()
	case stepNew:
		if s.length == 0 {
			return false
		}
		s.at, s.newText = s.newText, s.newText+place(s.length+1)
	case stepNear:
		s.at = s.end + place(s.Varint())
	case stepFar:
		s.at = placeOf(uint32(s.Uvarint()), s.Count())
	}
	s.end = s.at + place(s.length)
	return !s.Failed()
}

// Extents visits the stretches of text that the record at that index uses, until visit returns false.
func (rs *Records) Extents(index int, visit func(pack uint32, from, to int) bool) {
	for s := rs.stepsOf(&rs.entries[index]); s.next(); {
		if s.inline == nil && !visit(s.at.pack(), s.at.offset(), s.end.offset()) {
			return
		}
	}
}

// Load rebuilds the record at that index in the buffer, from the texts of its volume. If text fails with
// ErrDamaged, the record comes back with those bodies lost (see IsLost), and whole is false.
func (rs *Records) Load(index int, buffer []byte, text func(pack uint32) (*Text, error)) (r *otlp.Record, whole bool, err error) {
	e := &rs.entries[index]
	raw := buffer[:0]
	if size := int(e.size) + 32; cap(raw) < size {
		raw = make([]byte, 0, size)
	}
	if e.idsCut {
		raw = idPrefix(raw, e.Head)
	}
	var source *Text
	sourcePack, bodyStart, lost := nowhere.pack(), 0, false
	whole = true
	for s := rs.stepsOf(e); s.next(); {
		if s.inline != nil {
			if lost {
				markLost(raw[bodyStart:])
			}
			raw = append(raw, s.inline...)
			bodyStart, lost = len(raw), false
			continue
		}
		if s.at.pack() != sourcePack {
			sourcePack = s.at.pack()
			if source, err = text(sourcePack); err != nil && !errors.Is(err, ErrDamaged) {
				return nil, false, err
			}
		}
		if from := s.at.offset(); source != nil && from+s.length <= len(source.Bytes) {
			raw = append(raw, source.Bytes[from:from+s.length]...)
		} else {
			raw, lost, whole = append(raw, make([]byte, s.length)...), true, false
		}
	}
	origin, err := otlp.ParseOrigin(rs.blobs[e.resource], rs.blobs[e.scope])
	if err == nil {
		r, err = otlp.ParseRecord(e.Signal, origin, raw)
	}
	if err != nil {
		return nil, false, ErrDamaged
	}
	return r, whole, nil
}

// lostTag starts a protobuf field that OTLP does not have, which parses wherever a body can stand.
const lostTag = "\xfa\x07"

func markLost(body []byte) {
	clear(body)
	const lengthBytes = 4
	size := len(body) - len(lostTag) - lengthBytes
	if size >= 0 {
		copy(body[len(lostTag):], []byte{byte(size) | 0x80, byte(size>>7) | 0x80, byte(size>>14) | 0x80, byte(size >> 21)})
	}
	copy(body, lostTag)
}

// IsLost reports that a value of a record that did not load whole is one of those lost.
func IsLost(value otlp.Value) bool { return strings.HasPrefix(value.Encoded(), lostTag) }
