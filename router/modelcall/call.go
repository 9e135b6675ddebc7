package modelcall

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
	"github.com/lenscol/lenscol/sdk"
)

// Call is one model call, with all its attempts. One goroutine uses it.
type Call struct {
	// Caller has the call's turn and session filled in.
	Caller
	// Response is the reply. If it is a stream, read it with Next.
	Response *llm.Response
	// ToolUses is the limit that the provider's own tools were given, or 0.
	ToolUses int64

	service    *Service
	request    *llm.Request
	mode       task.Mode
	candidates []candidate
	thread     thread
	trace      tracing.ModelCall
	// counted is set once the request has counted against the rate limits.
	counted bool
	// current is the attempt that holds a reservation, if one does.
	current *attempt

	// ctx ends when the caller leaves or the router stops, and release ends the call's use of both.
	ctx      context.Context
	release  func()
	finished bool
}

// Open makes a call, and returns once its reply is whole or has begun to stream. Until then it retries and
// falls back. Unless it fails, with an *Error, the call must be closed. It is never nil, and has the turn and the cost.
func (s *Service) Open(ctx context.Context, caller Caller, request *llm.Request) (*Call, error) {
	c := &Call{Caller: caller, service: s, request: request, mode: s.modeOf(request.Model)}
	if c.Private = c.Private || c.mode == task.Private; c.Turn.TraceID == "" {
		c.Turn = tracing.NewTurn()
	}
	c.trace = tracing.ModelCall{Origin: &c.Origin, Request: request, Start: time.Now()}
	if !s.enter() {
		c.finished = true
		return c, Explain(errStopping)
	}
	var cancel context.CancelCauseFunc
	c.ctx, cancel = context.WithCancelCause(ctx)
	unlink := context.AfterFunc(s.stopped, func() { cancel(errStopping) })
	c.release = func() {
		unlink()
		cancel(nil)
		s.open.Done()
	}
	// A call that fails, or panics, must leave no reservation or slot held.
	opened := false
	defer func() {
		if !opened {
			c.Close()
		}
	}()
	if err := c.begin(); err != nil {
		return c, c.finish(err)
	}
	if opened = true; !c.Streams() {
		return c, c.finish(nil)
	}
	return c, nil
}

func (c *Call) begin() error {
	c.joinThread()
	if c.Replay != "" {
		return c.replay()
	}
	if err := c.choose(); err != nil {
		return err
	}
	return c.tryCandidates()
}

// Streams reports whether the reply is a stream.
func (c *Call) Streams() bool { return c.Response != nil && c.Response.Stream != nil }

// Reply returns the reply so far. The call must have one.
func (c *Call) Reply() *llm.Reply { return &c.Response.Reply }

// Backend returns the id of the backend that was asked last, or "".
func (c *Call) Backend() string {
	if n := len(c.trace.Attempts); n > 0 && c.trace.Attempts[n-1].Backend != nil {
		return c.trace.Attempts[n-1].Backend.ID
	}
	return ""
}

// Cost is that of the attempts that have ended.
func (c *Call) Cost() (cost task.Money) {
	for i := range c.trace.Attempts {
		cost += c.trace.Attempts[i].Cost
	}
	return cost
}

// Next returns a stream's next events, which are valid until the next call, and io.EOF after the last. By
// the time that it returns those that end the stream, or an *Error, the call is settled and traced.
func (c *Call) Next() ([]byte, error) {
	if c.finished {
		return nil, io.EOF
	}
	a, stream := c.current, c.Response.Stream
	if a != nil {
		a.stall.Reset(a.patience)
		defer a.stall.Stop()
	}
	events, err := stream.Next()
	switch {
	case err == nil:
		return events, nil
	case !errors.Is(err, io.EOF):
		return nil, c.finish(c.end(a, err))
	case a != nil:
		_ = c.end(a, nil)
	}
	return stream.Closing(), c.finish(nil)
}

// Close ends a call. If its stream has not ended, that stops the provider.
func (c *Call) Close() {
	if a := c.current; !c.finished && a != nil && a.trace().End.IsZero() {
		a.cancel(context.Canceled)
		_ = c.finish(c.end(a, context.Canceled))
	} else if !c.finished {
		_ = c.finish(callerLeft())
	}
	if a := c.current; a != nil {
		a.hangUp()
	}
	if c.current = nil; c.release != nil {
		c.release()
		c.release = nil
	}
}

func callerLeft() *Error { return Refuse(statusCallerLeft, CodeCancelled, "the caller left") }

// stopped says why the call must stop, or returns nil.
func (c *Call) stopped() error {
	switch cause := context.Cause(c.ctx); {
	case cause == nil:
		return nil
	case errors.Is(cause, errStopping):
		return cause
	default:
		e := callerLeft()
		e.cause = cause
		return e
	}
}

// finish settles the last attempt while the trace is stored, and returns err as an *Error.
func (c *Call) finish(err error) error {
	s, t := c.service, &c.trace
	c.finished, t.End, t.Outcome = true, time.Now(), sdk.Completed
	if err != nil {
		e := Explain(err)
		if err, t.Outcome, t.Error = e, e.outcome(), e.problem(); e.Status == http.StatusInternalServerError {
			s.Logger.Error("A model call failed", zap.Error(cmp.Or(e.cause, err)))
		}
	}
	if c.request.API == llm.CountTokens {
		return err
	}
	stored := s.Tracer.Record(t)
	var keepThread func(*records.Tx)
	if err == nil {
		keepThread = c.keepThread()
	}
	if a := c.current; a != nil && a.reservation != nil {
		c.settle(a, keepThread)
	} else if keepThread != nil {
		_ = s.Records.Update(func(tx *records.Tx) error { keepThread(tx); return nil }) // At worst, the next call starts a session.
	}
	stored()
	return err
}
