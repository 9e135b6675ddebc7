package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// ErrNoDecision does not say which part was wrong, so that nothing can be learned by guessing.
var ErrNoDecision = errors.New("no such decision: the reference or the token is wrong, or it has expired; decide again")

// Question asks for a decision alone.
type Question struct {
	Caller
	Text, Wish string
	Options    task.Options
	// Sent is what else the caller sent, for the turn to record.
	Sent any
}

// Decided is the answer to a Question. If nothing is eligible, Error says why and there is no Token.
type Decided struct {
	*task.Decision
	Token string
	Error *task.Error
	// NeedsKey is set when the selected provider is called with a key.
	NeedsKey bool
}

// Decide plans a task's first step without taking it.
func (e *Engine) Decide(ctx context.Context, q Question) (Decided, error) {
	spec, err := e.admit(q.Text, &q.Options)
	if err != nil {
		return Decided{}, err
	}
	if q.Wish != "" {
		if spec, err = e.admit(intent.Join(q.Text, spec.Capability, q.Wish, ""), &q.Options); err != nil {
			return Decided{}, err
		}
	}
	// The text to work on may come with the execution.
	spec.Material = cmp.Or(spec.Material, spec.Text)
	now := task.Now()
	figures, cascade, err := e.knowledge(ctx, e.instance(q.Instance), spec.Kind())
	if err != nil {
		return Decided{}, err
	}
	room, err := e.room(ctx, q.Instance, q.Options.Budget.PerDay, now)
	if err != nil {
		return Decided{}, err
	}
	id := task.NewID(now)
	turn := e.Tracer.Start(tracing.Call{Instance: q.Instance, ID: id, Door: q.Door, Turn: q.Turn, Options: &q.Options})
	step := e.planner.Next(&plan.Situation{
		Now: task.Now(), Spec: spec, Options: &q.Options, Figures: figures, Cascade: cascade,
		TaskRoom: q.Options.Budget.PerTask, Shared: room,
	})
	turn.Decision(&step.Placement)
	turn.Note(q.Door, q.Sent)
	decided := Decided{Error: step.Error, Decision: &task.Decision{
		ID: id, Instance: q.Instance, ExpiresAt: now.Add(e.DecisionTTL), Text: q.Text, Wish: q.Wish, Options: q.Options,
		Capability: spec.Capability, Kind: spec.Kind(), Placement: step.Placement, Turn: q.Turn,
	}}
	if step.Backend != nil {
		decided.Token, decided.NeedsKey = rand.Text(), step.Backend.NeedsKey
		decided.TokenHash = hash([]byte(decided.Token))
		if err := e.saveDecision(decided.Decision); err != nil {
			return Decided{}, err
		}
	}
	turn.End(q.Text, step.Placement.Selected, task.Succeeded, step.Error)
	return decided, nil
}

func (e *Engine) saveDecision(decision *task.Decision) error {
	stored := *decision
	if e.Mask != nil {
		if stored.Text = e.Mask(decision.Text); decision.Wish != "" {
			stored.Wish = e.Mask(decision.Wish)
		}
	}
	if stored.Masked = stored.Text != decision.Text || stored.Wish != decision.Wish; stored.Masked {
		e.unmaskedDecisions.Add(decision.ID, decision)
	}
	return e.ledger.SaveDecision(&stored)
}

// Reference names a decision to one who holds its token.
type Reference struct {
	ID    task.ID
	Token string
}

func (e *Engine) decision(ctx context.Context, instance string, ref Reference) (*task.Decision, error) {
	decision, err := e.ledger.Decision(ctx, instance, ref.ID)
	if errors.Is(err, ErrNotFound) ||
		err == nil && (subtle.ConstantTimeCompare(decision.TokenHash, hash([]byte(ref.Token))) == 0 || time.Now().After(decision.ExpiresAt)) {
		return nil, ErrNoDecision
	}
	return decision, err
}

// Execute starts the task that a decision planned, under its constraints. A second call returns the first's task.
func (e *Engine) Execute(ctx context.Context, caller Caller, ref Reference, input string) (Ticket, error) {
	decision, err := e.decision(ctx, caller.Instance, ref)
	if err != nil {
		return Ticket{}, err
	}
	if _, err := e.ledger.Task(ctx, caller.Instance, ref.ID); !errors.Is(err, ErrNotFound) {
		return Ticket{Instance: caller.Instance, ID: ref.ID, Repeated: true}, err
	}
	if decision.Reported {
		return Ticket{}, &Invalid{"decision_reference", "its outcome has been reported, so it cannot be executed; decide again"}
	}
	if decision.Masked {
		var kept bool
		if decision, kept = e.unmaskedDecisions.Get(ref.ID); !kept {
			return Ticket{}, ErrNoDecision
		}
	}
	options := decision.Options
	// Deciding is free, so a task that the rules could not read is still to be read.
	if options.First = decision.Placement.Selected; decision.Capability != intent.General {
		options.Capability = decision.Capability
	}
	return e.submit(ref.ID, Request{Caller: caller, Text: intent.Join(decision.Text, decision.Capability, decision.Wish, input), Options: options})
}
