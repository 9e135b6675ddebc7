package dialect

import (
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The attributes of an experiment's turn.
const (
	ExperimentKey = "lenscol.experiment"
	DatasetKey    = "lenscol.dataset"
	ItemKey       = "lenscol.item"
)

const (
	experimentService = "lenscol-experiment"
	linkEvent         = "lenscol.experiment.link"
)

// DemoKey is true on the resource of the demo's spans.
const DemoKey = "lenscol.demo"

// IsDemo reports one of those.
func IsDemo(r *otlp.Record) bool { return r.Origin.Resource.Get(DemoKey).Text() == "true" }

// Root is the span around an agent's work on one input.
type Root struct {
	Turn          otlp.TraceID
	Span          otlp.SpanID
	Name, Agent   string
	Start, End    time.Time
	Labels        map[string]string
	Input, Output []Message
	// Error says why it failed. It then has no output.
	Error string
	// Private keeps the turn from external judges.
	Private bool
}

// RootsRequest returns an export request of roots, in protobuf.
func RootsRequest(roots []Root) []byte {
	traces := ptrace.NewTraces()
	sender := traces.ResourceSpans().AppendEmpty()
	sender.Resource().Attributes().PutStr("service.name", experimentService)
	spans := sender.ScopeSpans().AppendEmpty().Spans()
	for _, root := range roots {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID(root.Turn))
		span.SetSpanID(pcommon.SpanID(root.Span))
		span.SetName(root.Name)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(root.Start))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(root.End))
		attrs := span.Attributes()
		attrs.PutStr("gen_ai.operation.name", "invoke_agent")
		attrs.PutStr("gen_ai.agent.name", root.Agent)
		attrs.PutStr("gen_ai.input.messages", string(AppendMessages(nil, root.Input)))
		for name, value := range root.Labels {
			attrs.PutStr(name, value)
		}
		if root.Private {
			attrs.PutBool(PrivateKey, true)
		}
		if root.Error == "" {
			attrs.PutStr("gen_ai.output.messages", string(AppendMessages(nil, root.Output)))
		} else {
			span.Status().SetCode(ptrace.StatusCodeError)
			span.Status().SetMessage(strings.ToValidUTF8(root.Error, "\ufffd"))
		}
	}
	request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces) // cannot fail
	return request
}

// LinkRequest returns an OTLP logs request that makes a turn an experiment's, before or after its spans arrive.
func LinkRequest(turn otlp.TraceID, experiment string, at time.Time) []byte {
	return logRequest(experimentService, linkEvent, turn, at.UnixNano(), func(record plog.LogRecord) {
		record.Attributes().PutStr(ExperimentKey, experiment)
	})
}
