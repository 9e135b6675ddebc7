// Package lensexporter hands each batch of a pipeline to the store, and returns when it is durable.
package lensexporter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Config is the exporter's settings.
type Config struct {
	// Store names the lensstore extension.
	Store component.ID `mapstructure:"store"`
	// Instance takes the batches that name none, as all from the stock receiver do.
	Instance string `mapstructure:"instance"`
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if c.Instance == "" {
		return nil
	}
	return auth.CheckInstanceID(c.Instance)
}

// NewFactory returns the factory of the exporter "lens".
func NewFactory() exporter.Factory {
	return exporter.NewFactory(component.MustNewType("lens"),
		func() component.Config { return &Config{Store: lensstore.DefaultID} },
		exporter.WithTraces(func(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
			e := &lensExporter{config: cfg.(*Config)}
			return exporterhelper.NewTraces(ctx, set, cfg, push(e, otlp.Traces, new(ptrace.ProtoMarshaler).MarshalTraces), e.options()...)
		}, component.StabilityLevelBeta),
		exporter.WithLogs(func(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Logs, error) {
			e := &lensExporter{config: cfg.(*Config)}
			return exporterhelper.NewLogs(ctx, set, cfg, push(e, otlp.Logs, new(plog.ProtoMarshaler).MarshalLogs), e.options()...)
		}, component.StabilityLevelBeta),
	)
}

type lensExporter struct {
	config *Config
	store  *lensstore.Store
}

// options name no queue and no retry: either would acknowledge a batch that is not on disk.
func (e *lensExporter) options() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithStart(e.start),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{Timeout: 30 * time.Second}),
	}
}

// start also creates the configured instance, so that it can be given keys.
func (e *lensExporter) start(ctx context.Context, host component.Host) (err error) {
	if e.store, err = lensstore.From(host, e.config.Store); err != nil || e.config.Instance == "" {
		return err
	}
	if _, err := e.store.Keyring.CreateInstance(ctx, e.config.Instance); !errors.Is(err, auth.ErrExists) {
		return err
	}
	return nil
}

func push[T any](e *lensExporter, signal otlp.Signal, marshal func(T) ([]byte, error)) func(context.Context, T) error {
	return func(ctx context.Context, batch T) error {
		named, _ := auth.InstanceFrom(ctx)
		instance := cmp.Or(named, e.config.Instance)
		if instance == "" {
			return consumererror.NewPermanent(errors.New("the batch names no instance: set instance on the lens exporter, " +
				"or receive through the lens receiver with no batching processor in between"))
		}
		request, err := marshal(batch)
		if err != nil {
			return consumererror.NewPermanent(err)
		}
		// A consumer cannot report rejected records. The store's diagnostics list them.
		_, err = e.store.Intake.Ingest(ctx, instance, signal, request)
		if errors.Is(err, intake.ErrMalformed) {
			return consumererror.NewPermanent(status.Error(codes.InvalidArgument, err.Error()))
		}
		return err
	}
}
