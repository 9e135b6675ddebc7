// Package ledger keeps the router's tasks, budgets and learning in a store.Engine, for any number of
// processes at once.
//
// A task's record is in TableTasks under its id, as JSON. TableRouter holds the rest, after one byte:
//
//	d day            spent and reserved, 8 bytes each
//	k hash           the task and request that an idempotency key stands for
//	j trace, id      a task that joined a caller's turn
//	c id             a decision
//	f                learned figures
//	x id             a labelled comparison
//
// and, in the zero space, so that one scan finds them for every instance:
//
//	o id             the lease on an open task, with its reservation
//	p process        when a process counts as dead
//	w due, id, seq   a webhook delivery
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// ErrNotFound is a task or decision that the instance does not have.
var ErrNotFound = errors.New("not found")

// Ledger is one process's access to the router's state.
type Ledger struct {
	committer
	process string
}

// New returns a ledger with a new process identity.
func New(engine store.Engine) *Ledger {
	return &Ledger{committer: committer{engine: engine}, process: rand.Text()}
}

// Shared reports whether other processes may use the same store.
func (l *Ledger) Shared() bool { return !l.engine.Exclusive() }

type section byte

const (
	days        section = 'd'
	idempotency section = 'k'
	joined      section = 'j'
	decisions   section = 'c'
	figures     section = 'f'
	trials      section = 'x'
	leases      section = 'o'
	processes   section = 'p'
	deliveries  section = 'w'
)

var everyInstance store.Space

func (s section) key(space store.Space, parts ...[]byte) []byte {
	return space.Key(store.TableRouter, append([][]byte{{byte(s)}}, parts...)...)
}

func recordKey(space store.Space, id task.ID) []byte { return space.Key(store.TableTasks, id[:]) }

// idOf reads the id that ends a key.
func idOf(key []byte) task.ID { return task.ID(key[len(key)-len(task.ID{}):]) }

// decode reads a stored value, or fails with ErrNotFound for an absent one.
func decode[T any](value []byte) (*T, error) {
	if value == nil {
		return nil, ErrNotFound
	}
	out := new(T)
	if err := task.Decode(value, out); err != nil {
		return nil, fmt.Errorf("the router's ledger holds a damaged %T: %w", *out, err)
	}
	return out, nil
}

// scan visits a range until visit fails.
func (l *Ledger) scan(ctx context.Context, r store.Range, limit int, visit func(key, value []byte) error) error {
	r.Expect = limit
	seen := 0
	return l.engine.Scan(ctx, r, func(key, value []byte) error {
		seen++
		return cmp.Or(visit(key, value), store.StopIf(seen == limit))
	})
}

// Day is an instance's spending on one UTC day. An attempt belongs to the day on which it began.
type Day struct {
	Spent, Reserved task.Money
}

func dayKey(space store.Space, at time.Time) []byte {
	return days.key(space, at.UTC().AppendFormat(nil, time.DateOnly))
}

func decodeDay(value []byte) Day {
	if len(value) != 16 {
		return Day{}
	}
	return Day{task.Money(binary.BigEndian.Uint64(value)), task.Money(binary.BigEndian.Uint64(value[8:]))}
}

func (d Day) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(d.Spent)), uint64(d.Reserved))
}

// settle turns a reservation into what the attempt cost.
func (d Day) settle(reserved, cost task.Money) Day {
	return Day{Spent: min(d.Spent+cost, task.Unlimited), Reserved: d.Reserved - reserved}
}

// Day returns the spending on the day of a moment.
func (l *Ledger) Day(ctx context.Context, instance string, at time.Time) (Day, error) {
	value, err := store.GetOne(ctx, l.engine, dayKey(store.SpaceOf(instance), at))
	return decodeDay(value), err
}
