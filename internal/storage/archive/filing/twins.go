package filing

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// matchTwins finds the calls of the edited turns that other turns recorded too. Those turns join the write,
// since which of the two counts a call may change.
func (w *write) matchTwins() error {
	own := map[*edit][]turn.Sighting{}
	var all []turn.Sighting
	changed := map[*edit]bool{}
	for _, e := range w.edits {
		if e.listing == nil {
			continue
		}
		before := e.listing.Sightings
		sightings, err := w.sightingsOf(e)
		if err != nil {
			return err
		}
		if w.Directory.PutSightings(w.s, w.batch, e.listing, sightings); !bytes.Equal(before, e.listing.Sightings) {
			changed[e] = true
		}
		if len(sightings) > 0 {
			own[e], all = sightings, append(all, sightings...)
		}
	}
	if len(w.s.Libraries) < 2 || len(changed) == 0 {
		return nil
	}
	near, err := w.Directory.SightingsNear(w.ctx, w.s, all)
	if err != nil {
		return err
	}
	edited := func(s turn.Sighting) bool { return w.byID[s.Turn] != nil }
	near = byEnd(append(slices.DeleteFunc(near, edited), all...))
	var others []otlp.TraceID
	for _, e := range w.edits {
		if e.listing == nil {
			continue
		}
		before := e.listing.Twins
		e.listing.Twins = twinsAmong(near, own[e])
		if e.rematched = !slices.Equal(before, e.listing.Twins); e.rematched || changed[e] {
			for _, twin := range slices.Concat(before, e.listing.Twins) {
				others = append(others, twin.Turn)
			}
		}
	}
	return w.rematch(others, byEnd(all))
}

// rematch gives turns that were not in the write the new sightings of those that are.
func (w *write) rematch(ids []otlp.TraceID, fresh []turn.Sighting) error {
	edited := make(map[otlp.TraceID]bool, len(w.byID))
	for id := range w.byID {
		edited[id] = true
	}
	edits, err := w.load(ids)
	for _, e := range edits {
		if err != nil || e.listing == nil {
			continue
		}
		var sightings []turn.Sighting
		if err = w.count(e); err == nil {
			sightings, err = w.sightingsOf(e)
		}
		kept := slices.DeleteFunc(e.listing.Twins, func(s turn.Sighting) bool { return edited[s.Turn] })
		e.listing.Twins = byEnd(append(kept, twinsAmong(fresh, sightings)...))
	}
	return err
}

func (w *write) sightingsOf(e *edit) (sightings []turn.Sighting, err error) {
	if !e.stays() || e.tally == nil {
		return nil, nil
	}
	err = w.orSetAside(e, func() error {
		sightings = e.tally.Sightings(e.id)
		return nil
	})
	return sightings, err
}

func byEnd(sightings []turn.Sighting) []turn.Sighting {
	slices.SortFunc(sightings, func(a, b turn.Sighting) int {
		return cmp.Or(cmp.Compare(a.End, b.End), bytes.Compare(a.Turn[:], b.Turn[:]), bytes.Compare(a.Span[:], b.Span[:]))
	})
	return slices.Compact(sightings)
}

// twinsAmong takes sightings in order of their end.
func twinsAmong(sightings, own []turn.Sighting) (twins []turn.Sighting) {
	const reach = int64(turn.TwinWindow)
	for i := range own {
		from, _ := slices.BinarySearchFunc(sightings, own[i].End-reach, func(s turn.Sighting, end int64) int { return cmp.Compare(s.End, end) })
		for ; from < len(sightings) && sightings[from].End <= own[i].End+reach; from++ {
			if other := &sightings[from]; other.Library != own[i].Library && own[i].Twin(other) {
				twins = append(twins, *other)
			}
		}
	}
	return byEnd(twins)
}
