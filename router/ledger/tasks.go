package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/task"
)

// CancelPending refuses a record that does not yet show a cancellation that was asked for.
type CancelPending struct{ Cancel *task.Cancel }

func (*CancelPending) Error() string { return "the task has been asked to stop" }

// Duplicate refuses a new task that was already made.
type Duplicate struct {
	ID task.ID
	// Differs is set when the idempotency key came with another request.
	Differs bool
}

func (*Duplicate) Error() string { return "the task was already made" }

// idempotencyFor is how long a key stands for its task.
const idempotencyFor = 24 * time.Hour

// firstRequest is the task that an idempotency key stands for, and the hash of its request.
type firstRequest struct {
	ID        task.ID   `json:"id"`
	Request   []byte    `json:"request"`
	CreatedAt time.Time `json:"created_at"`
}

// Update is a task's new record, and what is written with it.
type Update struct {
	Record *task.Record
	// New is set the first time. Request is then the hash of the request, if it had an idempotency key.
	New     bool
	Request []byte
	// With adds to the transaction, if it is set.
	With func(*records.Tx)
}

// Save writes a record, and with it settles the attempt that has ended and reserves the worst cost of
// the one in flight. Saving the same record twice counts once. It fails with *budget.Exceeded, *CancelPending,
// *Duplicate, ErrLost, records.ErrMalformed or store.ErrUnavailable, and only the last may have written anything.
func (l *Ledger) Save(update Update) error {
	r := update.Record
	encoded, leaseRef := tasks.At(r.Instance, recordID(r.ID)).Encode(r), leaseAt(r.ID)
	commit, expected := l.db.Update, []records.Key{leaseRef}
	if update.New {
		if commit, expected = l.db.Admit, nil; r.Idempotency != nil {
			expected = append(expected, firstRequests.At(r.Instance, string(r.Idempotency)))
		}
	}
	if n := len(r.Attempts); n > 0 {
		expected = append(expected, l.claimOf(r, &r.Attempts[n-1]).Reads()...)
	}
	return commit(func(tx *records.Tx) error {
		lease, err := l.leaseFor(tx, update)
		if err != nil {
			return err
		}
		if lease.State.Cancel != nil && r.Cancel == nil {
			return &CancelPending{lease.State.Cancel}
		}
		if err := l.account(tx, r, &lease.State); err != nil {
			return err
		}
		tx.Write(encoded)
		if r.State.Ended() {
			leaseRef.Delete(tx)
		} else {
			leaseRef.Put(tx, lease)
		}
		if update.With != nil {
			update.With(tx)
		}
		return nil
	}, expected...)
}

// leaseFor returns the lease that lets an update be saved. A new task gets one unless it was made before.
func (l *Ledger) leaseFor(tx *records.Tx, update Update) (*jobs.Lease[openTask], error) {
	r := update.Record
	if !update.New {
		return leases.Own(tx, l.runner, recordID(r.ID))
	}
	// Only a decision's id can come twice.
	if r.Options.First != "" {
		if made, err := tasks.At(r.Instance, recordID(r.ID)).Exists(tx); err != nil || made {
			return nil, cmp.Or[error](err, &Duplicate{ID: r.ID})
		}
	}
	if r.Idempotency != nil {
		ref := firstRequests.At(r.Instance, string(r.Idempotency))
		first, err := ref.GetOrZero(tx)
		if err != nil {
			return nil, err
		}
		if r.CreatedAt.Sub(first.CreatedAt) < idempotencyFor {
			return nil, &Duplicate{ID: first.ID, Differs: !bytes.Equal(first.Request, update.Request)}
		}
		ref.Put(tx, &firstRequest{r.ID, update.Request, r.CreatedAt})
	}
	link(tx, r.Instance, r.Turn, r.ID)
	return leases.New(l.runner, openTask{Instance: r.Instance}), nil
}

// Task returns a task as it was last saved, with any cancellation asked for since.
func (l *Ledger) Task(ctx context.Context, instance string, id task.ID) (*task.Record, error) {
	ref := tasks.At(instance, recordID(id))
	r, err := ref.Read(ctx, l.db)
	if err == nil && !r.State.Ended() && r.Cancel == nil {
		var lease *jobs.Lease[openTask]
		if lease, err = leaseAt(id).Read(ctx, l.db); err == nil {
			r.Cancel = lease.State.Cancel
		} else if errors.Is(err, ErrNotFound) { // it has just ended
			r, err = ref.Read(ctx, l.db)
		}
	}
	if err != nil {
		return nil, err
	}
	r.ID, r.Instance = id, instance
	return r, nil
}

// Tasks returns up to limit tasks, newest first, from those before an id. The zero id is no bound.
func (l *Ledger) Tasks(ctx context.Context, instance string, before task.ID, limit int) (found []*task.Record, err error) {
	newest := records.Range{Instance: instance, Reverse: true, Limit: limit}
	if before != (task.ID{}) {
		newest.To = recordID(before)
	}
	err = tasks.Scan(ctx, l.db, newest, func(id string, r *task.Record) error {
		r.ID, r.Instance = taskID(id), instance
		found = append(found, r)
		return nil
	})
	return found, err
}
