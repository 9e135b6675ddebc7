// Package httpapi is the router's HTTP door: platform.task@1 under /v1/tasks, and what the router knows.
package httpapi

import (
	"context"
	"net/http"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

type api struct {
	engine *engine.Engine
	door   *httpkit.Door
	// streams ends when the server stops, and every event stream and wait with it.
	streams context.Context
}

// New returns the routes, with mcp at /mcp.
func New(streams context.Context, e *engine.Engine, keyring *auth.Keyring, mcp http.Handler) http.Handler {
	a := &api{engine: e, streams: streams, door: &httpkit.Door{
		Keyring: keyring, Logger: e.Logger, Route: func(r *http.Request) string { return r.Pattern }, Own: ProblemOf, Body: problemBody,
	}}
	mux := http.NewServeMux()
	mux.Handle(CreateRoute, a.route(auth.Full, a.create))
	mux.Handle("GET /v1/tasks", a.route(auth.Read, a.list))
	mux.Handle("GET /v1/tasks/{id}", a.route(auth.Read, a.get))
	mux.Handle("GET /v1/tasks/{id}/events", a.route(auth.Read, a.events))
	mux.Handle("GET /v1/tasks/{id}/execution", a.route(auth.Read, a.execution))
	mux.Handle("POST /v1/tasks/{id}/cancel", a.route(auth.Full, a.cancel))
	mux.Handle("GET /v1/budget", a.route(auth.Read, a.budget))
	mux.Handle("GET /v1/backends", a.route(auth.Read, a.backends))
	mux.Handle("GET /v1/schemas/task.json", a.route(auth.Read, schema))
	mux.Handle("/mcp", a.door.Admit(httpkit.Mount(http.MaxBytesHandler(mcp, limits.RouterRequestBytes)), httpkit.Scope(auth.Full)))
	return mux
}

func (a *api) route(scope auth.Scope, handle func(w http.ResponseWriter, r *http.Request, instance string) error) http.Handler {
	return a.door.Admit(func(w http.ResponseWriter, r *http.Request) error {
		return handle(w, r, httpkit.Holder(r).Instance)
	}, httpkit.Scope(scope))
}

func schema(w http.ResponseWriter, _ *http.Request, _ string) error {
	httpkit.WriteBody(w, http.StatusOK, "application/schema+json", task.Schema)
	return nil
}

func (a *api) budget(w http.ResponseWriter, r *http.Request, instance string) error {
	spending, err := a.engine.Spending(r.Context(), instance)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusOK, spending)
}

func (a *api) backends(w http.ResponseWriter, r *http.Request, instance string) error {
	overview, err := a.engine.Overview(r.Context(), instance)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusOK, overview)
}
