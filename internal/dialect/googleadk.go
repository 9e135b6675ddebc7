package dialect

import "cmp"

const adkResponseKey = "gcp.vertex.agent.llm_response"

var googleADK = dialect{
	name:      "Google ADK",
	marks:     []string{"gcp.vertex.agent.invocation_id"},
	spanNames: map[string]Operation{"call_llm": OpModel},
	keys: keys{
		fieldSession:      {"gcp.vertex.agent.session_id"},
		fieldReasoning:    {"gen_ai.usage.experimental.reasoning_tokens"},
		fieldPrompt:       {"gcp.vertex.agent.llm_request"},
		fieldCompletion:   {adkResponseKey},
		fieldArguments:    {"gcp.vertex.agent.tool_call_args"},
		fieldResult:       {"gcp.vertex.agent.tool_response"},
		fieldOtherContent: {"gcp.vertex.agent.data"},
	},
	usage: func(v *view, u *usage) {
		// Older versions leave reasoning and the cache out of the attributes, but not out of the response.
		var reply usage
		reply.readJSON(parseJSON(v.attrs.Get(adkResponseKey).Str()).Get("usage_metadata"))
		switch {
		case reply.Tokens == Tokens{}:
		case u.Output == reply.Output || u.Tokens == Tokens{}:
			u.Tokens, u.total = reply.Tokens, cmp.Or(reply.total, reply.Input+reply.Output+reply.Reasoning)
		default:
			u.CacheRead, u.Reasoning = cmp.Or(u.CacheRead, reply.CacheRead), cmp.Or(u.Reasoning, reply.Reasoning)
		}
	},
}
