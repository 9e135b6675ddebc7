package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

const (
	operationKey        = "gen_ai.operation.name"
	serverFirstTokenKey = "gen_ai.server.time_to_first_token"
)

// genAI is OpenTelemetry's conventions, current and former, with the spellings that libraries add.
var genAI = dialect{
	name: "OpenTelemetry GenAI",
	operations: map[string]map[string]Operation{operationKey: {
		"chat": OpModel, "text_completion": OpModel, "generate_content": OpModel, "embeddings": OpEmbedding,
		"retrieval": OpRetrieval, "search_memory": OpRetrieval, "execute_tool": OpTool, "invoke_agent": OpAgent, "invoke_workflow": OpAgent,
		// Other libraries' names for these.
		"completion": OpModel, "responses": OpModel, "call_llm": OpModel, "chat.completions": OpModel, "chat.streaming_completions": OpModel,
		"text.completions": OpModel, "text.streaming_completions": OpModel, "text_completions": OpModel,
		"embedding": OpEmbedding, "retrieve": OpRetrieval, "vector_db_retrieve": OpRetrieval,
	}},
	keys: keys{
		fieldSession:         {"gen_ai.conversation.id"},
		fieldAgent:           {"gen_ai.agent.name", "gen_ai.agent.id"},
		fieldModel:           {"gen_ai.response.model"},
		fieldRequestedModel:  {"gen_ai.request.model"},
		fieldTier:            {"openai.response.service_tier", "gen_ai.openai.response.service_tier", "gen_ai.response.service_tier"},
		fieldRequestedTier:   {"openai.request.service_tier", "gen_ai.openai.request.service_tier", "gen_ai.request.service_tier"},
		fieldProvider:        {"gen_ai.provider.name", "gen_ai.system"},
		fieldResponseID:      {"gen_ai.response.id"},
		fieldFinish:          {"gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason", "anthropic.message.stop_reason"},
		fieldTool:            {"gen_ai.tool.name"},
		fieldToolCallID:      {"gen_ai.tool.call.id"},
		fieldToolDescription: {"gen_ai.tool.description"},
		fieldSource:          {"gen_ai.data_source.id", "gen_ai.memory.store.id"},
		fieldScore:           {evaluationName},

		fieldInputTokens:  {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"},
		fieldOutputTokens: {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"},
		fieldTotalTokens:  {"gen_ai.usage.total_tokens"},
		fieldCacheRead: {"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read_tokens",
			"gen_ai.usage.input_tokens.cached", "gen_ai.usage.cached_tokens", "gen_ai.usage.cached_input_tokens"},
		fieldCacheWrite: {"gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
			"gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens", "gen_ai.usage.cache_write_tokens",
			"gen_ai.usage.input_tokens.cache_write"},
		fieldReasoning:      {"gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning"},
		fieldCacheReadAudio: {"gen_ai.usage.audio.cache_read.input_tokens"},
		fieldInputAudio:     {"gen_ai.usage.audio.input_tokens"},
		fieldInputImage:     {"gen_ai.usage.image.input_tokens"},
		fieldOutputAudio:    {"gen_ai.usage.audio.output_tokens"},
		fieldOutputImage:    {"gen_ai.usage.image.output_tokens"},
		fieldFirstTokenSeconds: {"gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk",
			serverFirstTokenKey, "gen_ai.latency.time_to_first_token"},
		fieldCost: {"gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost"},

		fieldPrompt:          {"gen_ai.input.messages", "gen_ai.request.messages"},
		fieldSystem:          {"gen_ai.system_instructions"},
		fieldCompletion:      {"gen_ai.output.messages", "gen_ai.response.text"},
		fieldToolDefinitions: {"gen_ai.tool.definitions"},
		fieldArguments:       {"gen_ai.tool.call.arguments"},
		fieldResult:          {"gen_ai.tool.call.result"},
		fieldQuery:           {"gen_ai.retrieval.query.text", "gen_ai.memory.query.text"},
		fieldDocuments:       {"gen_ai.retrieval.documents", "gen_ai.memory.records"},
		fieldInput:           {"gen_ai.prompt"},
		fieldOutput:          {"gen_ai.completion"},
		fieldOtherContent: {evaluationExplanation, "gen_ai.event.content", "gen_ai.agent.instructions", "gen_ai.request.instructions",
			"gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.choice", "gen_ai.request.available_tools",
			"gen_ai.response.tool_calls", "gen_ai.tool.arguments", "gen_ai.tool.result"},
	},
	lists: map[string]field{"gen_ai.prompt": fieldPrompt, "gen_ai.completion": fieldCompletion},
}

// common holds keys that show no dialect.
var common = dialect{
	keys: keys{
		fieldSession:   {"session.id"},
		fieldUser:      {"user.id", "enduser.id"},
		fieldHost:      {"server.address"},
		fieldRegion:    {"cloud.region"},
		fieldErrorType: {"error.type"},
		fieldGuest:     {GuestKey},
		// The attributes of message events, and of coding agents' events.
		fieldOtherContent: {"content", "message", "tool_calls", "prompt", "response", "arguments", "output", "tool_input",
			"tool_parameters", "tool_output", "user_prompt", "body",
			// Those of Claude Code's spans, which a processor may have moved to another scope.
			"new_context", "response.model_output", "response.thinking_output", "full_command", "bash_command", "diff",
			"system_prompt_preview", "user_system_prompt", "system_reminders"},
	},
}

// GuestKey is true on a span that joined another's turn, and so is never its root.
const GuestKey = "lenscol.guest"

// In the former conventions each message is a span event or a log record, whose name gives its role.
const (
	choiceEvent      = "gen_ai.choice"
	toolMessageEvent = "gen_ai.tool.message"
)

var messageEvents = map[string]string{
	"gen_ai.system.message": RoleSystem, "gen_ai.developer.message": RoleSystem, "gen_ai.user.message": RoleUser,
	"gen_ai.assistant.message": RoleAssistant, toolMessageEvent: RoleTool,
}

func logEventName(r *otlp.Record) string {
	if name := r.Attrs.Get("event.name").Str(); name != "" {
		return name
	}
	return r.Name
}
