package dialect

// pydanticAI covers Logfire too.
var pydanticAI = dialect{
	name:      "Pydantic AI",
	scopes:    []string{"pydantic-ai"},
	spanNames: map[string]Operation{"agent run": OpAgent, "running tool": OpTool},
	keys: keys{
		fieldAgent:   {"agent_name"},
		fieldStandIn: {"logfire.span_type"},

		fieldInputTokens:    {"gen_ai.aggregated_usage.input_tokens"},
		fieldOutputTokens:   {"gen_ai.aggregated_usage.output_tokens"},
		fieldCacheRead:      {"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.details.cached_tokens"},
		fieldCacheWrite:     {"gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens"},
		fieldReasoning:      {"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens"},
		fieldInputAudio:     {"gen_ai.usage.details.input_audio_tokens", "gen_ai.usage.details.audio_prompt_tokens"},
		fieldInputImage:     {"gen_ai.usage.details.image_prompt_tokens"},
		fieldCacheReadAudio: {"gen_ai.usage.details.cache_audio_read_tokens"},
		fieldOutputAudio:    {"gen_ai.usage.details.output_audio_tokens", "gen_ai.usage.details.audio_candidates_tokens"},
		fieldOutputImage:    {"gen_ai.usage.details.image_candidates_tokens"},
		fieldWebSearches:    {"gen_ai.usage.details.web_search_requests"},
		fieldCost:           {"operation.cost"},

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
