package lensapi

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/doors/langfuseapi"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/lensapi/mcpserver"
)

const (
	lensPath      = "/iris/data/v1beta1/lens/instances/{instanceId}"
	instancesPath = "/api/v1/instances"
	instancePath  = instancesPath + "/{instanceId}"
)

// operation is one operation of openapi.yaml. Without a rule it needs no key.
type operation struct {
	method, path string
	allows       httpkit.Rule
	handle       httpkit.Handler
}

func (s *server) operations() []operation {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	read, ingest, full := ownInstance(auth.Read), ownInstance(auth.Ingest), ownInstance(auth.Full)
	anyKey, owner := httpkit.AnyKey, httpkit.Owner
	return slices.Concat(s.evalOperations(), s.alertOperations(), s.teamOperations(), s.savedOperations(), s.promptOperations(), []operation{
		{get, "/health/liveness", nil, answer(s.liveness)},
		{get, "/health/readiness", nil, answer(s.readiness)},
		{get, "/openapi.yaml", nil, serveOpenAPIYAML},
		{get, "/openapi.json", nil, serveOpenAPIJSON},

		{get, lensPath + "/agents", read, answer(s.listAgents)},
		{get, lensPath + "/sessions", read, answer(s.listSessions)},
		{get, lensPath + "/sessions/{sessionId}", read, answer(s.getSession)},
		{get, lensPath + "/turns/{turnId}", read, answer(s.getTurn)},
		{get, lensPath + "/turns/{turnId}/content/{hash}", read, answer(s.getContent)},
		{get, lensPath + "/turns/{turnId}/tools/{spanId}/result", read, answer(s.getRetrieverResult)},

		{get, instancePath + "/search", read, answer(s.search)},
		{get, instancePath + "/stats", read, answer(s.stats)},
		{get, instancePath + "/labels", read, answer(s.labels)},
		{get, instancePath + "/explain", read, answer(s.explainTurns)},
		{get, instancePath + "/problems", read, answer(s.problems)},
		{get, instancePath + "/prompt-versions", read, answer(s.promptVersions)},
		{get, instancePath + "/metrics", read, s.metrics},
		{get, instancePath + "/unpriced", read, answer(s.unpriced)},
		{get, instancePath + "/tail", read, s.tail},
		{get, instancePath + "/export", read, s.export},
		{get, instancePath + "/sessions", read, answer(s.findSessions)},
		{get, instancePath + "/sessions/{sessionId}", read, answer(s.conversation)},
		{get, instancePath + "/turns/{turnId}", read, answer(s.outline)},
		{get, instancePath + "/turns/{turnId}/spans/{spanId}", read, answer(s.span)},
		{get, instancePath + "/turns/{turnId}/diff", read, answer(s.diff)},
		{get, instancePath + "/turns/{turnId}/otlp", read, s.turnOTLP},
		{post, instancePath + "/turns/{turnId}/feedback", ingest, answer(s.addFeedback)},
		{post, instancePath + "/sessions/{sessionId}/feedback", ingest, answer(s.addSessionFeedback)},
		{get, instancePath + "/sessions/{sessionId}/feedback", read, answer(s.sessionFeedback)},
		{post, instancePath + "/import", ingest, answer(s.importRequest)},

		{get, instancePath + "/diagnostics", read, answer(s.diagnostics)},
		{get, instancePath + "/usage", read, answer(s.usage)},
		{get, instancePath + "/retention", read, answer(s.retention)},
		{put, instancePath + "/retention", full, answer(s.setRetention)},
		{post, instancePath + "/retention/review", full, answer(s.reviewRetention)},
		{del, instancePath + "/sessions/{sessionId}", full, answer(s.erase)},
		{del, instancePath + "/users/{userId}", full, answer(s.erase)},
		{get, instancePath + "/sessions/{sessionId}/erasure", full, answer(s.reviewErasure)},
		{get, instancePath + "/users/{userId}/erasure", full, answer(s.reviewErasure)},

		{get, "/api/v1/key", anyKey, answer(describeKey)},
		{get, instancesPath, owner, answer(s.listInstances)},
		{post, instancesPath, owner, s.createInstance},
		{get, instancePath + "/keys", owner, answer(s.listKeys)},
		{post, instancePath + "/keys", owner, s.createKey},
		{put, instancePath + "/keys/{keyId}/allowance", owner, answer(s.allowKey)},
		{del, instancePath + "/keys/{keyId}", owner, s.revokeKey},
		{get, "/api/v1/prices", owner, answer(s.prices)},
		{put, "/api/v1/prices/models/{model}", owner, answer(s.setPrice)},
		{del, "/api/v1/prices/models/{model}", owner, answer(s.removePrice)},
		{put, "/api/v1/prices/catalogue", owner, answer(s.updateCatalogue)},
		{del, "/api/v1/prices/catalogue", owner, answer(s.resetCatalogue)},
		{get, "/api/v1/storage", owner, answer(s.storage)},
		{post, "/api/v1/compact", owner, answer(s.compact)},
		{post, "/api/v1/reindex", owner, answer(s.reindex)},
		{get, "/api/v1/backup", owner, s.backup},
	})
}

func (s *server) routes(listening net.Addr) http.Handler {
	mux := chi.NewRouter()
	for _, op := range s.operations() {
		if op.allows == nil {
			mux.Method(op.method, op.path, s.door.Serve(op.handle))
			mux.Head(op.path, s.door.Serve(op.handle)) // as some health checks ask
		} else {
			mux.Method(op.method, op.path, s.door.Admit(s.audited(op), checkPath, op.allows))
		}
	}
	mcp := mcpserver.Handler(s.app, s.settings.BuildInfo.Version)
	mux.Handle("/mcp", s.door.Admit(httpkit.Mount(mcp), httpkit.Scope(auth.Read)))
	mux.MethodNotAllowed(s.door.Serve(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", allowedMethods(mux, r))
		return newProblem(lens.ProblemTypeMethod, "this path takes "+w.Header().Get("Allow"))
	}))

	unknown := s.door.Serve(noRoute)
	pages := s.guardPages(listening, s.pages())
	langfuse := langfuseapi.New(langfuseapi.Options{App: s.app, Logger: s.settings.Logger, Version: s.settings.BuildInfo.Version, Ingest: s.app.Intake.Ingest})
	mux.NotFound(func(w http.ResponseWriter, r *http.Request) {
		if langfuseapi.Serves(r) {
			langfuse.ServeHTTP(w, r)
		} else if advice := s.app.Misdirected(r, "the API and UI"); advice != "" {
			s.door.Serve(func(http.ResponseWriter, *http.Request) error { return newProblem(lens.ProblemTypeNotFound, advice) })(w, r)
		} else if first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first == "api" || first == "iris" || first == "v1" {
			unknown(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
	return mux
}

func noRoute(http.ResponseWriter, *http.Request) error {
	return newProblem(lens.ProblemTypeNotFound, "there is no such route: /openapi.json lists them")
}

func allowedMethods(mux chi.Router, r *http.Request) string {
	var methods []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if mux.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
			methods = append(methods, method)
		}
	}
	return strings.Join(methods, ", ")
}
