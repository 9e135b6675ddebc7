package bench

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var monthTurns = flag.Int("month", 1_000_000, "how many turns BenchmarkMonth sends")

// overview is what that page asks for, and the queries that give DuckDB's user the same.
var overview = func() lenstest.Question {
	const figures = `count(*), sum(failed::int), sum(input), sum(output), sum(usd), approx_quantile(duration_ms, [0.5, 0.9, 0.95, 0.99]) from turns`
	return lenstest.Question{
		Name: "the overview", Path: "/stats?range=31d&step=1d&groupBy=agent,model,tool,user,source&limit=20",
		SQL: "select " + figures + "; select start_ms // 86400000, " + figures + ` group by 1; select "app.feature", ` + figures + " group by 1; " +
			`select "user", sum(usd) from turns group by 1 order by 2 desc limit 20; select model, count(*), sum(input), sum(output), sum(usd) from calls group by 1`,
	}
}()

// BenchmarkMonth checks lenscol's answers about a month of turns against DuckDB's, and times both: lenscol through
// HTTP, and DuckDB in its own process, with its tables in memory and two threads. Each time is the median of 11.
func BenchmarkMonth(b *testing.B) {
	const runs = 11
	m := lenstest.Start(b).SendMonth(*monthTurns, 1)
	m.Restart()
	fmt.Printf("\n| on %d turns, ms | lenscol, first | lenscol | DuckDB | ratio |\n|---|--:|--:|--:|--:|\n", *monthTurns)
	for _, q := range append(slices.Clip(m.Questions), overview, lenstest.Question{Name: "explain the failed turns", Path: "/explain?outcome=FAILED"}) {
		var ours []float64
		for range 1 + runs {
			began := time.Now()
			m.Get(q.Path)
			ours = append(ours, float64(time.Since(began).Microseconds())/1000)
		}
		first, median := ours[0], slices.Sorted(slices.Values(ours[1:]))[runs/2]
		if q.SQL == "" {
			fmt.Printf("| %s | %.0f | %.1f | | |\n", q.Name, first, median)
			continue
		}
		theirs := slices.Sorted(slices.Values(timeDuckDB(b, m, q.SQL, runs)))[runs/2]
		fmt.Printf("| %s | %.0f | %.1f | %.1f | %.2f |\n", q.Name, first, median, theirs, median/theirs)
	}
	_, peak := m.Memory()
	fmt.Printf("\nPeak memory since the restart: %.0f MB\n\n", peak/1e6)
	m.Check(b)
}

// BenchmarkExplain counts, over 20 months of 100,000 turns, how often explain puts the planted cause first, and how
// often it finds nothing in a random set of turns.
func BenchmarkExplain(b *testing.B) {
	const seeds, turns, inSet = 20, 100_000, 500
	found, silent := 0, 0
	for seed := 1; seed <= seeds; seed++ {
		b.Run(strconv.Itoa(seed), func(b *testing.B) {
			m := lenstest.Start(b).SendMonth(turns, seed)
			first := map[string]string{}
			for of, name := range gjson.GetBytes(m.Get("/explain?outcome=FAILED"), "items.0.where").ForEach {
				first[of.Str] = name.String()
			}
			if maps.Equal(first, m.Cause) {
				found++
			}
			for _, id := range m.SQL(fmt.Sprintf("select trace_id from turns order by md5(trace_id) limit %d", inSet)).Get("#.trace_id").Array() {
				m.Do(http.MethodPost, m.API+"/api/v1/instances/default/turns/"+id.Str+"/feedback", m.Key, `{"name": "drawn", "value": 1}`)
			}
			random := gjson.ParseBytes(m.Get("/explain?feedback=drawn"))
			require.EqualValues(b, inSet, random.Get("turns").Int())
			if random.Get("items.#").Int() == 0 {
				silent++
			}
		})
	}
	fmt.Printf("\nOf %d months, explain put the cause first in %d, and found nothing in a random set in %d.\n\n", seeds, found, silent)
}

var duckDBTime = regexp.MustCompile(`Run Time \(s\): real ([\d.]+)`)

// timeDuckDB returns milliseconds. Its timer counts whole ones, so each time is the mean of ten runs.
func timeDuckDB(b *testing.B, m *lenstest.Month, sql string, runs int) (times []float64) {
	const together = 10
	script := fmt.Sprintf("attach '%s' as stored (read_only); create table turns as from stored.turns; create table calls as from stored.calls; "+
		"set threads = 2;\n.mode trash\n%s;\n.timer on\n%s", m.Database, sql, strings.Repeat(sql+";\n", runs*together))
	cmd := exec.CommandContext(b.Context(), m.DuckDB, "-init", os.DevNull)
	cmd.Stdin = strings.NewReader(script)
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", output)
	found := duckDBTime.FindAllSubmatch(output, -1)
	require.NotEmpty(b, found, "%s", output)
	for part := range slices.Chunk(found, len(found)/runs) {
		total := 0.0
		for _, line := range part {
			seconds, _ := strconv.ParseFloat(string(line[1]), 64)
			total += seconds
		}
		times = append(times, total*1000/together)
	}
	return times
}
