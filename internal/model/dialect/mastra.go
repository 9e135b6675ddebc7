package dialect

// mastra has its completions only on the steps around a model call.
var mastra = dialect{
	name:     "Mastra",
	detached: true,
	marks:    []string{"mastra.span.type"},
	keys: keys{
		fieldSession:        {"mastra.metadata.threadId", "mastra.metadata.sessionId"},
		fieldUser:           {"mastra.metadata.userId", "mastra.metadata.resourceId"},
		fieldFirstTokenTime: {"mastra.completion_start_time"},
		fieldPrompt:         {"mastra.agent_run.input"},
		fieldCompletion:     {"mastra.agent_run.output", "mastra.model_generation.output", "mastra.model_step.output"},
		fieldOtherContent:   {"mastra.agent_run.instructions", "mastra.agent_run.prompt"},
		fieldInput:          {"mastra.workflow_run.input", "mastra.tool_call.input", "mastra.mcp_tool_call.input"},
		fieldOutput:         {"mastra.workflow_run.output", "mastra.tool_call.output", "mastra.mcp_tool_call.output"},
	},
}
