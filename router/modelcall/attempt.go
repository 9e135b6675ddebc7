package modelcall

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

const (
	triesEach = 3
	// longestPause is the longest Retry-After that is waited out. A longer one is passed on to the caller.
	longestPause = 10 * time.Second
	// queueFor is how long a call waits for a backend's slot, or for other calls' reservations.
	queueFor = time.Minute
	// These are how long a backend may be silent, unless it has a timeout. A whole reply comes only at its end.
	streamPatience = 5 * time.Minute
	wholePatience  = 10 * time.Minute
)

// attempt is a call to one backend.
type attempt struct {
	*candidate
	call *Call
	// index is its place in the call's trace.
	index       int
	bound       *bound
	reservation *budget.Reservation
	response    *llm.Response

	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	stall    *time.Timer
	report   func(*backend.Failure)
}

func (a *attempt) trace() *tracing.ModelAttempt { return &a.call.trace.Attempts[a.index] }

var aboutContext = regexp.MustCompile(`(?i)context|too long|too large`)

// tryCandidates makes attempts until one gives a reply. Its error is that of the last backend that was asked.
func (c *Call) tryCandidates() error {
	var failed, refused error
	for len(c.trace.Attempts) < limits.TaskAttempts {
		left := c.next()
		if len(left) == 0 {
			break
		}
		if a := c.current; a != nil {
			c.settle(a, nil)
			a.hangUp()
			c.current = nil
		}
		a, err := c.prepare(left, 0)
		if over, ok := errors.AsType[*budget.Exceeded](err); ok && over.Spent {
			// A cheaper backend may still fit.
			a.out, refused = true, cmp.Or(refused, err)
			continue
		} else if err != nil {
			return err
		}
		if failed = c.send(a); failed == nil {
			return c.redoIfCutShort(a)
		}
		failure := a.trace().Failure
		a.retryAt = time.Now().Add(failure.Backoff(len(c.trace.Attempts)))
		a.out = failure.Status != task.Unavailable || a.tries == triesEach || failure.RetryAfter > longestPause
		// Another backend would refuse a faulty request too, but may have room for a long one.
		if c.stopped() != nil || failure.RequestFault && !aboutContext.MatchString(failure.Detail) {
			break
		}
	}
	if e, ok := errors.AsType[*Error](failed); ok && e.RetryAfter > longestPause {
		e.Passing = true
	}
	return cmp.Or(failed, refused)
}

// prepare takes a slot and a reservation at the best of the candidates. If moreThan is not 0, the bound on
// output must be above it, and may take all that is left.
func (c *Call) prepare(left []*candidate, moreThan int64) (*attempt, error) {
	a := &attempt{candidate: left[0], call: c}
	if pause := time.Until(a.retryAt); pause > 0 && wait.For(c.ctx, pause) != nil {
		return a, c.stopped()
	}
	if !a.takeFreeSlot(left) {
		if err := a.awaitSlot(); err != nil {
			return a, err
		}
	}
	a.bound = newBound(a.Backend, a.prepared.Request, c.sizeInput(a.candidate))
	if moreThan > 0 {
		a.bound.least, a.bound.greedy = min(a.bound.most, moreThan+moreThan/2), true
	}
	if c.request.API == llm.CountTokens {
		return a, nil
	}
	claim := budget.Claim{
		Instance: c.Instance, Accounts: append([]budget.Account{c.service.Whole}, c.Accounts...), At: a.bound.now,
		Least: a.bound.worst(a.bound.least), Amount: a.bound.decide, Tokens: a.bound.reading.likely, IsRetry: c.counted,
	}
	// A call that waits for money must not keep a slot from the calls of other keys.
	holdsSlot := true
	var err error
	a.reservation, err = c.service.Keeper.Reserve(c.ctx, claim, func() time.Duration {
		a.Calls.Free()
		holdsSlot = false
		return queueFor
	})
	if err != nil {
		if holdsSlot {
			a.Calls.Free()
		}
		return a, cmp.Or(c.stopped(), a.bound.explain(err))
	}
	if c.counted = true; !holdsSlot {
		if err = a.awaitSlot(); err != nil {
			_ = a.reservation.Settle(budget.Used{}, nil) // The keeper tries again.
		}
	}
	return a, err
}

// takeFreeSlot passes over a backend that is full for one that is as well and is not.
func (a *attempt) takeFreeSlot(left []*candidate) bool {
	for i, other := range left {
		if (i == 0 || other.retryAt.IsZero() && !other.Tripped()) && other.Calls.TryTake() {
			a.candidate = other
			return true
		}
	}
	return false
}

func (a *attempt) awaitSlot() error {
	ctx, cancel := context.WithTimeout(a.call.ctx, queueFor)
	defer cancel()
	if a.Calls.Take(ctx) {
		return nil
	}
	return cmp.Or[error](a.call.stopped(), Refuse(http.StatusTooManyRequests, CodeBusy, "the backend %s has as many calls in flight as max_in_flight allows", a.ID).Later(time.Second))
}

// send makes the attempt, which has its slot and its reservation. Unless a stream has begun, it ends it too.
func (c *Call) send(a *attempt) (err error) {
	a.tries, a.index, a.report, c.current = a.tries+1, len(c.trace.Attempts), a.Begin(), a
	maxTokens := a.bound.sent(a.prepared.API)
	c.trace.Attempts = append(c.trace.Attempts, tracing.ModelAttempt{Backend: a.Backend, Start: time.Now(), MaxTokens: maxTokens})
	c.ToolUses = a.bound.sentUses()
	if a.patience = cmp.Or(a.Timeout, wholePatience); c.request.Stream {
		a.patience = cmp.Or(a.Timeout, streamPatience)
	}
	a.ctx, a.cancel = context.WithCancelCause(c.ctx)
	a.stall = time.AfterFunc(a.patience, func() { a.cancel(errStalled) })
	a.response, err = a.prepared.Send(a.ctx, llm.Options{MaxTokens: maxTokens, ToolUses: c.ToolUses, Header: c.Header})
	if a.stall.Stop(); err != nil {
		return c.end(a, err)
	}
	if c.Response = a.response; !c.Streams() {
		return c.end(a, nil)
	}
	a.trace().FirstToken = time.Now()
	return nil
}

// end frees the attempt's slot, prices it and learns from it. It returns err in the caller's words.
func (c *Call) end(a *attempt, err error) error {
	t := a.trace()
	t.End = time.Now()
	a.Calls.Free()
	var usage *llm.Usage
	if r := a.response; r != nil {
		t.Reply, t.MaxTokens, usage = &r.Reply, r.MaxTokens, r.Usage
		a.Observe(usage, r.MaxTokens*a.bound.replies)
	}
	if err != nil {
		err = c.noteFailure(a, err)
	}
	switch a.report(t.Failure); {
	case a.reservation == nil:
		return err
	case usage != nil:
		t.Cost = a.Price.Cost(*usage, t.Start)
	case t.Failure != nil && !t.Failure.Billed:
	case c.request.Stream && (a.response == nil || a.response.IsLive()):
		t.Cost = min(a.reservation.Reserved, a.bound.unmetered(a.response, t.End.Sub(t.Start)))
	default:
		t.Cost = a.reservation.Reserved
	}
	t.Assumed = usage == nil && t.Cost > 0
	if t.Failure == nil || !t.Failure.RequestFault {
		learned := task.Attempt{Status: task.Answered, StartedAt: t.Start, EndedAt: t.End, Cost: t.Cost}
		if t.Failure != nil {
			learned.Status = t.Failure.Status
		} else if usage != nil {
			learned.Usage = new(task.Usage(usage.Tokens))
		}
		c.service.Learner.Learn(c.Instance, learnedAs, a.ID, learn.FromAttempt(&learned))
	}
	return err
}

func (c *Call) noteFailure(a *attempt, err error) error {
	failure, cause := a.Failure(err), context.Cause(a.ctx)
	a.trace().Failure = failure
	stalled := errors.Is(cause, errStalled)
	if stalled {
		failure.Detail = "it was silent for " + a.patience.String()
	} else if cause != nil {
		stopped := cmp.Or[error](c.stopped(), callerLeft())
		failure.Status, failure.Detail, failure.RequestFault = task.Interrupted, stopped.Error(), true
		return stopped
	}
	failure.Log(c.service.Logger, a.ID)
	return explainFailure(a.Backend, failure, stalled, a.prepared.Request == c.request)
}

// settle makes what an ended attempt cost durable.
func (c *Call) settle(a *attempt, with func(*records.Tx)) {
	if a.reservation == nil {
		return
	}
	t := a.trace()
	used := budget.Used{Cost: t.Cost}
	if t.Reply != nil && t.Reply.Usage != nil {
		used.Tokens = t.Reply.Usage.Input + t.Reply.Usage.Output
	} else if t.Failure == nil || t.Failure.Billed {
		used.Tokens = a.reservation.Tokens
	}
	if err := a.reservation.Settle(used, with); err != nil {
		c.service.Logger.Warn("A model call could not be settled, so its reservation stands", zap.Error(err))
	}
	a.reservation = nil
}

// hangUp ends the use of the provider's connection, which is kept for another call if the stream was whole.
func (a *attempt) hangUp() {
	if r := a.response; r != nil && r.Stream != nil {
		if a.trace().Failure == nil {
			const longestDrain = 100 * time.Millisecond
			a.stall.Reset(longestDrain)
			r.Stream.Drain()
		}
		r.Stream.Close()
	}
	a.stall.Stop()
	a.cancel(nil)
}

// redoIfCutShort asks again, with all the money that is left, for a whole reply that reached a bound which
// the router set to leave room for others. If that cannot be done, the first reply stands.
func (c *Call) redoIfCutShort(first *attempt) error {
	r, d := first.response, first.bound
	if c.Streams() || r.Ending() != llm.AtBound || d.asked || r.MaxTokens != d.tokens || d.tokens == d.most {
		return nil
	}
	c.settle(first, nil)
	if a, err := c.prepare([]*candidate{first.candidate}, d.tokens); err == nil {
		first.hangUp()
		if c.send(a) != nil {
			c.Response = r
		}
	}
	return c.stopped()
}
