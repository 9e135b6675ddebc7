package dialect

import "github.com/lenscol/lenscol/internal/ingest/otlp"

// strands sends GenAI span events. On a tool span the tool message is the arguments, and the choice the result.
var strands = dialect{
	name:     "Strands",
	detached: true,
	marks:    []string{"gen_ai.event.start_time"},
	keys: keys{
		fieldStatus:       {"gen_ai.tool.status"},
		fieldOtherContent: {"system_prompt", "gen_ai.agent.system_prompt", "tool.result"},
	},
	refine: func(v *view, _ *otlp.Record) {
		if v.bind(fieldFirstTokenMillis, serverFirstTokenKey) {
			v.at[fieldFirstTokenSeconds] = 0
		}
	},
	// It gives the service's name as the provider.
	usage: func(_ *view, u *usage) { u.asProvider, u.provider = true, "" },
}
