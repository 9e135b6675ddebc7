package lenstest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// Month is thirty days of a made-up product's turns in a server, and the same in a DuckDB file as the tables turns and calls.
type Month struct {
	*Server
	// Cause is the pair of labels, as groupBy names them, with which turns were made to fail more often.
	Cause map[string]string
	// DuckDB is the program, and Database its file.
	DuckDB, Database string
	Questions        []Question
}

// Question is asked of lenscol and of DuckDB. Both answer with a number for each of some names.
type Question struct {
	Name, Path, SQL string
	// Names and Numbers are gjson paths into lenscol's reply.
	Names, Numbers string
	// Within is how far apart the numbers may be, as a share.
	Within float64
}

// SendMonth fills the server's default instance.
func (s *Server) SendMonth(turns, seed int) *Month {
	s.t.Helper()
	truth := filepath.Join(s.t.TempDir(), "month")
	m := &Month{Server: s, DuckDB: NeedProgram(s.t, "duckdb"), Database: truth + ".duckdb"}
	cause := Agentload(s.t, s.Key, "month", "-url", s.OTLP+"/v1/traces", "-turns", strconv.Itoa(turns), "-seed", strconv.Itoa(seed), "-truth", truth).Cause
	m.Cause = map[string]string{}
	for key, value := range cause {
		builtIn := map[string]string{"service.version": "release", "deployment.environment.name": "environment"}
		m.Cause[cmp.Or(builtIn[key], "attr."+key)] = value
	}
	m.SQL(fmt.Sprintf("create table turns as from read_csv('%s.turns.csv', types={'trace_id': 'varchar'}); "+
		"create table calls as from read_csv('%[1]s.calls.csv', types={'trace_id': 'varchar'})", truth))
	request := m.SQL(`select "app.request_id" from turns limit 1 offset ` + strconv.Itoa(turns/3)).Get("0.app*").Str
	m.Questions = []Question{
		{"cost by customer", "/stats?groupBy=attr.customer.id&limit=20", `select "customer.id", sum(usd) from turns group by 1 order by 2 desc limit 20`,
			`groups.attr\.customer\.id.#.name`, `groups.attr\.customer\.id.#.costUsd`, 1e-9},
		{"cost of one customer", "/stats?attr=customer.id=c7", `select count(*), sum(usd) from turns where "customer.id" = 'c7'`, "[turns]", "[costUsd]", 1e-9},
		{"cost by user", "/stats?groupBy=user&limit=20", `select "user", sum(usd) from turns group by 1 order by 2 desc limit 20`,
			"groups.user.#.name", "groups.user.#.costUsd", 1e-9},
		{"the 20 costliest turns", "/search?sort=cost&limit=20", `select trace_id, usd from turns order by usd desc, start_ms desc limit 20`,
			"items.#.traceId", "items.#.costUsd", 1e-9},
		{"failed turns by day", "/stats?outcome=FAILED&step=1d", `select strftime(epoch_ms(day * 86400000), '%Y-%m-%dT00:00:00Z'), n from ` +
			`(select start_ms // 86400000 as day, count(*) as n from turns where failed group by 1)`, "series.#(turns>0)#.start", "series.#(turns>0)#.turns", 0},
		{"p95 time to first token by model", "/stats?groupBy=model", `select model, quantile_disc(first_token_ms, 0.95) from calls group by 1`,
			"groups.model.#.name", "groups.model.#.firstTokenMs.p95", 0.022},
		{"failure rate by day and release, for one plan", "/stats?attr=customer.plan=v1&step=1d&seriesBy=release&figures=turns",
			`select release || ' ' || strftime(epoch_ms(day * 86400000), '%Y-%m-%dT00:00:00Z'), rate from (select "service.version" as release, ` +
				`start_ms // 86400000 as day, avg(failed::int) as rate from turns where "customer.plan" = 'v1' group by 1, 2)`, "", "", 1e-9},
		{"the turn with one request id", "/search?attr=" + url.QueryEscape("app.request_id="+request),
			`select trace_id, usd from turns where "app.request_id" = '` + request + `'`, "items.#.traceId", "items.#.costUsd", 1e-9},
	}
	return m
}

// SQL runs SQL in DuckDB, and returns the rows of its last statement.
func (m *Month) SQL(sql string) gjson.Result {
	m.t.Helper()
	output, err := exec.CommandContext(m.t.Context(), m.DuckDB, "-init", os.DevNull, "-json", m.Database, sql).CombinedOutput()
	require.NoError(m.t, err, "%s", output)
	return gjson.ParseBytes(output[max(0, strings.Index(string(output), "[{")):])
}

// Get returns the reply to a path of the default instance.
func (m *Month) Get(path string) []byte {
	m.t.Helper()
	reply := m.Do(http.MethodGet, m.API+"/api/v1/instances/default"+path, m.Key, nil)
	require.Equal(m.t, http.StatusOK, reply.Status, "%s", reply.Body)
	return reply.Body
}

// Check requires that lenscol answers each question as DuckDB does.
func (m *Month) Check(t testing.TB) {
	t.Helper()
	for _, q := range m.Questions {
		want, got := map[string]float64{}, q.answerIn(m.Get(q.Path))
		for _, row := range m.SQL(q.SQL).Array() {
			cells := row.Get("@values").Array()
			want[cells[0].String()] = cells[1].Float()
		}
		require.NotEmpty(t, want, q.Name)
		require.Len(t, got, len(want), q.Name)
		for name, number := range want {
			require.Contains(t, got, name, q.Name)
			require.InDelta(t, number, got[name], q.Within*number, "%s: %s", q.Name, name)
		}
	}
}

func (q *Question) answerIn(reply []byte) map[string]float64 {
	answer := map[string]float64{}
	if q.Names == "" {
		for _, group := range gjson.GetBytes(reply, "groups.release").Array() {
			for _, point := range group.Get("series.#(turns>0)#").Array() {
				answer[group.Get("name").Str+" "+point.Get("start").Str] = point.Get("outcomes.FAILED").Float() / point.Get("turns").Float()
			}
		}
		return answer
	}
	numbers := gjson.GetBytes(reply, q.Numbers).Array()
	for i, name := range gjson.GetBytes(reply, q.Names).Array() {
		answer[name.String()] = numbers[i].Float()
	}
	return answer
}
