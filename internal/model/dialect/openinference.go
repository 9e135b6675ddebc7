package dialect

import (
	"cmp"
	"strings"
)

var openInference = dialect{
	name: "OpenInference",
	operations: map[string]map[string]Operation{"openinference.span.kind": {
		"llm": OpModel, "embedding": OpEmbedding, "tool": OpTool, "agent": OpAgent, "retriever": OpRetrieval,
		// Spelled as they are sent too, which saves lowering the commonest.
		"LLM": OpModel, "TOOL": OpTool, "AGENT": OpAgent, "CHAIN": OpOther,
	}},
	keys: keys{
		fieldAgent:           {"agent.name"},
		fieldModel:           {"llm.model_name", "embedding.model_name"},
		fieldProvider:        {"llm.provider", "llm.system"},
		fieldFinish:          {"llm.finish_reason"},
		fieldTool:            {"tool.name"},
		fieldToolCallID:      {"tool.id", "tool_call.id"},
		fieldToolDescription: {"tool.description"},

		fieldInputTokens:  {"llm.token_count.prompt"},
		fieldOutputTokens: {"llm.token_count.completion"},
		fieldTotalTokens:  {"llm.token_count.total"},
		fieldCacheRead:    {"llm.token_count.prompt_details.cache_read"},
		fieldCacheWrite:   {"llm.token_count.prompt_details.cache_write"},
		fieldReasoning:    {"llm.token_count.completion_details.reasoning"},
		fieldCost:         {"llm.cost.total"},
		fieldInputCost:    {"llm.cost.prompt"},
		fieldOutputCost:   {"llm.cost.completion"},

		fieldInput:    {"input.value"},
		fieldOutput:   {"output.value"},
		fieldSettings: {"llm.invocation_parameters"},
		fieldOtherContent: {"llm.prompts", "llm.function_call", "llm.prompt_template.template",
			"llm.prompt_template.variables", "tool.parameters", "tool_call.function.arguments", "reranker.query"},
	},
	lists: map[string]field{
		"llm.input_messages": fieldPrompt, "llm.output_messages": fieldCompletion, "llm.tools": fieldToolDefinitions,
		"retrieval.documents": fieldDocuments,
		"llm.prompts":         fieldOtherContent, "llm.choices": fieldOtherContent, "embedding.embeddings": fieldOtherContent,
		"reranker.input_documents": fieldOtherContent, "reranker.output_documents": fieldOtherContent,
		"evaluations": fieldScore, "annotations": fieldScore, "trace.evaluations": fieldScore, "trace.annotations": fieldScore,
		"session.evaluations": fieldScore, "session.annotations": fieldScore,
	},
}

// readLangChainMetadata takes the user and the agent from the JSON in which OpenInference passes on a run's metadata.
func (id *Identity) readLangChainMetadata(v *view) {
	if !strings.HasSuffix(v.scope, "langchain") {
		return
	}
	metadata := parseJSON(v.attrs.Get("metadata").Str())
	id.User = cmp.Or(id.User, FitID(metadata.Get("user_id").String()))
	id.Agent = cmp.Or(id.Agent, FitID(metadata.Get("lc_agent_name").Str))
}
