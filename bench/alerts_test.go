package bench

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// BenchmarkAlerts compares the server's CPU time for one load with no alerts, and with 200.
func BenchmarkAlerts(b *testing.B) {
	rules := []string{
		`"metric":"failedTurns","above":1e9`, `"metric":"costUsd","groupBy":"user","window":"today","above":1e9`,
		`"metric":"latencyMs.p95","groupBy":"model","above":1e9`, `"metric":"failureRate","unusual":true`, `"newProblem":true`,
	}
	corpus := lenstest.Corpus(b, "support")
	fmt.Print("\n| alerts | spans | seconds | CPU seconds |\n|--:|--:|--:|--:|\n")
	for _, alerts := range []int{0, 200, 0, 200} {
		s := lenstest.Start(b)
		for i := range alerts {
			rule := fmt.Sprintf(`{"name":"rule %d",%s}`, i, rules[i%len(rules)])
			require.Equal(b, http.StatusCreated, s.Do(http.MethodPost, s.API+"/api/v1/instances/default/alerts", s.Key, rule).Status)
		}
		_, sent := s.Replay("-copies", "120", corpus)
		s.Run("stats") // both runs then include adding every turn to the columns
		s.Stop()
		fmt.Printf("| %d | %.0f | %.1f | %.1f |\n", alerts, sent.Spans, sent.Seconds, s.CPU().Seconds())
	}
}
