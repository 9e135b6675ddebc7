package content

import (
	"unsafe"

	"github.com/lenscol/lenscol/internal/base/packed"
)

// ExtentKind says where an extent's text comes from.
type ExtentKind uint8

// The first kinds are the block's own. The others are copies from an earlier body.
const (
	OwnText ExtentKind = iota + 1
	OwnBytes
	// OwnBase64 is kept decoded.
	OwnBase64
	Copied
	// Escaped is written as the inside of a JSON string, and EscapedASCII with \u for all that is not ASCII too.
	Escaped
	EscapedASCII
)

// IsOwn reports that the text is in one of the block's pages.
func (k ExtentKind) IsOwn() bool { return k < Copied }

// Extent is a stretch of a body.
type Extent struct {
	// Source is the body that a copy is from.
	Source BodyID
	// Offset and SourceLength give the bytes in the source or the page, and Length what they become.
	Offset, SourceLength uint32
	Length               uint32
	// Page is the page that holds own text.
	Page uint16
	Kind ExtentKind
}

// lengthOf is that of the body which the extents make.
func lengthOf(extents []Extent) (length int) {
	for i := range extents {
		length += int(extents[i].Length)
	}
	return length
}

// Recipes says what each of a block's bodies is made of.
type Recipes struct {
	extents []Extent
	// Body n has the extents from starts[n] to starts[n+1].
	starts []uint32
	sizes  []uint32
	// values are the bodies that are not loose, in the order that the records use them.
	values []uint32
	// PageStarts says how much of the block's text comes before each page, and then how much there is.
	PageStarts []int
	// MediaBytes is the size of the page of media.
	MediaBytes int
}

// Recipes decodes a block's recipes.
func (p *Pack) Recipes(at Location) (*Recipes, error) {
	plain, err := p.section(at, sectionRecipes)
	if err != nil {
		return nil, err
	}
	r := packed.NewReader(plain)
	pageBytes, text, size := r.Count(), 0, uint32(0)
	rs := &Recipes{extents: make([]Extent, 0, len(plain)/4), starts: make([]uint32, 1, len(plain)/8+1), PageStarts: []int{MediaPage: 0}}
	rs.sizes, rs.values = make([]uint32, 0, cap(rs.starts)), make([]uint32, 0, cap(rs.starts))
	var volumes []VolumeID
	for r.More() {
		first := r.Uvarint()
		e := Extent{Kind: ExtentKind(first & (1<<extentBits - 1)), SourceLength: uint32(first >> extentBits)}
		switch e.Length = e.SourceLength; e.Kind {
		case 0:
			if first == endOfBody {
				rs.values = append(rs.values, uint32(len(rs.sizes)))
			}
			rs.starts, rs.sizes, size = append(rs.starts, uint32(len(rs.extents))), append(rs.sizes, size), 0
			continue
		case OwnText:
			if len(rs.PageStarts) == 1 || text-rs.PageStarts[len(rs.PageStarts)-1] >= pageBytes {
				rs.PageStarts = append(rs.PageStarts, text)
			}
			e.Page = uint16(len(rs.PageStarts) - 1)
			e.Offset, text = uint32(text-rs.PageStarts[e.Page]), text+int(e.Length)+1
		case OwnBytes, OwnBase64:
			if e.Offset, rs.MediaBytes = uint32(rs.MediaBytes), rs.MediaBytes+int(e.Length); e.Kind == OwnBase64 {
				e.Length = uint32(strictBase64.EncodedLen(int(e.SourceLength)))
			}
		default:
			volumes = rs.readCopy(&r, at, &e, volumes)
		}
		rs.extents, size = append(rs.extents, e), size+e.Length
	}
	if rs.PageStarts = append(rs.PageStarts, text); r.Failed() {
		return nil, ErrDamaged
	}
	return rs, nil
}

func (rs *Recipes) readCopy(r *packed.Reader, at Location, e *Extent, volumes []VolumeID) []VolumeID {
	switch where := r.Count(); {
	case where == inThisBlock:
		body := len(rs.sizes) - r.Count()
		if body < 0 || body >= len(rs.sizes) {
			r.Fail()
			return volumes
		}
		e.Source, e.Offset = at.Body(uint32(body)), uint32(r.Count())
		e.SourceLength = rs.sizes[body] - e.Offset - e.SourceLength
	case where&1 == 0:
		e.Source, e.Offset = BodyID{at.Volume, at.Number() - uint32(where>>1), uint32(r.Count())}, uint32(r.Count())
	default:
		if where>>1 >= len(volumes) {
			volumes = append(volumes, VolumeID(r.Uint64()))
		}
		e.Source, e.Offset = BodyID{volumes[min(where>>1, len(volumes)-1)], uint32(r.Count()), uint32(r.Count())}, uint32(r.Count())
	}
	if e.Length = e.SourceLength; e.Kind != Copied {
		e.Length += uint32(r.Count())
	}
	return volumes
}

// Len is the number of bodies.
func (rs *Recipes) Len() int { return len(rs.sizes) }

// Extents returns a body's. There are none for a body that the block lacks.
func (rs *Recipes) Extents(body uint32) []Extent {
	if int(body) >= len(rs.sizes) {
		return nil
	}
	return rs.extents[rs.starts[body]:rs.starts[body+1]]
}

// TextBytes is the size of the block's pages.
func (rs *Recipes) TextBytes() int { return rs.PageStarts[len(rs.PageStarts)-1] + rs.MediaBytes }

// Size is the memory that the recipes take.
func (rs *Recipes) Size() int {
	return cap(rs.extents)*int(unsafe.Sizeof(Extent{})) + 4*(cap(rs.starts)+cap(rs.sizes)+cap(rs.values))
}
