package price

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

func TestLookup(t *testing.T) {
	table, err := New(nil)
	require.NoError(t, err)
	for sent, model := range map[string]string{
		"gpt-4.1-mini-2025-04-14": "gpt-4.1-mini", "openai/GPT-4o": "gpt-4o", "openai:gpt-5": "gpt-5", "gpt-4o-2024-05-13": "gpt-4o-2024-05-13",
		"claude-haiku-4-5-20251001": "claude-haiku-4-5", "anthropic/claude-haiku-4.5": "claude-haiku-4-5",
		"us.anthropic.claude-sonnet-4-5-20250929-v1:0": "claude-sonnet-4-5", "claude-3-5-sonnet-v2@20241022": "claude-3-5-sonnet",
		"claude-3-5-haiku-latest": "claude-3-5-haiku", "claude-opus-4-6[1m]": "claude-opus-4-6",
		"models/gemini-2.5-flash-preview-05-20": "gemini-2.5-flash", "gemini-2.0-flash-001": "gemini-2.0-flash",
	} {
		got, found := table.Lookup(sent)
		assert.True(t, found, sent)
		assert.Equal(t, builtin[model], got, sent)
	}
	for _, unknown := range []string{"", "mock-1", "gpt-4o-audio-preview", "gpt-5.99", "claude-opus-4-99", "ft:gpt-4o:acme::abc"} {
		_, found := table.Lookup(unknown)
		assert.False(t, found, unknown)
	}
}

func TestOverrides(t *testing.T) {
	own := Price{InputPerMTok: 1}
	table, err := New(map[string]Price{"GPT-4o": own, "llama3.2:3b": {}})
	require.NoError(t, err)
	for model, want := range map[string]Price{"azure/gpt-4o-2024-05-13": own, "gpt-4o-mini": builtin["gpt-4o-mini"], "ollama/llama3.2:3b": {}} {
		got, found := table.Lookup(model)
		assert.True(t, found, model)
		assert.Equal(t, want, got, model)
	}
	for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, err := New(map[string]Price{"m": {OutputPerMTok: bad}})
		assert.ErrorContains(t, err, `"m"`)
	}
}

func TestCacheIsPricedApart(t *testing.T) {
	tokens := dialect.Tokens{Input: 1000, CacheRead: 600, CacheWrite: 100, Output: 50, Reasoning: 20}
	assert.EqualValues(t, 300*1000+600*100+100*1250+50*5000, Price{1, 5, 0.1, 1.25}.NanoUSD(tokens))
	assert.EqualValues(t, 1000*1000+50*5000, Price{InputPerMTok: 1, OutputPerMTok: 5}.NanoUSD(tokens))
}
