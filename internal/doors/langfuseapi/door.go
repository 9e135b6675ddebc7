// Package langfuseapi serves Langfuse's public API, as a door over lenscol's own turns, scores, prompts, data sets
// and experiments. A project is an instance, and a secret key is one of its keys.
package langfuseapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/query"
)

// Prefix starts every path of the API.
const Prefix = "/api/public/"

// Options is what the door needs of the server around it.
type Options struct {
	App     *app.App
	Logger  *zap.Logger
	Version string
	// Ingest stores an OTLP export request in protobuf.
	Ingest func(ctx context.Context, instance string, signal otlp.Signal, request []byte) (intake.Receipt, error)
}

// Route is one operation. Its pattern is an http.ServeMux's.
type Route struct {
	Pattern string
	// Needs is the scope of the keys that it admits, or else AnyKey or NoKey.
	Needs auth.Scope
	// Action is its name in the audit log, if it is recorded.
	Action string
	answer func(*call) (any, error)
}

// The needs of routes that ask for no one scope.
const (
	AnyKey auth.Scope = "any"
	NoKey  auth.Scope = "none"
)

// Routes lists all that is served.
func Routes() []Route {
	const get, post, put, patch, del = "GET " + Prefix, "POST " + Prefix, "PUT " + Prefix, "PATCH " + Prefix, "DELETE " + Prefix
	return []Route{
		{get + "health", NoKey, "", (*call).health},
		{get + "ready", NoKey, "", (*call).health},
		{get + "projects", AnyKey, "", (*call).projects},
		{post + "otel/v1/traces", auth.Ingest, "", (*call).exportSpans},
		{post + "ingestion", auth.Ingest, "", (*call).ingestBatch},

		{post + "media", auth.Ingest, "", (*call).beginUpload},
		{patch + "media/{id}", auth.Ingest, "", (*call).endUpload},
		{get + "media/{id}", auth.Read, "", (*call).describeMedia},
		{put + "files/{ticket}", NoKey, "", (*call).upload},
		{get + "files/{ticket}", NoKey, "", (*call).download},

		{post + "scores", auth.Ingest, "", (*call).createScore},
		{get + "scores", auth.Read, "", (*call).listScores},
		{get + "v2/scores", auth.Read, "", (*call).listScores},
		{get + "v3/scores", auth.Read, "", (*call).listScoresV3},
		{get + "scores/{id}", auth.Read, "", (*call).getScore},
		{get + "v2/scores/{id}", auth.Read, "", (*call).getScore},
		{del + "scores/{id}", auth.Full, "score deleted", (*call).deleteScore},

		{get + "traces", auth.Read, "", (*call).listTraces},
		{get + "traces/{id}", auth.Read, "", (*call).getTrace},
		{del + "traces", auth.Full, "erasure", (*call).deleteTraces},
		{del + "traces/{id}", auth.Full, "erasure", (*call).deleteTraces},
		{get + "observations", auth.Read, "", (*call).listObservations},
		{get + "v2/observations", auth.Read, "", (*call).listObservationsV2},
		{get + "observations/{id}", auth.Read, "", (*call).getObservation},
		{get + "sessions", auth.Read, "", (*call).listSessions},
		{get + "sessions/{id...}", auth.Read, "", (*call).getSession},

		{get + "v2/prompts", auth.Read, "", (*call).listPrompts},
		{get + "v2/prompts/{name...}", auth.Read, "", (*call).getPrompt},
		{post + "v2/prompts", auth.Full, "prompt saved", (*call).createPrompt},
		{patch + "v2/prompts/{name}/versions/{version}", auth.Full, "label moved", (*call).labelPrompt},
		{del + "v2/prompts/{name...}", auth.Full, "prompt deleted", (*call).deletePrompt},

		{get + "v2/datasets", auth.Read, "", (*call).listDatasets},
		{get + "v2/datasets/{name...}", auth.Read, "", (*call).getDataset},
		{post + "v2/datasets", auth.Full, "data set saved", (*call).createDataset},
		{post + "datasets", auth.Full, "data set saved", (*call).createDataset},
		{get + "dataset-items", auth.Read, "", (*call).listItems},
		{get + "dataset-items/{id}", auth.Read, "", (*call).getItem},
		{post + "dataset-items", auth.Full, "data set changed", (*call).createItem},
		{del + "dataset-items/{id}", auth.Full, "data set item deleted", (*call).deleteItem},
		{post + "dataset-run-items", auth.Full, "", (*call).createRunItem},
		{get + "dataset-run-items", auth.Read, "", (*call).listRunItems},
		{get + "datasets/{name}/runs", auth.Read, "", (*call).listRuns},
		{get + "datasets/{name}/runs/{run}", auth.Read, "", (*call).getRun},
		{del + "datasets/{name}/runs/{run}", auth.Full, "experiment deleted", (*call).deleteRun},
	}
}

type door struct {
	Options
	kit      *httpkit.Door
	inFlight *semaphore.Weighted
}

// call is one request, from the holder of a key.
type call struct {
	*door
	*http.Request
	w        http.ResponseWriter
	ctx      context.Context
	holder   auth.Principal
	instance string
	queries  *query.Instance
	// status is that of the reply. An answer that has written its own sets it to 0.
	status int
}

// New returns the API, for the paths under Prefix.
func New(options Options) http.Handler {
	d := &door{Options: options, inFlight: semaphore.NewWeighted(limits.BytesInFlight)}
	d.kit = &httpkit.Door{
		Keyring: d.App.Keyring, Logger: d.Logger, Route: func(r *http.Request) string { return r.Pattern }, Own: ownProblem,
		Body: func(p *httpkit.Problem) (string, any) {
			return "application/json", object{"message": p.Detail, "error": http.StatusText(p.Status)}
		},
	}
	mux := http.NewServeMux()
	for _, route := range append(Routes(), Route{"/", AnyKey, "", (*call).notServed}) {
		mux.Handle(route.Pattern, d.kit.Serve(func(w http.ResponseWriter, r *http.Request) error { return d.serve(w, r, route) }))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A host that was typed with a final slash gives a path with two, and the mux's redirect would lose the request.
		r.URL.RawPath = path.Clean(r.URL.EscapedPath())
		r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // it was escaped just now
		mux.ServeHTTP(w, r)
	})
}

// Serves reports that a request is for the API.
func Serves(r *http.Request) bool { return strings.HasPrefix(path.Clean(r.URL.Path), Prefix) }

type object = map[string]any

func (d *door) serve(w http.ResponseWriter, r *http.Request, route Route) error {
	sender := diagnostics.Sender{Transport: "http", UserAgent: r.UserAgent()}
	ctx := diagnostics.WithClient(r.Context(), sender, diagnostics.ClientAt(r.RemoteAddr, auth.SecretFrom(r.Header)))
	c := &call{door: d, Request: r, w: w, ctx: ctx, instance: diagnostics.NoInstance, status: http.StatusOK}
	reply, err := c.answer(route)
	switch {
	case err != nil:
		_, _ = io.CopyN(io.Discard, r.Body, limits.RequestBytes) // many clients read no reply until they have sent everything
		p := d.kit.Explain(r, err)
		if code, ok := problemCodes[p.Status]; p.Code == notServedCode {
			c.note(diagnostics.UnsupportedAPI, p.Detail)
		} else if ok && (r.Method != http.MethodGet || code == diagnostics.BadKey) {
			c.note(code, p.Detail)
		}
		return p
	case c.status == http.StatusNoContent:
		w.WriteHeader(c.status)
	case c.status != 0:
		return httpkit.WriteJSON(w, c.status, reply)
	}
	return nil
}

func (c *call) answer(route Route) (reply any, err error) {
	if route.Needs != NoKey {
		if c.holder, err = c.App.Keyring.Authenticate(c.ctx, auth.SecretFrom(c.Header)); err != nil {
			return nil, err
		}
		if c.enter(c.holder.Instance); route.Needs != AnyKey {
			if err := httpkit.Scope(route.Needs)(c.Request, c.holder); err != nil {
				return nil, err
			}
		}
	}
	if route.Action == "" {
		return route.answer(c)
	}
	err = c.App.Audit.Around(c.ctx, c.instance, c.holder.Name(), route.Action, func(ctx context.Context) (err error) {
		if c.ctx = ctx; c.PathValue("name") != "" {
			audit.Note(ctx, "name=%s", c.PathValue("name"))
		}
		reply, err = route.answer(c)
		return err
	})
	return reply, err
}

func (c *call) enter(instance string) {
	c.instance, c.queries, c.ctx = instance, c.App.Queries.Instance(instance), auth.WithInstance(c.ctx, instance)
}

func (c *call) note(code diagnostics.Code, detail string) {
	c.App.Diagnostics.Refused(c.ctx, c.instance, code, detail)
}

// problemCodes are the refusals that show in the diagnostics, as the SDKs send in the background and hide them.
var problemCodes = map[int]diagnostics.Code{
	http.StatusBadRequest: diagnostics.RefusedCall, http.StatusUnauthorized: diagnostics.BadKey, http.StatusForbidden: diagnostics.BadKey,
	http.StatusRequestEntityTooLarge: diagnostics.TooLarge, http.StatusTooManyRequests: diagnostics.Overloaded,
	http.StatusServiceUnavailable: diagnostics.Unavailable,
}

func ownProblem(err error) *httpkit.Problem {
	switch {
	case errors.Is(err, refusal.ErrInvalid), errors.Is(err, intake.ErrMalformed), errors.As(err, new(query.Invalid)):
		return httpkit.Refuse(http.StatusBadRequest, "%s", err)
	case errors.Is(err, refusal.ErrNotFound), errors.Is(err, query.ErrNotFound):
		return httpkit.Refuse(http.StatusNotFound, "%s", err)
	case errors.Is(err, refusal.ErrConflict):
		return httpkit.Refuse(http.StatusConflict, "%s", err)
	}
	return nil
}

const notServedCode = "not served"

// unserved refuses something that Langfuse does and lenscol does not.
func unserved(status int, what string) error {
	return &httpkit.Problem{Status: status, Code: notServedCode, Detail: "lenscol does not serve " + what + ": docs/langfuse.md lists what it does"}
}

// notServed names the resource alone, as the rest of a path may be someone's id.
func (c *call) notServed() (any, error) {
	parts := strings.Split(strings.TrimPrefix(c.URL.Path, Prefix), "/")
	if len(parts) > 1 && (len(parts[0]) == len("v2") || parts[0] == "unstable" || parts[0] == "otel") {
		parts[0] += "/" + parts[1]
	}
	return nil, unserved(http.StatusNotFound, c.Method+" of Langfuse's "+parts[0][:min(len(parts[0]), 40)])
}

// withBody holds a share of the door's memory while a request's body is in use.
func (c *call) withBody(most int64, use func([]byte) error) error {
	size := most
	if c.ContentLength >= 0 {
		size = min(most, c.ContentLength)
	}
	if !c.inFlight.TryAcquire(size) {
		return httpkit.Refuse(http.StatusTooManyRequests, "too many bytes are in flight: send this again in a moment")
	}
	defer c.inFlight.Release(size)
	body, err := httpkit.ReadBody(c.Request, most)
	if err != nil {
		return err
	}
	return use(body)
}

// read decodes a small body. As in Langfuse, a member that is not known is passed over.
func (c *call) read(into any) error {
	return c.withBody(2*limits.ItemBytes, func(body []byte) error { return decode(body, into) })
}

func decode(text []byte, into any) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bad := httpkit.DecodeJSON(text, into, langfuse.Lenient, json.RejectUnknownMembers(false)); bad != nil {
		return refusal.Invalid("%s %s", cmp.Or(string(bad.Pointer), "the body"), bad.Detail)
	}
	return nil
}

func (c *call) health() (any, error) { return object{"status": "OK", "version": c.Version}, nil }

func (c *call) projects() (any, error) {
	project := object{"id": c.instance, "name": c.instance, "organization": object{"id": "lenscol", "name": "lenscol"}, "metadata": object{}}
	return object{"data": []object{project}}, nil
}
