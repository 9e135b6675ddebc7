package dialect

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// liteLLMCalls are its names for the kinds of call, which it gives as the operation and as the request's type.
var liteLLMCalls = map[string]Operation{
	"completion": OpModel, "acompletion": OpModel, "text_completion": OpModel, "atext_completion": OpModel,
	"responses": OpModel, "aresponses": OpModel, "anthropic_messages": OpModel,
	"generate_content": OpModel, "agenerate_content": OpModel, "generate_content_stream": OpModel, "agenerate_content_stream": OpModel,
	"embedding": OpEmbedding, "aembedding": OpEmbedding,
}

// liteLLM has callbacks that write GenAI's, OpenInference's or Langfuse's keys. Each has the cache only in its metadata.
var liteLLM = dialect{
	name:     "LiteLLM",
	scopes:   []string{"litellm"},
	marks:    []string{"metadata.usage_object", "litellm.call_id"},
	detached: true,
	keys: keys{
		fieldUser:       {"litellm.end_user.id", "metadata.user_api_key_end_user_id", "llm.user"},
		fieldResponseID: {"llm.response.id"},
		fieldCost:       {"litellm.cost.total"},
	},
	refine: func(v *view, _ *otlp.Record) {
		// Its OpenInference keys call any request that offers tools a tool, and leave out the tool calls.
		if operation, isCall := liteLLMCalls[v.attrs.Get(requestTypeKey).Str()]; isCall {
			v.setOperation(operation)
		}
		if v.bind(fieldInput, langfuseInputKey) {
			v.listed[fieldPrompt] = false
		}
		if v.bind(fieldOutput, langfuseOutputKey) {
			v.listed[fieldCompletion] = false
		}
		if v.has(fieldModel) && v.attrs.Get("gen_ai.request.model").IsEmpty() {
			v.bind(fieldRequestedModel, "llm.model_name")
			v.bind(fieldModel, "llm.response.model")
		}
		v.bind(fieldRequestedModel, "litellm.provider.model") // the request's own may be a proxy's alias
	},
	usage: func(v *view, u *usage) {
		if account := accountOf(parseJSON(pythonJSON(v.attrs.Get("metadata.usage_object").Str()))); account.Tokens != (Tokens{}) {
			u.complete(&account)
		}
		if metadata := v.attrs.Get("metadata").Str(); strings.Contains(metadata, `"usage_object"`) {
			u.reply = metadata
		}
		u.host = cmp.Or(u.host, memberText(v.attrs.Get("hidden_params").Str(), `"api_base"`))
		// It reports no cost for a model that it has no price for as a cost of nothing.
		u.hasCost = u.hasCost && u.usd != 0
	},
}
