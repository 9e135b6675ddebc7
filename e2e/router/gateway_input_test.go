package router

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/router/routertest"
)

const responsesPath = "/v1/responses"

func TestInputThatARequestHidesPassesNoBudget(t *testing.T) {
	t.Parallel()
	// The model holds 500,000 tokens, which cost $1. Its files are nearly that large, and its tools fill it each round.
	const full, file = 500_000, 450_000
	provider := routertest.NewProvider(t, func(_ context.Context, r received) script {
		switch {
		case r.IsCount() && r.Body.Get("model").Str == "uncounted-model":
			return script{Status: http.StatusNotFound}
		case r.Path == responsesPath && r.Body.Get("tools.#").Int() > 0:
			return script{Text: "Found.", Hidden: full * r.Body.Get("max_tool_calls").Int()}
		case r.Body.Get("tools.0.max_uses").Exists():
			return script{Text: "Found.", Hidden: full * min(10, r.Body.Get("tools.0.max_uses").Int())}
		case r.Body.Get("tools.#").Int() > 0:
			return script{Text: "Found.", Hidden: full * 9}
		case strings.Contains(r.Body.Raw, "small"):
			return script{Text: "Read.", Hidden: 3000}
		}
		return script{Text: "Read.", Hidden: file}
	})
	const holds = "context_tokens: 500000"
	owner := startGateway(t, provider.Entry("gpt", "openai", holds), provider.Entry("claude", "anthropic", holds), provider.Entry("uncounted", "openai", holds))
	part := func(model string, part object) object {
		return object{"model": model, "max_tokens": 50, "messages": []object{{"role": "user", "content": []object{part}}}}
	}
	pdf := func(id string) object {
		return object{"type": "document", "source": object{"type": "file", "file_id": id}}
	}
	for name, c := range map[string]struct {
		path string
		body object
	}{
		"a PDF":                 {messagesPath, part("claude", pdf("large"))},
		"a PDF by address":      {messagesPath, part("claude", object{"type": "document", "source": object{"type": "url", "url": "https://a.example"}})},
		"a PDF in Chat":         {chatPath, part("gpt", object{"type": "file", "file": object{"file_id": "large"}})},
		"a stored response":     {responsesPath, object{"model": "gpt", "input": "And?", "previous_response_id": "elsewhere"}},
		"one that is uncounted": {responsesPath, object{"model": "uncounted", "input": "And?", "previous_response_id": "elsewhere"}},
		"a stored item":         {responsesPath, object{"model": "gpt", "input": []object{{"id": "msg_1"}}}},
		"a conversation":        {responsesPath, object{"model": "gpt", "input": "And?", "conversation": "conv_1"}},
		"OpenAI's search":       {responsesPath, object{"model": "gpt", "input": "News?", "tools": []object{{"type": "web_search"}}}},
		"Anthropic's search":    {messagesPath, chat("claude", "News?", object{"max_tokens": 50, "tools": []object{{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}}})},
	} {
		before := provider.Bill().USD()
		key := owner.with(object{"budget": object{"perDayUsd": 1.5}})
		var callers sync.WaitGroup
		statuses := make([]int, 4)
		for i := range statuses {
			callers.Go(func() { statuses[i] = key.do(http.MethodPost, c.path, c.body).Status })
		}
		callers.Wait()
		assert.ElementsMatch(t, []int{200, 429, 429, 429}, statuses, name)
		assert.LessOrEqual(t, provider.Bill().USD()-before, 1.5, name)
	}
	owner.requireBilled(provider)
	owner.server.Kill()

	owner = start(t, "budget: {per_day_usd: 100}\nbackends:\n"+provider.Entry("claude", "anthropic", holds)+provider.Entry("uncounted", "openai", holds), providerEnv)
	c := owner.with(object{"budget": object{"perDayUsd": 0.1}})
	c.json(http.StatusOK, c.do(http.MethodPost, messagesPath, part("claude", pdf("small"))))
	first := c.json(http.StatusOK, c.do(http.MethodPost, responsesPath, object{"model": "uncounted", "input": "A small one"}))
	asked := len(provider.Received())
	c.json(http.StatusOK, c.do(http.MethodPost, responsesPath, object{"model": "uncounted", "input": "Still small", "previous_response_id": first.Get("id").Str}))
	require.Len(t, provider.Received(), asked+1, "a response that the gateway relayed need not be counted")
	assert.Contains(t, c.refused(http.StatusTooManyRequests, "budget_exceeded", c.do(http.MethodPost, responsesPath, object{"model": "uncounted", "input": "And?", "conversation": "c"})), "context_tokens")

	c = owner.with(object{"budget": object{"perDayUsd": 7}})
	reply := c.do(http.MethodPost, responsesPath, object{"model": "uncounted", "input": "News?", "tools": []object{{"type": "web_search"}}})
	assert.Equal(t, "3", reply.Header.Get("Lens-Max-Tool-Uses"), "what half of the money pays for")
	code := chat("claude", "Sum it", object{"max_tokens": 50, "tools": []object{{"type": "code_execution_20250825", "name": "code_execution"}}})
	assert.Contains(t, c.refused(http.StatusTooManyRequests, "budget_exceeded", c.do(http.MethodPost, messagesPath, code)), "provider's own tools")
	owner.json(http.StatusOK, owner.do(http.MethodPost, messagesPath, code))
}

func TestEditsOfTheContextAndTheirCost(t *testing.T) {
	t.Parallel()
	provider := routertest.NewProvider(t, func(_ context.Context, r received) script {
		if r.Path == chatPath {
			return script{Text: "Hi"}
		}
		return script{Status: http.StatusOK, JSON: `{"type":"message","content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5,
			"iterations":[{"type":"compaction","input_tokens":90,"output_tokens":45},{"type":"message","input_tokens":10,"output_tokens":5}]}}`}
	})
	c := startGateway(t, provider.Entry("gpt", "openai", ""), provider.Entry("claude", "anthropic", ""))
	edit := func(model, kind string) object {
		return chat(model, "Hello", object{"max_tokens": 50, "context_management": object{"edits": []object{{"type": kind}}}})
	}
	assert.Equal(t, "Hi", c.json(http.StatusOK, c.do(http.MethodPost, messagesPath, edit("gpt", "clear_thinking_20251015"))).Get("content.0.text").Str)
	assert.Equal(t, "0.0007", c.do(http.MethodPost, messagesPath, edit("claude", "compact_20260112")).Header.Get("Lens-Cost-Usd"), "the summary is billed too")
}
