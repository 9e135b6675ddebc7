package content

import (
	"math"
	"slices"
)

// Warmer has a library fetch the text of bodies from their ends backwards, for a reader who comes from their starts.
type Warmer struct {
	Library Library
	seen    map[BodyID]bool
}

// warmedBodies bounds it, as more text would push its own out of the library's cache.
const warmedBodies = 400

// Warm follows a body's copies too, but into each earlier body only once.
func (w *Warmer) Warm(id BodyID) { w.warm(id, span{0, math.MaxInt32}) }

func (w *Warmer) warm(id BodyID, want span) {
	if w.seen[id] || len(w.seen) >= warmedBodies {
		return
	}
	if w.seen == nil {
		w.seen = map[BodyID]bool{}
	}
	w.seen[id] = true
	extents, _ := w.Library.Extents(id) // the reader meets any error again
	at := lengthOf(extents)
	for i, e := range slices.Backward(extents) {
		at -= int(e.Length)
		from, to, offset := max(want.from-at, 0), min(want.to-at, int(e.Length)), int(e.Offset)
		switch {
		case from >= to:
		case e.Kind.IsOwn():
			_, _ = w.Library.Own(id, &extents[i])
		case e.Kind == Copied:
			w.warm(e.Source, span{offset + from, offset + to})
		default:
			w.warm(e.Source, span{offset, offset + int(e.SourceLength)})
		}
	}
}
