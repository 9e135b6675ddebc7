package tracefile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// jaegerTrace is a trace as Jaeger's UI and its API write it. The spans come before their processes.
type jaegerTrace struct {
	spans     []jsontext.Value
	processes map[string]jsontext.Value
}

type jaegerSpan struct {
	jaegerReference
	ParentSpanID  string            `json:"parentSpanID"`
	OperationName string            `json:"operationName"`
	References    []jaegerReference `json:"references"`
	StartTime     microseconds      `json:"startTime"`
	Duration      microseconds      `json:"duration"`
	Tags          jaegerTags        `json:"tags"`
	Logs          []struct {
		Timestamp microseconds `json:"timestamp"`
		Fields    jaegerTags   `json:"fields"`
	} `json:"logs"`
	ProcessID string         `json:"processID"`
	Process   *jaegerProcess `json:"process"`
}

// microseconds is a time or a duration. A script may have quoted it, or rewritten it as 1.7e+15.
type microseconds uint64

func (m *microseconds) UnmarshalJSON(text []byte) error {
	value, ok := wholeNumber(strings.Trim(string(text), `"`))
	if !ok || value < 0 || value > math.MaxInt64/int64(time.Microsecond) {
		return strconv.ErrRange
	}
	*m = microseconds(value)
	return nil
}

func (m microseconds) nanos() uint64 { return uint64(m) * uint64(time.Microsecond) }

func wholeNumber(text string) (int64, bool) {
	if value, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value, true
	}
	const exact = 1 << 53
	value, err := strconv.ParseFloat(text, 64)
	return int64(value), err == nil && value == math.Trunc(value) && math.Abs(value) <= exact
}

type jaegerReference struct {
	RefType string `json:"refType"`
	TraceID string `json:"traceID"`
	SpanID  string `json:"spanID"`
}

type jaegerProcess struct {
	ServiceName string     `json:"serviceName"`
	Tags        jaegerTags `json:"tags"`
}

func (r *reader) jaeger(trace jaegerTrace) {
	r.recognise()
	for i, text := range trace.spans {
		if resource, err := trace.convert(text); err != nil {
			r.problem("span %d of a Jaeger trace is left out: %v", i+1, err)
		} else {
			r.note(r.resource(resource, only(otlp.Traces)))
		}
	}
}

// convert returns a span under its resource and scope. It takes back the tags that stand for OTLP's own fields.
func (t *jaegerTrace) convert(text jsontext.Value) ([]byte, error) {
	var s jaegerSpan
	if err := json.Unmarshal(text, &s, lenient...); err != nil {
		return nil, misfit(err, "Jaeger")
	}
	if process := t.processes[s.ProcessID]; s.Process == nil && process != nil {
		if err := json.Unmarshal(process, &s.Process, lenient...); err != nil {
			return nil, misfit(err, "Jaeger")
		}
	}
	span := &tracepb.Span{
		Name: s.OperationName, StartTimeUnixNano: s.StartTime.nanos(), EndTimeUnixNano: (s.StartTime + s.Duration).nanos(),
		Kind:       tracepb.Span_SpanKind(tracepb.Span_SpanKind_value["SPAN_KIND_"+strings.ToUpper(s.Tags.take("span.kind"))]),
		TraceState: s.Tags.take("w3c.tracestate"),
		Status:     s.Tags.takeStatus(),
	}
	if err := s.relate(span); err != nil {
		return nil, err
	}
	scope := &commonpb.InstrumentationScope{
		Name:    cmp.Or(s.Tags.take("otel.scope.name"), s.Tags.take("otel.library.name")),
		Version: cmp.Or(s.Tags.take("otel.scope.version"), s.Tags.take("otel.library.version")),
	}
	span.Attributes = s.Tags.attributes()
	for _, log := range s.Logs {
		name := log.Fields.take("event")
		span.Events = append(span.Events, &tracepb.Span_Event{TimeUnixNano: log.Timestamp.nanos(), Name: name, Attributes: log.Fields.attributes()})
	}
	resource := &resourcepb.Resource{}
	if p := s.Process; p != nil {
		p.Tags.take("service.name")
		resource.Attributes = append([]*commonpb.KeyValue{{Key: "service.name", Value: stringValue(p.ServiceName)}}, p.Tags.attributes()...)
	}
	return proto.Marshal(&tracepb.ResourceSpans{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope, Spans: []*tracepb.Span{span}}}})
}

// misfit words a decoding error without Go's type names.
func misfit(err error, writer string) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s has a value that %s does not write", cmp.Or(semantic.JSONPointer, "it"), writer)
	}
	return err
}

// relate sets a span's ids. Its parent is the first span of its trace that it is a child of, or else
// follows from. Its other references become links.
func (s *jaegerSpan) relate(span *tracepb.Span) error {
	references := slices.Clone(s.References)
	if strings.Trim(s.ParentSpanID, "0") != "" {
		references = append(references, jaegerReference{"CHILD_OF", s.TraceID, s.ParentSpanID})
	}
	own, err := s.link()
	if err != nil {
		return err
	}
	span.TraceId, span.SpanId = own.TraceId, own.SpanId
	childOf := false
	for _, reference := range references {
		link, err := reference.link()
		if err != nil {
			return err
		}
		span.Links = append(span.Links, link)
		if isChild := reference.RefType == "CHILD_OF"; slices.Equal(link.TraceId, span.TraceId) && (span.ParentSpanId == nil || isChild && !childOf) {
			span.ParentSpanId, childOf = link.SpanId, isChild
		}
	}
	span.Links = slices.DeleteFunc(span.Links, func(link *tracepb.Span_Link) bool {
		return slices.Equal(link.TraceId, span.TraceId) && slices.Equal(link.SpanId, span.ParentSpanId)
	})
	return nil
}

// link reads the ids, whose leading zeros Jaeger may leave out.
func (r jaegerReference) link() (*tracepb.Span_Link, error) {
	id := func(text string, size int) ([]byte, bool) {
		decoded, err := hex.DecodeString(strings.Repeat("0", max(0, 2*size-len(text))) + text)
		return decoded, err == nil && len(decoded) == size
	}
	traceID, traceOK := id(r.TraceID, len(otlp.TraceID{}))
	spanID, spanOK := id(r.SpanID, len(otlp.SpanID{}))
	if !traceOK || !spanOK {
		return nil, errors.New("a traceID or spanID is too long or not hexadecimal")
	}
	return &tracepb.Span_Link{TraceId: traceID, SpanId: spanID}, nil
}
