package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

const codexPrefix = "codex."

// codex names no turn, so its events form a stream.
var codex = codingAgent{
	name:    "Codex CLI",
	session: "conversation.id",
	user:    []string{"user.account_id", "user.email"},
	steps: map[string]Operation{
		"user_prompt": OpAgent, "sse_event": OpModel, "websocket_event": OpModel, "api_request": OpModel, "tool_result": OpTool,
		"agent_response": OpOther,
	},
	prompt: "prompt", completion: "response", tool: "tool_name", arguments: []string{"arguments"}, result: "output", callID: "call_id",
	usage: func(attrs otlp.Attrs) usage {
		return usage{Tokens: Tokens{
			Input: count(attrs.Get("input_token_count")), Output: count(attrs.Get("output_token_count")),
			CacheRead: count(attrs.Get("cached_token_count")), CacheWrite: count(attrs.Get("cache_write_token_count")),
			Reasoning: count(attrs.Get("reasoning_token_count")),
		}, tier: attrs.Get("service_tier").Str()}
	},
}
