package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

var claudeCode = codingAgent{
	name:    "Claude Code",
	session: "session.id", turn: "prompt.id",
	user: []string{"user.account_uuid", "user.account_id", "user.id"},
	steps: map[string]Operation{
		"user_prompt": OpAgent, "api_request": OpModel, "api_error": OpModel, "tool_result": OpTool, "assistant_response": OpOther,
	},
	provider: "anthropic",
	prompt:   "prompt", completion: "response", tool: "tool_name", arguments: []string{"tool_input", "tool_parameters"}, callID: "tool_use_id",
	usage: claudeCodeUsage, responseID: claudeCodeRequestKey,
}

func claudeCodeUsage(attrs otlp.Attrs) (u usage) {
	u.Tokens = Tokens{
		Input: count(attrs.Get("input_tokens")), Output: count(attrs.Get("output_tokens")),
		CacheRead: count(attrs.Get("cache_read_tokens")), CacheWrite: count(attrs.Get("cache_creation_tokens")),
	}
	u.cacheApart, u.tier = true, strings.TrimPrefix(attrs.Get("speed").Str(), "normal")
	u.usd, u.hasCost = attrs.Get("cost_usd").Float()
	return u
}

const (
	claudeCodeRequestKey = "request_id"
	claudeCodePrefix     = "claude_code."
	claudeCodeScope      = "com.anthropic.claude_code"
)

// isClaudeCode looks past the body, which holds the event's full name, since content can expire.
func isClaudeCode(r *otlp.Record, event string) bool {
	if _, isStep := claudeCode.steps[event]; isStep && !r.Attrs.Get(claudeCode.turn).IsEmpty() {
		return true
	}
	return strings.HasPrefix(r.Body.Str(), claudeCodePrefix) ||
		r.Origin != nil && (strings.HasPrefix(r.Origin.ScopeName, claudeCodeScope) || r.Origin.Resource.Get("service.name").Str() == "claude-code")
}

// claudeCodeSpans are optional, and in other turns than the log events. A model call that both have is matched
// as any in two traces is. Tool calls cannot be, so only the events count them.
var claudeCodeSpans = dialect{
	name:     claudeCode.name,
	scopes:   []string{claudeCodeScope},
	detached: true,
	spanNames: map[string]Operation{
		claudeCodePrefix + "interaction": OpAgent, claudeCodePrefix + "llm_request": OpModel, claudeCodePrefix + "tool": opMislabelled,
	},
	refine: func(v *view, _ *otlp.Record) {
		if v.operation == OpModel {
			v.bind(fieldModel, "model")
			v.bind(fieldResponseID, claudeCodeRequestKey)
			v.bind(fieldFirstTokenMillis, firstTokenMillisKey)
		}
	},
	usage: func(v *view, u *usage) {
		model := u.model
		if *u = (usage{}); v.operation == OpModel {
			*u = claudeCodeUsage(v.attrs)
			u.model, u.provider = model, claudeCode.provider
		}
	},
}
