// Package badger keeps a store in a local folder that belongs to one process.
//
// The folder holds two Badger databases, called trees. Packs have one to themselves, without block
// compression or block checksums: Badger drops the rest of a file after a block that fails either,
// whereas a pack checks itself, so a flipped byte costs that pack alone. Every other table is in
// the index tree, which is compressed, and whose compactions never copy a pack.
package badger

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Options are an engine's settings. The zero value is ready to use.
type Options struct {
	// Logger hears of damage, and gets Badger's errors.
	Logger *zap.Logger
	// MinFreeBytes is the free space below which new data is refused.
	// Zero means a tenth of the volume, between 96 and 512 MiB, plus the room to rewrite the index.
	MinFreeBytes int64
	// MustExist refuses a folder that holds no store, rather than starting one there.
	MustExist bool
}

// Engine is a store.Engine on Badger.
type Engine struct {
	dir          string
	logger       *zap.Logger
	index, packs *tree
	disk         disk

	// upkeep admits one Drop or Reclaim at a time, since both stop Badger's compactors.
	upkeep chan struct{}

	calls   sync.WaitGroup
	writers sync.WaitGroup
	closing chan struct{}

	mu      sync.Mutex // also guards each tree's version and readers, so that a snapshot spans both
	closed  bool
	failure error // the I/O error after which nothing more is written
}

var _ store.Engine = (*Engine)(nil)

var errClosed = fmt.Errorf("%w: it is closed", store.ErrUnavailable)

// Open opens the store in a folder, or starts one there.
func Open(dir string, opts Options) (*Engine, error) {
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	if err := prepareFolder(dir, opts.MustExist); err != nil {
		return nil, err
	}
	e := &Engine{
		dir:     dir,
		logger:  opts.Logger,
		disk:    disk{minFree: opts.MinFreeBytes, measure: func() (int64, int64, error) { return volumeSpace(dir) }},
		upkeep:  make(chan struct{}, 1),
		closing: make(chan struct{}),
	}
	if err := e.disk.require(reserveBytes); err != nil {
		return nil, fmt.Errorf("cannot open the data folder %s: %w", dir, err)
	}
	var err error
	if e.index, err = openIndex(dir, opts.Logger); err != nil {
		return nil, describeOpenError(dir, err)
	}
	if e.packs, err = openPacks(dir, opts.Logger); err != nil {
		return nil, errors.Join(describeOpenError(dir, err), e.index.db.Close())
	}
	if e.index.tableBytes() <= checkAtStartBytes {
		_, err = e.noteIndexDamage(context.Background())
	}
	if err := errors.Join(err, e.replayJournals(), e.index.findSplitKeys(), syncFolder(dir)); err != nil {
		return nil, errors.Join(describeOpenError(dir, err), e.closeTrees())
	}
	for _, t := range e.trees() {
		e.writers.Go(func() { e.runWriter(t) })
	}
	return e, nil
}

func (e *Engine) trees() []*tree {
	return []*tree{e.index, e.packs}
}

func (e *Engine) treeOf(key []byte) *tree {
	if len(key) > 0 && store.Table(key[0]) == store.TablePacks {
		return e.packs
	}
	return e.index
}

// enter admits a call, which must end with e.calls.Done.
func (e *Engine) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errClosed
	}
	e.calls.Add(1)
	return nil
}

// interrupted reports why a long call should stop.
func (e *Engine) interrupted(ctx context.Context) error {
	select {
	case <-e.closing:
		return errClosed
	default:
		return ctx.Err()
	}
}

// fail stops all later writes: Badger's memory may now hold what its files do not.
func (e *Engine) fail(err error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil {
		e.failure = fmt.Errorf("%w: a write to %s failed, and none is taken until lenscol restarts: %w", store.ErrUnavailable, e.dir, err)
	}
	return e.failure
}

func (e *Engine) failed() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failure
}

// Status reports the blocks that the folder takes. It fails once a write has.
func (e *Engine) Status(ctx context.Context) (store.Status, error) {
	if err := e.enter(ctx); err != nil {
		return store.Status{}, err
	}
	defer e.calls.Done()
	size, err := allocatedBytes(e.dir)
	status := store.Status{Engine: "badger", DiskBytes: size, LowDisk: e.disk.admitNewData(0, e.index.tableBytes()) != nil}
	return status, errors.Join(err, e.failed())
}

// Exclusive is always true: Badger locks its folder.
func (*Engine) Exclusive() bool {
	return true
}

// Close waits for the calls in progress and closes the files.
func (e *Engine) Close() error {
	e.mu.Lock()
	wasClosed := e.closed
	e.closed = true
	e.mu.Unlock()
	if wasClosed {
		return nil
	}
	close(e.closing)
	e.calls.Wait()
	for _, t := range e.trees() {
		close(t.requests)
	}
	e.writers.Wait()
	if err := e.disk.require(reserveBytes / 2); err != nil {
		// Closing writes tables, which would end the process. The logs already hold every commit.
		return fmt.Errorf("left %s to be recovered at the next start: %w", e.dir, err)
	}
	return e.closeTrees()
}

// closeTrees closes the index last, because its lock stands for the folder's.
func (e *Engine) closeTrees() error {
	return errors.Join(e.packs.db.Close(), e.index.db.Close())
}
