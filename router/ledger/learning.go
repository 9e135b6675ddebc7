package ledger

import (
	"context"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

// SaveDecision keeps a decision until it expires.
func (l *Ledger) SaveDecision(decision *task.Decision) error {
	encoded := decisions.At(decision.Instance, recordID(decision.ID)).Encode(decision)
	return l.db.Admit(func(tx *records.Tx) error {
		tx.Write(encoded)
		link(tx, decision.Instance, decision.Turn, decision.ID)
		return nil
	})
}

// Decision returns one of an instance's decisions.
func (l *Ledger) Decision(ctx context.Context, instance string, id task.ID) (*task.Decision, error) {
	decision, err := decisions.At(instance, recordID(id)).Read(ctx, l.db)
	if err == nil {
		decision.ID, decision.Instance = id, instance
	}
	return decision, err
}

// Report learns from a decision's outcome, and from its trial if it was a comparison, unless one was
// reported before. It returns the figures after a first outcome, and otherwise nil.
func (l *Ledger) Report(instance string, id task.ID, lesson *learn.Table, trial *learn.Trial) (merged *learn.Table, err error) {
	ref := decisions.At(instance, recordID(id))
	err = l.db.Update(func(tx *records.Tx) error {
		decision, err := ref.Get(tx)
		if merged = nil; err != nil || decision.Reported {
			return err
		}
		decision.Reported = true
		ref.Put(tx, decision)
		if trial != nil {
			trials.At(instance, recordID(id)).Put(tx, trial)
		}
		merged, err = merge(tx, instance, lesson)
		return err
	}, ref, figures.At(instance, ""))
	return merged, err
}

// Learn adds to an instance's figures, and returns them with what other processes have added.
func (l *Ledger) Learn(instance string, lesson *learn.Table) (merged *learn.Table, err error) {
	err = l.db.Update(func(tx *records.Tx) (err error) {
		merged, err = merge(tx, instance, lesson)
		return err
	}, figures.At(instance, ""))
	return merged, err
}

func merge(tx *records.Tx, instance string, lesson *learn.Table) (*learn.Table, error) {
	ref := figures.At(instance, "")
	table, err := ref.GetOrZero(tx)
	if err == nil && !lesson.Empty() {
		table.Merge(lesson)
		table.Version++
		ref.Put(tx, table)
	}
	return table, err
}

// Trials returns an instance's latest trials, newest first, and drops the older ones.
func (l *Ledger) Trials(ctx context.Context, instance string) (latest []learn.Trial, err error) {
	const dropAtOnce = 1000
	var older []string
	newest := records.Range{Instance: instance, Reverse: true, Limit: limits.RouterTrials + dropAtOnce}
	err = trials.Scan(ctx, l.db, newest, func(id string, trial *learn.Trial) error {
		if len(latest) < limits.RouterTrials {
			latest = append(latest, *trial)
		} else {
			older = append(older, id)
		}
		return nil
	})
	if err != nil || len(older) == 0 {
		return latest, err
	}
	return latest, l.db.Update(func(tx *records.Tx) error {
		for _, id := range older {
			trials.At(instance, id).Delete(tx)
		}
		return nil
	})
}
