package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
)

func TestAMonthEqualsDuckDB(t *testing.T) {
	t.Parallel()
	monthEqualsDuckDB(t, startAPI(t))
}

func monthEqualsDuckDB(t *testing.T, c *apiClient) {
	m := c.server.SendMonth(20_000, 3)
	// The first read files every turn that waits, which on a busy machine can outlast a request.
	c.server.Await(func() bool { return c.do(http.MethodGet, c.v1+"/stats", nil).Status != http.StatusServiceUnavailable })
	m.Check(t)

	t.Run("explain finds the cause", func(t *testing.T) {
		var want query.Traits
		for of, value := range m.Cause {
			want = append(want, query.Trait{Of: query.Grouping(of), Name: value})
		}
		items := getAs[query.Explanation](c, c.v1+"/explain?outcome=failed").Items
		require.Len(t, items, 1)
		assert.ElementsMatch(t, want, items[0].Where)
		assert.Contains(t, c.server.Run("explain", "--outcome", "failed"), " and ")
	})

	t.Run("DuckDB reads the exports", func(t *testing.T) {
		const sums = `select %s, count(*), sum(%s), round(sum(%s), 6), count(distinct trace_id) from %s group by 1 order by 1`
		for _, format := range []string{"parquet", "csv"} {
			turns, calls := filepath.Join(t.TempDir(), "turns."+format), filepath.Join(t.TempDir(), "calls."+format)
			c.server.Run("export", "-o", turns, "--attr", "app.region=v1")
			c.server.Run("export", "-o", calls, "--attr", "app.region=v1", "--of", "calls")
			plan := map[string]string{"parquet": `labels['customer.plan']`, "csv": `(labels->>'$."customer.plan"')`}[format]
			const chosen = `(from turns where "app.region" = 'v1')`
			assert.Equal(t, m.SQL(fmt.Sprintf(sums, `"customer.plan" || "service.version"`, "input", "usd", chosen)).Get("#.@values").Raw,
				m.SQL(fmt.Sprintf(sums, plan+" || release", "input_tokens", "cost_usd", "'"+turns+"'")).Get("#.@values").Raw, format)
			assert.Equal(t, m.SQL(fmt.Sprintf(sums, "model", "first_token_ms", "usd", "calls semi join "+chosen+" using (trace_id)")).Get("#.@values").Raw,
				m.SQL(fmt.Sprintf(sums, "model", "round(first_token_ms)::int", "cost_usd", "'"+calls+"'")).Get("#.@values").Raw, format)
		}
	})

	// Some turns are sent again, one gets a late call, and a user is erased.
	again := c.ok(http.MethodGet, c.v1+"/export?format=protobuf&attr=customer.id=c7", nil)
	file := filepath.Join(t.TempDir(), "again.pb")
	require.NoError(t, os.WriteFile(file, again, 0o600))
	c.server.Run("import", file)
	late := m.SQL(`select trace_id, start_ms from turns where "customer.id" = 'c7' and "user" != 'u7-3' order by start_ms limit 1`).Get("0")
	start := late.Get("start_ms").Int() * int64(time.Millisecond)
	c.ingest("traces", "application/json", fmt.Appendf(nil, `{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": %q, "spanId": "0000000000000002",
		"parentSpanId": "0000000000000004", "name": "chat", "startTimeUnixNano": "%d", "endTimeUnixNano": "%[2]d", "attributes": [
		{"key": "gen_ai.request.model", "value": {"stringValue": "gpt-4.1"}}, {"key": "gen_ai.usage.input_tokens", "value": {"intValue": 100000}}]}]}]}]}`,
		late.Get("trace_id").Str, start+int64(time.Millisecond)))
	c.ok(http.MethodDelete, c.v1+"/users/u7-3", nil)
	m.SQL(fmt.Sprintf(`update turns set usd = usd + 0.2 where trace_id = '%s';
		delete from calls where trace_id in (select trace_id from turns where "user" = 'u7-3'); delete from turns where "user" = 'u7-3'`, late.Get("trace_id").Str))
	m.Check(t)
	c.ok(http.MethodPost, "/api/v1/compact", nil)
	c.server.Restart()
	m.Check(t)
}

func TestPrometheusRunsTheDashboard(t *testing.T) {
	t.Parallel()
	prometheus := lenstest.NeedProgram(t, "prometheus")
	c := startAPI(t)
	failed := chatTurn(2, "s", 0, "gen_ai.agent.name", "say \"hi\"\\\n")
	failed.status = ptrace.StatusCodeError
	c.send(chatTurn(1, "s", 0, "gen_ai.response.time_to_first_chunk", 0.5), failed, chatTurn(3, "s", time.Hour))
	c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(1)+"/feedback", `{"name":"helpful","value":1}`)

	dir := t.TempDir()
	example, err := os.ReadFile(filepath.Join(lenstest.Root(), "deploy", "prometheus.yaml"))
	require.NoError(t, err)
	config := strings.NewReplacer("localhost:4319", strings.TrimPrefix(c.server.API, "http://"), "30s", "200ms", "/etc/prometheus", dir).Replace(string(example))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "lenscol.key"), []byte(c.key), 0o600))
	address := lenstest.FreeAddress(t)
	p := lenstest.Launch(t, nil, prometheus, "--config.file", filepath.Join(dir, "config.yaml"), "--storage.tsdb.path", dir, "--web.listen-address", address)
	ask := func(expression string) gjson.Result {
		_, body := attempt(t.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(expression), "", nil)
		return gjson.GetBytes(body, "data.result")
	}
	p.Await(func() bool { return ask("sum(lenscol_turns)").Get("0.value.1").Str == "2" })
	assert.Equal(t, "say \"hi\"\\\n", ask("lenscol_failed_turns > 0").Get("0.metric.agent").Str)

	dashboard, err := os.ReadFile(filepath.Join(lenstest.Root(), "deploy", "grafana.json"))
	require.NoError(t, err)
	require.True(t, json.Valid(dashboard))
	expressions := gjson.GetBytes(dashboard, "panels.#.targets.#.expr|@flatten").Array()
	require.NotEmpty(t, expressions)
	for _, expression := range expressions {
		assert.NotEmpty(t, ask(strings.ReplaceAll(expression.Str, "$agent", ".*")).Array(), expression.Str)
	}
}
