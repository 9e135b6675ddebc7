package dialect

var openLIT = dialect{
	name:   "OpenLIT",
	scopes: []string{"@openlit/"},
	marks:  []string{"openlit.agent.version_hash"},
	keys: keys{
		fieldArguments:    {"gen_ai.tool.args"},
		fieldOtherContent: {"gen_ai.content.reasoning", "gen_ai.content.prompt", "gen_ai.content.completion", "gen_ai.content.revised_prompt"},
	},
}
