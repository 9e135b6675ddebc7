package records

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// DB is a process's one way to the records of a store. It merges the transactions that are waiting into
// one conditional batch, so that they share a sync and never conflict with each other.
type DB struct {
	engine store.Engine

	mu       sync.Mutex
	queue    []*update
	draining bool
}

// New returns the records of a store. An exclusive engine must have only one DB.
func New(engine store.Engine) *DB { return &DB{engine: engine} }

// Shared reports whether other processes may use the same records.
func (db *DB) Shared() bool { return !db.engine.Exclusive() }

// Update runs a serializable transaction, and returns once it is durable or has failed. If apply fails,
// nothing is written. Any other failure but store.ErrUnavailable has written nothing either.
//
// apply may run several times, must be quick, and must not call the DB. expected names records that it
// will get, so that a whole group of transactions reads in one round trip.
//
// There is no context, since a caller that left early could not know what it had written.
func (db *DB) Update(apply func(*Tx) error, expected ...Key) error {
	return db.commit(&update{apply: apply, expected: expected})
}

// Admit is Update for new work, which a nearly full disk refuses while it still lets accepted work finish.
func (db *DB) Admit(apply func(*Tx) error, expected ...Key) error {
	return db.commit(&update{apply: apply, expected: expected, sheddable: true})
}

// Each calls do for many items side by side, so that their transactions share commits. It returns the first failure.
func Each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(maxGroup)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// update is a transaction on its way to a commit.
type update struct {
	apply     func(*Tx) error
	expected  []Key
	sheddable bool

	err       error
	committed []func()
	done      chan struct{}
}

const (
	commitTimeout = 20 * time.Second
	maxGroup      = 1024
)

func (db *DB) commit(u *update) error {
	u.done = make(chan struct{})
	db.mu.Lock()
	db.queue = append(db.queue, u)
	if !db.draining {
		db.draining = true
		go db.drain()
	}
	db.mu.Unlock()
	if <-u.done; u.err != nil {
		return u.err
	}
	for _, do := range u.committed {
		do()
	}
	return nil
}

func (db *DB) drain() {
	for {
		// Callers that are ready to run get the chance to join this group.
		runtime.Gosched()
		db.mu.Lock()
		waiting := db.queue
		db.queue, db.draining = nil, len(waiting) > 0
		db.mu.Unlock()
		if len(waiting) == 0 {
			return
		}
		for len(waiting) > 0 {
			n := db.write(waiting[:min(len(waiting), maxGroup)])
			for _, u := range waiting[:n] {
				close(u.done)
			}
			waiting = waiting[n:]
		}
	}
}

// write commits as many of the first updates as fit in a batch, and returns how many.
func (db *DB) write(updates []*update) int {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	var lowDisk error
	for try := 1; ; try++ {
		g := newGroup(ctx, db.engine, updates)
		n := g.run(updates, lowDisk)
		err := g.err
		if err == nil && len(g.changed) > 0 {
			err = db.engine.Write(ctx, g.batch())
		}
		switch {
		case err == nil:
			return n
		case errors.Is(err, store.ErrConflict) && ctx.Err() == nil:
			time.Sleep(rand.N(time.Duration(min(try, 20)) * time.Millisecond))
		case errors.Is(err, store.ErrLowDisk) && g.sheddable:
			lowDisk = err
		default:
			if !errors.Is(err, store.ErrUnavailable) {
				err = errors.Join(store.ErrUnavailable, err)
			}
			for _, u := range updates {
				u.err = err
			}
			return len(updates)
		}
	}
}
