package turn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/internal/model/turn"
)

func TestFindings(t *testing.T) {
	steps := func(all ...attrs) (spans []span) {
		for i, a := range all {
			spans = append(spans, span{id: i + 1, parent: 99, attrs: a})
		}
		return spans
	}
	same, failure := tool("t", "x"), attrs{"error.type", "Timeout"}
	cached := func(read int, pairs ...string) attrs {
		return chat(5000, 1).with("gen_ai.usage.cache_read.input_tokens", read, "gen_ai.input.messages", messages(pairs...))
	}
	warm := cached(4000, "system", "It is 10:00.", "user", "a")
	goesOn := []string{"system", "It is 10:00.", "user", "a", "assistant", "b"}
	reply := func(text string) attrs { return chat(1, 1).with("gen_ai.output.messages", text) }
	for name, c := range map[string]struct {
		spans  []span
		want   turn.Findings
		detail string
	}{
		"a third identical call": {steps(tool("t", "y"), same, same, same), turn.FindingRepeatedTool, "t was called 3 times"},
		"a loop of two calls":    {steps(same, tool("u", "x"), same, tool("u", "x"), same, tool("u", "x")), turn.FindingRepeatedTool, "u was called 3 times"},
		"a test after each edit": {spans: steps(same, tool("edit", "1"), same, tool("edit", "2"), same)},
		"a retry":                {spans: steps(same, same, tool("u", "x"))},
		"withheld arguments":     {spans: steps(tool("t", "[REDACTED]"), tool("t", "[REDACTED]"), tool("t", "[REDACTED]"))},
		"calls wrapped twice":    {spans: append(steps(same, same), span{id: 3, parent: 1, attrs: same}, span{id: 4, parent: 2, attrs: same})},

		"a finish reason":          {steps(chat(1, 1).with("gen_ai.response.finish_reasons", []any{"length"})), turn.FindingCutOff, "cut off"},
		"a finish reason as JSON":  {steps(chat(1, 1).with("gen_ai.response.finish_reasons", `["MAX_TOKENS"]`)), turn.FindingCutOff, "cut off"},
		"one in the reply":         {steps(reply(`[{"role": "assistant", "finish_reason": "length"}]`)), turn.FindingCutOff, "cut off"},
		"one in a flattened reply": {steps(attrs{"gen_ai.completion.0.role", "assistant", "gen_ai.completion.0.finish_reason", "length"}), turn.FindingCutOff, "cut off"},
		"a reply that quotes one":  {spans: steps(reply(messages("assistant", `"finish_reason":"length"`)))},

		"a tool that stays failed":        {steps(same, same.with(failure...), chat(1, 1)), turn.FindingUnrecoveredError, "t failed"},
		"a failed root":                   {[]span{{id: 1, failed: true}}, turn.FindingUnrecoveredError, "ended in error"},
		"a tool that is retried":          {spans: steps(same.with(failure...), same)},
		"arguments that a model corrects": {spans: steps(same.with(failure...), chat(1, 1), tool("t", "y"))},
		"another call that works":         {steps(chat(1, 1), same.with(failure...), tool("t", "y"), chat(1, 1)), turn.FindingUnrecoveredError, "t failed"},
		"the cause of a failed root":      {[]span{{id: 1, failed: true}, {id: 2, parent: 1, failed: true, name: "parse"}}, turn.FindingUnrecoveredError, "parse failed"},
		"a fallback model":                {spans: steps(operation("chat").with(failure...), chat(1, 1))},

		"unused context":              {steps(retrieval(ferry, lighthouse), prompt("user", "hi")), turn.FindingUnusedContext, "Nothing from notes"},
		"the best results kept":       {spans: steps(retrieval(ferry, lighthouse), prompt("user", ferry))},
		"a second search that serves": {spans: steps(retrieval(lighthouse), retrieval(ferry), prompt("user", ferry))},
		"used context":                {spans: steps(retrieval(ferry), prompt("user", ferry))},

		"a changed prefix":         {steps(warm, cached(0, "system", "It is 10:01.", "user", "a")), turn.FindingLostCache, "Message 1"},
		"changed tools":            {steps(warm, cached(0, goesOn...).with("gen_ai.tool.definitions", `[{"name":"t"}]`)), turn.FindingLostCache, "tool definitions"},
		"a cache that timed out":   {spans: steps(warm, cached(0, goesOn...))},
		"a change that kept it":    {spans: steps(warm, cached(4000, "system", "It is 10:00.", "user", "b"))},
		"another agent's own call": {spans: append(steps(warm), span{id: 2, parent: 98, attrs: cached(0, "user", "other")})},
	} {
		t.Run(name, func(t *testing.T) {
			got := assemble(t, c.spans...)
			assert.Equal(t, c.want, got.Findings)
			if c.want != 0 && assert.Len(t, got.Evidence, 1) {
				assert.Contains(t, got.Evidence[0].Detail, c.detail)
			}
		})
	}
}
