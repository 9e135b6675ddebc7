package routertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// ProviderKey is the key that a Provider wants. A test gives it to the router as PROVIDER_KEY.
const ProviderKey = "sk-the-providers-own-key"

// Provider serves the APIs of OpenAI and of Anthropic on loopback, as their docs describe them, and refuses
// what they would. It bills a token for every four bytes of a request, and all of a reply that it has begun.
type Provider struct {
	URL string

	t        testing.TB
	behave   func(context.Context, Received) Script
	mu       sync.Mutex
	received []Received
	bill     Bill
}

// Bill counts tokens. Input includes Cached.
type Bill struct{ Input, Cached, Output int64 }

// Received is a request that passed the provider's checks.
type Received struct {
	// N counts the requests from 1.
	N      int
	Path   string
	Header http.Header
	Body   gjson.Result
	// MaxTokens is 0 if the request has no bound.
	MaxTokens int64
	// Results holds those of all the tool calls in the prompt.
	Results []string
}

// Script is how a Provider replies.
type Script struct {
	Reasoning, Text string
	Tools           []ToolUse
	// Output is how many tokens it wants to write, 10 by default. Cached is how many of the input were cached.
	Output, Cached int64
	// Hidden is the input that the request does not show: files, a stored conversation, what the provider's tools find.
	Hidden int64
	// Midway is called once a stream has sent its first content. What it returns happens next.
	Midway func() Mishap

	// Status, if it is set, makes the reply an error with that Text, or with that JSON.
	Status     int
	JSON       string
	RetryAfter string
}

// ToolUse is a call that the model asks for.
type ToolUse struct{ Name, Arguments string }

// Mishap is what befalls a stream.
type Mishap int

// The mishaps.
const (
	NoMishap Mishap = iota
	HangUp
	ErrorEvent
)

// Weather asks for the weather in two cities if it has tools, and then reports what it was told.
func Weather(_ context.Context, r Received) Script {
	if r.Body.Get("tools.#").Int() > 0 && len(r.Results) == 0 {
		return Script{Text: "Let me look.", Output: 30, Tools: []ToolUse{{"get_weather", `{"city":"Oslo"}`}, {"get_weather", `{"city":"Tromsø"}`}}}
	}
	return Script{Text: "The weather: " + strings.Join(r.Results, "; "), Output: 12, Cached: 8}
}

// NewProvider starts a provider that lasts as long as the test.
func NewProvider(t testing.TB, behave func(context.Context, Received) Script) *Provider {
	p := &Provider{t: t, behave: behave}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	p.URL = server.URL
	return p
}

// Entry is the provider as an item of the router's backends, of type openai or anthropic. Input costs $2 a
// million tokens, cached input $1 and output $10. more is further members of a YAML flow mapping.
func (p *Provider) Entry(id, kind, more string) string {
	return fmt.Sprintf("- {id: %s, type: %s, model: %[1]s-model, url: %[3]q, api_key_env: PROVIDER_KEY, "+
		"price: {input_per_mtok: 2, cache_read_per_mtok: 1, output_per_mtok: 10}, %s}\n", id, kind, p.URL, more)
}

// USD is what the bill comes to at the prices of Entry.
func (b Bill) USD() float64 { return float64(2*b.Input-b.Cached+10*b.Output) / 1e6 }

// Bill returns what the provider has billed.
func (p *Provider) Bill() Bill {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bill
}

// Received returns the requests so far.
func (p *Provider) Received() []Received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.received)
}

type object = map[string]any

// exchange is one request and its reply.
type exchange struct {
	Received
	Script
	w     http.ResponseWriter
	id    string
	usage Bill
	// cut is set when the bound ended the reply.
	cut bool
}

// api is one route: how it checks a request, which also finds its bound and results, and how it replies.
type api struct {
	check         func(*exchange) (complaint string)
	whole, stream func(*exchange)
}

var apis = map[string]api{
	"/v1/chat/completions":       {checkChat, wholeChat, streamChat},
	"/v1/responses":              {checkResponses, wholeResponse, streamResponse},
	"/v1/embeddings":             {func(*exchange) string { return "" }, wholeEmbeddings, nil},
	"/v1/messages":               {checkMessages, wholeMessage, streamMessage},
	"/v1/messages/count_tokens":  {checkCount, wholeCount, nil},
	"/v1/responses/input_tokens": {checkCount, wholeCount, nil},
}

func checkCount(x *exchange) string {
	for _, name := range []string{"max_tokens", "max_output_tokens", "stream", "temperature", "store"} {
		if x.Body.Get(name).Exists() {
			return name + ": Extra inputs are not permitted"
		}
	}
	return ""
}

func wholeCount(x *exchange) { x.json(object{"input_tokens": x.usage.Input}) }

// IsCount reports whether it only asks for the size of a prompt, which is free.
func (r Received) IsCount() bool { return strings.HasSuffix(r.Path, "_tokens") }

func (x *exchange) isAnthropic() bool { return strings.HasPrefix(x.Path, "/v1/messages") }

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	x := &exchange{w: w, Received: Received{Path: r.URL.Path, Header: r.Header, Body: gjson.ParseBytes(body)}}
	route, known := apis[x.Path]
	switch {
	case err != nil:
		return
	case !known:
		x.refuse(http.StatusNotFound, "Not found")
		return
	case x.isAnthropic() && (r.Header.Get("X-Api-Key") != ProviderKey || r.Header.Get("Anthropic-Version") == ""),
		!x.isAnthropic() && r.Header.Get("Authorization") != "Bearer "+ProviderKey:
		x.refuse(http.StatusUnauthorized, "Incorrect API key provided")
		return
	case !json.Valid(body):
		x.refuse(http.StatusBadRequest, "We could not parse the JSON body of your request.")
		return
	}
	if complaint := route.check(x); complaint != "" {
		p.t.Logf("the provider refused %s: %s", body, complaint)
		x.refuse(http.StatusBadRequest, complaint)
		return
	}
	p.mu.Lock()
	x.N = len(p.received) + 1
	p.received = append(p.received, x.Received)
	p.mu.Unlock()
	if x.Script = p.behave(r.Context(), x.Received); x.Status != 0 {
		x.refuse(x.Status, x.Text)
		return
	}
	x.id, x.usage = fmt.Sprint(x.N), Bill{int64(len(body))/4 + x.Cached + x.Hidden, x.Cached, cmp.Or(x.Output, 10)}
	if x.cut = x.MaxTokens > 0 && x.usage.Output > x.MaxTokens; x.cut {
		x.usage.Output = x.MaxTokens
	}
	if route.stream == nil {
		x.usage.Output = 0
	}
	if !x.IsCount() {
		p.mu.Lock()
		p.bill = Bill{p.bill.Input + x.usage.Input, p.bill.Cached + x.usage.Cached, p.bill.Output + x.usage.Output}
		p.mu.Unlock()
	}
	w.Header().Set("X-Request-Id", "req_"+x.id)
	if x.Body.Get("stream").Bool() {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		route.stream(x)
	} else {
		route.whole(x)
	}
}

func (x *exchange) json(value object) {
	x.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(x.w).Encode(value)
}

func (x *exchange) errorBody(status int, message string) object {
	if x.isAnthropic() {
		kind := map[int]string{400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}[status]
		return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
	}
	kind := map[int]string{400: "invalid_request_error", 401: "invalid_request_error", 429: "rate_limit_exceeded"}[status]
	return object{"error": object{"type": cmp.Or(kind, "server_error"), "message": message, "param": nil, "code": nil}}
}

func (x *exchange) refuse(status int, message string) {
	if x.w.Header().Set("Content-Type", "application/json"); x.RetryAfter != "" {
		x.w.Header().Set("Retry-After", x.RetryAfter)
	}
	if x.w.WriteHeader(status); x.JSON != "" {
		fmt.Fprint(x.w, x.JSON)
	} else {
		x.json(x.errorBody(status, message))
	}
}

// event sends data, under its type if it has one.
func (x *exchange) event(data object) {
	if kind, named := data["type"]; named {
		fmt.Fprintf(x.w, "event: %s\n", kind)
	}
	encoded, _ := json.Marshal(data)
	fmt.Fprintf(x.w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(x.w).Flush()
}

// pieces sends a text in two, and reports whether the stream goes on.
func (x *exchange) pieces(text string, send func(string)) bool {
	runes := []rune(text)
	send(string(runes[:len(runes)/2]))
	if midway := x.Midway; midway != nil {
		switch x.Midway = nil; midway() {
		case HangUp:
			panic(http.ErrAbortHandler)
		case ErrorEvent:
			if x.Path == "/v1/responses" {
				x.event(object{"type": "error", "code": "server_error", "message": "Overloaded", "param": nil})
			} else {
				x.event(x.errorBody(529, "Overloaded"))
			}
			return false
		}
	}
	send(string(runes[len(runes)/2:]))
	return true
}

func (x *exchange) callID(prefix string, i int) string {
	return fmt.Sprintf("%s_%s_%d", prefix, x.id, i)
}

// textOf reads content that is a string or a list of parts.
func textOf(content gjson.Result) (text string) {
	for _, part := range content.Array() {
		text += cmp.Or(part.Str, part.Get("text").Str)
	}
	return text
}

// unknownMember names a member of a request that is not in a list, and whose name does not start with x_.
// Those stand for the members that a provider will add.
func unknownMember(value gjson.Result, known string) (name string) {
	for member := range value.Map() {
		if !slices.Contains(strings.Fields(known), member) && !strings.HasPrefix(member, "x_") {
			return member
		}
	}
	return ""
}
