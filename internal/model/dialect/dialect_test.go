package dialect

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A second rule for a key would silently replace the first.
func TestEachKeyHasOneRule(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range dialects {
		for _, key := range slices.Concat(append(slices.Collect(maps.Values(d.keys)), d.marks, slices.Collect(maps.Keys(d.operations)))...) {
			assert.False(t, seen[key], key)
			seen[key] = true
		}
	}
	assert.LessOrEqual(t, len(dialects), 32, "view.seen has a bit for each")
}

func TestIsContent(t *testing.T) {
	for _, key := range []string{
		"traceloop.prompt.template_variables.q", "traceloop.prompt.template", "gen_ai.agent.instructions", "new_context",
		"response.model_output", "full_command", "system_prompt_preview", "mcp.request.argument.path", "gen_ai.tool.result",
		"events", "llm.invocation_parameters", "mastra.agent_run.instructions",
	} {
		assert.True(t, IsContent(key), key)
	}
	for _, key := range []string{"traceloop.prompt.key", "gen_ai.agent.name", "gen_ai.prompt.name", "retrieval.documents.0.document.id"} {
		assert.False(t, IsContent(key), key)
	}
}
