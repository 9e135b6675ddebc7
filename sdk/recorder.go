// Package sdk records what a Go agent does as OpenTelemetry spans that lenscol reads in full: turns,
// model calls, tool calls, retrievals, feedback and calls to Iris components.
//
// It writes the OpenTelemetry GenAI attributes wherever one exists, so other backends can read them too.
package sdk

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

const scopeName = "github.com/lenscol/lenscol/sdk"

// Recorder starts spans. It is safe for concurrent use.
type Recorder struct {
	tracer trace.Tracer
}

// New records through a provider that the caller owns. Connect sets one up instead.
func New(provider trace.TracerProvider) *Recorder {
	return &Recorder{tracer: provider.Tracer(scopeName)}
}

type withoutContentKey struct{}

// WithoutContent keeps prompts, completions, tool data, documents, comments and error messages out of
// the spans started from the returned context. Counts, ids and timings are still recorded.
func WithoutContent(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutContentKey{}, true)
}

// Span is what all open spans have in common.
type Span struct {
	span     trace.Span
	captures bool
}

// SetAttributes adds the caller's own attributes.
func (s Span) SetAttributes(attributes ...attribute.KeyValue) {
	s.span.SetAttributes(attributes...)
}

// SpanContext holds the span's id and its trace id, which is the id of its turn.
func (s Span) SpanContext() trace.SpanContext {
	return s.span.SpanContext()
}

// Step is an open span of the caller's own, which groups the spans started from its context.
type Step struct{ Span }

// StartStep starts a span with no meaning beyond its name. Under another process's span it joins that
// turn, and names no session or agent.
func (r *Recorder) StartStep(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, Step) {
	ctx, span := r.start(ctx, name, nil, options)
	return ctx, Step{span}
}

// End ends the step, as failed if err is not nil.
func (s Step) End(err error) {
	s.end(nil, err)
}

func (r *Recorder) start(ctx context.Context, name string, own attributes, options []trace.SpanStartOption) (context.Context, Span) {
	// Every span names its turn's session, so that a turn is listed there before its root has ended.
	identity, _ := ctx.Value(identityKey{}).(attributes)
	options = append([]trace.SpanStartOption{trace.WithAttributes(append(own, identity...)...)}, options...)
	ctx, span := r.tracer.Start(ctx, name, options...)
	return ctx, Span{span: span, captures: span.IsRecording() && ctx.Value(withoutContentKey{}) == nil}
}

func (s Span) setContent(key, text string) {
	if s.captures && text != "" {
		s.span.SetAttributes(attribute.String(key, text))
	}
}

func (s Span) end(last attributes, err error) {
	if err != nil {
		last.text("error.type", errorType(err))
		description := ""
		if s.captures {
			description = err.Error()
		}
		s.span.SetStatus(codes.Error, description)
	}
	s.span.SetAttributes(last...)
	s.span.End()
}

// errorType names an error's class, which unlike its message holds no user's text. An error chooses
// its own with an ErrorType method.
func errorType(err error) string {
	var named interface{ ErrorType() string }
	switch {
	case errors.As(err, &named):
		return named.ErrorType()
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		err = cause
	}
	return fmt.Sprintf("%T", err)
}
