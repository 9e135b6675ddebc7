package modelcall

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/sdk"
)

// Error says why a call gave no reply.
type Error struct {
	llm.Problem
	// Passing is set when the same call may work later, and the router has not already tried it again.
	Passing    bool
	RetryAfter time.Duration
	cause      error
	// traced, if set, stands in for a message that the call's turn must not keep.
	traced string
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the *budget.Exceeded, *provider.Failure or other error behind it, if there is one.
func (e *Error) Unwrap() error { return e.cause }

// The codes of an Error.
const (
	CodeInvalid     = "invalid_request"
	CodeNoModel     = "model_not_found"
	CodeNotAllowed  = "model_not_allowed"
	CodeBudget      = "budget_exceeded"
	CodeRateLimit   = "rate_limit_exceeded"
	CodeBusy        = "busy"
	CodeProvider    = "provider_error"
	CodeTimeout     = "provider_timeout"
	CodeReplayMiss  = "replay_miss"
	CodeCancelled   = "cancelled"
	CodeUnavailable = "unavailable"
	CodeInternal    = "internal"
)

// Refuse returns an error that no retry will mend.
func Refuse(status int, code, format string, args ...any) *Error {
	return &Error{Problem: llm.Problem{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}}
}

// Later makes it an error that a retry after that long may mend.
func (e *Error) Later(wait time.Duration) *Error {
	e.Passing, e.RetryAfter = true, wait
	return e
}

var (
	errStopping = errors.New("the router is shutting down")
	errStalled  = errors.New("the backend stalled")
)

// statusCallerLeft is what proxies log for a request that its client gave up.
const statusCallerLeft = 499

// Explain turns any error into what its caller may be told.
func Explain(err error) (e *Error) {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	invalid, isInvalid := errors.AsType[*llm.Invalid](err)
	over, isOver := errors.AsType[*budget.Exceeded](err)
	fast, isFast := errors.AsType[*budget.TooFast](err)
	switch {
	case isInvalid:
		e = Refuse(http.StatusBadRequest, CodeInvalid, "%s", err)
		e.Member = invalid.Member
	case isOver && over.Spent:
		e = Refuse(http.StatusTooManyRequests, CodeBudget, "%s", err)
		e.RetryAfter = max(0, time.Until(over.ResetsAt))
	case isOver:
		e = Refuse(http.StatusTooManyRequests, CodeBusy, "%s", err).Later(time.Second)
	case isFast:
		e = Refuse(http.StatusTooManyRequests, CodeRateLimit, "%s", err).Later(fast.RetryAfter)
	case errors.Is(err, errStopping):
		e = Refuse(http.StatusServiceUnavailable, CodeUnavailable, "%s", err).Later(time.Second)
	case errors.Is(err, records.ErrMalformed):
		e = Refuse(http.StatusInternalServerError, CodeInternal, "a stored record, such as what the budget has spent, is damaged, so no call is made")
	case errors.Is(err, store.ErrUnavailable):
		e = Refuse(http.StatusServiceUnavailable, CodeUnavailable, "the router's store cannot be used now, so no call is made").Later(time.Second)
	default:
		e = Refuse(http.StatusInternalServerError, CodeInternal, "the router's log has the cause")
	}
	e.cause = err
	return e
}

// explainFailure words a backend's failure. Only a fault of the request keeps its status: a 401 or 404 of the
// provider's would read as one about the caller's key or route.
func explainFailure(b *backend.Backend, failure *backend.Failure, stalled, sameAPI bool) *Error {
	const overloaded = 529
	e := Refuse(http.StatusBadGateway, CodeProvider, "the backend %s failed: %s", b.ID, failure.Detail)
	e.cause, e.RetryAfter = failure, failure.RetryAfter
	switch code := failure.HTTPStatus; {
	case stalled:
		e.Status, e.Code = http.StatusGatewayTimeout, CodeTimeout
	case failure.RequestFault:
		e.Status, e.Code = cmp.Or(code, http.StatusBadRequest), CodeInvalid
		if sameAPI {
			e.Original = failure.Body
		}
	case failure.Status == task.Unavailable && (code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable || code == overloaded):
		e.Status = code
	}
	return e
}

// problem is what the call's turn keeps of it.
func (e *Error) problem() *llm.Problem {
	return &llm.Problem{Code: e.Code, Message: cmp.Or(e.traced, e.Message)}
}

func (e *Error) outcome() sdk.Outcome {
	switch e.Code {
	case CodeBudget, CodeRateLimit, CodeBusy, CodeNoModel, CodeNotAllowed, CodeReplayMiss:
		return sdk.Refused
	case CodeTimeout:
		return sdk.Timeout
	case CodeCancelled:
		return sdk.Abandoned
	}
	return sdk.Failed
}
