package engine

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/verify"
)

// steps works until the record has a result or an error, or returns what stopped it.
func (r *run) steps() error {
	if r.record.Masked && r.ctx.Err() == nil {
		r.record.Error = &task.Error{Code: task.CodeInterrupted, Detail: "the router stopped, and masking had kept too little of the task to run it again"}
		return nil
	}
	for fetched := false; r.record.Error == nil; {
		step, err := r.plan()
		switch {
		case err != nil:
		case step.Deliver > 0:
			r.deliver(step)
			return nil
		case step.Error != nil:
			r.fail(step)
		case !fetched && step.Spec.URL != "":
			// The page's size sets the cost, so the plan is made again.
			fetched, err = true, r.fetch()
		case step.NotBefore.After(time.Now()):
			err = r.pause(time.Until(step.NotBefore), nil)
		default:
			err = r.try(step)
		}
		if err != nil && !errors.Is(err, errStalePlan) {
			return err
		}
	}
	return nil
}

func (r *run) plan() (plan.Step, error) {
	record := r.record
	figures, cascade, err := r.knowledge(context.WithoutCancel(r.ctx), r.instance, record.Kind)
	if err != nil {
		return plan.Step{}, err
	}
	readings := record.Readings()
	situation := plan.Situation{
		Now: task.Now(), Spec: r.spec, Options: &record.Options, Attempts: record.Attempts[readings:], Placements: record.Placements[readings:],
		TaskRoom: record.Options.Budget.PerTask - record.Spent(), Shared: plan.Room{Left: record.Options.Budget.PerDay, Period: budget.Day},
		Figures: figures, Cascade: cascade,
	}
	if over := r.shortOf; over != nil && time.Now().Before(over.ResetsAt) {
		situation.Shared = plan.Room{Left: over.Unspent, Period: over.Period}
	}
	step := r.planReading(situation)
	if step.Backend == nil {
		step = r.planner.Next(&situation)
	}
	// An answer that is paid for is delivered, whatever has asked the task to stop.
	if step.Deliver == 0 {
		err = context.Cause(r.ctx)
	} else {
		step.Deliver += readings
	}
	return step, err
}

// pause waits, but first stores the task: that accepts it if it is new, and frees what it had reserved.
func (r *run) pause(longest time.Duration, wake <-chan struct{}) error {
	if err := r.flush(); err != nil {
		return err
	}
	select {
	case <-time.After(longest):
	case <-wake:
	case <-r.ctx.Done():
	}
	return nil
}

func (r *run) flush() error {
	if r.savedEvents == len(r.record.Events) {
		return nil
	}
	return r.save(r.record)
}

func (r *run) fetch() error {
	if err := r.flush(); err != nil {
		return err
	}
	end := r.turn.Fetch(r.spec.URL)
	page, err := r.Guard.Fetch(r.ctx, r.spec.URL, r.record.Options.IsPrivate())
	end(err)
	if err == nil {
		r.spec = backend.WithPage(r.spec, page)
	} else if r.ctx.Err() == nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		r.record.Error = &task.Error{Code: task.CodeFetch, Detail: prose.Clip("the task's page could not be fetched: "+err.Error(), 500)}
	}
	return context.Cause(r.ctx)
}

// try reserves a step's worst cost and makes its attempt, or waits if the day has no room for it now.
func (r *run) try(step plan.Step) error {
	err := r.reserve(step)
	if _, over := errors.AsType[*budget.Exceeded](err); over {
		step, err = r.reserveInTurn()
	}
	if err == nil && step.Backend != nil {
		r.attempt(step)
	}
	return err
}

// reserveInTurn waits for the tasks ahead, and then for reservations to be settled, until a plan fits
// the day. It returns no backend if what is spent leaves room for none.
func (r *run) reserveInTurn() (plan.Step, error) {
	if err := r.flush(); err != nil {
		return plan.Step{}, err
	}
	select {
	case r.instance.turnstile <- struct{}{}:
		defer func() { <-r.instance.turnstile }()
	case <-r.ctx.Done():
	}
	for {
		step, err := r.plan()
		if err != nil || step.Backend == nil || step.NotBefore.After(time.Now()) {
			return plan.Step{}, err
		}
		err = r.reserve(step)
		if _, over := errors.AsType[*budget.Exceeded](err); !over {
			return step, err
		}
		if !r.shortOf.Spent {
			if err := r.pause(pollEvery, r.instance.settled); err != nil {
				return plan.Step{}, err
			}
		}
	}
}

// reserve stores the step's attempt with its reservation, and only then makes it part of the record.
func (r *run) reserve(step plan.Step) error {
	if err := r.takeSlot(step.Backend); err != nil {
		return err
	}
	next, now := *r.record, task.Now()
	if slices.ContainsFunc(next.Attempts, func(a task.Attempt) bool { return a.Status == task.Answered }) {
		next.Enter(task.Verifying)
	} else {
		next.Enter(task.Running)
	}
	next.Placements = append(next.Placements, step.Placement)
	next.Attempts = append(next.Attempts, task.Attempt{Backend: step.Backend.ID, Reads: step.Spec.IsReading, Status: task.InFlight, StartedAt: now, Reserved: step.Worst})
	next.Events = append(next.Events, task.Event{At: now, Step: "plan", Agent: step.Backend.ID, Text: step.Placement.Reasons[1]})
	err := r.save(&next)
	if over, ok := errors.AsType[*budget.Exceeded](err); ok {
		r.shortOf = over
	}
	if err != nil {
		r.freeSlot()
	} else {
		*r.record = next
		r.turn.Decision(&step.Placement)
	}
	return err
}

// attempt calls the backend, checks its reply and prices it. The next save settles it.
func (r *run) attempt(step plan.Step) {
	a, b := r.record.InFlight(), step.Backend
	request := backend.Request{Spec: step.Spec, MaxTokens: step.MaxTokens}
	limit := time.Duration(min(r.record.Options.MaxMillis, r.TaskTimeout.Milliseconds()+1000)) * time.Millisecond
	end := r.turn.Attempt(&b.Info, request)
	sentAt := time.Now()
	reply, failure := b.Call(r.ctx, request, limit)
	r.freeSlot()
	// The wait for the reservation is not the backend's.
	a.EndedAt = a.StartedAt.Add(time.Since(sentAt).Truncate(time.Microsecond))
	if reply.Usage != nil {
		a.Usage, a.Cost = new(task.Usage(reply.Usage.Tokens)), b.Price.Cost(*reply.Usage, sentAt)
	} else if failure == nil || failure.Billed {
		a.Cost = a.Reserved
	}
	if reply.AtBound {
		a.CutAt = step.MaxTokens
	}
	if failure != nil {
		r.noteFailure(a, failure)
	}
	end(a, &reply)
	if failure == nil && a.Reads {
		r.checkReading(a, &reply)
	} else if failure == nil {
		r.check(a, &reply)
	}
	r.noteResult(a)
	if !a.Reads && (failure == nil || !failure.RequestFault) {
		r.instance.learn(r.record.Kind, b.ID, learn.FromAttempt(a))
	}
}

func (r *run) noteFailure(a *task.Attempt, failure *backend.Failure) {
	a.Status, a.Detail, a.HTTPStatus = failure.Status, failure.Detail, failure.HTTPStatus
	if a.Status == task.Unavailable {
		a.RetryAt = task.Now().Add(failure.Backoff(len(r.record.Attempts)))
	}
	failure.Log(r.Logger, a.Backend)
}

func (r *run) check(a *task.Attempt, reply *backend.Reply) {
	r.record.Enter(task.Verifying)
	verdict := verify.Answer(r.spec, reply.Text, reply.Hits, reply.Unfinished)
	a.Checks = verdict.Checks
	r.turn.Checks(verdict.Checks)
	if check, failed := verdict.Failure(); failed {
		a.Status, a.Detail = task.Rejected, check.Detail
		return
	}
	a.Answer, a.Hits = verdict.Answer, verdict.Hits
	if r.spec.NeedsAgreement() || r.record.Options.Compare {
		a.Group = len(r.record.Attempts)
		for i := range r.record.Attempts {
			if other := &r.record.Attempts[i]; other.Status == task.Answered && verify.Agree(r.spec, a.Answer, other.Answer) {
				a.Group = other.Group
				break
			}
		}
	}
	a.Status = task.Answered
}

func (r *run) noteResult(a *task.Attempt) {
	step := "tool_result"
	if len(a.Checks.Checked) > 0 {
		step = "check"
	}
	r.record.Events = append(r.record.Events, task.Event{At: task.Now(), Step: step, Agent: a.Backend, Text: a.Summary(), IsError: a.Status != task.Answered && a.Status != task.Read})
}

func (r *run) deliver(step plan.Step) {
	record := r.record
	record.Delivered = step.Deliver
	result := record.Result()
	r.turn.Deliver(step.Deliver, result.Backend)
	record.Validation = &task.Validation{Passed: true, Checks: result.Checks}
	if !r.spec.NeedsAgreement() {
		return
	}
	var agreeing []string
	compared := 0
	for i := range record.Attempts {
		if a := &record.Attempts[i]; a.Status == task.Answered {
			if compared++; a.Group == result.Group {
				agreeing = append(agreeing, a.Backend)
			}
		}
	}
	for i := range record.Attempts {
		// An answer that nothing confirmed is no evidence for itself.
		if a := &record.Attempts[i]; a.Status == task.Answered && compared > 1 && (a != result || len(agreeing) > 1) {
			r.instance.learn(record.Kind, a.Backend, learn.Figures{At: task.Now(), Agreed: learn.Did(a.Group == result.Group)})
		}
	}
	checks := &record.Validation.Checks
	if len(agreeing) < 2 {
		checks.NotChecked = append(slices.Clip(checks.NotChecked), "agreement: "+step.Unconfirmed)
		return
	}
	agreement := task.Check{Name: "agreement", Passed: true, Detail: strings.Join(agreeing, " and ") + " gave the same answer"}
	checks.Checked = append(slices.Clip(checks.Checked), agreement)
	r.turn.Checks(task.Checks{Checked: []task.Check{agreement}})
}

func (r *run) fail(step plan.Step) {
	record := r.record
	record.Error = step.Error
	// After attempts, the last placement says what else there was only where the budget is the cause.
	if len(record.Attempts) == record.Readings() || step.Error.Code == task.CodeBudget {
		record.Placements = append(record.Placements, step.Placement)
		r.turn.Decision(&step.Placement)
	}
	for _, a := range slices.Backward(record.Attempts) {
		if len(a.Checks.Checked) == 0 {
			continue
		}
		record.Validation = &task.Validation{Checks: a.Checks}
		if a.Status == task.Answered {
			record.Validation.Checked = append(slices.Clip(a.Checks.Checked), task.Check{Name: "agreement", Detail: "no two answers agree"})
		}
		return
	}
}
