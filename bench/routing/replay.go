package main

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// modes leaves out fastest: the recordings have no times.
var modes = []task.Mode{task.Cheapest, task.Balanced, task.Best, task.Private}

var ample = task.Budget{PerTask: task.USD(1), PerDay: task.USD(1000)}

// replay returns each mode's score, and what the learning cost.
func replay(ctx context.Context, data *dataset) (scores []score, learningUSD float64, err error) {
	folder, err := os.MkdirTemp("", "routing")
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(folder)
	db, err := lensstore.OpenEngine(ctx, folder, "", zap.NewNop())
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()

	var spent atomic.Int64
	err = forEach(ctx, db, data, data.learning, func(e *engine.Engine, _ int, q *question) error {
		cost, err := teach(ctx, e, q)
		spent.Add(int64(cost))
		return err
	})
	for _, mode := range modes {
		if err != nil {
			return nil, 0, err
		}
		s := score{name: "mode " + string(mode), right: make([]bool, len(data.scoring))}
		var cost, calls atomic.Int64
		err = forEach(ctx, db, data, data.scoring, func(e *engine.Engine, i int, q *question) error {
			ticket, err := e.Submit(engine.Request{Caller: caller(), Text: q.text(), Options: task.Options{Mode: mode, Budget: ample}})
			if err != nil {
				return err
			}
			record, err := e.Wait(ctx, ticket)
			if err == nil {
				s.right[i] = record.Result() != nil && record.Result().Answer == answerPrefix+q.Answer
				cost.Add(int64(record.Spent()))
				calls.Add(int64(len(record.Attempts)))
			}
			return err
		})
		s.usd, s.calls = task.Money(cost.Load()).USD(), float64(calls.Load())
		scores = append(scores, s)
	}
	return scores, task.Money(spent.Load()).USD(), err
}

func caller() engine.Caller {
	return engine.Caller{Instance: auth.DefaultInstance, Door: "benchmark", Turn: tracing.TurnFor(nil)}
}

// teach has every model answer a question, and reports which were right.
func teach(ctx context.Context, e *engine.Engine, q *question) (task.Money, error) {
	decided, err := e.Decide(ctx, engine.Question{Caller: caller(), Text: q.text(), Options: task.Options{Mode: task.Balanced, Budget: ample, Compare: true}})
	if err != nil {
		return 0, err
	}
	outcome := engine.Outcome{Caller: caller(), Reference: engine.Reference{ID: decided.ID, Token: decided.Token}}
	ticket, err := e.Execute(ctx, caller(), outcome.Reference, "")
	if err != nil {
		return 0, err
	}
	record, err := e.Wait(ctx, ticket)
	if err != nil {
		return 0, err
	}
	for _, attempt := range record.Attempts {
		outcome.Attempts = append(outcome.Attempts, engine.Observation{Provider: attempt.Backend, Success: attempt.Answer == answerPrefix+q.Answer})
	}
	outcome.Final.Success = record.Result() != nil && record.Result().Answer == answerPrefix+q.Answer
	_, err = e.Report(ctx, outcome)
	return record.Spent(), err
}

// forEach opens an engine on the store, puts the questions to it, and closes it.
func forEach(ctx context.Context, db store.Engine, data *dataset, questions []*question, ask func(*engine.Engine, int, *question) error) error {
	discard, _ := consumer.NewTraces(func(context.Context, ptrace.Traces) error { return nil })
	guard, _ := netguard.New(nil, netguard.Network{})
	e, err := engine.Open(ctx, engine.Config{
		Records: records.New(db), Backends: data.backends(), Budget: ample, PerMonth: task.Unlimited, StopTimeout: time.Minute, TaskTimeout: time.Minute, DecisionTTL: time.Hour,
		Guard: guard, Tracer: tracing.New(discard, false, zap.NewNop()), Logger: zap.NewNop(),
	})
	if err != nil {
		return err
	}
	var callers errgroup.Group
	callers.SetLimit(64)
	for i, q := range questions {
		callers.Go(func() error { return ask(e, i, q) })
	}
	return errors.Join(callers.Wait(), e.Close(ctx))
}
