package content

import (
	"errors"
	"unsafe"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Records is a pack without its text.
type Records struct {
	number          uint32
	shapes, numbers []byte
	blobs           [][]byte
	entries         []entry
	textBytes       int
}

type entry struct {
	fields
	resource, scope uint32
	// Where the record's steps, extents and new text start.
	steps, extents, newText uint32
	size, bodies            uint32
}

// Records finds where each of the pack's records starts.
func (p Plain) Records() (*Records, error) {
	rs := &Records{number: p.Number, shapes: p.Shapes, numbers: p.Numbers}
	var e entry
	c := rs.cursor(&e)
	for c.shapes.More() {
		e.readNext(c.shapes.Uvarint(), &c.numbers)
		e.resource, e.scope = rs.readBlob(&c.shapes), rs.readBlob(&c.shapes)
		e.steps, e.extents = uint32(len(p.Shapes)-c.shapes.Len()), uint32(len(p.Numbers)-c.numbers.Len())
		e.newText, e.size, e.bodies = uint32(c.newText.offset()), 0, 0
		for c.nextStep() {
			switch c.kind {
			case stepBody:
				for e.bodies++; c.nextExtent(); {
					e.size += uint32(c.length)
				}
			case stepField:
				e.size += uint32(len(e.bytes(c.number)))
			default:
				e.size += uint32(c.number)
			}
		}
		rs.entries = append(rs.entries, e)
	}
	if c.shapes.Failed() || c.numbers.Failed() {
		return nil, ErrDamaged
	}
	rs.textBytes = c.newText.offset()
	return rs, nil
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

// Start is when the span at that index started, in Unix nanoseconds.
func (rs *Records) Start(index int) int64 { return nanos(rs.entries[index].start) }

// WireBytes is the size of the record at that index as it was sent.
func (rs *Records) WireBytes(index int) int { return int(rs.entries[index].size) }

// PlainBytes is the size of the whole pack before compression.
func (rs *Records) PlainBytes() int { return len(rs.shapes) + len(rs.numbers) + rs.textBytes }

// Size is the memory that the records take.
func (rs *Records) Size() int {
	return len(rs.shapes) + len(rs.numbers) + cap(rs.entries)*int(unsafe.Sizeof(entry{}))
}

// cursor walks a record's steps, and the extents of each body.
type cursor struct {
	shapes, numbers packed.Reader
	newText         place

	kind, number int
	inline       []byte

	at     place
	length int
}

func (rs *Records) cursor(e *entry) cursor {
	return cursor{
		shapes: packed.NewReader(rs.shapes[e.steps:]), numbers: packed.NewReader(rs.numbers[e.extents:]),
		newText: placeOf(rs.number, int(e.newText)),
	}
}

func (c *cursor) nextStep() bool {
	step := c.shapes.Count()
	if c.kind, c.number = step&(1<<stepBits-1), step>>stepBits; c.kind == stepInline {
		c.inline = c.shapes.Bytes(c.number)
	}
	return c.kind != stepEnd && !c.shapes.Failed()
}

func (c *cursor) nextExtent() bool {
	extent, end := c.numbers.Count(), c.at+place(c.length)
	if extent == 0 {
		return false
	}
	switch c.length = extent >> extentBits; extent & (1<<extentBits - 1) {
	case extentNew:
		c.at, c.newText = c.newText, c.newText+place(c.length+1)
	case extentNear:
		c.at = end + place(c.numbers.Varint())
	default:
		c.at = placeOf(uint32(c.numbers.Count()), c.numbers.Count())
	}
	return true
}

// Extents visits the stretches of text that the record at that index uses, until visit returns false.
func (rs *Records) Extents(index int, visit func(pack uint32, from, to int) bool) {
	c := rs.cursor(&rs.entries[index])
	for range rs.entries[index].bodies {
		for c.nextExtent() {
			if !visit(c.at.pack(), c.at.offset(), c.at.offset()+c.length) {
				return
			}
		}
	}
}

// Texts returns the text of one of a volume's packs.
type Texts func(pack uint32) (*Text, error)

// Load rebuilds the record at that index in the buffer. If texts fails with ErrDamaged, the record comes back
// with those bodies lost (see IsLost), and whole is false.
func (rs *Records) Load(index int, buffer []byte, texts Texts) (r *otlp.Record, whole bool, err error) {
	e := &rs.entries[index]
	raw := buffer[:0]
	if cap(raw) < int(e.size) {
		raw = make([]byte, 0, e.size)
	}
	whole = true
	lengths := make([]part, 0, 4)
	for c := rs.cursor(e); c.nextStep(); {
		switch c.kind {
		case stepInline:
			raw = append(raw, c.inline...)
		case stepField:
			raw = append(raw, e.bytes(c.number)...)
		case stepLength:
			lengths, raw = append(lengths, part{from: len(raw), to: len(raw) + c.number}), raw[:len(raw)+c.number]
		case stepBody:
			if raw, err = c.appendBody(raw, texts); errors.Is(err, ErrDamaged) {
				whole = false
			} else if err != nil {
				return nil, false, err
			}
			for _, length := range lengths {
				putLength(raw[length.from:length.to], len(raw)-length.to)
			}
			lengths = lengths[:0]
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

// appendBody returns ErrDamaged after appending a body that is marked as lost.
func (c *cursor) appendBody(raw []byte, texts Texts) (_ []byte, err error) {
	start, lost := len(raw), false
	var text *Text
	for pack := nowhere.pack(); c.nextExtent(); {
		if c.at.pack() != pack {
			pack = c.at.pack()
			if text, err = texts(pack); err != nil && !errors.Is(err, ErrDamaged) {
				return nil, err
			}
		}
		if from := c.at.offset(); text != nil && from+c.length <= len(text.Bytes) {
			raw = append(raw, text.Bytes[from:from+c.length]...)
		} else {
			raw, lost = raw[:len(raw)+c.length], true
		}
	}
	if lost {
		markLost(raw[start:])
		return raw, ErrDamaged
	}
	return raw, nil
}
