package backend

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/provider"
	"github.com/lenscol/lenscol/router/task"
)

const key = "sk-a-provider-key"

// open returns a backend whose provider is the handler.
func open(t *testing.T, config Config, handler http.Handler) *Backend {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("PROVIDER_KEY", key)
	config.ID, config.Model, config.URL, config.APIKeyEnv = "b", "m", server.URL+config.URL, "PROVIDER_KEY"
	config.Price = &PriceConfig{PerCall: new(0.0)}
	b, err := Open(config, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func call(t *testing.T, b *Backend, text string) (Reply, *Failure) {
	return b.Call(t.Context(), Request{Spec: intent.Parse(text, ""), MaxTokens: 77}, time.Minute)
}

func TestEachProvidersProtocol(t *testing.T) {
	const hello, search = "Translate from English to French: hello", "Search for a & b"
	found := []task.Hit{{Title: "A & B", URL: "https://a.example/", Snippet: "about a"}}
	for name, c := range map[string]struct {
		config      Config
		task        string
		sent        []string
		reply, text string
		usage       *dialect.Tokens
		hits        []task.Hit
		unfinished  bool
	}{
		"openai": {
			config: Config{Type: "openai", URL: "/v1/"}, task: hello,
			sent: []string{"POST /v1/chat/completions", "Bearer " + key, `"max_tokens":77`, `"model":"m"`},
			reply: `{"choices":[{"message":{"content":"<think>hm</think>salut"},"finish_reason":"stop"}],"usage":{"prompt_tokens":30,"completion_tokens":9,
				"prompt_tokens_details":{"cached_tokens":20},"completion_tokens_details":{"reasoning_tokens":4}}}`,
			text: "salut", usage: &dialect.Tokens{Input: 30, Output: 9, CacheRead: 20, Reasoning: 4},
		},
		"openai, cut off and without usage": {
			config: Config{Type: "openai", MaxTokensField: "max_completion_tokens"}, task: hello,
			sent:  []string{"POST /v1/chat/completions", `"max_completion_tokens":77`},
			reply: `{"choices":[{"message":{"content":null,"refusal":null},"finish_reason":"length"}],"usage":null}`, unfinished: true,
		},
		"openai, without an output count": {
			config: Config{Type: "openai"}, task: hello,
			reply: `{"choices":[{"message":{"content":"salut"},"finish_reason":"stop"}],"usage":{"prompt_tokens":30}}`, text: "salut",
		},
		"openai, with text of no tokens": {
			config: Config{Type: "openai"}, task: hello,
			reply: `{"choices":[{"message":{"content":"salut"},"finish_reason":"stop"}],"usage":{"prompt_tokens":30,"completion_tokens":0}}`, text: "salut",
		},
		"mistral, out of context": {
			config: Config{Type: "openai", ReasoningEffort: "Low"}, task: hello, sent: []string{`"reasoning_effort":"low"`},
			reply: `{"choices":[{"message":{"content":"sal"},"finish_reason":"model_length"}]}`, text: "sal", unfinished: true,
		},
		"deepseek, out of machines": {
			config: Config{Type: "openai"}, task: hello, text: "sal", unfinished: true, usage: &dialect.Tokens{Input: 30, Output: 1, CacheRead: 20},
			reply: `{"choices":[{"message":{"content":"sal"},"finish_reason":"insufficient_system_resource"}],
				"usage":{"prompt_tokens":30,"completion_tokens":1,"prompt_cache_hit_tokens":20}}`,
		},
		"anthropic, without an output count": {
			config: Config{Type: "anthropic"}, task: hello,
			reply: `{"content":[{"type":"text","text":"salut"}],"stop_reason":"end_turn","usage":{"input_tokens":5}}`, text: "salut",
		},
		"anthropic, silent": {
			config: Config{Type: "anthropic"}, task: hello,
			reply: `{"content":[],"stop_reason":"end_turn","usage":{"input_tokens":5,"output_tokens":0}}`, usage: &dialect.Tokens{Input: 5},
		},
		"anthropic": {
			config: Config{Type: "anthropic", URL: "/v1"}, task: hello,
			sent: []string{"POST /v1/messages", "X-Api-Key:[" + key, "Anthropic-Version:[2023-06-01]", `"max_tokens":77`},
			reply: `{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"salut ` + key + `"}],"stop_reason":"end_turn",
				"usage":{"input_tokens":5,"output_tokens":2,"cache_read_input_tokens":null,"cache_creation_input_tokens":10}}`,
			text: "salut [MASKED]", usage: &dialect.Tokens{Input: 15, Output: 2, CacheWrite: 10},
		},
		"anthropic, refusing": {
			config: Config{Type: "anthropic"}, task: hello, sent: []string{"POST /v1/messages"},
			reply: `{"content":[],"stop_reason":"refusal","usage":{"input_tokens":5,"output_tokens":2}}`, usage: &dialect.Tokens{Input: 5, Output: 2}, unfinished: true,
		},
		"searxng": {
			config: Config{Type: "searxng"}, task: search, sent: []string{"GET /search?format=json&q=a+%26+b", "lenscol-router"},
			reply: `{"results":[{"title":"A & B","url":"https://a.example/","content":"about a"}],"unresponsive_engines":[["x","timeout"]]}`, hits: found,
		},
		"brave": {
			config: Config{Type: "brave"}, task: search, sent: []string{"GET /res/v1/web/search?count=8&q=a+%26+b&text_decorations=false", "X-Subscription-Token:[" + key},
			reply: `{"web":{"results":[{"title":"A &amp; B","url":"https://a.example/","description":"about a"}]}}`, hits: found,
		},
		"tavily": {
			config: Config{Type: "tavily"}, task: search, sent: []string{"POST /search", "Bearer " + key, `"query":"a & b"`},
			reply: `{"results":[{"title":"A & B","url":"https://a.example/","content":"about a"}]}`, hits: found,
		},
		"libretranslate": {
			config: Config{Type: "libretranslate"}, task: hello, sent: []string{"POST /translate", `{"q":"hello","source":"en","target":"fr","api_key":"` + key},
			reply: `{"translatedText":"salut"}`, text: "salut",
		},
	} {
		t.Run(name, func(t *testing.T) {
			reply, failure := call(t, open(t, c.config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				for _, part := range c.sent {
					assert.Contains(t, fmt.Sprintln(r.Method, r.URL, r.Header, string(body)), part)
				}
				fmt.Fprint(w, c.reply)
			})), c.task)
			require.Nil(t, failure)
			if assert.Equal(t, c.usage == nil, reply.Usage == nil); reply.Usage != nil {
				assert.Equal(t, *c.usage, reply.Usage.Tokens)
			}
			assert.Equal(t, c.hits, reply.Hits)
			assert.Equal(t, c.unfinished, reply.Unfinished != "")
			if c.hits == nil {
				assert.Equal(t, c.text, reply.Text)
			}
		})
	}
}

func TestFailuresAreSortedAndNeverRetried(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   Failure
	}{
		{429, `{"error":{"message":"slow down"}}`, Failure{Status: task.Unavailable, Detail: "HTTP 429: slow down"}},
		{429, `{"error":{"code":"insufficient_quota"}}`, Failure{Status: task.Refused, Detail: "HTTP 429", AccountFault: true}},
		{529, `{"error":"bad ` + key + `"}`, Failure{Status: task.Unavailable, Detail: "HTTP 529: bad [MASKED]"}},
		{504, `<html>`, Failure{Status: task.Unavailable, Detail: "HTTP 504", Billed: true}},
		{401, `{"error":{"message":"key sk-a-p***"}}`, Failure{Status: task.Refused, Detail: "HTTP 401: the backend's key is missing or wrong", AccountFault: true}},
		{400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`,
			Failure{Status: task.Refused, Detail: "HTTP 400: Your credit balance is too low", AccountFault: true}},
		{400, `[{"error":{"code":400,"message":"Invalid JSON payload","status":"INVALID_ARGUMENT"}}]`,
			Failure{Status: task.Refused, Detail: "HTTP 400: Invalid JSON payload", RequestFault: true}},
		{200, `{"error":{"code":402,"message":"Insufficient credits"}}`,
			Failure{Status: task.Refused, HTTPStatus: 402, Detail: "HTTP 402: Insufficient credits", AccountFault: true}},
		{400, `{"message":"too long","code":400}`, Failure{Status: task.Refused, Detail: "HTTP 400: too long", RequestFault: true}},
		{307, ``, Failure{Status: task.Refused, Detail: "HTTP 307"}},
		{200, `{"error":{"message":"died"}}`, Failure{Status: task.Unavailable, HTTPStatus: 502, Detail: "HTTP 502: died"}},
		{200, `<html>`, Failure{Status: task.Unavailable, Detail: provider.ErrNotJSON.Error(), Billed: true}},
	} {
		calls := 0
		_, failure := call(t, open(t, Config{Type: "openai"}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls++
			w.Header().Set("Retry-After", "3")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})), "Hello")
		if c.status != http.StatusOK {
			c.want.HTTPStatus, c.want.RetryAfter = c.status, 3*time.Second
		}
		failure.Body = ""
		assert.Equal(t, &c.want, failure)
		assert.Equal(t, 1, calls)
	}
}

func TestOnlyARequestThatWasSentIsBilled(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	b, err := Open(Config{ID: "b", Type: "openai", Model: "m", URL: untrusted.URL, Price: &PriceConfig{PerCall: new(1.0)}}, nil)
	require.NoError(t, err)
	_, failure := call(t, b, "Hello")
	require.ErrorContains(t, failure, "certificate")
	assert.False(t, failure.Billed)

	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	hangUp := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("Hello")) {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		tools.ServeHTTP(w, r)
	})
	for _, config := range []Config{{Type: "openai"}, {Type: "mcp", Tool: "echo", Argument: "text", Capabilities: []string{"general"}}} {
		_, failure = call(t, open(t, config, hangUp), "Hello")
		require.NotNil(t, failure)
		assert.True(t, failure.Billed, config.Type)
	}
}

func TestOnlyTheBackendsOwnFaultsTripItsBreaker(t *testing.T) {
	for status, trips := range map[int]bool{http.StatusBadRequest: false, http.StatusServiceUnavailable: true} {
		b := open(t, Config{Type: "openai"}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		for range tripAfter {
			assert.False(t, b.Tripped())
			_, _ = call(t, b, "Hello")
		}
		assert.Equal(t, trips, b.Tripped())
	}
}

func TestAnEmptyAccountRestsItsBackendAtOnce(t *testing.T) {
	b := open(t, Config{Type: "anthropic"}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, http.StatusBadRequest)
	}))
	_, _ = call(t, b, "Hello")
	assert.True(t, b.Tripped())
}

func TestAnMCPServersRateLimitIsObeyedAndNotBilled(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	config := Config{Type: "mcp", Tool: "echo", Argument: "text", Capabilities: []string{"general"}}
	_, failure := call(t, open(t, config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("Hello")) {
			tools.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	})), "Hello")
	assert.Equal(t, &Failure{Status: task.Unavailable, Detail: "HTTP 429", HTTPStatus: 429, RetryAfter: 7 * time.Second}, failure)
}

func TestAnMCPTool(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	type input struct {
		Style string `json:"style"`
		Text  string `json:"text"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, r *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		assert.Equal(t, "Bearer "+key, r.Extra.Header.Get("Authorization"))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Style + " " + in.Text}}, IsError: in.Text == "fail"}, nil, nil
	})
	config := Config{Type: "mcp", Tool: "echo", Capabilities: []string{"general"}, Arguments: map[string]any{"style": "loud"}}
	b := open(t, config, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))

	reply, failure := call(t, b, "Hello")
	require.Nil(t, failure)
	assert.Equal(t, "loud Hello", reply.Text)
	_, failure = call(t, b, "fail")
	assert.Equal(t, &Failure{Status: task.Refused, Detail: "the tool failed: loud fail", Billed: true}, failure)
}

func TestAPriceIsNeverAssumed(t *testing.T) {
	prices, err := price.New(map[string]price.Price{"known": {InputPerMTok: 2, OutputPerMTok: 10, CacheReadPerMTok: 1}})
	require.NoError(t, err)
	for want, config := range map[string]Config{
		"the price of new is not known": {Type: "openai", Model: "new", Price: &PriceConfig{}},
		"needs both":                    {Type: "openai", Model: "known", Price: &PriceConfig{Input: new(1.0)}},
		"0 or more":                     {Type: "openai", Model: "known", Price: &PriceConfig{PerCall: new(-1.0)}},
		"write 0 if it is free":         {Type: "brave"},
	} {
		config.ID = "b"
		_, err := Open(config, prices)
		assert.ErrorContains(t, err, want)
	}
	b, err := Open(Config{ID: "b", Type: "anthropic", Model: "known"}, prices)
	require.NoError(t, err)
	assert.Equal(t, task.USD((50*2+30*1+20*2+5*10)/1e6), b.Price.Cost(llm.Usage{Tokens: dialect.Tokens{Input: 100, CacheRead: 30, CacheWrite: 20, Output: 5}}, time.Now()))
}

func TestNoModelIsGivenTooSmallAContext(t *testing.T) {
	for model, want := range map[string]int64{
		"gpt-4o-mini": 128_000, "o3": 200_000, "claude-haiku-4-5-20251001": 200_000, "claude-sonnet-4-20250514": 200_000, "anthropic/claude-sonnet-4.5": 200_000,
		"gpt-5-mini": 400_000, "openai/gpt-5.2": 400_000, "gpt-5.4": 1_050_000, "claude-opus-4-6": 1_050_000, "claude-sonnet-5": 1_050_000, "my-deployment": 2_000_000,
	} {
		assert.Equal(t, want, contextOf(model), model)
	}
}
