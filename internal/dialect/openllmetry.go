package dialect

import "strings"

const traceloopJavaScript = "@traceloop/"

// openLLMetry is Traceloop's SDK. Its model calls use the GenAI keys.
var openLLMetry = dialect{
	name:  "OpenLLMetry",
	scope: traceloopJavaScript,
	marks: []string{"traceloop.workflow.name"},
	operations: map[string]map[string]Operation{
		"traceloop.span.kind": {"workflow": OpAgent, "agent": OpAgent, "tool": OpTool},
		"llm.request.type":    {"chat": OpModel, "completion": OpModel, "embedding": OpEmbedding},
	},
	keys: keys{
		fieldSession: {"traceloop.association.properties.session_id", "traceloop.association.properties.conversation_id",
			"traceloop.association.properties.thread_id", "traceloop.association.properties.chat_id"},
		fieldUser:        {"traceloop.association.properties.user_id"},
		fieldTool:        {"traceloop.entity.name"},
		fieldFinish:      {"llm.response.finish_reason", "llm.response.stop_reason"},
		fieldTotalTokens: {"llm.usage.total_tokens"},
		fieldReasoning:   {"llm.usage.reasoning_tokens"},
		fieldInput:       {"traceloop.entity.input"},
		fieldOutput:      {"traceloop.entity.output"},
		fieldOtherContent: {"db.query.result.document", "db.query.result.metadata", "db.query.result.entity",
			"db.query.result.vector", "db.query.embeddings.vector", "traceloop.prompt.template", "traceloop.prompt.template_variables", "mcp.response.value"},
	},
	lists: map[string]field{"llm.request.functions": fieldToolDefinitions},
	usage: func(v *view, u *usage) {
		// The Python library adds the cache counts itself. So does Anthropic's own client, whose spans
		// get Traceloop's keys too.
		if strings.HasPrefix(v.scope, traceloopJavaScript) && (countsCacheApart(v.text(fieldProvider)) || countsCacheApart(v.scope)) {
			u.cacheApart = true
		}
	},
}

// vectorResultEvent is one document that a vector store returned.
const vectorResultEvent = "db.query.result"
