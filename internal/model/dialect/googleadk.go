package dialect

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
		u.reply, u.reasoningApart = v.attrs.Get(adkResponseKey).Text(), v.key(fieldReasoning) == adkReasoningKey
		if u.provider == "gcp.vertex.agent" { // its own name
			u.provider = ""
		}
	},
}
