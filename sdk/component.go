package sdk

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"
)

// Component is one of the Iris services that the Lens API knows.
type Component string

// The components.
const (
	AgentMemory      Component = "agent_memory"
	Playbook         Component = "playbook"
	ContextRetriever Component = "context_retriever"
	ContextGateway   Component = "context_gateway"
)

// ComponentCall is a call to a component.
type ComponentCall struct {
	Component Component
	// Operation is the component's own name for it: an SDK method or an MCP tool.
	Operation string
	// ResourceID is the memory store or playbook that it addresses.
	ResourceID string
}

func (c ComponentCall) attributes() attributes {
	var own attributes
	own.text("iris.component.name", string(c.Component))
	own.text("iris.component.operation", c.Operation)
	own.text("iris.component.resource.id", c.ResourceID)
	return own
}

// ComponentSpan is an open call to a component.
type ComponentSpan struct{ Span }

// StartComponentCall starts a call that fetches no candidates. It is one of the turn's component
// operations, unless it is described as a ResourceRead or by a PlaybookDetails with an Action.
func (r *Recorder) StartComponentCall(ctx context.Context, call ComponentCall, input string, options ...trace.SpanStartOption) (context.Context, ComponentSpan) {
	ctx, span := r.start(ctx, string(call.Component)+" "+call.Operation, call.attributes(), options)
	span.setContent("iris.component.input", input)
	return ctx, ComponentSpan{span}
}

// End ends the call: as cancelled or failed if err is not nil.
func (s ComponentSpan) End(err error) {
	var last attributes
	last.text("iris.component.outcome", callOutcome(err))
	s.end(last, err)
}

// ComponentTool is a call to a tool that a component serves over MCP.
type ComponentTool struct {
	Component              Component
	Name, Title, Arguments string
}

// ComponentToolSpan is an open call to a component's tool.
type ComponentToolSpan struct{ Span }

// StartComponentTool starts a call to a component's tool. Context Retriever calls are grouped under
// the StartToolCall span above them.
func (r *Recorder) StartComponentTool(ctx context.Context, tool ComponentTool, options ...trace.SpanStartOption) (context.Context, ComponentToolSpan) {
	own := ComponentCall{Component: tool.Component, Operation: tool.Name}.attributes()
	own.text("gen_ai.tool.name", tool.Name)
	own.text("iris.tool.title", tool.Title)
	ctx, span := r.start(ctx, "iris.lens.tool", own, options)
	span.setContent("gen_ai.tool.call.arguments", tool.Arguments)
	return ctx, ComponentToolSpan{span}
}

// End ends the call with the tool's result, or as cancelled or failed if err is not nil.
func (s ComponentToolSpan) End(result string, err error) {
	var last attributes
	last.text("iris.tool.outcome", callOutcome(err))
	s.setContent("gen_ai.tool.call.result", result)
	s.end(last, err)
}

func callOutcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	default:
		return "failed"
	}
}
