package dialect

import "strings"

// strands sends GenAI span events. On a tool span the tool message is the arguments, and the choice the result.
var strands = dialect{
	name:     "Strands",
	detached: true,
	marks:    []string{"gen_ai.event.start_time"},
	keys: keys{
		fieldStatus:       {"gen_ai.tool.status"},
		fieldOtherContent: {"system_prompt", "gen_ai.agent.system_prompt", "tool.result"},
	},
	usage: func(v *view, u *usage) {
		// Strands passes on the provider's counts, and names no provider. Bedrock's total holds the
		// cached tokens, which shows by itself that they are apart.
		u.noProvider = true
		model := strings.ToLower(v.text(fieldModel))
		if strings.HasPrefix(model, "claude") || strings.Contains(model, "anthropic.claude") && !strings.Contains(model, "bedrock/") {
			u.cacheApart = true
		}
	},
}
