package jobs

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/records"
)

// ErrGiveUp wraps the failure of work that no later try could do.
var ErrGiveUp = errors.New("it will not be tried again")

// Job is work that is due at a time.
type Job[T any] struct {
	// Work says what to do. T is a struct.
	Work T `json:",embed"`
	// Tries counts those begun, the one under way included.
	Tries int       `json:"tries"`
	Due   time.Time `json:"due"`
}

// Queue is a kind of job. Each is done at least once, by any process that serves the queue.
type Queue[T any] struct{ all *records.Type[Job[T]] }

// DeclareQueue returns a queue, for a package's variable.
func DeclareQueue[T any](t records.Type[Job[T]]) Queue[T] { return Queue[T]{records.Declare(t)} }

// A job's id is its due time and then its name.
const dueBytes = 8

func dueID(due time.Time) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(max(0, due.UnixMicro()))))
}

func (q Queue[T]) at(due time.Time, name string) records.Ref[Job[T]] {
	return q.all.At(records.WholeStore, dueID(due)+name)
}

// Add queues work along with the rest of a transaction. It replaces a job of the same name and due time.
func (q Queue[T]) Add(tx *records.Tx, name string, due time.Time, work T) {
	q.at(due, name).Put(tx, &Job[T]{Work: work, Due: due})
}

// Cancel removes a job that no try has begun, if it is there.
func (q Queue[T]) Cancel(tx *records.Tx, name string, due time.Time) { q.at(due, name).Delete(tx) }

// Pending returns the jobs that are not done, soonest first.
func (q Queue[T]) Pending(ctx context.Context, db *records.DB) ([]*Job[T], error) {
	return q.all.List(ctx, db, records.Range{})
}

// Handler says how a queue's jobs are done.
type Handler[T any] struct {
	// What completes "could not", for the log.
	What string
	// Do makes one try, within Timeout. After a failure the job is tried again, unless that wraps ErrGiveUp.
	Do      func(context.Context, *Job[T]) error
	Timeout time.Duration
	// Backoff is the wait after each failed try. When it runs out the job is given up, unless Forever
	// repeats the last wait.
	Backoff []time.Duration
	Forever bool
	// Lane names the jobs that a process does one at a time, in the order that they are due.
	Lane func(*T) string
	// Lanes bounds the jobs under way.
	Lanes int
}

const (
	pollEvery = time.Second
	// page bounds the jobs read at a time.
	page = 512
	// A try that a crash cut short is repeated this long after its timeout.
	crashMargin = 5 * time.Second
)

// Worker does a queue's jobs in one process.
type Worker[T any] struct {
	queue   Queue[T]
	handler Handler[T]
	runner  *Runner
	wake    chan struct{}

	mu   sync.Mutex
	busy map[string]bool
}

// Serve does the queue's jobs as they come due, until the runner closes.
func (q Queue[T]) Serve(r *Runner, h Handler[T]) *Worker[T] {
	w := &Worker[T]{queue: q, handler: h, runner: r, wake: make(chan struct{}, 1), busy: map[string]bool{}}
	r.running.Go(func() {
		for tick := time.Tick(pollEvery); r.ctx.Err() == nil; {
			r.report(h.What, w.startDue())
			select {
			case <-r.ctx.Done():
			case <-tick:
			case <-w.wake:
			}
		}
	})
	return w
}

// Wake says that a job may be due, which the worker would otherwise find within a second.
func (w *Worker[T]) Wake() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Worker[T]) startDue() error {
	r := w.runner
	// A lane that comes free meanwhile must not get a later job before an earlier one.
	w.mu.Lock()
	defer w.mu.Unlock()
	due := records.Range{To: dueID(time.Now().Add(time.Microsecond)), Limit: page, Malformed: func(id string, err error) {
		r.report(w.handler.What, errors.Join(err, ErrGiveUp, r.db.Update(func(tx *records.Tx) error {
			w.queue.all.At(records.WholeStore, id).Delete(tx)
			return nil
		})))
	}}
	return w.queue.all.Scan(r.ctx, r.db, due, func(id string, job *Job[T]) error {
		if lane := w.handler.Lane(&job.Work); !w.busy[lane] && len(w.busy) < w.handler.Lanes {
			w.busy[lane] = true
			r.running.Go(func() { w.tryAndFree(id, job, lane) })
		}
		return nil
	})
}

func (w *Worker[T]) tryAndFree(id string, job *Job[T], lane string) {
	err := w.try(id, job)
	w.mu.Lock()
	delete(w.busy, lane)
	w.mu.Unlock()
	if err == nil || errors.Is(err, ErrLost) {
		w.Wake()
	} else {
		w.runner.report(w.handler.What, err)
	}
}

// try claims a job by putting it off, does it, and then removes it or sets its next try.
func (w *Worker[T]) try(id string, job *Job[T]) error {
	h, name := w.handler, id[dueBytes:]
	job.Tries, job.Due = job.Tries+1, time.Now().Add(h.Timeout+crashMargin)
	if err := w.replace(w.queue.all.At(records.WholeStore, id), name, job); err != nil {
		return err
	}
	claimed := w.queue.at(job.Due, name)
	ctx, cancel := context.WithTimeout(w.runner.ctx, h.Timeout)
	defer cancel()
	err := guarded(ctx, func(ctx context.Context) error { return h.Do(ctx, job) })
	switch {
	case err == nil:
		return w.replace(claimed, name, nil)
	case w.runner.ctx.Err() != nil:
		job.Due = time.Now() // the next process need not wait
	case errors.Is(err, ErrGiveUp) || job.Tries > len(h.Backoff) && !h.Forever:
		w.runner.logger.Warn("A background job gave up trying to "+h.What, zap.Int("tries", job.Tries), zap.Error(err))
		return w.replace(claimed, name, nil)
	default:
		if h.Forever { // it would otherwise fail unseen
			w.runner.report(h.What, err)
		}
		job.Due = time.Now().Add(h.Backoff[min(job.Tries, len(h.Backoff))-1])
	}
	return w.replace(claimed, name, job)
}

// replace swaps a job for its next form, or for none. Of several processes one succeeds, and the others get ErrLost.
func (w *Worker[T]) replace(old records.Ref[Job[T]], name string, next *Job[T]) error {
	return w.runner.db.Update(func(tx *records.Tx) error {
		if there, err := old.Exists(tx); err != nil {
			return err
		} else if !there {
			return ErrLost
		}
		old.Delete(tx)
		if next != nil {
			w.queue.at(next.Due, name).Put(tx, next)
		}
		return nil
	}, old)
}
