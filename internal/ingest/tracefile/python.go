package tracefile

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const pythonSDK = "the Python SDK"

// pythonSpan is a span as OpenTelemetry's Python SDK prints it with to_json, or as a program
// dumps the fields of its ReadableSpan: then ids and times are integers, and the parent is a context.
type pythonSpan struct {
	Name       string           `json:"name"`
	Context    pythonContext    `json:"context"`
	Kind       jsontext.Value   `json:"kind"`
	ParentID   jsontext.Value   `json:"parent_id"`
	Parent     pythonContext    `json:"parent"`
	StartTime  moment           `json:"start_time"`
	EndTime    moment           `json:"end_time"`
	Attributes pythonAttributes `json:"attributes"`
	Resource   jsontext.Value   `json:"resource"`
	Status     struct {
		Code        string `json:"status_code"`
		Description string `json:"description"`
	} `json:"status"`
	Scope struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"instrumentation_scope"`
	Events []struct {
		Name       string           `json:"name"`
		Timestamp  moment           `json:"timestamp"`
		Attributes pythonAttributes `json:"attributes"`
	} `json:"events"`
	Links []struct {
		Context    pythonContext    `json:"context"`
		Attributes pythonAttributes `json:"attributes"`
	} `json:"links"`
}

type pythonContext struct {
	TraceID    jsontext.Value `json:"trace_id"`
	SpanID     jsontext.Value `json:"span_id"`
	TraceState jsontext.Value `json:"trace_state"`
}

// pythonLog is a log record as the SDK's console exporter prints it. Some libraries put a model's messages in these.
type pythonLog struct {
	pythonContext
	Body         jsontext.Value   `json:"body"`
	EventName    string           `json:"event_name"`
	Severity     jsontext.Value   `json:"severity_number"`
	SeverityText string           `json:"severity_text"`
	Timestamp    moment           `json:"timestamp"`
	Observed     moment           `json:"observed_timestamp"`
	Attributes   pythonAttributes `json:"attributes"`
	Resource     jsontext.Value   `json:"resource"`
}

func isPythonSpan(o *object) bool {
	return o.has("context") && gjson.GetBytes(o.members["context"], "span_id").Exists() && o.members["start_time"] != nil &&
		o.members["status_code"] == nil // Phoenix's spans look much the same, and keep other things elsewhere
}

func isPythonLog(o *object) bool {
	return o.members["body"] != nil && o.members["severity_number"] != nil && o.has("resource")
}

func (r *reader) python(signal otlp.Signal, o *object, convert func(text []byte) (proto.Message, error)) {
	r.recognise()
	resource, err := convert(o.text())
	var message []byte
	if err == nil {
		message, err = proto.Marshal(resource)
	}
	if err != nil {
		r.problem("a record is left out: %v", misfit(err, pythonSDK))
		return
	}
	r.note(r.resource(message, only(signal)))
}

func pythonSpanResource(text []byte) (proto.Message, error) {
	var s pythonSpan
	if err := json.Unmarshal(text, &s, lenient...); err != nil {
		return nil, err
	}
	code, known := tracepb.Status_StatusCode_value["STATUS_CODE_"+cmp.Or(enumMember(s.Status.Code), "UNSET")]
	if !known {
		return nil, errors.New("its status_code is not OK, ERROR or UNSET")
	}
	var ids idReader
	span := &tracepb.Span{
		TraceId: ids.trace(s.Context.TraceID), SpanId: ids.span(s.Context.SpanID), ParentSpanId: ids.span(s.Parent.SpanID),
		TraceState: traceState(s.Context.TraceState), Name: s.Name, Kind: spanKind(gjson.ParseBytes(s.Kind)),
		StartTimeUnixNano: s.StartTime.nanos(), EndTimeUnixNano: s.EndTime.nanos(), Attributes: s.Attributes,
		Status: &tracepb.Status{Code: tracepb.Status_StatusCode(code), Message: s.Status.Description},
	}
	if span.ParentSpanId == nil {
		span.ParentSpanId = ids.span(s.ParentID)
	}
	for _, e := range s.Events {
		span.Events = append(span.Events, &tracepb.Span_Event{Name: e.Name, TimeUnixNano: e.Timestamp.nanos(), Attributes: e.Attributes})
	}
	for _, l := range s.Links {
		span.Links = append(span.Links, &tracepb.Span_Link{
			TraceId: ids.trace(l.Context.TraceID), SpanId: ids.span(l.Context.SpanID), TraceState: traceState(l.Context.TraceState), Attributes: l.Attributes,
		})
	}
	scope := &commonpb.InstrumentationScope{Name: s.Scope.Name, Version: s.Scope.Version}
	resource, schema := pythonResource(s.Resource)
	return &tracepb.ResourceSpans{Resource: resource, SchemaUrl: schema, ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope, Spans: []*tracepb.Span{span}}}}, ids.err
}

// severityNumber finds the number in 9 and in "<SeverityNumber.INFO: 9>".
var severityNumber = regexp.MustCompile(`\b\d+\b`)

func pythonLogResource(text []byte) (proto.Message, error) {
	var l pythonLog
	if err := json.Unmarshal(text, &l, lenient...); err != nil {
		return nil, err
	}
	var ids idReader
	severity, _ := strconv.ParseInt(string(severityNumber.Find(l.Severity)), 10, 32) // null is no severity
	record := &logspb.LogRecord{
		TraceId: ids.trace(l.TraceID), SpanId: ids.span(l.SpanID), EventName: l.EventName, Body: anyValue(gjson.ParseBytes(l.Body), 0),
		TimeUnixNano: l.Timestamp.nanos(), ObservedTimeUnixNano: l.Observed.nanos(), Attributes: l.Attributes,
		SeverityNumber: logspb.SeverityNumber(severity), SeverityText: l.SeverityText,
	}
	resource, schema := pythonResource(l.Resource)
	return &logspb.ResourceLogs{Resource: resource, SchemaUrl: schema, ScopeLogs: []*logspb.ScopeLogs{{LogRecords: []*logspb.LogRecord{record}}}}, ids.err
}

// pythonResource also reads the resource of early versions, which was its attributes alone.
func pythonResource(text jsontext.Value) (resource *resourcepb.Resource, schemaURL string) {
	attributes := gjson.ParseBytes(text)
	if inner := attributes.Get("attributes"); inner.IsObject() {
		attributes, schemaURL = inner, attributes.Get("schema_url").Str
	}
	return &resourcepb.Resource{Attributes: keyValues(attributes, 0)}, schemaURL
}

// enumMember reads "SpanKind.CLIENT" and "client" alike.
func enumMember(text string) string {
	return strings.ToUpper(strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(text, "SpanKind."), "StatusCode.")))
}

func spanKind(kind gjson.Result) tracepb.Span_SpanKind {
	if kind.Type == gjson.Number {
		return tracepb.Span_SpanKind(kind.Int() + 1) // Python counts the kinds from 0, and OTLP from 1
	}
	return tracepb.Span_SpanKind(tracepb.Span_SpanKind_value["SPAN_KIND_"+enumMember(kind.Str)])
}

// printedState matches a member of "['{key=a, value=1}']", which is how the SDK prints a trace's state.
var printedState = regexp.MustCompile(`\{key=([^,]+), value=([^,]*?)\}['"]`)

func traceState(text jsontext.Value) string {
	var members []string
	state := gjson.ParseBytes(text)
	for _, member := range printedState.FindAllStringSubmatch(state.Str, -1) {
		members = append(members, member[1]+"="+member[2])
	}
	for key, value := range state.Get("entries").ForEach {
		members = append(members, key.String()+"="+value.String())
	}
	return strings.Join(members, ",")
}

// idReader reads ids that are hexadecimal text or integers, and keeps the first error. Null and zero are no id.
type idReader struct{ err error }

func (r *idReader) trace(text jsontext.Value) []byte { return r.read(text, len(otlp.TraceID{})) }
func (r *idReader) span(text jsontext.Value) []byte  { return r.read(text, len(otlp.SpanID{})) }

func (r *idReader) read(text jsontext.Value, size int) []byte {
	value := gjson.ParseBytes(text)
	digits := strings.TrimPrefix(strings.ToLower(value.Str), "0x")
	if value.Type == gjson.Number {
		number, whole := new(big.Int).SetString(value.Raw[:min(len(value.Raw), 4*size)], 10)
		if !whole || strings.ContainsAny(value.Raw, ".eE") {
			r.err = cmp.Or(r.err, errors.New("an id has lost digits, as happens when a program reads it as a floating-point number"))
			return nil
		}
		digits = number.Text(16)
	}
	id, err := hex.DecodeString(strings.Repeat("0", max(0, 2*size-len(digits))) + digits)
	if err != nil || len(id) != size {
		r.err = cmp.Or(r.err, errors.New("a trace_id or span_id is too long or not hexadecimal"))
	}
	if len(bytes.Trim(id, "\x00")) == 0 {
		return nil
	}
	return id
}

// pythonAttributes are a JSON object, in its order.
type pythonAttributes []*commonpb.KeyValue

func (a *pythonAttributes) UnmarshalJSON(text []byte) error {
	members := gjson.ParseBytes(text)
	if !members.IsObject() && members.Type != gjson.Null {
		return strconv.ErrSyntax
	}
	*a = keyValues(members, 0)
	return nil
}

func keyValues(members gjson.Result, depth int) (list []*commonpb.KeyValue) {
	if members.IsObject() {
		for key, value := range members.ForEach {
			list = append(list, &commonpb.KeyValue{Key: strings.ToValidUTF8(key.Str, "\ufffd"), Value: anyValue(value, depth)})
		}
	}
	return list
}

// anyValue keeps as JSON what OTLP cannot hold: an integer past 64 bits, or nesting past the limit.
func anyValue(value gjson.Result, depth int) *commonpb.AnyValue {
	switch {
	case value.Type == gjson.Null:
		return &commonpb.AnyValue{}
	case value.Type == gjson.String:
		return stringValue(strings.ToValidUTF8(value.Str, "\ufffd"))
	case value.IsBool():
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: value.Bool()}}
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: value.Num}}
	case value.Type == gjson.Number:
		if number, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: number}}
		}
	case depth >= limits.ValueDepth/2:
	case value.IsObject():
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_KvlistValue{KvlistValue: &commonpb.KeyValueList{Values: keyValues(value, depth+1)}}}
	default:
		list := &commonpb.ArrayValue{}
		for _, item := range value.ForEach {
			list.Values = append(list.Values, anyValue(item, depth+1))
		}
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: list}}
	}
	return stringValue(strings.ToValidUTF8(value.Raw, "\ufffd"))
}
