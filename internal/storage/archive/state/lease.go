package state

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// lease lets one process at a time repack or rebuild an instance. It is part of the state, so that a process
// that has lost it cannot write.
type lease struct {
	Holder string `json:"holder"`
	// Until is Unix milliseconds.
	Until int64 `json:"until"`
}

const leaseTerm = 30 * time.Second

// ErrLeaseHeld means that another process is doing the work.
var ErrLeaseHeld = errors.New("another process is repacking or rebuilding")

// Lease is the right to change which volumes an instance has.
type Lease struct {
	keeper *Keeper
	holder string
}

// WithLease takes the lease and keeps it while work runs, or fails with ErrLeaseHeld.
func (k *Keeper) WithLease(ctx context.Context, work func(Lease) error) error {
	k.awaitingLease.Add(1)
	k.leased.Lock()
	k.awaitingLease.Add(-1)
	defer k.leased.Unlock()
	l := Lease{k, rand.Text()}
	// A write that is cancelled may land all the same, and nobody would give that lease up.
	err := k.Update(context.WithoutCancel(ctx), func(s *State, _ *store.Batch) error {
		if k.Engine.Exclusive() || s.Lease.Until < k.Now() {
			s.Lease.Holder = l.holder
		}
		return l.extend(s)
	})
	if err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		for !k.Engine.Exclusive() && wait.For(working, leaseTerm/4) == nil {
			_ = k.Update(working, func(s *State, _ *store.Batch) error { return l.extend(s) }) // the work's next write tells
		}
	}()
	defer func() { stop(); <-renewed }()
	return errors.Join(work(l), k.Update(context.WithoutCancel(ctx), func(s *State, _ *store.Batch) error {
		if s.Lease.Holder == l.holder {
			s.Lease = lease{}
		}
		return nil
	}))
}

// IsAwaited reports that other work of this process waits for it.
func (l Lease) IsAwaited() bool { return l.keeper.awaitingLease.Load() > 0 }

func (l Lease) extend(s *State) error {
	if s.Lease.Holder != l.holder {
		return ErrLeaseHeld
	}
	s.Lease.Until = l.keeper.Now() + leaseTerm.Milliseconds()
	return nil
}

// Update fails if the lease has been lost, or a repair is wanted.
func (l Lease) Update(ctx context.Context, change Change) error {
	return l.Repair(ctx, func(s *State, batch *store.Batch) error {
		if s.Repair.Wanted {
			return s.Repairing()
		}
		return change(s, batch)
	})
}

// Repair is Update for the repair itself.
func (l Lease) Repair(ctx context.Context, change Change) error {
	return l.keeper.Update(ctx, func(s *State, batch *store.Batch) error {
		if err := l.extend(s); err != nil {
			return err
		}
		return change(s, batch)
	})
}
