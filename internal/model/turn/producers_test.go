package turn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// factsOf also checks that they are the same once the span's content is gone.
func factsOf(t *testing.T, s span) dialect.Facts {
	s.id, s.start, s.end = 1, millis(1_700_000_000_000), millis(1_700_000_002_000)
	r := s.record()
	facts, left := dialect.Extract(r.Record), dialect.Extract(withoutContent(t, dialect.MarkerExpired, r)[0].Record)
	assert.Equal(t, []any{facts.Model, facts.Tokens, facts.Extras, facts.Terms, facts.FirstToken}, []any{left.Model, left.Tokens, left.Extras, left.Terms, left.FirstToken})
	return facts
}

func modelCall(provider, model string) attrs {
	return operation("chat").with("gen_ai.provider.name", provider, "gen_ai.request.model", model).with(usage(2000, 50)...)
}

func TestALibraryThatPassesCountsOnLeavesOutWhatItsProviderDoes(t *testing.T) {
	parts := attrs{"gen_ai.usage.cache_read.input_tokens", 500, "gen_ai.usage.reasoning.output_tokens", 30}
	for _, c := range []struct {
		provider, model string
		input, output   int64
	}{
		{"anthropic", "claude-haiku-4-5", 2500, 50},
		{"aws.bedrock", "amazon.nova-pro-v1:0", 2500, 50},
		{"gcp.vertex_ai", "claude-haiku-4-5", 2500, 50},
		{"gcp.gemini", "gemini-2.5-pro", 2000, 80},
		{"openai", "gpt-5", 2000, 50},
		{"openai", "claude-haiku-4-5", 2000, 50}, // a gateway
	} {
		call := modelCall(c.provider, c.model).with(parts...)
		for _, scope := range []string{"agent_framework", "pipecat", "org.springframework.boot", "openinference.instrumentation.agno"} {
			assert.Equal(t, turn.Tokens{Input: c.input, Output: c.output, CacheRead: 500, Reasoning: 30}, factsOf(t, span{scope: scope, attrs: call}).Tokens, scope, c)
		}
		assert.Equal(t, turn.Tokens{Input: 2000, Output: 50, CacheRead: 500, Reasoning: 30}, factsOf(t, span{scope: "other", attrs: call}).Tokens, c)
	}
}

func TestTheProvidersOwnAccountCompletesACall(t *testing.T) {
	for name, c := range map[string]struct {
		reply  string
		tokens turn.Tokens
		extras dialect.Extras
		terms  dialect.Terms
	}{
		"Anthropic": {`{"content":[{"text":"SECRET"}],"usage":{"input_tokens":2000,"output_tokens":50,"cache_read_input_tokens":500,
			"cache_creation_input_tokens":100,"cache_creation":{"ephemeral_1h_input_tokens":60},"server_tool_use":{"web_search_requests":2},
			"service_tier":"standard","speed":"fast","inference_geo":"us"}}`,
			turn.Tokens{Input: 2600, Output: 50, CacheRead: 500, CacheWrite: 100}, dialect.Extras{CacheWrite1h: 60, WebSearches: 2}, dialect.Terms{Tier: "fast", Region: "us"}},
		"OpenAI": {`{"object": "response", "output": [{"type": "file_search_call"}], "service_tier": "flex", "usage": {"input_tokens": 2000,
			"output_tokens": 50, "input_tokens_details": {"cached_tokens": 500}, "output_tokens_details": {"reasoning_tokens": 30}}}`,
			turn.Tokens{Input: 2000, Output: 50, CacheRead: 500, Reasoning: 30}, dialect.Extras{FileSearches: 1}, dialect.Terms{Tier: "flex"}},
		"Gemini": {`{"usageMetadata":{"promptTokenCount":2000,"candidatesTokenCount":50,"thoughtsTokenCount":30,"trafficType":"ON_DEMAND_PRIORITY",
			"promptTokensDetails":[{"modality":"TEXT","tokenCount":800},{"modality":"AUDIO","tokenCount":1200}]}}`,
			turn.Tokens{Input: 2000, Output: 80, Reasoning: 30}, dialect.Extras{InputAudio: 1200}, dialect.Terms{Tier: "priority"}},
		"another call's":  {reply: `{"usage":{"input_tokens":7,"output_tokens":9,"cache_read_input_tokens":500}}`, tokens: turn.Tokens{Input: 2000, Output: 50}},
		"only talk of it": {reply: `{"text":"{\"usage\":{\"input_tokens\":2000,\"output_tokens\":50,\"cache_read_input_tokens\":500}}"}`, tokens: turn.Tokens{Input: 2000, Output: 50}},
	} {
		got := factsOf(t, span{attrs: modelCall("", "m").with("output.value", c.reply)})
		assert.Equal(t, []any{c.tokens, c.extras, c.terms}, []any{got.Tokens, got.Extras, got.Terms}, name)
	}
}

func TestLangChainsDetailsThroughLangfuse(t *testing.T) {
	for details, want := range map[string][]any{
		`{"input":1000,"output":50,"total":1050,"input_priority":600,"input_priority_cache_read":400,"output_priority":50}`: {
			turn.Tokens{Input: 1000, Output: 50, CacheRead: 400}, dialect.Extras{}, "priority"},
		`{"input":0,"output":0,"total":1050,"input_flex":600,"input_flex_cache_read":400,"output_flex":50}`: {
			turn.Tokens{Input: 1000, Output: 50, CacheRead: 400}, dialect.Extras{}, "flex"},
		`{"input":800,"output":50,"total":1050,"input_cache_creation":0,"input_ephemeral_5m_input_tokens":50,"input_ephemeral_1h_input_tokens":150}`: {
			turn.Tokens{Input: 1000, Output: 50, CacheWrite: 200}, dialect.Extras{CacheWrite1h: 150}, ""},
		`{"input":600,"output":50,"total":1050,"input_cache_creation":200,"input_ephemeral_5m_input_tokens":50,"input_ephemeral_1h_input_tokens":150}`: {
			turn.Tokens{Input: 1000, Output: 50, CacheWrite: 200}, dialect.Extras{CacheWrite1h: 150}, ""},
	} {
		got := factsOf(t, span{attrs: attrs{"langfuse.observation.type", "generation", "langfuse.observation.usage_details", details}})
		assert.Equal(t, want, []any{got.Tokens, got.Extras, got.Terms.Tier}, details)
	}
}

func TestTermsPreferTheReplyToTheRequest(t *testing.T) {
	asked := modelCall("openai", "gpt-5").with("openai.request.service_tier", "priority", "server.address", "API.groq.com:443")
	assert.Equal(t, dialect.Terms{Tier: "priority", Host: "api.groq.com"}, factsOf(t, span{attrs: asked}).Terms)

	got := factsOf(t, span{attrs: asked.with("openai.response.service_tier", "default", "gen_ai.response.model", "deployment-7")})
	assert.Equal(t, "deployment-7", got.Model)
	assert.Equal(t, dialect.Terms{RequestedModel: "gpt-5", Host: "api.groq.com"}, got.Terms)

	got = factsOf(t, span{attrs: attrs{"openinference.span.kind", "LLM", "llm.model_name", "ft-1", "llm.invocation_parameters", `{"model": "gpt-5", "service_tier": "flex"}`}})
	assert.Equal(t, dialect.Terms{RequestedModel: "gpt-5", Tier: "flex"}, got.Terms)
}

func TestTimeToFirstToken(t *testing.T) {
	for _, s := range []span{
		{attrs: attrs{"gen_ai.response.time_to_first_chunk", 0.25}},
		{attrs: attrs{"gen_ai.client.operation.time_to_first_chunk", 0.25}},
		{attrs: attrs{"gen_ai.server.time_to_first_token", 0.25}},
		{attrs: attrs{"gen_ai.server.time_to_first_token", 250, "gen_ai.event.start_time", "now"}},
		{attrs: attrs{"ai.response.msToFirstChunk", 250}},
		{attrs: attrs{"lk.response.ttft", 0.25}},
		{attrs: attrs{"metrics.ttfb", 0.25}, scope: "pipecat"},
		{attrs: attrs{"langfuse.observation.completion_start_time", `"2023-11-14T22:13:20.250Z"`}},
		{attrs: attrs{"mastra.completion_start_time", "2023-11-14T23:13:20.25+01:00"}},
	} {
		s.attrs = s.attrs.with(chat(1, 1)...)
		assert.EqualValues(t, 250*time.Millisecond, factsOf(t, s).FirstToken, s.attrs[0])
	}
	for _, wrong := range []string{"2023-11-14T23:13:20.250Z", "2023-11-14T21:13:20.250Z", "soon"} {
		assert.Zero(t, factsOf(t, span{attrs: chat(1, 1).with("langfuse.observation.completion_start_time", wrong)}).FirstToken, wrong)
	}
}

func TestPipecat(t *testing.T) {
	got := assemble(t,
		span{id: 1, name: "conversation", scope: "pipecat.turn", attrs: attrs{"conversation.id", "call-7"}},
		span{id: 2, parent: 1, name: "stt", scope: "pipecat", attrs: operation("stt").with("gen_ai.request.model", "nova-3", "transcript", "Open late?")},
		span{id: 3, parent: 1, name: "llm", scope: "pipecat", attrs: modelCall("openai", "gpt-5").with("input", `[{"role":"user","content":"Open late?"}]`, "output", "Until ten.")},
		span{id: 4, parent: 1, name: "tts", scope: "pipecat", attrs: operation("tts").with("gen_ai.request.model", "sonic-2", "text", "Until ten.")},
	)
	assert.Equal(t, "call-7", got.Session)
	assert.Equal(t, 1, callsOf(got.Summary))
	assert.Equal(t, []string{"Open late?", "Until ten."}, gistTexts(t, got))
}

func gistTexts(t *testing.T, got *turn.Turn) []string {
	both := previews(t, got)
	return []string{both[0].Text, both[1].Text}
}

func TestHaystack(t *testing.T) {
	got := assemble(t,
		span{id: 1, name: "haystack.pipeline.run"},
		span{id: 2, parent: 1, attrs: attrs{"haystack.component.type", "InMemoryBM25Retriever", "haystack.component.name", "notes",
			"haystack.component.output", toJSON(object{"documents": []object{{"id": "1", "content": ferry}}})}},
		span{id: 3, parent: 1, attrs: attrs{"haystack.component.type", "OpenAIChatGenerator",
			"haystack.component.input", `{"messages":[{"role":"user","content":[{"text":"When?"}]}]}`,
			"haystack.component.output", `{"replies":[{"role":"assistant","content":[{"text":"At six."}],
				"meta":{"model":"gpt-5","usage":{"prompt_tokens":90,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":10}}}}]}`}},
	)
	assert.Equal(t, []turn.ModelUse{{Model: "gpt-5", Calls: 1, Tokens: turn.Tokens{Input: 90, Output: 4, CacheRead: 10}}}, got.Models)
	assert.Equal(t, []turn.SourceUse{{Name: "notes", Fetched: 1, Judged: 1}}, got.Sources)
	assert.Equal(t, []string{"When?", "At six."}, gistTexts(t, got))
}

func TestKindsOfStep(t *testing.T) {
	for want, s := range map[dialect.Operation]span{
		dialect.OpModel:     {attrs: operation("chat.streaming_completions")},
		dialect.OpRetrieval: {attrs: attrs{"genkit:metadata:subtype", "retriever"}},
		dialect.OpEmbedding: {attrs: attrs{"genkit:metadata:subtype", "embedder"}},
		dialect.OpOther:     {name: "anthropic.messages.count_tokens", scope: client, attrs: attrs{"gen_ai.request.model", "claude-haiku-4-5"}},
	} {
		assert.Equal(t, want, factsOf(t, s).Op, s.attrs)
	}
}

func TestCodingAgentsUsage(t *testing.T) {
	codex := span{id: 1, event: "codex.sse_event", attrs: attrs{"input_token_count", "100", "output_token_count", "10",
		"cached_token_count", 40, "cache_write_token_count", 20, "ttft_ms", 250}}.record()
	got := dialect.Extract(codex.Record)
	assert.Equal(t, turn.Tokens{Input: 100, Output: 10, CacheRead: 40, CacheWrite: 20}, got.Tokens)
	assert.Equal(t, millis(250), got.FirstToken)

	gemini := span{id: 1, event: "gemini_cli.api_response", attrs: attrs{"session.id", "s", "prompt_id", "p", "model", "gemini-2.5-pro",
		"input_token_count", 100, "output_token_count", 10, "thoughts_token_count", 5}}.record()
	gemini.TraceID = [16]byte{}
	_, belongs := dialect.TurnOf(gemini.Record)
	assert.True(t, belongs, "an event outside any trace is in its prompt's turn")
	assert.Equal(t, turn.Tokens{Input: 100, Output: 15, Reasoning: 5}, dialect.Extract(gemini.Record).Tokens)
}
