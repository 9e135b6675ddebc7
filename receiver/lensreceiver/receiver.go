package lensreceiver

import (
	"context"
	"errors"
	"net"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/receiver"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

type lensReceiver struct {
	config   *Config
	settings receiver.Settings
	traces   consumer.Traces
	logs     consumer.Logs
	forget   func()

	store   *lensstore.Store
	budget  *budget
	metrics *metrics
	// direct says for each signal that requests go straight to the store.
	direct map[otlp.Signal]bool

	started bool
	// stops each let one server finish what it has accepted.
	stops   []func(context.Context)
	serving sync.WaitGroup
}

// Start is called once for each signal.
func (r *lensReceiver) Start(ctx context.Context, host component.Host) (err error) {
	if r.started {
		return nil
	}
	r.started = true
	if r.store, err = lensstore.From(host, r.config.Store); err != nil {
		return err
	}
	r.direct = map[otlp.Signal]bool{
		otlp.Traces: r.config.Direct && r.store.IsAllThatFollows(r.settings.ID, pipeline.SignalTraces),
		otlp.Logs:   r.config.Direct && r.store.IsAllThatFollows(r.settings.ID, pipeline.SignalLogs),
	}
	r.budget = newBudget(r.config.MaxInFlightMiB << 20)
	if r.metrics, err = newMetrics(r.settings); err != nil {
		return err
	}
	if config := r.config.Protocols.GRPC.Get(); config != nil {
		if err := r.startGRPC(ctx, host, *config); err != nil {
			return err
		}
	}
	if config := r.config.Protocols.HTTP.Get(); config != nil {
		return r.startHTTP(ctx, host, *config)
	}
	return nil
}

// serve runs a server, which returns the error stopped when it was asked to stop.
func (r *lensReceiver) serve(host component.Host, d *door, listener net.Listener, run func(net.Listener) error, stopped error) {
	r.settings.Logger.Info("Receiving OTLP", zap.String("transport", d.transport), zap.Stringer("endpoint", listener.Addr()))
	r.serving.Go(func() {
		if err := run(listener); err != nil && !errors.Is(err, stopped) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	})
}

// Shutdown stops listening, and returns once every request under way has its answer.
func (r *lensReceiver) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.config.RequestTimeout)
	defer cancel()
	for _, stop := range r.stops {
		r.serving.Go(func() { stop(ctx) })
	}
	r.serving.Wait()
	r.stops = nil
	r.forget()
	return nil
}
