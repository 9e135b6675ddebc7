package archive

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// A turn's tally is kept from this many records on, as a shorter one is quick to reread. One that has
// ended seldom grows, and must be longer.
const (
	longTurn      = 12
	longEndedTurn = 256
)

type turnKey struct {
	space store.Space
	id    otlp.TraceID
}

// filing is what an entry is filed as. The zero value files nothing.
type filing struct {
	summaries []catalog.Entry
	unchanged []catalog.Ref
	// stale are turns of a stream that stay filed as they were until a later write, which unfinished asks for.
	stale      []catalog.Ref
	unfinished bool
	// waiting says whose a turn is that cannot be shown yet.
	waiting *Waiting
}

// tally is a turn's running count of the records in some packs.
type tally struct {
	turn.Tally
	locations []location
	// arrived holds when each record's counted copy came, since packs of two processes fold in any order.
	arrived map[recordKey]int64
}

// summarise returns what to file for an entry, which was in the packs before and now has the arrivals too.
func (in *Instance) summarise(ctx context.Context, h *head, e *entry, before []location, arrivals []*record) (f filing, err error) {
	key := turnKey{in.space, e.id}
	t, kept := in.tallies.Get(key)
	if kept {
		in.tallies.Remove(key) // it is about to change, and that may fail
	}
	if !kept || !slices.Equal(t.locations, before) {
		earlier, _, err := in.recordsIn(ctx, e.id, before, in.contentCutoff(h))
		if err != nil {
			return f, err
		}
		arrivals = append(earlier, arrivals...)
		if t = (&tally{}); len(arrivals) >= longTurn {
			t.arrived = make(map[recordKey]int64, len(arrivals))
		}
	}
	slices.SortStableFunc(arrivals, func(a, b *record) int { return cmp.Compare(a.Arrived, b.Arrived) })
	if err = t.file(ctx, e, e.id, arrivals, &f); err != nil {
		return f, err
	}
	ended := len(f.summaries) > 0 && f.summaries[0].Outcome != turn.OutcomeUnset
	if t.arrived != nil && (!ended || len(t.arrived) >= longEndedTurn) {
		t.locations = slices.Clone(e.locations)
		in.tallies.Put(key, t, len(t.arrived))
	}
	return f, nil
}

// file counts more records, and adds the turn to the filing.
func (t *tally) file(ctx context.Context, e *entry, id otlp.TraceID, records []*record, f *filing) error {
	for _, r := range records {
		if r.Arrived < t.arrived[r.key()] {
			continue
		}
		facts, err := r.loadFacts(ctx)
		if err != nil {
			return err
		}
		if facts != nil {
			t.Add(r.ID, facts, r)
		}
		if t.arrived != nil {
			t.arrived[r.key()] = r.Arrived
		}
	}
	summary, visible, err := t.Summary(id)
	if visible {
		f.summaries = append(f.summaries, catalog.Entry{Summary: summary, Arrived: e.last / 1000})
	} else {
		f.waiting = &Waiting{Session: summary.Session, User: summary.User}
	}
	return err
}
