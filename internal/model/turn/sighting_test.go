package turn_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
)

const (
	langChain = "@arizeai/openinference-instrumentation-langchain"
	client    = "com.anthropic.sdk.typescript"
)

func millis(n int) int64 { return int64(time.Duration(n) * time.Millisecond) }

func callsOf(s turn.Summary) (calls int) {
	for _, use := range s.Models {
		calls += use.Calls
	}
	return calls
}

// together counts several traces, each of which is told of all the others' sightings.
func together(t *testing.T, traces ...[]span) (turns []*turn.Turn) {
	tallies := make([]turn.Tally, len(traces))
	var all []turn.Sighting
	for i, spans := range traces {
		for _, r := range records(spans...) {
			r.addTo(&tallies[i])
		}
		for _, s := range tallies[i].Sightings(otlp.TraceID{byte(i + 1)}) {
			stored, err := turn.ParseSighting(s.Append(nil))
			require.NoError(t, err)
			require.Equal(t, s, stored)
			all = append(all, stored)
		}
	}
	for i, spans := range traces {
		id, tally := otlp.TraceID{byte(i + 1)}, &tallies[i]
		summary := func() turn.Summary {
			s, _, err := tally.Summary(id)
			require.NoError(t, err)
			return s
		}
		alone, sighted := summary(), tally.Sightings(id)
		tally.SetTwins(all)
		whole, err := turn.Assemble(id, asStored(records(spans...)), all...)
		require.NoError(t, err)
		require.Equal(t, whole.Summary, summary())
		require.Equal(t, sighted, tally.Sightings(id))
		tally.SetTwins(nil)
		require.Equal(t, alone, summary(), "a twin that is erased leaves no mark")
		turns = append(turns, whole)
	}
	return turns
}

func TestACallInTwoTracesCountsOnce(t *testing.T) {
	shop := attrs{"service.name", "shop"}
	inAgent := func(scope string, a attrs) []span {
		return []span{{id: 1, start: 1, end: millis(9000), attrs: agent},
			{id: 2, parent: 1, scope: scope, start: millis(100), end: millis(900), attrs: a, resource: shop}}
	}
	alone := func(scope string, start, end int, a, resource attrs) []span {
		return []span{{id: 1, scope: scope, start: millis(start), end: millis(end), attrs: a, resource: resource}}
	}
	call, cached := chat(100, 5), chat(140, 5).with("gen_ai.usage.cache_read.input_tokens", 40)
	billing := attrs{"service.name", "billing"}
	for name, c := range map[string]struct {
		first, second []span
		input         []int64
		calls         []int
	}{
		"the agent's turn keeps it":      {inAgent(langChain, call), alone(client, 120, 890, call, shop), []int64{100, 0}, []int{1, 0}},
		"with the fuller usage":          {inAgent(langChain, call), alone(client, 120, 890, cached, shop), []int64{140, 0}, []int{1, 0}},
		"unless it has none":             {inAgent(langChain, chat(0, 0)), alone(client, 120, 890, call, shop), []int64{0, 100}, []int{0, 1}},
		"neither has usage":              {inAgent(langChain, chat(0, 0)), alone(client, 120, 890, chat(0, 0), shop), []int64{0, 0}, []int{1, 0}},
		"a callback and a client, alone": {alone("litellm", 100, 900, call, nil), alone(client, 120, 890, call, shop), []int64{100, 0}, []int{1, 0}},
		"two tracers of one framework":   {inAgent(langChain, call), alone("x.langchain", 101, 910, call, shop), []int64{100, 0}, []int{1, 0}},
		"two services, one response": {inAgent(langChain, call.with(responseID, "r")), alone(client, 120, 905, call.with(responseID, "r"), billing),
			[]int64{100, 0}, []int{1, 0}},

		"another service":    {inAgent(langChain, call), alone(client, 120, 890, call, billing), []int64{100, 100}, []int{1, 1}},
		"other usage":        {inAgent(langChain, call), alone(client, 120, 890, chat(101, 5), shop), []int64{100, 101}, []int{1, 1}},
		"it outlasts":        {inAgent(langChain, call), alone(client, 120, 990, call, shop), []int64{100, 100}, []int{1, 1}},
		"one library":        {inAgent(langChain, call), alone(langChain, 120, 890, call, shop), []int64{100, 100}, []int{1, 1}},
		"two active clients": {alone("a", 100, 900, call, shop), alone(client, 120, 890, call, shop), []int64{100, 100}, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			got := together(t, c.first, c.second)
			assert.Equal(t, c.input, []int64{got[0].Tokens.Input, got[1].Tokens.Input})
			assert.Equal(t, c.calls, []int{callsOf(got[0].Summary), callsOf(got[1].Summary)})
		})
	}
}

func TestClaudeCodesSpansCountUnlessItsEventsDo(t *testing.T) {
	counts := attrs{"model", "claude-haiku-4-5", "input_tokens", 100, "output_tokens", 5, "cache_read_tokens", 40, "request_id", "req_1"}
	spans := []span{{id: 1, name: "claude_code.interaction", start: 1, end: millis(9000)},
		{id: 2, parent: 1, name: "claude_code.llm_request", start: millis(100), end: millis(900), attrs: counts.with("ttft_ms", 250)}}
	events := []span{{id: 1, event: "claude_code.user_prompt"},
		{id: 2, event: "claude_code.api_request", start: millis(901), attrs: counts.with("duration_ms", 800, "cost_usd", 0.01)}}
	want := turn.Tokens{Input: 140, Output: 5, CacheRead: 40}
	assert.Equal(t, want, together(t, spans)[0].Tokens)

	both := together(t, spans, events)
	assert.Equal(t, []turn.Tokens{{}, want}, []turn.Tokens{both[0].Tokens, both[1].Tokens})
	assert.Equal(t, millis(250), both[1].Timings[0].FirstToken)
}

func TestAnOrdinaryTraceHasNoSightings(t *testing.T) {
	var tally turn.Tally
	for _, r := range records(span{id: 2, parent: 1, scope: client, attrs: chat(100, 5)}, span{id: 1, attrs: agent}) {
		r.addTo(&tally)
		assert.Empty(t, tally.Sightings(traceID))
	}
}

func TestOneSpanTellsEachCall(t *testing.T) {
	asked := chat(100, 5).with("gen_ai.input.messages", messages("user", "Hi"))
	answered, silent := asked.with("gen_ai.output.messages", messages("assistant", "Ho")), chat(100, 5)
	at := func(id, parent int, scope string, a attrs) span {
		return span{id: id, parent: parent, scope: scope, start: int64(id), end: int64(100 - id), attrs: a}
	}
	for name, c := range map[string]struct {
		spans   []span
		tellers []int
	}{
		"the deepest of three":      {[]span{at(1, 0, "a", answered), at(2, 1, "a", silent), at(3, 2, "b", answered)}, []int{3}},
		"across a plain step":       {[]span{at(1, 0, "a", answered), at(2, 1, "a", nil), at(3, 2, "a", answered)}, []int{3}},
		"the wrapper that has more": {[]span{at(1, 0, "a", answered), at(2, 1, "a", asked)}, []int{1}},
		"the twin that has more":    {[]span{at(1, 0, "a", answered), at(2, 0, "b", silent)}, []int{1}},
		"each of a wrapper's calls": {[]span{at(1, 0, "a", answered), at(2, 1, "a", asked), at(3, 1, "a", answered)}, []int{2, 3}},
		"a call in a call's tool":   {[]span{at(1, 0, "a", answered), at(2, 1, "a", tool("t", "")), at(3, 2, "a", answered)}, []int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, s := range assemble(t, c.spans...).Spans {
				assert.Equal(t, s.Facts.Op.IsCall() && !slices.Contains(c.tellers, i+1), s.Repeats, "span %d", i+1)
			}
		})
	}
}
