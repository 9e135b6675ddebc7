// Package llm speaks the APIs of OpenAI and Anthropic: whole messages, tools and streams. A request to a
// backend of its own API is passed on without being decoded, and Chat Completions and Messages
// translate to each other. It knows nothing of budgets, and never retries a call that may be billed.
package llm

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// API is one of the providers' routes, as its path after /v1.
type API string

// The APIs. Messages and CountTokens are Anthropic's, and the rest OpenAI's.
const (
	Chat        API = "/chat/completions"
	Responses   API = "/responses"
	Embeddings  API = "/embeddings"
	Messages    API = "/messages"
	CountTokens API = "/messages/count_tokens"
)

// APIs lists every API.
var APIs = []API{Chat, Responses, Embeddings, Messages, CountTokens}

// IsAnthropic reports whose API it is.
func (api API) IsAnthropic() bool { return api == Messages || api == CountTokens }

// Writes reports whether its replies have output tokens.
func (api API) Writes() bool { return api != Embeddings && api != CountTokens }

// Invalid is a request that cannot be sent. It names the member at fault.
type Invalid struct{ Member, Problem string }

func (e *Invalid) Error() string { return e.Member + ": " + e.Problem }

// Request is a request's JSON, cut into its members.
type Request struct {
	API    API
	Model  string
	Stream bool
	// MaxTokens is the caller's bound on each reply, or 0. Choices is how many replies it asks for.
	MaxTokens, Choices int64
	Tools              OwnTools

	members []member
	// items holds the JSON of each message, or of each item of a Responses input.
	items []string
	size  int
}

type member struct{ name, json string }

// governed lists the members that decide what a call may cost. A provider might read a second one, or one
// in other letter case, so those are refused.
var governed = []string{
	"model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "max_output_tokens", "messages", "input",
	"tools", "max_tool_calls", "mcp_servers", "previous_response_id", "conversation", "context_management", "service_tier", "background", "models", "fallbacks",
}

// Parse checks that body is a JSON object, and reads the few members that the router needs. It keeps no part of body.
func Parse(api API, body []byte) (*Request, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	r := &Request{API: api, Choices: 1, size: len(body), members: make([]member, 0, 8)}
	if err := r.cut(body); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = syntax.Err
		}
		return nil, &Invalid{"the body", "is not a JSON object: " + err.Error()}
	}
	for i, m := range r.members {
		at := slices.IndexFunc(governed, func(name string) bool { return strings.EqualFold(name, m.name) })
		if at >= 0 && (m.name != governed[at] || slices.ContainsFunc(r.members[:i], func(other member) bool { return other.name == m.name })) {
			return nil, &Invalid{governed[at], "must be given once, in lower case"}
		}
	}
	return r, r.read()
}

// cut finds the members and the items in one pass, which also checks the syntax.
func (r *Request) cut(body []byte) error {
	text := string(body)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	next := func() (string, error) {
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		return text[end-len(value) : end], err
	}
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return cmp.Or(err, errors.New("it does not start with {"))
	}
	for decoder.PeekKind() == '"' {
		quoted, err := next()
		if err != nil {
			return err
		}
		m := member{name: gjson.Parse(quoted).Str}
		if m.name != r.API.itemsMember() || decoder.PeekKind() != '[' {
			m.json, err = next()
		} else if _, err = decoder.ReadToken(); err == nil {
			start := decoder.InputOffset() - 1
			for err == nil && decoder.PeekKind() != ']' {
				var item string
				item, err = next()
				r.items = append(r.items, item)
			}
			if err == nil {
				_, err = decoder.ReadToken()
				m.json = text[start:decoder.InputOffset()]
			}
		}
		if err != nil {
			return err
		}
		r.members = append(r.members, m)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

func (api API) itemsMember() string {
	if api == Responses || api == Embeddings {
		return "input"
	}
	return "messages"
}

func (r *Request) read() error {
	if r.Model = r.get("model").Str; r.Model == "" {
		return &Invalid{"model", "must name a backend, its model, or auto"}
	}
	if r.API.itemsMember() == "messages" && len(r.items) == 0 {
		return &Invalid{"messages", "must be a list of at least one message"}
	}
	stream := r.get("stream")
	if r.Stream = stream.Type == gjson.True && r.API.Writes(); stream.Type != gjson.Null && !stream.IsBool() {
		return &Invalid{"stream", "must be true or false"}
	}
	for _, name := range [...]string{"max_tokens", "max_completion_tokens", "max_output_tokens", "n"} {
		switch value := r.get(name); {
		case value.Type == gjson.Null:
		case value.Type != gjson.Number || value.Num < 1 || value.Num > math.MaxInt32 || value.Num != math.Trunc(value.Num):
			return &Invalid{name, "must be a whole number of 1 or more"}
		case name == "n":
			r.Choices = int64(value.Num)
		case r.MaxTokens == 0 || int64(value.Num) < r.MaxTokens:
			r.MaxTokens = int64(value.Num)
		}
	}
	for _, name := range [...]string{"models", "fallbacks"} {
		if !isEmpty(r.get(name)) {
			return &Invalid{name, "would let the provider choose a model outside the budget: use auto, or a backend's fallback"}
		}
	}
	if r.API == Responses && r.get("background").Bool() {
		return &Invalid{"background", "is not served, since the call's cost would never be known"}
	}
	if !r.API.Writes() {
		return nil
	}
	return r.readTools()
}

// JSON returns a member's value, or "" if it is absent or null.
func (r *Request) JSON(name string) string {
	for _, m := range r.members {
		if m.name == name && m.json != "null" {
			return m.json
		}
	}
	return ""
}

func (r *Request) get(name string) gjson.Result { return gjson.Parse(r.JSON(name)) }

// Number returns a member that is a number.
func (r *Request) Number(name string) (value float64, given bool) {
	member := r.get(name)
	return member.Num, member.Type == gjson.Number
}

// User is the end user that the request names, or "".
func (r *Request) User() string {
	return cmp.Or(r.get("user").Str, r.get("safety_identifier").Str, r.get("metadata").Get("user_id").Str)
}

// Terms returns the service tier and the region that the request asks for. Either may be empty.
func (r *Request) Terms() (tier, region string) {
	return tierOf(r.get("speed").Str, r.get("service_tier").Str), r.get("inference_geo").Str
}

// Prompt returns the JSON of the messages, and of the instructions that stand apart from them.
func (r *Request) Prompt() (messages, instructions string) {
	return r.JSON(r.API.itemsMember()), cmp.Or(r.JSON("system"), r.JSON("instructions"))
}

// LeastOutput is the lowest bound that the provider accepts for the request.
func (r *Request) LeastOutput() int64 { return r.get("thinking").Get("budget_tokens").Int() + 1 }

// with returns the pieces of the JSON with some members replaced or added. One with no JSON is left out.
func (r *Request) with(changes ...member) (pieces []string) {
	// A long value is a piece of its own, and all between such values is one.
	const long = 4096
	var short []byte
	separator := byte('{')
	write := func(m member) {
		if m.json == "" {
			return
		}
		short, separator = append(otlp.AppendJSONString(append(short, separator), m.name), ':'), ','
		if len(m.json) < long {
			short = append(short, m.json...)
		} else {
			pieces, short = append(pieces, string(short), m.json), short[:0]
		}
	}
	short = make([]byte, 0, min(r.size+128, long))
	for _, m := range r.members {
		if at := slices.IndexFunc(changes, func(change member) bool { return change.name == m.name }); at >= 0 {
			m, changes[at].json = changes[at], ""
		}
		write(m)
	}
	for _, m := range changes {
		write(m)
	}
	return append(pieces, string(append(short, '}')))
}
