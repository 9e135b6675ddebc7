package otlpjson

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// kind is how a JSON value becomes a protobuf field.
type kind uint8

const (
	kindMessage kind = iota
	kindString
	kindBytes
	kindTraceID
	kindSpanID
	kindBool
	kindInt
	kindDouble
	kindCount // an unsigned number or an enum, as a varint
	kindFlags
	kindTime
	kindMisplaced // another signal's data, which must not be acknowledged and ignored
)

type field struct {
	name     string
	number   protowire.Number
	kind     kind
	repeated bool
	message  *message
	enum     map[string]uint64
}

type message struct {
	fields map[string]*field
	// record marks a span or log record, which a bad value costs alone.
	record bool
	// nests marks an array or map, which counts toward the limit on depth.
	nests bool
	// oneof marks AnyValue, where a zero must be written to be there at all.
	oneof bool
}

// with adds fields under their JSON names and their protobuf names.
func (m *message) with(fields ...field) *message {
	m.fields = map[string]*field{}
	for _, f := range fields {
		var snake strings.Builder
		for _, r := range f.name {
			if unicode.IsUpper(r) {
				snake.WriteByte('_')
			}
			snake.WriteRune(unicode.ToLower(r))
		}
		m.fields[f.name], m.fields[snake.String()] = &f, &f
	}
	return m
}

func of(fields ...field) *message { return new(message).with(fields...) }

func scalar(name string, number protowire.Number, k kind) field {
	return field{name: name, number: number, kind: k}
}

func one(name string, number protowire.Number, m *message) field {
	return field{name: name, number: number, message: m}
}

func many(name string, number protowire.Number, m *message) field {
	return field{name: name, number: number, message: m, repeated: true}
}

func enum(name string, number protowire.Number, prefix, values string) field {
	f := field{name: name, number: number, kind: kindCount, enum: map[string]uint64{}}
	for i, value := range strings.Fields(values) {
		f.enum[prefix+value], f.enum[value] = uint64(i), uint64(i)
	}
	return f
}

// requests holds the export request of each signal, after opentelemetry-proto.
var requests = func() map[otlp.Signal]*message {
	value := &message{oneof: true}
	keyValue := of(scalar("key", 1, kindString), one("value", 2, value))
	value.with(
		scalar("stringValue", 1, kindString), scalar("boolValue", 2, kindBool), scalar("intValue", 3, kindInt),
		scalar("doubleValue", doubleValue, kindDouble), scalar("bytesValue", 7, kindBytes),
		one("arrayValue", 5, (&message{nests: true}).with(many("values", 1, value))),
		one("kvlistValue", 6, (&message{nests: true}).with(many("values", 1, keyValue))),
	)
	attributes := func(number protowire.Number) field { return many("attributes", number, keyValue) }
	dropped := func(number protowire.Number) field { return scalar("droppedAttributesCount", number, kindCount) }

	span := (&message{record: true}).with(
		scalar("traceId", 1, kindTraceID), scalar("spanId", 2, kindSpanID), scalar("traceState", 3, kindString),
		scalar("parentSpanId", 4, kindSpanID), scalar("name", 5, kindString),
		enum("kind", 6, "SPAN_KIND_", "UNSPECIFIED INTERNAL SERVER CLIENT PRODUCER CONSUMER"),
		scalar("startTimeUnixNano", 7, kindTime), scalar("endTimeUnixNano", 8, kindTime), attributes(9), dropped(10),
		many("events", 11, of(scalar("timeUnixNano", 1, kindTime), scalar("name", 2, kindString), attributes(3), dropped(4))),
		scalar("droppedEventsCount", 12, kindCount),
		many("links", 13, of(scalar("traceId", 1, kindTraceID), scalar("spanId", 2, kindSpanID),
			scalar("traceState", 3, kindString), attributes(4), dropped(5), scalar("flags", 6, kindFlags))),
		scalar("droppedLinksCount", 14, kindCount),
		one("status", 15, of(scalar("message", 2, kindString), enum("code", 3, "STATUS_CODE_", "UNSET OK ERROR"))),
		scalar("flags", 16, kindFlags),
	)
	logRecord := (&message{record: true}).with(
		scalar("timeUnixNano", 1, kindTime),
		enum("severityNumber", 2, "SEVERITY_NUMBER_", `UNSPECIFIED TRACE TRACE2 TRACE3 TRACE4 DEBUG DEBUG2 DEBUG3 DEBUG4
			INFO INFO2 INFO3 INFO4 WARN WARN2 WARN3 WARN4 ERROR ERROR2 ERROR3 ERROR4 FATAL FATAL2 FATAL3 FATAL4`),
		scalar("severityText", 3, kindString), one("body", 5, value), attributes(6), dropped(7), scalar("flags", 8, kindFlags),
		scalar("traceId", 9, kindTraceID), scalar("spanId", 10, kindSpanID),
		scalar("observedTimeUnixNano", 11, kindTime), scalar("eventName", 12, kindString),
	)

	resource := of(attributes(1), dropped(2), many("entityRefs", 3, of(
		scalar("schemaUrl", 1, kindString), scalar("type", 2, kindString),
		field{name: "idKeys", number: 3, kind: kindString, repeated: true},
		field{name: "descriptionKeys", number: 4, kind: kindString, repeated: true})))
	scope := of(scalar("name", 1, kindString), scalar("version", 2, kindString), attributes(3), dropped(4))
	// A scope was an "instrumentation library" in OTLP's early versions.
	group := func(plural string, records field) *message {
		scoped := of(one("scope", 1, scope), one("instrumentationLibrary", 1, scope), records, scalar("schemaUrl", 3, kindString))
		return of(one("resource", 1, resource), many("scope"+plural, 2, scoped),
			many("instrumentationLibrary"+plural, 2, scoped), scalar("schemaUrl", 3, kindString))
	}
	misplaced := func(name string) field { return scalar(name, 0, kindMisplaced) }

	spans := group("Spans", many("spans", 2, span))
	return map[otlp.Signal]*message{
		// Tempo calls the list "batches".
		otlp.Traces: of(many("resourceSpans", 1, spans), many("batches", 1, spans),
			misplaced("resourceLogs"), misplaced("resourceMetrics")),
		otlp.Logs: of(many("resourceLogs", 1, group("Logs", many("logRecords", 2, logRecord))),
			misplaced("resourceSpans"), misplaced("resourceMetrics")),
	}
}()

// doubleValue is that field's number in AnyValue.
const doubleValue = 4
