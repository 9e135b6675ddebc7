package router

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestAnAlertSaysThatABudgetIsNearlySpent(t *testing.T) {
	t.Parallel()
	c := startGateway(t, saying(t, script{Text: "Hi", Output: 100}).Entry("gpt", "openai", ""))
	key := c.with(object{"name": "daily", "budget": object{"perDayUsd": 0.0035}})
	for range 3 { // each costs a little over $0.001
		require.Equal(t, http.StatusOK, key.chat("gpt", object{"max_tokens": 100}).Status)
	}
	s := c.server
	alerts := s.API + "/api/v1/instances/default/alerts"
	require.Equal(t, http.StatusCreated, s.Do(http.MethodPost, alerts, s.Key, object{"name": "budgets", "metric": "budgetShare", "above": 0.8}).Status)
	var firing []gjson.Result
	s.Await(func() bool {
		firing = gjson.GetBytes(s.Do(http.MethodGet, alerts, s.Key, nil).Body, "items.0.firing").Array()
		return len(firing) > 0
	})
	require.Len(t, firing, 1)
	assert.InDelta(t, 0.87, firing[0].Get("value").Num, 0.05)
	assert.Contains(t, s.Run("alerts"), "the day of daily (key_")
}
