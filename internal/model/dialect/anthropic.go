package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

// anthropicClient sends GenAI for its calls, and a span for each of its other requests too.
var anthropicClient = dialect{
	scopes: []string{"com.anthropic.sdk"},
	keys: keys{
		fieldTier:          {"anthropic.response.service_tier"},
		fieldRequestedTier: {"anthropic.request.service_tier"},
		fieldCacheWrite1h:  {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens"},
		fieldOtherContent:  {"anthropic.tool_result.content"},
	},
	refine: func(v *view, _ *otlp.Record) {
		if !v.declared { // counting tokens names a model, but calls none
			v.setOperation(OpOther)
		}
	},
}
