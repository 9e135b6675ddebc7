package dialect

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	langChainChunkEvent = "new_token"
	mlflowUsageKey      = "mlflow.chat.tokenUsage"
	mlflowCostKey       = "mlflow.llm.cost"
)

// mlflow encodes every value as JSON, names included.
var mlflow = dialect{
	name:     "MLflow",
	detached: true,
	marks:    []string{mlflowUsageKey, mlflowCostKey},
	operations: map[string]map[string]Operation{"mlflow.spanType": {
		"llm": OpModel, "chat_model": OpModel, "embedding": OpEmbedding, "tool": OpTool, "agent": OpAgent,
		"workflow": OpAgent, "retriever": OpRetrieval,
	}},
	keys: keys{
		fieldSession:         {"mlflow.trace.session"},
		fieldUser:            {"mlflow.trace.user"},
		fieldModel:           {"mlflow.llm.model"},
		fieldProvider:        {"mlflow.llm.provider"},
		fieldToolDefinitions: {"mlflow.chat.tools"},
		fieldInput:           {"mlflow.spanInputs"},
		fieldOutput:          {"mlflow.spanOutputs"},
		fieldOtherContent:    {"mlflow.chat.messages", "mlflow.chunk.value"},
	},
	usage: func(v *view, u *usage) {
		if sent := parseJSON(v.attrs.Get(mlflowUsageKey).Text()); sent.IsObject() {
			account := accountOf(sent)
			u.Tokens, u.total = account.Tokens, account.total
		}
		u.readCost(parseJSON(v.attrs.Get(mlflowCostKey).Text()).Get("total_cost"))
	},
}

// streamedReply joins the events in which MLflow has LangChain's chunks. Its output of a streamed call lacks
// what they said.
func streamedReply(r *otlp.Record) string {
	var text strings.Builder
	var calls []Part
	indexes := map[int64]int{}
	for _, event := range r.Events {
		if event.Name != langChainChunkEvent {
			continue
		}
		token := event.Attrs.Get("token").Str()
		if token != "" && Absence(token) != Available {
			return ""
		}
		text.WriteString(token)
		each(parseContainer(event.Attrs.Get("chunk").Str()).Get("kwargs.message.kwargs.tool_call_chunks"), func(value gjson.Result) {
			chunk := objectOf(value)
			at, known := indexes[chunk.get("index").Int()]
			if !known {
				at, indexes[chunk.get("index").Int()] = len(calls), len(calls)
				calls = append(calls, Part{Type: PartToolCall, ID: chunk.text("id"), Name: chunk.text("name")})
			}
			calls[at].Text += chunk.text("args")
		})
	}
	if parts := append(appendText(nil, text.String()), calls...); len(parts) > 0 {
		return renderMessages([]Message{{Role: RoleAssistant, Parts: parts}})
	}
	return ""
}
