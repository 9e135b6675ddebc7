package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/views/catalog"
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
	sessions map[string]*sessionReading
	// read holds the turns that were read to their end.
	read map[otlp.TraceID]*reading
}

// sessionReading is what a search has learned of a session, so that it looks at each turn once.
type sessionReading struct {
	refs []catalog.Ref
	// examined says, for each term and turn, that first has the turn's texts with that term.
	examined [][]bool
	// first holds the earliest turn known to have each fingerprint.
	first map[uint64]int
}

// readingsKept bounds the memory of a search that passes over many turns.
const readingsKept = 1024

func (in *Instance) newTextSearch(cat *catalog.Catalog, query words.Query, candidates *archive.Candidates) *textSearch {
	s := &textSearch{
		in: in, catalog: cat, query: query, candidates: candidates,
		byTerm: make([]*archive.Candidates, len(query)), sessions: map[string]*sessionReading{}, read: map[otlp.TraceID]*reading{},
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
	session, err := s.session(ctx, e.Session)
	if err != nil {
		return nil, err
	}
	earlier := session.before(e)
	r, err := s.readTurn(ctx, e.ID, earlier, true)
	if err != nil || slices.ContainsFunc(r.sightings, func(all []sighting) bool { return all == nil }) {
		return nil, err
	}
	var hit *Hit
	for term, sightings := range slices.Backward(r.sightings) {
		if hit, err = s.firstNew(ctx, session, earlier, term, sightings); hit == nil {
			break
		}
	}
	return hit, err
}

func (s *textSearch) firstNew(ctx context.Context, session *sessionReading, earlier []catalog.Ref, term int, sightings []sighting) (*Hit, error) {
	if settled(sightings) {
		return &sightings[len(sightings)-1].hit, nil
	}
	seen := func(x sighting) bool {
		first, held := session.first[x.fingerprint]
		return held && first < len(earlier)
	}
	unseen, examined := slices.DeleteFunc(slices.Clone(sightings), seen), session.examined[term]
	for i := len(earlier) - 1; i >= 0 && len(unseen) > 0; i-- {
		if examined[i] {
			continue
		}
		examined[i] = true
		// The turn just before nearly always holds the history, so the index is asked only of the others.
		if i < len(earlier)-1 && s.read[earlier[i].ID] == nil {
			if may, err := s.mayHold(ctx, earlier[i].ID, term, unseen[0].term); err != nil {
				return nil, err
			} else if !may {
				continue
			}
		}
		r, err := s.readTurn(ctx, earlier[i].ID, earlier[:i], false)
		if unreadable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for fingerprint := range r.held {
			if first, held := session.first[fingerprint]; !held || i < first {
				session.first[fingerprint] = i
			}
		}
		unseen = slices.DeleteFunc(unseen, seen)
	}
	if len(unseen) == 0 {
		return nil, nil
	}
	return &unseen[0].hit, nil
}

func (s *textSearch) session(ctx context.Context, id string) (*sessionReading, error) {
	if known := s.sessions[id]; known != nil {
		return known, nil
	}
	refs, err := s.catalog.SessionRefs(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(s.sessions) == readingsKept {
		clear(s.sessions)
	}
	session := &sessionReading{refs: refs, first: map[uint64]int{}}
	for range s.query {
		session.examined = append(session.examined, make([]bool, len(refs)))
	}
	s.sessions[id] = session
	return session, nil
}

func (r *sessionReading) before(e *catalog.Entry) []catalog.Ref {
	before, _ := slices.BinarySearchFunc(r.refs, e.Ref(), catalog.Ref.Compare)
	if before > 0 && r.refs[before-1].ID == e.ID { // a late span has just refiled the turn itself
		before--
	}
	return r.refs[:before]
}

func (s *textSearch) mayHold(ctx context.Context, id otlp.TraceID, term int, spelled string) (may bool, err error) {
	if s.byTerm[term] == nil {
		if s.byTerm[term], err = s.in.archive.Candidates(ctx, spelled); err != nil {
			return false, err
		}
	}
	return s.byTerm[term].Has(ctx, id)
}
