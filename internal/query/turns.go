package query

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

var (
	errNoTurn = fmt.Errorf("the turn was %w", ErrNotFound)
	errNoSpan = fmt.Errorf("the span was %w in this turn", ErrNotFound)
)

// publicError gives the failures of loading a turn the names that doors know.
func publicError(err error) error {
	switch {
	case errors.Is(err, archive.ErrNotFound):
		return errNoTurn
	case errors.Is(err, turn.ErrMismatch):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case errors.Is(err, lens.ErrNoRetrieverCall):
		return fmt.Errorf("the Context Retriever call was %w in this turn", ErrNotFound)
	}
	return err
}

func parseTurnID(parameter, text string) (otlp.TraceID, error) {
	id, ok := otlp.ParseTraceID(strings.TrimSpace(text))
	if !ok {
		return id, invalid(parameter, "must be 32 hex digits")
	}
	return id, nil
}

func parseSpanID(parameter, text string) (otlp.SpanID, error) {
	id, ok := otlp.ParseSpanID(strings.TrimSpace(text))
	if !ok {
		return id, invalid(parameter, "must be 16 hex digits")
	}
	return id, nil
}

// assembled is a turn whose bodies have been hashed, which is the costly part of reading it.
type assembled struct {
	*turn.Turn
	version uint64
	view    *lens.View
}

// About how much memory a span, and a document that it fetched, take in an assembled turn.
const (
	spanBytes     = 1500
	documentBytes = 600
)

func (in *Instance) assemble(ctx context.Context, turnID string) (*assembled, error) {
	id, err := parseTurnID("turnId", turnID)
	if err != nil {
		return nil, err
	}
	key := turnKey{in.id, id}
	if cached, ok := in.service.turns.Get(key); ok {
		versions, err := in.archive.Versions(ctx, id)
		if err != nil || versions[0] == cached.version {
			return cached, err
		}
		in.service.turns.Remove(key)
	}
	reading, done := context.WithCancel(ctx)
	defer done()
	stored, err := in.archive.WholeTurn(reading, id)
	if err != nil {
		return nil, publicError(err)
	}
	a, scope := &assembled{version: stored.Version}, &requestScope{ctx}
	if a.Turn, err = turn.Assemble(id, scope.untilDone(stored.Records), stored.Twins...); err != nil {
		return nil, publicError(err)
	}
	scope.ctx = context.Background() // the cache gives the turn to other requests
	a.view = lens.NewView(a.Turn)
	size := stored.Bytes + (1+len(a.Spans))*spanBytes
	for _, r := range a.Retrievals {
		size += len(r.Candidates) * documentBytes
	}
	in.service.turns.Put(key, a, size)
	return a, nil
}

// skim reads a turn's tree without hashing, for one goroutine that goes on to open its spans.
func (in *Instance) skim(ctx context.Context, id otlp.TraceID) (t *turn.Turn, version uint64, err error) {
	stored, err := in.archive.Turn(ctx, id)
	if err != nil {
		return nil, 0, publicError(err)
	}
	t, err = turn.Skim(id, turn.Hold((&requestScope{ctx}).untilDone(stored.Records)), stored.Twins...)
	return t, stored.Version, publicError(err)
}

// unreadable reports a turn that has gone or is damaged, which costs a list only that turn.
func unreadable(err error) bool {
	return errors.Is(publicError(err), ErrNotFound) || errors.Is(err, ErrDamaged)
}

// lostBy says what an unreadable turn's content is shown as.
func lostBy(err error) dialect.Availability {
	if errors.Is(err, ErrDamaged) {
		return dialect.Damaged
	}
	return dialect.Expired
}

// Turn returns a turn as the Lens API has it. Callers share its slices, and must not change them.
func (in *Instance) Turn(ctx context.Context, turnID string) (lens.Turn, error) {
	a, err := in.assemble(ctx, turnID)
	if err != nil {
		return lens.Turn{}, err
	}
	summary, err := in.scored(ctx, a.Turn)
	t := a.view.Turn
	t.Feedback = summary.Feedback
	return t, err
}

// Content returns a body that the turn refers to. For any other hash it says that the body has expired.
func (in *Instance) Content(ctx context.Context, turnID, hash string) (lens.Content, error) {
	a, err := in.assemble(ctx, turnID)
	if err != nil {
		return lens.Content{}, err
	}
	content, err := a.view.Content(hash)
	return content, publicError(err)
}

// RetrieverResult classifies the result of one of the turn's Context Retriever calls.
func (in *Instance) RetrieverResult(ctx context.Context, turnID, spanID string) (lens.RetrieverResult, error) {
	a, err := in.assemble(ctx, turnID)
	if err != nil {
		return lens.RetrieverResult{}, err
	}
	result, err := a.view.RetrieverResult(spanID)
	return result, publicError(err)
}
