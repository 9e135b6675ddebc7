package archive

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// lease lets one process at a time repack an instance.
type lease struct {
	Process string `json:"process"`
	// Until is Unix milliseconds.
	Until int64 `json:"until"`
}

const leaseTerm = time.Minute

var errLeaseHeld = errors.New("another process is repacking")

// upkeepState is what this process remembers of an instance's upkeep. Its lock is held throughout.
type upkeepState struct {
	sync.Mutex
	renewed time.Time
	expired time.Time
	// expiredBefore is the time of arrival up to which every turn has been looked at.
	expiredBefore int64
}

// withLease takes the lease, or fails with errLeaseHeld.
func (in *Instance) withLease(ctx context.Context, work func() error) error {
	err := in.update(ctx, func(h *head, _ *store.Batch) error {
		if in.engine.Exclusive() || h.Lease.Until < in.nowMillis() {
			h.Lease.Process = in.process
		}
		return in.holdLease(h)
	})
	if err != nil {
		return err
	}
	err = work()
	return errors.Join(err, in.update(context.WithoutCancel(ctx), func(h *head, _ *store.Batch) error {
		if h.Lease.Process == in.process {
			h.Lease = lease{}
		}
		return nil
	}))
}

// holdLease extends the lease in an update, which must fail if another process has taken it.
func (in *Instance) holdLease(h *head) error {
	if h.Lease.Process != in.process {
		return errLeaseHeld
	}
	h.Lease.Until, in.upkeep.renewed = in.nowMillis()+leaseTerm.Milliseconds(), time.Now()
	return nil
}

func (in *Instance) updateLeased(ctx context.Context, change func(*head, *store.Batch) error) error {
	return in.update(ctx, func(h *head, batch *store.Batch) error {
		if err := in.holdLease(h); err != nil {
			return err
		}
		return change(h, batch)
	})
}

func (in *Instance) renewLease(ctx context.Context) error {
	if time.Since(in.upkeep.renewed) < leaseTerm/4 {
		return nil
	}
	return in.updateLeased(ctx, func(*head, *store.Batch) error { return nil })
}
