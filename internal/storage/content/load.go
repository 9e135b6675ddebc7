package content

import (
	"errors"
	"slices"
	"sync"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Library gives the bodies of an instance's volumes. What it returns must not be changed.
type Library interface {
	Space() store.Space
	Extents(BodyID) ([]Extent, error)
	// Own returns the stored bytes of one of the body's own extents.
	Own(BodyID, *Extent) ([]byte, error)
}

// Own returns the bytes of an extent that lies in the page.
func (p *Page) Own(e *Extent) ([]byte, error) {
	if int(e.Offset)+int(e.SourceLength) > len(p.Bytes) {
		return nil, ErrDamaged
	}
	return p.Bytes[e.Offset:][:e.SourceLength], nil
}

// Skeleton is a record without its bodies.
type Skeleton struct {
	fields
	at                     Location
	size                   uint32
	steps, resource, scope []byte
	bodies                 []uint32
}

// Load rebuilds the record in the buffer. If the library fails with ErrDamaged, the record comes back with
// those bodies lost (see IsLost), and whole is false.
func (s *Skeleton) Load(buffer []byte, library Library) (r *otlp.Record, whole bool, err error) {
	b := builders.Get().(*builder)
	if b.library = library; b.space != library.Space() {
		b.space, b.recent = library.Space(), [len(b.recent)]builtBody{}
	}
	defer func() {
		b.library = nil
		builders.Put(b)
	}()
	raw, bodies := slices.Grow(buffer[:0], int(s.size)), s.bodies
	whole = true
	lengths := make([]span, 0, 4)
	for c := (stepCursor{steps: packed.NewReader(s.steps)}); c.next(); {
		switch c.kind {
		case stepInline:
			raw = append(raw, c.inline...)
		case stepField:
			raw = append(raw, s.bytes(c.number)...)
		case stepLength:
			lengths, raw = append(lengths, span{len(raw), len(raw) + c.number}), append(raw, make([]byte, c.number)...)
		case stepBody:
			var lost bool
			if raw, lost, err = b.appendValue(raw, s.at.Body(bodies[0])); err != nil {
				return nil, false, err
			}
			for _, length := range lengths {
				PutLength(raw[length.from:length.to], len(raw)-length.to)
			}
			lengths, bodies, whole = lengths[:0], bodies[1:], whole && !lost
		}
	}
	origin, err := otlp.ParseOrigin(s.resource, s.scope)
	if err == nil {
		r, err = otlp.ParseRecord(s.Signal, origin, raw)
	}
	if err != nil {
		return nil, false, ErrDamaged
	}
	return r, whole, nil
}

// builder follows recipes. It remembers the last few long bodies, as the next prompt of each conversation
// starts with one of them: a turn of n calls would otherwise follow n² recipes.
type builder struct {
	library  Library
	space    store.Space
	recent   [4]builtBody
	replaced int
	scratch  []byte
}

type builtBody struct {
	id   BodyID
	text []byte
}

var builders = sync.Pool{New: func() any { return new(builder) }}

func (b *builder) built(id BodyID) *builtBody {
	for i := range b.recent {
		if b.recent[i].id == id {
			return &b.recent[i]
		}
	}
	return nil
}

// appendValue appends a whole body, or the mark of a lost one.
func (b *builder) appendValue(dst []byte, id BodyID) (_ []byte, lost bool, err error) {
	extents, err := b.library.Extents(id)
	if err != nil {
		return nil, false, err
	}
	start, size := len(dst), lengthOf(extents)
	built, err := b.appendExtents(dst, id, extents, span{0, size})
	if errors.Is(err, ErrDamaged) {
		dst = append(dst, make([]byte, size)...)
		MarkLost(dst[start:])
		return dst, true, nil
	}
	if err == nil && size >= shortestMedia && len(extents) > 1 {
		b.remember(id, &extents[0], built[start:])
	}
	return built, false, err
}

// remember puts a body in the place of the one that it goes on from, which saves copying their common start.
func (b *builder) remember(id BodyID, first *Extent, text []byte) {
	var slot *builtBody
	kept := 0
	if first.Kind == Copied && first.Offset == 0 {
		slot, kept = b.built(first.Source), int(first.Length)
	}
	if slot == nil {
		b.replaced++
		slot, kept = &b.recent[b.replaced%len(b.recent)], 0
	}
	slot.id, slot.text = id, append(slot.text[:kept], text[kept:]...)
}

func (b *builder) appendBody(dst []byte, id BodyID, want span) ([]byte, error) {
	if built := b.built(id); built != nil && want.to <= len(built.text) {
		return append(dst, built.text[want.from:want.to]...), nil
	}
	extents, err := b.library.Extents(id)
	if err != nil {
		return nil, err
	}
	return b.appendExtents(dst, id, extents, want)
}

func (b *builder) appendExtents(dst []byte, id BodyID, extents []Extent, want span) (_ []byte, err error) {
	for i := 0; want.to > 0; i++ {
		if i == len(extents) {
			return nil, ErrDamaged
		}
		length := int(extents[i].Length)
		if want.from < length {
			if dst, err = b.appendExtent(dst, id, &extents[i], span{max(want.from, 0), min(want.to, length)}); err != nil {
				return nil, err
			}
		}
		want = span{want.from - length, want.to - length}
	}
	return dst, nil
}

func (b *builder) appendExtent(dst []byte, id BodyID, e *Extent, want span) (_ []byte, err error) {
	start, offset := len(dst), int(e.Offset)
	switch e.Kind {
	case Copied:
		return b.appendBody(dst, e.Source, span{offset + want.from, offset + want.to})
	case Escaped, EscapedASCII:
		if dst, err = b.appendBody(dst, e.Source, span{offset, offset + int(e.SourceLength)}); err != nil {
			return nil, err
		}
		b.scratch = append(b.scratch[:0], dst[start:]...)
		dst = appendEscaped(dst[:start], b.scratch, e.Kind)
	default:
		own, err := b.library.Own(id, e)
		if err != nil {
			return nil, err
		}
		if e.Kind != OwnBase64 {
			return append(dst, own[want.from:want.to]...), nil
		}
		dst = strictBase64.AppendEncode(dst, own)
	}
	switch {
	case len(dst)-start != int(e.Length):
		return nil, ErrDamaged
	case want.from > 0:
		copy(dst[start:], dst[start+want.from:])
	}
	return dst[:start+want.len()], nil
}
