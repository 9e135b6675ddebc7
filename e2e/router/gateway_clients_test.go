package router

import (
	"context"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

var python = flag.String("python", "", "a Python that has the packages openai and anthropic, to run their clients too")

func TestTheOfficialClientsRunAToolLoop(t *testing.T) {
	t.Parallel()
	e2e := filepath.Join(lenstest.Root(), "e2e")
	t.Run("JavaScript", func(t *testing.T) {
		script := filepath.Join(lenstest.NeedNodeModules(t), "..", "gateway-client.mjs")
		runClients(t, []string{"node", script}, "chat", "messages", "agents")
	})
	t.Run("Go", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "goclients")
		// The clients are large, and compile in half the time unoptimised.
		build := exec.CommandContext(t.Context(), "go", "build", "-gcflags=github.com/openai/...=-N -l", "-gcflags=github.com/anthropics/...=-N -l", "-o", program, ".")
		build.Dir = filepath.Join(e2e, "goclients")
		output, err := build.CombinedOutput()
		require.NoError(t, err, "%s", output)
		runClients(t, []string{program}, "chat", "messages")
	})
	if *python != "" {
		t.Run("Python", func(t *testing.T) {
			runClients(t, []string{*python, filepath.Join(e2e, "python", "gateway_client.py")}, "chat", "messages")
		})
	}
}

// runClients has each client call a backend of each API, which stands behind one that fails and one that stalls.
func runClients(t *testing.T, command []string, clients ...string) {
	good := routertest.NewProvider(t, func(ctx context.Context, r received) script {
		s := routertest.Weather(ctx, r)
		s.Reasoning = "They want the weather."
		return s
	})
	bad := routertest.NewProvider(t, func(ctx context.Context, r received) script {
		switch model := r.Body.Get("model").Str; {
		case strings.HasPrefix(model, "cut"):
			return script{Text: "Half a", Midway: func() routertest.Mishap { return routertest.HangUp }}
		case model == "stalls-model":
			<-ctx.Done()
		}
		return script{Status: http.StatusServiceUnavailable}
	})
	owner := startGateway(t, good.Entry("gpt", "openai", ""), good.Entry("claude", "anthropic", ""),
		bad.Entry("fails", "openai", "fallback: [gpt]"), bad.Entry("stalls", "openai", "fallback: [gpt], timeout: 100ms"),
		bad.Entry("cut-gpt", "openai", ""), bad.Entry("cut-claude", "anthropic", ""))
	c := owner.with(object{"name": "forecaster", "budget": object{"perDayUsd": 5}})
	run := func(key, base string, models ...string) (results []string) {
		var pairs []string
		for _, client := range clients {
			for _, model := range models {
				if client != "agents" || !strings.Contains(model, "claude") {
					pairs = append(pairs, client+"/"+model)
				}
			}
		}
		cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], pairs...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "OPENAI_BASE_URL=" + c.server.Router + base + "/v1", "OPENAI_API_KEY=" + key,
			"ANTHROPIC_BASE_URL=" + c.server.Router + base, "ANTHROPIC_API_KEY=" + key}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		require.NoError(t, err, "%s%s", output, &stderr)
		results = strings.Split(strings.TrimSpace(string(output)), "\n")
		require.Len(t, results, len(pairs), "%s", output)
		return results
	}
	const answer = "The weather: sun in Oslo; sun in Tromsø"
	results := run(c.key, "", "gpt", "claude", "fails")
	for _, result := range results {
		assert.Contains(t, result, answer)
	}
	owner.requireBilled(good)
	stats := owner.lens(instancePath + "/stats?range=24h&agentId=forecaster&groupBy=tool")
	assert.EqualValues(t, 2*len(results), stats.Get("turns").Int())
	assert.EqualValues(t, 2*len(results), stats.Get(`groups.tool.#(name=="get_weather").tool.calls`).Int(), stats.Raw)
	assert.Positive(t, owner.lens(instancePath+"/stats?range=24h&groupBy=model").Get(`groups.model.#(name=="claude-model").firstTokenMs.p50`).Num)
	sessions := owner.lens(instancePath + "/sessions?limit=100").Get("items").Array()
	require.Len(t, sessions, len(results), "each loop is one session")
	for _, session := range sessions {
		conversation := owner.lens(instancePath + "/sessions/" + session.Get("sessionId").Str).Raw
		assert.Contains(t, conversation, answer)
	}

	for _, result := range run(c.key, "/sessions/recorded", "stalls", "cut-gpt", "cut-claude") {
		if strings.Contains(result, "/cut-") {
			assert.Contains(t, result, "the stream ended before the reply did")
		} else {
			assert.Contains(t, result, answer)
		}
	}
	for _, result := range run(owner.with(object{"budget": object{"perDayUsd": 0}}).key, "", "gpt") {
		assert.Contains(t, result, "is left of the key's budget of $0 a day")
	}
	assert.EqualValues(t, len(clients), owner.lens(instancePath+"/stats?range=24h&outcome=REFUSED").Get("turns").Int(), "no client tried again")

	calls, spent := len(good.Received()), owner.get("/v1/budget").Get("spent_usd").Num
	for _, result := range run(c.key, "/replay/recorded", "gpt") {
		assert.Contains(t, result, answer)
	}
	assert.Len(t, good.Received(), calls)
	assert.Equal(t, spent, owner.get("/v1/budget").Get("spent_usd").Num)
}
