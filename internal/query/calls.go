package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// call is a span of an assembled turn, opened.
type call struct {
	turn    *assembled
	index   int
	content *dialect.Content
	// transcript is set where the call stands for its whole turn.
	transcript *conversation.Transcript
}

func openCall(t *assembled, index int) (*call, error) {
	content, err := t.Spans[index].Open()
	return &call{turn: t, index: index, content: content}, publicError(err)
}

func (c *call) span() *turn.Span { return c.turn.Spans[c.index] }

func hasPrompt(s *turn.Span) bool {
	_, ok := availabilityOf(s, dialect.KindPrompt)
	return ok
}

// lastCall opens the last model call with a prompt among a turn's first spans. It returns nil if there is none.
func lastCall(t *assembled, spans int) (*call, error) {
	for i, s := range slices.Backward(t.Spans[:spans]) {
		if conversation.IsCall(s) && hasPrompt(s) {
			return openCall(t, i)
		}
	}
	return nil, nil
}

// finalCall opens what stands for a whole turn: the call that gave its answer, or else its first span with a prompt.
// It returns nil if there is none.
func (in *Instance) finalCall(ctx context.Context, t *assembled) (*call, error) {
	transcript, err := in.transcript(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	i := finalSpan(t.Turn, transcript)
	if i < 0 {
		return nil, nil
	}
	c, err := openCall(t, i)
	c.transcript = transcript
	return c, err
}

func finalSpan(t *turn.Turn, transcript *conversation.Transcript) int {
	return slices.IndexFunc(t.Spans, func(s *turn.Span) bool {
		return s.ID == transcript.FinalCall || transcript.FinalCall.IsZero() && s.HasPrompt
	})
}

// messages returns the call's prompt and, if it stands for its turn, the answer.
func (c *call) messages() []dialect.Message {
	if c.transcript == nil {
		return c.content.Prompt()
	}
	return c.transcript.FinalMessages(c.content)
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
		if conversation.IsCall(s) && hasPrompt(s) && agentAbove(s) == agent {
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
		return in.finalCall(ctx, before)
	}
	return nil, err
}
