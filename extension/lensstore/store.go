package lensstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/transfer"
	"github.com/lenscol/lenscol/router/engine"
)

// Store is the open store and what goes with it. Its methods work between Start and Shutdown.
type Store struct {
	id        component.ID
	config    *Config
	telemetry component.TelemetrySettings

	engine  store.Engine
	records *records.DB
	runner  *jobs.Runner
	archive *archive.Archive
	keyring *auth.Keyring
	pricing *pricing.Keeper
	masker  *mask.Masker
	salt    []byte
	board   diagnostics.Board
	keyFile string
	gauges  metric.Registration
	wiring  wiring

	mu      sync.Mutex
	onErase []EraseHook

	Router atomic.Pointer[engine.Engine]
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
func (s *Store) Start(ctx context.Context, _ component.Host) (err error) {
	config, logger := s.config, s.telemetry.Logger
	if s.masker, err = mask.New(config.Masking); err != nil {
		return err
	}
	s.engine, err = openEngine(ctx, config.Directory, string(config.MongoDB), badger.Options{Logger: logger, MinFreeBytes: int64(config.MinFreeDisk)})
	if err != nil {
		return err
	}
	if err := transfer.CheckFinished(ctx, s.engine); err != nil {
		return err
	}
	s.records = records.New(s.engine)
	defaults := deletion.Defaults{Retention: config.Retention.ForArchive(), Removal: s.masker.Removal()}
	if err := deletion.Adopt(ctx, s.engine, s.records, defaults, logger); err != nil {
		return err
	}
	s.archive, err = archive.Open(ctx, s.engine, archive.Options{Logger: logger, Retention: defaults.Retention, Removal: defaults.Removal})
	if err != nil {
		return err
	}
	if s.runner, err = jobs.Start(s.records, logger); err != nil {
		return err
	}
	if s.pricing, err = pricing.Open(ctx, s.records, config.Prices); err != nil {
		return err
	}
	if s.records.Shared() {
		s.runner.Every(pricing.RefreshEvery, "read the prices", s.pricing.Refresh)
	}
	if err := s.openKeyring(); err != nil {
		return err
	}
	s.runner.EveryInOne(auth.SignInFor, "remove expired sign-ins", s.keyring.RemoveExpired)
	if s.salt, err = s.keyring.Salt(ctx); err != nil {
		return err
	}
	return s.registerGauges()
}

func (s *Store) openKeyring() (err error) {
	secret := strings.TrimSpace(os.Getenv(auth.OwnerKeyEnv))
	if secret == "" {
		if secret, err = auth.EnsureOwnerKey(s.config.Directory); err != nil {
			return fmt.Errorf("the owner's key cannot be kept in the data folder, and %s is not set: %w", auth.OwnerKeyEnv, err)
		}
		s.keyFile = auth.OwnerKeyFile(s.config.Directory)
		s.telemetry.Logger.Info("The owner's key is in a file", zap.String("path", s.keyFile))
	}
	s.keyring = auth.New(s.records, secret)
	return nil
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
		status, err := s.engine.Status(ctx)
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
	if s.runner != nil {
		err = errors.Join(err, s.runner.Close())
	}
	if s.archive != nil {
		err = errors.Join(err, s.archive.Close())
	}
	if s.engine != nil {
		err = errors.Join(err, s.engine.Close())
	}
	return err
}

// Engine is the database.
func (s *Store) Engine() store.Engine { return s.engine }

// Records holds the mutable truth.
func (s *Store) Records() *records.DB { return s.records }

// Archive holds the turns. Add to it through Ingest, and erase through Erase.
func (s *Store) Archive() *archive.Archive { return s.archive }

// Keyring holds the instances and keys.
func (s *Store) Keyring() *auth.Keyring { return s.keyring }

// OwnerKeyFile is the file that holds the owner's key, or "" if the environment gave the key.
func (s *Store) OwnerKeyFile() string { return s.keyFile }

// Prices is the built-in table with the operator's changes.
func (s *Store) Prices() *price.Table { return s.pricing.Table() }

// Pricing changes the prices.
func (s *Store) Pricing() *pricing.Keeper { return s.pricing }

// Diagnostics tells what senders sent lately.
func (s *Store) Diagnostics() *diagnostics.Board { return &s.board }

// MaskText returns what the store would keep of a piece of content.
func (s *Store) MaskText(text string) string { return s.masker.Content(text) }

// Aliases returns the ids under which a user or a session may be stored: its own, and that which masking makes of it.
func (s *Store) Aliases(id string) []string { return mask.Aliases(id, s.salt) }

// EraseHook erases what a component keeps about turns and their sessions. A session may have no turn yet.
// It returns further turns to erase, which are then dropped if they arrive later.
type EraseHook = func(ctx context.Context, instance string, sessions []string, turns []otlp.TraceID) ([]otlp.TraceID, error)

// OnErase adds a hook to every later Erase.
func (s *Store) OnErase(hook EraseHook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onErase = append(s.onErase, hook)
}

// Erase erases turns everywhere. They go from the archive last, so that a failed erasure can be asked for again.
func (s *Store) Erase(ctx context.Context, instance string, sessions []string, turns []otlp.TraceID) error {
	s.mu.Lock()
	hooks := slices.Clone(s.onErase)
	s.mu.Unlock()
	for _, hook := range hooks {
		more, err := hook(ctx, instance, sessions, turns)
		if err != nil {
			return err
		}
		turns = slices.Concat(turns, more)
	}
	return s.archive.Instance(instance).Erase(ctx, turns)
}
