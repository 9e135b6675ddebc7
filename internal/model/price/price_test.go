package price

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

type (
	terms  = dialect.Terms
	tokens = dialect.Tokens
	extras = dialect.Extras
)

func listOf(t *testing.T, own map[string]Price) *List {
	list, err := NewList(nil, own)
	require.NoError(t, err)
	return list
}

func minute(t *testing.T, text string) Minute {
	at, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return MinuteOf(at.UnixNano())
}

func TestOffersAreFound(t *testing.T) {
	list := listOf(t, nil)
	const sonnet = "anthropic.claude-sonnet-4-5-20250929-v1:0"
	for offer, want := range map[Offer]string{
		{Model: "gpt-4.1-mini-2025-04-14"}:                                 "openai/gpt-4.1-mini",
		{Model: "gemini-3-pro"}:                                            "google/gemini-3-pro-preview",
		{Model: "claude-opus-5-6-20261201"}:                                "anthropic/claude-opus-5-6",
		{Model: "openai/GPT-4o"}:                                           "openai/gpt-4o",
		{Model: "openai:gpt-5"}:                                            "openai/gpt-5",
		{Model: "text-embedding-3-small"}:                                  "openai/text-embedding-3-small",
		{Model: "anthropic/claude-haiku-4.5"}:                              "anthropic/claude-haiku-4-5",
		{Model: "claude-opus-4-6[1m]"}:                                     "anthropic/claude-opus-4-6",
		{Model: "claude-haiku-4-5", Provider: "openai"}:                    "anthropic/claude-haiku-4-5",
		{Model: "claude-haiku-4-5", Provider: "langchain"}:                 "anthropic/claude-haiku-4-5",
		{Model: "claude-opus-4-5@20251101", Provider: "vertex.anthropic"}:  "google/claude-opus-4-5",
		{Model: "models/gemini-2.5-flash", Provider: "gcp.gemini"}:         "google/gemini-2.5-flash",
		{Model: "gemini-2.5-pro-preview-tts"}:                              "google/gemini-2.5-pro-tts",
		{Model: "o4-mini", Provider: "azure.ai.openai"}:                    "azure/o4-mini",
		{Model: "grok-3", Provider: "x_ai"}:                                "x-ai/grok-3",
		{Model: "groq/llama-3.3-70b-versatile", Provider: "litellm"}:       "groq/llama-3.3-70b-versatile",
		{Model: "us." + sonnet}:                                            "aws/regional." + sonnet,
		{Model: "bedrock/global." + sonnet}:                                "aws/global." + sonnet,
		{Model: "deployment-7", Terms: terms{RequestedModel: "gpt-4o"}}:    "openai/gpt-4o",
		{Model: "gpt-4o-mini", Terms: terms{RequestedModel: "gpt-4o"}}:     "openai/gpt-4o-mini",
		{"llama-3.3-70b-versatile", "openai", terms{Host: "api.groq.com"}}: "groq/llama-3.3-70b-versatile",

		{"claude-sonnet-4-5-20250929", "aws.bedrock", terms{RequestedModel: "global." + sonnet}}: "aws/global." + sonnet,
	} {
		if tariff := list.Tariff(offer); assert.NotNil(t, tariff, "%v", offer) {
			assert.Equal(t, want, tariff.Listing, "%v", offer)
		}
	}
	for _, unknown := range []Offer{
		{}, {Model: "mock-1"}, {Model: "gpt-5.99"}, {Model: "claude-opus-4-99"}, {Model: "whisper-1"},
		{Model: "deepseek-r1:7b", Provider: "openai"}, {Model: "mistral-small", Provider: "ollama"}, {Model: "ollama/deepseek-r1"},
		{Model: "deepseek-v4-pro", Provider: "groq"},
	} {
		assert.Nil(t, list.Tariff(unknown), "%v", unknown)
	}
}

// Each figure is worked out from the provider's price list, in microdollars.
func TestCallsAreBilledOnTheirTerms(t *testing.T) {
	list := listOf(t, nil)
	small := tokens{Input: 1000, Output: 100}
	for name, c := range map[string]struct {
		offer  Offer
		at     string
		tokens tokens
		extras extras
		want   float64
	}{
		"at the long prompt's edge": {offer: Offer{Model: "gemini-2.5-pro"}, tokens: tokens{Input: 200_000, Output: 10}, want: 200_000*1.25 + 10*10},
		"a long prompt":             {offer: Offer{Model: "gemini-2.5-pro"}, tokens: tokens{Input: 200_001, Output: 10}, want: 200_001*2.5 + 10*15},
		"before a change":           {offer: Offer{Model: "o3"}, at: "2025-06-09 23:59", tokens: small, want: 1000*10 + 100*40},
		"after a change":            {offer: Offer{Model: "o3"}, at: "2025-06-10 00:00", tokens: small, want: 1000*2 + 100*8},
		"peak hours":                {offer: Offer{Model: "deepseek-v4-pro"}, at: "2026-08-31 03:59", tokens: small, want: 1000*1.32 + 100*3.96},
		"off peak":                  {offer: Offer{Model: "deepseek-v4-pro"}, at: "2026-08-31 04:00", tokens: small, want: 1000*0.66 + 100*1.98},
		"a weekend":                 {offer: Offer{Model: "deepseek-v4-pro"}, at: "2026-08-30 03:00", tokens: small, want: 1000*0.66 + 100*1.98},
		"before there were peaks":   {offer: Offer{Model: "deepseek-v4-pro"}, at: "2026-08-03 03:00", tokens: small, want: 1000*0.435 + 100*0.87},
		"flex":                      {offer: Offer{"gpt-5.5", "openai", terms{Tier: "flex"}}, tokens: small, want: 1000*2.5 + 100*15},
		"priority":                  {offer: Offer{"gpt-5.5", "openai", terms{Tier: "priority"}}, tokens: small, want: 1000*12.5 + 100*75},
		"batch before a change":     {offer: Offer{"o3", "openai", terms{Tier: "batch"}}, at: "2025-05-01 12:00", tokens: small, want: 1000*5 + 100*20},
		"batch of a retired model":  {offer: Offer{"claude-3-haiku", "", terms{Tier: "batch"}}, tokens: small, want: 1000*0.125 + 100*0.625},
		"fast, in the US":           {offer: Offer{"claude-opus-5", "", terms{Tier: "fast", Region: "us"}}, tokens: small, want: 1000*11 + 100*55},
		"a region of Vertex AI": {offer: Offer{"claude-opus-4-5", "anthropic", terms{Host: "us-east5-aiplatform.googleapis.com"}},
			tokens: small, want: 1000*5.5 + 100*27.5},
		"both caches and searches": {offer: Offer{Model: "claude-haiku-4-5"}, tokens: tokens{Input: 1000, CacheRead: 600, CacheWrite: 300, Output: 50},
			extras: extras{CacheWrite1h: 200, WebSearches: 2}, want: 100*1 + 600*0.1 + 100*1.25 + 200*2 + 50*5 + 2*10_000},
		"audio, some of it cached": {offer: Offer{Model: "gemini-2.5-flash"}, tokens: tokens{Input: 1000, CacheRead: 300, Output: 10},
			extras: extras{InputAudio: 500, CacheReadAudio: 100}, want: 300*0.3 + 400*1 + 200*0.03 + 100*0.1 + 10*2.5},
		"an image": {offer: Offer{Model: "gemini-2.5-flash-image"}, tokens: tokens{Input: 10, Output: 1300},
			extras: extras{OutputImage: 1290}, want: 10*0.3 + 10*2.5 + 1290*30},
		"parts past their whole": {offer: Offer{Model: "gemini-2.5-flash"}, tokens: tokens{Input: 10}, extras: extras{InputAudio: 500}, want: 10 * 1},
		"a fee for each request": {offer: Offer{Model: "sonar", Provider: "perplexity"}, tokens: small, want: 1100 + 12_000},
	} {
		if c.at == "" {
			c.at = "2026-11-02 12:00"
		}
		bill := list.Bill(Charge{c.offer, Usage{Minute: minute(t, c.at), Tokens: c.tokens, Extras: c.extras}})
		assert.Equal(t, Bill{NanoUSD: int64(math.Round(c.want * 1000)), Calls: 1, Priced: 1}, bill, name)
	}
}

func TestNoCallCostsMoreThanTheWorst(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, p := range Builtin().Providers {
		for _, m := range p.Models {
			tariff := m.tariff(p, Offer{Terms: terms{Tier: []string{"", "priority", "batch"}[rng.IntN(3)]}})
			at := minute(t, "2026-11-02 00:00") + Minute(rng.IntN(minutesADay))
			in, out := 1+rng.Int64N(600_000), 1+rng.Int64N(9000)
			used := tokens{Input: 1 + rng.Int64N(in), Output: out, Reasoning: rng.Int64N(out)}
			used.CacheWrite = rng.Int64N(used.Input)
			cost := tariff.NanoUSD(&Usage{Minute: at, Tokens: used, Extras: extras{CacheWrite1h: int32(used.CacheWrite)}})
			assert.LessOrEqual(t, cost, tariff.WorstNanoUSD(at.time(), in, out), tariff.Listing)
		}
	}
}

func TestTheOperatorsPricesWin(t *testing.T) {
	list := listOf(t, map[string]Price{"GPT-4o": {InputPerMTok: 1}, "llama3.2:3b": {}, "groq/qwen": {PerCall: 0.5}, "eu-chat": {InputPerMTok: 3}})
	for offer, want := range map[Offer]int64{
		{Model: "azure/gpt-4o-2024-05-13"}:                1000,
		{"gpt-4o", "openai", terms{Tier: "batch"}}:        1000,
		{Model: "gpt-4o-mini"}:                            150,
		{Model: "ollama/llama3.2:3b"}:                     0,
		{Model: "qwen", Provider: "groq"}:                 5e8,
		{"gpt-4.1", "", terms{RequestedModel: "eu-chat"}}: 3000,
	} {
		assert.Equal(t, Bill{NanoUSD: want, Calls: 1, Priced: 1}, list.Bill(Charge{offer, Usage{Tokens: tokens{Input: 1}}}), "%v", offer)
	}
	assert.Nil(t, list.Tariff(Offer{Model: "qwen", Provider: "together"}))
	for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, err := NewList(nil, map[string]Price{"m": {OutputPerMTok: bad}})
		assert.ErrorContains(t, err, `"m"`)
	}
}

func TestCatalogueFiles(t *testing.T) {
	assert.Equal(t, string(builtinFile), string(Builtin().Encode()))
	file := func(model string) []byte {
		return []byte("\uFEFF\r\n[{\"id\": \"acme\", \"models\": [" + model + "]}]\r\n")
	}
	c, err := ParseCatalogue(file(`{"id": "m", "match": {"equals": "M-1"}, "prices": {"input_mtok": 2, "of_a_later_release": 1}}`))
	require.NoError(t, err)
	assert.Equal(t, "acme/m", c.find(Offer{Model: "m-1", Provider: "Acme"}).Listing)
	for model, want := range map[string]string{
		``:            "no model",
		`null`:        "model 1 needs",
		`{"id": "m"`:  "not a price catalogue",
		`{"id": "m"}`: "model 1 needs",
		`{"id": "m", "match": {"regex": "("}, "prices": {}}`:                                           "missing closing )",
		`{"id": "m", "match": {"equals": "m"}}`:                                                        "prices are missing",
		`{"id": "m", "match": {"equals": "m"}, "prices": {"input_mtok": -1}}`:                          "input_mtok: -1",
		`{"id": "m", "match": {"equals": "m"}, "prices": [{"constraint": {"start_date": "3/13"}}]}`:    `"3/13"`,
		`{"id": "m", "match": {"equals": "m"}, "prices": [{"constraint": {"start_time": "at noon"}}]}`: `"at noon"`,
	} {
		_, err := ParseCatalogue(file(model))
		assert.ErrorContains(t, err, want, model)
	}
}
