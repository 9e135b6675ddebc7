package content

import "iter"

// Excerpt holds copies of chosen records and their own text. With thousands of conversations open, each has
// a little of every block, so reading many of them is cheapest in one pass over the blocks, into an excerpt.
type Excerpt struct {
	// Library gives the bodies that were not chosen.
	Library
	bodies map[BodyID]excerptedBody
	blobs  map[string][]byte

	bytes   slab[byte]
	extents slab[Extent]
	numbers slab[uint32]
}

type excerptedBody struct {
	extents []Extent
	own     []byte
}

// slab hands out small slices of large ones, which the collector then need not track one by one.
type slab[T any] struct{ free []T }

func (s *slab[T]) take(count int) (taken []T) {
	const items = 32 << 10
	if count > items/8 {
		return make([]T, 0, count)
	}
	if len(s.free) < count {
		s.free = make([]T, items)
	}
	taken, s.free = s.free[:0:count], s.free[count:]
	return taken
}

func (s *slab[T]) clone(items []T) []T { return append(s.take(len(items)), items...) }

// NewExcerpt returns an empty one.
func NewExcerpt(rest Library) *Excerpt {
	return &Excerpt{Library: rest, bodies: map[BodyID]excerptedBody{}, blobs: map[string][]byte{}}
}

// Add copies the record at that index. Text that the pages cannot give is left to the other library.
func (x *Excerpt) Add(records *Records, index int, recipes *Recipes, pages func(number int) (*Page, error)) Skeleton {
	s := records.Skeleton(index)
	s.steps, s.bodies, s.resource, s.scope = x.bytes.clone(s.steps), x.numbers.clone(s.bodies), x.blob(s.resource), x.blob(s.scope)
	if len(s.bodies) == 0 {
		return s
	}
	first := uint32(0) // its loose bodies come before its values
	if values := records.rows[index].values[0]; values > 0 {
		first = records.values[values-1] + 1
	}
	for body := first; body <= s.bodies[len(s.bodies)-1]; body++ {
		x.addBody(s.at.Body(body), recipes.Extents(body), pages)
	}
	return s
}

func (x *Excerpt) blob(data []byte) []byte {
	kept, ok := x.blobs[string(data)]
	if !ok {
		kept = x.bytes.clone(data)
		x.blobs[string(data)] = kept
	}
	return kept
}

func (x *Excerpt) addBody(id BodyID, extents []Extent, pages func(number int) (*Page, error)) {
	size := 0
	for i := range extents {
		if extents[i].Kind.IsOwn() {
			size += int(extents[i].SourceLength)
		}
	}
	body := excerptedBody{x.extents.clone(extents), x.bytes.take(size)}
	for i := range body.extents {
		if e := &body.extents[i]; e.Kind.IsOwn() {
			page, err := pages(int(e.Page))
			if err != nil {
				return
			}
			own, err := page.Own(e)
			if err != nil {
				return
			}
			e.Offset, body.own = uint32(len(body.own)), append(body.own, own...)
		}
	}
	x.bodies[id] = body
}

func (x *Excerpt) Extents(id BodyID) ([]Extent, error) {
	if body, ok := x.bodies[id]; ok {
		return body.extents, nil
	}
	return x.Library.Extents(id)
}

func (x *Excerpt) Own(id BodyID, e *Extent) ([]byte, error) {
	if body, ok := x.bodies[id]; ok {
		return body.own[e.Offset:][:e.SourceLength], nil
	}
	return x.Library.Own(id, e)
}

// OwnText yields the text that a record was the first to have.
func (x *Excerpt) OwnText(s *Skeleton) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, body := range s.bodies {
			if !yield(x.bodies[s.at.Body(body)].own) {
				return
			}
		}
	}
}
