// Package modelcall makes a model call as every caller needs it made: choose a backend, reserve, call, settle
// and trace. The gateway is one caller, through Open. Go's own, such as judges, use Ask.
package modelcall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/plan"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// Config is what a service is made of.
type Config struct {
	Backends []*backend.Backend
	Planner  *plan.Planner
	Learner  Learner
	Records  *records.DB
	Keeper   *budget.Keeper
	// Whole is the budget of each instance.
	Whole  budget.Account
	Tracer *tracing.Tracer
	// Queries has the sessions that calls are replayed from.
	Queries *query.Service
	// Mask returns what is stored of a piece of content. Nil leaves it as it is.
	Mask   func(string) string
	Logger *zap.Logger
}

// Learner keeps what an instance's calls have shown of each backend.
type Learner interface {
	Known(ctx context.Context, instance, kind string) (map[string]learn.Figures, error)
	Learn(instance, kind, backend string, figures learn.Figures)
}

// Service makes the model calls of every instance that reach this process.
type Service struct {
	Config
	// stopped ends when calls have had their time to finish.
	stopped context.Context
	stop    context.CancelFunc

	mu     sync.RWMutex
	closed bool
	open   sync.WaitGroup
}

// New returns a service.
func New(config Config) *Service {
	s := &Service{Config: config}
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s
}

// Close refuses new calls, and lets the open ones finish until ctx ends.
func (s *Service) Close(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	defer context.AfterFunc(ctx, s.stop)()
	s.open.Wait()
}

func (s *Service) enter() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.closed {
		s.open.Add(1)
	}
	return !s.closed
}

// Caller says who makes a call, and within which limits. Only Instance and Agent are required.
type Caller struct {
	tracing.Origin
	// Accounts holds the budgets and rate limits that the call counts against, besides the instance's.
	Accounts []budget.Account
	// Models lists the backends that it may reach, by id or by model. None means all.
	Models []string
	// Replay names a recorded session to answer from, in place of a backend. ReplayOwn limits that to the
	// calls of the same key.
	Replay    string
	ReplayOwn bool
	// Header is that of the caller's HTTP request, if it made one.
	Header http.Header
}

// Result is a finished call.
type Result struct {
	llm.Reply
	// Backend is the id of the one that answered, and is empty for a replay.
	Backend string
	// Cost is that of all attempts.
	Cost task.Money
	// Turn is the trace id of the call's turn, which has been stored.
	Turn string
}

// Ask makes a call and returns its reply. progress, if it is set, streams it: it is called with the reply so
// far whenever that may have grown. The error is an *Error, and comes with the cost and the turn.
func (s *Service) Ask(ctx context.Context, caller Caller, prompt llm.Prompt, progress func(*llm.Reply)) (Result, error) {
	prompt.Stream = progress != nil
	request, err := prompt.Request()
	if err != nil {
		return Result{}, Explain(err)
	}
	call, err := s.Open(ctx, caller, request)
	if err == nil {
		defer call.Close()
	}
	for err == nil && call.Streams() {
		if _, err = call.Next(); err == nil {
			progress(call.Reply())
		}
	}
	result := Result{Backend: call.Backend(), Cost: call.Cost(), Turn: call.Turn.TraceID}
	if err != nil && !errors.Is(err, io.EOF) {
		return result, err
	}
	result.Reply = *call.Reply()
	return result, nil
}
