package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Depth is how much of a turn is read. Each takes in those before it.
type Depth int

// The depths.
const (
	ToSummary Depth = iota
	ToAnswer
	ToMessages
	ToDocuments
)

// Subject is a turn, or a session, as a check reads it. A session has its first question and its last answer.
type Subject struct {
	TurnItem
	conversation.Gist
	// Messages are those that are new in it, and Missing says why there are not all of them.
	Messages []conversation.Message
	Missing  dialect.Availability
	// Documents are the texts that it retrieved.
	Documents []string
	// Private says that the router was told to keep it from external backends.
	Private bool
	// Demo says that lenscol made it up. Both are known only at the depth ToDocuments.
	Demo bool
}

// EachMatch visits the summaries of the turns that match, newest first, until visit returns false.
func (in *Instance) EachMatch(ctx context.Context, f Filter, visit func(*catalog.Entry) bool) error {
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return err
	}
	return s.each(ctx, Newest, nil, func(t found) bool { return visit(t.Entry) })
}

// Matches says which of some turns match.
func (in *Instance) Matches(ctx context.Context, f Filter, turns []*catalog.Entry) ([]bool, error) {
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return nil, err
	}
	s.where.Among = make([]catalog.Ref, len(turns))
	for i, e := range turns {
		s.where.Among[i] = e.Ref()
	}
	slices.SortFunc(s.where.Among, catalog.Ref.Compare)
	matching := map[otlp.TraceID]bool{}
	err = s.each(ctx, Oldest, nil, func(t found) bool {
		matching[t.ID] = true
		return true
	})
	matches := make([]bool, len(turns))
	for i, e := range turns {
		matches[i] = matching[e.ID]
	}
	return matches, err
}

// Item describes a turn by its summary.
func (in *Instance) Item(e *catalog.Entry) TurnItem { return in.item(e) }

// Subject reads a turn whose summary is at hand.
func (in *Instance) Subject(ctx context.Context, e *catalog.Entry, depth Depth) (s *Subject, err error) {
	if s = new(Subject); depth > ToSummary {
		if s, err = in.ReadSubject(ctx, e.ID, depth, 0); err != nil {
			return nil, err
		}
	}
	s.TurnItem = in.item(e)
	return s, nil
}

// ReadSubject reads a turn, without the messages of spans that began before a time in Unix nanoseconds. It goes
// past the caches, which a pass over every turn would only empty.
func (in *Instance) ReadSubject(ctx context.Context, id otlp.TraceID, depth Depth, since int64) (*Subject, error) {
	t, _, err := in.skim(ctx, id)
	if err != nil {
		return nil, err
	}
	s := &Subject{TurnItem: in.item(&catalog.Entry{Summary: t.Summary})}
	if depth == ToAnswer {
		s.Gist, err = conversation.GistOf(t)
	} else if depth > ToAnswer {
		err = s.read(t, depth, since, func(func(*conversation.Transcript, error) bool) {})
	}
	return s, publicError(err)
}

func (s *Subject) read(t *turn.Turn, depth Depth, since int64, earlier iter.Seq2[*conversation.Transcript, error]) error {
	transcript, err := conversation.Read(t)
	if err != nil {
		return err
	}
	messages, err := transcript.Messages(earlier)
	if err != nil {
		return err
	}
	stale := map[otlp.SpanID]bool{}
	for _, span := range t.Spans {
		if span.Start < since {
			stale[span.ID] = true
		} else if depth == ToDocuments && (span.Retrieval != nil || span.Parent == nil || span.Facts.Op == dialect.OpAgent || conversation.IsCall(span)) {
			if err := s.open(span); err != nil {
				return err
			}
		}
	}
	s.Messages = append(s.Messages, slices.DeleteFunc(messages, func(m conversation.Message) bool { return stale[m.SpanID] })...)
	if s.Answer, s.Missing = transcript.Answer, cmp.Or(s.Missing, transcript.Missing); s.Question.Text == "" {
		s.Question = transcript.Question
	}
	return nil
}

func (s *Subject) open(span *turn.Span) error {
	content, err := span.Open()
	if err != nil {
		return err
	}
	s.Private, s.Demo = s.Private || dialect.IsPrivate(content.Record), s.Demo || dialect.IsDemo(content.Record)
	for _, document := range documentsIn(span, content) {
		if document.Text.Text != "" {
			s.Documents = append(s.Documents, document.Text.Text)
		}
	}
	return nil
}

// SessionSubject reads a session's turns, of which there must be some, as one.
func (in *Instance) SessionSubject(ctx context.Context, turns []catalog.Entry, depth Depth) (*Subject, error) {
	whole := turns[len(turns)-1]
	whole.Start, whole.Tokens, whole.Charges, whole.Models, whole.Tools = turns[0].Start, turn.Tokens{}, nil, nil, nil
	s := new(Subject)
	for i := range turns {
		e := &turns[i]
		whole.Charges, whole.Models, whole.Tools = append(whole.Charges, e.Charges...), append(whole.Models, e.Models...), append(whole.Tools, e.Tools...)
		whole.Tokens.Input, whole.Tokens.Output = whole.Tokens.Input+e.Tokens.Input, whole.Tokens.Output+e.Tokens.Output
		if whole.Findings |= e.Findings; depth == ToSummary || e.Plain {
			continue
		}
		t, _, err := in.skim(ctx, e.ID)
		if err == nil {
			err = s.read(t, depth, 0, func(yield func(*conversation.Transcript, error) bool) {
				for _, before := range turnsResentBy(turns, i) {
					if earlier, err := in.transcript(ctx, turns[before].ID); !unreadable(err) && !yield(earlier, err) {
						return
					}
				}
			})
		}
		if err != nil {
			return nil, publicError(err)
		}
	}
	s.TurnItem = in.item(&whole)
	return s, nil
}
