package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
)

// exportedCosts returns the cost of each turn that has one, as the CSV export gives it.
func exportedCosts(t *testing.T, c *apiClient) map[string]float64 {
	rows, err := csv.NewReader(bytes.NewReader(c.ok(http.MethodGet, c.v1+"/export?format=csv", nil))).ReadAll()
	require.NoError(t, err)
	costs := map[string]float64{}
	for _, row := range rows[1:] {
		if usd, err := strconv.ParseFloat(row[slices.Index(rows[0], "cost_usd")], 64); err == nil {
			costs[row[0]] = usd
		}
	}
	return costs
}

func modelCall(provider, model string, input, output, cacheRead, cacheWrite int) map[string]any {
	return map[string]any{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.response.model": model,
		"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output,
		"gen_ai.usage.cache_read.input_tokens": cacheRead, "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
	}
}

func TestCallsWithKnownPrices(t *testing.T) {
	t.Parallel()
	type call struct {
		At                                   time.Time
		Provider, Model                      string
		Input, Output, CacheRead, CacheWrite int
		USD                                  float64
	}
	file, err := os.ReadFile(lenstest.NeedShared(t, "prices", "calls.jsonl"))
	require.NoError(t, err)
	var calls []call
	var spans []plainSpan
	for line := range bytes.Lines(file) {
		c := decodeAs[call](t, line)
		calls = append(calls, c)
		spans = append(spans, plainSpan{
			turn: len(calls), ago: time.Since(c.At), attributes: modelCall(c.Provider, c.Model, c.Input, c.Output, c.CacheRead, c.CacheWrite),
		})
	}
	api := startAPI(t)
	api.send(spans...)
	costs := exportedCosts(t, api)
	for i, c := range calls {
		if usd, priced := costs[turnNumbered(i+1)]; assert.True(t, priced, "%+v", c) {
			assert.InDelta(t, c.USD, usd, c.USD/200+1e-9, "%+v", c)
		}
	}
}

func TestATurnCostsTheSameEverywhere(t *testing.T) {
	t.Parallel()
	const turns = 40
	rng := rand.New(rand.NewPCG(15, 3))
	oneOf := func(texts ...string) string { return texts[rng.IntN(len(texts))] }
	// Prices or hours change at each of these times, and a turn's calls lie on both sides.
	changes := []string{"2025-06-10T00:00:00Z", "2026-03-13T00:00:00Z", "2026-08-17T00:00:00Z", "2026-08-31T04:00:00Z"}
	var spans []plainSpan
	for turn := 1; turn <= turns; turn++ {
		change, err := time.Parse(time.RFC3339, oneOf(changes...))
		require.NoError(t, err)
		spans = append(spans, plainSpan{turn: turn, ago: time.Since(change) + time.Hour, attributes: map[string]any{
			"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": oneOf("a", "b"), "session.id": fmt.Sprint("s", turn),
		}})
		for id := range 1 + rng.IntN(5) {
			input := 1000 + rng.IntN(400_000)
			call := modelCall("", oneOf("o3", "gpt-5.5", "claude-opus-4-6", "deepseek-v4-pro", "gemini-2.5-pro"), input, rng.IntN(999), rng.IntN(input), 0)
			call["openai.response.service_tier"] = oneOf("default", "flex", "priority")
			spans = append(spans, plainSpan{
				turn: turn, id: id + 2, parent: 1, ago: time.Since(change) + time.Duration(rng.IntN(3600)-1800)*time.Second, attributes: call,
			})
		}
	}
	api := startAPI(t)
	rng.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	for part := range slices.Chunk(spans, 30) {
		api.send(part...)
	}

	exported, total := exportedCosts(t, api), 0.0
	list := getAs[query.TurnList](api, api.v1+"/search?sort=cost")
	require.Len(t, list.Items, turns)
	for i, item := range list.Items {
		usd := *item.CostUSD
		total += usd
		assert.GreaterOrEqual(t, *list.Items[max(0, i-1)].CostUSD, usd)
		assert.Equal(t, usd, exported[item.TraceID])
		assert.Equal(t, usd, *getAs[query.Stats](api, api.v1+"/stats?sessionId="+item.SessionID).CostUSD)
		outline, steps := getAs[query.Outline](api, api.v1+"/turns/"+item.TraceID), 0.0
		assert.Equal(t, usd, *outline.Turn.CostUSD)
		for _, step := range outline.Steps[1:] {
			steps += *step.CostUSD
		}
		assert.InDelta(t, usd, steps, 1e-10)
	}
	stats := getAs[query.Stats](api, api.v1+"/stats?groupBy=model&groupBy=agent")
	assert.InDelta(t, total, *stats.CostUSD, 1e-10)
	for grouping, groups := range stats.Groups {
		sum := 0.0
		for _, group := range groups {
			sum += *group.CostUSD
		}
		assert.InDelta(t, total, sum, 1e-10, grouping)
	}
}

func TestTheOwnerChangesPrices(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	api.send(
		plainSpan{turn: 1, attributes: modelCall("acme", "acme/m 1", 1000, 100, 0, 0)},
		plainSpan{turn: 2, attributes: modelCall("openai", "gpt-99", 1000, 100, 0, 0)},
		plainSpan{turn: 3, attributes: modelCall("openai", "gpt-4o", 1000, 100, 0, 0)},
	)
	assert.Equal(t, []query.UnpricedModel{{Model: "acme/m 1", Provider: "acme", Calls: 1, Tokens: 1100}, {Model: "gpt-99", Provider: "openai", Calls: 1, Tokens: 1100}},
		getAs[query.UnpricedList](api, api.v1+"/unpriced").Items)
	assert.Contains(t, api.server.Run("prices"), "gpt-99")

	assert.Contains(t, api.server.Run("prices", "set", "acme/m 1", "--input", "2", "--output", "10"), "$10")
	file := filepath.Join(t.TempDir(), "data.json")
	catalogue := `[{"id": "openai", "models": [{"id": "gpt-99", "match": {"equals": "gpt-99"}, "prices": {"input_mtok": 1, "output_mtok": 1}}]}]`
	require.NoError(t, os.WriteFile(file, []byte(catalogue), 0o600))
	api.server.Run("prices", "update", file)
	api.problem(http.StatusBadRequest, http.MethodPut, "/api/v1/prices/catalogue", `{"gpt-4o": {"input_cost_per_token": 1}}`)
	api.problem(http.StatusBadRequest, http.MethodPut, "/api/v1/prices/models/m", `{"inputPerMTok": -1}`)
	for range 2 {
		assert.Equal(t, map[string]float64{turnNumbered(1): 0.003, turnNumbered(2): 0.0011, turnNumbered(3): 0.0035}, exportedCosts(t, api))
		assert.Equal(t, 0.0076, *getAs[query.Stats](api, api.v1+"/stats").CostUSD)
		assert.Empty(t, getAs[query.UnpricedList](api, api.v1+"/unpriced").Items)
		api.server.Restart()
	}

	api.server.Run("prices", "remove", "ACME/M 1")
	api.server.Run("prices", "reset")
	assert.Equal(t, 0.0035, *getAs[query.Stats](api, api.v1+"/stats").CostUSD)
}

func TestUISetsAPrice(t *testing.T) {
	t.Parallel()
	newBrowser(t).run(t, "an unpriced model", func(t *testing.T, b *browser, c *apiClient) {
		c.send(plainSpan{turn: 1, attributes: modelCall("acme", "m-1", 1000, 100, 0, 0)})
		b.open("/settings/prices")
		b.follow("a", "Set its price")
		b.fill("[name=input]", "$2")
		b.fill("[name=output]", "1,5")
		b.follow("button", "Save the price")
		b.expectStatus(http.StatusBadRequest)
		b.sees("[role=alert]", "Output must be a number")
		evaluate[string](b, "document.querySelector('[name=output]').value = '10'")
		b.follow("button", "Save the price")
		b.sees("main", "Every model that was called has a price", "m-1", "$10")
		b.audit()
		assert.Equal(t, 0.003, *getAs[query.Stats](c, c.v1+"/stats").CostUSD)
		b.follow("button", "Remove")
		b.sees("main", "Unpriced model")
	})
}
