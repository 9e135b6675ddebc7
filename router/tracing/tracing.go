// Package tracing records the router's own work as turns, and hands them to the collector's pipeline.
package tracing

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/http"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/sdk"
)

// Tracer starts turns.
type Tracer struct {
	recorder *sdk.Recorder
	exporter exporter
	// privatePipeline lets a private task's spans carry content.
	privatePipeline bool
}

// New returns a tracer whose turns go to next.
func New(next consumer.Traces, privatePipeline bool, logger *zap.Logger) *Tracer {
	// The sampler and limits are set so that no OTEL_ variable meant for the host thins the record.
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithIDGenerator(ids{}), sdktrace.WithSpanProcessor(gatherer{}),
		sdktrace.WithRawSpanLimits(sdktrace.SpanLimits{AttributeValueLengthLimit: -1, AttributeCountLimit: -1}),
	)
	return &Tracer{
		recorder: sdk.New(provider), privatePipeline: privatePipeline,
		exporter: exporter{next: next, logger: logger, waiting: map[string]*backlog{}},
	}
}

// Close waits for the turns that are still on their way.
func (t *Tracer) Close() { t.exporter.draining.Wait() }

// TurnFor returns a new turn, or the caller's if the header has a valid traceparent.
func TurnFor(header http.Header) task.Turn {
	if header["Traceparent"] == nil {
		return NewTurn()
	}
	parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(header)))
	if parent.IsValid() {
		return task.Turn{TraceID: parent.TraceID().String(), Parent: parent.SpanID().String()}
	}
	return NewTurn()
}

// NewTurn returns a turn that nothing has joined yet.
func NewTurn() task.Turn {
	var id trace.TraceID
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()|1)
	return task.Turn{TraceID: id.String()}
}

type turnKey struct{}

// ids gives a root span the trace id that its task was promised.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	id := ctx.Value(turnKey{}).(*Turn).traceID
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(context.Context, trace.TraceID) trace.SpanID { return newSpanID() }

func newSpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}

// gatherer keeps each span with its turn, which is exported whole.
type gatherer struct{}

func (gatherer) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	turn := ctx.Value(turnKey{}).(*Turn)
	turn.spans = append(turn.spans, span)
}

func (gatherer) OnEnd(sdktrace.ReadOnlySpan)      {}
func (gatherer) Shutdown(context.Context) error   { return nil }
func (gatherer) ForceFlush(context.Context) error { return nil }
