package router

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

const (
	chatPath     = "/v1/chat/completions"
	messagesPath = "/v1/messages"
	instancePath = "/api/v1/instances/default"
)

var providerEnv = []string{"PROVIDER_KEY=" + routertest.ProviderKey}

type (
	received = routertest.Received
	script   = routertest.Script
)

func startGateway(t *testing.T, backends ...string) client {
	return start(t, "builtin: false\nbackends:\n"+strings.Join(backends, ""), providerEnv)
}

func saying(t *testing.T, s script) *routertest.Provider {
	return routertest.NewProvider(t, func(context.Context, received) script { return s })
}

// with returns a client that has a new key of the scope gateway.
func (c client) with(allowance object) client {
	body := object{"scope": "gateway"}
	maps.Copy(body, allowance)
	c.key = c.json(http.StatusCreated, lenstest.Do(c.t, http.MethodPost, c.server.API+instancePath+"/keys", c.server.Key, body)).Get("secret").Str
	return c
}

func (c client) owner() client {
	c.key = c.server.Key
	return c
}

func chat(model, text string, more object) object {
	body := object{"model": model, "messages": []object{{"role": "user", "content": text}}}
	maps.Copy(body, more)
	return body
}

func (c client) chat(model string, more object, headers ...string) lenstest.Reply {
	return c.do(http.MethodPost, chatPath, chat(model, "Hello", more), headers...)
}

// refused requires an error of the gateway's, in either provider's format, and returns its message.
func (c client) refused(status int, code string, reply lenstest.Reply) string {
	c.t.Helper()
	body := c.json(status, reply)
	require.Equal(c.t, code, body.Get("error.code").Str, body.Raw)
	return body.Get("error.message").Str
}

// outline returns the turn that a reply names.
func (c client) outline(header http.Header) gjson.Result {
	path := header.Get("Lens-Turn")
	return c.owner().lens(instancePath + "/turns/" + path[strings.LastIndexByte(path, '/')+1:])
}

// requireBilled checks that the traces and the budget hold exactly what the providers billed.
func (c client) requireBilled(providers ...*routertest.Provider) {
	c.t.Helper()
	var bill routertest.Bill
	for _, p := range providers {
		b := p.Bill()
		bill = routertest.Bill{Input: bill.Input + b.Input, Cached: bill.Cached + b.Cached, Output: bill.Output + b.Output}
	}
	stats, day := c.owner().lens(instancePath+"/stats?range=24h"), c.owner().get("/v1/budget")
	require.Positive(c.t, bill.Input)
	require.Equal(c.t, bill, routertest.Bill{
		Input: stats.Get("tokens.input").Int(), Cached: stats.Get("tokens.cacheRead").Int(), Output: stats.Get("tokens.output").Int(),
	}, stats.Raw)
	require.InDelta(c.t, bill.USD(), stats.Get("costUsd").Num, 1e-9, stats.Raw)
	require.InDelta(c.t, bill.USD(), day.Get("spent_usd").Num, 1e-9)
	require.Zero(c.t, day.Get("reserved_usd").Num)
}

// openStream returns a response whose body has not been read.
func (c client) openStream(ctx context.Context, path string, body object, headers ...string) (*http.Response, error) {
	body["stream"] = true
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server.Router+path, strings.NewReader(string(encoded)))
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+c.key)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultTransport.RoundTrip(request)
}

// readUntil reads a stream up to the first line that holds a text.
func readUntil(t *testing.T, stream *bufio.Reader, text string) {
	for line := ""; !strings.Contains(line, text); {
		var err error
		line, err = stream.ReadString('\n')
		require.NoError(t, err)
	}
}

func TestUnknownMembersPassThroughBothWays(t *testing.T) {
	t.Parallel()
	provider := saying(t, script{Text: "Hi, " + routertest.ProviderKey, Cached: 3})
	c := startGateway(t, provider.Entry("gpt", "openai", ""), provider.Entry("claude", "anthropic", ""), provider.Entry("embed", "openai", "")).with(nil)
	const odd = `{"big":12345678901234567890,"text":"\u00e9 <b>","list":[1.50, null]}`
	for path, body := range map[string]string{
		chatPath:        `"model":"gpt","messages":[{"role":"user","content":"Hello","x_part":1}]`,
		"/v1/responses": `"model":"gpt-model","input":"Hello"`,
		messagesPath:    `"model":"claude","max_tokens":50,"messages":[{"role":"user","content":[{"type":"text","text":"Hello","cache_control":{"type":"ephemeral"}}]}]`,
	} {
		for _, stream := range []bool{false, true} {
			reply := c.do(http.MethodPost, path, fmt.Sprintf(`{%s,"x_new":%s,"stream":%v}`, body, odd, stream), "Anthropic-Beta", "new-thing", "Cookie", "mine")
			require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
			assert.Contains(t, string(reply.Body), `"x_news":"kept"`)
			assert.Equal(t, stream && path == chatPath, !strings.Contains(string(reply.Body), `"usage"`), "only a caller who asked gets a chunk of usage")
			assert.True(t, stream || !strings.Contains(string(reply.Body), routertest.ProviderKey))
			assert.NotEmpty(t, reply.Header.Get("X-Request-Id"))

			got := provider.Received()[len(provider.Received())-1]
			assert.Equal(t, odd, got.Body.Get("x_new").Raw)
			assert.Equal(t, gjson.Get("{"+body+"}", "messages").Raw, got.Body.Get("messages").Raw)
			assert.Equal(t, []string{"new-thing", ""}, []string{got.Header.Get("Anthropic-Beta"), got.Header.Get("Cookie")})
			assert.NotContains(t, fmt.Sprint(got.Header), c.key)
			assert.Equal(t, "COMPLETED", c.owner().lens(reply.Header.Get("Lens-Turn")).Get("outcome").Str)
		}
	}
	assert.Equal(t, "[1,0]", c.json(http.StatusOK, c.do(http.MethodPost, "/v1/embeddings", object{"model": "auto", "input": []string{"a", "b"}})).Get("data.1.embedding").Raw)
	assert.Positive(t, c.json(http.StatusOK, c.do(http.MethodPost, messagesPath+"/count_tokens", chat("claude", "Hello", nil))).Get("input_tokens").Int())
	assert.JSONEq(t, `["gpt","gpt-model","claude","claude-model","embed","embed-model","auto","cheapest","balanced","best","fastest"]`, c.get("/v1/models").Get("data.#.id").Raw)

	stats := c.owner().lens(instancePath + "/stats?range=24h")
	assert.EqualValues(t, 7, stats.Get("turns").Int())
	assert.Equal(t, provider.Bill().Input, stats.Get("tokens.input").Int())
	assert.Equal(t, provider.Bill().Output, stats.Get("tokens.output").Int())
}

func TestBadRequestsAreRefusedInTheCallersFormat(t *testing.T) {
	t.Parallel()
	provider := routertest.NewProvider(t, func(context.Context, received) script {
		return script{Status: http.StatusBadRequest, JSON: `{"error":{"message":"Invalid schema","type":"invalid_request_error","code":"their_own"}}`}
	})
	owner := startGateway(t, provider.Entry("gpt", "openai", ""), provider.Entry("claude", "anthropic", ""))
	c, hello := owner.with(nil), `"messages":[{"role":"user","content":"Hello"}]`
	for body, want := range map[string]string{
		`{"model":"gpt",` + hello:    "the body: is not a JSON object",
		`[]`:                         "the body: is not a JSON object",
		`{` + hello + `}`:            "model: must name",
		`{"model":"gpt"}`:            "messages: must be a list",
		strings.Repeat(`{"a":`, 1e5): "the body: is not a JSON object",
		`{"model":"gpt",` + hello + `,"max_tokens":1,"max_tokens":9}`:         "max_tokens: must be given once",
		`{"model":"gpt",` + hello + `,"Model":"dearer"}`:                      "model: must be given once",
		`{"model":"gpt",` + hello + `,"max_tokens":"9"}`:                      "max_tokens: must be a whole number",
		`{"model":"gpt",` + hello + `,"fallbacks":"default"}`:                 "fallbacks: would let the provider choose a model",
		`{"model":"gpt",` + hello + `,"tools":[{"type":"image_generation"}]}`: "tools[0]: runs another model",
		`{"model":"claude",` + hello + `,"seed":1}`:                           "seed: cannot be carried to a backend of the Messages API",
	} {
		assert.Contains(t, c.refused(http.StatusBadRequest, "invalid_request", c.do(http.MethodPost, chatPath, body)), want)
	}
	assert.Contains(t, c.refused(http.StatusNotFound, "model_not_found", c.chat("gpt-9", nil)), "gpt, claude")
	assert.Contains(t, c.refused(http.StatusBadRequest, "invalid_request", c.chat("gpt", nil, "Lens-Labels", "gen_ai.usage.cost=0")), "Lens-Labels")
	assert.Contains(t, c.refused(http.StatusNotFound, "invalid_request", c.do(http.MethodPost, "/chat/completions", "{}")), "add /v1")
	assert.Contains(t, c.refused(http.StatusNotFound, "invalid_request", c.do(http.MethodGet, "/v1/responses/resp_1", nil)), "does not serve GET /v1/responses/resp_1")
	assert.Empty(t, provider.Received())

	assert.Equal(t, "Invalid schema", c.refused(http.StatusBadRequest, "their_own", c.chat("gpt", nil)))
	translated := c.json(http.StatusBadRequest, c.do(http.MethodPost, messagesPath, chat("gpt", "Hello", object{"max_tokens": 9})))
	assert.JSONEq(t, `["error","invalid_request_error"]`, translated.Get("[type,error.type]").Raw)
	assert.Len(t, provider.Received(), 2, "a faulty request is sent once")

	assert.Equal(t, http.StatusForbidden, c.do(http.MethodGet, "/v1/tasks", nil).Status)
	assert.Equal(t, http.StatusForbidden, lenstest.Do(t, http.MethodGet, c.server.API+instancePath+"/stats", c.key, nil).Status)
	assert.Equal(t, http.StatusForbidden, lenstest.Do(t, http.MethodPost, c.server.OTLP+"/v1/traces", c.key, "{}").Status)
	c.key = c.server.NewKey("default", "read")
	c.refused(http.StatusForbidden, "insufficient_scope", c.chat("gpt", nil))
	c.key = "sk-wrong"
	c.refused(http.StatusUnauthorized, "invalid_api_key", c.chat("gpt", nil))
	assert.Zero(t, owner.get("/v1/budget").Get("spent_usd").Num)
}

func TestFallbackComesBeforeTheFirstByte(t *testing.T) {
	t.Parallel()
	var mishap atomic.Value
	flaky := routertest.NewProvider(t, func(ctx context.Context, _ received) script {
		s := mishap.Load().(script)
		if s.Text == "stall" {
			<-ctx.Done()
			s.Status = http.StatusInternalServerError
		}
		return s
	})
	spare, outside := saying(t, script{Text: "from the spare"}), saying(t, script{Text: "from outside"})
	c := startGateway(t, flaky.Entry("main", "openai", "trust: private, timeout: 5s, fallback: [outside, spare]"),
		outside.Entry("outside", "openai", ""), spare.Entry("spare", "anthropic", "trust: private"), flaky.Entry("alone", "openai", ""))
	for i, s := range []script{
		{Status: http.StatusServiceUnavailable}, {Status: http.StatusOK, JSON: `{"error":{"code":502,"message":"upstream died"}}`},
		{Status: http.StatusTooManyRequests, RetryAfter: "60"}, {Text: "stall"}, {Status: http.StatusUnauthorized},
	} {
		mishap.Store(s)
		reply := c.chat("main", object{"stream": i%2 == 1, "max_tokens": 20}, "Lens-Private", "true")
		require.Equal(t, "spare", reply.Header.Get("Lens-Backend"), "%d: %s", i, reply.Body)
		assert.Contains(t, string(reply.Body), "e spare")
		assert.Len(t, flaky.Received(), i+1)
		turn := c.outline(reply.Header)
		assert.Equal(t, s.Text != "stall", turn.Get("turn.costUsd").Num < 300e-6, "only the stalled call is charged: %s", turn.Raw)
	}
	assert.Equal(t, "outside", c.chat("main", nil).Header.Get("Lens-Backend"))
	assert.Len(t, flaky.Received(), 5, "a backend whose key is wrong is rested")
	c.server.Await(func() bool { return strings.Contains(c.server.Output(), "no credit") })
	assert.Len(t, outside.Received(), 1)

	mishap.Store(script{Status: http.StatusServiceUnavailable, Text: "busy"})
	reply := c.chat("alone", nil)
	assert.Contains(t, c.refused(http.StatusServiceUnavailable, "provider_error", reply), "busy")
	assert.Equal(t, "false", reply.Header.Get("X-Should-Retry"))
	assert.Len(t, flaky.Received(), 5+3)
	assert.Equal(t, "FAILED", c.lens(reply.Header.Get("Lens-Turn")).Get("outcome").Str)

	limited := c.with(object{"models": []string{"alone-model", "spare"}})
	limited.refused(http.StatusForbidden, "model_not_allowed", limited.chat("main", nil))
	assert.Equal(t, "spare", limited.chat("auto", nil).Header.Get("Lens-Backend"))
	private := c.with(object{"privateOnly": true})
	private.refused(http.StatusForbidden, "model_not_allowed", private.chat("outside", nil, "Lens-Private", "false"))
	assert.Len(t, outside.Received(), 1)
}

func TestTheModesChooseAsThePlannerDoes(t *testing.T) {
	t.Parallel()
	p := saying(t, script{Text: "Hi"})
	entry := func(id string, price float64, more string) string {
		return fmt.Sprintf("- {id: %s, type: openai, model: %[1]s, url: %q, api_key_env: PROVIDER_KEY, price: {input_per_mtok: %v, output_per_mtok: %[3]v}, %s}\n", id, p.URL, price, more)
	}
	c := startGateway(t, entry("dear", 50, "quality: 0.95"), entry("fair", 2, "quality: 0.9"), entry("cheap", 1, "quality: 0.6"),
		entry("own", 3, "quality: 0.5, trust: private"), entry("text-embedding", 0, ""))
	for model, want := range map[string]string{"auto": "fair", "balanced": "fair", "best": "dear", "auto/cheapest": "cheap", "private": "own"} {
		assert.Equal(t, want, c.chat(model, nil).Header.Get("Lens-Backend"), model)
	}
	cheap := c.with(object{"budget": object{"perDayUsd": 0.002}})
	assert.Equal(t, "fair", cheap.chat("best", nil).Header.Get("Lens-Backend"), "the best that the budget can pay for")
}

func TestAStreamFlowsAndStopsWithItsCaller(t *testing.T) {
	t.Parallel()
	release, left := make(chan routertest.Mishap), make(chan struct{}, 1)
	provider := routertest.NewProvider(t, func(ctx context.Context, _ received) script {
		return script{Text: "first second", Midway: func() routertest.Mishap {
			select {
			case mishap := <-release:
				return mishap
			case <-ctx.Done():
				left <- struct{}{}
				return routertest.HangUp
			}
		}}
	})
	c := startGateway(t, provider.Entry("gpt", "openai", ""), provider.Entry("claude", "anthropic", ""))
	for _, path := range []string{chatPath, messagesPath} {
		for _, model := range []string{"gpt", "claude"} {
			for _, mishap := range []routertest.Mishap{routertest.NoMishap, routertest.HangUp, routertest.ErrorEvent} {
				response, err := c.openStream(t.Context(), path, chat(model, "Hello", object{"max_tokens": 20}))
				require.NoError(t, err)
				stream := bufio.NewReader(response.Body)
				readUntil(t, stream, "first")
				release <- mishap
				rest, err := io.ReadAll(stream)
				require.NoError(t, err)
				whole := mishap == routertest.NoMishap
				assert.Equal(t, whole, strings.Contains(string(rest), "[DONE]") || strings.Contains(string(rest), "message_stop"), "%s", rest)
				assert.Equal(t, !whole, strings.Contains(string(rest), `"error":{`), "%s", rest)
				assert.Equal(t, whole, c.lens(response.Header.Get("Lens-Turn")).Get("outcome").Str == "COMPLETED")
			}
		}
	}
	assert.Len(t, provider.Received(), 12, "nothing is tried again once it has begun")
	before := c.get("/v1/budget").Get("spent_usd").Num
	assert.GreaterOrEqual(t, before, provider.Bill().USD())

	ctx, leave := context.WithCancel(t.Context())
	response, err := c.openStream(ctx, chatPath, chat("gpt", "Hello", nil))
	require.NoError(t, err)
	readUntil(t, bufio.NewReader(response.Body), "first")
	reserved := c.get("/v1/budget").Get("reserved_usd").Num
	leave()
	<-left
	c.server.Await(func() bool {
		return c.get("/v1/budget").Get("reserved_usd").Num == 0 && lenstest.Do(t, http.MethodGet, c.server.API+response.Header.Get("Lens-Turn"), c.key, nil).Status == http.StatusOK
	})
	assert.Equal(t, "ABANDONED", c.lens(response.Header.Get("Lens-Turn")).Get("outcome").Str)
	assert.Less(t, c.get("/v1/budget").Get("spent_usd").Num-before, reserved/2, "a stopped stream is not charged for all that it could have written")

	// A stop lets an open stream finish, and takes no new call.
	response, err = c.openStream(t.Context(), chatPath, chat("gpt", "Hello", nil))
	require.NoError(t, err)
	var stopping sync.WaitGroup
	stopping.Go(c.server.Stop)
	c.server.Await(func() bool { return c.chat("none", nil).Status == http.StatusServiceUnavailable })
	release <- routertest.NoMishap
	readUntil(t, bufio.NewReader(response.Body), "[DONE]")
	stopping.Wait()
	c.server.Restart()
	assert.Equal(t, "COMPLETED", c.lens(response.Header.Get("Lens-Turn")).Get("outcome").Str)
}

func TestKeysHaveBudgetsAndRateLimits(t *testing.T) {
	t.Parallel()
	provider := saying(t, script{Text: "Hi", Output: 100})
	c := startGateway(t, provider.Entry("gpt", "openai", ""))
	// A call costs a little over $0.001, and needs about $0.0013 left.
	passes := func(key client, headers ...string) (n int, last lenstest.Reply) {
		for ; ; n++ {
			if last = key.chat("gpt", object{"max_tokens": 100}, headers...); last.Status != http.StatusOK {
				return n, last
			}
		}
	}
	daily := c.with(object{"name": "daily", "budget": object{"perDayUsd": 0.0035}})
	n, reply := passes(daily)
	assert.Equal(t, 3, n)
	assert.Contains(t, c.refused(http.StatusTooManyRequests, "budget_exceeded", reply), "the key's budget of $0.0035 a day, which is renewed at 00:00 UTC")
	assert.Equal(t, "false", reply.Header.Get("X-Should-Retry"))
	assert.Equal(t, "REFUSED", c.lens(reply.Header.Get("Lens-Turn")).Get("outcome").Str)
	assert.Regexp(t, "renewed at … UTC on …$", c.lens(instancePath+"/problems").Get("items.0.name").Str, "it is one problem in every month")
	assert.InDelta(t, provider.Bill().USD(), c.get("/v1/budget").Get(`keys.#(name=="daily").spent_usd`).Num, 1e-9)
	c.server.Restart()
	n, _ = passes(daily)
	assert.Zero(t, n)
	c.server.Run("keys", "allow", c.get("/v1/budget").Get("keys.0.id").Str, "--per-day-usd", "0.0046")
	n, _ = passes(daily)
	assert.Equal(t, 1, n, "a raised budget keeps what was spent")

	shared := c
	shared.key = strings.TrimSpace(c.server.Run("keys", "create", "--scope", "gateway", "--per-month-usd", "0.0075", "--per-day-usd", "user=0.0025", "--per-month-usd", "team=0.0035"))
	for _, step := range []struct {
		user, labels, limit string
		passes              int
	}{
		{"ada", "team=a", "this user's", 2}, {"ADA", "team=b", "this user's", 0}, {"bo", "Team=a", "this team's", 1},
		{"", "team=b", "this user's", 2}, {"cy", "", "", 2}, {"di", "team=c", "the key's budget of $0.0075 a month", 0},
	} {
		n, reply = passes(shared, "Lens-User", step.user, "Lens-Labels", step.labels)
		assert.Equal(t, step.passes, n, step)
		assert.Contains(t, c.refused(http.StatusTooManyRequests, "budget_exceeded", reply), step.limit)
	}

	for limit, value := range map[string]int{"requestsPerMinute": 2, "tokensPerMinute": 150} {
		n, reply = passes(c.with(object{"budget": object{limit: value}}))
		assert.Equal(t, 2, n, limit)
		c.refused(http.StatusTooManyRequests, "rate_limit_exceeded", reply)
		assert.Equal(t, "true", reply.Header.Get("X-Should-Retry"))
		assert.NotEmpty(t, reply.Header.Get("Retry-After"))
	}
	c.requireBilled(provider)

	for _, body := range []string{
		`{"scope":"gateway","budget":{"perDay":1}}`, `{"scope":"gateway","budget":{"perDayUsd":-1}}`, `{"scope":"full","budget":{"perDayUsd":1}}`,
		`{"scope":"gateway","models":[]}`, `{"scope":"gateway","budget":{"each":{"user":{"requestsPerMinute":0}}}}`,
	} {
		assert.Equal(t, http.StatusBadRequest, lenstest.Do(t, http.MethodPost, c.server.API+instancePath+"/keys", c.key, body).Status, body)
	}
}

func TestACallWithNoBoundIsNotCutShortAndLeavesRoom(t *testing.T) {
	t.Parallel()
	release := make(chan routertest.Mishap)
	provider := routertest.NewProvider(t, func(_ context.Context, r received) script {
		switch want := r.Body.Get("messages.0.content"); {
		case r.Body.Get("model").Str == "small-model" && r.MaxTokens > 16384:
			return script{Status: http.StatusBadRequest, Text: fmt.Sprintf("max_tokens is too large: %d. This model supports at most 16384 completion tokens.", r.MaxTokens)}
		case want.Str == "hold":
			return script{Text: "held", Midway: func() routertest.Mishap { return <-release }}
		default:
			return script{Text: "long", Output: want.Int()}
		}
	})
	owner := startGateway(t, provider.Entry("gpt", "openai", ""), provider.Entry("small", "openai", ""))
	writes := func(c client, model, tokens string) gjson.Result {
		return c.json(http.StatusOK, c.do(http.MethodPost, chatPath, chat(model, tokens, nil)))
	}
	// A dollar buys 100,000 tokens.
	c := owner.with(object{"budget": object{"perDayUsd": 1}})
	held, err := c.openStream(t.Context(), chatPath, chat("gpt", "hold", nil))
	require.NoError(t, err)
	assert.Equal(t, "stop", writes(c, "gpt", "9000").Get("choices.0.finish_reason").Str, "it runs beside the held one")
	release <- routertest.NoMishap
	readUntil(t, bufio.NewReader(held.Body), "[DONE]")
	assert.Equal(t, "stop", writes(c, "gpt", "50000").Get("choices.0.finish_reason").Str)
	assert.Equal(t, "length", writes(c, "gpt", "50000").Get("choices.0.finish_reason").Str, "the money ran out")
	assert.LessOrEqual(t, provider.Bill().USD(), 1.0)

	// A stream cannot be asked for again, so alone it gets nearly all, and beside another more than a whole reply does.
	streams := func(c client, tokens string) string {
		return string(c.do(http.MethodPost, chatPath, chat("gpt", tokens, object{"stream": true})).Body)
	}
	assert.Contains(t, streams(owner.with(object{"budget": object{"perDayUsd": 1}}), "87000"), `"stop"`)

	// Beside another call it gets a smaller share, and is asked again if that was too little.
	c = owner.with(object{"budget": object{"perDayUsd": 5}})
	held, err = c.openStream(t.Context(), chatPath, chat("gpt", "hold", nil))
	require.NoError(t, err)
	assert.Contains(t, streams(c, "45000"), `"stop"`)
	assert.EqualValues(t, 60000, writes(c, "gpt", "60000").Get("usage.completion_tokens").Int())
	release <- routertest.NoMishap
	readUntil(t, bufio.NewReader(held.Body), "[DONE]")

	// A small budget is not shared out in pieces too small for an ordinary reply.
	c = owner.with(object{"budget": object{"perDayUsd": 0.2}})
	held, err = c.openStream(t.Context(), chatPath, chat("gpt", "hold", nil))
	require.NoError(t, err)
	assert.Contains(t, streams(c, "4000"), `"stop"`)
	release <- routertest.NoMishap
	readUntil(t, bufio.NewReader(held.Body), "[DONE]")
	assert.Equal(t, "stop", writes(owner.with(object{"budget": object{"perDayUsd": 0.03}}), "gpt", "2800").Get("choices.0.finish_reason").Str)

	before := len(provider.Received())
	for range 2 {
		assert.EqualValues(t, 16000, writes(owner, "small", "16000").Get("usage.completion_tokens").Int())
	}
	assert.Len(t, provider.Received(), before+3, "the model's own limit is learned from one refusal")
	owner.requireBilled(provider)
}

func TestABackendHasALimitOfCallsInFlight(t *testing.T) {
	t.Parallel()
	var open, most atomic.Int64
	provider := routertest.NewProvider(t, func(context.Context, received) script {
		for n := open.Add(1); n > most.Load(); {
			most.Store(n)
		}
		defer open.Add(-1)
		time.Sleep(20 * time.Millisecond)
		return script{Text: "green"}
	})
	c := startGateway(t, provider.Entry("gpt", "openai", "max_in_flight: 3"))
	var callers sync.WaitGroup
	for range 12 {
		callers.Go(func() { assert.Equal(t, http.StatusOK, c.chat("gpt", object{"max_tokens": 20}).Status) })
		callers.Go(func() { assert.Equal(t, "succeeded", c.run(classify, nil).Get("state").Str) })
	}
	callers.Wait()
	assert.LessOrEqual(t, most.Load(), int64(3))
	c.requireBilled(provider)
}

func TestCallsJoinSessionsAndTurns(t *testing.T) {
	t.Parallel()
	provider := saying(t, script{Text: "Fine."})
	c := startGateway(t, provider.Entry("gpt", "openai", ""))
	session := func(texts ...string) string {
		var messages []object
		for i, text := range texts {
			messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": text})
		}
		return c.do(http.MethodPost, chatPath, object{"model": "gpt", "messages": messages}).Header.Get("Lens-Session")
	}
	a, b := session("A"), session("B")
	require.NotEqual(t, a, b)
	assert.Equal(t, []string{a, b}, []string{session("A", "Fine.", "And?"), session("B", "Fine.", "And?")})
	c.server.Restart()
	assert.Equal(t, a, session("A", "Fine.", "And?", "Fine.", "So?"))
	assert.NotEqual(t, session("Example", "Written by hand", "One"), session("Example", "Written by hand", "Two"))
	first := c.do(http.MethodPost, "/v1/responses", object{"model": "gpt", "input": "Hello"})
	second := c.do(http.MethodPost, "/v1/responses", object{"model": "gpt", "input": "And?", "previous_response_id": c.json(http.StatusOK, first).Get("id").Str})
	assert.Equal(t, first.Header.Get("Lens-Session"), second.Header.Get("Lens-Session"))

	named := c.chat("gpt", object{"user": "in the body"}, "Lens-Session", "s-1", "Lens-User", "zo%C3%AB", "Lens-Agent", "support", "Lens-Labels", "plan=pro, environment=staging")
	found := c.lens(instancePath + "/search?sessionId=s-1&userId=zo%C3%AB&agentId=support&attr=plan=pro&environment=staging").Get("items.#.traceId").Array()
	require.Len(t, found, 1)
	assert.Contains(t, named.Header.Get("Lens-Turn"), found[0].Str)

	// The caller's own library recorded the call too: around the gateway's span, or beside it.
	for i, parent := range []string{"00000000000000b2", "00000000000000a1"} {
		traceID := fmt.Sprintf("%032x", i+1)
		start := time.Now().UnixNano()
		usage := c.json(http.StatusOK, c.chat("gpt", nil, "Traceparent", "00-"+traceID+"-"+parent+"-01")).Get("usage")
		span := func(id, parent, attributes string) string {
			return fmt.Sprintf(`{"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":"n","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
				traceID, id, parent, start, time.Now().UnixNano(), attributes)
		}
		attribute := func(key, value string) string {
			return fmt.Sprintf(`{"key":"gen_ai.%s","value":{"stringValue":%q}}`, key, value)
		}
		spans := span("00000000000000a1", "", attribute("operation.name", "invoke_agent")+","+attribute("agent.name", "mine")) + "," +
			span("00000000000000b2", "00000000000000a1", strings.Join([]string{
				attribute("operation.name", "chat"), attribute("request.model", "gpt"),
				attribute("usage.input_tokens", usage.Get("prompt_tokens").Raw), attribute("usage.output_tokens", usage.Get("completion_tokens").Raw),
			}, ","))
		c.json(http.StatusOK, lenstest.Do(t, http.MethodPost, c.server.OTLP+"/v1/traces", c.key, `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"mine"},"spans":[`+spans+`]}]}]}`))
	}
	assert.JSONEq(t, `[2,2]`, c.lens(instancePath+"/stats?range=24h&agentId=mine").Get("[turns,modelCalls]").Raw)
	c.requireBilled(provider)
}

func TestARecordedSessionIsReplayedOrDiffed(t *testing.T) {
	t.Parallel()
	provider := routertest.NewProvider(t, routertest.Weather)
	owner := startGateway(t, provider.Entry("gpt", "openai", ""))
	c := owner.with(object{"budget": object{"perDayUsd": 1}})
	ask := func(c client, path, question string, headers ...string) lenstest.Reply {
		tool := object{"name": "get_weather", "input_schema": object{"type": "object"}}
		if path == chatPath {
			tool = object{"type": "function", "function": object{"name": "get_weather"}}
		}
		return c.do(http.MethodPost, path, chat("gpt", "Be brief.\n"+question, object{"tools": []object{tool}, "max_tokens": 99}), headers...)
	}
	recorded := c.json(http.StatusOK, ask(c, chatPath, "Is it warm?", "Lens-Session", "one"))
	c.json(http.StatusOK, ask(c, chatPath, "What is the time?", "Lens-Session", "one"))

	replayed := ask(c, chatPath, "Is it warm?", "Lens-Replay", "one")
	const said = "choices.0.[message.content,message.tool_calls,finish_reason]"
	assert.JSONEq(t, recorded.Get(said).Raw, c.json(http.StatusOK, replayed).Get(said).Raw)
	assert.Equal(t, "0", replayed.Header.Get("Lens-Cost-Usd"))
	assert.Equal(t, "Oslo", c.json(http.StatusOK, ask(c, messagesPath, "Is it warm?", "Lens-Replay", "one")).Get("content.1.input.city").Str)
	miss := c.refused(http.StatusNotFound, "replay_miss", ask(c, chatPath, "Is it cold?", "Lens-Replay", "one"))
	assert.Contains(t, miss, " Be brief.\n-Is it warm?\n+Is it cold?\n")

	// A diff shows a recorded prompt, so a key has only its own calls unless it was given more.
	assert.NotContains(t, c.refused(http.StatusNotFound, "replay_miss", ask(owner.with(nil), chatPath, "Is it cold?", "Lens-Replay", "one")), "warm")
	c.json(http.StatusOK, ask(owner.with(object{"replay": true, "budget": object{"perDayUsd": 0}}), chatPath, "Is it warm?", "Lens-Replay", "one"))
	assert.Len(t, provider.Received(), 2)
	c.requireBilled(provider)

	// A session that a library recorded serves as well, until it is erased.
	c.json(http.StatusOK, lenstest.Do(t, http.MethodPost, c.server.OTLP+"/v1/traces", owner.key, fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{
		"traceId":"%032x","spanId":"00000000000000a1","name":"chat","startTimeUnixNano":"%d","attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"session.id","value":{"stringValue":"two"}},
		{"key":"gen_ai.input.messages","value":{"stringValue":%q}},{"key":"gen_ai.output.messages","value":{"stringValue":%q}}]}]}]}]}`, 7, time.Now().UnixNano(),
		`[{"role":"user","parts":[{"type":"text","content":"Hello"}]}]`, `[{"role":"assistant","parts":[{"type":"text","content":"Hi there"}]}]`)))
	assert.Equal(t, "Hi there", c.json(http.StatusOK, owner.chat("any", nil, "Lens-Replay", "two")).Get("choices.0.message.content").Str)
	for _, session := range []string{"one", "two"} {
		c.json(http.StatusOK, lenstest.Do(t, http.MethodDelete, c.server.API+instancePath+"/sessions/"+session, owner.key, nil))
	}
	c.refused(http.StatusNotFound, "replay_miss", owner.chat("any", nil, "Lens-Replay", "two"))
	misses := string(lenstest.Do(t, http.MethodGet, c.server.API+instancePath+"/export?format=otlp&outcome=REFUSED", owner.key, nil).Body)
	assert.Contains(t, misses, "has this prompt")
	assert.NotContains(t, misses, "warm", "the turn of a miss keeps nothing of the session that it was compared with")
}

func TestTheGatewayObeysMaskingAndErasure(t *testing.T) {
	t.Parallel()
	const secret = "ada@example.com"
	for _, flags := range [][]string{{"--mask", "email"}, {"--no-content"}} {
		provider := routertest.NewProvider(t, func(_ context.Context, r received) script {
			if r.N == 1 {
				return script{Status: http.StatusServiceUnavailable, Text: "could not write to " + secret}
			}
			return script{Text: "Sent to " + secret}
		})
		c := start(t, "backends:\n"+provider.Entry("claude", "anthropic", ""), providerEnv, flags...)
		body := object{"model": "claude", "max_tokens": 50, "system": "You are " + secret, "metadata": object{"user_id": secret},
			"tools": []object{{"name": "send", "description": "As " + secret, "input_schema": object{}}}, "messages": []object{
				{"role": "user", "content": "Write to " + secret},
				{"role": "assistant", "content": []object{{"type": "tool_use", "id": "a", "name": "send", "input": object{"to": secret}}}},
				{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": "a", "content": "queued for " + secret}}},
			}}
		reply := c.do(http.MethodPost, messagesPath, body, "Lens-Session", "mail")
		assert.Contains(t, c.json(http.StatusOK, reply).Raw, secret)
		stored := lenstest.Do(t, http.MethodGet, c.server.API+instancePath+"/export?format=otlp", c.key, nil)
		require.Equal(t, http.StatusOK, stored.Status, "%s", stored.Body)
		assert.NotContains(t, string(stored.Body), " "+secret)
		assert.NotContains(t, string(stored.Body), `\"`+secret)
		c.requireBilled(provider)

		if replayed := c.do(http.MethodPost, messagesPath, body, "Lens-Replay", "mail"); flags[0] == "--mask" {
			assert.Equal(t, "Sent to [MASKED]", c.json(http.StatusOK, replayed).Get("content.0.text").Str)
		} else {
			c.refused(http.StatusNotFound, "replay_miss", replayed)
		}
		c.json(http.StatusOK, lenstest.Do(t, http.MethodDelete, c.server.API+instancePath+"/users/"+secret, c.key, nil))
		assert.Zero(t, c.lens(instancePath+"/stats").Get("turns").Int())
		assert.InDelta(t, provider.Bill().USD(), c.get("/v1/budget").Get("spent_usd").Num, 1e-9, "what was spent stays spent")
	}
}
