package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/task"
)

// whole is the budget of each instance.
func (e *Engine) whole() budget.Account { return budget.Whole(e.Budget.PerDay, e.PerMonth) }

// Spending is an instance's budget on one UTC day.
type Spending struct {
	ProjectID string         `json:"project_id"`
	Day       string         `json:"day"`
	Budget    task.BudgetUSD `json:"budget"`
	Spent     float64        `json:"spent_usd"`
	// Reserved is held for the calls in flight.
	Reserved  float64   `json:"reserved_usd"`
	Remaining float64   `json:"remaining_usd"`
	ResetsAt  time.Time `json:"resets_at"`

	MonthSpent  float64  `json:"month_spent_usd"`
	MonthBudget *float64 `json:"per_month_usd,omitzero"`
	// Keys holds each gateway key, and any other that has called the gateway this month.
	Keys []KeySpending `json:"keys"`
}

// KeySpending is what one key has spent through the gateway.
type KeySpending struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	auth.Allowance
	Spent      float64 `json:"spent_usd"`
	Reserved   float64 `json:"reserved_usd"`
	MonthSpent float64 `json:"month_spent_usd"`
}

// Spending returns today's.
func (e *Engine) Spending(ctx context.Context, instance string) (Spending, error) {
	now := task.Now()
	day, month, err := e.totals(ctx, instance, "", now)
	if err != nil {
		return Spending{}, err
	}
	s := Spending{
		ProjectID: task.ProjectID(instance), Day: now.Format(time.DateOnly), Budget: e.Budget.USD(), ResetsAt: budget.Day.End(now),
		Spent: day.Spent.USD(), Reserved: day.Reserved.USD(), MonthSpent: month.Spent.USD(),
		Remaining: max(0, min(e.Budget.PerDay-day.Spent-day.Reserved, e.PerMonth-month.Spent-month.Reserved)).USD(),
	}
	if e.PerMonth < task.Unlimited {
		s.MonthBudget = new(e.PerMonth.USD())
	}
	keys, err := e.Keyring.Keys(ctx, instance)
	if err != nil {
		return s, err
	}
	for _, key := range append(keys, auth.Key{ID: auth.OwnerKeyID, Name: "the owner", Scope: auth.Full}) {
		if key.Scope != auth.Gateway && key.Scope != auth.Full {
			continue
		}
		if day, month, err = e.totals(ctx, instance, key.ID, now); err != nil {
			return s, err
		}
		if key.Scope == auth.Gateway || month != (budget.Total{}) {
			s.Keys = append(s.Keys, KeySpending{key.ID, key.Name, key.Allowance, day.Spent.USD(), day.Reserved.USD(), month.Spent.USD()})
		}
	}
	slices.SortStableFunc(s.Keys, func(a, b KeySpending) int { return cmp.Compare(b.MonthSpent, a.MonthSpent) })
	return s, nil
}

func (e *Engine) totals(ctx context.Context, instance, account string, now time.Time) (day, month budget.Total, err error) {
	both, err := budget.Read(ctx, e.Records, instance, account, now, budget.Day, budget.Month)
	return both[0], both[1], err
}

// room returns what is unspent of an instance's budget, for a task that allows the day that much.
func (e *Engine) room(ctx context.Context, instance string, perDay task.Money, now time.Time) (plan.Room, error) {
	day, month, err := e.totals(ctx, instance, "", now)
	if left := e.PerMonth - month.Spent; left < perDay-day.Spent {
		return plan.Room{Left: left, Period: budget.Month}, err
	}
	return plan.Room{Left: perDay - day.Spent, Period: budget.Day}, err
}

func (e *Engine) sweepBudgets(ctx context.Context) error {
	instances, err := e.Keyring.Instances(ctx)
	for _, instance := range instances {
		err = errors.Join(err, budget.Sweep(ctx, e.Records, instance.ID, time.Now()))
	}
	return err
}
