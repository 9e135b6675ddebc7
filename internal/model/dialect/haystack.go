package dialect

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const haystackTypeKey = "haystack.component.type"

// haystack is its own tracer. A component's class says what it does, and a model's usage is only in its reply.
var haystack = dialect{
	name:      "Haystack",
	marks:     []string{haystackTypeKey},
	spanNames: map[string]Operation{"haystack.pipeline.run": OpAgent, "haystack.async_pipeline.run": OpAgent, "haystack.agent.run": OpAgent},
	keys: keys{
		fieldInput:  {"haystack.component.input"},
		fieldOutput: {"haystack.component.output"},
		fieldOtherContent: {"haystack.pipeline.input_data", "haystack.pipeline.output_data", "haystack.agent.input",
			"haystack.agent.output", "haystack.agent.tools"},
	},
	refine: func(v *view, _ *otlp.Record) {
		switch class := v.attrs.Get(haystackTypeKey).Str(); {
		case strings.HasSuffix(class, "Generator"):
			v.setOperation(OpModel)
		case strings.HasSuffix(class, "Embedder"):
			v.setOperation(OpEmbedding)
		case strings.HasSuffix(class, "Retriever"):
			v.setOperation(OpRetrieval)
			v.bind(fieldSource, "haystack.component.name")
		}
	},
	usage: func(_ *view, u *usage) { u.model = cmp.Or(u.model, memberText(u.reply, `"model"`)) },
}
