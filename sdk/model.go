package sdk

import (
	"context"
	"encoding/json"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// Message is one message of a prompt or a reply.
type Message struct {
	// Role is system, user, assistant or tool.
	Role, Text string
	// ToolCalls are the calls that an assistant's message asks for.
	ToolCalls []ToolCall
	// ToolCallID is the call that a tool's message answers.
	ToolCallID string
}

// ModelCall is a request to a model.
type ModelCall struct {
	Provider, Model string
	Messages        []Message
	MaxTokens       int64
}

// Reply is what a model answered. After a failure it holds whatever is known, such as Usage.
type Reply struct {
	// Model is the one that answered, if the provider said.
	Model     string
	Text      string
	ToolCalls []ToolCall
	// FinishReason is stop, length, tool_call or the provider's own word.
	FinishReason string
	Usage        Usage
	// CostUSD is nil to have lenscol price the call from its table.
	CostUSD *float64
}

// Usage counts tokens. Input includes both cache counts, and Output includes Reasoning.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning int64
}

// ModelSpan is an open model call.
type ModelSpan struct{ Span }

// StartModelCall starts a call to a model.
func (r *Recorder) StartModelCall(ctx context.Context, call ModelCall, options ...trace.SpanStartOption) (context.Context, ModelSpan) {
	var own attributes
	name := own.operation("chat", call.Model)
	own.text("gen_ai.provider.name", call.Provider)
	own.text("gen_ai.request.model", call.Model)
	own.count("gen_ai.request.max_tokens", call.MaxTokens)
	ctx, span := r.start(ctx, name, own, append([]trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}, options...))
	if span.captures && len(call.Messages) > 0 {
		prompt := make([]wireMessage, len(call.Messages))
		for i, message := range call.Messages {
			prompt[i] = wireMessage{Role: message.Role, Parts: partsOf(message)}
		}
		span.setContent("gen_ai.input.messages", encode(prompt))
	}
	return ctx, ModelSpan{span}
}

// End ends the call, as failed if err is not nil.
func (s ModelSpan) End(reply Reply, err error) {
	var last attributes
	last.text("gen_ai.response.model", reply.Model)
	last.count("gen_ai.usage.input_tokens", reply.Usage.Input)
	last.count("gen_ai.usage.output_tokens", reply.Usage.Output)
	last.count("gen_ai.usage.cache_read.input_tokens", reply.Usage.CacheRead)
	last.count("gen_ai.usage.cache_creation.input_tokens", reply.Usage.CacheWrite)
	last.count("gen_ai.usage.reasoning.output_tokens", reply.Usage.Reasoning)
	last.number("gen_ai.usage.cost", reply.CostUSD)
	if reply.FinishReason != "" {
		last = append(last, attribute.StringSlice("gen_ai.response.finish_reasons", []string{reply.FinishReason}))
	}
	if s.captures && (reply.Text != "" || len(reply.ToolCalls) > 0) {
		parts := partsOf(Message{Text: reply.Text, ToolCalls: reply.ToolCalls})
		last.text("gen_ai.output.messages", encode([]wireMessage{{Role: "assistant", Parts: parts, FinishReason: reply.FinishReason}}))
	}
	s.end(last, err)
}

// wireMessage and wirePart are the GenAI conventions' form of a message.
type wireMessage struct {
	Role         string     `json:"role"`
	Parts        []wirePart `json:"parts"`
	FinishReason string     `json:"finish_reason,omitempty"`
}

type wirePart struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Response  any    `json:"response,omitempty"`
}

func partsOf(message Message) []wirePart {
	if message.ToolCallID != "" {
		return []wirePart{{Type: "tool_call_response", ID: message.ToolCallID, Response: message.Text}}
	}
	parts := make([]wirePart, 0, 1+len(message.ToolCalls))
	if message.Text != "" {
		parts = append(parts, wirePart{Type: "text", Content: message.Text})
	}
	for _, call := range message.ToolCalls {
		part := wirePart{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: call.Arguments}
		if json.Valid([]byte(call.Arguments)) {
			part.Arguments = json.RawMessage(call.Arguments)
		}
		parts = append(parts, part)
	}
	return parts
}
