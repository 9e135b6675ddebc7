package lensstore

import (
	"context"
	"errors"
	"path/filepath"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
)

// Store is the extension. It has the parts of lenscol from Start until Shutdown.
type Store struct {
	*app.App

	id        component.ID
	config    *Config
	telemetry component.TelemetrySettings
	gauges    metric.Registration
	wiring    wiring
}

// BadgerDirectory is where a data folder keeps its Badger store.
func BadgerDirectory(directory string) string { return filepath.Join(directory, "badger") }

// OpenEngine opens MongoDB if there is a URI, and else the data folder's Badger store.
func OpenEngine(ctx context.Context, directory, mongoURI string, logger *zap.Logger) (store.Engine, error) {
	return openEngine(ctx, directory, mongoURI, badger.Options{Logger: logger})
}

func openEngine(ctx context.Context, directory, mongoURI string, options badger.Options) (engine store.Engine, err error) {
	if mongoURI != "" {
		engine, err = mongo.Open(ctx, mongoURI)
	} else {
		engine, err = badger.Open(BadgerDirectory(directory), options)
	}
	if err != nil {
		return nil, err
	}
	return engine, nil
}

// Start opens the store, so that a collector that cannot have it fails at once.
func (s *Store) Start(ctx context.Context, _ component.Host) error {
	config, logger := s.config, s.telemetry.Logger
	engine, err := openEngine(ctx, config.Directory, string(config.MongoDB), badger.Options{Logger: logger, MinFreeBytes: int64(config.MinFreeDisk)})
	if err != nil {
		return err
	}
	s.App, err = app.Open(ctx, engine, app.Config{
		Directory: config.Directory, Retention: config.Retention.ForArchive(), Masking: config.Masking, Prices: config.Prices, Logger: logger,
		PublicURL: config.PublicURL, AllowHosts: config.AllowHosts, OpenID: config.OIDC,
	})
	if err != nil {
		return errors.Join(err, engine.Close())
	}
	return s.registerGauges()
}

func (s *Store) registerGauges() error {
	meter := s.telemetry.MeterProvider.Meter("github.com/lenscol/lenscol/extension/lensstore")
	disk, err := meter.Int64ObservableGauge("lenscol_store_disk_bytes", metric.WithDescription("Bytes that the store takes on disk."))
	if err != nil {
		return err
	}
	low, err := meter.Int64ObservableGauge("lenscol_store_low_disk", metric.WithDescription("1 while new data is refused for lack of disk."))
	if err != nil {
		return err
	}
	s.gauges, err = meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		status, err := s.Engine.Status(ctx)
		if err != nil {
			return err
		}
		var isLow int64
		if status.LowDisk {
			isLow = 1
		}
		observer.ObserveInt64(disk, status.DiskBytes)
		observer.ObserveInt64(low, isLow)
		return nil
	}, disk, low)
	return err
}

// Shutdown closes whatever Start opened.
func (s *Store) Shutdown(context.Context) (err error) {
	if s.gauges != nil {
		err = s.gauges.Unregister()
	}
	if s.App != nil {
		err = errors.Join(err, s.Close(), s.Engine.Close())
	}
	return err
}
