// Package models is how judges and experiments call a model: the one that was chosen and no other, through the router.
package models

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// The failures of a call that say nothing of the item or the turn.
var (
	ErrSpent       = errors.New("the budget is spent")
	ErrInterrupted = errors.New("the call was interrupted")
)

// Router returns this process's router, or nil while it has none.
type Router func() *modelcall.Service

func (r Router) backends(named ...string) []*backend.Backend {
	if calls := r(); calls != nil {
		return calls.Reachable(&modelcall.Caller{Models: named})
	}
	return nil
}

// Names lists the backends that can be chosen.
func (r Router) Names() (ids []string) {
	for _, b := range r.backends() {
		ids = append(ids, b.ID)
	}
	return ids
}

// Has refuses a name that is not that of a backend or its model. The router's own choices, such as auto, are not.
func (r Router) Has(model string) error {
	switch names := r.Names(); {
	case len(r.backends(model)) > 0:
		return nil
	case names == nil:
		return refusal.Invalid("the model %q cannot be called, as this server's router has no model: see docs/router.md", model)
	default:
		return refusal.Invalid("the router has no model %q: it has %s", model, strings.Join(names, ", "))
	}
}

// A call that the router turns away for now is tried this often, with at most this long between.
const (
	tries       = 5
	longestWait = 30 * time.Second
)

// Ask makes a call within an account. An error is in words fit for the user.
func (r Router) Ask(ctx context.Context, origin tracing.Origin, account budget.Account, prompt llm.Prompt) (result modelcall.Result, err error) {
	calls := r()
	if calls == nil {
		return result, fmt.Errorf("%w: this server has no router", ErrInterrupted)
	}
	caller := modelcall.Caller{Origin: origin, Accounts: []budget.Account{account}, Models: []string{prompt.Model}}
	for try := 1; ; try++ {
		result, err = calls.Ask(ctx, caller, prompt, nil)
		switch failed, _ := errors.AsType[*modelcall.Error](err); {
		case failed == nil:
			return result, err
		case failed.Code == modelcall.CodeBudget:
			return result, fmt.Errorf("%w: %w", ErrSpent, err)
		case slices.Contains([]string{modelcall.CodeUnavailable, modelcall.CodeCancelled}, failed.Code):
			return result, fmt.Errorf("%w: %w", ErrInterrupted, err)
		case !failed.Passing || try == tries:
			return result, err
		default:
			_ = wait.For(ctx, min(failed.RetryAfter, longestWait)) // the next try says that it was cancelled
		}
	}
}

// JudgeAgent is the agent of judges' own turns.
const JudgeAgent = "lenscol-judge"

// A verdict is given room for a model that reasons first, and is usually much shorter.
const (
	longestVerdict = 4096
	usualVerdict   = 150
)

// Judge returns what asks for an evaluator's verdicts. Its turns keep no content, which would be a copy of the
// judged turn's that neither erasure nor retention knew of.
func (r Router) Judge(instance, name string, account budget.Account) check.Ask {
	return func(ctx context.Context, p check.Prompt) (string, error) {
		origin := tracing.Origin{
			Instance: instance, Agent: JudgeAgent, Private: p.Private, NoContent: true,
			Labels: map[string]string{dialect.ExperimentKey: "judge:" + name},
		}
		result, err := r.Ask(ctx, origin, account, llm.Prompt{Model: p.Model, MaxTokens: longestVerdict, Messages: []dialect.Message{
			llm.Text(dialect.RoleSystem, p.Instructions), llm.Text(dialect.RoleUser, p.Material),
		}})
		return result.Text(), err
	}
}

// Likely is about what a verdict will cost, at four bytes to a token.
func (r Router) Likely(p check.Prompt) (cost task.Money) {
	size := backend.Size{Input: int64(len(p.Instructions)+len(p.Material)) / 4, Output: usualVerdict}
	for _, b := range r.backends(p.Model) {
		cost = max(cost, b.Worst(size, time.Now()))
	}
	return cost
}

// Budget refuses an amount of dollars that is none.
func Budget(member string, usd float64) error {
	const most = 1e6
	if usd >= 0 && usd <= most {
		return nil
	}
	return refusal.Invalid("%s must be from 0 to %d dollars", member, int(most))
}
