package query

import (
	"context"
	"iter"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// reading is the texts of one turn that hold any term, less what it resends word for word from the turn before.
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

// readTurn finds the terms in a turn, which follows the earlier ones of its session. If enough is
// set, it stops once each term is certain to be new.
func (s *textSearch) readTurn(ctx context.Context, id otlp.TraceID, earlier []catalog.Ref, enough bool) (*reading, error) {
	if r := s.read[id]; r != nil {
		return r, nil
	}
	t, err := s.in.archive.Turn(ctx, id)
	if err != nil {
		return nil, err
	}
	var reader bodyReader
	if len(earlier) > 0 {
		if err := s.follow(ctx, &reader, earlier[len(earlier)-1].ID); err != nil && !unreadable(err) {
			return nil, err
		}
	}
	r := &reading{make([][]sighting, len(s.query)), map[uint64]bool{}}
	for span, err := range s.spansToRead(ctx, t) {
		if err != nil {
			return nil, err
		}
		bodies, err := reader.read(span)
		if err != nil {
			return nil, err
		}
		for _, body := range bodies {
			if s.mayBeIn(body) {
				s.readBody(r, span, body.Body)
			}
		}
		if enough && !slices.ContainsFunc(r.sightings, func(all []sighting) bool { return !settled(all) }) {
			return r, nil
		}
	}
	if len(s.read) == readingsKept {
		clear(s.read)
	}
	s.read[id] = r
	return r, nil
}

// settled reports that a term has a certain sighting, which is its last: nothing after it can matter.
func settled(all []sighting) bool { return len(all) > 0 && all[len(all)-1].certain }

// follow gives the reader the last prompt of a turn, if that is among its last few records.
func (s *textSearch) follow(ctx context.Context, reader *bodyReader, id otlp.TraceID) error {
	t, err := s.in.archive.Turn(ctx, id)
	if err != nil {
		return err
	}
	for _, stored := range slices.Backward(t.Records[max(0, len(t.Records)-recordsAtOnce):]) {
		record, err := stored.Load()
		if err != nil {
			return err
		}
		if facts := dialect.Extract(record); facts.Op == dialect.OpModel && facts.HasPrompt && facts.Signal == otlp.Traces {
			reader.follow(dialect.Open(record))
			break
		}
	}
	return nil
}

// recordsAtOnce is how many records are loaded before they are read. A search often stops at the first few.
const recordsAtOnce = 6

// spansToRead yields the spans that may hold a term. A turn with log records to join is read whole.
func (s *textSearch) spansToRead(ctx context.Context, t *archive.Turn) iter.Seq2[*turn.Span, error] {
	return func(yield func(*turn.Span, error) bool) {
		for rest := t.Records; len(rest) > 0; {
			var some []turn.Stored
			var err error
			if s.candidates == nil || t.HasLogs {
				some, rest = rest, nil
			}
			for ; len(rest) > 0 && len(some) < recordsAtOnce && err == nil; rest = rest[1:] {
				var uses bool
				if uses, err = s.candidates.Uses(ctx, rest[0]); uses {
					some = append(some, rest[0])
				}
			}
			var part *turn.Turn
			if err == nil {
				part, err = turn.Skim(t.ID, turn.Hold(some))
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, span := range part.Spans {
				if !yield(span, nil) {
					return
				}
			}
		}
	}
}

// phraseReach is how far before the first changed byte of a prompt a term may start.
const phraseReach = 2048

// mayBeIn looks for all the words of some term in a body, without parsing it. It ignores their order,
// since the escapes between them can read as words.
func (s *textSearch) mayBeIn(body freshBody) bool {
	missing := s.query.Words()
	words.Each(body.Text[max(0, body.shared-phraseReach):], func(word words.Word) {
		if i := slices.Index(missing, word.Hash); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		}
	})
	return slices.ContainsFunc(s.query, func(term words.Term) bool {
		return !slices.ContainsFunc(term, func(word uint64) bool { return slices.Contains(missing, word) })
	})
}

func (s *textSearch) readBody(r *reading, span *turn.Span, body dialect.Body) {
	if body.Kind == kindError {
		s.readText(r, body.Text, true, Hit{SpanID: span.ID.String(), Kind: body.Kind})
		return
	}
	messages := body.Messages()
	asked := conversation.Asked(messages)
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
		if all := r.sightings[term]; !settled(all) && (certain || !r.held[digest]) {
			r.sightings[term] = append(all, sighting{digest, certain, validText(text[match.Start:match.End]), hit.showing(text, match, s.query)})
		}
	}
	if digest != 0 {
		r.held[digest] = true
	}
}
