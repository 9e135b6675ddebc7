package sdk

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"
)

// Turn says whose turn it is. Any member may be empty.
type Turn struct {
	Agent, Session, Thread, User string
}

// Outcome is how a turn ended.
type Outcome string

// The outcomes of a turn.
const (
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
	Abandoned Outcome = "abandoned"
	Refused   Outcome = "refused"
	Timeout   Outcome = "timeout"
)

type identityKey struct{}

// TurnSpan is an open turn.
type TurnSpan struct{ Span }

// StartTurn starts a turn. A turn is a trace of its own, linked to any span that ctx holds.
func (r *Recorder) StartTurn(ctx context.Context, turn Turn, options ...trace.SpanStartOption) (context.Context, TurnSpan) {
	var identity, own attributes
	identity.text("gen_ai.agent.name", turn.Agent)
	identity.text("gen_ai.conversation.id", turn.Session)
	identity.text("iris.thread.id", turn.Thread)
	identity.text("user.id", turn.User)
	root := []trace.SpanStartOption{trace.WithNewRoot()}
	if around := trace.SpanContextFromContext(ctx); around.IsValid() {
		root = append(root, trace.WithLinks(trace.Link{SpanContext: around}))
	}
	name := own.operation("invoke_agent", turn.Agent)
	ctx, span := r.start(context.WithValue(ctx, identityKey{}, identity), name, own, append(root, options...))
	return ctx, TurnSpan{span}
}

// End ends the turn: Completed without an error, Timeout past a deadline, Abandoned when cancelled,
// and otherwise Failed.
func (s TurnSpan) End(err error) {
	switch {
	case err == nil:
		s.EndAs(Completed, nil)
	case errors.Is(err, context.DeadlineExceeded):
		s.EndAs(Timeout, err)
	case errors.Is(err, context.Canceled):
		s.EndAs(Abandoned, err)
	default:
		s.EndAs(Failed, err)
	}
}

// EndAs ends the turn with an outcome of the caller's choice. err may be nil.
func (s TurnSpan) EndAs(outcome Outcome, err error) {
	var last attributes
	last.text("iris.turn.outcome", string(outcome))
	s.end(last, err)
}

// Feedback is a score, a label or both, under a name such as "helpful".
type Feedback struct {
	Name    string
	Value   *float64
	Label   string
	Comment string
}

// AddFeedback judges the span's turn. The span must still be open: later feedback goes to the HTTP API.
func (s Span) AddFeedback(feedback Feedback) {
	var event attributes
	event.text("gen_ai.evaluation.name", feedback.Name)
	event.number("gen_ai.evaluation.score.value", feedback.Value)
	event.text("gen_ai.evaluation.score.label", feedback.Label)
	if s.captures {
		event.text("gen_ai.evaluation.explanation", feedback.Comment)
	}
	s.span.AddEvent("gen_ai.evaluation.result", trace.WithAttributes(event...))
}
