package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/task"
)

// openTask is what the lease on an unfinished task notes. Every save checks the lease, so a process that has
// lost a task cannot reserve for it.
type openTask struct {
	Instance string       `json:"instance"`
	Hold     *hold        `json:"hold,omitzero"`
	Cancel   *task.Cancel `json:"cancel,omitzero"`
}

func leaseAt(id task.ID) records.Ref[jobs.Lease[openTask]] { return leases.At(recordID(id)) }

// readLeases returns each task's lease, or nil where it has none.
func (l *Ledger) readLeases(ctx context.Context, ids []task.ID) ([]*jobs.Lease[openTask], error) {
	refs := make([]records.Ref[jobs.Lease[openTask]], len(ids))
	for i, id := range ids {
		refs[i] = leaseAt(id)
	}
	return records.ReadAll(ctx, l.db, refs...)
}

// RequestCancel notes that an open task should stop. It does nothing to any other.
func (l *Ledger) RequestCancel(instance string, id task.ID, cancel task.Cancel) error {
	ref := leaseAt(id)
	return l.db.Update(func(tx *records.Tx) error {
		lease, err := ref.GetOrZero(tx)
		if err == nil && lease.State.Instance == instance && lease.State.Cancel == nil {
			lease.State.Cancel = &cancel
			ref.Put(tx, lease)
		}
		return err
	}, ref)
}

// Open is an unfinished task that this process runs, or could take over.
type Open struct {
	ID       task.ID
	Instance string
	Cancel   *task.Cancel
	lease    jobs.Claimable[openTask]
}

// OpenTasks returns the open tasks of this process and of dead ones.
func (l *Ledger) OpenTasks(ctx context.Context, now time.Time) ([]Open, error) {
	claimable, err := leases.Claimable(ctx, l.runner, now)
	open := make([]Open, len(claimable))
	for i, lease := range claimable {
		open[i] = Open{taskID(lease.ID), lease.State.Instance, lease.State.Cancel, lease}
	}
	return open, err
}

// Lost returns those of the tasks that are no longer open in this process.
func (l *Ledger) Lost(ctx context.Context, ids []task.ID) (lost []task.ID, err error) {
	held, err := l.readLeases(ctx, ids)
	for i, lease := range held {
		if !leases.Holds(l.runner, lease) {
			lost = append(lost, ids[i])
		}
	}
	return lost, err
}

// Claim makes an open task this process's, and returns it. It fails with ErrLost if another was first.
func (l *Ledger) Claim(open Open) (r *task.Record, err error) {
	ref := tasks.At(open.Instance, recordID(open.ID))
	err = l.db.Update(func(tx *records.Tx) (err error) {
		if _, err := leases.Claim(tx, l.runner, open.lease); err != nil {
			return err
		}
		if r, err = ref.Get(tx); errors.Is(err, ErrNotFound) {
			leaseAt(open.ID).Delete(tx)
			return nil
		}
		return err
	}, leaseAt(open.ID), ref)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, ErrLost
	}
	r.ID, r.Instance = open.ID, open.Instance
	return r, nil
}
