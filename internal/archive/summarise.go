package archive

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/dialect"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/store"
	"github.com/lenscol/lenscol/internal/turn"
)

// longTurn is the number of records from which a turn's tally is kept. A shorter one is quick to reread.
const longTurn = 12

type tallyKey struct {
	space store.Space
	id    otlp.TraceID
}

// tally is a turn's running count of the records in some packs.
type tally struct {
	turn.Tally
	locations []location
	// arrived holds when each record's counted copy came, since packs of two processes fold in any order.
	arrived map[recordKey]int64
}

func (t *tally) add(ctx context.Context, records []*record) error {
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
	return nil
}

// summarise returns what to file for an entry, which was in the packs before and now has the arrivals too.
func (in *Instance) summarise(ctx context.Context, e *entry, before []location, arrivals []*record, expiredBefore int64) ([]catalog.Entry, error) {
	key := tallyKey{in.space, e.id}
	t, kept := in.tallies.Get(key)
	if kept {
		in.tallies.Remove(key) // it is about to change, and that may fail
	}
	if !kept || !slices.Equal(t.locations, before) {
		earlier, _, err := in.recordsIn(ctx, e.id, before, expiredBefore)
		if err != nil {
			return nil, err
		}
		arrivals = append(earlier, arrivals...)
		if dialect.IsStream(e.id) {
			return summariseStream(ctx, e, latestCopies(arrivals))
		}
		if t = (&tally{}); len(arrivals) >= longTurn {
			t.arrived = make(map[recordKey]int64, len(arrivals))
		}
	}
	slices.SortStableFunc(arrivals, func(a, b *record) int { return cmp.Compare(a.Arrived, b.Arrived) })
	summaries, err := t.summarise(ctx, e, e.id, arrivals)
	if err == nil && t.arrived != nil {
		t.locations = slices.Clone(e.locations)
		in.tallies.Put(key, t, len(t.arrived))
	}
	return summaries, err
}

// summarise adds records and returns the turn's summary, or none while the turn cannot be shown.
func (t *tally) summarise(ctx context.Context, e *entry, id otlp.TraceID, records []*record) ([]catalog.Entry, error) {
	if err := t.add(ctx, records); err != nil {
		return nil, err
	}
	summary, visible, err := t.Summary(id)
	if err != nil || !visible {
		return nil, err
	}
	return []catalog.Entry{{Summary: summary, Arrived: e.last / 1000}}, nil
}

func summariseStream(ctx context.Context, e *entry, records []*record) (summaries []catalog.Entry, err error) {
	parts, err := split(ctx, e.id, records)
	if err != nil {
		return nil, err
	}
	for id, part := range parts {
		summary, err := new(tally).summarise(ctx, e, id, part)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, summary...)
	}
	return summaries, nil
}

// split deals the records of a stream to its turns. Those of any other entry are one turn.
func split(ctx context.Context, id otlp.TraceID, records []*record) (map[otlp.TraceID][]*record, error) {
	if !dialect.IsStream(id) {
		return map[otlp.TraceID][]*record{id: records}, nil
	}
	var readable []*record
	var facts []*dialect.Facts
	for _, r := range records {
		var err error
		if r.facts, err = r.loadFacts(ctx); err != nil {
			return nil, err
		} else if r.facts != nil {
			readable, facts = append(readable, r), append(facts, r.facts)
		}
	}
	parts := map[otlp.TraceID][]*record{}
	for i, part := range turn.Split(id, facts) {
		parts[part] = append(parts[part], readable[i])
	}
	return parts, nil
}
