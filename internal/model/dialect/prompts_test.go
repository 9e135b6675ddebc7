package dialect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

func promptContent(prompt string) *dialect.Content {
	return dialect.Open(&otlp.Record{Signal: otlp.Traces, Attrs: otlp.Attrs{{Key: "gen_ai.input.messages", Value: otlp.StringValue(prompt)}}})
}

func TestSkippingAResentStartChangesNoMessage(t *testing.T) {
	items := []string{
		`{"role":"user","content":"` + strings.Repeat(`long\n`, 200) + `"}`, `{"role":"assistant","content":"a"}`, `{"role":"assistant","content":"ab"}`,
		`{"type":"text","text":"loose"}`, `{"type":"function_call","call_id":"1","name":"f"}`, `["user","pair"]`, `12`, `123`, `{"message":{"role":"user","content":"inner"}}`,
	}
	rapid.Check(t, func(t *rapid.T) {
		var reader dialect.PromptReader
		var histories [2][]string
		form := rapid.SampledFrom([]string{"[%s]", "[ %s ]", `{"system":"s","messages":[%s],"tools":[]}`, `{"messages":[[%s]]}`}).Draw(t, "form")
		separator := rapid.SampledFrom([]string{",", " ,\n"}).Draw(t, "separator")
		for range rapid.IntRange(2, 8).Draw(t, "prompts") {
			history := &histories[rapid.IntRange(0, 1).Draw(t, "dialogue")]
			*history = append((*history)[:max(0, len(*history)-rapid.IntRange(0, 2).Draw(t, "dropped"))],
				rapid.SliceOfN(rapid.SampledFrom(items), 1, 4).Draw(t, "added")...)
			prompt := fmt.Sprintf(form, strings.Join(*history, separator))
			prompt = prompt[:max(1, len(prompt)-rapid.SampledFrom([]int{0, 0, 0, 1, 3, 7}).Draw(t, "cut"))]
			got, _ := reader.Prompt(promptContent(prompt))
			require.Equal(t, brief(promptContent(prompt).Prompt()), brief(got))
		}
	})
}

func TestAResentHistoryIsNotParsedAgain(t *testing.T) {
	const messages = 1000
	history := strings.Repeat(`{"role":"user","content":"Say \"hi\""},`, messages)
	var reader dialect.PromptReader
	reader.Prompt(promptContent("[" + history + `{"role":"user","content":"one"}]`))
	next := promptContent("[" + history + `{"role":"user","content":"two"}]`)
	require.Less(t, testing.AllocsPerRun(3, func() { reader.Prompt(next) }), float64(messages/20))
}
