package lens

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// ErrNoRetrieverCall reports that a span is not one of the turn's Context Retriever calls.
var ErrNoRetrieverCall = errors.New("the turn has no Context Retriever call with that span id")

func isRetrieverCall(span *turn.Span) bool {
	return span.Members.Call(span.Facts.Op) == dialect.CallTool && callOf(span).component == ComponentCONTEXTRETRIEVER
}

// retrieverSteps groups Context Retriever calls by the nearest tool span above them that is no component's.
func retrieverSteps(t *turn.Turn) []RetrieverStep {
	steps := []RetrieverStep{}
	if !slices.ContainsFunc(t.Spans, isRetrieverCall) {
		return steps
	}
	toolAbove := make(map[*turn.Span]*turn.Span, len(t.Spans))
	for queue := slices.Clone(t.Top); len(queue) > 0; queue = append(queue[1:], queue[0].Children...) {
		span, tool := queue[0], toolAbove[queue[0]]
		if span.Facts.Op == dialect.OpTool && callOf(span).component == "" {
			tool = span
		}
		for _, child := range span.Children {
			toolAbove[child] = tool
		}
	}
	calls := map[*turn.Span][]RetrieverCall{}
	for _, span := range t.Spans {
		if isRetrieverCall(span) {
			calls[toolAbove[span]] = append(calls[toolAbove[span]], callOf(span).retrieverCall())
		}
	}
	for _, span := range t.Spans {
		if c := callOf(span); calls[span] != nil {
			steps = append(steps, RetrieverStep{
				SpanID: span.ID.String(), ToolName: span.Facts.Name, ToolCallID: c.text(dialect.GroupTool, "toolCallId"),
				Description: c.text(dialect.GroupTool, "description"), Framework: cmp.Or(c.text(dialect.GroupTool, "framework"), span.Scope),
				Operations: calls[span],
			})
		}
	}
	return steps
}

func (c call) retrieverCall() RetrieverCall {
	made := RetrieverCall{SpanID: c.ID.String(), ToolName: c.toolName(), Outcome: c.outcome(), CaptureState: c.captureState(), Content: contentOf(c.Span)}
	made.StartedAt, made.EndedAt, _ = period(c.Start, c.End)
	if made.Outcome == CallOutcomeFAILED {
		made.ErrorType = c.errorType()
	}
	return made
}

// RetrieverResult classifies the result of one of the turn's Context Retriever calls. It fails with
// ErrNoRetrieverCall, or as Content does.
func (v *View) RetrieverResult(spanID string) (RetrieverResult, error) {
	id, ok := otlp.ParseSpanID(spanID)
	i := slices.IndexFunc(v.assembled.Spans, func(span *turn.Span) bool { return span.ID == id && isRetrieverCall(span) })
	if !ok || i < 0 {
		return RetrieverResult{}, ErrNoRetrieverCall
	}
	c := callOf(v.assembled.Spans[i])
	result := RetrieverResult{
		SpanID: id.String(), Outcome: c.outcome(), CaptureState: c.captureState(), RawResult: optionalReference(refOf(c.Span, dialect.KindToolResult)),
		Availability: AvailabilityNOTCAPTURED, Classification: ClassificationUNAVAILABLE, Blocks: []RetrieverBlock{},
	}
	if result.RawResult != nil {
		result.Availability = result.RawResult.Availability
	}
	if result.Availability != AvailabilityAVAILABLE {
		return result, nil
	}
	content, err := v.Content(result.RawResult.Hash)
	if result.Availability = content.Availability; result.Availability == AvailabilityAVAILABLE {
		result.Classification, result.Blocks = classify(string(content.Body))
	}
	return result, err
}
