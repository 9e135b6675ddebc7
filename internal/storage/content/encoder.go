package content

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// terminator follows each stretch of new text, so that its last word ends.
const terminator = 0

// Encoder writes the packs of one volume. It is not safe for concurrent use.
type Encoder struct {
	matcher
	textBytes int

	// The pack being built:
	shapes, numbers []byte
	count           int
	breaks          []int
	last            fields
	origin          *otlp.Origin
	originAt        [2]uint64
	blobs           map[string]uint64
}

// NewEncoder starts a volume, or goes on with one whose packs hold these texts.
func NewEncoder(texts ...*Text) *Encoder {
	e := &Encoder{blobs: map[string]uint64{}}
	e.signs, e.anchors = map[uint64]post{}, map[uint64]place{}
	for number, text := range texts {
		e.texts, e.textBytes = append(e.texts, text.Bytes), e.textBytes+len(text.Bytes)
		e.learn(uint32(number))
	}
	e.texts = append(e.texts, nil)
	return e
}

// Number is the number of the pack being built.
func (e *Encoder) Number() uint32 { return uint32(len(e.texts) - 1) }

// Count is how many records the pack being built has.
func (e *Encoder) Count() int { return e.count }

// PackBytes is the size of the pack being built, before compression.
func (e *Encoder) PackBytes() int { return len(e.shapes) + len(e.numbers) + len(e.texts[e.Number()]) }

// TextBytes is the size of the volume's text, all of which the encoder holds.
func (e *Encoder) TextBytes() int { return e.textBytes + len(e.texts[e.Number()]) }

// StartGroup says that the next records will be read together. They borrow only long text from before
// this point, so that reading them takes few packs.
func (e *Encoder) StartGroup() { e.groupStart = e.next() }

func (e *Encoder) next() place { return placeOf(e.Number(), len(e.texts[e.Number()])) }

// Add copies a record into the pack being built.
func (e *Encoder) Add(head Head, r *otlp.Record, outline Outline) {
	e.addHead(head, r)
	at := 0
	for _, p := range outline.parts {
		switch {
		case p.field == isBody:
			e.addFraming(r.Raw[:p.to], at, p.from)
			e.step(stepBody, 0)
			e.addBody(r.Raw, p, outline.breaks)
			e.extent(extentNew, 0)
		case bytes.Equal(r.Raw[p.from:p.to], e.last.bytes(p.field)):
			e.inline(r.Raw[at:p.from])
			e.step(stepField, p.field)
		default:
			continue
		}
		at = p.to
	}
	e.inline(r.Raw[at:])
	e.step(stepEnd, 0)
	e.count++
}

func (e *Encoder) addHead(head Head, r *otlp.Record) {
	next := fields{Head: head, parent: r.ParentID}
	binary.LittleEndian.PutUint64(next.start[:], uint64(r.Start))
	binary.LittleEndian.PutUint64(next.end[:], uint64(r.End))
	if head.Signal == otlp.Logs { // their times stay in their bytes
		next.start, next.end = e.last.start, e.last.start
	}
	var flags byte
	flags, e.numbers = next.appendAfter(e.numbers, &e.last)
	e.shapes, e.last = append(e.shapes, flags), next
	if r.Origin != e.origin {
		e.origin, e.originAt = r.Origin, [2]uint64{e.blob(r.Origin.RawResource), e.blob(r.Origin.RawScope)}
	} else {
		e.shapes = binary.AppendUvarint(binary.AppendUvarint(e.shapes, e.originAt[0]), e.originAt[1])
	}
}

// blob writes a resource's or scope's number in this pack, and its bytes on its first use.
func (e *Encoder) blob(data []byte) uint64 {
	number, known := e.blobs[string(data)]
	if !known {
		number = uint64(len(e.blobs))
		e.blobs[string(data)] = number
	}
	if e.shapes = binary.AppendUvarint(e.shapes, number); !known {
		e.shapes = append(binary.AppendUvarint(e.shapes, uint64(len(data))), data...)
	}
	return number
}

func (e *Encoder) step(kind, number int) {
	e.shapes = binary.AppendUvarint(e.shapes, uint64(number<<stepBits|kind))
}

func (e *Encoder) extent(kind, length int) {
	e.numbers = binary.AppendUvarint(e.numbers, uint64(length<<extentBits|kind))
}

func (e *Encoder) inline(data []byte) {
	if len(data) > 0 {
		e.step(stepInline, len(data))
		e.shapes = append(e.shapes, data...)
	}
}

// addFraming writes the bytes before a body that ends raw, without the protobuf lengths that end with it.
func (e *Encoder) addFraming(raw []byte, from, to int) {
	const longestKey, delimited = 96, 2
	for at := max(from+1, to-longestKey); at < to; at++ {
		if raw[at-1]&7 != delimited {
			continue
		}
		if length, size := binary.Uvarint(raw[at:to]); size > 0 && length == uint64(len(raw)-at-size) {
			e.inline(raw[from:at])
			e.step(stepLength, size)
			from, at = at+size, at+size
		}
	}
	e.inline(raw[from:to])
}

func (e *Encoder) addBody(raw []byte, p part, breaks []int) {
	w := walk{body: raw[p.from:p.to], after: nowhere}
	for len(w.body)-w.from >= shortestFollowed {
		found, ok := e.follow(&w)
		if !ok {
			if found, ok = e.search(w.body, w.from, e.next()); !ok {
				e.blaze(&w, e.next())
				break
			}
			if found.from > w.from {
				e.blaze(&w, e.next())
				w.from, w.after = found.from, e.addText(raw, p.from+w.from, p.from+found.from, breaks)
			}
			e.blaze(&w, found.at)
		}
		w.from, w.after = found.to, e.addExtent(found, w.after)
	}
	if w.from < len(w.body) {
		e.addText(raw, p.from+w.from, p.to, breaks)
	}
}

func (e *Encoder) addText(raw []byte, from, to int, breaks []int) (end place) {
	text := &e.texts[e.Number()]
	first, _ := slices.BinarySearch(breaks, from+1)
	for _, at := range breaks[first:] {
		if at >= to {
			break
		}
		e.breaks = append(e.breaks, len(*text)+at-from)
	}
	e.extent(extentNew, to-from)
	*text = append(append(*text, raw[from:to]...), terminator)
	return e.next() - 1
}

func (e *Encoder) addExtent(found match, after place) (end place) {
	length := found.to - found.from
	if found.at.pack() == after.pack() {
		e.extent(extentNear, length)
		e.numbers = binary.AppendVarint(e.numbers, int64(found.at.offset()-after.offset()))
	} else {
		e.extent(extentFar, length)
		e.numbers = binary.AppendUvarint(binary.AppendUvarint(e.numbers, uint64(found.at.pack())), uint64(found.at.offset()))
	}
	return found.at + place(length)
}

// Finish returns the pack being built, and starts the next.
func (e *Encoder) Finish() Plain {
	number, scratch := e.Number(), e.texts[e.Number()]
	pack := Plain{Number: number, Shapes: bytes.Clone(e.shapes), Numbers: bytes.Clone(e.numbers)}
	pack.Text = &Text{Bytes: bytes.Clone(scratch), breaks: e.breaks}
	e.texts[number], e.textBytes = pack.Text.Bytes, e.textBytes+len(scratch)
	e.startPack(scratch)
	return pack
}

// Rewind forgets the packs from that number on, which could not be stored.
func (e *Encoder) Rewind(number uint32) {
	for _, text := range e.texts[number:e.Number()] {
		e.textBytes -= len(text)
	}
	e.texts = e.texts[:number]
	e.startPack(nil)
}

func (e *Encoder) startPack(scratch []byte) {
	const keepAtMost = 4 << 20
	if cap(scratch)+cap(e.shapes)+cap(e.numbers) > keepAtMost {
		scratch, e.shapes, e.numbers = nil, nil, nil
	}
	e.texts, e.shapes, e.numbers = append(e.texts, scratch[:0]), e.shapes[:0], e.numbers[:0]
	e.count, e.breaks, e.last, e.origin = 0, nil, fields{}, nil
	clear(e.blobs)
}
