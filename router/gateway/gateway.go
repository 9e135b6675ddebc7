// Package gateway serves the APIs of OpenAI and Anthropic over the router's backends, so that an agent gets
// traces and hard budgets by changing one base URL.
package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
)

type gateway struct {
	calls   *modelcall.Service
	keyring *auth.Keyring
	// held is the memory that the calls in flight are taken to hold.
	held atomic.Int64
}

// New returns the gateway's routes. Every other request goes to rest.
func New(calls *modelcall.Service, keyring *auth.Keyring, rest http.Handler) http.Handler {
	g := &gateway{calls: calls, keyring: keyring}
	mux := http.NewServeMux()
	// A test can record or replay a session by its base URL alone, where it cannot add a header.
	for _, base := range []string{"/v1", "/sessions/{session}/v1", "/replay/{replay}/v1"} {
		for _, api := range llm.APIs {
			mux.Handle("POST "+base+string(api), g.route(api, g.relay))
		}
		mux.Handle("GET "+base+"/models", g.route("", g.listModels))
		mux.Handle("GET "+base+"/models/{model...}", g.route("", g.getModel))
	}
	// The two SDKs differ on whether the base URL ends in /v1.
	for path, advice := range map[string]string{"/chat/completions": "add /v1 to", "/responses": "add /v1 to", "/embeddings": "add /v1 to", "/v1/v1/messages": "remove /v1 from"} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			g.fail(w, apiOf(r), modelcall.Refuse(http.StatusNotFound, modelcall.CodeInvalid, "nothing is served at %s: %s the base URL", path, advice))
		})
	}
	for _, other := range otherRoutes {
		mux.HandleFunc("/v1/"+other, func(w http.ResponseWriter, r *http.Request) {
			g.fail(w, apiOf(r), modelcall.Refuse(http.StatusNotFound, modelcall.CodeInvalid,
				"the gateway does not serve %s %.100s. It serves model calls: chat/completions, responses, embeddings, messages and models", r.Method, r.URL.Path))
		})
	}
	mux.Handle("/", rest)
	return mux
}

// otherRoutes are the providers' that an SDK may try. They are refused in its format.
var otherRoutes = []string{
	"responses", "responses/", "messages", "messages/", "chat/completions", "chat/completions/", "conversations", "conversations/",
	"files", "files/", "batches", "batches/", "completions", "moderations", "images/", "audio/",
}

// apiOf tells the two providers' clients apart on a route that both have.
func apiOf(r *http.Request) llm.API {
	if r.Header.Get("Anthropic-Version") != "" {
		return llm.Messages
	}
	return llm.Chat
}

// handler returns an error only while it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, api llm.API, holder auth.Principal) error

func (g *gateway) route(api llm.API, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		api := api
		if api == "" {
			api = apiOf(r)
		}
		holder, err := g.keyring.Authenticate(r.Context(), auth.SecretFrom(r.Header))
		switch {
		case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = modelcall.Refuse(http.StatusUnauthorized, "invalid_api_key", "%s. The gateway takes a key of lenscol's, not the provider's", err)
		case err != nil:
			g.calls.Logger.Warn("The gateway could not check a key", zap.Error(err))
		case !holder.Can(auth.Gateway):
			err = modelcall.Refuse(http.StatusForbidden, "insufficient_scope", "this needs a key of the scope gateway or full, and this one has %s", holder.Scope)
		default:
			err = handle(w, r, api, holder)
		}
		if err != nil {
			g.fail(w, api, modelcall.Explain(err))
		}
	}
}

func (g *gateway) fail(w http.ResponseWriter, api llm.API, e *modelcall.Error) {
	header := w.Header()
	// Both providers' SDKs obey this, which keeps their retries from multiplying ours.
	header.Set("X-Should-Retry", strconv.FormatBool(e.Passing))
	if e.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
	}
	send(w, e.Status, e.JSON(api))
}

func send(w http.ResponseWriter, status int, body string) {
	header := w.Header()
	header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // A caller that has gone cannot be told.
}

var jsonType = []string{"application/json"}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func read(w http.ResponseWriter, r *http.Request, api llm.API) (*llm.Request, error) {
	body := bodies.Get().(*bytes.Buffer)
	defer func() {
		const largestKept = 4 << 20
		if body.Reset(); body.Cap() <= largestKept {
			bodies.Put(body)
		}
	}()
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limits.GatewayRequestBytes))
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, modelcall.Refuse(http.StatusRequestEntityTooLarge, "request_too_large", "the request is over the limit of %d bytes", large.Limit)
	} else if err != nil {
		return nil, modelcall.Refuse(http.StatusBadRequest, modelcall.CodeInvalid, "the body could not be read: %s", err).Later(0)
	}
	return llm.Parse(api, body.Bytes())
}

// callBytes is about what a call holds besides its request: buffers and stacks on two connections.
const callBytes = 64 << 10

func (g *gateway) relay(w http.ResponseWriter, r *http.Request, api llm.API, holder auth.Principal) error {
	size := callBytes + min(r.ContentLength, limits.GatewayRequestBytes)
	defer g.held.Add(-size)
	if g.held.Add(size) > limits.GatewayBytesInFlight {
		return modelcall.Refuse(http.StatusTooManyRequests, modelcall.CodeBusy, "the gateway holds as many requests as its memory allows").Later(time.Second)
	}
	request, err := read(w, r, api)
	if err != nil {
		return err
	}
	caller, err := callerOf(r.Header, holder, request.User())
	if err != nil {
		return err
	}
	caller.Session, caller.Replay = cmp.Or(caller.Session, r.PathValue("session")), cmp.Or(caller.Replay, r.PathValue("replay"))
	call, err := g.calls.Open(r.Context(), caller, request)
	// The wait for the reply may have outlasted the server's own deadline.
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if describe(w.Header(), call, request); err != nil {
		return err
	}
	defer call.Close()
	if call.Streams() {
		stream(w, control, api, call)
	} else {
		send(w, http.StatusOK, call.Response.Body)
	}
	return nil
}

// describe sets the headers that say what became of a call.
func describe(header http.Header, call *modelcall.Call, request *llm.Request) {
	set := func(name, value string) {
		if value != "" {
			header[name] = []string{value}
		}
	}
	if request.API != llm.CountTokens {
		set("Lens-Turn", call.Turn.Path(call.Instance))
		set("Lens-Session", call.Session)
	}
	set("Lens-Backend", call.Backend())
	if !call.Streams() {
		set("Lens-Cost-Usd", strconv.FormatFloat(call.Cost().USD(), 'f', -1, 64))
	}
	if call.ToolUses > 0 {
		set("Lens-Max-Tool-Uses", strconv.FormatInt(call.ToolUses, 10))
	}
	if r := call.Response; r != nil {
		if r.MaxTokens != request.MaxTokens {
			set("Lens-Max-Output-Tokens", strconv.FormatInt(r.MaxTokens, 10))
		}
		for _, name := range [...]string{"X-Request-Id", "Request-Id"} {
			set(name, r.Header.Get(name))
		}
	}
}

// writeTimeout drops a caller that has stopped reading, and so stops the provider.
const writeTimeout = time.Minute

func stream(w http.ResponseWriter, control *http.ResponseController, api llm.API, call *modelcall.Call) {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no") // nginx would otherwise hold it back
	for {
		events, err := call.Next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			events = modelcall.Explain(err).Event(api)
		}
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := w.Write(events); err != nil || control.Flush() != nil {
			return
		}
	}
}
