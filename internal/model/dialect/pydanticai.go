package dialect

// pydanticAI covers Logfire too.
var pydanticAI = dialect{
	name:      "Pydantic AI",
	scope:     "pydantic-ai",
	spanNames: map[string]Operation{"agent run": OpAgent, "running tool": OpTool},
	keys: keys{
		fieldAgent:   {"agent_name"},
		fieldStandIn: {"logfire.span_type"},

		fieldInputTokens:  {"gen_ai.aggregated_usage.input_tokens"},
		fieldOutputTokens: {"gen_ai.aggregated_usage.output_tokens"},
		fieldCacheRead:    {"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.details.cached_tokens"},
		fieldCacheWrite:   {"gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens"},
		fieldReasoning:    {"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens"},
		fieldCost:         {"operation.cost"},

		fieldPrompt:     {"pydantic_ai.all_messages", "all_messages_events"},
		fieldCompletion: {"final_result"},
		fieldArguments:  {"tool_arguments"},
		fieldResult:     {"tool_response"},
		fieldInput:      {"request_data"},
		fieldOutput:     {"response_data"},
		fieldEvents:     {"events"},
		fieldSettings:   {"model_request_parameters"},
	},
}

// listsEvents reports that a model call has its messages in one attribute, as older versions send them.
func (v *view) listsEvents() bool { return v.operation == OpModel && v.has(fieldEvents) }
