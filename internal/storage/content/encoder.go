package content

import (
	"bytes"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Grain says how finely a pack is cut. A read decompresses whole blocks and pages.
type Grain struct {
	// A block ends after BlockRecords records, or BlockBytes of text. Zero is no bound.
	BlockRecords, BlockBytes int
	PageBytes                int
}

var (
	// Fine suits packs as they are committed, in which a conversation has a little of each of many.
	Fine = Grain{BlockRecords: 256, BlockBytes: 256 << 10, PageBytes: 24 << 10}
	// Coarse suits packs that hold whole conversations.
	Coarse = Grain{PageBytes: 1 << 20}
)

// Encoder writes the packs of one volume. It is not safe for concurrent use.
type Encoder struct {
	// InHaste has it save the addresses of only histories' tips and long text.
	InHaste bool

	grain     Grain
	addresses *Addresses
	finder    pieceFinder
	// groupStart is the number of the block in which the current group began.
	groupStart uint32

	done  []*PlainBlock
	block *blockWriter

	// For the body being added:
	runs      []run
	extents   []draft
	copied    []BodyID
	newPieces []Known
}

// draft is an extent that is not written yet, with the bytes of the record that it stands for.
type draft struct {
	Extent
	span
}

// NewEncoder goes on with a volume at a pack. It copies from whatever the addresses lead to.
func NewEncoder(volume VolumeID, pack uint32, grain Grain, secret Secret, addresses *Addresses) *Encoder {
	e := &Encoder{grain: grain, addresses: addresses, block: newBlockWriter(Location{Volume: volume, Pack: pack}, grain)}
	e.finder = pieceFinder{secret: &secret, visit: e.addPiece}
	return e
}

// Next is where the next record goes.
func (e *Encoder) Next() Location { return e.block.at }

// PackBytes is the size of the pack being built, before compression.
func (e *Encoder) PackBytes() int {
	total := e.block.plainBytes()
	for _, block := range e.done {
		total += block.plainBytes()
	}
	return total
}

// StartGroup says that the next records will be read together. They copy only long text from earlier
// blocks, so that reading them takes few. It is for a volume that copies from no other.
func (e *Encoder) StartGroup() { e.groupStart = e.block.at.Number() }

// Add copies a record into the pack being built.
func (e *Encoder) Add(header Header, r *otlp.Record, outline Outline) {
	e.addresses.mu.Lock()
	defer e.addresses.mu.Unlock()
	b := e.block
	b.addHeader(header, r)
	at := 0
	for i := range outline.parts {
		switch p := &outline.parts[i]; {
		case p.field == isBody:
			b.addFraming(r.Raw[:p.to], at, p.from)
			b.step(stepBody, 0)
			e.addBody(r.Raw, p)
		case bytes.Equal(r.Raw[p.from:p.to], b.last.bytes(p.field)):
			b.inline(r.Raw[at:p.from])
			b.step(stepField, p.field)
		default:
			continue
		}
		at = outline.parts[i].to
	}
	b.inline(r.Raw[at:])
	b.step(stepEnd, 0)
	if b.records++; b.at.Block < PackBlocks-1 && (b.records == e.grain.BlockRecords || e.grain.BlockBytes > 0 && b.textBytes() >= e.grain.BlockBytes) {
		e.done = append(e.done, b.finish(Location{b.at.Volume, b.at.Pack, b.at.Block + 1}))
	}
}

func (e *Encoder) addBody(raw []byte, body *part) {
	e.extents, e.copied, e.newPieces, e.finder.raw = e.extents[:0], e.copied[:0], e.newPieces[:0], raw
	if len(body.chunks) == 0 {
		e.block.addBody(append(e.extents, draft{Extent{Kind: OwnText}, body.span}), raw, body.leaves, false)
		return
	}
	runs := e.match(body.chunks)
	for _, r := range runs {
		at := r.span()
		if r.known {
			e.addCopy(at, Copied, r.source, at.len())
			continue
		}
		e.extents = append(e.extents, draft{Extent{Kind: OwnText}, at})
		e.finder.find(body, at)
	}
	e.learn(e.block.addBody(e.extents, raw, body.leaves, false), body, runs)
}

func (e *Encoder) addCopy(at span, kind ExtentKind, source Source, sourceLength int) {
	e.copied = append(e.copied, source.Body)
	e.extents = append(e.extents, draft{Extent{Kind: kind, Source: source.Body, Offset: source.Offset, SourceLength: uint32(sourceLength)}, at})
}

// addPiece cuts a piece out of the new text that the last extent holds, if it is known or is kept in another form.
func (e *Encoder) addPiece(p piece) (taken bool) {
	source, known := e.addresses.get(p.address)
	if !known || !e.worthCopying(source, len(p.plain)) {
		if p.kind == OwnText {
			fresh := Known{Address: p.address, Source: Source{Offset: uint32(p.from)}}
			if !p.isMessage { // whose strings are enough for the store to know
				fresh.Bytes = uint32(len(p.plain))
			}
			e.newPieces = append(e.newPieces, fresh)
			return false
		}
		// In a body of its own, its plain text has a name that others can copy from.
		kind := p.kind
		if !kind.IsOwn() {
			kind = OwnText
		}
		source = Source{Body: e.block.addBody([]draft{{Extent{Kind: kind}, span{0, len(p.plain)}}}, p.plain, nil, true)}
		e.addresses.put(p.address, source)
		e.newPieces = append(e.newPieces, Known{Address: p.address, Source: source, Bytes: uint32(len(p.plain))})
	}
	last := &e.extents[len(e.extents)-1]
	rest := span{p.to, last.to}
	last.to = p.from
	if p.kind.IsOwn() {
		p.kind = Copied
	}
	e.addCopy(p.span, p.kind, source, len(p.plain))
	e.extents = append(e.extents, draft{Extent{Kind: OwnText}, rest})
	return true
}

// Finish returns the pack being built, and starts the next.
func (e *Encoder) Finish() PlainPack {
	empty := e.block.records == 0
	e.done = append(e.done, e.block.finish(Location{Volume: e.block.at.Volume, Pack: e.block.at.Pack + 1}))
	pack := e.done
	if e.done = nil; empty {
		return pack[:len(pack)-1]
	}
	return pack
}
