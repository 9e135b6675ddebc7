// Package badger keeps a store in a local folder that belongs to one process.
//
// A commit is one append to the journal, and is read from memory until the journal file is full. A checkpoint
// then gives the last change to each key to one of two Badger databases, called trees, and the file is removed
// once Badger has it in sorted files. Packs have a tree to themselves, without compression. Every other table
// is in the index tree, which is compressed, and whose compactions never copy a pack. A long pack has a file of
// its own, and only a reference to it goes through the journal and the tree.
//
// The spare holds a second copy of what cannot be derived. Badger deletes files that it does not know and
// panics on some damage, so a survey reads the folder first, and ReadOnly and Repair do without Badger.
package badger

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/wait"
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

// Engine is a store.Engine on Badger. Its locks are taken in the order of its fields.
type Engine struct {
	dir          string
	logger       *zap.Logger
	index, packs *tree
	spare        *spare
	long         *longFiles
	disk         disk
	lock         io.Closer

	requests   chan *request
	calls      sync.WaitGroup
	background sync.WaitGroup
	closing    chan struct{}
	handedOver atomic.Bool

	// upkeep admits one cut, flush or purge at a time, since each stops Badger's compactors.
	upkeep   wait.Lock
	dropping atomic.Bool

	writing     sync.Mutex
	journal     *journal
	latestBytes int

	// applying is held to write to the trees.
	applying sync.Mutex

	mu sync.Mutex
	// latest holds the commits of the journal file being written, and earlier those of the checkpoint that waits.
	earlier, latest recent
	waiting         *checkpoint
	applied         []*checkpoint // whose journal files are still needed
	readers         list.List     // of reader, oldest first
	reads           uint64
	closed          bool
	failure         error // after which nothing more is written
}

var _ store.Engine = (*Engine)(nil)

var errClosed = fmt.Errorf("%w: it is closed", store.ErrUnavailable)

func (e *Engine) trees() []*tree {
	return []*tree{e.index, e.packs}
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
	status := store.Status{Engine: "badger", DiskBytes: size, LowDisk: e.disk.admit(0, true, e.index.bytes.Load()) != nil}
	return status, errors.Join(err, e.failed())
}

// Exclusive is always true: the folder is locked.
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
	close(e.requests)
	e.background.Wait()
	var err error
	if e.failed() == nil {
		err = e.emptyJournal()
	}
	return errors.Join(err, e.closeFiles())
}

// emptyJournal leaves every commit in sorted files.
func (e *Engine) emptyJournal() error {
	if err := e.checkpointNow(); err != nil {
		return fmt.Errorf("left %s to be recovered at the next start: %w", e.dir, err)
	}
	err := errors.Join(e.removeDead(context.Background()), e.rewriteSpare(func(size int64) int64 { return size / 4 }))
	if !e.handedOver.Load() && e.index.isLoose() {
		err = errors.Join(err, e.flush(e.index))
	}
	if closeErr := errors.Join(e.packs.db.Close(), e.index.db.Close()); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return errors.Join(err, e.startJournal(e.journal.number+1, e.journal.commit, e.journal.number+1))
}

// closeFiles closes whatever is open.
func (e *Engine) closeFiles() (err error) {
	for _, t := range e.trees() {
		// Closing writes sorted files, and on a full disk that would end the process.
		if t != nil && t.db != nil && e.disk.require(reserveBytes/2) == nil {
			err = errors.Join(err, t.db.Close())
		}
	}
	// Every write to these was checked, and a failure may have closed them.
	if e.journal != nil {
		_ = e.journal.file.Close()
	}
	if e.spare != nil {
		_ = e.spare.file.Close()
	}
	return errors.Join(err, e.lock.Close())
}
