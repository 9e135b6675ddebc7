// Package archive keeps spans and log records on a store engine, and everything derived from them current.
// It only builds its parts and joins them. Any number of processes may share a store.
//
//	writer     commits packs, with addresses to find repeated text
//	fold       hands committed packs to filing, which writes the directory, the views and the change log
//	upkeep     expires turns, and runs repack and repair when they are due
//	state      orders all those writes
//	packs      reads records back
//	upgrade    converts an earlier format
package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/archive/upgrade"
	"github.com/lenscol/lenscol/internal/storage/archive/writer"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

var (
	// ErrNotFound reports a turn that is not, or no longer, stored.
	ErrNotFound = errors.New("no such turn")
	// ErrDamaged reports stored bytes that are not what was written.
	ErrDamaged = store.ErrDamaged
	// ErrRebuilding is the store.ErrUnavailable of what needs derived data that is being made again.
	ErrRebuilding = state.ErrRebuilding
)

//nolint:revive // each is documented in the part that it comes from
type (
	Retention  = state.Retention
	Progress   = state.Progress
	Rejected   = writer.Rejected
	Waiting    = directory.Waiting
	Owners     = filing.Owners
	View       = filing.View
	Report     = repair.Report
	Damage     = repair.Damage
	Candidates = wordindex.Candidates
)

// Options tune an archive. The zero value is right for a server.
type Options struct {
	Logger *zap.Logger
	Now    func() time.Time
	// Retention holds for instances that have none of their own.
	Retention Retention
	// Removal takes out content that has expired.
	Removal dialect.Removal
	// Amend adds what the records do not hold to summaries that are about to be filed.
	Amend func(ctx context.Context, instance string, entries []*catalog.Entry) error
	// Readers name those of the change log. It is not trimmed past any of them. Only the first is sure to be
	// told the sessions of erasures.
	Readers []string
	// Views are kept besides the built-in ones, and replace those of the same name.
	Views []View
	// Upgrading is told how far each stage of an upgrade has come. If it is nil, that is logged.
	Upgrading func(stage string, done, total int64)
	// Manual leaves upkeep to the caller.
	Manual bool
	// ReadOnly opens a store only to verify it, as it is.
	ReadOnly bool
	// VolumeBytes is how much, before compression, seals a volume.
	VolumeBytes int
}

// Archive is the data of every instance.
type Archive struct {
	engine  store.Engine
	options Options
	opened  time.Time
	views   []View
	packs   *packs.Cache
	columns columns.Cache
	tallies *filing.Tallies
	held    atomic.Int64
	// repacking admits the repacks that only save space, as each takes memory.
	repacking wait.Lock

	mu        sync.Mutex
	instances map[string]*Instance

	// background ends when the archive closes.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// Open stamps an empty store with its format or upgrades an older one, and starts upkeep.
func Open(ctx context.Context, engine store.Engine, options Options) (*Archive, error) {
	const volumeBytes = 64 << 20
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.VolumeBytes == 0 {
		options.VolumeBytes = volumeBytes
	}
	a := &Archive{
		engine: engine, options: options, opened: options.Now(), columns: columns.NewCache(), instances: map[string]*Instance{},
		packs: packs.NewCache(), tallies: filing.NewTallies(),
	}
	a.views = viewsOf(engine, a.columns, options.Views)
	a.background, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := a.upgrade(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if !options.Manual && !options.ReadOnly {
		a.running.Go(a.keepUp)
		if !engine.Exclusive() {
			a.running.Go(a.pulse)
		}
	}
	return a, nil
}

// upgrade also finishes a repair, so that a server never starts without its turns.
func (a *Archive) upgrade(ctx context.Context) error {
	version, err := upgrade.Stamped(ctx, a.engine)
	if err != nil || a.options.ReadOnly {
		return err
	}
	if version == 1 {
		if err := a.RequireStopped(ctx); err != nil {
			return fmt.Errorf("the store must be upgraded, but %w", err)
		}
	}
	if err := upgrade.Run(ctx, a.engine, a.progress("Upgrading the store")); err != nil {
		return fmt.Errorf("upgrading the store: %w", err)
	}
	return a.eachInstance(ctx, func(in *Instance) error {
		s, err := in.keeper.Get(ctx)
		if err != nil || s.Repairing() == nil {
			return err
		}
		return in.rebuild(ctx, a.progress("Indexing the store"))
	})
}

func (a *Archive) progress(what string) Progress {
	if a.options.Upgrading != nil {
		return func(done, total int64) { a.options.Upgrading(what, done, total) }
	}
	var last time.Time
	return func(done, total int64) {
		if total > 0 && (done == total || time.Since(last) > time.Second) {
			last = time.Now()
			a.options.Logger.Warn(fmt.Sprintf("%s: %d%%", what, 100*done/total))
		}
	}
}

// Close stops background work. It leaves the engine open.
func (a *Archive) Close() error {
	a.stop()
	a.running.Wait()
	// Nothing is lost without the rest, so it must not hold up the stop for long.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for _, in := range a.inUse() {
		if _, lastWrite := in.writer.Status(); !a.options.Manual || !lastWrite.IsZero() {
			_ = in.upkeep.Stop(ctx)
		}
	}
	return nil
}

// Instance returns the instance with that id, whether or not it holds data.
func (a *Archive) Instance(id string) *Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.instances[id] == nil {
		a.instances[id] = newInstance(a, id)
	}
	return a.instances[id]
}

func (a *Archive) inUse() []*Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.instances))
}

// Instances returns the ids of the instances that have held data.
func (a *Archive) Instances(ctx context.Context) ([]string, error) {
	return state.Instances(ctx, a.engine)
}

// eachInstance goes on past an instance that fails.
func (a *Archive) eachInstance(ctx context.Context, do func(*Instance) error) error {
	ids, err := a.Instances(ctx)
	for _, id := range ids {
		if failure := do(a.Instance(id)); failure != nil {
			err = errors.Join(err, fmt.Errorf("instance %q: %w", id, failure))
		}
	}
	return err
}

// goWork runs work in the background, and logs a failure, which the next round will try again.
func (a *Archive) goWork(name string, work func(context.Context) error) {
	a.running.Go(func() {
		if err := work(a.background); err != nil && a.background.Err() == nil && !isBusy(err) {
			a.options.Logger.Warn(name+" failed", zap.Error(err))
		}
	})
}

// isBusy reports that work must wait for other work.
func isBusy(err error) bool {
	return errors.Is(err, state.ErrLeaseHeld) || errors.Is(err, ErrRebuilding)
}
