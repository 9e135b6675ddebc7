package budget

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Keeper makes the reservations of calls that keep no record of their own. Each is a lease, so that another
// process, or the next, charges it in full if this one dies.
type Keeper struct {
	db     *records.DB
	runner *jobs.Runner
	prefix string
	made   atomic.Int64

	mu sync.Mutex
	// queues holds the claims that wait for room, by the account that lacks it.
	queues map[queueKey]*queue
	// owed holds the settlements that the store could not take.
	owed map[*Reservation]Used
}

type heldCall struct {
	Instance string `json:"instance"`
	Hold     `json:",embed"`
}

var heldCalls = jobs.DeclareLeases(records.Type[jobs.Lease[heldCall]]{Name: "reservation"})

type queueKey struct{ instance, account string }

// queue lets one claim at a time try again, whenever a call of this process is settled.
type queue struct {
	turn, settled chan struct{}
	waiting       int
}

const (
	// pollEvery is how soon a waiting claim sees what tasks and other processes have settled.
	pollEvery = 200 * time.Millisecond
	tidyEvery = 2 * time.Second
)

// Keep returns a keeper that lives as long as the runner. It first charges what dead processes had reserved.
func Keep(ctx context.Context, db *records.DB, runner *jobs.Runner) (*Keeper, error) {
	k := &Keeper{db: db, runner: runner, prefix: rand.Text()[:13], queues: map[queueKey]*queue{}, owed: map[*Reservation]Used{}}
	if err := k.chargeAbandoned(ctx); err != nil {
		return nil, err
	}
	runner.Every(tidyEvery, "settle model calls", k.settleOwed)
	if db.Shared() {
		runner.Every(tidyEvery, "charge the calls of a dead process", k.chargeAbandoned)
	}
	return k, nil
}

// Reservation is money held for a call. It must be settled once.
type Reservation struct {
	Hold
	keeper *Keeper
	claim  *Claim
	lease  records.Ref[jobs.Lease[heldCall]]
}

// Reserve returns once a reservation is durable. While calls in flight hold the room that it needs, it
// waits its turn: it calls beforeWait, which says for how long. It fails as Claim.Reserve does, or with the store's error.
func (k *Keeper) Reserve(ctx context.Context, claim Claim, beforeWait func() time.Duration) (*Reservation, error) {
	r, err := k.try(claim)
	over := lacksRoom(err)
	if over == nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, beforeWait())
	defer cancel()
	q, leave := k.join(queueKey{claim.Instance, over.Account.ID})
	defer leave()
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return nil, err
	}
	for {
		claim.At = time.Now()
		if r, err = k.try(claim); lacksRoom(err) == nil {
			return r, err
		}
		select {
		case <-q.settled:
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// lacksRoom returns a refusal that waiting may lift.
func lacksRoom(err error) *Exceeded {
	if over, ok := errors.AsType[*Exceeded](err); ok && !over.Spent {
		return over
	}
	return nil
}

func (k *Keeper) join(key queueKey) (q *queue, leave func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if q = k.queues[key]; q == nil {
		q = &queue{turn: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
		k.queues[key] = q
	}
	q.waiting++
	return q, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if q.waiting--; q.waiting == 0 {
			delete(k.queues, key)
		}
	}
}

func (k *Keeper) try(claim Claim) (*Reservation, error) {
	r := &Reservation{keeper: k, claim: &claim, lease: heldCalls.At(k.prefix + strconv.FormatInt(k.made.Add(1), 36))}
	err := k.db.Admit(func(tx *records.Tx) (err error) {
		if r.Hold, err = claim.Reserve(tx); err == nil {
			r.lease.Put(tx, heldCalls.New(k.runner, heldCall{claim.Instance, r.Hold}))
		}
		return err
	}, claim.Reads()...)
	if errors.Is(err, store.ErrUnavailable) && r.Totals != nil {
		// It may have been written all the same.
		k.owe(r, Used{})
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Settle returns once what the call used is durable. If the store fails, the reservation stands until it is
// back. with, if it is set, adds to the transaction.
func (r *Reservation) Settle(used Used, with func(*records.Tx)) error {
	k := r.keeper
	err := k.db.Update(func(tx *records.Tx) error {
		if with != nil {
			with(tx)
		}
		// It is gone if it was settled by a write that seemed to fail, or if this process was taken for dead.
		if held, err := r.lease.Exists(tx); !held {
			return err
		}
		r.lease.Delete(tx)
		return r.Hold.Settle(tx, r.claim.Instance, used)
	}, append(r.claim.Reads(), r.lease)...)
	if errors.Is(err, store.ErrUnavailable) {
		k.owe(r, used)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, account := range r.claim.Accounts {
		if q := k.queues[queueKey{r.claim.Instance, account.ID}]; q != nil {
			select {
			case q.settled <- struct{}{}:
			default:
			}
		}
	}
	return err
}

func (k *Keeper) owe(r *Reservation, used Used) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.owed[r] = used
}

func (k *Keeper) settleOwed(context.Context) error {
	k.mu.Lock()
	owed := maps.Clone(k.owed)
	clear(k.owed)
	k.mu.Unlock()
	return records.Each(slices.Collect(maps.Keys(owed)), func(r *Reservation) error { return r.Settle(owed[r], nil) })
}

// chargeAbandoned charges in full the calls of processes that have died, since what they cost cannot be known.
func (k *Keeper) chargeAbandoned(ctx context.Context) error {
	found, err := heldCalls.Claimable(ctx, k.runner, time.Now())
	if err != nil {
		return err
	}
	abandoned := slices.DeleteFunc(found, func(c jobs.Claimable[heldCall]) bool { return heldCalls.Holds(k.runner, &c.Lease) })
	return records.Each(abandoned, func(c jobs.Claimable[heldCall]) error {
		lease := heldCalls.At(c.ID)
		err := k.db.Update(func(tx *records.Tx) error {
			if held, err := lease.Exists(tx); !held {
				return err
			}
			lease.Delete(tx)
			return c.State.Settle(tx, c.State.Instance, Used{c.State.Reserved, c.State.Tokens})
		}, lease)
		// A malformed total refuses every call by itself, and must not keep the router from starting.
		if errors.Is(err, records.ErrMalformed) {
			return nil
		}
		return err
	})
}
