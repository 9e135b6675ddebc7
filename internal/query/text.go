package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/archive"
	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/words"
)

// textSearch decides whether a turn is where a query's terms are new. It serves one request.
//
// What a turn made or fetched is new in it, and so is what its user asked. The rest of a prompt is
// new only in the first turn of the session that holds it.
type textSearch struct {
	in      *Instance
	catalog *catalog.Catalog
	query   words.Query
	// candidates is nil if every turn must be read.
	candidates *archive.Candidates
	// byTerm holds the candidates of each term alone, once they are needed.
	byTerm   []*archive.Candidates
	sessions map[string][]catalog.Ref
	// read holds the turns that were read to their end.
	read map[otlp.TraceID]*reading
}

// readingsKept bounds the memory of a search that passes over many turns.
const readingsKept = 1024

func (in *Instance) newTextSearch(cat *catalog.Catalog, query words.Query, candidates *archive.Candidates) *textSearch {
	s := &textSearch{
		in: in, catalog: cat, query: query, candidates: candidates,
		byTerm: make([]*archive.Candidates, len(query)), sessions: map[string][]catalog.Ref{}, read: map[otlp.TraceID]*reading{},
	}
	if len(query) == 1 {
		s.byTerm[0] = candidates
	}
	return s
}

// find returns where the first term is new in a turn, or nil unless every term is.
func (s *textSearch) find(ctx context.Context, e *catalog.Entry) (*Hit, error) {
	if s.candidates != nil {
		if _, listed := s.candidates.Refs(); !listed {
			if has, err := s.candidates.Has(ctx, e.ID); !has || err != nil {
				return nil, err
			}
		}
	}
	earlier, err := s.earlier(ctx, e)
	if err != nil {
		return nil, err
	}
	r, err := s.readTurn(ctx, e.ID, earlier, true)
	if err != nil || slices.ContainsFunc(r.sightings, func(all []sighting) bool { return all == nil }) {
		return nil, err
	}
	var hit *Hit
	for term, sightings := range slices.Backward(r.sightings) {
		if hit, err = s.firstNew(ctx, earlier, term, sightings); hit == nil {
			break
		}
	}
	return hit, err
}

func (s *textSearch) firstNew(ctx context.Context, earlier []catalog.Ref, term int, sightings []sighting) (*Hit, error) {
	if settled(sightings) {
		return &sightings[len(sightings)-1].hit, nil
	}
	unseen := slices.Clone(sightings)
	for i, ref := range slices.Backward(earlier) {
		// The turn just before nearly always holds the history, so the index is asked only of the others.
		if i < len(earlier)-1 && s.read[ref.ID] == nil {
			if may, err := s.mayHold(ctx, ref.ID, term, unseen[0].term); err != nil {
				return nil, err
			} else if !may {
				continue
			}
		}
		r, err := s.readTurn(ctx, ref.ID, earlier[:i], false)
		if unreadable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if unseen = slices.DeleteFunc(unseen, func(x sighting) bool { return r.held[x.fingerprint] }); len(unseen) == 0 {
			return nil, nil
		}
	}
	return &unseen[0].hit, nil
}

func (s *textSearch) earlier(ctx context.Context, e *catalog.Entry) (refs []catalog.Ref, err error) {
	refs, known := s.sessions[e.Session]
	if !known {
		if refs, err = s.catalog.SessionRefs(ctx, e.Session); err != nil {
			return nil, err
		}
		if len(s.sessions) == readingsKept {
			clear(s.sessions)
		}
		s.sessions[e.Session] = refs
	}
	before, _ := slices.BinarySearchFunc(refs, e.Ref(), catalog.Ref.Compare)
	if before > 0 && refs[before-1].ID == e.ID { // a late span has just refiled the turn itself
		before--
	}
	return refs[:before], nil
}

func (s *textSearch) mayHold(ctx context.Context, id otlp.TraceID, term int, spelled string) (may bool, err error) {
	if s.byTerm[term] == nil {
		if s.byTerm[term], err = s.in.archive.Candidates(ctx, spelled); err != nil {
			return false, err
		}
	}
	return s.byTerm[term].Has(ctx, id)
}
