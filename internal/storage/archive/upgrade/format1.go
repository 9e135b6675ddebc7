package upgrade

import (
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// A pack of format 1 is where each of its first three frames ends, in 4 bytes, and then four zstd frames.
const (
	frameShapes = iota
	frameNumbers
	frameText
	frameBreaks
)

func frame(stored []byte, number int) ([]byte, error) {
	const headerBytes = 4 * frameBreaks
	if len(stored) < headerBytes {
		return nil, content.ErrDamaged
	}
	from, to := headerBytes, int(binary.BigEndian.Uint32(stored[4*number:]))
	if number > 0 {
		from = int(binary.BigEndian.Uint32(stored[4*number-4:]))
	}
	if from >= to || to > len(stored) {
		return nil, content.ErrDamaged
	}
	return content.Decompress(stored[from:to])
}

// oldVolume reads the packs of one volume of format 1, in order. Their bodies are extents of the text of
// their own pack and of earlier ones.
type oldVolume struct {
	// texts holds nil for text that is lost.
	texts [][]byte
}

// oldPack walks one pack's records. Each is told by how it differs from the one before.
type oldPack struct {
	volume          *oldVolume
	shapes, numbers packed.Reader
	blobs           [][]byte
	newText         int

	header     content.Header
	parent     otlp.SpanID
	start, end int64
	raw        []byte
}

// next takes the volume's next pack, which is nil if it is lost.
func (v *oldVolume) next(stored []byte) (*oldPack, error) {
	text, _ := frame(stored, frameText)
	v.texts = append(v.texts, text)
	shapes, err := frame(stored, frameShapes)
	if err != nil {
		return nil, err
	}
	numbers, err := frame(stored, frameNumbers)
	return &oldPack{volume: v, shapes: packed.NewReader(shapes), numbers: packed.NewReader(numbers)}, err
}

func (p *oldPack) readHeader() {
	const isLog, sameTurn, noParent, sameParent, childOfLast = 1, 2, 4, 8, 16
	flags, h := p.shapes.Uvarint(), &p.header
	if h.Signal = otlp.Traces; flags&isLog != 0 {
		h.Signal = otlp.Logs
	}
	h.Arrived += p.numbers.Varint()
	p.end = p.start + p.numbers.Varint()
	if p.start = p.end + p.numbers.Varint(); flags&sameTurn == 0 {
		copy(h.Turn[:], p.numbers.Bytes(len(h.Turn)))
	}
	switch {
	case flags&noParent != 0:
		p.parent = otlp.SpanID{}
	case flags&childOfLast != 0:
		p.parent = h.ID
	case flags&sameParent == 0:
		copy(p.parent[:], p.numbers.Bytes(len(p.parent)))
	}
	copy(h.ID[:], p.numbers.Bytes(len(h.ID)))
}

func (p *oldPack) readBlob() []byte {
	number := min(p.shapes.Count(), len(p.blobs))
	if number == len(p.blobs) {
		p.blobs = append(p.blobs, p.shapes.Bytes(p.shapes.Count()))
	}
	return p.blobs[number]
}

func (p *oldPack) appendField(field int) {
	switch field {
	case otlp.FieldTraceID:
		p.raw = append(p.raw, p.header.Turn[:]...)
	case otlp.FieldSpanID:
		p.raw = append(p.raw, p.header.ID[:]...)
	case otlp.FieldParentID:
		p.raw = append(p.raw, p.parent[:]...)
	case otlp.FieldStart:
		p.raw = binary.LittleEndian.AppendUint64(p.raw, uint64(p.start))
	default:
		p.raw = binary.LittleEndian.AppendUint64(p.raw, uint64(p.end))
	}
}

func (p *oldPack) appendBody() (whole bool) {
	const extentNew, extentNear = 0, 1
	texts, start := p.volume.texts, len(p.raw)
	whole = true
	for pack, end, extent := 0, 0, p.numbers.Count(); extent != 0; extent = p.numbers.Count() {
		var from int
		length := extent >> 2
		switch extent & 3 {
		case extentNew:
			pack, from, p.newText = len(texts)-1, p.newText, p.newText+length+1
		case extentNear:
			from = end + int(p.numbers.Varint())
		default:
			pack, from = p.numbers.Count(), p.numbers.Count()
		}
		if end = from + length; pack < len(texts) && from >= 0 && end <= len(texts[pack]) {
			p.raw = append(p.raw, texts[pack][from:end]...)
		} else {
			p.raw, whole = append(p.raw, make([]byte, length)...), false
		}
	}
	if !whole {
		content.MarkLost(p.raw[start:])
	}
	return whole
}

// read returns the next record, which is valid until the one after it, or nil if it does not parse.
func (p *oldPack) read() (r *otlp.Record, whole bool) {
	const stepInline, stepField, stepLength, stepBody, stepEnd = 0, 1, 2, 3, 4
	p.readHeader()
	resource, scope := p.readBlob(), p.readBlob()
	var lengths [][2]int
	p.raw, whole = p.raw[:0], true
	for step := p.shapes.Count(); step&7 != stepEnd && !p.shapes.Failed(); step = p.shapes.Count() {
		switch number := step >> 3; step & 7 {
		case stepInline:
			p.raw = append(p.raw, p.shapes.Bytes(number)...)
		case stepField:
			p.appendField(number)
		case stepLength:
			lengths = append(lengths, [2]int{len(p.raw), len(p.raw) + number})
			p.raw = slices.Grow(p.raw, number)[:len(p.raw)+number]
		case stepBody:
			whole = p.appendBody() && whole
			for _, length := range lengths {
				content.PutLength(p.raw[length[0]:length[1]], len(p.raw)-length[1])
			}
			lengths = nil
		}
	}
	origin, err := otlp.ParseOrigin(resource, scope)
	if err == nil {
		r, err = otlp.ParseRecord(p.header.Signal, origin, p.raw)
	}
	if err != nil {
		return nil, false
	}
	if !whole {
		r = packs.MarkDamaged(r)
	}
	return r, whole
}

// oldEntry is what format 1's directory knew of a turn or a stream, as far as it says what is live.
type oldEntry struct {
	packs map[content.Location]bool
	// ofStream marks one of a stream's turns. Nothing named the scores that were sent for it, but they are live.
	ofStream bool
	// Records of a stream that arrived before the first of these, and ended before the second, have expired.
	expiredArrived, expiredEnded int64
}

func decodeEntry(value []byte) *oldEntry {
	const filedAsItself, filedAsList, refBytes = 0, 1, 24
	e, r := &oldEntry{packs: map[content.Location]bool{}}, packed.NewReader(value)
	switch r.Uvarint() {
	case filedAsItself:
		r.Uint64()
	case filedAsList:
		r.Bytes(r.Count() * refBytes)
		_, e.expiredArrived, e.expiredEnded = r.Count(), r.Varint(), r.Varint()
	default:
		return &oldEntry{ofStream: true}
	}
	_, _ = r.Varint(), r.Varint()
	for at := (content.Location{}); r.More(); e.packs[at] = true {
		if step := r.Uvarint(); step != 0 {
			at.Pack += uint32(step)
		} else {
			at = content.Location{Volume: content.VolumeID(r.Uint64()), Pack: uint32(r.Uvarint())}
		}
	}
	return e
}
