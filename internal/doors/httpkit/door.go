// Package httpkit is what lenscol's HTTP APIs share: access checks, problem replies, strict JSON and streams.
package httpkit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Handler returns an error only while it has written nothing.
type Handler func(w http.ResponseWriter, r *http.Request) error

// Problem is an error in words fit for the caller.
type Problem struct {
	Status int
	// Code is the API's own name for it. If it is empty, the API has one for the status.
	Code   string
	Detail string
	Faults []lens.FieldError
}

func (p *Problem) Error() string { return p.Detail }

// Refuse returns a problem that every API can word.
func Refuse(status int, format string, args ...any) *Problem {
	return &Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Door is one API: what its contract decides about errors, and whose keys it takes.
type Door struct {
	Keyring *auth.Keyring
	Logger  *zap.Logger
	// Route names a request in the log without the ids in its path, which may be people's names.
	Route func(*http.Request) string
	// Own returns the problem of an error that only this API knows, and otherwise nil.
	Own func(error) *Problem
	// Body returns a problem's media type, and what to send as JSON.
	Body func(*Problem) (mediaType string, body any)
}

// Serve answers a handler's error, or its panic, with a problem.
func (d *Door) Serve(handle Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer d.answerPanic(w, r)
		if err := handle(w, r); err != nil {
			d.fail(w, r, err)
		}
	}
}

// Explain says what a caller may know of an error, and logs those that are the server's fault.
func (d *Door) Explain(r *http.Request, err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if passing, ok := errors.AsType[forCaller](err); ok {
		return Refuse(http.StatusServiceUnavailable, "%s", passing.ForCaller())
	}
	p := d.Own(err)
	switch {
	case p != nil && p.Status != http.StatusInternalServerError:
		return p
	case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
		return Refuse(http.StatusUnauthorized, "%s", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Refuse(http.StatusServiceUnavailable, "the request ended before the store had answered")
	}
	d.Logger.Error("A request failed", zap.String("route", d.Route(r)), zap.Error(err))
	switch {
	case p != nil:
		return p
	case errors.Is(err, store.ErrUnavailable):
		return Refuse(http.StatusServiceUnavailable, "the store cannot answer now: try again")
	}
	return errUnexpected
}

var errUnexpected = Refuse(http.StatusInternalServerError, "the server's log has the cause")

func (d *Door) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := d.Explain(r, err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	mediaType, body := d.Body(p)
	_ = writeAs(w, p.Status, mediaType, body) // a problem always encodes
}

// answerPanic is deferred. net/http would only hang up.
func (d *Door) answerPanic(w http.ResponseWriter, r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way.
		d.Logger.Error("A request panicked", zap.String("route", d.Route(r)), zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
	}
	if w.Header().Get("Content-Type") != "" {
		panic(http.ErrAbortHandler) // The reply has begun, and must not look whole.
	}
	d.fail(w, r, errUnexpected)
}

// forCaller is a failure that will pass, with a message that holds nothing private.
type forCaller interface {
	error
	ForCaller() string
}
