package engine

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap/zaptest"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// model is a backend that replies as a function says.
type model func(context.Context, backend.Request) (backend.Reply, error)

func (model) Declines(*intent.Spec) string { return "" }

func (m model) Call(ctx context.Context, request backend.Request) (backend.Reply, error) {
	return m(ctx, request)
}

// callCost is that of said's usage at a price of 1.
const callCost task.Money = 50_000

func said(text string) (backend.Reply, error) {
	return backend.Reply{Text: text, Usage: &llm.Usage{Tokens: dialect.Tokens{Input: 40, Output: 10}}}, nil
}

func newModel(t *testing.T, id string, perMTok float64, m model) *backend.Backend {
	fixed, err := backend.FixedPrice(price.Price{InputPerMTok: perMTok, OutputPerMTok: perMTok})
	require.NoError(t, err)
	return backend.New(backend.Info{ID: id, Type: "test", Model: id, Capabilities: intent.Capabilities, Price: fixed}, m)
}

// rig is a store, and the spans of the engines that are opened on it.
type rig struct {
	t     *testing.T
	store store.Engine
	db    *records.DB

	mu     sync.Mutex
	cost   float64
	tokens int64
}

func newRig(t *testing.T) *rig {
	lenstest.AvoidMidnight()
	engine := enginetest.Badger(t)
	return &rig{t: t, store: engine, db: records.New(engine)}
}

func (r *rig) open(config Config) *Engine {
	spans, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			for name, value := range span.Attributes().All() {
				switch name {
				case "gen_ai.usage.cost":
					r.cost += value.Double()
				case "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens":
					r.tokens += value.Int()
				}
			}
		}
		return nil
	})
	require.NoError(r.t, err)
	config.Guard, err = netguard.New(nil, netguard.Network{})
	require.NoError(r.t, err)
	config.Records, config.Keyring, config.Logger = r.db, auth.New(r.db, "owner"), zaptest.NewLogger(r.t)
	config.Tracer, config.Budget = tracing.New(spans, true, config.Logger), task.Budget{PerTask: task.USD(1), PerDay: task.USD(1000)}
	config.TaskTimeout, config.StopTimeout = cmp.Or(config.TaskTimeout, time.Minute), cmp.Or(config.StopTimeout, time.Minute)
	config.DecisionTTL, config.PerMonth = time.Minute, cmp.Or(config.PerMonth, task.Unlimited)
	e, err := Open(r.t.Context(), config)
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		if !e.closing() {
			require.NoError(r.t, e.Close(context.Background()))
		}
	})
	return e
}

func (r *rig) submit(e *Engine, text string, o task.Options) Ticket {
	o.Mode, o.Budget = cmp.Or(o.Mode, task.Cheapest), task.Budget{PerTask: cmp.Or(o.Budget.PerTask, task.Unlimited), PerDay: cmp.Or(o.Budget.PerDay, task.Unlimited)}
	ticket, err := e.Submit(Request{Caller: Caller{Instance: auth.DefaultInstance, Turn: tracing.NewTurn()}, Text: text, Options: o})
	require.NoError(r.t, err)
	return ticket
}

func (r *rig) wait(e *Engine, ticket Ticket) *task.Record {
	record, err := e.Wait(r.t.Context(), Ticket{Instance: ticket.Instance, ID: ticket.ID})
	require.NoError(r.t, err)
	return record
}

func (r *rig) run(e *Engine, text string, o task.Options) *task.Record {
	return r.wait(e, r.submit(e, text, o))
}

// requireAgreed checks that the tasks, the budget and the turns hold the same cost, and the tasks and turns the same tokens.
func (r *rig) requireAgreed(e *Engine, tasks ...*task.Record) {
	r.t.Helper()
	var cost task.Money
	var tokens int64
	for _, record := range tasks {
		cost += record.Spent()
		for _, a := range record.Attempts {
			if a.Usage != nil {
				tokens += a.Usage.Input + a.Usage.Output
			}
		}
	}
	spending, err := e.Spending(r.t.Context(), auth.DefaultInstance)
	require.NoError(r.t, err)
	require.Equal(r.t, []float64{cost.USD(), cost.USD(), 0}, []float64{spending.Spent, spending.MonthSpent, spending.Reserved})
	r.mu.Lock()
	defer r.mu.Unlock()
	require.InDelta(r.t, cost.USD(), r.cost, 1e-9)
	require.Equal(r.t, tokens, r.tokens)
}

// story tells each attempt's backend and status.
func story(record *task.Record) (attempts []string) {
	for _, a := range record.Attempts {
		attempts = append(attempts, a.Backend+" "+string(a.Status))
	}
	return attempts
}
