package lensreceiver

import (
	"cmp"
	"context"
	"fmt"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// deliver hands a protobuf request on, and counts it in the collector's own receiver metrics.
func (d *door) deliver(ctx context.Context, l *claim, signal otlp.Signal, request []byte) (receipt intake.Receipt, err error) {
	parsed, err := intake.Parse(signal, request)
	if err != nil {
		return receipt, err
	}
	defer parsed.Release()
	size := parsed.Size
	if !d.direct[signal] {
		// A pipeline holds the request twice more: decoded, and encoded again by an exporter.
		size += 2 * (parsed.Size + len(request))
	}
	if err := l.reserve(ctx, size); err != nil {
		return receipt, err
	}

	start, end := d.report.StartTracesOp, d.report.EndTracesOp
	if signal == otlp.Logs {
		start, end = d.report.StartLogsOp, d.report.EndLogsOp
	}
	ctx = start(ctx)
	if d.direct[signal] {
		receipt, err = d.store.Intake.IngestParsed(ctx, l.instance, parsed)
	} else {
		receipt, err = d.forward(ctx, l.instance, signal, request, parsed.Records)
	}
	end(ctx, "otlp", receipt.Records-receipt.Count, err)
	return receipt, err
}

// forward passes a request's sound records to the pipeline.
func (d *door) forward(ctx context.Context, instance string, signal otlp.Signal, request []byte, records []otlp.Record) (receipt intake.Receipt, err error) {
	sound := make([]*otlp.Record, 0, len(records))
	for i := range records {
		if receipt.Reason = cmp.Or(receipt.Reason, records[i].Fault); records[i].Fault == "" {
			sound = append(sound, &records[i])
		} else {
			d.store.Diagnostics.Rejected(ctx, instance, dialect.ServiceOf(records[i].Origin.Resource), signal, 1, records[i].Fault)
		}
	}
	receipt.Records, receipt.Count = len(records), len(records)-len(sound)
	if receipt.Count > 0 {
		request = otlp.AppendRequest(nil, sound...)
	}
	switch {
	case len(sound) == 0:
		return receipt, nil
	case signal == otlp.Logs:
		return receipt, consume(ctx, request, new(plog.ProtoUnmarshaler).UnmarshalLogs, d.logs.ConsumeLogs)
	default:
		return receipt, consume(ctx, request, new(ptrace.ProtoUnmarshaler).UnmarshalTraces, d.traces.ConsumeTraces)
	}
}

func consume[T any](ctx context.Context, request []byte, decode func([]byte) (T, error), next func(context.Context, T) error) error {
	data, err := decode(request)
	if err != nil {
		return fmt.Errorf("%w: %w", intake.ErrMalformed, err)
	}
	return next(ctx, data)
}
