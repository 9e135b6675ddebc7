package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

const springKindKey = "spring.ai.kind"

var springAI = dialect{
	name:       "Spring AI",
	operations: map[string]map[string]Operation{springKindKey: {"chat_client": OpAgent, "tool_call": OpTool}},
	keys: keys{
		fieldSession:         {"spring.ai.chat.client.conversation.id"},
		fieldTool:            {"spring.ai.tool.definition.name"},
		fieldToolCallID:      {"spring.ai.tool.call.id"},
		fieldToolDescription: {"spring.ai.tool.definition.description"},
		fieldArguments:       {"spring.ai.tool.call.arguments"},
		fieldResult:          {"spring.ai.tool.call.result"},
		fieldQuery:           {"db.vector.query.content"},
		fieldDocuments:       {"db.vector.query.response.documents"},
		fieldOtherContent:    {"spring.ai.tool.definition.schema", "db.vector.query.filter"},
	},
	refine: func(v *view, _ *otlp.Record) {
		if v.attrs.Get(springKindKey).Str() == "vector_store" && v.attrs.Get("db.operation.name").Str() == "query" {
			v.setOperation(OpRetrieval)
			v.bind(fieldSource, "db.collection.name", "db.system")
		}
	},
}
