package langfuseapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// exportSpans takes OTLP at the API's port. The receiver has its own way in.
func (c *call) exportSpans() (any, error) {
	return nil, c.withBody(limits.RequestBytes, func(request []byte) (err error) {
		mediaType, marshal := "application/x-protobuf", proto.Marshal
		var dropped otlpjson.Dropped
		if strings.Contains(c.Header.Get("Content-Type"), "json") {
			mediaType, marshal = "application/json", protojson.Marshal
			if request, dropped, err = otlpjson.ToProto(nil, otlp.Traces, request); err != nil {
				return refusal.Invalid("%s", err)
			}
		}
		for _, from := range dropped.Resources {
			c.App.Diagnostics.Rejected(c.ctx, c.instance, from.Service, otlp.Traces, from.Count, from.Reason)
		}
		receipt, err := c.Ingest(c.ctx, c.instance, otlp.Traces, request)
		if err != nil {
			return err
		}
		var reply coltrace.ExportTraceServiceResponse
		if count := receipt.Count + dropped.Count; count > 0 {
			reason := strings.ToValidUTF8(cmp.Or(dropped.Reason, receipt.Reason), "\ufffd")
			reply.PartialSuccess = &coltrace.ExportTracePartialSuccess{RejectedSpans: int64(count), ErrorMessage: reason}
		}
		encoded, _ := marshal(&reply) // it fails only on invalid UTF-8
		httpkit.WriteBody(c.w, http.StatusOK, mediaType, encoded)
		c.status = 0
		return nil
	})
}

// ingestion is a batch of events on its way to the store.
type ingestion struct {
	*call
	spans  langfuse.Batch
	scores []dialect.Authored
	// traces has the trace of each observation that the batch creates.
	traces map[string]string
}

// ingestBatch answers each event. A failure that may pass fails the whole request, which the SDKs then send again.
func (c *call) ingestBatch() (any, error) {
	var successes, faults []object
	err := c.withBody(limits.RequestBytes, func(body []byte) error {
		var sent struct {
			Batch []jsontext.Value `json:"batch"`
		}
		if err := decode(body, &sent); err != nil || sent.Batch == nil {
			return cmp.Or(err, refusal.Invalid("the body needs a batch of events"))
		}
		in := &ingestion{call: c}
		for _, event := range sent.Batch {
			id := gjson.GetBytes(event, "id").String()
			switch err := in.add(event, sent.Batch); {
			case err == nil:
				successes = append(successes, object{"id": id, "status": http.StatusCreated})
			case errors.Is(err, refusal.ErrInvalid), errors.Is(err, refusal.ErrNotFound):
				faults = append(faults, object{"id": id, "status": http.StatusBadRequest, "message": err.Error()})
				c.note(diagnostics.RefusedCall, err.Error())
			default:
				return err
			}
		}
		return cmp.Or(in.storeSpans(), in.storeScores())
	})
	c.status = http.StatusMultiStatus
	return object{"successes": successes, "errors": faults}, err
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return refusal.Invalid("%s", err)
}

func (in *ingestion) add(raw jsontext.Value, batch []jsontext.Value) error {
	var event langfuse.Event
	if err := decode(raw, &event); err != nil {
		return err
	}
	at := cmp.Or(event.Timestamp, langfuse.Time{Time: time.Now()})
	switch kind, verb, _ := strings.Cut(event.Type, "-"); {
	case event.Type == "trace-create":
		var t langfuse.Trace
		if err := decode(event.Body, &t); err != nil {
			return err
		}
		t.ID = cmp.Or(t.ID, event.ID)
		return invalid(in.spans.AddTrace(&t, at))
	case event.Type == "score-create":
		var s langfuse.Score
		if err := decode(event.Body, &s); err != nil {
			return err
		}
		s.ID = cmp.Or(s.ID, event.ID)
		return in.addScore(&s, at)
	case verb == "create", verb == "update":
		var o langfuse.Observation
		if err := decode(event.Body, &o); err != nil {
			return err
		}
		if kind != "observation" {
			o.Type = langfuse.Text(kind)
		}
		if o.TraceID == "" && o.ID != "" && verb == "update" {
			if err := in.findTrace(&o, batch); err != nil {
				return err
			}
		}
		return invalid(in.spans.AddObservation(&o, at, verb == "update"))
	}
	return refusal.Invalid("events of the type %.40q are not kept", event.Type)
}

// findTrace is for an update that names no trace. The SDKs' always do.
func (in *ingestion) findTrace(o *langfuse.Observation, batch []jsontext.Value) error {
	if in.traces == nil {
		in.traces = map[string]string{}
		for _, event := range batch {
			if f := gjson.GetManyBytes(event, "type", "body.id", "body.traceId"); strings.HasSuffix(f[0].Str, "-create") && f[0].Str != "trace-create" {
				in.traces[f[1].String()] = cmp.Or(f[2].String(), f[1].String())
			}
		}
	}
	if o.TraceID = langfuse.Text(in.traces[string(o.ID)]); o.TraceID != "" {
		return nil
	}
	turn, err := in.queries.TurnOfSpan(in.ctx, langfuse.SpanID(string(o.ID)))
	if o.TraceID = langfuse.Text(turn.String()); errors.Is(err, query.ErrNotFound) {
		return refusal.Invalid("an update needs a traceId, unless its observation was created a short while ago")
	}
	return err
}

func (in *ingestion) addScore(s *langfuse.Score, at langfuse.Time) error {
	s.ID = cmp.Or(s.ID, langfuse.Text(rand.Text()))
	a, err := s.Authored(at)
	switch {
	case err != nil:
		return invalid(err)
	case a.Turn.IsZero() && a.Session == "":
		return in.App.Evals.Experiments.ScoreRun(in.ctx, in.instance, string(s.DatasetRunID), a)
	}
	in.scores = append(in.scores, a)
	return nil
}

// storeSpans adds to the spans as they are stored, so nothing waits in memory for the rest of its events.
func (in *ingestion) storeSpans() error {
	turns := in.spans.Turns()
	if turns == nil {
		return nil
	}
	locks := viewsOf(turns, func(turn otlp.TraceID) string { return records.ID(in.instance, turn.String()) })
	return in.App.Locks.With(in.ctx, locks, func(ctx context.Context) error {
		versions, err := in.App.Archive.Instance(in.instance).Versions(ctx, turns...)
		if err != nil {
			return err
		}
		var stored []*otlp.Record
		for i, turn := range turns {
			if versions[i] == 0 {
				continue
			}
			changed, err := in.queries.Records(ctx, turn, func(signal otlp.Signal, span otlp.SpanID) bool {
				return signal == otlp.Traces && in.spans.Changes(turn, span)
			})
			if err != nil && !errors.Is(err, query.ErrDamaged) { // one damaged turn must not cost the batch
				return err
			}
			stored = append(stored, changed...)
		}
		request, err := in.spans.Request(stored...)
		if err != nil {
			return err
		}
		return in.store(ctx, otlp.Traces, request)
	})
}

func (in *ingestion) storeScores() error {
	if in.scores == nil {
		return nil
	}
	return in.store(in.ctx, otlp.Logs, dialect.AuthoredRequest(in.scores...))
}

func (c *call) store(ctx context.Context, signal otlp.Signal, request []byte) error {
	receipt, err := c.Ingest(ctx, c.instance, signal, request)
	if err == nil && receipt.Count > 0 {
		return refusal.Invalid("%d of %d records were not kept, and the rest were: %s", receipt.Count, receipt.Records, receipt.Reason)
	}
	return err
}
