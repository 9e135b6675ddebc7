package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// Outcome is the caller's word on a decision: on work done elsewhere, or on the router's answer.
type Outcome struct {
	Caller
	Reference
	// Final is about the result. Its Provider may be empty. Attempts is about other backends' parts.
	Final    Observation
	Attempts []Observation
	// Cancelled work says nothing of its provider.
	Cancelled bool
	// Sent is all that the caller sent, for the turn to record.
	Sent any
}

// Observation is how one provider did.
type Observation struct {
	Provider string
	Success  bool
	// Outage marks a failure to answer, as against a wrong answer.
	Outage bool
	// Millis and Cost are nil where they were not observed.
	Millis, Cost *float64
}

// Reported says what became of an Outcome.
type Reported struct {
	Provider string
	// Repeated is set when the decision already had an outcome, and this one changed nothing.
	Repeated bool
}

// Report learns from a decision's first outcome.
func (e *Engine) Report(ctx context.Context, o Outcome) (Reported, error) {
	decision, err := e.decision(ctx, o.Instance, o.Reference)
	if err != nil {
		return Reported{}, err
	}
	record, err := e.ledger.Task(ctx, o.Instance, o.ID)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Reported{}, err
	}
	if record != nil && !record.State.Ended() {
		return Reported{}, &Invalid{"decision_reference", "its execution has not ended"}
	}
	if record != nil && record.Result() != nil {
		o.Final.Provider = record.Result().Backend
	}
	o.Final.Provider = cmp.Or(o.Final.Provider, decision.Placement.Selected)
	lesson := &learn.Table{}
	var trial *learn.Trial
	switch {
	case o.Cancelled:
	case record == nil:
		e.learnFromElsewhere(lesson, decision.Kind, o)
	default:
		trial = learnFromVerdicts(lesson, record, append(slices.Clip(o.Attempts), o.Final))
	}
	turn := e.Tracer.Start(tracing.Call{Instance: o.Instance, ID: o.ID, Door: o.Door, Turn: o.Turn, Options: &decision.Options})
	turn.Note(o.Door, o.Sent)
	merged, err := e.ledger.Report(o.Instance, o.ID, lesson, trial)
	if err != nil {
		return Reported{}, err
	}
	if merged != nil {
		e.instance(o.Instance).know(merged)
	}
	turn.End("", "", task.Succeeded, nil)
	return Reported{Provider: o.Final.Provider, Repeated: merged == nil}, nil
}

// learnFromElsewhere takes in calls that the router did not see, to the backends that it has.
func (e *Engine) learnFromElsewhere(lesson *learn.Table, kind string, o Outcome) {
	calls := slices.Clone(o.Attempts)
	if last := len(calls) - 1; last >= 0 && calls[last].Provider == o.Final.Provider {
		// The final outcome repeats the last attempt's.
		o.Final.Millis, o.Final.Cost = cmp.Or(calls[last].Millis, o.Final.Millis), cmp.Or(calls[last].Cost, o.Final.Cost)
		calls = calls[:last]
	}
	for _, call := range append(calls, o.Final) {
		if e.backend(call.Provider) == nil {
			continue
		}
		figures := learn.Figures{At: task.Now(), Calls: 1, Verdicts: 1, Replied: learn.Did(call.Success || !call.Outage)}
		if call.Success || !call.Outage {
			figures.Right = learn.Did(call.Success)
		}
		if call.Millis != nil {
			figures.Millis = learn.Once(*call.Millis)
		}
		if call.Cost != nil {
			figures.Cost = learn.Once(*call.Cost)
		}
		lesson.Add(kind, call.Provider, figures)
	}
}

// learnFromVerdicts takes in which answers were right. The calls themselves were counted when they were
// made. A verdict on one answer holds for those that agree with it.
func learnFromVerdicts(lesson *learn.Table, record *task.Record, verdicts []Observation) *learn.Trial {
	group := func(i int) int { return cmp.Or(record.Attempts[i].Group, i+1) }
	right, anyRight := map[int]bool{}, false
	for _, verdict := range slices.Backward(verdicts) {
		for i := range record.Attempts {
			if a := &record.Attempts[i]; a.Backend == verdict.Provider && a.Status == task.Answered {
				right[group(i)], anyRight = verdict.Success, anyRight || verdict.Success
			}
		}
	}
	trial, complete := &learn.Trial{Kind: record.Kind, Answers: map[string]learn.Answer{}}, true
	for i := record.Readings(); i < len(record.Attempts); i++ {
		a := &record.Attempts[i]
		answer := learn.Answer{Group: a.Group, Cost: a.Cost + trial.Answers[a.Backend].Cost}
		if a.Usage != nil {
			answer.Output = a.Usage.Output
		}
		if a.Status == task.Answered {
			// An answer that differs from a right one is wrong.
			isRight, judged := right[group(i)]
			if judged = judged || anyRight && !record.Options.Compare; judged {
				lesson.Add(record.Kind, a.Backend, learn.Figures{At: task.Now(), Verdicts: 1, Right: learn.Did(isRight)})
			}
			answer.Right, complete = isRight, complete && judged
		}
		trial.Answers[a.Backend] = answer
	}
	if !record.Options.Compare || !complete || len(trial.Answers) < 2 {
		return nil
	}
	lesson.Trials = 1
	return trial
}
