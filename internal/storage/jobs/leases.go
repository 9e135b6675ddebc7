package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
)

// ErrLost means that work is no longer this runner's: it was taken over, removed, or has ended.
var ErrLost = errors.New("the work is no longer this process's")

// Lease says which runner has a piece of work. It lasts as long as the runner lives.
type Lease[T any] struct {
	Runner string `json:"process"`
	// State is what the next holder needs to know. T is a struct.
	State T `json:",embed"`
}

// Leases is a kind of work that one runner at a time may do. A transaction that checks its lease with Own
// cannot commit once another runner has the work.
type Leases[T any] struct{ all *records.Type[Lease[T]] }

// DeclareLeases returns a kind of lease, for a package's variable.
func DeclareLeases[T any](t records.Type[Lease[T]]) Leases[T] { return Leases[T]{records.Declare(t)} }

// At names a lease. Putting it grants or updates it, and deleting it ends the work.
func (l Leases[T]) At(id string) records.Ref[Lease[T]] { return l.all.At(records.WholeStore, id) }

// New returns a lease of the runner, for the caller to put.
func (Leases[T]) New(r *Runner, state T) *Lease[T] { return &Lease[T]{r.id, state} }

// Own returns a lease that the runner holds, and otherwise fails with ErrLost.
func (l Leases[T]) Own(tx *records.Tx, r *Runner, id string) (*Lease[T], error) {
	return l.heldBy(tx, r.id, id)
}

func (l Leases[T]) heldBy(tx *records.Tx, runner, id string) (*Lease[T], error) {
	lease, err := l.At(id).Get(tx)
	if errors.Is(err, records.ErrNotFound) || err == nil && lease.Runner != runner {
		return nil, ErrLost
	}
	return lease, err
}

// Holds reports whether a lease, which may be nil, is the runner's.
func (Leases[T]) Holds(r *Runner, lease *Lease[T]) bool { return lease != nil && lease.Runner == r.id }

// Claimable is a lease that a runner holds, or whose holder has died.
type Claimable[T any] struct {
	ID string
	Lease[T]
}

// Claimable returns the leases that no other living runner holds. One that is malformed is reported and left out.
func (l Leases[T]) Claimable(ctx context.Context, r *Runner, now time.Time) (found []Claimable[T], err error) {
	all := records.Range{Malformed: func(_ string, err error) { r.report("read a lease", err) }}
	err = l.all.Scan(ctx, r.db, all, func(id string, lease *Lease[T]) error {
		found = append(found, Claimable[T]{id, *lease})
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Read second, so that a runner that has just started is seen with its leases.
	alive, err := r.others(ctx, now)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, func(c Claimable[T]) bool { return alive[c.Runner] }), nil
}

// Claim makes a lease the runner's. It fails with ErrLost if another was first.
func (l Leases[T]) Claim(tx *records.Tx, r *Runner, c Claimable[T]) (*Lease[T], error) {
	lease, err := l.heldBy(tx, c.Runner, c.ID)
	if err == nil {
		lease.Runner = r.id
		l.At(c.ID).Put(tx, lease)
	}
	return lease, err
}

// Acquire reports whether the runner has a lease, which it takes if no living runner holds it.
func (l Leases[T]) Acquire(ctx context.Context, r *Runner, id string) (bool, error) {
	if !r.db.Shared() {
		return true, nil
	}
	seen, err := l.At(id).Read(ctx, r.db)
	if errors.Is(err, records.ErrNotFound) {
		seen, err = &Lease[T]{}, nil
	}
	if err != nil || seen.Runner == r.id {
		return err == nil, err
	}
	if alive, err := r.others(ctx, time.Now()); err != nil || alive[seen.Runner] {
		return false, err
	}
	mine := false
	err = r.db.Update(func(tx *records.Tx) error {
		lease, err := l.At(id).GetOrZero(tx)
		if mine = err == nil && lease.Runner == seen.Runner; mine {
			lease.Runner = r.id
			l.At(id).Put(tx, lease)
		}
		return err
	}, l.At(id))
	return mine && err == nil, err
}
