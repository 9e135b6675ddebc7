package dialect

import "cmp"

const (
	adkResponseKey  = "gcp.vertex.agent.llm_response"
	adkReasoningKey = "gen_ai.usage.experimental.reasoning_tokens"
)

var googleADK = dialect{
	name:      "Google ADK",
	marks:     []string{"gcp.vertex.agent.invocation_id"},
	spanNames: map[string]Operation{"call_llm": OpModel, "execute_tool (merged)": opMislabelled},
	keys: keys{
		fieldSession:      {"gcp.vertex.agent.session_id"},
		fieldReasoning:    {adkReasoningKey},
		fieldPrompt:       {"gcp.vertex.agent.llm_request"},
		fieldCompletion:   {adkResponseKey},
		fieldArguments:    {"gcp.vertex.agent.tool_call_args"},
		fieldResult:       {"gcp.vertex.agent.tool_response"},
		fieldOtherContent: {"gcp.vertex.agent.data"},
	},
	usage: func(v *view, u *usage) {
		// Older versions leave reasoning out of the output. They have it under a key of their own, or,
		// like the cache, only in the response.
		var reply usage
		reply.readJSON(usageIn(v.attrs.Get(adkResponseKey).Text()).value)
		u.Input, u.Output = cmp.Or(u.Input, reply.Input), cmp.Or(u.Output, reply.Output)
		u.CacheRead, u.Reasoning = cmp.Or(u.CacheRead, reply.CacheRead), cmp.Or(u.Reasoning, reply.Reasoning)
		u.noProvider = v.text(fieldProvider) == "gcp.vertex.agent" // its own name
		if reply.Output != 0 {
			u.reasoningApart = u.Output == reply.Output && reply.total != reply.Input+reply.Output
		} else {
			u.reasoningApart = v.key(fieldReasoning) == adkReasoningKey
		}
	},
}
