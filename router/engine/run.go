package engine

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// run is one task at work in this process. Only its own goroutine touches the record.
type run struct {
	*Engine
	instance *instance
	id       task.ID
	// ctx ends with the cause of a stop: a *ledger.CancelPending, ledger.ErrLost, ErrClosed or errTimeout.
	ctx  context.Context
	stop context.CancelCauseFunc

	record      *task.Record
	spec        *intent.Spec
	turn        *tracing.Turn
	requestHash []byte
	// savedEvents is 0 until the task is stored.
	savedEvents int
	// shortOf is the instance's budget as of the last reservation that it refused, or nil.
	shortOf *budget.Exceeded
	// slot is the backend at which the task holds a slot, or nil.
	slot *backend.Backend
	// timeUp stops the task at its deadline, which a wait for a slot puts off.
	deadline time.Time
	timeUp   *time.Timer

	// accepted is closed once the task is stored, or refusal says why it is not.
	accepted chan struct{}
	refusal  error
	// done is closed when the run is over. ended is then the task's last record, if it ended here.
	done  chan struct{}
	ended *task.Record

	mu      sync.Mutex
	changed chan struct{}
}

var errTimeout = errors.New("the task ran past its time limit")

func newRun(e *Engine, in *instance, id task.ID) *run {
	r := &run{Engine: e, instance: in, id: id, accepted: make(chan struct{}), done: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	return r
}

// changes returns a channel that is closed at the next save, or at the end of the run.
func (r *run) changes() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

func (r *run) announce(next chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed != nil {
		close(r.changed)
	}
	r.changed = next
}

// leave takes the run out of the process. err is why it did not end its task.
func (r *run) leave(err error) {
	if r.savedEvents == 0 {
		r.refusal = err
		close(r.accepted)
	} else if err != nil && !errors.Is(err, ledger.ErrLost) && !errors.Is(err, ErrClosed) {
		r.Logger.Warn("A task was left open", zap.Stringer("task", r.id), zap.Error(err))
	}
	r.stop(nil)
	r.Engine.mu.Lock()
	delete(r.runs, r.id)
	r.instance.open--
	r.Engine.mu.Unlock()
	close(r.done)
	r.announce(r.done)
	r.running.Done()
}

// resume carries on a task that another process, or an earlier one, had begun.
func (r *run) resume(open ledger.Open) {
	record, err := r.ledger.Claim(open)
	if err != nil {
		// A repeated execute may be waiting on this run, and can find the task in the ledger.
		r.leave(&ledger.Duplicate{ID: r.id})
		return
	}
	r.record, r.savedEvents = record, len(record.Events)
	r.restoreSpec()
	close(r.accepted)
	if open.Cancel != nil {
		r.stop(&ledger.CancelPending{Cancel: open.Cancel})
	}
	r.work()
}

func (r *run) work() {
	r.deadline, r.timeUp = time.Now().Add(r.TaskTimeout), time.AfterFunc(r.TaskTimeout, func() { r.stop(errTimeout) })
	defer r.timeUp.Stop()
	defer r.freeSlot()
	record := r.record
	r.turn = r.Tracer.Start(tracing.Call{Instance: record.Instance, ID: r.id, Door: record.Door, Turn: record.Turn, Options: &record.Options})
	r.abandon("the router stopped during the call")
	for i := range record.Attempts {
		r.turn.Lost(&record.Attempts[i], r.backend(record.Attempts[i].Backend))
	}
	r.leave(r.finish(r.guardedSteps()))
}

// guardedSteps keeps a fault in one task from ending the process, and ingest with it.
func (r *run) guardedSteps() error {
	defer func() {
		if cause := recover(); cause != nil {
			r.Logger.Error("A task panicked", zap.Stringer("task", r.id), zap.ByteString("stack", debug.Stack()))
			r.abandon("the router failed during the call")
			r.record.Delivered, r.record.Error = 0, &task.Error{Code: task.CodeInternal, Detail: "the router failed; its log says where"}
		}
	}()
	return r.steps()
}

// abandon charges an attempt in flight its reservation, since what it cost cannot be known.
func (r *run) abandon(why string) {
	if a := r.record.InFlight(); a != nil {
		a.Status, a.Detail, a.Cost, a.EndedAt = task.Interrupted, why, a.Reserved, task.Now()
		r.noteResult(a)
	}
}

// finish ends the task as its steps left it, or as the cause that stopped them says.
func (r *run) finish(cause error) error {
	record := r.record
	pending, cancelled := errors.AsType[*ledger.CancelPending](cause)
	switch {
	case cancelled:
		record.Cancel, record.Error = pending.Cancel, nil
	case errors.Is(cause, errTimeout):
		record.Error = &task.Error{Code: task.CodeTimeout, Detail: "the task ran past its limit of " + r.TaskTimeout.String()}
	case errors.Is(cause, ErrClosed):
		return errors.Join(r.save(record), cause)
	case cause != nil:
		return cause
	}
	// A request that turns out to be a repeat must leave no turn.
	if r.savedEvents == 0 {
		unplanned := *record
		unplanned.Error, unplanned.Placements = nil, nil
		if err := r.save(&unplanned); err != nil {
			return err
		}
	}
	output := ""
	switch {
	case cancelled:
		record.Enter(task.Cancelled)
	case record.Error != nil:
		record.Enter(task.Failed)
	default:
		record.Enter(task.Succeeded)
		output = record.Result().Answer
	}
	// The turn goes first, so that whoever sees the task end can read it.
	r.turn.End(record.Text, output, record.State, record.Error)
	err := r.save(record)
	if pending, ok := errors.AsType[*ledger.CancelPending](err); ok {
		record.Cancel = pending.Cancel
		err = r.save(record)
	}
	if err == nil {
		r.ended = record
	}
	return err
}

// save stores a version of the record. Once the task is accepted, it outlasts an outage of the store.
func (r *run) save(record *task.Record) error {
	update := ledger.Update{Record: record, New: r.savedEvents == 0, Request: r.requestHash}
	update.With = func(tx *records.Tx) { r.webhooks.Enqueue(tx, record, r.savedEvents) }
	if r.Mask != nil {
		update.Record = record.Rewritten(r.Mask)
	}
	if update.Record != record && record.State.Ended() {
		r.unmaskedTasks.Add(r.id, new(*record))
	}
	err := r.ledger.Save(update)
	for errors.Is(err, store.ErrUnavailable) && !update.New && !r.closing() {
		time.Sleep(time.Second)
		err = r.ledger.Save(update)
	}
	if err != nil {
		return err
	}
	if r.savedEvents = len(record.Events); update.New {
		close(r.accepted)
	}
	r.announce(nil)
	select {
	case r.instance.settled <- struct{}{}:
	default:
	}
	return nil
}

func (e *Engine) closing() bool {
	select {
	case <-e.closed:
		return true
	default:
		return false
	}
}
