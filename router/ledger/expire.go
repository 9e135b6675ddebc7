package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// swept is how far an instance's decisions, tasks and their content have expired, by when they were made.
type swept struct{ decisions, tasks, content time.Time }

// savedWithin is how long after its id was made a record may first be saved. Sweeps overlap by it.
const savedWithin = time.Minute

// Expire implements holders.Holder. It also drops the decisions whose own time is up.
func (h *Holder) Expire(ctx context.Context, in *holders.Instance) error {
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	l := h.ledger
	if h.swept[in.ID] == nil {
		h.swept[in.ID] = &swept{}
	}
	marks := h.swept[in.ID]
	return errors.Join(
		l.expireDecisions(ctx, in, &marks.decisions),
		l.expireEnded(ctx, in, in.Retention.Turns, &marks.tasks, func(ids []task.ID) error { return l.remove(in.ID, ids, in.Scrub) }),
		l.expireEnded(ctx, in, in.Retention.Content, &marks.content, func(ids []task.ID) error { return l.strip(in, ids) }),
	)
}

// expireEnded passes to expire the ended tasks that were made since the mark and are older than age, and moves the mark on.
func (l *Ledger) expireEnded(ctx context.Context, in *holders.Instance, age time.Duration, mark *time.Time, expire func([]task.ID) error) error {
	if age == 0 {
		return nil
	}
	to, allEnded := in.Now.Add(-age), true
	err := inPages(ctx, l, tasks, in.ID, *mark, task.FirstID(to), func(ids []task.ID) error {
		ended, err := l.ended(ctx, ids)
		allEnded = allEnded && len(ended) == len(ids)
		return errors.Join(err, expire(ended))
	})
	if err == nil && allEnded {
		*mark = earlier(to, in.Now.Add(-savedWithin))
	}
	return err
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// ended returns those of the tasks that are not open.
func (l *Ledger) ended(ctx context.Context, ids []task.ID) (ended []task.ID, err error) {
	open, err := l.readLeases(ctx, ids)
	for i, lease := range open {
		if lease == nil {
			ended = append(ended, ids[i])
		}
	}
	return ended, err
}

// strip replaces the content of tasks with a marker. One that is malformed cannot be rewritten, and so goes whole.
func (l *Ledger) strip(in *holders.Instance, ids []task.ID) error {
	return records.Each(ids, func(id task.ID) error {
		ref := tasks.At(in.ID, recordID(id))
		return l.db.Update(func(tx *records.Tx) error {
			r, err := ref.Get(tx)
			switch {
			case errors.Is(err, records.ErrMalformed):
				ref.Delete(tx)
				in.Scrub(tx)
			case err == nil:
				if stripped := r.Rewritten(func(string) string { return dialect.MarkerExpired }); stripped != r {
					ref.Put(tx, stripped)
					in.Scrub(tx)
				}
			case !errors.Is(err, ErrNotFound):
				return err
			}
			return nil
		}, ref)
	})
}

// expireDecisions drops decisions, oldest first, up to one that is still of use. Each holds its task's text.
func (l *Ledger) expireDecisions(ctx context.Context, in *holders.Instance, mark *time.Time) error {
	age := cmp.Or(in.Retention.Content, in.Retention.Turns)
	end := task.FirstID(in.Now)
	since := records.Range{Instance: in.ID, From: recordID(task.FirstID(*mark)), Malformed: func(string, error) {}}
	err := decisions.Scan(ctx, l.db, since, func(id string, decision *task.Decision) error {
		if decision.ExpiresAt.Before(in.Now) || age > 0 && in.Now.Sub(taskID(id).Time()) > age {
			return nil
		}
		end = taskID(id)
		return store.Stop
	})
	if err != nil {
		return err
	}
	err = inPages(ctx, l, decisions, in.ID, *mark, end, func(ids []task.ID) error {
		return records.Each(ids, func(id task.ID) error { return l.dropDecision(in, id, age > 0) })
	})
	if err == nil {
		*mark = earlier(end.Time(), in.Now.Add(-savedWithin))
	}
	return err
}

func (l *Ledger) dropDecision(in *holders.Instance, id task.ID, scrub bool) error {
	ref, executed := decisions.At(in.ID, recordID(id)), tasks.At(in.ID, recordID(id))
	return l.db.Update(func(tx *records.Tx) error {
		if decision, err := ref.Get(tx); err == nil {
			// The task that executed the decision may share its link.
			if r, err := executed.Get(tx); err != nil || r.Turn.TraceID != decision.Turn.TraceID {
				unlink(tx, in.ID, decision.Turn, id)
			}
		}
		if ref.Delete(tx); scrub {
			in.Scrub(tx)
		}
		return nil
	}, ref, executed)
}

// inPages calls visit with the ids of a type's records, from those made at a time and up to an id.
func inPages[T any](ctx context.Context, l *Ledger, of *records.Type[T], instance string, from time.Time, to task.ID, visit func([]task.ID) error) error {
	page := records.Range{Instance: instance, From: recordID(task.FirstID(from)), To: recordID(to), Limit: removeAtOnce}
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
