package content

import (
	"unsafe"

	"github.com/lenscol/lenscol/internal/base/packed"
)

// Records is a block without its bodies.
type Records struct {
	at         Location
	shapes     []byte
	plainBytes int
	blobs      [][]byte
	values     []uint32
	rows       []row
}

type row struct {
	fields
	resource, scope uint32
	// steps and values are where the record's lie in the shapes and in the block's values.
	steps, values [2]uint32
	size          uint32
}

// Records decodes a block's records.
func (p *Pack) Records(at Location, recipes *Recipes) (*Records, error) {
	shapesPlain, err := p.section(at, sectionShapes)
	if err != nil {
		return nil, err
	}
	numbersPlain, err := p.section(at, sectionNumbers)
	if err != nil {
		return nil, err
	}
	rs := &Records{at: at, shapes: shapesPlain, plainBytes: len(shapesPlain) + len(numbersPlain) + recipes.TextBytes(), values: recipes.values}
	const fewestNumbers = 16
	rs.rows = make([]row, 0, min(len(numbersPlain)/fewestNumbers, Fine.BlockRecords))
	var r row
	for c, numbers := (stepCursor{steps: packed.NewReader(shapesPlain)}), packed.NewReader(numbersPlain); c.steps.More(); {
		r.readNext(c.steps.Uvarint(), &numbers)
		r.resource, r.scope = rs.readBlob(&c.steps), rs.readBlob(&c.steps)
		r.steps[0], r.values[0], r.size = uint32(len(shapesPlain)-c.steps.Len()), r.values[1], 0
		for c.next() {
			switch {
			case c.kind == stepField:
				r.size += uint32(len(r.bytes(c.number)))
			case c.kind != stepBody:
				r.size += uint32(c.number)
			case int(r.values[1]) < len(rs.values):
				r.size += recipes.sizes[rs.values[r.values[1]]]
				r.values[1]++
			default:
				return nil, ErrDamaged
			}
		}
		if c.steps.Failed() || numbers.Failed() {
			return nil, ErrDamaged
		}
		r.steps[1] = uint32(len(shapesPlain) - c.steps.Len())
		rs.rows = append(rs.rows, r)
	}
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
func (rs *Records) Len() int { return len(rs.rows) }

// Header returns the header of the record at that index.
func (rs *Records) Header(index int) *Header { return &rs.rows[index].Header }

// Start is when the span at that index started, or a log record's time, in Unix nanoseconds.
func (rs *Records) Start(index int) int64 { return nanos(rs.rows[index].start) }

// WireBytes is the size of the record at that index as it was sent.
func (rs *Records) WireBytes(index int) int { return int(rs.rows[index].size) }

// Bodies returns the numbers of the bodies of the record at that index.
func (rs *Records) Bodies(index int) []uint32 {
	return rs.values[rs.rows[index].values[0]:rs.rows[index].values[1]]
}

// PlainBytes is about the size of the whole block before compression.
func (rs *Records) PlainBytes() int { return rs.plainBytes }

// Size is the memory that the records take.
func (rs *Records) Size() int { return cap(rs.shapes) + cap(rs.rows)*int(unsafe.Sizeof(row{})) }

// Skeleton returns the record at that index without its bodies.
func (rs *Records) Skeleton(index int) Skeleton {
	r := &rs.rows[index]
	return Skeleton{
		fields: r.fields, at: rs.at, size: r.size, steps: rs.shapes[r.steps[0]:r.steps[1]], bodies: rs.Bodies(index),
		resource: rs.blobs[r.resource], scope: rs.blobs[r.scope],
	}
}

// stepCursor walks a record's steps.
type stepCursor struct {
	steps        packed.Reader
	kind, number int
	inline       []byte
}

func (c *stepCursor) next() bool {
	step := c.steps.Count()
	if c.kind, c.number = step&(1<<stepBits-1), step>>stepBits; c.kind == stepInline {
		c.inline = c.steps.Bytes(c.number)
	}
	return c.kind != stepEnd && !c.steps.Failed()
}
