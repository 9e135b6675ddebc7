package turn_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// workload is a turn in which each model call resends the history and then calls a tool.
func workload(openInference bool, calls, messageBytes int) []*stored {
	identity := attrs{"session.id", "s-0123456789abcdef", "user.id", "user-17"}
	resource := attrs{"service.name", "bench", "telemetry.sdk.language", "go"}
	history := []string{"system", strings.Repeat("Follow the \"policy\".\n", 300)}
	var spans []span
	for i := range calls {
		text := strings.Repeat(fmt.Sprintf("line %4d of a file.\n", i), messageBytes/21)
		history = append(history, "user", text, "assistant", "Let me look.")
		model := chat(900, 40).with("gen_ai.provider.name", "openai", "gen_ai.input.messages", messages(history...),
			"gen_ai.output.messages", messages("assistant", "Let me look."))
		call := tool("read", fmt.Sprint(i)).with("gen_ai.tool.call.id", "call_1", "gen_ai.tool.call.result", text)
		if openInference {
			model = flattened(history...).with("llm.provider", "openai", "llm.model_name", "m", "llm.output_messages.0.message.role", "assistant",
				"llm.output_messages.0.message.content", "Let me look.", "llm.token_count.prompt", 900, "llm.token_count.completion", 40)
			call = attrs{"openinference.span.kind", "TOOL", "tool.name", "read", "input.value", fmt.Sprint(i), "output.value", text}
		}
		spans = append(spans, span{id: 2*i + 2, parent: 1, attrs: model.with(identity...), resource: resource},
			span{id: 2*i + 3, parent: 1, attrs: call.with(identity...), resource: resource})
	}
	return records(append(spans, span{id: 1, attrs: agent.with("gen_ai.agent.id", "bench").with(identity...), resource: resource})...)
}

// eachWorkload runs a benchmark on a small turn and on one with 2.6 MB of prompts, in both dialects.
func eachWorkload(b *testing.B, prepare func([]*stored) func()) {
	for _, name := range []string{"genai", "openinference"} {
		for _, size := range []struct{ calls, messageBytes int }{{2, 400}, {40, 2500}} {
			b.Run(fmt.Sprintf("%s/%d calls", name, size.calls), func(b *testing.B) {
				all := workload(name != "genai", size.calls, size.messageBytes)
				run := prepare(all)
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(all)), "ns/span")
			})
		}
	}
}

func BenchmarkExtract(b *testing.B) {
	eachWorkload(b, func(all []*stored) func() {
		return func() {
			for _, r := range all {
				dialect.Extract(r.Record)
			}
		}
	})
}

func BenchmarkTally(b *testing.B) {
	eachWorkload(b, func(all []*stored) func() {
		facts := make([]dialect.Facts, len(all))
		for i, r := range all {
			facts[i] = dialect.Extract(r.Record)
		}
		return func() {
			var tally turn.Tally
			for i, r := range all {
				tally.Add(r.id, &facts[i], r)
			}
			if _, _, err := tally.Summary(traceID); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkAssemble(b *testing.B) {
	eachWorkload(b, func(all []*stored) func() {
		given := asStored(all)
		return func() {
			if _, err := turn.Assemble(traceID, given); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkInferUse has ten results that reach no prompt fetched before each model call, so that
// the search never ends early.
func BenchmarkInferUse(b *testing.B) {
	all := workload(false, 40, 2500)
	for i := range 40 {
		var documents []any
		for j := range 10 {
			documents = append(documents, fmt.Sprint(i, j, ferry, j, i))
		}
		all = append(all, span{id: 1000 + i, parent: 1, start: int64(20*i + 19), attrs: retrieval(documents...)}.record())
	}
	given := asStored(all)
	for b.Loop() {
		if _, err := turn.Assemble(traceID, given); err != nil {
			b.Fatal(err)
		}
	}
}
