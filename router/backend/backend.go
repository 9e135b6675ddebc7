// Package backend calls the models and tools that do a task's work. It never retries: the planner is
// the one layer that does.
package backend

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/provider"
	"github.com/lenscol/lenscol/router/task"
)

// Caller speaks to one kind of provider.
type Caller interface {
	// Declines says why it cannot do a task that is within its capabilities, or "".
	Declines(spec *intent.Spec) string
	// Call makes one attempt. Its error is a *Failure, or else counts as a call that may have been billed.
	Call(ctx context.Context, request Request) (Reply, error)
}

// Request is one attempt at a task.
type Request struct {
	Spec *intent.Spec
	// MaxTokens bounds a model's output.
	MaxTokens int64
}

// Reply is what a provider sent back.
type Reply struct {
	Text string
	Hits []task.Hit
	// Usage is nil where the provider gave none.
	Usage        *llm.Usage
	FinishReason string
	// Unfinished says why the reply is no answer though it was paid for: cut off, filtered or refused.
	Unfinished string
	// AtBound is set when it ran into the bound on output.
	AtBound bool
}

// Failure is a call that gave no reply.
type Failure = provider.Failure

// Abstain is the error of a backend that finds that it cannot do the task.
func Abstain(reason string) error {
	return &Failure{Status: task.Abstained, Detail: reason, RequestFault: true}
}

// Info is what the planner knows of a backend before it has learned anything.
type Info struct {
	ID, Type string
	// Model is empty for a backend that is not a model.
	Model        string
	Private      bool
	Capabilities []string
	Price        Price
	// MaxOutputTokens is the operator's bound on a model's output, or 0.
	MaxOutputTokens int64
	// ContextTokens is the most that a model reads at once.
	ContextTokens int64
	// Timeout is the operator's for one call, or 0.
	Timeout time.Duration
	// MaxInFlight is the operator's bound on calls at once, or 0.
	MaxInFlight int
	// Fallback lists the backends that stand in for this one when a gateway call names it.
	Fallback []string
	// Quality is the assumed chance of a right answer, or 0 to assume it from the price.
	Quality float64
	// NeedsKey is set when the provider is called with a key.
	NeedsKey bool
}

// Backend is a provider behind a circuit breaker.
type Backend struct {
	Info
	// Client is nil for a backend that is not a model.
	Client *llm.Client
	// Calls has a slot for each call in flight. A task takes one of Tasks as well.
	Calls, Tasks Slots

	caller  Caller
	redact  func(string) string
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	// restUntil is when a backend with a wrong key or no credit is tried again, in Unix nanoseconds.
	restUntil atomic.Int64
	reasons   atomic.Bool
	// unbounded is how many output tokens a call may use beyond its bound.
	unbounded atomic.Int64
}

const (
	// A breaker opens after tripAfter failures in a row, and lets one call through after coolDown.
	tripAfter = 5
	coolDown  = 15 * time.Second
	restFor   = time.Minute

	taskTimeout = 2 * time.Minute
	// Gateway callers pace themselves. Tasks come all at once, and each one in flight is paid for twice if
	// the process is killed.
	callsInFlight = 1024
	tasksInFlight = 64

	detailBytes = 300
)

// New puts a caller behind a breaker.
func New(info Info, caller Caller) *Backend {
	return &Backend{
		Info: info, caller: caller, redact: func(text string) string { return text },
		Calls: make(Slots, cmp.Or(info.MaxInFlight, callsInFlight)), Tasks: make(Slots, cmp.Or(info.MaxInFlight, tasksInFlight)),
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Name: info.ID, Timeout: coolDown,
			ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= tripAfter },
			IsExcluded: func(err error) bool {
				failure, ok := errors.AsType[*Failure](err)
				return ok && failure.RequestFault
			},
		}),
	}
}

// Slots bounds how many do something at once. Those that wait are let in in order.
type Slots chan struct{}

// TryTake takes a slot if one is free.
func (s Slots) TryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// Take waits for a slot, and reports whether it got one before ctx ended.
func (s Slots) Take(ctx context.Context) bool {
	if s.TryTake() {
		return true
	}
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Free gives a slot back.
func (s Slots) Free() { <-s }

// Declines says why the backend cannot do a task, or "".
func (b *Backend) Declines(spec *intent.Spec) string {
	if !slices.Contains(b.Capabilities, spec.Capability) {
		return "lacks the capability " + spec.Capability
	}
	return b.caller.Declines(spec)
}

// Tripped reports whether the backend is resting: its breaker is open or is waiting on its trial call, or
// its account has just been refused.
func (b *Backend) Tripped() bool {
	state := b.breaker.State()
	return time.Now().UnixNano() < b.restUntil.Load() || state == gobreaker.StateOpen ||
		state == gobreaker.StateHalfOpen && b.breaker.Counts().Requests > b.breaker.Counts().TotalExclusions
}

// Begin notes the start of a call, and returns what notes how it went. A call goes through an open breaker
// too: such a backend is chosen only when no other is left.
func (b *Backend) Begin() (end func(*Failure)) {
	report, open := b.breaker.Allow()
	return func(failure *Failure) {
		var err error
		switch {
		case failure == nil:
			b.restUntil.Store(0)
		case failure.AccountFault:
			b.restUntil.Store(time.Now().Add(restFor).UnixNano())
			fallthrough
		default:
			err = failure
		}
		if open == nil {
			report(err)
		}
	}
}

// Failure returns a call's error in the form that may be shown. One of no known kind may have been billed.
func (b *Backend) Failure(err error) *Failure {
	failure, known := errors.AsType[*Failure](err)
	if !known {
		failure = &Failure{Status: task.Unavailable, Detail: err.Error(), Billed: true}
	}
	failure.Detail = prose.Clip(b.clean(failure.Detail), detailBytes)
	return failure
}

// Call makes one attempt at a task, of at most limit unless that is 0.
func (b *Backend) Call(ctx context.Context, request Request, limit time.Duration) (Reply, *Failure) {
	end, own := b.Begin(), cmp.Or(b.Timeout, taskTimeout)
	timeout := min(cmp.Or(limit, own), own)
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := b.caller.Call(callCtx, request)
	var failure *Failure
	if err != nil {
		switch failure = b.Failure(err); {
		case ctx.Err() != nil:
			failure.Status, failure.Detail, failure.RequestFault = task.Interrupted, "the call was stopped", true
		case callCtx.Err() != nil:
			failure.Detail, failure.RequestFault = "no answer within "+timeout.String(), timeout < own
		}
	}
	end(failure)
	b.Observe(reply.Usage, request.MaxTokens)
	if len(reply.Text) > limits.TaskResultBytes {
		reply.Text, reply.Unfinished = "", "the reply is over the limit for a result"
	}
	reply.Text, reply.FinishReason, reply.Unfinished = b.clean(reply.Text), b.clean(reply.FinishReason), b.clean(reply.Unfinished)
	for i, hit := range reply.Hits {
		reply.Hits[i] = task.Hit{Title: b.clean(hit.Title), URL: b.clean(hit.URL), Snippet: b.clean(hit.Snippet), Score: hit.Score}
	}
	return reply, failure
}

func (b *Backend) clean(text string) string { return strings.ToValidUTF8(b.redact(text), "\ufffd") }

// Close ends what the backend keeps open.
func (b *Backend) Close() error {
	if closer, ok := b.caller.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
