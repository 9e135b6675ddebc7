package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/archive"
	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/dialect"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/turn"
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

// reading is the texts of one turn that hold any term.
type reading struct {
	// sightings holds each term's, in order.
	sightings [][]sighting
	held      map[uint64]bool
}

type sighting struct {
	fingerprint uint64
	// certain says that the text is new whatever the earlier turns hold.
	certain bool
	term    string // as it is spelled here
	hit     Hit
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
	r, err := s.readTurn(ctx, e.ID, true)
	if err != nil || slices.ContainsFunc(r.sightings, func(all []sighting) bool { return all == nil }) {
		return nil, err
	}
	var hit *Hit
	for term, sightings := range slices.Backward(r.sightings) {
		if hit, err = s.firstNew(ctx, e, term, sightings); hit == nil {
			break
		}
	}
	return hit, err
}

func (s *textSearch) firstNew(ctx context.Context, e *catalog.Entry, term int, sightings []sighting) (*Hit, error) {
	if i := slices.IndexFunc(sightings, isCertain); i >= 0 {
		return &sightings[i].hit, nil
	}
	earlier, err := s.earlier(ctx, e)
	if err != nil {
		return nil, err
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
		r, err := s.readTurn(ctx, ref.ID, false)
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

func isCertain(x sighting) bool { return x.certain }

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
	// A late span may just have refiled the turn itself to an earlier place.
	if self := slices.IndexFunc(refs[:before], func(ref catalog.Ref) bool { return ref.ID == e.ID }); self >= 0 {
		before = self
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

// readTurn finds the terms in a turn. If enough is set, it stops once each is certain to be new.
func (s *textSearch) readTurn(ctx context.Context, id otlp.TraceID, enough bool) (*reading, error) {
	if r := s.read[id]; r != nil {
		return r, nil
	}
	t, _, err := s.in.skim(ctx, id)
	if err != nil {
		return nil, err
	}
	r := &reading{make([][]sighting, len(s.query)), map[uint64]bool{}}
	var reader bodyReader
	for _, span := range t.Spans {
		bodies, err := reader.read(span)
		if err != nil {
			return nil, err
		}
		for _, body := range bodies {
			if s.mayBeIn(body) {
				s.readBody(r, span, body.Body)
			}
		}
		if enough && !slices.ContainsFunc(r.sightings, func(all []sighting) bool { return len(all) == 0 || !all[len(all)-1].certain }) {
			return r, nil
		}
	}
	if len(s.read) == readingsKept {
		clear(s.read)
	}
	s.read[id] = r
	return r, nil
}

// phraseReach is how far before the first changed byte of a prompt a term may start.
const phraseReach = 2048

// mayBeIn looks at a body without parsing it.
func (s *textSearch) mayBeIn(body freshBody) bool {
	matches := s.query.Find(body.Text[max(0, body.shared-phraseReach):])
	return slices.ContainsFunc(matches, func(m words.Match) bool { return m.End != 0 })
}

func (s *textSearch) readBody(r *reading, span *turn.Span, body dialect.Body) {
	messages := body.Messages()
	asked := askedIn(messages)
	for i, m := range messages {
		certain := true
		if body.Kind == dialect.KindPrompt {
			certain = i == asked
		} else if body.Kind == dialect.KindCompletion && span.Facts.Op != dialect.OpModel {
			certain = i == len(messages)-1 // an agent's output may be its whole history
		}
		for _, part := range m.Parts {
			s.readText(r, part.Text, certain, Hit{SpanID: span.ID.String(), Kind: body.Kind, Role: m.Role})
		}
	}
}

func (s *textSearch) readText(r *reading, text string, certain bool, hit Hit) {
	var digest uint64
	for term, match := range s.query.Find(text) {
		if match.End == 0 {
			continue
		}
		if digest == 0 {
			digest = fingerprint(text)
		}
		// A term's certain sighting is its last: nothing after it can matter.
		all := r.sightings[term]
		if settled := len(all) > 0 && all[len(all)-1].certain; !settled && (certain || !r.held[digest]) {
			r.sightings[term] = append(all, sighting{digest, certain, validText(text[match.Start:match.End]), hit.showing(text, match, s.query)})
		}
	}
	if digest != 0 {
		r.held[digest] = true
	}
}
