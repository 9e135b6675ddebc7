package otlpjson

import (
	"bytes"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// FromProto returns a protobuf export request as OTLP JSON. Invalid UTF-8 becomes U+FFFD.
func FromProto(signal otlp.Signal, request []byte) (text []byte, err error) {
	if signal == otlp.Logs {
		text, err = recode(request, new(plog.ProtoUnmarshaler).UnmarshalLogs, new(plog.JSONMarshaler).MarshalLogs)
	} else {
		text, err = recode(request, new(ptrace.ProtoUnmarshaler).UnmarshalTraces, new(ptrace.JSONMarshaler).MarshalTraces)
	}
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	}
	return text, err
}

func recode[T any](request []byte, decode func([]byte) (T, error), encode func(T) ([]byte, error)) ([]byte, error) {
	data, err := decode(request)
	if err != nil {
		return nil, err
	}
	return encode(data)
}
