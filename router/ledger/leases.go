package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// lease says which process runs an open task. Every save rewrites it, so a process that has lost a
// task cannot reserve for it.
type lease struct {
	Instance string       `json:"instance"`
	Process  string       `json:"process"`
	Hold     *hold        `json:"hold,omitzero"`
	Cancel   *task.Cancel `json:"cancel,omitzero"`
}

// hold is the reservation of the attempt with that number.
type hold struct {
	Attempt  int        `json:"attempt"`
	At       time.Time  `json:"at"`
	Reserved task.Money `json:"reserved"`
}

func leaseKey(id task.ID) []byte { return leases.key(everyInstance, id[:]) }

func (l *Ledger) ownLease(t *tx, key []byte) (*lease, error) {
	held, err := decode[lease](t.get(key))
	if errors.Is(err, ErrNotFound) || err == nil && held.Process != l.process {
		return nil, ErrLost
	}
	return held, err
}

// RequestCancel notes that an open task should stop. It does nothing to any other.
func (l *Ledger) RequestCancel(instance string, id task.ID, cancel task.Cancel) error {
	key := leaseKey(id)
	return l.commit(&change{reads: [][]byte{key}, apply: func(t *tx) error {
		if held, err := decode[lease](t.get(key)); err == nil && held.Instance == instance && held.Cancel == nil {
			held.Cancel = &cancel
			t.put(key, task.Encode(held))
		}
		return nil
	}})
}

// Beat says that this process lives until then. With a time in the past, others take over its tasks at once.
func (l *Ledger) Beat(until time.Time) error {
	return l.commit(&change{apply: func(t *tx) error {
		t.put(processes.key(everyInstance, []byte(l.process)), task.Encode(until))
		return nil
	}})
}

// Open is an unfinished task that this process runs, or could take over.
type Open struct {
	ID       task.ID
	Instance string
	Cancel   *task.Cancel
	process  string
}

// OpenTasks returns the open tasks of this process and of dead ones.
func (l *Ledger) OpenTasks(ctx context.Context, now time.Time) ([]Open, error) {
	var open []Open
	err := l.scan(ctx, store.Range{Prefix: leases.key(everyInstance)}, 0, func(key, value []byte) error {
		held, err := decode[lease](value)
		if err == nil {
			open = append(open, Open{idOf(key), held.Instance, held.Cancel, held.Process})
		}
		return err
	})
	if err != nil || !l.Shared() {
		return open, err
	}
	// Read second, so that a process that has just started is seen with its leases.
	alive, err := l.living(ctx, now)
	return slices.DeleteFunc(open, func(o Open) bool { return alive[o.process] && o.process != l.process }), err
}

// living returns the processes that have not missed their beat, and forgets the others.
func (l *Ledger) living(ctx context.Context, now time.Time) (map[string]bool, error) {
	alive, prefix := map[string]bool{}, processes.key(everyInstance)
	var dead []store.Entry
	err := l.scan(ctx, store.Range{Prefix: prefix}, 0, func(key, value []byte) error {
		if until, err := decode[time.Time](value); err == nil && until.After(now) {
			alive[string(key[len(prefix):])] = true
		} else {
			dead = append(dead, store.Entry{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		}
		return nil
	})
	if err != nil || len(dead) == 0 {
		return alive, err
	}
	return alive, l.commit(&change{apply: func(t *tx) error {
		for _, process := range dead {
			if bytes.Equal(t.get(process.Key), process.Value) {
				t.delete(process.Key)
			}
		}
		return nil
	}})
}

// Claim makes an open task this process's, and returns it. It fails with ErrLost if another was first.
func (l *Ledger) Claim(open Open) (*task.Record, error) {
	key, recordKey := leaseKey(open.ID), recordKey(store.SpaceOf(open.Instance), open.ID)
	var value []byte
	err := l.commit(&change{reads: [][]byte{key, recordKey}, apply: func(t *tx) error {
		held, err := decode[lease](t.get(key))
		if err != nil || held.Process != open.process {
			return ErrLost
		}
		if value, held.Process = t.get(recordKey), l.process; value == nil {
			t.delete(key)
		} else {
			t.put(key, task.Encode(held))
		}
		return nil
	}})
	if err != nil || value == nil {
		return nil, cmp.Or(err, ErrLost)
	}
	return decodeRecord(open.Instance, open.ID, value)
}
