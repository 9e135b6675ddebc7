package diagnostics

import "time"

// Problem is something that a sender should change.
type Problem struct {
	Code Code `json:"code"`
	// Count is of requests if they were refused, and else of records, estimated from samples for what they lack.
	Count int64 `json:"count"`
	// Detail describes the latest case, which was at LastSeen.
	Detail   string    `json:"detail"`
	Fix      string    `json:"fix"`
	LastSeen time.Time `json:"lastSeen"`
}

// Code names a kind of problem.
type Code string

// The reasons for which a whole request is refused.
const (
	BadKey         Code = "bad_key"
	WrongPath      Code = "wrong_path"
	WrongPort      Code = "wrong_port"
	UnsupportedAPI Code = "unsupported_api"
	RefusedCall    Code = "refused_call"
	Malformed      Code = "malformed"
	TooLarge       Code = "too_large"
	TooSlow        Code = "too_slow"
	Overloaded     Code = "overloaded"
	Unavailable    Code = "unavailable"
)

// What can be wrong with a request that was taken.
const (
	RejectedRecords   Code = "rejected_records"
	WrongTime         Code = "wrong_time"
	NoSpans           Code = "no_spans"
	UnknownDialect    Code = "unknown_dialect"
	NoSession         Code = "no_session"
	NoContent         Code = "no_content"
	NoUsage           Code = "no_usage"
	DroppedAttributes Code = "dropped_attributes"
	DroppedEvents     Code = "dropped_events"
)

var fixes = map[Code]string{
	BadKey: "Send a key of the scope ingest or full, as in OTEL_EXPORTER_OTLP_HEADERS=\"x-api-key=KEY\". " +
		"`lenscol keys create --scope ingest` makes one.",
	WrongPath: "Set OTEL_EXPORTER_OTLP_ENDPOINT to the server's address with no path, or OTEL_EXPORTER_OTLP_TRACES_ENDPOINT " +
		"to the address with /v1/traces.",
	WrongPort:      "Nothing that it sent was kept. Its OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_PROTOCOL must agree; `lenscol serve` prints a pair that does.",
	UnsupportedAPI: "The endpoint is right, but lenscol lacks this part of Langfuse's API. docs/langfuse.md lists what is served.",
	RefusedCall:    "An event or a call of Langfuse's API was not valid, and was not kept. The other events of its batch were.",
	Malformed:      "Send OTLP as protobuf or JSON with the matching Content-Type, plain or compressed with gzip or zstd.",
	TooLarge:       "Send smaller batches, as with OTEL_BSP_MAX_EXPORT_BATCH_SIZE=64.",
	TooSlow:        "Send smaller batches, set OTEL_EXPORTER_OTLP_COMPRESSION=gzip, or raise the receiver's request_timeout.",
	Overloaded:     "SDKs send these again by themselves. If it goes on, raise the receiver's max_in_flight_mib.",
	Unavailable:    "SDKs send these again for a short while. Check the server's free disk space and its database.",

	RejectedRecords: "The rest of each request was kept. A span needs a trace id and a span id; a log record needs the trace id of its turn.",
	WrongTime:       "The spans are kept, but no range of time finds them. OTLP's times are nanoseconds since 1970: check the unit, and the sender's clock.",
	NoSpans:         "Log records show only beside their turn's spans. Give the service a span exporter, as with OTEL_TRACES_EXPORTER=otlp.",
	UnknownDialect:  "The spans are kept and shown, without tokens or messages. Instrument the model client with a library that lenscol reads.",
	NoSession:       "Each turn is a session of its own. Set gen_ai.conversation.id or session.id on any span of the turn.",
	NoContent: "Turn on the library's content capture. For OpenTelemetry's own, that is OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, " +
		"and some versions send the content as logs, which need a log exporter too.",
	NoUsage:           "Tokens and cost stay unknown. On streamed calls ask the provider for usage, as with stream_options.include_usage.",
	DroppedAttributes: "The SDK keeps 128 attributes a span, which cuts long conversations. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.",
	DroppedEvents:     "The SDK keeps 128 events a span, which cuts long conversations. Raise OTEL_SPAN_EVENT_COUNT_LIMIT.",
}
