package demo

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/sdk"
)

// tape records spans through the OpenTelemetry SDK, on a clock that its player moves and with ids
// from its player's seed.
type tape struct {
	trace.TracerProvider
	recorder *sdk.Recorder
	spans    *tracetest.SpanRecorder
	now      time.Time
	ids      *rand.Rand
}

func newTape(service string) *tape {
	const unlimited = -1 // whatever the environment says
	t := &tape{spans: tracetest.NewSpanRecorder()}
	t.TracerProvider = sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(t.spans),
		sdktrace.WithIDGenerator(t),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithRawSpanLimits(sdktrace.SpanLimits{
			AttributeValueLengthLimit: unlimited, AttributeCountLimit: unlimited,
			EventCountLimit: unlimited, AttributePerEventCountLimit: unlimited,
		}),
		sdktrace.WithResource(resource.NewSchemaless(
			attribute.String("service.name", service), attribute.String("deployment.environment.name", "demo"), attribute.Bool(dialect.DemoKey, true))))
	t.recorder = sdk.New(t)
	return t
}

func (t *tape) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	binary.BigEndian.PutUint64(id[:8], t.ids.Uint64())
	binary.BigEndian.PutUint64(id[8:], t.ids.Uint64())
	return id, t.NewSpanID(ctx, id)
}

func (t *tape) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], t.ids.Uint64())
	return id
}

func (t *tape) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	return timedTracer{t.TracerProvider.Tracer(name, options...), &t.now}
}

// request returns what was recorded as an export request.
func (t *tape) request() ([]byte, error) {
	var client capture
	if err := otlptrace.NewUnstarted(&client).ExportSpans(context.Background(), t.spans.Ended()); err != nil {
		return nil, err
	}
	return proto.Marshal(&tracepb.TracesData{ResourceSpans: client.spans})
}

type timedTracer struct {
	trace.Tracer
	now *time.Time
}

func (t timedTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := t.Tracer.Start(ctx, name, append(options, trace.WithTimestamp(*t.now))...)
	return ctx, timedSpan{span, t.now}
}

type timedSpan struct {
	trace.Span
	now *time.Time
}

func (s timedSpan) AddEvent(name string, options ...trace.EventOption) {
	s.Span.AddEvent(name, append(options, trace.WithTimestamp(*s.now))...)
}

func (s timedSpan) End(options ...trace.SpanEndOption) {
	s.Span.End(append(options, trace.WithTimestamp(*s.now))...)
}

// capture is an OTLP client that keeps what it is to send.
type capture struct {
	spans []*tracepb.ResourceSpans
}

func (*capture) Start(context.Context) error { return nil }
func (*capture) Stop(context.Context) error  { return nil }

func (c *capture) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	c.spans = spans
	return nil
}
