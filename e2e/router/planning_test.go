package router

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/routertest"
)

// scripted answers as the prompt tells it to: "mid=Lyon" makes the model mid say Lyon, and "mid=503" fail.
func scripted(t *testing.T, id string, delay time.Duration) *routertest.Model {
	return routertest.NewModel(t, func(_ context.Context, call routertest.Call) routertest.Answer {
		time.Sleep(delay)
		_, script, _ := strings.Cut(call.Prompt, id+"=")
		switch word, _, _ := strings.Cut(script, " "); word {
		case "":
			return routertest.Answer{Text: "green"}
		case "503":
			return routertest.Answer{Status: http.StatusServiceUnavailable}
		case "403":
			return routertest.Answer{Status: http.StatusForbidden, Text: "not for " + providerKey}
		default:
			return routertest.Answer{Text: word}
		}
	})
}

const providerKey = "sk-the-providers-own-key"

func TestPlanning(t *testing.T) {
	t.Parallel()
	tiny, mid, local, large := scripted(t, "tiny", 300*time.Millisecond), scripted(t, "mid", 300*time.Millisecond), scripted(t, "local", 300*time.Millisecond), scripted(t, "large", 0)
	owner := start(t, "builtin: false\nbackends:\n"+tiny.Entry("tiny", 1, "api_key_env: PROVIDER_KEY")+mid.Entry("mid", 2, "quality: 0.85")+
		local.Entry("local", 3, "trust: private, quality: 0.7")+large.Entry("large", 100, ""), []string{"PROVIDER_KEY=" + providerKey})
	// Each instance learns by itself, so each subtest starts knowing nothing.
	subtest := func(name string, test func(*testing.T, client)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, client{t, owner.server, owner.server.NewKey(strings.Fields(name)[0], auth.Full)})
		})
	}
	mode := func(name string) object { return object{"mode": name} }

	subtest("modes differ", func(t *testing.T, c client) {
		for _, want := range [][2]string{{"cheapest", "tiny"}, {"balanced", "mid"}, {"best", "large"}, {"private", "local"}} {
			assert.Equal(t, `["`+want[1]+`"]`, tried(c.run(classify, mode(want[0]))), want[0])
		}
		task := c.run(classify, mode("fastest"))
		quickest := task.Get("explanation.0.candidates.#(id==" + task.Get("result.backend").Raw + ").estimated_latency_ms").Int()
		for _, millis := range task.Get("explanation.0.candidates.#.estimated_latency_ms").Array() {
			assert.LessOrEqual(t, quickest, millis.Int())
		}
	})

	subtest("failed checks and outages escalate, and all is charged", func(t *testing.T, c client) {
		task := c.run(classify+" tiny=blue mid=503", mode("cheapest"))
		assert.Equal(t, `["tiny","mid","local"]`, tried(task))
		execution := c.get("/v1/tasks/" + task.Get("id").Str + "/execution")
		assert.Equal(t, `[["rejected","unavailable","answered"],true]`, execution.Get("[attempts.#.status,fallback_used]").Raw)
		tokens := execution.Get("attempts.0.tokens.input").Num + 10
		assert.InDelta(t, tokens*(1+3)/1e6, task.Get("cost.usd").Num, 1e-12)
		stats := c.lens("/api/v1/instances/failed/stats?range=1h")
		assert.InDelta(t, task.Get("cost.usd").Num, stats.Get("costUsd").Num, 1e-12)
		assert.EqualValues(t, 20, stats.Get("tokens.output").Int())
	})

	subtest("agreement stands in for a check", func(t *testing.T, c client) {
		const question = "What colour is grass? "
		task := c.run(question, nil)
		assert.Equal(t, `["tiny","mid"]`, tried(task))
		assert.Equal(t, `["form","agreement"]`, task.Get("result.result_validation.checks.#.name").Raw)

		task = c.run(question+"tiny=A mid=B large=C \nA. x\nB. y\nC. z", nil)
		assert.Equal(t, `["tiny","mid","large"]`, tried(task))
		assert.Equal(t, "C", task.Get("result.text").Str)
		assert.Contains(t, task.Get("result.result_validation.not_checked").Raw, "agreement: no two answers agree")
		assert.Equal(t, `["tiny"]`, tried(c.run(question, mode("cheapest"))))
	})

	subtest("private tasks fail sooner than leave", func(t *testing.T, c client) {
		task := c.run(classify+" local=503 secret", mode("private"))
		assert.Equal(t, `["local","local","local"]`, tried(task))
		assert.Equal(t, "actor.agents.exhausted", task.Get("error.code").Str)
		assert.Equal(t, `["local"]`, tried(c.run("What is the secret?", mode("private"))))
		for _, external := range []*routertest.Model{tiny, mid, large} {
			for _, call := range external.Calls() {
				assert.NotContains(t, call.Prompt, "secret")
			}
		}
	})

	subtest("budgets bound output, or refuse", func(t *testing.T, c client) {
		task := c.run(classify+" bounded", object{"budget": object{"per_task_usd": 0.0005, "per_day_usd": 1e30}, "mode": "cheapest"})
		assert.Equal(t, `{"per_task_usd":0.0005,"per_day_usd":10}`, task.Get("budget").Raw)
		assert.Equal(t, 0.0005, c.get("/v1/tasks/"+task.Get("id").Str+"/execution").Get("attempts.0.reserved_usd").Num)
		for _, budget := range []object{{"per_task_usd": 0, "per_day_usd": 1}, {"per_task_usd": 1, "per_day_usd": task.Get("cost.usd").Num + 0.0002}} {
			assert.Equal(t, `["actor.budget.exceeded",0]`, c.run(classify, object{"budget": budget}).Get("[error.code,cost.usd]").Raw)
		}
	})

	subtest("keys of providers stay out of replies, spans and the log", func(t *testing.T, c client) {
		task := c.run(classify+" tiny=403", mode("cheapest"))
		execution := c.get("/v1/tasks/" + task.Get("id").Str + "/execution").Raw
		spans := c.lens("/api/v1/instances/keys/turns/" + task.Get("result.turn.turn_id").Str + "/otlp").Raw
		assert.Contains(t, execution, "not for [MASKED]")
		assert.NotContains(t, task.Raw+execution+spans+c.server.Output(), providerKey)
	})
}

func TestABrokenBackendIsRestedUnlessItIsTheLast(t *testing.T) {
	t.Parallel()
	broken, sound := scripted(t, "broken", 0), scripted(t, "sound", 0)
	c := start(t, "builtin: false\nbackends:\n"+broken.Entry("broken", 1, "trust: private")+sound.Entry("sound", 2, ""), nil)
	for range 2 {
		c.run(classify+" broken=503", object{"mode": "private"})
	}
	task := c.run(classify, object{"mode": "cheapest"})
	assert.Equal(t, `["sound"]`, tried(task))
	assert.Equal(t, "its circuit breaker is open", task.Get("explanation.0.candidates.0.excluded_because").Str)
	assert.Equal(t, "succeeded", c.run(classify, object{"mode": "private"}).Get("state").Str)
}
