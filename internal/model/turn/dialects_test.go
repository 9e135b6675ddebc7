package turn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

func previews(t testing.TB, got *turn.Turn) []conversation.Text {
	gist, err := conversation.GistOf(got)
	require.NoError(t, err)
	return []conversation.Text{gist.Question, gist.Answer}
}

func TestLangSmithsTopRunIsTheRoot(t *testing.T) {
	const firstHalfOfTraceID = 1 << 56
	chain := attrs{"langsmith.span.kind", "chain"}
	top := span{id: 1, parent: firstHalfOfTraceID, scope: "langsmith", failed: true,
		attrs: chain.with("gen_ai.prompt", []byte(`{"question":"Où?"}`), "gen_ai.completion", []byte(`{"answer":"Ici"}`))}
	node := span{id: 2, parent: 1, scope: "langsmith", attrs: chain.with("langsmith.metadata.langgraph_node", "agent")}
	got := assemble(t, top, node)
	assert.Equal(t, turn.OutcomeFailed, got.Outcome)
	assert.Equal(t, []conversation.Text{{Text: "Où?"}, {Text: "Ici"}}, previews(t, got))

	top.parent = 77
	assert.Equal(t, spanID(1), assemble(t, top, node).Root.ID)
	assert.Nil(t, assemble(t, node).Root)
}

func TestBytesAreReadAsText(t *testing.T) {
	got := assemble(t, span{id: 1, attrs: chat(1, 1).with("gen_ai.prompt", []byte{0xff}, "gen_ai.completion", []byte(`{"content":"Hé","finish_reason":"length"}`))})
	assert.Equal(t, []conversation.Text{{Text: "/w=="}, {Text: "Hé"}}, previews(t, got))
	assert.True(t, got.Root.CutOff)
}

func TestPydanticAIsListedEvents(t *testing.T) {
	call := span{id: 1, attrs: chat(40, 4).with("events", `[{"content": "Capital?", "role": "user", "event.name": "gen_ai.user.message"},
		{"index": 0, "message": {"role": "assistant", "content": "Paris"}, "event.name": "gen_ai.choice"}]`)}
	assert.Equal(t, []conversation.Text{{Text: "Capital?"}, {Text: "Paris"}}, previews(t, assemble(t, call)))

	expired := assembleRecords(t, traceID, withoutContent(t, dialect.MarkerExpired, call.record()))
	assert.Equal(t, []conversation.Text{{Availability: dialect.Expired}, {Availability: dialect.Expired}}, previews(t, expired))
}

func TestOpenLLMetrysNestedResponsesInput(t *testing.T) {
	const input = `[{"role":"user","content":"Capital?"}]`
	call := span{id: 1, attrs: chat(40, 4).with("gen_ai.input.messages", messages("user", input))}
	assert.Equal(t, input, previews(t, assemble(t, call))[0].Text)

	call.scope = "@traceloop/instrumentation-openai"
	assert.Equal(t, "Capital?", previews(t, assemble(t, call))[0].Text)
}

func TestGenkitsReplyCanBeCutOff(t *testing.T) {
	call := span{id: 1, attrs: attrs{"genkit:metadata:subtype", "model", "genkit:output", `{"finishReason":"length"}`}}
	assert.True(t, assemble(t, call).Root.CutOff)
}
