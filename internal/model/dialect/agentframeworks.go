package dialect

// anyAgent sends GenAI, with keys of its own for replies and costs.
var anyAgent = dialect{
	name:  "any-agent",
	marks: []string{"any_agent.version"},
	keys: keys{
		fieldInputCost:  {"gen_ai.usage.input_cost"},
		fieldOutputCost: {"gen_ai.usage.output_cost"},
		fieldOutput:     {"gen_ai.output"},
	},
}

// semanticKernel is in its own keys where it is older than the conventions. Its successor, Microsoft
// Agent Framework, follows them.
var semanticKernel = dialect{
	name:   "Semantic Kernel",
	scopes: []string{"semantic_kernel", "Microsoft.SemanticKernel"},
	keys: keys{
		fieldInputTokens:  {"gen_ai.response.prompt_tokens"},
		fieldOutputTokens: {"gen_ai.response.completion_tokens"},
		fieldInput:        {"gen_ai.agent.invocation_input"},
		fieldOutput:       {"gen_ai.agent.invocation_output"},
	},
}
