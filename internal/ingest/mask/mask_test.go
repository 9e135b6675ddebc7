package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func masker(t testing.TB, config Config) *Masker {
	m, err := New(config)
	require.NoError(t, err)
	return m
}

func TestCredentialKeys(t *testing.T) {
	for _, key := range []string{
		"http.request.header.authorization", "http.request.header.Proxy-Authorization", "http.response.header.set-cookie",
		"http.request.header.x_api_key", "OPENAI_API_KEY", "apiKey", "llm.openaiApiKey", "db.password", "client_secret",
		"aws.secret_access_key", "oauth.accessToken", "x-amz-security-token", "api.key", "azure_ad_token", "hf_token", "githubToken",
	} {
		require.True(t, isCredential(key, otlp.StringValue("abc")), key)
	}
	for _, key := range []string{
		"gen_ai.usage.input_tokens", "gen_ai.request.max_tokens", "llm.token_count.prompt", "gen_ai.server.time_to_first_token",
		"token", "eos_token", "cost_per_token", "logprobs.0.token", "prompt_cache_key", "key", "secretary", "session.id", "api_key_name", "headers", "", "y",
	} {
		require.False(t, isCredential(key, otlp.StringValue("abc")), key)
	}
}

func TestText(t *testing.T) {
	m := masker(t, Config{Rules: []string{"Email", " card", "provider-keys"}, Patterns: []string{`ORD-\d+`, `x*`}})
	key := "sk-" + strings.Repeat("a1", 12)
	for text, want := range map[string]string{
		"Write to bo.b+t@mail.test.":              "Write to [MASKED].",
		"<josé@bücher.test>,a@b.co":               "<[MASKED]>,[MASKED]",
		"请联系bob@mail.test谢谢":                      "请联系[MASKED]谢谢",
		"4111 1111 1111 1111 123":                 "[MASKED] 123",
		"3782-822463-10005, 5555555555554444.":    "[MASKED], [MASKED].",
		"[4111 1111 1111 1111]":                   "[[MASKED]]",
		"key=" + key + " ORD-7":                   "key=[MASKED] [MASKED]",
		`{"a":"hi\nbob@mail.test","b":"\u00e9"}`:  `{"a":"hi\n[MASKED]","b":"\u00e9"}`,
		`["bob\u0040mail.test"]`:                  `["[MASKED]"]`,
		`{"card": 4111111111111111}`:              `{"card": "[MASKED]"}`,
		`{"args":"{\"n\":4111111111111111}"}`:     `{"args":"{\"n\":\"[MASKED]\"}"}`,
		`{"bob@mail.test":1}`:                     `{"[MASKED]":1}`,
		`[{"cut":"a\nbob@mail.test\n` + key + ` `: `[{"cut":"a\n[MASKED]\n[MASKED] `,
		`"Hello," said bob@mail.test`:             `"Hello," said [MASKED]`,
	} {
		require.Equal(t, want, m.Content(text))
	}
	for _, text := range []string{
		"react@18.2.0, @bob, a@b", "4111 1111 1111 1112", "0.4111111111111111", "ab4111111111111111", "1700000000000000007",
		"task-" + strings.Repeat("a", 30), "2 4 6 8 1 3 5 7 9 2 4 6 8 0", `{"a": [1, 2.5e3, null]}`, "",
	} {
		require.Equal(t, text, m.Content(text))
	}
}

func TestJSONStaysJSONAndLosesTheSecret(t *testing.T) {
	m := masker(t, Config{Rules: RuleNames(), Patterns: []string{`[",\\{}]{2}`}})
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom([]string{"bob@mail.test", "4111111111111111"}).Draw(t, "secret")
		gap := rapid.SampledFrom([]string{" ", "\n", "\t", `"`, "<", "\u2028"})
		var value any = rapid.String().Draw(t, "before") + gap.Draw(t, "gap") + secret + gap.Draw(t, "gap") + rapid.String().Draw(t, "after")
		for range rapid.IntRange(1, 3).Draw(t, "encodings") {
			encoded, err := json.Marshal(map[string]any{"k": []any{1, value}})
			require.NoError(t, err)
			value = string(encoded)
		}
		masked := m.Content(value.(string))
		require.True(t, json.Valid([]byte(masked)), masked)
		require.NotContains(t, masked, secret)
	})
}

// everywhere returns a span that has the attributes in each place where OTLP allows them.
func everywhere(t testing.TB, attributes map[string]any) []otlp.Record {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	scope := resource.ScopeSpans().AppendEmpty()
	span := scope.Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	for _, place := range []pcommon.Map{resource.Resource().Attributes(), scope.Scope().Attributes(), span.Attributes(),
		span.Events().AppendEmpty().Attributes(), span.Links().AppendEmpty().Attributes()} {
		require.NoError(t, place.FromRaw(attributes))
	}
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	records, err := new(otlp.Parser).Request(otlp.Traces, request)
	require.NoError(t, err)
	return records
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		key    string
		value  any
		want   string
	}{
		"header":         {Config{}, "http.request.header.cookie", []any{"a=1"}, "[MASKED]"},
		"nested":         {Config{}, "config", []any{map[string]any{"api_key": "k"}}, `[{"api_key":"[MASKED]"}]`},
		"flag":           {Config{}, "has_password", true, "true"},
		"JSON headers":   {Config{}, "llm.headers", `{"Accept":"a","X-Api-Key":["k\"k"]}`, `{"Accept":"a","X-Api-Key":["[MASKED]"]}`},
		"Python headers": {Config{}, "llm.headers", `{'Authorization': 'Bearer k'}`, `{'Authorization': '[MASKED]'}`},
		"HTTP headers":   {Config{}, "headers", "Accept: a\r\nCookie: a=1; b=2\r\n", "Accept: a\r\nCookie: [MASKED]\r\n"},
		"parameters": {Config{}, "llm.invocation_parameters", `{"api_key": "k", "extra_headers": {"Authorization": "Bearer k"}, "n": 1}`,
			`{"api_key": "[MASKED]", "extra_headers": {"Authorization": "[MASKED]"}, "n": 1}`},
		"JSON in JSON": {Config{}, "metadata", `{"a":"{\"password\":\"p\\\"p\\\\\",\"b\":\"c\"}"}`, `{"a":"{\"password\":\"[MASKED]\",\"b\":\"c\"}"}`},
		"cut short":    {Config{}, "metadata", []any{` {'cookies': ['a', 'b'], 'secret': 'ab`}, `[" {'cookies': ['[MASKED]', '[MASKED]'], 'secret': '[MASKED]"]`},
		"a schema":     {Config{}, "metadata", `{"password":{"type":"string"},"api_key":null}`, `{"password":{"type":"string"},"api_key":null}`},
		"in content":   {Config{}, "input.value", `{"api_key":"k"}`, `{"api_key":"[MASKED]"}`},
		"a count":      {Config{}, "reasoning_token", "12", "12"},
		"arguments": {Config{}, "process.command_args", []any{"run", "--api-key=k", "--token", "t", "--no-password", "db", "--secret", "-v"},
			`["run","--api-key=[MASKED]","--token","[MASKED]","--no-password","db","--secret","-v"]`},
		"a kept key": {Config{NoContent: true, KeepAttributes: []string{"App.*"}}, "app.note", map[string]any{"text": "see https://a:b@c.test"},
			`{"text":"see https://a:[MASKED]@c.test"}`},
		"a word that was said": {Config{NoContent: true}, "lk.user_input", "yes", "[NOT_CAPTURED]"},
		"an identifier":        {Config{NoContent: true}, "app.plan", "team-2026.1", "team-2026.1"},
		"a name":               {Config{NoContent: true}, "gen_ai.agent.name", "Senior Analyst", "Senior Analyst"},
		"metadata": {Config{NoContent: true}, "metadata", `{"user_id":"Ada L","city":"Oslo","age":36,"usage":{"input":3,"note":"a"}}`,
			`{"lenscol.content":"[NOT_CAPTURED]","user_id":"Ada L","usage":{"input":3}}`},
		"a document's id": {Config{NoContent: true, Rules: []string{"email"}}, "gen_ai.retrieval.documents", `[{"id":"bob@mail.test"}]`,
			`{"lenscol.content":"[NOT_CAPTURED]","count":1,"documents":[{"id":"[MASKED]"}]}`},
		"kept":        {Config{KeepCredentials: true}, "password", "p", "p"},
		"named":       {Config{Attributes: []string{"Customer.*"}}, "customer.address.CITY", "Oslo", "[MASKED]"},
		"number":      {Config{Rules: []string{"card"}}, "card", 4111111111111111, "[MASKED]"},
		"count":       {Config{Patterns: []string{`\d+`}}, "gen_ai.usage.input_tokens", 12, "12"},
		"no content":  {Config{NoContent: true}, "gen_ai.input.messages", "[]", "[NOT_CAPTURED]"},
		"not content": {Config{NoContent: true}, "gen_ai.request.model", "m", "m"},
	} {
		t.Run(name, func(t *testing.T) {
			records := everywhere(t, map[string]any{c.key: c.value})
			masker(t, c.config).Apply(records)
			// What the store keeps is the raw bytes.
			stored, err := new(otlp.Parser).Request(otlp.Traces, otlp.AppendRequest(nil, &records[0]))
			require.NoError(t, err)
			r := stored[0]
			for _, place := range []otlp.Attrs{r.Origin.Resource, r.Origin.ScopeAttrs, r.Attrs, r.Events[0].Attrs, r.Links[0].Attrs} {
				require.Equal(t, c.want, place.Get(c.key).Text())
			}
		})
	}
}

func TestMaskedIDsStayApart(t *testing.T) {
	m := masker(t, Config{Rules: []string{"email"}})
	user := func(id string) string {
		records := everywhere(t, map[string]any{"user.id": id})
		m.Apply(records)
		return records[0].Attrs.Get("user.id").Str()
	}
	require.Regexp(t, `^\[MASKED\]-[0-9a-f]{16}$`, user("ann@mail.test"))
	require.Equal(t, user("ann@mail.test"), user(`"Ann@mail.test"`))
	require.NotEqual(t, user("ann@mail.test"), user("bob@mail.test"))
	require.Contains(t, Aliases("ANN@mail.test", nil), user("ann@mail.test"))
	require.Equal(t, user("ann@mail.test"), user(user("ann@mail.test")), "an export is masked again when it is imported")
}

func TestConfigMistakes(t *testing.T) {
	require.ErrorContains(t, Config{Rules: []string{"phone"}}.Validate(), "use card, email, passwords, provider_keys")
	require.ErrorContains(t, Config{Patterns: []string{"("}}.Validate(), "missing closing )")
	require.ErrorContains(t, Config{Attributes: []string{"a["}}.Validate(), `"a["`)
}

func BenchmarkText(b *testing.B) {
	m := masker(b, Config{Rules: RuleNames()})
	message := `{"role":"user","parts":[{"type":"text","content":"` + strings.Repeat(`Order 4021 was due on Tuesday, and nothing came through.\n`, 8) + `"}]}`
	text := "[" + strings.Repeat(message+",", 50) + message + "]"
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		m.Content(text)
	}
}
