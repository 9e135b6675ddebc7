package dialect

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// controlFlow are the exceptions by which LangGraph and Pydantic AI pause a run for a person, or hand it on.
var controlFlow = []string{"GraphInterrupt", "NodeInterrupt", "ParentCommand", "GraphBubbleUp", "ApprovalRequired", "CallDeferred"}

// interrupted reports that what a tracer took for a step's failure was its framework's control flow.
func interrupted(r *otlp.Record, v *view) bool {
	thrown := v.text(fieldErrorType)
	for _, event := range r.Events {
		if event.Name == "exception" {
			thrown = event.Attrs.Get("exception.type").Str()
		}
	}
	return slices.Contains(controlFlow, thrown[strings.LastIndexByte(thrown, '.')+1:]) ||
		hasAnyPrefix(r.StatusMessage, controlFlow) || strings.HasPrefix(r.StatusMessage, "(Interrupt(") ||
		strings.HasPrefix(r.Attrs.Get("langfuse.observation.status_message").Str(), "(Interrupt(")
}
