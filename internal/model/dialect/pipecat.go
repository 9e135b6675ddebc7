package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

const pipecatScope = "pipecat"

var pipecat = dialect{
	name:   "Pipecat",
	scopes: []string{pipecatScope},
	keys:   keys{fieldOtherContent: {"transcript", "text_output"}},
	refine: func(v *view, r *otlp.Record) {
		v.bindIfAbsent(fieldSession, "conversation.id")
		switch {
		case r.Name == "conversation":
			v.setOperation(OpAgent)
		case r.Name == "stt":
			v.bind(fieldPrompt, "transcript")
		case v.operation == OpModel, v.has(fieldInputTokens): // a speech-to-speech model names its own operations
			v.setOperation(OpModel)
			v.bind(fieldPrompt, "input")
			v.bind(fieldCompletion, "output", "text_output")
			v.bind(fieldToolDefinitions, "tools")
			v.bind(fieldFirstTokenSeconds, "metrics.ttfb")
		}
	},
}
