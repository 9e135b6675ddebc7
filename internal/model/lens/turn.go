package lens

import (
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

var facets = [...]OutcomeFacet{
	turn.OutcomeUnset: OutcomeFacetUNSET, turn.OutcomeCompleted: OutcomeFacetCOMPLETED, turn.OutcomeFailed: OutcomeFacetFAILED,
	turn.OutcomeAbandoned: OutcomeFacetABANDONED, turn.OutcomeRefused: OutcomeFacetREFUSED, turn.OutcomeTimeout: OutcomeFacetTIMEOUT,
}

// Facet names an outcome.
func Facet(outcome turn.Outcome) OutcomeFacet { return facets[outcome] }

// Summarize returns a turn as its session lists it.
func Summarize(s *turn.Summary) TurnSummary {
	summary := TurnSummary{
		TraceID: s.ID.String(), AgentID: s.Agent, ThreadID: s.Thread, Feedback: s.Feedback, SpanCount: s.Spans,
		Tokens: TokenUsage{Input: s.Tokens.Input, Output: s.Tokens.Output, Total: s.Tokens.Input + s.Tokens.Output},
	}
	summary.StartedAt, summary.EndedAt, summary.DurationMs = period(s.Start, s.End)
	if s.Outcome != turn.OutcomeUnset {
		summary.Outcome = TurnOutcome(Facet(s.Outcome))
	}
	return summary
}

// View answers the Lens API's questions about one turn. It is safe for concurrent use.
type View struct {
	Turn      Turn
	assembled *turn.Turn
}

// NewView takes a turn that turn.Assemble made. It loads nothing.
func NewView(t *turn.Turn) *View { return &View{wholeTurn(t), t} }

func wholeTurn(t *turn.Turn) Turn {
	s := Summarize(&t.Summary)
	reply := Turn{
		TraceID: s.TraceID, SessionID: t.Session, ThreadID: s.ThreadID, AgentID: s.AgentID, UserID: t.User,
		StartedAt: s.StartedAt, EndedAt: s.EndedAt, DurationMs: s.DurationMs, Outcome: s.Outcome, Feedback: s.Feedback, Tokens: s.Tokens,
		Spans:                     spanNodes(t.Top, 1),
		Manifest:                  Manifest{Entries: each(t.Retrievals, manifestEntry)},
		ContextRetrieverToolSteps: retrieverSteps(t),
		LinkedTraceIDs:            each(t.Linked, otlp.TraceID.String),
	}
	for _, span := range t.Spans {
		switch c := callOf(span); span.Members.Call(span.Facts.Op) {
		case dialect.CallResourceRead:
			reply.ResourceReads = append(reply.ResourceReads, c.resourceRead())
		case dialect.CallPlaybookOperation:
			reply.PlaybookOperations = append(reply.PlaybookOperations, c.playbookOperation())
		case dialect.CallOperation:
			reply.ComponentOperations = append(reply.ComponentOperations, c.componentOperation())
		case dialect.CallTool:
			// The tools of the other two have members of their own: a step, or a gateway.
			if c.component == ComponentAGENTMEMORY || c.component == ComponentPLAYBOOK {
				reply.ComponentOperations = append(reply.ComponentOperations, c.componentOperation())
			}
		case dialect.CallNone, dialect.CallRetrieval:
		}
	}
	return reply
}

// each converts a list. The result is never nil, which JSON would show as null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i := range list {
		converted[i] = convert(list[i])
	}
	return converted
}
