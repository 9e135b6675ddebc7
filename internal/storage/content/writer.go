package content

import (
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// terminator follows each extent of text, so that its last word ends.
const terminator = 0

// blockWriter lays out the block being built.
type blockWriter struct {
	at        Location
	pageBytes int

	recipes, shapes, numbers []byte
	media                    []byte
	// text holds the pages end to end, and pages where each starts.
	text   []byte
	pages  []int
	breaks []int

	records  int
	last     fields
	origin   *otlp.Origin
	originAt [2]uint64
	blobs    map[string]uint64
	// sizes are the lengths of the bodies, and volumes the others that they copy from.
	sizes   []uint32
	volumes []VolumeID
}

func newBlockWriter(at Location, grain Grain) *blockWriter {
	return &blockWriter{at: at, pageBytes: grain.PageBytes, blobs: map[string]uint64{}}
}

func (b *blockWriter) textBytes() int { return len(b.text) + len(b.media) }

func (b *blockWriter) plainBytes() int {
	return len(b.recipes) + len(b.shapes) + len(b.numbers) + b.textBytes()
}

// addHeader writes what a record has besides its steps.
func (b *blockWriter) addHeader(header Header, r *otlp.Record) {
	next := fields{Header: header, parent: r.ParentID}
	binary.LittleEndian.PutUint64(next.start[:], uint64(r.Start))
	binary.LittleEndian.PutUint64(next.end[:], uint64(r.End))
	var flags byte
	flags, b.numbers = next.appendAfter(b.numbers, &b.last)
	b.shapes, b.last = append(b.shapes, flags), next
	if r.Origin != b.origin {
		b.origin, b.originAt = r.Origin, [2]uint64{b.blob(r.Origin.RawResource), b.blob(r.Origin.RawScope)}
	} else {
		b.shapes = binary.AppendUvarint(binary.AppendUvarint(b.shapes, b.originAt[0]), b.originAt[1])
	}
}

// blob writes a resource's or scope's number in this block, and its bytes on its first use.
func (b *blockWriter) blob(data []byte) uint64 {
	number, known := b.blobs[string(data)]
	if !known {
		number = uint64(len(b.blobs))
		b.blobs[string(data)] = number
	}
	if b.shapes = binary.AppendUvarint(b.shapes, number); !known {
		b.shapes = append(binary.AppendUvarint(b.shapes, uint64(len(data))), data...)
	}
	return number
}

func (b *blockWriter) step(kind, number int) {
	b.shapes = binary.AppendUvarint(b.shapes, uint64(number<<stepBits|kind))
}

func (b *blockWriter) inline(data []byte) {
	if len(data) > 0 {
		b.step(stepInline, len(data))
		b.shapes = append(b.shapes, data...)
	}
}

// addFraming writes the bytes before a body that ends raw, without the protobuf lengths that end with it.
func (b *blockWriter) addFraming(raw []byte, from, to int) {
	const longestKey, delimited = 96, 2
	for at := max(from+1, to-longestKey); at < to; at++ {
		if raw[at-1]&7 != delimited {
			continue
		}
		if length, size := binary.Uvarint(raw[at:to]); size > 0 && length == uint64(len(raw)-at-size) {
			b.inline(raw[from:at])
			b.step(stepLength, size)
			from, at = at+size, at+size
		}
	}
	b.inline(raw[from:to])
}

// addBody writes a recipe and its own text. A loose body is no value of a record, and only lends its text.
func (b *blockWriter) addBody(extents []draft, raw []byte, leaves []leaf, loose bool) BodyID {
	size := 0
	for i := range extents {
		e := &extents[i]
		switch size += e.len(); {
		case e.len() == 0:
		case e.Kind == OwnText:
			b.recipe(e.len()<<extentBits | int(e.Kind))
			b.addText(raw, e.span, leaves)
		case e.Kind.IsOwn():
			start := len(b.media)
			if e.Kind == OwnBase64 {
				b.media, _ = strictBase64.AppendDecode(b.media, raw[e.from:e.to]) // findBase64 chose text that decodes
			} else {
				b.media = append(b.media, raw[e.from:e.to]...)
			}
			b.recipe((len(b.media)-start)<<extentBits | int(e.Kind))
		default:
			b.addCopy(e)
		}
	}
	if loose {
		b.recipe(endOfLooseBody)
	} else {
		b.recipe(endOfBody)
	}
	b.sizes = append(b.sizes, uint32(size))
	return b.at.Body(uint32(len(b.sizes) - 1))
}

func (b *blockWriter) recipe(numbers ...int) {
	for _, number := range numbers {
		b.recipes = binary.AppendUvarint(b.recipes, uint64(number))
	}
}

func (b *blockWriter) addText(raw []byte, text span, leaves []leaf) {
	if len(b.pages) == 0 || len(b.text)-b.pages[len(b.pages)-1] >= b.pageBytes {
		b.pages = append(b.pages, len(b.text))
	}
	for _, l := range leavesIn(leaves, text) {
		for _, edge := range [...]int{l.from, l.to} {
			if edge > text.from && edge < text.to {
				b.breaks = append(b.breaks, len(b.text)+edge-text.from)
			}
		}
	}
	b.text = append(append(b.text, raw[text.from:text.to]...), terminator)
}

func (b *blockWriter) addCopy(e *draft) {
	length, kind, source := int(e.SourceLength), int(e.Kind), e.Source
	switch {
	case source.Location() == b.at:
		// What a copy leaves of its source's end is nearly always the same, and so compresses away.
		left := int(b.sizes[source.Body]) - int(e.Offset) - length
		b.recipe(left<<extentBits|kind, inThisBlock, len(b.sizes)-int(source.Body))
	case source.Volume == b.at.Volume:
		b.recipe(length<<extentBits|kind, int(b.at.Number()-source.Block)<<1, int(source.Body))
	default:
		number := slices.Index(b.volumes, source.Volume)
		if number >= 0 {
			b.recipe(length<<extentBits|kind, number<<1|1)
		} else {
			b.recipe(length<<extentBits|kind, len(b.volumes)<<1|1)
			b.recipes, b.volumes = append(b.recipes, source.Volume.Bytes()...), append(b.volumes, source.Volume)
		}
		b.recipe(int(source.Block), int(source.Body))
	}
	if b.recipe(int(e.Offset)); e.Kind != Copied {
		b.recipe(e.len() - length)
	}
}

// finish returns the block, and starts another at that location.
func (b *blockWriter) finish(next Location) *PlainBlock {
	block := plainBlocks.Get().(*PlainBlock)
	all := slices.Grow(block.memory[:0], b.plainBytes()+binary.MaxVarintLen32*(1+len(b.pages)+len(b.breaks)))
	block.memory, block.sections = all, block.sections[:0]
	endSection := func() { block.sections, all = append(block.sections, slices.Clip(all)), all[len(all):] }
	all = binary.AppendUvarint(all, uint64(b.pageBytes))
	for _, section := range [...][]byte{b.recipes, b.shapes, b.numbers, b.media} {
		all = append(all, section...)
		endSection()
	}
	breaks := b.breaks
	for i, start := range b.pages {
		end := len(b.text)
		if i+1 < len(b.pages) {
			end = b.pages[i+1]
		}
		all = append(binary.AppendUvarint(all, uint64(end-start)), b.text[start:end]...)
		for ; len(breaks) > 0 && breaks[0] < end; breaks = breaks[1:] {
			all, start = binary.AppendUvarint(all, uint64(breaks[0]-start)), breaks[0]
		}
		endSection()
	}
	const keepAtMost = 4 << 20
	if cap(b.text)+cap(b.media)+cap(b.shapes) > keepAtMost {
		b.text, b.media, b.shapes, b.numbers, b.recipes = nil, nil, nil, nil, nil
	}
	clear(b.blobs)
	*b = blockWriter{
		at: next, pageBytes: b.pageBytes, blobs: b.blobs, recipes: b.recipes[:0], shapes: b.shapes[:0], numbers: b.numbers[:0],
		media: b.media[:0], text: b.text[:0], pages: b.pages[:0], breaks: b.breaks[:0], sizes: b.sizes[:0],
	}
	return block
}
