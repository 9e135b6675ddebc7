package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The scopes of OpenInference's packages go on with the library that each follows.
const (
	openInferencePython     = "openinference.instrumentation."
	openInferenceJavaScript = "@arizeai/openinference-instrumentation-"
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

		fieldInputTokens:      {"llm.token_count.prompt"},
		fieldOutputTokens:     {"llm.token_count.completion"},
		fieldTotalTokens:      {"llm.token_count.total"},
		fieldCacheRead:        {"llm.token_count.prompt_details.cache_read"},
		fieldCacheWrite:       {"llm.token_count.prompt_details.cache_write"},
		fieldReasoning:        {"llm.token_count.completion_details.reasoning"},
		fieldInputAudio:       {"llm.token_count.prompt_details.audio"},
		fieldOutputAudio:      {"llm.token_count.completion_details.audio"},
		fieldFirstTokenMillis: {"time_to_first_token_ms"},
		fieldCost:             {"llm.cost.total"},
		fieldInputCost:        {"llm.cost.prompt"},
		fieldOutputCost:       {"llm.cost.completion"},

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

// llamaIndex types every method of a model's class as a call.
var llamaIndex = dialect{
	scopes: []string{openInferencePython + "llama_index"},
	refine: func(v *view, r *otlp.Record) {
		method := r.Name[strings.LastIndexByte(r.Name, '.')+1:]
		if v.operation == OpModel && hasAnyPrefix(strings.TrimPrefix(method, "_"), []string{"prepare", "aprepare", "get_", "validate"}) {
			v.setOperation(OpOther)
		}
		if v.operation == OpRetrieval && strings.HasPrefix(method, "_") { // the inner half of one search
			v.setOperation(OpOther)
		}
		if strings.HasPrefix(v.value(fieldOutput).Str(), "StopEvent(") { // a workflow's last event, printed and cut short
			v.at[fieldOutput] = 0
		}
	},
}

// langChainJS has flattened messages without the tool calls of any provider but OpenAI, and the whole ones beside them.
var langChainJS = dialect{
	scopes: []string{openInferenceJavaScript + "langchain"},
	refine: func(v *view, _ *otlp.Record) {
		for messages, raw := range map[field]field{fieldPrompt: fieldInput, fieldCompletion: fieldOutput} {
			if text := v.value(raw).Str(); v.operation == OpModel && strings.Contains(text, `[[{"`) && strings.HasSuffix(text, "}") {
				v.listed[messages] = false
			}
		}
	},
}

// agentGraphs name an agent as a node of their graph.
var agentGraphs = dialect{
	scopes: []string{openInferencePython + "crewai", openInferencePython + "autogen_agentchat", openInferencePython + "openai_agents"},
	refine: func(v *view, _ *otlp.Record) {
		if v.operation == OpAgent {
			v.bindIfAbsent(fieldAgent, "graph.node.id")
		}
	},
}

// crewAI gives an agent's settings as its input, and has its task in its output. A crew's output has the only usage
// unless the model's client is traced too.
var crewAI = dialect{
	scopes: []string{openInferencePython + "crewai"},
	keys: keys{fieldOtherContent: {"crew_inputs", "crew_tasks", "crew_agents", "flow_inputs", "formatted_description",
		"formatted_expected_output", "task_description", "task_expected_output", "agent.goal", "agent.backstory"}},
	refine: func(v *view, _ *otlp.Record) {
		if v.operation == OpAgent && !v.bind(fieldInput, "formatted_description", "task_description") &&
			strings.Contains(v.value(fieldOutput).Str(), `"messages"`) {
			v.at[fieldInput] = v.at[fieldOutput]
		}
	},
	usage: func(v *view, u *usage) {
		if v.operation == OpOther {
			u.reply = v.value(fieldOutput).Str()
		}
	},
}

// readLangChainMetadata reads the JSON in which OpenInference and MLflow pass on a run's metadata.
func (id *Identity) readLangChainMetadata(v *view) {
	if !strings.HasSuffix(v.scope, "langchain") && !strings.HasPrefix(v.scope, "mlflow") {
		return
	}
	metadata := objectOf(parseJSON(v.attrs.Get("metadata").Str()))
	fill := func(name *string, members ...string) {
		if *name == "" {
			*name = FitID(metadata.get(members...).String())
		}
	}
	fill(&id.Session, "session_id", "conversation_id", "thread_id")
	fill(&id.User, "user_id")
	fill(&id.Agent, "lc_agent_name")
}
