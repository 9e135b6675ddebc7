package ledger

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// ErrLost means that the task is no longer this process's: it was taken over, erased, or has ended.
var ErrLost = errors.New("the task belongs to no lease of this process")

// OverBudget refuses a reservation that the day has no room for.
type OverBudget struct{ Day Day }

func (*OverBudget) Error() string { return "the day's budget has no room for the attempt" }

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

type idempotent struct {
	ID        task.ID   `json:"id"`
	Request   []byte    `json:"request"`
	CreatedAt time.Time `json:"created_at"`
}

// Update is a task's new record, and what is written with it.
type Update struct {
	Record *task.Record
	// New is set the first time. Request is then the hash of the request, if it had an idempotency key.
	New        bool
	Request    []byte
	Deliveries []Delivery
}

// Save writes a record, and with it settles the attempt that has ended and reserves the worst cost of
// the one in flight. Saving the same record twice counts once. It fails with *OverBudget,
// *CancelPending, *Duplicate, ErrLost or store.ErrUnavailable, and only the last may have written anything.
func (l *Ledger) Save(update Update) error {
	r, space := update.Record, store.SpaceOf(update.Record.Instance)
	key, value, leaseKey := recordKey(space, r.ID), task.Encode(r), leaseKey(r.ID)
	var reads [][]byte
	if !update.New {
		reads = append(reads, leaseKey)
	}
	if update.New && r.Idempotency != nil {
		reads = append(reads, idempotency.key(space, r.Idempotency))
	}
	if n := len(r.Attempts); n > 0 {
		reads = append(reads, dayKey(space, r.Attempts[n-1].StartedAt))
	}
	return l.commit(&change{reads: reads, sheddable: update.New, apply: func(t *tx) error {
		held := &lease{Instance: r.Instance, Process: l.process}
		var err error
		if update.New {
			err = create(t, space, update)
		} else {
			held, err = l.ownLease(t, leaseKey)
		}
		if err != nil {
			return err
		}
		if held.Cancel != nil && r.Cancel == nil {
			return &CancelPending{held.Cancel}
		}
		if err := account(t, space, r, held); err != nil {
			return err
		}
		t.put(key, value)
		if r.State.Ended() {
			t.delete(leaseKey)
		} else {
			t.put(leaseKey, task.Encode(held))
		}
		for _, delivery := range update.Deliveries {
			t.put(delivery.key(), task.Encode(&delivery))
		}
		return nil
	}})
}

func create(t *tx, space store.Space, update Update) error {
	r := update.Record
	// Only a decision's id can come twice.
	if r.Options.First != "" && t.get(recordKey(space, r.ID)) != nil {
		return &Duplicate{ID: r.ID}
	}
	if r.Idempotency != nil {
		key := idempotency.key(space, r.Idempotency)
		if first, err := decode[idempotent](t.get(key)); err == nil && r.CreatedAt.Sub(first.CreatedAt) < idempotencyFor {
			return &Duplicate{ID: first.ID, Differs: !bytes.Equal(first.Request, update.Request)}
		}
		t.put(key, task.Encode(idempotent{r.ID, update.Request, r.CreatedAt}))
	}
	link(t, space, r.Turn, r.ID)
	return nil
}

// link notes a task or decision under the caller's turn that it joined, so that erasing the turn finds it.
func link(t *tx, space store.Space, turn task.Turn, id task.ID) {
	if turn.Parent != "" {
		t.put(joined.key(space, []byte(turn.TraceID), id[:]), []byte{})
	}
}

// account brings the day, and the hold that the lease notes, in line with the record.
func account(t *tx, space store.Space, r *task.Record, held *lease) error {
	var key []byte
	var day Day
	if hold := held.Hold; hold != nil {
		if hold.Attempt <= len(r.Attempts) && r.Attempts[hold.Attempt-1].Status == task.InFlight {
			return nil
		}
		// A hold with no attempt was written by a save that seemed to fail, so nothing was sent.
		var cost task.Money
		if hold.Attempt <= len(r.Attempts) {
			cost = r.Attempts[hold.Attempt-1].Cost
		}
		key, held.Hold = dayKey(space, hold.At), nil
		day = decodeDay(t.get(key)).settle(hold.Reserved, cost)
		t.put(key, day.encode())
	}
	attempt := r.InFlight()
	if attempt == nil || attempt.Reserved == 0 {
		return nil
	}
	if today := dayKey(space, attempt.StartedAt); !bytes.Equal(today, key) {
		key, day = today, decodeDay(t.get(today))
	}
	if day.Spent+day.Reserved+attempt.Reserved > r.Options.Budget.PerDay {
		return &OverBudget{day}
	}
	day.Reserved += attempt.Reserved
	held.Hold = &hold{Attempt: len(r.Attempts), At: attempt.StartedAt, Reserved: attempt.Reserved}
	t.put(key, day.encode())
	return nil
}

func decodeRecord(instance string, id task.ID, value []byte) (*task.Record, error) {
	r, err := decode[task.Record](value)
	if err == nil {
		r.ID, r.Instance = id, instance
	}
	return r, err
}

// Task returns a task as it was last saved, with any cancellation asked for since.
func (l *Ledger) Task(ctx context.Context, instance string, id task.ID) (*task.Record, error) {
	values, err := l.engine.Get(ctx, recordKey(store.SpaceOf(instance), id), leaseKey(id))
	if err != nil {
		return nil, err
	}
	r, err := decodeRecord(instance, id, values[0])
	if held, absent := decode[lease](values[1]); err == nil && absent == nil && r.Cancel == nil {
		r.Cancel = held.Cancel
	}
	return r, err
}

// Tasks returns up to limit tasks, newest first, from those before an id. The zero id is no bound.
func (l *Ledger) Tasks(ctx context.Context, instance string, before task.ID, limit int) ([]*task.Record, error) {
	space := store.SpaceOf(instance)
	span := store.Range{Prefix: space.Key(store.TableTasks), Reverse: true}
	if before != (task.ID{}) {
		span.To = recordKey(space, before)
	}
	var records []*task.Record
	err := l.scan(ctx, span, limit, func(key, value []byte) error {
		r, err := decodeRecord(instance, idOf(key), value)
		records = append(records, r)
		return err
	})
	return records, err
}
