package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/task"
)

const forgetAtOnce = 256

// Joined returns the tasks and decisions in the turns with those trace ids.
func (l *Ledger) Joined(ctx context.Context, instance string, traceIDs map[string]bool) (ids []task.ID, err error) {
	// A scan for each turn suits a session; one scan of all suits a user with thousands.
	prefixes := []string{""}
	if len(traceIDs) <= forgetAtOnce {
		prefixes = nil
		for traceID := range traceIDs {
			prefixes = append(prefixes, traceID)
		}
	}
	for _, prefix := range prefixes {
		err := turnLinks.Scan(ctx, l.db, records.Range{Instance: instance, Prefix: prefix}, func(id string, _ *struct{}) error {
			if traceIDs[id[:len(id)-len(task.ID{})]] {
				ids = append(ids, taskID(id))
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
func (l *Ledger) OwnTurns(instance string, ids []task.ID) (traceIDs []string, err error) {
	for some := range slices.Chunk(ids, forgetAtOnce) {
		var expected []records.Key
		for _, id := range some {
			expected = append(expected, tasks.At(instance, recordID(id)), decisions.At(instance, recordID(id)))
		}
		before := len(traceIDs)
		err := l.db.Update(func(tx *records.Tx) error {
			traceIDs = traceIDs[:before]
			for _, id := range some {
				for _, turn := range turnsOf(tx, instance, id) {
					if turn.Parent == "" {
						traceIDs = append(traceIDs, turn.TraceID)
					}
				}
			}
			return nil
		}, expected...)
		if err != nil {
			return nil, err
		}
	}
	return traceIDs, nil
}

// turnsOf returns the turns of a task and its decision. One that is malformed names none, and can still be erased.
func turnsOf(tx *records.Tx, instance string, id task.ID) (turns []task.Turn) {
	if r, err := tasks.At(instance, recordID(id)).Get(tx); err == nil {
		turns = append(turns, r.Turn)
	}
	if decision, err := decisions.At(instance, recordID(id)).Get(tx); err == nil {
		turns = append(turns, decision.Turn)
	}
	return turns
}

// Erase removes tasks and their decisions. An attempt in flight is charged its reservation, and what
// was spent stays spent.
func (l *Ledger) Erase(instance string, ids []task.ID) error {
	return each(ids, func(id task.ID) error {
		record, decision := tasks.At(instance, recordID(id)), decisions.At(instance, recordID(id))
		return l.db.Update(func(tx *records.Tx) error {
			if lease, err := leaseAt(id).Get(tx); err == nil && lease.State.Instance == instance {
				leaseAt(id).Delete(tx)
				// A day that is malformed refuses every call, and must not keep the text.
				if hold := lease.State.Hold; hold != nil {
					if err := hold.settle(tx, instance, hold.Reserved); err != nil && !errors.Is(err, records.ErrMalformed) {
						return err
					}
				}
			}
			if r, err := record.Get(tx); err == nil && r.Idempotency != nil {
				key := firstRequests.At(instance, string(r.Idempotency))
				if first, err := key.Get(tx); err == nil && first.ID == id {
					key.Delete(tx)
				}
			}
			for _, turn := range turnsOf(tx, instance, id) {
				linkAt(instance, turn, id).Delete(tx)
			}
			record.Delete(tx)
			decision.Delete(tx)
			return nil
		}, record, decision, leaseAt(id))
	})
}

// each runs transactions side by side, so that they share commits.
func each(ids []task.ID, change func(task.ID) error) error {
	var group errgroup.Group
	group.SetLimit(forgetAtOnce)
	for _, id := range ids {
		group.Go(func() error { return change(id) })
	}
	return group.Wait()
}

// inPages calls visit with the ids of a type's records that were made in [from, to).
func inPages[T any](ctx context.Context, l *Ledger, of *records.Type[T], instance string, from, to time.Time, visit func([]task.ID) error) error {
	page := records.Range{Instance: instance, From: recordID(task.FirstID(from)), To: recordID(task.FirstID(to)), Limit: forgetAtOnce}
	for {
		found, err := of.IDs(ctx, l.db, page)
		if err != nil || len(found) == 0 {
			return err
		}
		ids := make([]task.ID, len(found))
		for i, id := range found {
			ids[i] = taskID(id)
		}
		if err := visit(ids); err != nil {
			return err
		}
		page.From = found[len(found)-1] + "\x00"
	}
}

// ErrStillOpen means that a sweep left out a task that has not ended, and should cover its range again.
var ErrStillOpen = errors.New("a task in the range is still open")

// Rewrite passes the content of the ended tasks made in [from, to) through rewrite, or erases them if it is nil.
func (l *Ledger) Rewrite(ctx context.Context, instance string, from, to time.Time, rewrite func(string) string) error {
	var skipped error
	err := inPages(ctx, l, tasks, instance, from, to, func(ids []task.ID) error {
		open, err := l.readLeases(ctx, ids)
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
			ref := tasks.At(instance, recordID(id))
			return l.db.Update(func(tx *records.Tx) error {
				if r, err := ref.Get(tx); err == nil {
					if rewritten := r.Rewritten(rewrite); rewritten != r {
						ref.Put(tx, rewritten)
					}
				}
				return nil
			}, ref)
		})
	})
	return cmp.Or(err, skipped)
}

// DropDecisions removes the decisions made in [from, to).
func (l *Ledger) DropDecisions(ctx context.Context, instance string, from, to time.Time) error {
	return inPages(ctx, l, decisions, instance, from, to, func(ids []task.ID) error {
		return each(ids, func(id task.ID) error {
			ref, executed := decisions.At(instance, recordID(id)), tasks.At(instance, recordID(id))
			return l.db.Update(func(tx *records.Tx) error {
				if decision, err := ref.Get(tx); err == nil {
					// The task that executed the decision may share its link.
					if r, err := executed.Get(tx); err != nil || r.Turn.TraceID != decision.Turn.TraceID {
						linkAt(instance, decision.Turn, id).Delete(tx)
					}
				}
				ref.Delete(tx)
				return nil
			}, ref, executed)
		})
	})
}
