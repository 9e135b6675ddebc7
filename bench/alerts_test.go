package bench

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var (
	alertsTurns = flag.Int("alerts-turns", 200_000, "how many turns of the last 30 days the stores of the alerts' benchmark begin with")
	alertsPace  = flag.Int("alerts-pace", 500, "how many turns a second are sent while alerts are checked")
)

// quietRules are one of each kind, and the benchmarks' traffic makes none of them fire.
var quietRules = []string{
	`"metric":"failedTurns","above":1e9`, `"metric":"costUsd","groupBy":"user","window":"today","above":1e9`,
	`"metric":"latencyMs.p95","groupBy":"model","above":1e9`, `"metric":"failureRate","unusual":true`, `"newProblem":true,"minTurns":1000000`,
}

// BenchmarkAlerts gives the same month and then the same steady load, at the same time, to a server with no alerts and
// to one with 200. It compares their CPU time over two minutes, in which every rule is checked a whole number of times.
func BenchmarkAlerts(b *testing.B) {
	const rules, warmUp, measured = 200, 10 * time.Second, 2 * time.Minute
	servers := []*lenstest.Server{lenstest.Start(b), lenstest.Start(b)}
	for _, s := range servers {
		lenstest.Agentload(b, s.Key, "month", "-url", s.OTLP+"/v1/traces", "-turns", fmt.Sprint(*alertsTurns), "-truth", filepath.Join(b.TempDir(), "month"))
		require.Equal(b, http.StatusOK, s.Do(http.MethodPost, s.API+"/api/v1/compact", s.Key, nil).Status)
		s.Run("stats")
	}
	watched := servers[1]
	for i := range rules {
		// No two ask the same.
		rule := fmt.Sprintf(`{"name":"rule %d","filter":"minDurationMs=%[1]d",%s}`, i+1, quietRules[i%len(quietRules)])
		require.Equal(b, http.StatusCreated, watched.Do(http.MethodPost, watched.API+ownAPI+"/alerts", watched.Key, rule).Status)
	}

	perRequest, turns := *alertsPace/5, 0
	t, tick := newTraffic(2*perRequest), time.Tick(time.Second/5)
	system := message("system", t.prose(800))
	load := func(length time.Duration) (cpuSeconds [2]float64) {
		before := []spent{spentBy(b, servers[0]), spentBy(b, servers[1])}
		for began := time.Now(); time.Since(began) < length; <-tick {
			t.nextRequest()
			for range perRequest {
				history := []string{system, message("user", t.prose(30))}
				t.wholeTurn(turns, "helper", fmt.Sprint("chat-", turns%5000), history, message("assistant", t.prose(90)), turns%50 == 0)
				turns++
			}
			body, err := asProtobuf(t.requests[0])
			require.NoError(b, err)
			var sending sync.WaitGroup
			for _, s := range servers {
				sending.Go(func() {
					if _, err := call(http.MethodPost, s.OTLP+"/v1/traces", s.Key, body, "Content-Type", protobuf); err != nil {
						b.Error(err)
					}
				})
			}
			sending.Wait()
		}
		for i, s := range servers {
			get(b, s.API+ownAPI+"/stats?range=5m", s.Key) // both have then added every turn to the columns
			cpuSeconds[i] = spentBy(b, s).cpuSeconds - before[i].cpuSeconds
		}
		return cpuSeconds
	}
	load(warmUp)
	first := turns
	cpu := load(measured)
	list, _ := get(b, watched.API+ownAPI+"/alerts", watched.Key)
	require.Equal(b, "[]", gjson.Get(list, "items.#.error").Raw)
	fmt.Printf("\n| turns a second | CPU seconds with no alerts | with %d | the difference, in %% of a core |\n|--:|--:|--:|--:|\n| %s | %s | %s | %s |\n",
		rules, figure(float64(turns-first)/measured.Seconds()), figure(cpu[0]), figure(cpu[1]), figure(100*(cpu[1]-cpu[0])/measured.Seconds()))
}
