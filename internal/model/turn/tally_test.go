package turn_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
)

const (
	detailsEvent = "gen_ai.client.inference.operation.details"
	responseID   = "gen_ai.response.id"
)

var agent = operation("invoke_agent")

func TestEachCallCountsOnce(t *testing.T) {
	chain := func(all ...attrs) (spans []span) {
		for i, a := range all {
			spans = append(spans, span{id: i + 1, parent: i, attrs: a})
		}
		return spans
	}
	log := func(id int, a attrs) span { return span{id: id, parent: 1, event: detailsEvent, attrs: a} }
	by := func(scope string, id int, start int64, a attrs) span {
		return span{id: id, scope: scope, start: start, end: start + 10, attrs: a}
	}
	call, cached := chat(100, 1), chat(100, 1).with("gen_ai.usage.cache_read.input_tokens", 40)
	for name, c := range map[string]struct {
		spans []span
		input int64
		calls int
	}{
		"a wrapper yields":               {chain(chat(100, 1), nil, chat(10, 1)), 10, 1},
		"but not to a call of all zeros": {chain(chat(100, 1), chat(0, 0)), 100, 1},
		"nor across a tool":              {chain(chat(100, 1), tool("t", ""), chat(10, 1)), 110, 2},
		"nor across an agent":            {chain(chat(100, 1), agent, chat(10, 1)), 110, 2},
		"nor to an embedding":            {chain(chat(100, 1), operation("embeddings").with(usage(10, 0)...)), 110, 2},
		"a total yields across a tool":   {chain(agent.with(usage(100, 1)...), tool("t", ""), chat(10, 1)), 10, 1},
		"so does one that names a model": {chain(usage(100, 1).with("gen_ai.request.model", "m"), agent, chat(10, 1)), 10, 1},
		"a total alone counts":           {chain(agent.with(usage(100, 1)...), chat(0, 0)), 100, 1},
		"a log repeats its call":         {append(chain(chat(100, 1)), log(2, chat(100, 1))), 100, 1},
		"a log completes its call":       {append(chain(operation("chat")), log(2, chat(100, 1))), 100, 1},
		"logs are an agent's calls":      {append(chain(agent.with(usage(30, 2)...)), log(2, chat(10, 1)), log(3, chat(20, 1))), 30, 2},
		"two libraries side by side":     {[]span{by("a", 1, 1, call), by("b", 2, 2, call)}, 100, 1},
		"one without the cache":          {[]span{by("a", 1, 1, chat(60, 1)), by("b", 2, 2, cached)}, 100, 1},
		"two equal calls, each twice":    {[]span{by("a", 1, 1, call), by("a", 2, 1, call), by("b", 3, 2, call), by("b", 4, 2, call)}, 200, 2},
		"equal calls of one library":     {[]span{by("a", 1, 1, call), by("a", 2, 2, call)}, 200, 2},
		"equal calls at other times":     {[]span{by("a", 1, 1, call), by("b", 2, 11, call)}, 200, 2},
		"unequal calls at one time":      {[]span{by("a", 1, 1, call), by("b", 2, 2, chat(99, 1))}, 199, 2},
		"one without usage":              {[]span{by("a", 1, 1, chat(0, 0)), by("b", 2, 1, call)}, 100, 1},
		"neither with usage":             {[]span{by("a", 1, 1, chat(0, 0)), by("b", 2, 1, chat(0, 0))}, 0, 1},
		"but of another model":           {[]span{by("a", 1, 1, operation("chat").with("gen_ai.request.model", "n")), by("b", 2, 1, call)}, 100, 2},
		"an estimate with the same id":   {[]span{by("a", 1, 1, chat(42, 7).with(responseID, "r")), by("b", 2, 2, cached.with(responseID, "r"))}, 100, 1},
		"an embedding in an embedding":   {chain(operation("embeddings"), operation("embeddings")), 0, 1},
		"a handler typed as a call":      {chain(operation("chat"), agent, call), 100, 1},
		"a cycle":                        {[]span{{id: 1, parent: 2, attrs: chat(100, 1)}, {id: 2, parent: 1, attrs: chat(10, 1)}}, 110, 2},
	} {
		t.Run(name, func(t *testing.T) {
			got := assemble(t, c.spans...)
			calls, shares := 0, int64(0)
			for _, use := range got.Models {
				calls += use.Calls
			}
			for _, s := range got.Spans {
				shares += s.Tokens.Input
			}
			assert.Equal(t, c.input, got.Tokens.Input)
			assert.Equal(t, c.input, shares)
			assert.Equal(t, c.calls, calls)
		})
	}
}

func TestAWrapperThatKnowsTheCacheCounts(t *testing.T) {
	outer := span{id: 1, scope: "a", start: 1, end: 9, attrs: chat(100, 1).with("gen_ai.usage.cache_read.input_tokens", 40)}
	inner := span{id: 2, parent: 1, scope: "b", start: 2, end: 8, attrs: chat(100, 1)}
	assert.Equal(t, turn.Tokens{Input: 100, Output: 1, CacheRead: 40}, assemble(t, outer, inner).Tokens)
}

func TestWhatLibrariesLeaveOutIsAddedBack(t *testing.T) {
	const cacheRead, reasoning, total = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.reasoning_tokens", "gen_ai.usage.total_tokens"
	claude := chat(2000, 50).with("gen_ai.provider.name", "anthropic", cacheRead, 1000)
	vercel := func(provider, metadata string) attrs {
		return attrs{"ai.operationId", "ai.generateText.doGenerate", "ai.model.provider", provider, "ai.usage.promptTokens", 2000,
			"ai.usage.completionTokens", 50, "ai.response.providerMetadata", metadata}
	}
	langfuse := func(details string) attrs {
		return attrs{"langfuse.observation.type", "generation", "langfuse.observation.usage_details", details}
	}
	strands := func(model string) attrs {
		return operation("chat").with(usage(2000, 50)...).with("gen_ai.event.start_time", "now", "gen_ai.request.model", model, cacheRead, 1000)
	}
	inside, added := turn.Tokens{Input: 2000, Output: 50, CacheRead: 1000}, turn.Tokens{Input: 3000, Output: 50, CacheRead: 1000}
	thought := turn.Tokens{Input: 2000, Output: 80, Reasoning: 30}
	for name, c := range map[string]struct {
		span span
		want turn.Tokens
	}{
		"GenAI includes the cache":        {span{attrs: claude}, inside},
		"unless the total needs it":       {span{attrs: claude.with(total, 3050)}, added},
		"a total shows reasoning too":     {span{attrs: chat(2000, 50).with(reasoning, 30, total, 2080)}, thought},
		"Traceloop in JavaScript":         {span{attrs: claude, scope: "@traceloop/instrumentation-anthropic"}, added},
		"Traceloop on OpenAI":             {span{attrs: chat(2000, 50).with(cacheRead, 1000), scope: "@traceloop/instrumentation-openai"}, inside},
		"Anthropic's client beneath it":   {span{attrs: claude.with("traceloop.workflow.name", "w"), scope: "com.anthropic.sdk.typescript"}, inside},
		"Vercel 5 on Anthropic":           {span{attrs: vercel("anthropic.messages", `{"anthropic":{"usage":{"input_tokens":2000,"cache_read_input_tokens":1000}}}`)}, added},
		"Vercel 5 streaming on Anthropic": {span{attrs: vercel("anthropic.messages", "").with("ai.usage.cachedInputTokens", 1000)}, added},
		"Vercel 6 on Anthropic":           {span{attrs: vercel("anthropic.messages", `{"anthropic":{"usage":{"input_tokens":1000,"cache_read_input_tokens":1000}}}`)}, inside},
		"Vercel 5 on Gemini":              {span{attrs: vercel("google.generative-ai", `{"google":{"usageMetadata":{"candidatesTokenCount":50,"thoughtsTokenCount":30}}}`)}, thought},
		"Strands on Anthropic":            {span{attrs: strands("claude-haiku-4-5")}, added},
		"Strands on OpenAI":               {span{attrs: strands("gpt-5")}, inside},
		"ADK with capture off":            {span{name: "call_llm", attrs: usage(2000, 50).with("gen_ai.usage.experimental.reasoning_tokens", 30)}, thought},
		"Langfuse's own form":             {span{attrs: langfuse(`{"input":2000,"output":50,"cache_read_input_tokens":1000}`)}, added},
		"Langfuse with details inside":    {span{attrs: langfuse(`{"input":2000,"output":50,"total":2050,"input_cache_read":1000}`)}, inside},
		"Langfuse in OpenAI's form":       {span{attrs: langfuse(`{"prompt_tokens":2000,"completion_tokens":50,"prompt_tokens_details":{"cached_tokens":1000}}`)}, inside},
		"Claude Code's spans":             {span{name: "claude_code.llm_request", attrs: attrs{"input_tokens", 2000, "output_tokens", 50, "cache_read_tokens", 1000}}, added},
		"counts that cannot be true":      {span{attrs: chat(-5, 1<<60)}, turn.Tokens{}},
		"NaN gives way to the next key":   {span{attrs: attrs{"gen_ai.usage.input_tokens", "NaN", "llm.token_count.prompt", 7}}, turn.Tokens{Input: 7}},
	} {
		t.Run(name, func(t *testing.T) {
			c.span.id = 1
			assert.Equal(t, c.want, assemble(t, c.span).Tokens)
		})
	}
}

func TestReportedCostIsKeptApart(t *testing.T) {
	got := assemble(t,
		span{id: 1, attrs: agent.with("gen_ai.usage.cost", 9.0)},
		span{id: 2, parent: 1, attrs: chat(10, 1).with("gen_ai.usage.cost", 0.25)},
		span{id: 3, parent: 1, attrs: chat(20, 2)},
		span{id: 5, parent: 1, attrs: attrs{"llm.model_name", "n", "llm.cost.prompt", 0.5, "llm.cost.completion", 0.25}},
		span{id: 4, parent: 1, attrs: tool("search", "").with("gen_ai.usage.cost", 0.005)},
	)
	assert.Equal(t, []turn.ModelUse{
		{Model: "m", Calls: 2, Tokens: turn.Tokens{Input: 30, Output: 3}}, {Model: "n", Calls: 1}, {Model: "search", Calls: 1},
	}, got.Models)
	prices, err := price.NewList(nil, map[string]price.Price{"m": {InputPerMTok: 1}})
	require.NoError(t, err)
	assert.Equal(t, price.Bill{NanoUSD: 250e6 + 20e3 + 750e6 + 5e6, Calls: 4, Priced: 4}, prices.Bill(got.Charges...))
}

func TestRootAndIdentity(t *testing.T) {
	session := func(id string) attrs { return attrs{"session.id", id} }
	got := assemble(t, span{id: 2, attrs: session("root")}, span{id: 1, parent: 2, attrs: session("child").with("user.id", 7), resource: attrs{"user.id", "process"}})
	assert.Equal(t, []string{"root", "root", dialect.Unknown, "7"}, []string{got.Session, got.Thread, got.Agent, got.User})

	guest := span{id: 1, parent: 9, kind: ptrace.SpanKindServer, attrs: attrs{dialect.GuestKey, true}, resource: attrs{"service.name", "router"}}
	got = assemble(t, guest, span{id: 2, parent: 9, resource: attrs{"service.name", "caller"}})
	assert.Nil(t, got.Root)
	assert.Equal(t, "caller", got.Agent)
	assert.Equal(t, turn.OutcomeUnset, got.Outcome)

	got = assemble(t, span{id: 2, parent: 9, kind: ptrace.SpanKindServer, failed: true}, span{id: 1, parent: 2, attrs: agent})
	assert.Equal(t, turn.OutcomeFailed, got.Outcome)
}

func TestOddIDsStayDifferentAndFit(t *testing.T) {
	seen := map[string]bool{}
	for _, id := range []string{strings.Repeat("é", 256), strings.Repeat("é", 300) + "a", strings.Repeat("é", 300) + "b", "x\xff", "x\xfe"} {
		got := assemble(t, span{id: 1, attrs: attrs{"session.id", id}}).Session
		assert.True(t, utf8.ValidString(got) && utf8.RuneCountInString(got) <= limits.IDLength && !seen[got], got)
		seen[got] = true
	}
	assert.True(t, seen[strings.Repeat("é", 256)])
}

func TestNamesPastTheLimitAreSummed(t *testing.T) {
	var spans []span
	for i := range limits.NamesPerTurn + 10 {
		spans = append(spans, span{id: i + 1, attrs: tool(fmt.Sprint("tool", i), "")})
	}
	got := assemble(t, spans...)
	require.Len(t, got.Tools, limits.NamesPerTurn)
	assert.Equal(t, turn.ToolUse{Name: turn.Other, Calls: 11, Nanos: 55}, got.Tools[0])
}

func TestFeedback(t *testing.T) {
	post := func(seconds int, score turn.Score) *stored {
		r := parse(otlp.Logs, dialect.AuthoredRequest(dialect.Authored{
			Turn: traceID, Evaluation: dialect.Evaluation{Score: score, Explanation: "why"}, At: time.Unix(int64(seconds), 0).UnixNano(),
		}))[0]
		r.id = spanID(seconds)
		return r
	}
	early := post(1, turn.Score{Name: "helpful", Value: 1, HasValue: true})
	var tally turn.Tally
	early.addTo(&tally)
	_, visible, err := tally.Summary(traceID)
	require.NoError(t, err)
	assert.False(t, visible)

	root := span{id: 1, attrs: attrs{"iris.turn.feedback", "thumbs_up", "evaluations.0.evaluation.name", "tone",
		"evaluations.0.evaluation.label", "warm", "evaluations.0.evaluation.score", 0.9}}
	got := assembleRecords(t, traceID, []*stored{post(2, turn.Score{Name: "helpful", HasValue: true}), early, root.record()})
	assert.Equal(t, "thumbs_up, helpful: 0, tone: warm (0.9)", got.Feedback)
	require.Len(t, got.Evaluations, 4)
	assert.Equal(t, "why", got.Evaluations[3].Explanation)
}

func TestDeepChainsAndLongCycles(t *testing.T) {
	const size = 50_000
	for name, c := range map[string]struct{ firstParent, top, input int }{"chain": {0, 1, 1}, "cycle": {size, size, size}} {
		t.Run(name, func(t *testing.T) {
			spans := []span{{id: 1, parent: c.firstParent, attrs: chat(1, 1)}}
			for id := 2; id <= size; id++ {
				spans = append(spans, span{id: id, parent: id - 1, attrs: chat(1, 1)})
			}
			got := assemble(t, spans...)
			assert.Len(t, walk(got), size)
			assert.Len(t, got.Top, c.top)
			assert.EqualValues(t, c.input, got.Tokens.Input)
		})
	}
}

func randomSpan(random *rand.Rand, id, size int) span {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	s := span{id: id, parent: random.IntN(size + 2), start: 1 + random.Int64N(20), failed: random.IntN(5) == 0, kind: ptrace.SpanKind(random.IntN(6))}
	s.end, s.scope = s.start+random.Int64N(8), pick("a", "b", "c")
	texts := []string{ferry, lighthouse, "thanks"}
	switch tokens := random.IntN(3) * 100; random.IntN(9) {
	case 0:
		s.attrs = agent.with(usage(tokens, 0)...)
	case 1, 2:
		s.attrs = chat(tokens, 0).with("gen_ai.usage.cache_read.input_tokens", tokens*random.IntN(2), "gen_ai.input.messages",
			messages("system", pick(texts...), "user", "hello"), "gen_ai.response.finish_reasons", pick("stop", "stop", "length"))
	case 3, 4:
		s.attrs = tool(pick("a", "b"), pick("x", "x", "y"))
	case 5:
		s.attrs = retrieval(object{"text": pick(texts...)}, object{"text": pick(texts...)})
	case 6:
		s.event, s.start = detailsEvent, int64(id)
		s.attrs = usage(tokens, 0).with("gen_ai.evaluation.name", "n", "gen_ai.evaluation.score.value", tokens)
	case 7:
		s.attrs = usage(tokens, 0).with("logfire.span_type", pick("span", "span", "pending_span"), "iris.turn.outcome", pick("", "", "refused"))
	}
	s.attrs = s.attrs.with("session.id", pick("", "s1", "s2"), "agent.name", pick("", "", "a1", "a2"))
	return s
}

// A tally that got its records in any order, some twice and some first in another version, and that was
// read at any time, must equal a turn assembled from the final records alone.
func TestAnyOrderGivesTheSameSummary(t *testing.T) {
	var findings turn.Findings
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 1 + random.IntN(14)
		var final, sent []*stored
		var tally turn.Tally
		for id := 1; id <= size; id++ {
			r := randomSpan(random, id, size).record()
			final, sent = append(final, r), append(sent, r)
			if former := randomSpan(random, id, size).record(); seed%3 == 1 && former.Signal == r.Signal {
				former.addTo(&tally)
			} else if seed%3 == 2 {
				sent = append(sent, final[random.IntN(len(final))])
			}
		}
		random.Shuffle(len(sent), func(i, j int) { sent[i], sent[j] = sent[j], sent[i] })
		for _, r := range sent {
			if r.addTo(&tally); random.IntN(2) == 0 {
				_, _, err := tally.Summary(traceID)
				require.NoError(t, err)
			}
		}
		got, _, err := tally.Summary(traceID)
		require.NoError(t, err)
		want, err := turn.Assemble(traceID, asStored(final))
		require.NoError(t, err)
		require.Equal(t, want.Summary, got, "seed %d", seed)
		require.Len(t, walk(want), got.Spans, "seed %d", seed)

		var explained turn.Findings
		for _, evidence := range want.Evidence {
			explained |= evidence.Finding
		}
		require.Equal(t, got.Findings, explained, "seed %d", seed)
		findings |= explained
	}
	assert.EqualValues(t, 31, findings, "the inputs produce every finding")
}

// The rule for tokens, as docs/turns.md words it, on random trees.
func TestTokensEqualAPlainWalk(t *testing.T) {
	kinds := []string{"chat", "chat", "execute_tool", "invoke_agent"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		spans, kind, input := []span{}, map[int]string{}, map[int]int{}
		for id := 1; id <= 12; id++ {
			kind[id], input[id] = kinds[random.IntN(len(kinds))], random.IntN(2)<<id
			spans = append(spans, span{id: id, parent: random.IntN(id), attrs: operation(kind[id]).with(usage(input[id], 0)...)})
		}
		yields := map[int]bool{}
		for _, s := range spans {
			onlyCalls := kind[s.id] == "chat"
			for above := s.parent; above != 0 && input[s.id] != 0; above = spans[above-1].parent {
				yields[above] = yields[above] || onlyCalls || kind[above] != "chat"
				onlyCalls = onlyCalls && kind[above] == "chat"
			}
		}
		want := 0
		for id, tokens := range input {
			if !yields[id] {
				want += tokens
			}
		}
		random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		require.EqualValues(t, want, assemble(t, spans...).Tokens.Input, "seed %d", seed)
	}
}
