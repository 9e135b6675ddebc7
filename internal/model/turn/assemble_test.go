package turn_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// flattened alternates roles and texts.
func flattened(pairs ...string) attrs {
	all := attrs{"openinference.span.kind", "LLM"}
	for i := 0; i < len(pairs); i += 2 {
		key := fmt.Sprintf("llm.input_messages.%d.message.", i/2)
		all = append(all, key+"role", pairs[i], key+"content", pairs[i+1])
	}
	return all
}

// Hashing and rendering both resume from earlier prompts, which here grow, shrink, change and take turns.
func TestEveryPromptHasItsOwnHash(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 2))
		histories := make([][]string, 1+seed%6)
		var spans []span
		var want []string
		for id := 1; id <= 40; id++ {
			history := &histories[random.IntN(len(histories))]
			if random.IntN(5) == 0 {
				*history = slices.Clone((*history)[:2*random.IntN(len(*history)/2+1)])
			}
			text := strings.Repeat(fmt.Sprint(id, "\n"), 1+random.IntN(900))
			if random.IntN(15) == 0 {
				text += dialect.MarkerMasked
			}
			*history = append(*history, "user", text)
			spans, want = append(spans, span{id: id, attrs: prompt(*history...)}), append(want, messages(*history...))
			if seed%2 == 0 {
				spans[id-1].attrs = flattened(*history...)
			}
		}
		all := records(spans...)
		got, err := turn.Assemble(traceID, asStored(all))
		require.NoError(t, err)
		for i, s := range got.Spans {
			require.Equal(t, []turn.Ref{{Kind: dialect.KindPrompt, Availability: dialect.AvailabilityOf(want[i]), Hash: hashOf(want[i]), Bytes: len(want[i])}}, s.Refs)
			require.Equal(t, 1, all[i].loads)
		}
	}
}

func TestTallyLoadsOnlyWhatItMust(t *testing.T) {
	all := records(span{id: 1, attrs: prompt("user", "a")}, span{id: 2, attrs: retrieval(ferry)},
		span{id: 3, attrs: prompt("user", "b")}, span{id: 4, attrs: tool("t", "x")}, span{id: 5, attrs: prompt("user", ferry)},
		span{id: 6, attrs: prompt("user", ferry)})
	var tally turn.Tally
	for _, r := range all {
		r.addTo(&tally)
		_, _, err := tally.Summary(traceID)
		require.NoError(t, err)
	}
	for i, loads := range []int{0, 1, 1, 0, 1, 0} {
		assert.Equal(t, loads, all[i].loads, "span %d", i+1)
	}
}

func TestLostContentCostsOnlyItself(t *testing.T) {
	for marker, want := range map[string]dialect.Availability{
		dialect.MarkerDamaged: dialect.Damaged, dialect.MarkerExpired: dialect.Expired, dialect.MarkerNotCaptured: dialect.NotCaptured,
	} {
		for _, a := range []attrs{chat(1, 1).with("gen_ai.input.messages", marker), flattened("user", marker).with(usage(1, 1)...)} {
			got := assemble(t, span{id: 1, attrs: a.with("gen_ai.output.messages", "still here")})
			assert.Equal(t, turn.Ref{Kind: dialect.KindPrompt, Availability: want}, got.Spans[0].Refs[0])
			assert.Equal(t, []string{"still here"}, readBodies(t, got)[dialect.KindCompletion])
			assert.EqualValues(t, 1, got.Tokens.Input)
			assert.Equal(t, conversation.Text{Availability: want}, previews(t, got)[0])
		}
	}
}

func TestBodyIsOnlyWhatTheTurnNames(t *testing.T) {
	all := records(span{id: 1, attrs: tool("t", "sent")})
	got := assembleRecords(t, traceID, all)
	body, err := got.Body(hashOf("other"))
	require.NoError(t, err)
	assert.Equal(t, dialect.Expired, body.Availability())

	all[0].Record = span{id: 1, attrs: tool("t", "altered")}.record().Record
	_, err = got.Body(hashOf("sent"))
	assert.ErrorIs(t, err, turn.ErrMismatch)
}

func TestADroppedHistoryIsReadFromTheRawRequest(t *testing.T) {
	request := `{"messages":[{"role":"user","content":"first"},{"role":"user","content":"second"}]}`
	got := assemble(t, span{id: 1, dropped: 2, attrs: flattened("user", "first").with("input.value", request)})
	assert.Equal(t, []string{request}, readBodies(t, got)[dialect.KindPrompt])
}

func TestPromptAndTools(t *testing.T) {
	for name, c := range map[string]struct{ dialect, system, tool string }{
		"sdk-vercel-ai-v5":         {"Vercel AI SDK", "town library", "search_catalogue"},
		"sdk-vercel-ai-v7":         {"OpenTelemetry GenAI", "small bakery", "check_stock"},
		"sdk-openlit":              {"OpenLIT", "allotment", "frost_outlook"},
		"sdk-langfuse-openai":      {"Langfuse", "allotment", "frost_outlook"},
		"sdk-openinference-openai": {"OpenInference", "parcels", "track_parcel"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, got := range readCase(t, casesDir+"/"+name) {
				content, err := got.Spans[slices.IndexFunc(got.Spans, func(s *turn.Span) bool { return s.Facts.Op == dialect.OpModel })].Open()
				require.NoError(t, err)
				asked, tools := content.Prompt(), content.Tools()
				assert.Contains(t, asked[0].Text(), c.system)
				assert.Equal(t, []string{dialect.RoleSystem, dialect.RoleUser}, []string{asked[0].Role, asked[1].Role})
				require.Len(t, tools, 1)
				assert.Equal(t, c.tool, tools[0].Name)
				assert.Contains(t, tools[0].Parameters, `"query"`)
				assert.Equal(t, c.dialect, content.Dialect())
			}
		})
	}
}

func TestPreviews(t *testing.T) {
	call := `[{"role":"assistant","parts":[{"type":"tool_call","name":"lookup","arguments":{"q":1}}]}]`
	first := span{id: 2, parent: 1, attrs: prompt("system", "rules", "user", "old", "assistant", "ok", "user", strings.Repeat("ü", 600)).with("gen_ai.output.messages", call)}
	got, err := turn.Skim(traceID, asStored(records(span{id: 1, attrs: attrs{"input.value", `{"state":1}`}}, first)))
	require.NoError(t, err)
	assert.Equal(t, []conversation.Text{{Text: strings.Repeat("ü", 600)}, {Text: `lookup {"q":1}`}}, previews(t, got))
}

func TestACodingAgentsEventsBecomeSpans(t *testing.T) {
	for _, got := range readCase(t, casesDir+"/source-claude-code") {
		require.Equal(t, []*turn.Span{got.Root}, got.Top)
		assert.Equal(t, "user_prompt", got.Root.Name)
		assert.Equal(t, got.End, got.Root.End)
		request := got.Root.Children[0]
		assert.Contains(t, request.Name, "claude-haiku-4-5")
		assert.Equal(t, got.Root.ID, request.ParentID)
		assert.Less(t, request.Start, request.End)
	}
}
