package ledger

import (
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

// SaveDecision keeps a decision until it expires.
func (l *Ledger) SaveDecision(decision *task.Decision) error {
	space, value := store.SpaceOf(decision.Instance), task.Encode(decision)
	return l.commit(&change{sheddable: true, apply: func(t *tx) error {
		t.put(decisions.key(space, decision.ID[:]), value)
		link(t, space, decision.Turn, decision.ID)
		return nil
	}})
}

// Decision returns one of an instance's decisions.
func (l *Ledger) Decision(ctx context.Context, instance string, id task.ID) (*task.Decision, error) {
	value, err := store.GetOne(ctx, l.engine, decisions.key(store.SpaceOf(instance), id[:]))
	if err != nil {
		return nil, err
	}
	decision, err := decode[task.Decision](value)
	if err == nil {
		decision.ID, decision.Instance = id, instance
	}
	return decision, err
}

// Report learns from a decision's outcome, and from its trial if it was a comparison, unless one was
// reported before. It returns the figures after a first outcome, and otherwise nil.
func (l *Ledger) Report(instance string, id task.ID, lesson *learn.Table, trial *learn.Trial) (merged *learn.Table, err error) {
	space := store.SpaceOf(instance)
	key := decisions.key(space, id[:])
	err = l.commit(&change{reads: [][]byte{key, figures.key(space)}, apply: func(t *tx) error {
		decision, err := decode[task.Decision](t.get(key))
		if merged = nil; err != nil || decision.Reported {
			return err
		}
		decision.Reported = true
		t.put(key, task.Encode(decision))
		if trial != nil {
			t.put(trials.key(space, id[:]), task.Encode(trial))
		}
		merged, err = merge(t, space, lesson)
		return err
	}})
	return merged, err
}

// Learn adds to an instance's figures, and returns them with what other processes have added.
func (l *Ledger) Learn(instance string, lesson *learn.Table) (merged *learn.Table, err error) {
	space := store.SpaceOf(instance)
	err = l.commit(&change{reads: [][]byte{figures.key(space)}, apply: func(t *tx) (err error) {
		merged, err = merge(t, space, lesson)
		return err
	}})
	return merged, err
}

func merge(t *tx, space store.Space, lesson *learn.Table) (*learn.Table, error) {
	table, err := decode[learn.Table](t.get(figures.key(space)))
	if errors.Is(err, ErrNotFound) {
		table, err = &learn.Table{}, nil
	}
	if err == nil && !lesson.Empty() {
		table.Merge(lesson)
		table.Version++
		t.put(figures.key(space), task.Encode(table))
	}
	return table, err
}

// Trials returns an instance's latest trials, newest first, and drops the older ones.
func (l *Ledger) Trials(ctx context.Context, instance string) ([]learn.Trial, error) {
	const dropAtOnce = 1000
	space := store.SpaceOf(instance)
	var latest []learn.Trial
	var older []task.ID
	err := l.scan(ctx, store.Range{Prefix: trials.key(space), Reverse: true}, limits.RouterTrials+dropAtOnce, func(key, value []byte) error {
		if len(latest) == limits.RouterTrials {
			older = append(older, idOf(key))
			return nil
		}
		trial, err := decode[learn.Trial](value)
		if err == nil {
			latest = append(latest, *trial)
		}
		return err
	})
	if err != nil || len(older) == 0 {
		return latest, err
	}
	return latest, l.commit(&change{apply: func(t *tx) error {
		for _, id := range older {
			t.delete(trials.key(space, id[:]))
		}
		return nil
	}})
}
