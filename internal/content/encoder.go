package content

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/otlp"
)

// Head is what a pack says of a record, beside its bytes.
type Head struct {
	Turn otlp.TraceID
	// ID is a span's id or a log record's identity.
	ID     otlp.SpanID
	Signal otlp.Signal
	// Arrived is Unix milliseconds.
	Arrived int64
}

// Flags of a record.
const (
	flagLog      = 1 << iota
	flagSameTurn // as the record before it
	flagIDsCut   // the bytes began with the head's two ids, and are stored without them
)

// A record's bytes are a series of steps: a length times 4 plus one of these. An empty new step ends it.
const (
	stepInline = iota // the bytes follow
	stepNew           // the next unclaimed text of this pack
	stepNear          // text in the pack of the last extent, at a signed distance from its end
	stepFar           // text at a pack and offset
)

// terminator follows each stretch of new text, so that its last word ends.
const terminator = 0

// Encoder writes the packs of one volume. It is not safe for concurrent use.
type Encoder struct {
	matcher
	textBytes int

	// The pack being built:
	records  []byte
	count    int
	breaks   []int
	last     Head
	origin   *otlp.Origin
	originAt [2]uint64
	blobs    map[string]uint64
}

// NewEncoder starts a volume, or goes on with one whose packs hold these texts.
func NewEncoder(texts ...*Text) *Encoder {
	e := &Encoder{blobs: map[string]uint64{}}
	e.followers, e.anchors = map[uint64]place{}, map[uint64]place{}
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
func (e *Encoder) PackBytes() int { return len(e.records) + len(e.texts[e.Number()]) }

// TextBytes is the size of the volume's text, all of which the encoder holds.
func (e *Encoder) TextBytes() int { return e.textBytes + len(e.texts[e.Number()]) }

// StartGroup says that the next records will be read together. They borrow only long text from before
// this point, so that reading them takes few packs.
func (e *Encoder) StartGroup() { e.groupStart = e.next() }

func (e *Encoder) next() place { return placeOf(e.Number(), len(e.texts[e.Number()])) }

// Add copies a record into the pack being built.
func (e *Encoder) Add(head Head, r *otlp.Record, outline Outline) {
	at := e.addHead(head, r)
	end := nowhere
	for _, p := range outline.parts {
		e.inline(r.Raw[at:p.from])
		end, at = e.addBody(r.Raw, p, outline.breaks, end), p.to
	}
	e.inline(r.Raw[at:])
	e.step(stepNew, 0)
	e.count++
}

func idPrefix(dst []byte, head Head) []byte {
	dst = append(append(dst, 1<<3|2, byte(len(head.Turn))), head.Turn[:]...)
	return append(append(dst, 2<<3|2, byte(len(head.ID))), head.ID[:]...)
}

// addHead returns how many of the record's first bytes the head stands for.
func (e *Encoder) addHead(head Head, r *otlp.Record) (covered int) {
	var flags byte
	if head.Signal == otlp.Logs {
		flags |= flagLog
	}
	if head.Turn == e.last.Turn {
		flags |= flagSameTurn
	}
	if prefix := idPrefix(make([]byte, 0, 32), head); bytes.HasPrefix(r.Raw, prefix) {
		flags, covered = flags|flagIDsCut, len(prefix)
	}
	e.records = binary.AppendVarint(append(e.records, flags), head.Arrived-e.last.Arrived)
	if r.Origin != e.origin {
		e.origin, e.originAt = r.Origin, [2]uint64{e.blob(r.Origin.RawResource), e.blob(r.Origin.RawScope)}
	} else {
		e.records = binary.AppendUvarint(binary.AppendUvarint(e.records, e.originAt[0]), e.originAt[1])
	}
	if flags&flagSameTurn == 0 {
		e.records = append(e.records, head.Turn[:]...)
	}
	e.records, e.last = append(e.records, head.ID[:]...), head
	return covered
}

// blob writes a resource's or scope's number in this pack, and its bytes on its first use.
func (e *Encoder) blob(data []byte) uint64 {
	number, known := e.blobs[string(data)]
	if !known {
		number = uint64(len(e.blobs))
		e.blobs[string(data)] = number
	}
	if e.records = binary.AppendUvarint(e.records, number); !known {
		e.records = append(binary.AppendUvarint(e.records, uint64(len(data))), data...)
	}
	return number
}

func (e *Encoder) step(kind, length int) {
	e.records = binary.AppendUvarint(e.records, uint64(length<<2|kind))
}

func (e *Encoder) inline(data []byte) {
	e.step(stepInline, len(data))
	e.records = append(e.records, data...)
}

// addBody writes a part as extents. It takes and returns where the record's last extent ended.
func (e *Encoder) addBody(raw []byte, p part, breaks []int, end place) place {
	body, after := raw[p.from:p.to], nowhere
	for from := 0; from < len(body); {
		key := followerKey(after, body[from:])
		found, ok := e.follow(key, body, from)
		if !ok {
			if found, ok = e.search(body, from, e.next()); !ok {
				found = match{from: len(body), to: len(body)}
			}
			if found.from > from {
				e.hint(key, e.next(), len(body)-from)
				end = e.addText(raw, part{p.from + from, p.from + found.from}, breaks)
				key = followerKey(end, body[found.from:])
			}
			if !ok {
				return end
			}
			e.hint(key, found.at, len(body)-found.from)
		}
		end = e.addExtent(found, end)
		from, after = found.to, end
	}
	return end
}

func (e *Encoder) hint(key uint64, at place, length int) {
	if length >= shortestFollowed {
		e.followers[key] = at
	}
}

func (e *Encoder) addText(raw []byte, p part, breaks []int) (end place) {
	text := &e.texts[e.Number()]
	first, _ := slices.BinarySearch(breaks, p.from+1)
	for _, at := range breaks[first:] {
		if at >= p.to {
			break
		}
		e.breaks = append(e.breaks, len(*text)+at-p.from)
	}
	e.step(stepNew, p.to-p.from)
	*text = append(append(*text, raw[p.from:p.to]...), terminator)
	return e.next() - 1
}

func (e *Encoder) addExtent(found match, lastEnd place) (end place) {
	length := found.to - found.from
	// A body's first extent is written in full, so that a history's steps repeat from call to call.
	if found.from > 0 && found.at.pack() == lastEnd.pack() {
		e.step(stepNear, length)
		e.records = binary.AppendVarint(e.records, int64(found.at.offset()-lastEnd.offset()))
	} else {
		e.step(stepFar, length)
		e.records = binary.AppendUvarint(binary.AppendUvarint(e.records, uint64(found.at.pack())), uint64(found.at.offset()))
	}
	return found.at + place(length)
}

// Finish returns the pack being built, and starts the next.
func (e *Encoder) Finish() Plain {
	number, scratch := e.Number(), e.texts[e.Number()]
	pack := Plain{Number: number, Records: bytes.Clone(e.records), Text: &Text{Bytes: bytes.Clone(scratch), breaks: e.breaks}}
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
	if cap(scratch)+cap(e.records) > keepAtMost {
		scratch, e.records = nil, nil
	}
	e.texts, e.records = append(e.texts, scratch[:0]), e.records[:0]
	e.count, e.breaks, e.last, e.origin = 0, nil, Head{}, nil
	clear(e.blobs)
}
