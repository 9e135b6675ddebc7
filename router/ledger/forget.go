package ledger

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/task"
)

// removeAtOnce is how many tasks are read, or removed in shared commits, at a time.
const removeAtOnce = 256

// Holder removes tasks and decisions with their turns, and by age. It needs no router.
type Holder struct {
	ledger *Ledger

	sweeping sync.Mutex
	swept    map[string]*swept
}

// NewHolder returns the holder of the ledger's text.
func NewHolder(l *Ledger) *Holder { return &Holder{ledger: l, swept: map[string]*swept{}} }

// Forget implements holders.Holder. Erasure stops a task that is running, and expiry lets it finish.
func (h *Holder) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	var erased, expired []changelog.Change
	for _, change := range removals {
		if change.Kind == changelog.Expired {
			expired = append(expired, change)
		} else {
			erased = append(erased, change)
		}
	}
	return errors.Join(
		h.withTasksOf(ctx, in.ID, erased, func(ids []task.ID) error { return h.erase(ctx, in, ids) }),
		h.withTasksOf(ctx, in.ID, expired, func(ids []task.ID) error {
			ended, err := h.ledger.ended(ctx, ids)
			return errors.Join(err, h.ledger.remove(in.ID, ended, in.Scrub))
		}),
	)
}

// withTasksOf calls do with the tasks that are the sessions of some changes, or that joined their turns.
func (h *Holder) withTasksOf(ctx context.Context, instance string, changes []changelog.Change, do func([]task.ID) error) error {
	traceIDs := map[string]bool{}
	var ids []task.ID
	for _, change := range changes {
		if id, ok := task.ParseID(change.Session); ok {
			ids = append(ids, id)
		}
		if !change.Turn.IsZero() {
			traceIDs[change.Turn.String()] = true
		}
	}
	joined, err := h.ledger.joined(ctx, instance, traceIDs)
	for some := range slices.Chunk(append(ids, joined...), removeAtOnce) {
		err = errors.Join(err, do(some))
	}
	return err
}

// erase first erases the turns that the tasks began, since another process may be about to export them.
func (h *Holder) erase(ctx context.Context, in *holders.Instance, ids []task.ID) error {
	var expected []records.Key
	for _, id := range ids {
		expected = append(expected, tasks.At(in.ID, recordID(id)), decisions.At(in.ID, recordID(id)))
	}
	var own []otlp.TraceID
	err := h.ledger.db.Update(func(tx *records.Tx) error {
		own = nil
		for _, id := range ids {
			for _, turn := range turnsOf(tx, in.ID, id) {
				if raw, _ := hex.DecodeString(turn.TraceID); turn.Parent == "" && len(raw) == len(otlp.TraceID{}) {
					own = append(own, otlp.TraceID(raw))
				}
			}
		}
		return nil
	}, expected...)
	if err == nil && len(own) > 0 {
		err = in.Archive.Erase(ctx, own)
	}
	if err != nil {
		return err
	}
	return h.ledger.remove(in.ID, ids, func(*records.Tx) {})
}

// joined returns the tasks and decisions that joined the turns with those trace ids.
func (l *Ledger) joined(ctx context.Context, instance string, traceIDs map[string]bool) (ids []task.ID, err error) {
	if len(traceIDs) == 0 {
		return nil, nil
	}
	// Most instances have so few links that one scan of all is cheaper than a scan for each turn.
	few := 8 * len(traceIDs)
	links, err := turnLinks.IDs(ctx, l.db, records.Range{Instance: instance, Limit: few})
	if len(links) == few {
		links = nil
		for traceID := range traceIDs {
			more, err := turnLinks.IDs(ctx, l.db, records.Range{Instance: instance, Prefix: traceID})
			if err != nil {
				return nil, err
			}
			links = append(links, more...)
		}
	}
	for _, link := range links {
		if traceIDs[link[:len(link)-len(task.ID{})]] {
			ids = append(ids, taskID(link))
		}
	}
	return ids, err
}

// turnsOf returns the turns of a task and its decision. One that is malformed names none, and can still be removed.
func turnsOf(tx *records.Tx, instance string, id task.ID) (turns []task.Turn) {
	if r, err := tasks.At(instance, recordID(id)).Get(tx); err == nil {
		turns = append(turns, r.Turn)
	}
	if decision, err := decisions.At(instance, recordID(id)).Get(tx); err == nil {
		turns = append(turns, decision.Turn)
	}
	return turns
}

// remove deletes tasks and their decisions, and calls also in each transaction that finds one.
func (l *Ledger) remove(instance string, ids []task.ID, also func(*records.Tx)) error {
	return records.Each(ids, func(id task.ID) error {
		record, decision := tasks.At(instance, recordID(id)), decisions.At(instance, recordID(id))
		return l.db.Update(func(tx *records.Tx) error {
			isTask, errTask := record.Exists(tx)
			isDecision, errDecision := decision.Exists(tx)
			if err := errors.Join(errTask, errDecision); err != nil || !isTask && !isDecision {
				return err
			}
			if err := endLease(tx, instance, id); err != nil {
				return err
			}
			if r, err := record.Get(tx); err == nil && r.Idempotency != nil {
				key := firstRequests.At(instance, string(r.Idempotency))
				if first, err := key.Get(tx); err == nil && first.ID == id {
					key.Delete(tx)
				}
			}
			for _, turn := range turnsOf(tx, instance, id) {
				unlink(tx, instance, turn, id)
			}
			record.Delete(tx)
			decision.Delete(tx)
			also(tx)
			return nil
		}, record, decision, leaseAt(id))
	})
}

// endLease charges an attempt in flight its reservation, as what it cost will never be known.
func endLease(tx *records.Tx, instance string, id task.ID) error {
	if lease, err := leaseAt(id).Get(tx); err == nil && lease.State.Hold != nil {
		// A day that is malformed refuses every call, and must not keep the text.
		hold := lease.State.Hold
		if err := hold.Settle(tx, instance, budget.Used{Cost: hold.Reserved}); err != nil && !errors.Is(err, records.ErrMalformed) {
			return err
		}
	}
	leaseAt(id).Delete(tx)
	return nil
}
