package lensreceiver

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

// metrics are what the collector's standard receiver metrics leave out.
type metrics struct {
	bytes, refusals, rejections metric.Int64Counter
}

func newMetrics(set receiver.Settings) (*metrics, error) {
	meter := set.MeterProvider.Meter("github.com/lenscol/lenscol/receiver/lensreceiver")
	var errs error
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return c
	}
	m := &metrics{
		bytes:      counter("lenscol_receiver_bytes", "Bytes of requests read, after decompression."),
		refusals:   counter("lenscol_receiver_refused_requests", "Requests refused whole, by reason."),
		rejections: counter("lenscol_receiver_rejected_records", "Spans and log records rejected through partial success."),
	}
	return m, errs
}

func (m *metrics) received(ctx context.Context, size int) { m.bytes.Add(ctx, int64(size)) }

func (m *metrics) rejected(ctx context.Context, count int) { m.rejections.Add(ctx, int64(count)) }

func (m *metrics) refused(ctx context.Context, reason diagnostics.Code) {
	m.refusals.Add(ctx, 1, metric.WithAttributes(attribute.String("reason", string(reason))))
}
