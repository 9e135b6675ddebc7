// Package httpapi is the router's HTTP door: platform.task@1 under /v1/tasks, and what the router knows.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

// Authenticator returns the holder of a key.
type Authenticator func(ctx context.Context, secret string) (auth.Principal, error)

type api struct {
	engine       *engine.Engine
	authenticate Authenticator
	// streams ends when the server stops, and every event stream and wait with it.
	streams context.Context
}

// New returns the routes, with mcp at /mcp. A request whose context has a principal needs no key.
func New(streams context.Context, e *engine.Engine, authenticate Authenticator, mcp http.Handler) http.Handler {
	a := &api{engine: e, authenticate: authenticate, streams: streams}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/tasks", a.route(auth.Full, a.create))
	mux.Handle("GET /v1/tasks", a.route(auth.Read, a.list))
	mux.Handle("GET /v1/tasks/{id}", a.route(auth.Read, a.get))
	mux.Handle("GET /v1/tasks/{id}/events", a.route(auth.Read, a.events))
	mux.Handle("GET /v1/tasks/{id}/execution", a.route(auth.Read, a.execution))
	mux.Handle("POST /v1/tasks/{id}/cancel", a.route(auth.Full, a.cancel))
	mux.Handle("GET /v1/budget", a.route(auth.Read, a.budget))
	mux.Handle("GET /v1/backends", a.route(auth.Read, a.backends))
	mux.Handle("GET /v1/schemas/task.json", a.route(auth.Read, func(w http.ResponseWriter, _ *http.Request, _ string) error {
		return send(w, http.StatusOK, "application/schema+json", task.Schema)
	}))
	mux.Handle("/mcp", a.route(auth.Full, func(w http.ResponseWriter, r *http.Request, _ string) error {
		mcp.ServeHTTP(w, r)
		return nil
	}))
	return mux
}

var errScope = errors.New("the key's scope does not allow this: running tasks needs full, and reading them read")

func (a *api) route(scope auth.Scope, handle func(w http.ResponseWriter, r *http.Request, instance string) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		principal, known := auth.PrincipalFrom(r.Context())
		if !known {
			principal, err = a.authenticate(r.Context(), auth.SecretFrom(r.Header))
			r = r.WithContext(auth.WithPrincipal(r.Context(), principal))
		}
		if err == nil && !principal.Can(scope) {
			err = errScope
		}
		if err == nil {
			r.Body = http.MaxBytesReader(w, r.Body, limits.RouterRequestBytes)
			err = handle(w, r, principal.Instance)
		}
		if err != nil {
			a.fail(w, r, err)
		}
	})
}

// problem is an RFC 9457 body.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Member string `json:"member,omitzero"`
}

func (a *api) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := problem{Type: "about:blank", Detail: err.Error()}
	invalid, isInvalid := errors.AsType[*engine.Invalid](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isInvalid:
		p.Status, p.Code, p.Member = http.StatusBadRequest, "actor.task.invalid", invalid.Member
	case tooLarge:
		p.Status, p.Code = http.StatusRequestEntityTooLarge, "actor.task.too_large"
	case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
		p.Status, p.Code = http.StatusUnauthorized, "actor.auth.failed"
		w.Header().Set("WWW-Authenticate", "Bearer")
	case errors.Is(err, errScope):
		p.Status, p.Code = http.StatusForbidden, "actor.auth.forbidden"
	case errors.Is(err, engine.ErrNotFound):
		p.Status, p.Code, p.Detail = http.StatusNotFound, "actor.task.not_found", "the project has no such task"
	case errors.Is(err, engine.ErrConflict):
		p.Status, p.Code = http.StatusConflict, "actor.idempotency.conflict"
	case errors.Is(err, engine.ErrBusy):
		p.Status, p.Code = http.StatusTooManyRequests, "actor.busy"
		w.Header().Set("Retry-After", "1")
	case errors.Is(err, engine.ErrClosed), errors.Is(err, store.ErrUnavailable), r.Context().Err() != nil:
		p.Status, p.Code, p.Detail = http.StatusServiceUnavailable, "actor.unavailable", "the router cannot take this now: try again"
		w.Header().Set("Retry-After", "1")
	default:
		p.Status, p.Code, p.Detail = http.StatusInternalServerError, task.CodeInternal, "the router's log has the cause"
		a.engine.Logger.Error("A request to the router failed", zap.String("route", r.Pattern), zap.Error(err))
	}
	p.Title = http.StatusText(p.Status)
	_ = send(w, p.Status, "application/problem+json", task.Encode(p))
}

func reply(w http.ResponseWriter, status int, value any) error {
	return send(w, status, "application/json", append(task.Encode(value), '\n'))
}

// send returns nil, for a handler to return: a caller that has gone cannot be told of a failed write.
func send(w http.ResponseWriter, status int, contentType string, body []byte) error {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return nil
}

func (a *api) budget(w http.ResponseWriter, r *http.Request, instance string) error {
	spending, err := a.engine.Spending(r.Context(), instance)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, spending)
}

func (a *api) backends(w http.ResponseWriter, r *http.Request, instance string) error {
	overview, err := a.engine.Overview(r.Context(), instance)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, overview)
}
