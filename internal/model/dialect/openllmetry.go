package dialect

const (
	requestTypeKey      = "llm.request.type"
	traceloopJavaScript = "@traceloop/"
	traceloopLangChain  = traceloopJavaScript + "instrumentation-langchain"
	traceloopOpenAI     = traceloopJavaScript + "instrumentation-openai"
)

// openLLMetry is Traceloop's SDK. Its model calls use the GenAI keys.
var openLLMetry = dialect{
	name:   "OpenLLMetry",
	scopes: []string{traceloopJavaScript},
	marks:  []string{"traceloop.workflow.name"},
	operations: map[string]map[string]Operation{
		"traceloop.span.kind": {"workflow": OpAgent, "agent": OpAgent, "tool": OpTool},
		requestTypeKey:        {"chat": OpModel, "completion": OpModel, "embedding": OpEmbedding},
	},
	keys: keys{
		fieldSession: {"traceloop.association.properties.session_id", "traceloop.association.properties.conversation_id",
			"traceloop.association.properties.thread_id", "traceloop.association.properties.chat_id"},
		fieldUser:        {"traceloop.association.properties.user_id"},
		fieldHost:        {"gen_ai.openai.api_base", "openai.api_base"},
		fieldTool:        {"traceloop.entity.name"},
		fieldFinish:      {"llm.response.finish_reason", "llm.response.stop_reason"},
		fieldTotalTokens: {"llm.usage.total_tokens"},
		fieldReasoning:   {"llm.usage.reasoning_tokens"},
		fieldInput:       {"traceloop.entity.input"},
		fieldOutput:      {"traceloop.entity.output"},
		fieldOtherContent: {"gen_ai.task.input", "gen_ai.task.output", "db.query.result.document", "db.query.result.metadata", "db.query.result.entity",
			"db.query.result.vector", "db.query.embeddings.vector", "traceloop.prompt.template", "traceloop.prompt.template_variables", "mcp.response.value"},
	},
	lists: map[string]field{"llm.request.functions": fieldToolDefinitions},
}

// unnest reads what the JavaScript library sends as JSON in a message's text: the parts of LangChain's
// messages, and the whole input of OpenAI's Responses API.
func unnest(messages []Message) []Message {
	for i := range messages {
		if m := &messages[i]; len(m.Parts) == 1 && m.Parts[0].Type == PartText && m.Role != RoleUser {
			m.Parts = appendEmbedded(nil, m.Parts[0].Text)
		}
	}
	last := len(messages) - 1
	if last < 0 || last > 1 || messages[last].Role != RoleUser {
		return messages
	}
	text := messages[last].Text()
	if first := objectOf(parseContainer(text).Get("0")); roleOf(first) == "" && !first.get("call_id").Exists() {
		return messages
	}
	return append(messages[:last], ParseMessages(text, RoleUser)...)
}

// vectorResultEvent is one document that a vector store returned.
const vectorResultEvent = "db.query.result"
