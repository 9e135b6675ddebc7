// Package backend calls the models and tools that do a task's work. It never retries: the planner is
// the one layer that does.
package backend

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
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
	Usage        *task.Usage
	FinishReason string
	// Unfinished says why the reply is no answer though it was paid for: cut off, filtered or refused.
	Unfinished string
}

// Failure is a call that gave no reply.
type Failure struct {
	Status task.Status
	Detail string
	// HTTPStatus is 0 if no response came.
	HTTPStatus int
	RetryAfter time.Duration
	// Billed is set when the provider may have done the work.
	Billed bool
	// TaskFault is set when the task was the cause, which says nothing of the backend's health.
	TaskFault bool
}

func (f *Failure) Error() string { return f.Detail }

// Abstain is the error of a backend that finds that it cannot do the task.
func Abstain(reason string) error {
	return &Failure{Status: task.Abstained, Detail: reason, TaskFault: true}
}

// Info is what the planner knows of a backend before it has learned anything.
type Info struct {
	ID, Type string
	// Model is empty for a backend that is not a model.
	Model        string
	Private      bool
	Capabilities []string
	Price        Price
	// MaxOutputTokens is 0 for a backend that is not a model.
	MaxOutputTokens int64
	Timeout         time.Duration
	// Quality is the assumed chance of a right answer, or 0 to assume it from the price.
	Quality float64
	// NeedsKey is set when the provider is called with a key.
	NeedsKey bool
}

// Backend is a provider behind a circuit breaker.
type Backend struct {
	Info
	caller  Caller
	secrets []string
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
}

const (
	// A breaker opens after tripAfter failures in a row, and lets one call through after coolDown.
	tripAfter = 5
	coolDown  = 15 * time.Second

	detailBytes = 300
)

// New puts a caller behind a breaker. The secrets are struck from all that it returns.
func New(info Info, caller Caller, secrets ...string) *Backend {
	return &Backend{
		Info: info, caller: caller, secrets: slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" }),
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Name: info.ID, Timeout: coolDown,
			ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= tripAfter },
			IsExcluded: func(err error) bool {
				failure, ok := errors.AsType[*Failure](err)
				return ok && failure.TaskFault
			},
		}),
	}
}

// Declines says why the backend cannot do a task, or "".
func (b *Backend) Declines(spec *intent.Spec) string {
	if !slices.Contains(b.Capabilities, spec.Capability) {
		return "lacks the capability " + spec.Capability
	}
	return b.caller.Declines(spec)
}

// Tripped reports whether the breaker is open, or is waiting on its trial call.
func (b *Backend) Tripped() bool {
	state := b.breaker.State()
	return state == gobreaker.StateOpen || state == gobreaker.StateHalfOpen && b.breaker.Counts().Requests > b.breaker.Counts().TotalExclusions
}

// Call makes one attempt of at most the timeout. It goes through an open breaker too: the planner
// chooses such a backend only when no other is left.
func (b *Backend) Call(ctx context.Context, request Request, timeout time.Duration) (Reply, *Failure) {
	report, open := b.breaker.Allow()
	callCtx, cancel := context.WithTimeout(ctx, min(timeout, b.Timeout))
	defer cancel()
	reply, err := b.caller.Call(callCtx, request)
	var failure *Failure
	if err != nil {
		var known bool
		if failure, known = errors.AsType[*Failure](err); !known {
			failure = &Failure{Status: task.Unavailable, Detail: err.Error(), Billed: true}
		}
		switch {
		case ctx.Err() != nil:
			failure.Status, failure.Detail, failure.TaskFault = task.Interrupted, "the call was stopped", true
		case callCtx.Err() != nil:
			failure.Detail, failure.TaskFault = "no answer within "+min(timeout, b.Timeout).String(), timeout < b.Timeout
		}
		failure.Detail, err = prose.Clip(b.redact(failure.Detail), detailBytes), failure
	}
	if open == nil {
		report(err)
	}
	if len(reply.Text) > limits.TaskResultBytes {
		reply.Text, reply.Unfinished = "", "the reply is over the limit for a result"
	}
	reply.Text, reply.FinishReason = b.redact(reply.Text), b.redact(reply.FinishReason)
	for i, hit := range reply.Hits {
		reply.Hits[i] = task.Hit{Title: b.redact(hit.Title), URL: b.redact(hit.URL), Snippet: b.redact(hit.Snippet), Score: hit.Score}
	}
	reply.Unfinished = b.redact(reply.Unfinished)
	return reply, failure
}

func (b *Backend) redact(text string) string {
	// Local servers take a dummy key such as "ollama", which is also a word that an answer may need.
	const shortestSecret = 8
	for _, secret := range b.secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, dialect.MarkerMasked)
		}
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

// Close ends what the backend keeps open.
func (b *Backend) Close() error {
	if closer, ok := b.caller.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Price is in dollars for a million tokens, and for a call.
type Price struct {
	Input, Output, CacheRead, CacheWrite, PerCall float64
}

// Cost prices a call's usage, each token once.
func (p Price) Cost(u task.Usage) task.Money {
	fresh := max(0, u.Input-u.CacheRead-u.CacheWrite)
	return p.total(float64(fresh)*p.Input + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output)
}

// Worst is the most that a call within those bounds can cost.
func (p Price) Worst(inputTokens, outputTokens int64) task.Money {
	return p.total(float64(inputTokens)*max(p.Input, p.CacheRead, p.CacheWrite) + float64(outputTokens)*p.Output)
}

// total rounds up, so that no call is cheaper in the ledger than on the bill. The slack is far below
// the unit, and absorbs the error of the float.
func (p Price) total(microUSD float64) task.Money {
	const slack = 1e-4
	return task.Money(math.Ceil(min(microUSD*1e3+p.PerCall*1e9-slack, float64(task.Unlimited)/(4*limits.TaskAttempts))))
}
