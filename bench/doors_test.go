package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// BenchmarkDoors gives the server's CPU time for each feature at each door, at two sizes, with an evaluator and alerts on.
func BenchmarkDoors(b *testing.B) {
	atTwoSizes(b, "CPU ms",
		shape{"turns", "4,000 / 40,000 turns", func(s *scenario, times int) { product(doorsOf(s), 4000*times) }},
		shape{"scores", "1,000 / 10,000 scored turns", func(s *scenario, times int) { manyScores(doorsOf(s), 1000*times) }},
		shape{"items", "1,000 / 10,000 items", func(s *scenario, times int) { manyItems(doorsOf(s), 1000*times) }},
		shape{"versions", "1,000 / 10,000 versions", func(s *scenario, times int) { manyVersions(doorsOf(s), 1000*times) }},
		shape{"names", "100 / 1,000 of each", func(s *scenario, times int) { manyNames(doorsOf(s), 100*times) }},
	)
}

const langfuseAPI = "/api/public"

// doors notes what each request costs the server, which a busy machine changes little.
type doors struct {
	*scenario
	cookie string
}

func doorsOf(s *scenario) doors {
	d := doors{s, s.Do(http.MethodGet, s.SignIn, "", nil).Header.Get("Set-Cookie")}
	s.Run("evaluators", "set", "quick", "--check", "expression:durationMs < 1500", "--settle", "1s")
	for _, rule := range []string{
		`{"name":"failures","metric":"failureRate","window":"1h","above":0.5}`, `{"name":"spenders","metric":"costUsd","groupBy":"user","window":"today","above":50}`,
	} {
		require.NoError(s.b, d.request(http.MethodPost, ownAPI+"/alerts", rule))
	}
	return d
}

// cpuMillis has the scheduler's nanoseconds, where a process's own times come in steps of 10 ms.
func (d doors) cpuMillis() (ms float64) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", d.PID()))
	if threads == nil {
		lenstest.Missing(d.b, "the /proc of Linux")
	}
	for _, thread := range threads {
		text, _ := os.ReadFile(thread) // it may have ended
		first, _, _ := strings.Cut(string(text), " ")
		nanos, _ := strconv.ParseFloat(first, 64)
		ms += nanos / 1e6
	}
	return ms
}

func (d doors) cost(do func()) float64 {
	before := d.cpuMillis()
	do()
	return d.cpuMillis() - before
}

// rest waits until the server's own work is done: scoring, filing and repacking.
func (d doors) rest() {
	require.NoError(d.b, d.request(http.MethodPost, "/api/v1/compact", ""))
	for range 30 {
		if d.cost(func() { time.Sleep(2 * time.Second) }) < 60 {
			return
		}
	}
}

func (d doors) request(method, path, body string) error {
	status, reply, err := exchange(method, d.API+path, d.Key, []byte(body), "Cookie", d.cookie, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	if err == nil && (status >= http.StatusMultipleChoices || strings.Contains(string(reply), `"isError":true`)) {
		return fmt.Errorf("%s: %d: %.400s", path, status, reply)
	}
	return err
}

func (d doors) once(name string, do func()) { d.note(name, d.cost(do)) }

// thrice takes the median.
func (d doors) thrice(name string, do func()) {
	d.note(name, median([]float64{d.cost(do), d.cost(do), d.cost(do)}))
}

// gets reads paths of the API, of Langfuse's API or of the UI.
func (d doors) gets(door, prefix string, paths ...string) {
	for _, path := range paths {
		d.thrice(door+" `"+path+"`", func() { assert.NoError(d.b, d.request(http.MethodGet, prefix+path, "")) })
	}
}

// tools calls MCP's, each given as a name and its arguments.
func (d doors) tools(calls ...string) {
	for _, call := range calls {
		name, arguments, _ := strings.Cut(call, " ")
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{%s}}}`, name, arguments)
		d.thrice("MCP `"+call+"`", func() { assert.NoError(d.b, d.request(http.MethodPost, "/mcp", body)) })
	}
}

func (d doors) commands(lines ...string) {
	for _, line := range lines {
		d.once("CLI `"+line+"`", func() { d.Run(strings.Fields(line)...) })
	}
}

// posts makes many requests, eight at a time, and notes the cost of one.
func (d doors) posts(name string, count int, request func(i int) (path, body string)) {
	d.note(name+", each", d.cost(func() {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range count {
			path, body := request(i)
			group.Go(func() error { return d.request(http.MethodPost, path, body) })
		}
		require.NoError(d.b, group.Wait())
	})/float64(count))
}
