package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

const forgetAtOnce = 256

// Joined returns the tasks and decisions that joined the turns with those trace ids.
func (l *Ledger) Joined(ctx context.Context, instance string, traceIDs map[string]bool) ([]task.ID, error) {
	prefix := joined.key(store.SpaceOf(instance))
	var ids []task.ID
	// A scan for each turn suits a session; one scan of all suits a user with thousands.
	prefixes := [][]byte{prefix}
	if len(traceIDs) <= forgetAtOnce {
		prefixes = nil
		for traceID := range traceIDs {
			prefixes = append(prefixes, slices.Concat(prefix, []byte(traceID)))
		}
	}
	for _, within := range prefixes {
		err := l.scan(ctx, store.Range{Prefix: within}, 0, func(key, _ []byte) error {
			if traceIDs[string(key[len(prefix):len(key)-len(task.ID{})])] {
				ids = append(ids, idOf(key))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// OwnTurns returns the trace ids of the turns that tasks and their decisions began, rather than joined.
func (l *Ledger) OwnTurns(ctx context.Context, instance string, ids []task.ID) (traceIDs []string, err error) {
	space := store.SpaceOf(instance)
	for some := range slices.Chunk(ids, forgetAtOnce) {
		var keys [][]byte
		for _, id := range some {
			keys = append(keys, recordKey(space, id), decisions.key(space, id[:]))
		}
		values, err := l.engine.Get(ctx, keys...)
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(values); i += 2 {
			if r, err := decode[task.Record](values[i]); err == nil && r.Turn.Parent == "" {
				traceIDs = append(traceIDs, r.Turn.TraceID)
			}
			if decision, err := decode[task.Decision](values[i+1]); err == nil && decision.Turn.Parent == "" {
				traceIDs = append(traceIDs, decision.Turn.TraceID)
			}
		}
	}
	return traceIDs, nil
}

// Erase removes tasks and their decisions. An attempt in flight is charged its reservation, and what
// was spent stays spent.
func (l *Ledger) Erase(instance string, ids []task.ID) error {
	space := store.SpaceOf(instance)
	return each(ids, func(id task.ID) error {
		key, decisionKey := recordKey(space, id), decisions.key(space, id[:])
		return l.commit(&change{reads: [][]byte{key, leaseKey(id), decisionKey}, apply: func(t *tx) error {
			if held, err := decode[lease](t.get(leaseKey(id))); err == nil && held.Instance == instance {
				t.delete(leaseKey(id))
				if hold := held.Hold; hold != nil {
					day := dayKey(space, hold.At)
					t.put(day, decodeDay(t.get(day)).settle(hold.Reserved, hold.Reserved).encode())
				}
			}
			if r, err := decode[task.Record](t.get(key)); err == nil {
				unlink(t, space, r.Turn, id)
				idempotencyKey := idempotency.key(space, r.Idempotency)
				if first, err := decode[idempotent](t.get(idempotencyKey)); err == nil && first.ID == id {
					t.delete(idempotencyKey)
				}
			}
			if decision, err := decode[task.Decision](t.get(decisionKey)); err == nil {
				unlink(t, space, decision.Turn, id)
			}
			t.delete(key)
			t.delete(decisionKey)
			return nil
		}})
	})
}

func unlink(t *tx, space store.Space, turn task.Turn, id task.ID) {
	if turn.Parent != "" {
		t.delete(joined.key(space, []byte(turn.TraceID), id[:]))
	}
}

// each runs changes side by side, so that they share commits.
func each(ids []task.ID, change func(task.ID) error) error {
	var group errgroup.Group
	group.SetLimit(forgetAtOnce)
	for _, id := range ids {
		group.Go(func() error { return change(id) })
	}
	return group.Wait()
}

// inRange calls visit with pages of the ids under a prefix that were made in [from, to).
func (l *Ledger) inRange(ctx context.Context, prefix []byte, from, to time.Time, visit func([]task.ID) error) error {
	first, end := task.FirstID(from), task.FirstID(to)
	span := store.Range{Prefix: prefix, From: slices.Concat(prefix, first[:]), To: slices.Concat(prefix, end[:])}
	for {
		var ids []task.ID
		err := l.scan(ctx, span, forgetAtOnce, func(key, _ []byte) error {
			ids = append(ids, idOf(key))
			return nil
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := visit(ids); err != nil {
			return err
		}
		span.From = slices.Concat(prefix, ids[len(ids)-1][:], []byte{0})
	}
}

// ErrStillOpen means that a sweep left out a task that has not ended, and should cover its range again.
var ErrStillOpen = errors.New("a task in the range is still open")

// Rewrite passes the content of the ended tasks made in [from, to) through rewrite, or erases them if it is nil.
func (l *Ledger) Rewrite(ctx context.Context, instance string, from, to time.Time, rewrite func(string) string) error {
	space := store.SpaceOf(instance)
	var skipped error
	err := l.inRange(ctx, space.Key(store.TableTasks), from, to, func(ids []task.ID) error {
		keys := make([][]byte, len(ids))
		for i, id := range ids {
			keys[i] = leaseKey(id)
		}
		open, err := l.engine.Get(ctx, keys...)
		var ended []task.ID
		for i, lease := range open {
			if lease == nil {
				ended = append(ended, ids[i])
			} else {
				skipped = ErrStillOpen
			}
		}
		if err != nil || rewrite == nil {
			return errors.Join(err, l.Erase(instance, ended))
		}
		return each(ended, func(id task.ID) error {
			key := recordKey(space, id)
			return l.commit(&change{reads: [][]byte{key}, apply: func(t *tx) error {
				if r, err := decode[task.Record](t.get(key)); err == nil {
					if rewritten := r.Rewritten(rewrite); rewritten != r {
						t.put(key, task.Encode(rewritten))
					}
				}
				return nil
			}})
		})
	})
	return cmp.Or(err, skipped)
}

// DropDecisions removes the decisions made in [from, to).
func (l *Ledger) DropDecisions(ctx context.Context, instance string, from, to time.Time) error {
	space := store.SpaceOf(instance)
	return l.inRange(ctx, decisions.key(space), from, to, func(ids []task.ID) error {
		return each(ids, func(id task.ID) error {
			key := decisions.key(space, id[:])
			return l.commit(&change{reads: [][]byte{key}, apply: func(t *tx) error {
				// A task that executed the decision may share the link.
				if decision, err := decode[task.Decision](t.get(key)); err == nil && decision.Turn.Parent != "" && t.get(recordKey(space, id)) == nil {
					unlink(t, space, decision.Turn, id)
				}
				t.delete(key)
				return nil
			}})
		})
	})
}
