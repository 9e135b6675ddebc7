// Package engine runs tasks: plan, reserve, execute, verify, settle, and then deliver or escalate.
// Both of the router's doors are thin layers over it.
package engine

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
	"github.com/lenscol/lenscol/router/webhook"
)

// The failures that doors tell apart.
var (
	ErrNotFound = ledger.ErrNotFound
	ErrBusy     = errors.New("the instance has too many open tasks")
	ErrClosed   = errors.New("the router is shutting down")
	ErrConflict = errors.New("the Idempotency-Key was already used with a different request")
)

// Config is what an engine is made of.
type Config struct {
	// Address is where the router serves.
	Address  url.URL
	Records  *records.DB
	Backends []*backend.Backend
	// Readers names the backends that read the tasks which the rules cannot, or is NoReader alone.
	Readers []string
	// Budget is the most that any task may ask for.
	Budget task.Budget
	// PerMonth is what each instance may spend in a UTC month.
	PerMonth    task.Money
	TaskTimeout time.Duration
	DecisionTTL time.Duration
	// StopTimeout is how long Close lets calls finish.
	StopTimeout time.Duration
	Guard       *netguard.Guard
	Secrets     webhook.Secrets
	Tracer      *tracing.Tracer
	Queries     *query.Service
	Keyring     *auth.Keyring
	Logger      *zap.Logger
	// Mask returns what may be stored of a piece of content. Nil stores it as it is.
	Mask func(string) string
}

// Engine runs the tasks of every instance that reach this process.
type Engine struct {
	Config
	// Calls makes the model calls that are not part of a task, on the same backends and within the same budget.
	Calls *modelcall.Service

	runner   *jobs.Runner
	ledger   *ledger.Ledger
	planner  *plan.Planner
	webhooks *webhook.Sender
	// These hold the latest tasks and decisions that were stored masked, so that their callers
	// can still collect them whole.
	unmaskedTasks     *lru.Cache[task.ID, *task.Record]
	unmaskedDecisions *lru.Cache[task.ID, *task.Decision]

	mu        sync.Mutex
	runs      map[task.ID]*run
	instances map[string]*instance
	// closed is closed once the engine takes no more tasks.
	closed chan struct{}

	running sync.WaitGroup
}

const unmaskedKept = 1024

// Open starts an engine, which takes up the tasks that an earlier process left open.
func Open(ctx context.Context, config Config) (*Engine, error) {
	runner, err := jobs.Start(config.Records, config.Logger)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		Config: config, runner: runner, ledger: ledger.New(config.Records, runner), planner: plan.New(config.Backends),
		runs: map[task.ID]*run{}, instances: map[string]*instance{}, closed: make(chan struct{}),
	}
	e.ledger.PerMonth = config.PerMonth
	e.webhooks = webhook.StartSender(runner, e.ledger, config.Guard, config.Secrets)
	// These fail only for a size below one.
	e.unmaskedTasks, _ = lru.New[task.ID, *task.Record](unmaskedKept)
	e.unmaskedDecisions, _ = lru.New[task.ID, *task.Decision](unmaskedKept)
	keeper, err := budget.Keep(ctx, config.Records, runner)
	if err == nil {
		err = e.adopt(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, runner.Close())
	}
	e.Calls = modelcall.New(modelcall.Config{
		Backends: e.Backends, Planner: e.planner, Learner: e, Records: e.Records, Keeper: keeper, Whole: e.whole(),
		Tracer: e.Tracer, Queries: e.Queries, Mask: e.Mask, Logger: e.Logger,
	})
	runner.EveryInOne(time.Hour, "remove old budget totals", e.sweepBudgets)
	runner.Every(learnEvery, "save what the router learned", e.exchangeLessons)
	runner.Every(stopLostEvery, "look for erased tasks", e.stopLost)
	runner.Every(dropUnmaskedEvery, "drop unmasked copies", e.dropUnmasked)
	if config.Records.Shared() {
		runner.Every(adoptEvery, "look for open tasks", e.adopt)
	}
	return e, nil
}

// Close refuses new tasks and calls, and lets the open ones finish for StopTimeout. Tasks that have not, and
// those that wait for a backend, are left for the next process.
func (e *Engine) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.StopTimeout)
	defer cancel()
	e.mu.Lock()
	close(e.closed)
	e.mu.Unlock()
	stopWaiting := context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, r := range e.runs {
			r.stop(ErrClosed)
		}
	})
	e.Calls.Close(ctx)
	e.running.Wait()
	stopWaiting()
	e.Tracer.Close()
	err := errors.Join(e.runner.Close(), e.saveLessons())
	for _, b := range e.Backends {
		err = errors.Join(err, b.Close())
	}
	e.Guard.Transport().CloseIdleConnections()
	return err
}

const adoptEvery = 500 * time.Millisecond

// adopt takes over the tasks of dead processes, and passes on cancellations that reached another one.
func (e *Engine) adopt(ctx context.Context) error {
	open, err := e.ledger.OpenTasks(ctx, time.Now())
	if err != nil {
		return err
	}
	for _, o := range open {
		r, isNew, err := e.register(o.Instance, o.ID, false)
		switch {
		case err != nil:
			return nil //nolint:nilerr // The engine is closing.
		case isNew:
			go r.resume(o)
		case o.Cancel != nil:
			r.stop(&ledger.CancelPending{Cancel: o.Cancel})
		}
	}
	return nil
}
