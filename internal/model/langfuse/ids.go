// Package langfuse is Langfuse's traces, observations and scores, and their one mapping to spans and back. The spans
// have the attributes that Langfuse's current SDKs send, so that one dialect reads both. It is pure.
package langfuse

import (
	"crypto/sha256"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// TurnID returns the turn of a trace, whose id may be any text. Hex digits and a UUID keep their digits. Any other
// id is hashed as the SDKs' createTraceId hashes a seed.
func TurnID(traceID string) otlp.TraceID {
	digits := traceID
	if len(traceID) == len("00000000-0000-0000-0000-000000000000") {
		digits = strings.ReplaceAll(traceID, "-", "")
	}
	if id, ok := otlp.ParseTraceID(digits); ok && !id.IsZero() {
		return id
	}
	sum := sha256.Sum256([]byte(traceID))
	return otlp.TraceID(sum[:])
}

// SpanID returns the span of an observation, whose id may be any text. The empty id gives none.
func SpanID(observationID string) otlp.SpanID {
	if id, ok := otlp.ParseSpanID(observationID); observationID == "" || ok && !id.IsZero() {
		return id
	}
	sum := sha256.Sum256([]byte(observationID))
	return otlp.SpanID(sum[:])
}

// RootID returns the span that stands for a trace itself. It is no observation.
func RootID(turn otlp.TraceID) otlp.SpanID { return SpanID("t-" + turn.String()) }
