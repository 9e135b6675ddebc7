// Package jobs runs background work for any number of processes that share a store: work that recurs
// (Runner), work that one process holds (Leases), work that is due and is tried again (Queue), and work
// that follows a change log (Reader). Whatever a process leaves undone when it dies, another does, so
// work may be done twice and must not mind.
package jobs

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// A runner that misses its heartbeats for aliveFor loses its leases.
const (
	beatEvery = 2 * time.Second
	aliveFor  = 10 * time.Second
)

// heartbeats holds, under each runner's id, when it counts as dead.
var heartbeats = records.Declare(records.Type[time.Time]{Name: "heartbeat", Table: store.TableRouter, Tag: "p"})

// Runner runs one component's jobs in this process, and holds their leases.
type Runner struct {
	db     *records.DB
	logger *zap.Logger
	id     string

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns a runner with a new identity, which lives until Close.
func Start(db *records.DB, logger *zap.Logger) (*Runner, error) {
	r := &Runner{db: db, logger: logger, id: rand.Text()}
	if err := r.beat(time.Now().Add(aliveFor)); err != nil {
		return nil, err
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	if db.Shared() {
		r.Every(beatEvery, "renew leases", func(context.Context) error { return r.beat(time.Now().Add(aliveFor)) })
	}
	return r, nil
}

// Close ends the jobs and waits for them. Other processes can then take over the leases at once.
func (r *Runner) Close() error {
	r.stop()
	r.running.Wait()
	return r.beat(time.Time{})
}

// Every does work in this process, once in each period. what completes "could not", for the log.
func (r *Runner) Every(period time.Duration, what string, work func(context.Context) error) {
	r.running.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-r.ctx.Done():
				return
			case <-tick:
				r.report(what, guarded(r.ctx, work))
			}
		}
	})
}

// duties holds the lease on each job that only one process should do.
var duties = DeclareLeases(records.Type[Lease[struct{}]]{Name: "duty"})

// EveryInOne is Every for work that one process does for all. Processes agree on it by what.
func (r *Runner) EveryInOne(period time.Duration, what string, work func(context.Context) error) {
	r.Every(period, what, func(ctx context.Context) error {
		if mine, err := duties.Acquire(ctx, r, what); !mine {
			return err
		}
		return work(ctx)
	})
}

// guarded keeps a fault in one job from ending the process, again after each restart.
func guarded(ctx context.Context, work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return work(ctx)
}

func (r *Runner) report(what string, err error) {
	if err != nil && r.ctx.Err() == nil {
		r.logger.Warn("A background job could not "+what, zap.Error(err))
	}
}

func (r *Runner) beat(until time.Time) error {
	if !r.db.Shared() {
		return nil
	}
	return r.db.Update(func(tx *records.Tx) error {
		heartbeats.At(records.WholeStore, r.id).Put(tx, &until)
		return nil
	})
}

// others returns the ids of the other runners that live, and forgets the dead ones. Where no other process
// can open the store, there are none.
func (r *Runner) others(ctx context.Context, now time.Time) (map[string]bool, error) {
	if !r.db.Shared() {
		return nil, nil
	}
	alive := map[string]bool{}
	var dead []string
	all := records.Range{Malformed: func(id string, _ error) { dead = append(dead, id) }}
	err := heartbeats.Scan(ctx, r.db, all, func(id string, until *time.Time) error {
		if until.After(now) {
			alive[id] = id != r.id
		} else {
			dead = append(dead, id)
		}
		return nil
	})
	if err != nil || len(dead) == 0 {
		return alive, err
	}
	return alive, r.db.Update(func(tx *records.Tx) error {
		for _, id := range dead {
			heartbeat := heartbeats.At(records.WholeStore, id)
			if until, err := heartbeat.Get(tx); err != nil || !until.After(now) {
				heartbeat.Delete(tx)
			}
		}
		return nil
	})
}
