package langfuse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// The service and the scope of the spans that are made here. A turn that has one of them has its RootID too.
const (
	ServiceName = "langfuse"
	ScopeName   = "langfuse-ingestion"
)

// Batch turns traces and observations, whole or in parts, into spans. A trace becomes the root of its turn.
// The zero value is empty.
type Batch struct {
	turns []otlp.TraceID
	edits map[otlp.TraceID]*turnEdits
}

type turnEdits struct {
	traceID string
	root    []func(*draft)
	spans   []otlp.SpanID
	bySpan  map[otlp.SpanID][]func(*draft)
}

func (b *Batch) of(traceID Text) *turnEdits {
	turn := TurnID(string(traceID))
	if b.edits[turn] == nil {
		if b.edits == nil {
			b.edits = map[otlp.TraceID]*turnEdits{}
		}
		b.turns, b.edits[turn] = append(b.turns, turn), &turnEdits{traceID: string(traceID), bySpan: map[otlp.SpanID][]func(*draft){}}
	}
	return b.edits[turn]
}

// AddTrace adds what was said of a trace at a time.
func (b *Batch) AddTrace(t *Trace, at Time) error {
	if t.ID == "" {
		return errors.New("a trace needs an id")
	}
	edits := b.of(t.ID)
	edits.root = append(edits.root, func(d *draft) { d.applyTrace(t, at) })
	return nil
}

// AddObservation adds what was said of an observation at a time. One without a trace is a trace of its own.
func (b *Batch) AddObservation(o *Observation, at Time, isUpdate bool) error {
	switch {
	case o.ID == "":
		return errors.New("an observation needs an id")
	case !slices.Contains(ObservationTypes, strings.ToLower(string(o.Type))):
		return fmt.Errorf("%.40q is not a type of observation", o.Type)
	}
	edits, span := b.of(cmp.Or(o.TraceID, o.ID)), SpanID(string(o.ID))
	if edits.bySpan[span] == nil {
		edits.spans = append(edits.spans, span)
	}
	edits.bySpan[span] = append(edits.bySpan[span], func(d *draft) { d.applyObservation(o, at, isUpdate) })
	return nil
}

// Turns returns those that the batch adds to.
func (b *Batch) Turns() []otlp.TraceID { return b.turns }

// Changes reports whether the batch has something to add to a span of one of its turns.
func (b *Batch) Changes(turn otlp.TraceID, span otlp.SpanID) bool {
	return b.edits[turn].bySpan[span] != nil || span == RootID(turn)
}

type spanKey struct {
	turn otlp.TraceID
	span otlp.SpanID
}

func keyOf(span ptrace.Span) spanKey {
	return spanKey{otlp.TraceID(span.TraceID()), otlp.SpanID(span.SpanID())}
}

// Request returns an OTLP export request in protobuf, with each span that the batch changes. Those of them that are
// stored already are given, and are added to.
func (b *Batch) Request(stored ...*otlp.Record) ([]byte, error) {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(otlp.AppendRequest(nil, stored...))
	if err != nil {
		return nil, err
	}
	known := map[spanKey]ptrace.Span{}
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			scope.Spans().RemoveIf(func(span ptrace.Span) bool {
				key := keyOf(span)
				isRoot := key.span == RootID(key.turn)
				if isRoot { // it gets a new resource
					known[key] = ptrace.NewSpan()
					span.MoveTo(known[key])
				}
				return isRoot
			})
			for _, span := range scope.Spans().All() {
				known[keyOf(span)] = span
			}
		}
	}
	byAgent := map[string]ptrace.SpanSlice{}
	spansOf := func(agent string) ptrace.SpanSlice {
		if _, added := byAgent[agent]; !added {
			byAgent[agent] = addResource(traces, agent)
		}
		return byAgent[agent]
	}
	edited := func(turn otlp.TraceID, id, parent otlp.SpanID, edits []func(*draft)) *draft {
		span, found := known[spanKey{turn, id}]
		if !found {
			if span = ptrace.NewSpan(); !parent.IsZero() {
				span = spansOf("").AppendEmpty()
			}
			span.SetTraceID(pcommon.TraceID(turn))
			span.SetSpanID(pcommon.SpanID(id))
			span.SetParentSpanID(pcommon.SpanID(parent))
		}
		d := draftOf(span)
		for _, edit := range edits {
			edit(d)
		}
		return d
	}
	for _, turn := range b.turns {
		edits, rootID := b.edits[turn], RootID(turn)
		root := edited(turn, rootID, otlp.SpanID{}, edits.root)
		for _, id := range edits.spans {
			child := edited(turn, id, rootID, edits.bySpan[id])
			child.finish()
			root.cover(child)
		}
		if edits.traceID != turn.String() {
			root.Attributes().PutStr(traceIDKey, edits.traceID)
		}
		root.SetName(cmp.Or(root.Name(), "trace"))
		root.SetEndTimestamp(max(root.StartTimestamp(), pcommon.Timestamp(root.setAt[fieldEnd])))
		root.finish()
		agent := ""
		if root.setAt[fieldName] != 0 && dialect.IsStepName(root.Name()) {
			agent = root.Name()
		}
		root.MoveTo(spansOf(agent).AppendEmpty())
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

// addResource names an agent where it yields to any that a span names.
func addResource(traces ptrace.Traces, agent string) ptrace.SpanSlice {
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", ServiceName)
	if agent != "" {
		resource.Resource().Attributes().PutStr("gen_ai.agent.name", agent)
	}
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(ScopeName)
	return scope.Spans()
}
