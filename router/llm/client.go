package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/provider"
)

// Client calls one model of one provider.
type Client struct {
	*provider.Service
	Config
	endpoints map[API]string
	// isOpenAI is set for OpenAI's own servers and Azure's, which refuse members that they do not know.
	isOpenAI bool
	// boundsCompletion sends the bound as max_completion_tokens, which OpenAI needs and Ollama ignores.
	boundsCompletion atomic.Bool
	// longest is the highest bound that the provider takes, once it has refused a higher one.
	longest atomic.Int64
}

// Config describes a client.
type Config struct {
	// API is Chat for a provider of OpenAI's APIs, or Messages.
	API        API
	Model, Key string
	// MaxTokensField is max_tokens, max_completion_tokens, or empty to go by the host and the model.
	MaxTokensField string
}

var (
	openAIHost     = regexp.MustCompile(`(^|\.)api\.openai\.com$|\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$|\.api\.cognitive\.microsoft\.com$`)
	openAIReasoner = regexp.MustCompile(`^(gpt-[5-9]|o[1-9])`)
)

// NewClient returns a client. It connects to nothing.
func NewClient(service *provider.Service, config Config) *Client {
	c := &Client{Service: service, Config: config, endpoints: map[API]string{}, isOpenAI: openAIHost.MatchString(strings.ToLower(service.Base.Hostname()))}
	c.boundsCompletion.Store(config.MaxTokensField == "max_completion_tokens" || config.MaxTokensField == "" && (c.isOpenAI || openAIReasoner.MatchString(config.Model)))
	// The configured address may be that of the main API, beside which the others lie.
	root := *service.Base
	root.User, root.Path = nil, strings.TrimSuffix(strings.TrimRight(root.Path, "/"), string(config.API))
	if root.Path == "" || config.API == Messages && !strings.HasSuffix(root.Path, "/v1") {
		root.Path += "/v1"
	}
	for _, api := range APIs {
		if api.IsAnthropic() == config.API.IsAnthropic() {
			c.endpoints[api] = (&url.URL{Scheme: root.Scheme, Host: root.Host, Path: root.Path + string(api), RawQuery: root.RawQuery}).String()
		}
	}
	if config.API == Messages {
		service.SetKey("X-Api-Key", "", config.Key)
		service.Header.Set("Anthropic-Version", "2023-06-01")
	} else {
		service.SetKey("Authorization", "Bearer ", config.Key)
	}
	return c
}

// Call is a request in a form that a client's provider takes.
type Call struct {
	// Asked is the caller's request, and Request the same or its translation.
	Asked *Request
	*Request
	client *Client
}

// Prepare translates a request if it must. It fails with *Invalid for what the provider's API cannot carry.
func (c *Client) Prepare(r *Request) (*Call, error) {
	var body object
	var err error
	switch {
	case c.endpoints[r.API] != "":
		return &Call{r, r, c}, nil
	case r.API == Chat:
		body, err = chatToMessages(r, c.Model)
	case r.API == Messages:
		body, err = messagesToChat(r, c.isOpenAI)
	default:
		err = &Invalid{"model", fmt.Sprintf("%s is served through the other provider's API, which has no /v1%s", c.Model, r.API)}
	}
	if err != nil {
		return nil, err
	}
	translated, err := Parse(c.API, encode(body))
	return &Call{r, translated, c}, err
}

// Longest is the highest bound on output that the provider is known to take, or 0.
func (c *Client) Longest() int64 { return c.longest.Load() }

// Options is what the router adds to a call.
type Options struct {
	// MaxTokens bounds the output, unless it is 0.
	MaxTokens int64
	// ToolUses limits the provider's own tools, unless it is 0.
	ToolUses int64
	// Header is the caller's. Only what selects a version or a beta of the API is passed on.
	Header http.Header
}

// Send makes the call, and returns once the reply is whole or its stream has begun. Its error is a
// *provider.Failure, or else counts as a call that may have been billed. A response that comes with an error
// holds only what the provider said of its usage.
func (call *Call) Send(ctx context.Context, options Options) (*Response, error) {
	c, header := call.client, call.header(options.Header)
	for tries := 1; ; tries++ {
		answer, err := c.Send(ctx, c.endpoints[call.API], header, call.body(options)...)
		if err == nil {
			return call.receive(answer, options.MaxTokens)
		}
		const mostTries = 6
		if failure, _ := errors.AsType[*provider.Failure](err); failure.HTTPStatus/100 != 4 || tries == mostTries || !call.mendBound(failure.Detail, &options.MaxTokens) {
			return nil, err
		}
	}
}

func (call *Call) header(callers http.Header) http.Header {
	header := call.client.Header
	if call.Request != call.Asked {
		return header
	}
	for _, name := range [...]string{"Anthropic-Beta", "Anthropic-Version", "Openai-Beta"} {
		if values := callers[name]; len(values) > 0 && values[0] != header.Get(name) {
			header = maps.Clone(header)
			header[name] = values
		}
	}
	return header
}

func (call *Call) boundMember() string {
	switch {
	case call.API == Responses:
		return "max_output_tokens"
	case call.API == Chat && call.client.boundsCompletion.Load():
		return "max_completion_tokens"
	}
	return "max_tokens"
}

func (call *Call) body(options Options) []string {
	changes := append(make([]member, 0, 5), member{"model", quote(call.client.Model)})
	if options.ToolUses > 0 {
		changes = append(changes, call.limitUses(options.ToolUses))
	}
	if options.MaxTokens > 0 {
		changes = append(changes, member{call.boundMember(), strconv.FormatInt(options.MaxTokens, 10)})
		for _, other := range [...]string{"max_tokens", "max_completion_tokens", "max_output_tokens"} {
			if other != call.boundMember() {
				changes = append(changes, member{name: other})
			}
		}
	}
	// Mistral always reports usage, and refuses to be asked for it.
	if call.API == Chat && call.Stream && !call.wantsUsage() && call.client.Base.Hostname() != "api.mistral.ai" {
		changes = append(changes, member{"stream_options", string(encode(withMember(call.get("stream_options"), "include_usage", true)))})
	}
	return call.with(changes...)
}

func (r *Request) wantsUsage() bool { return r.get("stream_options").Get("include_usage").Bool() }

var (
	aboutBound   = regexp.MustCompile(`(?i)max_?(?:completion_|output_?|new_)?tokens|maximum context length|too large .* tokens per min`)
	passingLimit = regexp.MustCompile(`context|per min|afford`)
	tokenFigures = regexp.MustCompile(`\b\d{3,7}\b`)
)

// mendBound answers a provider that refused the router's own bound: for its name, or as more than the model
// can write. No catalogue knows these for every host, and a refused request costs nothing.
func (call *Call) mendBound(complaint string, bound *int64) bool {
	c := call.client
	if call.API == Chat && c.MaxTokensField == "" && strings.Contains(complaint, "'max_completion_tokens' instead") {
		c.boundsCompletion.Store(true)
		return true
	}
	const shortest = 512
	if call.Asked.MaxTokens > 0 || *bound <= shortest || !aboutBound.MatchString(complaint) {
		return false
	}
	var named int64
	for _, figure := range tokenFigures.FindAllString(complaint, -1) {
		if n, _ := strconv.ParseInt(figure, 10, 64); n >= shortest && n < *bound {
			named = max(named, n)
		}
	}
	// What is left of the context, of a rate limit or of the account's credit changes, so it is not remembered.
	if passingLimit.MatchString(complaint) {
		*bound = cmp.Or(named, *bound) / 2
	} else if *bound = cmp.Or(named, *bound/2); named > 0 {
		c.longest.Store(named)
	}
	return true
}

// Response is a provider's reply, in the API of the request as it was asked.
type Response struct {
	// Header is the provider's.
	Header http.Header
	// MaxTokens is the bound that the provider took.
	MaxTokens int64
	// Body is a whole reply's JSON. A streamed one has a Stream instead.
	Body   string
	Stream *Stream

	draft
}

// IsLive reports whether the provider streamed the reply as it wrote it.
func (r *Response) IsLive() bool { return r.Stream != nil && r.Stream.body != nil }

// Progress returns what usage the provider has reported so far, how many bytes it has written, and how many
// uses of its own tools it has begun.
func (r *Response) Progress() (reported Usage, written, toolUses int) {
	return r.usage, r.written, r.toolUses
}

func (call *Call) receive(answer *http.Response, maxTokens int64) (*Response, error) {
	r := &Response{Header: answer.Header, MaxTokens: maxTokens}
	if call.Stream && !strings.Contains(answer.Header.Get("Content-Type"), "json") {
		r.Stream = newStream(call, &r.draft, answer.Body)
		return r, r.Stream.begin()
	}
	defer answer.Body.Close()
	var body strings.Builder
	body.Grow(int(min(max(answer.ContentLength, 0), limits.ModelReplyBytes)))
	if err := copyAll(&body, http.MaxBytesReader(nil, answer.Body, limits.ModelReplyBytes)); err != nil {
		return nil, fmt.Errorf("reading the reply: %w", err)
	}
	if r.Body = call.client.Redact(body.String()); !strings.HasPrefix(strings.TrimSpace(r.Body), "{") || !isValid(r.Body) {
		return nil, provider.ErrNotJSON
	}
	kind := r.read(call.API, r.Body)
	r.finish(call.API)
	switch {
	case kind == failed:
		failure := provider.Reported(r.Body)
		failure.Billed = r.written > 0
		return r, failure
	case kind != content:
		return r, provider.ErrNotJSON
	case call.Stream:
		// The provider took no notice of stream.
		r.Body, r.Stream = "", streamOf(call.Asked, r.Reply)
	case call.Request != call.Asked:
		r.Body = bodyOf(call.Asked, &r.Reply)
	}
	return r, nil
}

const copyBytes = 32 << 10

var buffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

// copyAll spares the 32 KB that io.Copy would allocate for every small reply.
func copyAll(to *strings.Builder, from io.Reader) error {
	buffer := buffers.Get().(*[copyBytes]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(to, from, buffer[:])
	return err
}
