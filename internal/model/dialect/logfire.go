package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const logfireAgentsScope = "logfire.openai_agents"

// logfireAgents is Logfire's tracing of the OpenAI Agents SDK, which sends the SDK's own records under their plain names.
var logfireAgents = dialect{
	name:   "Logfire",
	scopes: []string{logfireAgentsScope},
	keys:   keys{fieldOtherContent: {"raw_input", "input"}},
	refine: func(v *view, r *otlp.Record) {
		switch {
		case strings.HasPrefix(r.Name, "OpenAI Agents trace"):
			v.bindIfAbsent(fieldSession, "group_id")
		case strings.HasPrefix(r.Name, "Agent run"):
			v.setOperation(OpAgent)
			v.bind(fieldAgent, "name")
		case strings.HasPrefix(r.Name, "Function"):
			v.setOperation(OpTool)
			v.bind(fieldTool, "name")
			v.bind(fieldArguments, "input")
			v.bind(fieldResult, "output")
		case strings.HasPrefix(r.Name, "Chat completion"):
			v.setOperation(OpModel)
			v.bind(fieldInput, "input") // its request_data has the reply too
			v.bind(fieldOutput, "output")
		case strings.HasPrefix(r.Name, "Responses API"):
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

// splitReply returns the prompt or the reply of a list of messages that ends with the reply.
func splitReply(messages []Message, reply bool) []Message {
	start := len(messages)
	for start > 0 && messages[start-1].Role == RoleAssistant {
		start--
	}
	if reply {
		return messages[start:]
	}
	return messages[:start]
}
