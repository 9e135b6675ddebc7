// Package lensreceiver receives OTLP traces and logs over HTTP and gRPC. Beyond the stock receiver
// it checks keys, bounds its memory, reads JSON as exporters write it, and rejects a bad span alone.
package lensreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
)

// NewFactory returns the factory of the receiver "lens".
func NewFactory() receiver.Factory {
	var all sharing
	return receiver.NewFactory(component.MustNewType("lens"), defaultConfig,
		receiver.WithTraces(func(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces) (receiver.Traces, error) {
			r := all.receiver(set, cfg.(*Config))
			r.traces = next
			return r, nil
		}, component.StabilityLevelBeta),
		receiver.WithLogs(func(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
			r := all.receiver(set, cfg.(*Config))
			r.logs = next
			return r, nil
		}, component.StabilityLevelBeta),
	)
}

// sharing gives the pipelines of both signals one receiver for each config, which binds its ports once.
type sharing struct{ receivers sync.Map }

func (s *sharing) receiver(set receiver.Settings, cfg *Config) *lensReceiver {
	r, _ := s.receivers.LoadOrStore(cfg, &lensReceiver{config: cfg, settings: set, forget: func() { s.receivers.Delete(cfg) }})
	return r.(*lensReceiver)
}
