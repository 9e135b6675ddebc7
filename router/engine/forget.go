package engine

import (
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/task"
)

// Any process may erase a task from the ledger, so this one looks for what has gone.
const (
	stopLostEvery     = 250 * time.Millisecond
	dropUnmaskedEvery = 10 * time.Second
)

// stopLost ends the calls of tasks that were erased, or taken over, while they ran.
func (e *Engine) stopLost(ctx context.Context) error {
	var ids []task.ID
	accepted := map[task.ID]*run{}
	e.mu.Lock()
	for id, r := range e.runs {
		select {
		case <-r.accepted:
			ids, accepted[id] = append(ids, id), r
		default:
		}
	}
	e.mu.Unlock()
	lost, err := e.ledger.Lost(ctx, ids)
	for _, id := range lost {
		accepted[id].stop(ledger.ErrLost)
	}
	return err
}

// dropUnmasked frees the whole copies of tasks and decisions that have gone. No caller could be given them.
func (e *Engine) dropUnmasked(ctx context.Context) error {
	for _, r := range e.unmaskedTasks.Values() {
		if _, err := e.ledger.Task(ctx, r.Instance, r.ID); errors.Is(err, ErrNotFound) || time.Since(r.FinishedAt) > e.DecisionTTL {
			e.unmaskedTasks.Remove(r.ID)
		}
	}
	for _, decision := range e.unmaskedDecisions.Values() {
		// One that is this new may still be on its way to the ledger.
		if _, err := e.ledger.Decision(ctx, decision.Instance, decision.ID); errors.Is(err, ErrNotFound) && time.Since(decision.ID.Time()) > dropUnmaskedEvery {
			e.unmaskedDecisions.Remove(decision.ID)
		}
	}
	return nil
}
