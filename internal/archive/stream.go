package archive

import (
	"context"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/dialect"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/turn"
)

// stream is a conversation of log events that name no turn, dealt to its turns by time. It never changes
// once it is built.
type stream struct {
	locations []location
	records   []*record // with their facts
	turns     map[otlp.TraceID][]*record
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
	} else if len(known.locations) == len(e.locations) {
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
	records = slices.DeleteFunc(records, func(r *record) bool { return r.facts == nil })
	s := &stream{locations: slices.Clone(e.locations), records: latestCopies(slices.Concat(known.records, records)), lost: lost}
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
	s.turns = map[otlp.TraceID][]*record{}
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
		if s.turns[turnID] = kept; kept == nil {
			delete(s.turns, turnID)
		}
	}
	return err
}

// summariseStream returns the summaries that the arrivals changed, and where the others stay filed.
func (in *Instance) summariseStream(ctx context.Context, h *head, e *entry, arrivals []*record) (f filing, err error) {
	s, err := in.stream(ctx, h, e)
	if err != nil {
		return f, err
	}
	for _, r := range s.erased {
		h.markErased(r.at.volume, in.nowMillis())
	}
	arrived, redealt := map[recordKey]bool{}, false
	for _, r := range arrivals {
		arrived[r.key()] = true
	}
	for _, r := range s.records {
		if _, opens := turn.Opening(r.facts); opens && arrived[r.key()] {
			redealt = true
		}
	}
	filed := map[otlp.TraceID]catalog.Ref{}
	for _, ref := range e.filed {
		filed[ref.ID] = ref
	}
	for id, records := range s.turns {
		ref, isFiled := filed[id]
		if isFiled && !redealt && !slices.ContainsFunc(records, func(r *record) bool { return arrived[r.key()] }) {
			f.unchanged = append(f.unchanged, ref)
		} else if err := new(tally).file(ctx, e, id, records, &f); err != nil {
			return f, err
		}
	}
	return f, nil
}
