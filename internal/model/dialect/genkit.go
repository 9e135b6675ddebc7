package dialect

import "strings"

const genkitOutputKey = "genkit:output"

// genkit has a call's usage only in its reply, which the steps around the call repeat.
var genkit = dialect{
	name: "Genkit",
	operations: map[string]map[string]Operation{"genkit:metadata:subtype": {
		"model": OpModel, "tool": OpTool, "flow": OpAgent,
	}},
	keys: keys{
		fieldSession:      {"genkit:metadata:agent:sessionId"},
		fieldInput:        {"genkit:input"},
		fieldOutput:       {genkitOutputKey},
		fieldOtherContent: {"genkit:init", "genkit:metadata:context", "genkit:metadata:interrupt", "genkit:metadata:resumed"},
	},
	usage: func(v *view, u *usage) {
		if v.operation != OpModel {
			return
		}
		u.readJSON(usageIn(v.attrs.Get(genkitOutputKey).Str()).value)
		name := v.attrs.Get("genkit:name").Str()
		if plugin, model, found := strings.Cut(name, "/"); found {
			u.provider, name = plugin, model
		}
		u.model = name
	},
}
