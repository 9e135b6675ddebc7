// Package otlp reads OTLP's protobuf form in place, without copying it.
//
// Every string and slice of a Record is a view into the bytes that it was parsed from. Clone what
// must outlive them. Strings hold what was sent, which need not be valid UTF-8.
package otlp

import "encoding/hex"

// Signal tells spans from log records.
type Signal uint8

// The signals that lenscol keeps.
const (
	Traces Signal = iota
	Logs
)

// TraceID names a trace, and so a turn.
type TraceID [16]byte

// SpanID names a span within its trace.
type SpanID [8]byte

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }
func (id SpanID) String() string  { return hex.EncodeToString(id[:]) }

// IsZero reports that the id is missing.
func (id TraceID) IsZero() bool { return id == TraceID{} }

// IsZero reports that the id is missing.
func (id SpanID) IsZero() bool { return id == SpanID{} }

// ParseTraceID reads 32 hex digits.
func ParseTraceID(text string) (id TraceID, ok bool) {
	ok = decodeHex(id[:], text)
	return id, ok
}

// ParseSpanID reads 16 hex digits.
func ParseSpanID(text string) (id SpanID, ok bool) {
	ok = decodeHex(id[:], text)
	return id, ok
}

func decodeHex(into []byte, text string) bool {
	if len(text) != hex.EncodedLen(len(into)) {
		return false
	}
	_, err := hex.Decode(into, []byte(text))
	return err == nil
}

// SpanKind is OTLP's span kind. Any other number may arrive too.
type SpanKind int32

// The kinds that OTLP defines.
const (
	KindUnspecified SpanKind = iota
	KindInternal
	KindServer
	KindClient
	KindProducer
	KindConsumer
)

// Status is OTLP's status code. Any other number may arrive too.
type Status int32

// The codes that OTLP defines.
const (
	StatusUnset Status = iota
	StatusOK
	StatusError
)

// Origin is the resource and scope that records were sent under.
type Origin struct {
	// RawResource is a ResourceSpans or ResourceLogs message without its scopes, and RawScope is a
	// ScopeSpans or ScopeLogs message without its records.
	RawResource, RawScope []byte

	Resource                Attrs
	ScopeName, ScopeVersion string
	ScopeAttrs              Attrs
}

// ScopeAsAttrs returns the scope's attributes, with its name and version under OpenTelemetry's keys for them.
func (o *Origin) ScopeAsAttrs() Attrs {
	return append(Attrs{{"otel.scope.name", StringValue(o.ScopeName)}, {"otel.scope.version", StringValue(o.ScopeVersion)}}, o.ScopeAttrs...)
}

// Record is a span or a log record.
type Record struct {
	Signal Signal
	Origin *Origin
	// Raw is the Span or LogRecord message.
	Raw []byte

	// An id that is missing, or of the wrong length, is zero.
	TraceID  TraceID
	SpanID   SpanID
	ParentID SpanID
	// Name is a span's name or a log record's event name.
	Name  string
	Flags uint32
	// Start and End are Unix nanoseconds. Both hold a log record's time, or else its observed time.
	Start, End   int64
	Attrs        Attrs
	DroppedAttrs uint32

	Kind          SpanKind
	Status        Status
	StatusMessage string
	Events        []Event
	Links         []Link
	DroppedEvents uint32

	Body     Value
	Severity int32

	// Offsets says where in Raw a span's fields of fixed size start. It is 0 for one that was not sent.
	Offsets [FixedFields]int32

	// Fault says why the record cannot be kept, or is empty.
	Fault string
}

// The fields of a span that have a fixed size.
const (
	FieldTraceID = iota
	FieldSpanID
	FieldParentID
	FieldStart
	FieldEnd
	FixedFields
)

// RemoteParent reports that the span is flagged as having its parent in another process.
func (r *Record) RemoteParent() bool {
	const knownRemote = 0x300
	return r.Flags&knownRemote == knownRemote
}

// Event is something that happened during a span.
type Event struct {
	Name  string
	Time  int64
	Attrs Attrs
}

// Link points from a span to another.
type Link struct {
	TraceID TraceID
	SpanID  SpanID
	Attrs   Attrs
}

// Attr is one attribute.
type Attr struct {
	Key   string
	Value Value
}

// Attrs are attributes in the order that they were sent. A key may repeat.
type Attrs []Attr

// Get returns the first value with that key, or the empty value.
func (attrs Attrs) Get(key string) Value {
	for i := range attrs {
		if attrs[i].Key == key {
			return attrs[i].Value
		}
	}
	return Value{}
}
