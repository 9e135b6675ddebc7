// Package engine runs tasks: plan, reserve, execute, verify, settle, and then deliver or escalate.
// Both of the router's doors are thin layers over it.
package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/ledger"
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
	Store    store.Engine
	Backends []*backend.Backend
	// Budget is the most that any task may ask for.
	Budget      task.Budget
	TaskTimeout time.Duration
	DecisionTTL time.Duration
	Guard       *netguard.Guard
	Secrets     webhook.Secrets
	Tracer      *tracing.Tracer
	Logger      *zap.Logger
	// Mask returns what may be stored of a piece of content. Nil stores it as it is.
	Mask func(string) string
}

// Engine runs the tasks of every instance that reach this process.
type Engine struct {
	Config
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
	closed    bool

	running, background sync.WaitGroup
	backgroundCtx       context.Context
	stopBackground      context.CancelFunc
}

const unmaskedKept = 1024

// Open starts an engine, which takes up the tasks that an earlier process left open.
func Open(ctx context.Context, config Config) (*Engine, error) {
	e := &Engine{
		Config: config, ledger: ledger.New(config.Store), planner: plan.New(config.Backends),
		runs: map[task.ID]*run{}, instances: map[string]*instance{},
	}
	e.webhooks = webhook.NewSender(e.ledger, config.Guard, config.Secrets, config.Logger)
	// These fail only for a size below one.
	e.unmaskedTasks, _ = lru.New[task.ID, *task.Record](unmaskedKept)
	e.unmaskedDecisions, _ = lru.New[task.ID, *task.Decision](unmaskedKept)
	if err := errors.Join(e.beat(), e.adopt(ctx)); err != nil {
		return nil, err
	}
	e.backgroundCtx, e.stopBackground = context.WithCancel(context.WithoutCancel(ctx))
	e.background.Go(func() { e.webhooks.Run(e.backgroundCtx) })
	e.every(learnEvery, "save what was learned", e.exchangeLessons)
	if e.ledger.Shared() {
		e.every(beatEvery, "renew its lease", func(context.Context) error { return e.beat() })
		e.every(adoptEvery, "look for open tasks", e.adopt)
	}
	return e, nil
}

func (e *Engine) every(period time.Duration, what string, work func(context.Context) error) {
	ctx := e.backgroundCtx
	e.background.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if err := work(ctx); err != nil && ctx.Err() == nil {
					e.Logger.Warn("The router could not "+what, zap.Error(err))
				}
			}
		}
	})
}

// Close refuses new tasks and lets the open ones finish until ctx ends. Those that have not are left
// for the next process.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	stopWaiting := context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, r := range e.runs {
			r.stop(ErrClosed)
		}
	})
	e.running.Wait()
	stopWaiting()
	e.stopBackground()
	e.background.Wait()
	e.Tracer.Close()
	err := e.saveLessons()
	if e.ledger.Shared() {
		err = errors.Join(err, e.ledger.Beat(time.Now()))
	}
	for _, b := range e.Backends {
		err = errors.Join(err, b.Close())
	}
	e.Guard.Transport().CloseIdleConnections()
	return err
}

// A process that misses its beats for leaseFor loses its tasks.
const (
	beatEvery  = 2 * time.Second
	leaseFor   = 10 * time.Second
	adoptEvery = 500 * time.Millisecond
)

func (e *Engine) beat() error {
	if !e.ledger.Shared() {
		return nil
	}
	return e.ledger.Beat(time.Now().Add(leaseFor))
}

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
