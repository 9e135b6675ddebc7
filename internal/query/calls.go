package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// call is a span of an assembled turn, opened.
type call struct {
	turn    *assembled
	index   int
	content *dialect.Content
}

func openCall(t *assembled, index int) (*call, error) {
	content, err := t.Spans[index].Open()
	return &call{t, index, content}, publicError(err)
}

func (c *call) span() *turn.Span { return c.turn.Spans[c.index] }

// isCall reports a model call that is not just a wrapper around another.
func isCall(s *turn.Span) bool {
	return s.Facts.Op == dialect.OpModel && !s.Repeats
}

func hasPrompt(s *turn.Span) bool {
	_, ok := availabilityOf(s, dialect.KindPrompt)
	return ok
}

// lastCall opens the last model call with a prompt among a turn's first spans. It returns nil if there is none.
func lastCall(t *assembled, spans int) (*call, error) {
	for i, s := range slices.Backward(t.Spans[:spans]) {
		if isCall(s) && hasPrompt(s) {
			return openCall(t, i)
		}
	}
	return nil, nil
}

// finalCall opens what stands for a whole turn: its last model call, or else its first span with a prompt.
func finalCall(t *assembled) (*call, error) {
	if c, err := lastCall(t, len(t.Spans)); c != nil || err != nil {
		return c, err
	}
	if i := slices.IndexFunc(t.Spans, hasPrompt); i >= 0 {
		return openCall(t, i)
	}
	return nil, nil
}

func (c *call) readable() bool {
	return slices.ContainsFunc(c.span().Refs, func(ref turn.Ref) bool { return ref.Kind == dialect.KindPrompt && ref.Availability.HasText() })
}

// agentAbove returns the nearest agent span that s is a step of, or nil.
func agentAbove(s *turn.Span) *turn.Span {
	for s = s.Parent; s != nil && s.Facts.Op != dialect.OpAgent; {
		s = s.Parent
	}
	return s
}

// callBefore returns the model call before c: its own agent's, or else any in its turn, or else the
// last of the turn before. It may be nil.
func (in *Instance) callBefore(ctx context.Context, c *call) (*call, error) {
	if c.span().Facts.Op != dialect.OpModel {
		return nil, nil
	}
	agent := agentAbove(c.span())
	for i, s := range slices.Backward(c.turn.Spans[:c.index]) {
		if isCall(s) && hasPrompt(s) && agentAbove(s) == agent {
			return openCall(c.turn, i)
		}
	}
	if before, err := lastCall(c.turn, c.index); before != nil || err != nil {
		return before, err
	}
	return in.callInTurnBefore(ctx, c.turn)
}

// callInTurnBefore returns the final call of the turn before t in its thread. It may be nil.
func (in *Instance) callInTurnBefore(ctx context.Context, t *assembled) (*call, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := cat.SessionRefs(ctx, t.Session)
	if err != nil {
		return nil, err
	}
	self := slices.IndexFunc(refs, func(ref catalog.Ref) bool { return ref.ID == t.ID })
	entries, err := cat.Entries(ctx, refs[max(0, self-lookBack):max(0, self)]...)
	for _, e := range slices.Backward(entries) {
		if e == nil || !e.HasPrompt || e.Thread != t.Thread {
			continue
		}
		before, err := in.assemble(ctx, e.ID.String())
		if unreadable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		return finalCall(before)
	}
	return nil, err
}
