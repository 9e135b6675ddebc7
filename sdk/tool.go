package sdk

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// ToolCall is a call to one of the agent's tools.
type ToolCall struct {
	ID, Name, Description string
	// Arguments is usually JSON.
	Arguments string
}

// ToolSpan is an open tool call.
type ToolSpan struct{ Span }

// StartToolCall starts a call to a tool.
func (r *Recorder) StartToolCall(ctx context.Context, call ToolCall, options ...trace.SpanStartOption) (context.Context, ToolSpan) {
	var own attributes
	name := own.operation("execute_tool", call.Name)
	own.text("gen_ai.tool.name", call.Name)
	own.text("gen_ai.tool.call.id", call.ID)
	own.text("gen_ai.tool.description", call.Description)
	ctx, span := r.start(ctx, name, own, options)
	span.setContent("gen_ai.tool.call.arguments", call.Arguments)
	return ctx, ToolSpan{span}
}

// End ends the call, as failed if err is not nil.
func (s ToolSpan) End(result string, err error) {
	s.setContent("gen_ai.tool.call.result", result)
	s.end(nil, err)
}
