package dialect

const (
	mlflowUsageKey = "mlflow.chat.tokenUsage"
	mlflowCostKey  = "mlflow.llm.cost"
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
			u.readJSON(sent)
		}
		u.readCost(parseJSON(v.attrs.Get(mlflowCostKey).Text()).Get("total_cost"))
	},
}
