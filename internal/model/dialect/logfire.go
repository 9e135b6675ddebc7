package dialect

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// logfireAgents is Logfire's tracing of the OpenAI Agents SDK, which sends the SDK's own records under their plain names.
var logfireAgents = dialect{
	name:   "Logfire",
	scopes: []string{"logfire.openai_agents"},
	keys:   keys{fieldOtherContent: {"raw_input", "input"}},
	refine: func(v *view, r *otlp.Record) {
		switch template := cmp.Or(v.attrs.Get("logfire.msg_template").Str(), r.Name); {
		case strings.HasPrefix(template, "OpenAI Agents trace"):
			v.bindIfAbsent(fieldSession, "group_id")
		case strings.HasPrefix(template, "Agent run"):
			v.setOperation(OpAgent)
			v.bind(fieldAgent, "name")
		case strings.HasPrefix(template, "Function"):
			v.setOperation(OpTool)
			v.bind(fieldTool, "name")
			v.bind(fieldArguments, "input")
			v.bind(fieldResult, "output")
		case strings.HasPrefix(template, "Chat completion"):
			v.setOperation(OpModel)
			v.bind(fieldInput, "input") // its request_data has the reply too
			v.bind(fieldOutput, "output")
		case strings.HasPrefix(template, "Responses API"):
			v.setOperation(OpModel)
		}
	},
	usage: func(v *view, u *usage) {
		if v.operation != OpModel {
			*u = usage{}
		} else if u.reply = v.attrs.Get("response").Str(); u.reply == "" {
			u.complete(new(accountOf(parseJSON(v.attrs.Get("usage").Str()))))
		}
	},
}
