package archive

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// stream is a conversation of log events that name no turn, dealt to its turns by time. It never changes
// once it is built.
type stream struct {
	locations []location
	// erasures and expired are the head's and the entry's when it was built.
	erasures int64
	expired  expiry
	records  []*record // with their facts
	turns    map[otlp.TraceID][]*record
	// order lists the turns by when they were opened.
	order  []otlp.TraceID
	opened map[otlp.TraceID]int64
	// erased holds the records that came late, or again, for turns that were erased.
	erased []*record
	// lost is the error of a pack that could not be read.
	lost error
}

// stream returns an entry's stream. It loads only the packs that the last one built from it lacked.
func (in *Instance) stream(ctx context.Context, h *head, e *entry) (*stream, error) {
	key := turnKey{in.space, e.id}
	known, _ := in.streams.Get(key)
	if known == nil || slices.ContainsFunc(known.locations, func(at location) bool { return !e.has(at) }) {
		known = &stream{}
	} else if len(known.locations) == len(e.locations) && known.erasures == h.Erasures && known.expired == e.expired {
		return known, nil
	}
	added := slices.DeleteFunc(slices.Clone(e.locations), (&entry{locations: known.locations}).has)
	records, lost, err := in.recordsIn(ctx, e.id, added, in.contentCutoff(h))
	for i := 0; err == nil && i < len(records); i++ {
		records[i].facts, err = records[i].loadFacts(ctx)
	}
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(slices.Concat(known.records, records), func(r *record) bool { return r.facts == nil || e.expired.covers(r) })
	s := &stream{locations: slices.Clone(e.locations), erasures: h.Erasures, expired: e.expired, records: latestCopies(records), lost: lost}
	if err := in.deal(ctx, h, e.id, s); err != nil {
		return nil, err
	}
	if lost == nil {
		in.streams.Put(key, s, len(s.records))
	}
	return s, nil
}

func (in *Instance) deal(ctx context.Context, h *head, id otlp.TraceID, s *stream) error {
	facts := make([]*dialect.Facts, len(s.records))
	for i, r := range s.records {
		facts[i] = r.facts
	}
	turns := turn.Split(id, facts)
	s.turns, s.opened = map[otlp.TraceID][]*record{}, map[otlp.TraceID]int64{}
	for i, r := range s.records {
		s.turns[turns[i]] = append(s.turns[turns[i]], r)
	}
	erased, err := in.erasedAmong(ctx, h, append(slices.Collect(maps.Keys(s.turns)), id))
	for turnID, records := range s.turns {
		// After an erasure, what comes before a turn's prompt is left over from an erased turn.
		var kept []*record
		opened, hasPrompt := int64(0), false
		for _, r := range records {
			if at, opens := turn.Opening(r.facts); opens {
				opened, hasPrompt = at, true
			}
		}
		for _, r := range records {
			if erased[turnID] || erased[id] && (!hasPrompt || r.facts.End < opened) {
				s.erased = append(s.erased, r)
			} else {
				kept = append(kept, r)
			}
		}
		if s.turns[turnID], s.opened[turnID] = kept, opened; kept == nil {
			delete(s.turns, turnID)
		}
	}
	s.order = slices.SortedFunc(maps.Keys(s.turns), func(a, b otlp.TraceID) int { return cmp.Compare(s.opened[a], s.opened[b]) })
	return err
}

// summariseStream returns the summaries that are missing or out of date, up to that many, and where the
// others stay filed.
func (in *Instance) summariseStream(ctx context.Context, h *head, e *entry, arrivals []*record, most int) (f filing, err error) {
	s, err := in.stream(ctx, h, e)
	if err != nil {
		return f, err
	}
	for _, r := range s.erased {
		h.markErased(r.at.volume, in.nowMillis())
	}
	changed, filed, removed := s.changedBy(arrivals), make(map[otlp.TraceID]bool, len(e.filed)), 0
	for i, ref := range e.filed {
		filed[ref.ID] = true
		switch records := s.turns[ref.ID]; {
		case i >= e.stale && records != nil && !changed[ref.ID]:
			f.unchanged = append(f.unchanged, ref)
		case len(f.summaries)+removed >= most:
			f.stale, f.unfinished = append(f.stale, ref), true
		case records == nil:
			removed++
		default:
			err = cmp.Or(err, new(tally).file(ctx, e, ref.ID, records, &f))
		}
	}
	for _, id := range s.order {
		switch {
		case filed[id] || err != nil:
		case len(f.summaries)+removed >= most:
			f.unfinished = true
		default:
			err = new(tally).file(ctx, e, id, s.turns[id], &f)
		}
	}
	return f, err
}

// changedBy returns the turns that gained one of these records, or may have lost some to a new prompt's turn.
func (s *stream) changedBy(arrivals []*record) map[otlp.TraceID]bool {
	arrived, changed := map[recordKey]bool{}, map[otlp.TraceID]bool{}
	for _, r := range arrivals {
		arrived[r.key()] = true
	}
	for id, records := range s.turns {
		if slices.ContainsFunc(records, func(r *record) bool { return arrived[r.key()] }) {
			changed[id] = true
		}
	}
	for _, r := range s.records {
		if at, opens := turn.Opening(r.facts); opens && arrived[r.key()] {
			next, _ := slices.BinarySearchFunc(s.order, at, func(id otlp.TraceID, at int64) int { return cmp.Compare(s.opened[id], at) })
			for _, id := range s.order[max(next-1, 0):min(next+2, len(s.order))] {
				changed[id] = true
			}
		}
	}
	return changed
}
