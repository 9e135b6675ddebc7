package router

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestTheTypeScriptClientDrivesAllFourTools(t *testing.T) {
	t.Parallel()
	script := filepath.Join(filepath.Dir(lenstest.NeedNodeModules(t)), "router-client.mjs")
	c := start(t, "", nil)
	for _, transport := range [][]string{{c.server.Router + "/mcp"}, {lenstest.Binary(t), "mcp", "router", "--url", c.server.Router}} {
		node := exec.CommandContext(t.Context(), lenstest.NeedProgram(t, "node"), append([]string{script}, transport...)...)
		node.Env = append(os.Environ(), auth.OwnerKeyEnv+"="+c.key)
		output, err := node.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.JSONEq(t, `{
			"tools": ["atl_complete_task", "atl_decide", "atl_execute", "atl_outcome"], "completed": "positive", "unmatched": "NO_MATCH",
			"executed": "[\"ann@example.com\"]", "duplicates": [false, true], "refused": "constraints.colour: is not a known member"
		}`, string(output))
	}
}

// shape is a schema without its prose.
func shape(schema gjson.Result) any {
	if !schema.IsObject() {
		return schema.Value()
	}
	out := object{}
	for name, member := range schema.Map() {
		if name != "description" {
			out[name] = shape(member)
		}
	}
	return out
}

func TestTheToolsAreTheContracts(t *testing.T) {
	t.Parallel()
	contract, err := os.ReadFile(lenstest.NeedShared(t, "contracts", "atl-tools.json"))
	require.NoError(t, err)
	c := start(t, "", nil)
	list := c.json(200, c.do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "Accept", "application/json, text/event-stream"))
	for _, want := range gjson.GetBytes(contract, "tools").Array() {
		got := list.Get("result.tools.#(name==" + want.Get("name").Raw + ")")
		assert.Equal(t, shape(want), shape(got.Get("{name,inputSchema,outputSchema}")))
	}
}

func TestDecisions(t *testing.T) {
	t.Parallel()
	cheap, dear := scripted(t, "cheap", 0), scripted(t, "dear", 0)
	c := start(t, "builtin: false\nbackends:\n"+cheap.Entry("cheap", 1, "")+dear.Entry("dear", 10, "trust: private"), nil)
	decide := func(more object) gjson.Result {
		more["task"] = "Classify as red or green"
		return c.tool("atl_decide", more)
	}
	execute := func(decision gjson.Result, input string) gjson.Result {
		return c.tool("atl_execute", about(decision, object{"input": input}))
	}

	// Constraints bind the execution, fallbacks included.
	assert.Equal(t, "dear", decide(object{"preferences": object{"quality": 1}}).Get("selected").Str)
	assert.Equal(t, "dear", decide(object{"preferences": object{"providers": []string{"dear"}}}).Get("selected").Str)
	assert.Equal(t, "BUDGET_EXCEEDED", decide(object{"constraints": object{"max_cost_usd": 0}}).Get("status").Str)
	assert.Equal(t, "NO_MATCH", decide(object{"required_capability": "paint"}).Get("status").Str)
	rejected := execute(decide(object{"constraints": object{"privacy": "private"}}), "dear=blue")
	assert.Equal(t, `[false,"EXECUTED",false,""]`, rejected.Get("[ok,execution_status,result_validation.passed,result]").Raw)
	assert.Empty(t, cheap.Calls())
	assert.Equal(t, `["cheap"]`, execute(decide(object{"max_retries": 0}), "cheap=503").Get("execution.attempts.#.provider_id").Raw)

	// A decision is executed and charged once, and only by its instance with its token.
	decision := decide(object{"constraints": object{"providers": []string{"cheap"}}})
	assert.Contains(t, c.refusal("atl_execute", about(decision, object{"input": "grass", "tenant_scope": "other"})), "tenant_scope")
	assert.Contains(t, c.refusal("atl_execute", about(decision, object{"input": "grass", "outcome_correlation_token": "x"})), "no such decision")
	stranger := client{t, c.server, c.server.NewKey("other", auth.Full)}
	assert.Contains(t, stranger.refusal("atl_execute", about(decision, object{"input": "grass"})), "no such decision")
	first, spent := execute(decision, "grass"), c.get("/v1/budget").Get("spent_usd").Num
	assert.Equal(t, "green", first.Get("result").Str)
	assert.Equal(t, first.Raw, execute(decision, "grass").Raw)
	assert.Equal(t, spent, c.get("/v1/budget").Get("spent_usd").Num)

	// Outcomes are learned once each, and outlast a kill.
	cheapest := object{"constraints": object{"mode": "cheapest"}}
	for range 6 {
		outcome := about(decide(cheapest), object{"outcome_status": "failure", "provider_id": "cheap", "request_id": "r-17", "attempt_outcomes": []any{object{"provider_id": "mine", "note": 1}, 2}})
		turn := c.tool("atl_outcome", outcome).Get("turn.turn_id").Str
		assert.Contains(t, c.lens("/api/v1/instances/default/turns/"+turn+"/otlp").Raw, "r-17")
		assert.True(t, c.tool("atl_outcome", outcome).Get("duplicate").Bool())
	}
	c.server.Kill()
	c.server.Args = []string{"--router", configFile(t, "decision_ttl: 1ms\nbuiltin: false\nbackends:\n"+cheap.Entry("cheap", 1, "")+dear.Entry("dear", 10, ""))}
	c.server.Restart()
	assert.Equal(t, `[6,0]`, c.get("/v1/backends").Get("backends.0.learned.0.[outcomes,right_rate]").Raw)
	decision = decide(cheapest)
	assert.Equal(t, "dear", decision.Get("selected").Str)

	time.Sleep(2 * time.Millisecond)
	assert.Contains(t, c.refusal("atl_execute", about(decision, object{"input": "grass"})), "expired")
}
