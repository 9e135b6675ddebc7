package dialect

import "strings"

// genkit has a call's usage only in its reply, which the steps around the call repeat.
var genkit = dialect{
	name: "Genkit",
	operations: map[string]map[string]Operation{"genkit:metadata:subtype": {
		"model": OpModel, "tool": OpTool, "flow": OpAgent, "retriever": OpRetrieval, "embedder": OpEmbedding,
	}},
	keys: keys{
		fieldSession:      {"genkit:metadata:agent:sessionId"},
		fieldInput:        {"genkit:input"},
		fieldOutput:       {"genkit:output"},
		fieldOtherContent: {"genkit:init", "genkit:metadata:context", "genkit:metadata:interrupt", "genkit:metadata:resumed"},
	},
	usage: func(v *view, u *usage) {
		if !v.operation.IsCall() {
			return
		}
		name := v.attrs.Get("genkit:name").Str()
		if plugin, model, found := strings.Cut(name, "/"); found {
			u.provider, name = plugin, model
		}
		u.model = name
	},
}
