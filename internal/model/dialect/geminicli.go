package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

const (
	geminiCLIPrefix   = "gemini_cli."
	geminiCLIResponse = "api_response"
)

// geminiCLI is for the events that it sends outside any trace.
var geminiCLI = codingAgent{
	name:    "Gemini CLI",
	session: "session.id", turn: "prompt_id",
	user:     []string{"user.email"},
	steps:    map[string]Operation{"user_prompt": OpAgent, geminiCLIResponse: OpModel, "api_error": OpModel, "tool_call": OpTool},
	provider: "gcp.gemini",
	prompt:   "prompt", tool: "function_name", arguments: []string{"function_args"},
	usage: geminiCLIUsage,
}

func geminiCLIUsage(attrs otlp.Attrs) usage {
	return usage{reasoningApart: true, Tokens: Tokens{
		Input: count(attrs.Get("input_token_count")) + count(attrs.Get("tool_token_count")), Output: count(attrs.Get("output_token_count")),
		CacheRead: count(attrs.Get("cached_content_token_count")), Reasoning: count(attrs.Get("thoughts_token_count")),
	}}
}

// geminiCLISpans has a call's cache and thoughts only in one of the log records about its span.
var geminiCLISpans = dialect{
	name:   geminiCLI.name,
	scopes: []string{"gemini-cli"},
	keys:   keys{fieldOtherContent: {"request_text", "response_text", "function_args"}},
	refine: func(v *view, _ *otlp.Record) {
		switch v.attrs.Get(operationKey).Str() {
		case "llm_call":
			v.setOperation(OpModel)
		case "tool_call":
			v.setOperation(OpTool)
			v.bindIfAbsent(fieldArguments, "gen_ai.input.messages")
			v.bindIfAbsent(fieldResult, "gen_ai.output.messages")
		case "user_prompt", "agent_call":
			v.setOperation(OpAgent)
		case "schedule_tool_calls": // its messages are the scheduler's state
			v.at[fieldPrompt], v.at[fieldCompletion] = 0, 0
		}
	},
	usage: func(v *view, u *usage) {
		switch event := v.attrs.Get("event.name").Str(); event {
		case "":
		case geminiCLIPrefix + geminiCLIResponse:
			*u = geminiCLIUsage(v.attrs)
			u.model, u.provider = v.attrs.Get("model").Str(), geminiCLI.provider
		default: // its GenAI event repeats that one, with less
			*u = usage{}
		}
	},
}
