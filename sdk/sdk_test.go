package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/lenscol/lenscol/sdk"
)

// What lenscol makes of these spans is tested on the built binary, in e2e.

func record() (*sdk.Recorder, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	return sdk.New(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))), spans
}

func valueOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	if value, ok := set.Value(key); ok {
		return value.String()
	}
	return ""
}

// everything puts text in each place that takes content.
func everything(ctx context.Context, r *sdk.Recorder, text func() string) {
	ctx, turn := r.StartTurn(ctx, sdk.Turn{Agent: "a", Session: "s"})
	_, model := r.StartModelCall(ctx, sdk.ModelCall{Model: "m", Messages: []sdk.Message{{Role: "user", Text: text()}, {Role: "tool", ToolCallID: "1", Text: text()}}})
	model.End(sdk.Reply{Text: text(), ToolCalls: []sdk.ToolCall{{Name: "t", Arguments: text()}}, Usage: sdk.Usage{Input: 3}}, nil)
	_, tool := r.StartToolCall(ctx, sdk.ToolCall{Name: "t", Arguments: text()})
	tool.End(text(), errors.New(text()))
	_, retrieval := r.StartRetrieval(ctx, sdk.Retrieval{Source: "notes", Query: text()})
	retrieval.Describe(sdk.MemorySummary{Text: text()})
	document := sdk.Document{ID: "d", Text: text(), Playbook: sdk.PlaybookEntry{Snapshot: text(), EntryKey: text()}, Memory: sdk.MemoryEntry{Snapshot: text()}}
	retrieval.End([]sdk.Document{document}, nil)
	r.DeclareUsed(ctx, document)
	_, call := r.StartComponentCall(ctx, sdk.ComponentCall{Component: sdk.AgentMemory, Operation: "add"}, text())
	call.End(nil)
	_, served := r.StartComponentTool(ctx, sdk.ComponentTool{Component: sdk.ContextRetriever, Name: "find", Arguments: text()})
	served.End(text(), nil)
	turn.AddFeedback(sdk.Feedback{Name: "helpful", Value: new(1.0), Comment: text()})
	turn.End(nil)
}

func TestContentIsRecordedUnlessLeftOut(t *testing.T) {
	for captured, ctx := range map[bool]context.Context{true: t.Context(), false: sdk.WithoutContent(t.Context())} {
		r, spans := record()
		var texts []string
		everything(ctx, r, func() string {
			texts = append(texts, fmt.Sprintf("<private-%d>", len(texts)))
			return texts[len(texts)-1]
		})
		recorded := fmt.Sprintf("%+v", tracetest.SpanStubsFromReadOnlySpans(spans.Ended()))
		for _, text := range texts {
			require.Equal(t, captured, strings.Contains(recorded, text), text)
		}
	}
}

func TestTurnIsItsOwnTraceAndStepIsNot(t *testing.T) {
	r, spans := record()
	ctx, request := r.StartStep(t.Context(), "request")
	_, guest := r.StartStep(ctx, "guest")
	guest.End(nil)
	inTurn, turn := r.StartTurn(ctx, sdk.Turn{Session: "s"})
	_, step := r.StartStep(inTurn, "step")
	step.End(nil)
	turn.End(nil)

	ended := spans.Ended()
	require.Equal(t, request.SpanContext().TraceID(), ended[0].SpanContext().TraceID())
	require.Empty(t, ended[0].Attributes())
	require.Equal(t, "s", valueOf(ended[1], "gen_ai.conversation.id"))
	require.NotEqual(t, request.SpanContext().TraceID(), turn.SpanContext().TraceID())
	require.Equal(t, request.SpanContext(), ended[2].Links()[0].SpanContext)
}

func TestErrorGivesOutcomeAndType(t *testing.T) {
	for _, c := range []struct {
		err                error
		outcome, errorType string
	}{
		{nil, "completed", ""},
		{fmt.Errorf("call: %w", context.DeadlineExceeded), "timeout", "timeout"},
		{context.Canceled, "abandoned", "cancelled"},
		{fmt.Errorf("read: %w", &fs.PathError{}), "failed", "*fs.PathError"},
	} {
		r, spans := record()
		_, turn := r.StartTurn(sdk.WithoutContent(t.Context()), sdk.Turn{})
		turn.End(c.err)
		require.Equal(t, c.outcome, valueOf(spans.Ended()[0], "iris.turn.outcome"))
		require.Equal(t, c.errorType, valueOf(spans.Ended()[0], "error.type"))
	}
}

func TestScoreThatIsNoNumberCostsOnlyItself(t *testing.T) {
	r, spans := record()
	_, retrieval := r.StartRetrieval(t.Context(), sdk.Retrieval{})
	retrieval.End([]sdk.Document{{ID: "a", Score: new(math.NaN())}, {ID: "b", Score: new(0.0)}}, nil)
	require.JSONEq(t, `[{"id":"a"},{"id":"b","score":0}]`, valueOf(spans.Ended()[0], "iris.retrieval.documents"))
}

func TestConnectRefusesAnEndpointThatIsNoURL(t *testing.T) {
	_, _, err := sdk.Connect(t.Context(), sdk.Config{Endpoint: "localhost:4318"})
	require.ErrorContains(t, err, "is not a URL like http://127.0.0.1:4318")
}

func BenchmarkTurn(b *testing.B) {
	r := sdk.New(sdktrace.NewTracerProvider())
	prompt := []sdk.Message{{Role: "user", Text: strings.Repeat("a few words ", 100)}}
	b.ReportAllocs()
	for b.Loop() {
		ctx, turn := r.StartTurn(b.Context(), sdk.Turn{Agent: "a", Session: "s", User: "u"})
		_, model := r.StartModelCall(ctx, sdk.ModelCall{Model: "m", Messages: prompt})
		model.End(sdk.Reply{Text: "an answer", Usage: sdk.Usage{Input: 300, Output: 2}}, nil)
		_, tool := r.StartToolCall(ctx, sdk.ToolCall{Name: "t", Arguments: "{}"})
		tool.End("done", nil)
		turn.End(nil)
	}
}
