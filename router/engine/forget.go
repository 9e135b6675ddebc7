package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/task"
)

// Erase removes the tasks and decisions that have those sessions, or that joined those turns. It returns
// the trace ids of their own turns, which another process may be about to export.
func (e *Engine) Erase(ctx context.Context, instance string, sessions []string, traceIDs map[string]bool) ([]string, error) {
	ids, err := e.ledger.Joined(ctx, instance, traceIDs)
	if err != nil {
		return nil, err
	}
	for _, session := range sessions {
		if id, ok := task.ParseID(session); ok {
			ids = append(ids, id)
		}
	}
	own, err := e.ledger.OwnTurns(instance, ids)
	if err != nil {
		return nil, err
	}
	if err := e.ledger.Erase(instance, ids); err != nil {
		return nil, err
	}
	for _, id := range ids {
		if r := e.localRun(instance, id); r != nil {
			r.stop(ledger.ErrLost)
		}
		e.unmaskedTasks.Remove(id)
		e.unmaskedDecisions.Remove(id)
	}
	return own, nil
}

// Retention is how long an instance keeps tasks, and their content. Zero is for ever.
type Retention struct{ Tasks, Content time.Duration }

const expireEvery = 5 * time.Second

// swept is how far an instance's decisions, content and tasks have been removed.
type swept struct{ decisions, content, tasks time.Time }

// Expire applies each instance's retention, and drops old decisions, from now until the engine closes.
func (e *Engine) Expire(retentions func(context.Context) (map[string]Retention, error)) {
	marks := map[string]*swept{}
	e.runner.Every(expireEvery, "expire tasks", func(ctx context.Context) error {
		all, err := retentions(ctx)
		for instance, retention := range all {
			if marks[instance] == nil {
				marks[instance] = &swept{}
			}
			err = errors.Join(err, e.expire(ctx, instance, retention, marks[instance]))
		}
		return err
	})
}

func (e *Engine) expire(ctx context.Context, instance string, retention Retention, marks *swept) error {
	sweep := func(mark *time.Time, age time.Duration, remove func(from, to time.Time) error) error {
		to := time.Now().Add(-age)
		if age == 0 || !to.After(*mark) {
			return nil
		}
		err := remove(*mark, to)
		if err == nil {
			*mark = to
		} else if errors.Is(err, ledger.ErrStillOpen) {
			return nil
		}
		return err
	}
	// A decision holds its task's text.
	decisionAge := min(e.DecisionTTL, cmp.Or(retention.Content, e.DecisionTTL), cmp.Or(retention.Tasks, e.DecisionTTL))
	return errors.Join(
		sweep(&marks.decisions, decisionAge, func(from, to time.Time) error { return e.ledger.DropDecisions(ctx, instance, from, to) }),
		sweep(&marks.tasks, retention.Tasks, func(from, to time.Time) error { return e.ledger.Rewrite(ctx, instance, from, to, nil) }),
		sweep(&marks.content, retention.Content, func(from, to time.Time) error {
			return e.ledger.Rewrite(ctx, instance, from, to, func(string) string { return dialect.MarkerExpired })
		}),
	)
}
