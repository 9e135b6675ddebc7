package lensreceiver

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Langfuse's SDKs send spans as OTLP, and scores as a batch of events to langfuseBatch.
const (
	langfuseAPI   = "/api/public/"
	langfuseBatch = langfuseAPI + "ingestion"
)

type langfuseEvent struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Timestamp string `json:"timestamp"`
	Body      struct {
		TraceID  string `json:"traceId"`
		Name     string `json:"name"`
		Value    any    `json:"value"`
		DataType string `json:"dataType"`
		Comment  string `json:"comment"`
	} `json:"body"`
}

// evaluation returns a score as an export request, or says why the event cannot be kept.
func (e *langfuseEvent) evaluation() (request []byte, fault string) {
	turn, ok := otlp.ParseTraceID(e.Body.TraceID)
	switch {
	case e.Type != "score-create":
		return nil, "of Langfuse's events only scores are kept: version 3 of its Python SDK and 4 of its JavaScript SDK send spans as OTLP"
	case !ok || turn.IsZero():
		return nil, "a Langfuse score is kept only with a traceId of 32 hex digits"
	}
	var score dialect.Evaluation
	score.Name, score.Explanation = cmp.Or(e.Body.Name, dialect.FeedbackName), e.Body.Comment
	switch value := e.Body.Value.(type) {
	case float64:
		if score.Value, score.HasValue = value, true; e.Body.DataType == "BOOLEAN" {
			score.Label = map[bool]string{true: "true", false: "false"}[value != 0]
		}
	case string:
		score.Label = value
	default:
		return nil, "a Langfuse score's value must be a number or a string"
	}
	at, err := time.Parse(time.RFC3339, e.Timestamp)
	if err != nil {
		at = time.Now()
	}
	return dialect.AuthoredRequest(dialect.Authored{Evaluation: score, Turn: turn, At: at.UnixNano()}), ""
}

// receiveLangfuse stores a batch's scores as the log records that OpenTelemetry has for them.
func (d *door) receiveLangfuse(ctx context.Context, l *claim, body []byte) (proto.Message, error) {
	var sent struct {
		Batch []langfuseEvent `json:"batch"`
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return nil, refuse(malformed, "the body is not a batch of Langfuse's events")
	}
	var logs []byte // export requests that follow one another are one request
	successes, faults := []any{}, []any{}
	for _, event := range sent.Batch {
		request, fault := event.evaluation()
		if fault == "" {
			logs, successes = append(logs, request...), append(successes, map[string]any{"id": event.ID, "status": http.StatusCreated})
			continue
		}
		faults = append(faults, map[string]any{"id": event.ID, "status": http.StatusBadRequest, "message": fault})
		d.store.Diagnostics.Refused(ctx, l.instance, diagnostics.UnsupportedAPI, fault)
	}
	if _, err := d.deliver(ctx, l, otlp.Logs, logs); err != nil {
		return nil, err
	}
	return structpb.NewStruct(map[string]any{"successes": successes, "errors": faults})
}
