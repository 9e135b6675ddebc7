package bench

import (
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// reads are the times of each kind of read, in the order of readNames.
type reads [6]float64

var readNames = [...]string{"turn", "session", "session list", "body", "rare word", "tokens by agent"}

func measureReads(b *testing.B, s *lenstest.Server, ledger string, words []string) reads {
	r := s.ReadBack(ledger, readSample)
	return reads{r.Turn.P50, r.Session.P50, r.List.P50, r.Content.P50, searchMillis(b, s, words), tokenTotalMillis(b, s, support)}
}

// sized is a store of some multiple of the support workload.
type sized struct {
	running, restarted  reads
	startMillis, idleMB float64
	rate, peakMB        float64
}

func measureSize(b *testing.B, times int, words []string) (m sized) {
	s := lenstest.Start(b)
	var ledger string
	var spans, seconds float64
	for i := range times {
		sentLedger, sent := s.Replay(support.args(b, i*support.copies)...)
		if spans, seconds = spans+sent.Spans, seconds+sent.Seconds; i == 0 {
			ledger = sentLedger // the oldest turns, which are the least likely to be in memory
		}
	}
	_, peak := s.Memory()
	m.rate, m.peakMB = spans/seconds, peak/1e6
	time.Sleep(settle)
	m.running = measureReads(b, s, ledger, words)

	s.Stop()
	s.Run("compact", "--data", s.Data)
	m.startMillis = millis(s.Restart)
	time.Sleep(settle)
	idle, _ := s.Memory()
	m.idleMB, m.restarted = idle/1e6, measureReads(b, s, ledger, words)
	s.Stop()
	return m
}

// BenchmarkTenTimesTheData reads the same turns from a store of support ×20, and from one of support ×200.
func BenchmarkTenTimesTheData(b *testing.B) {
	var t table
	words := support.rareWords(b)
	for range *runs {
		small, large := measureSize(b, 1, words), measureSize(b, 10, words)
		row := func(name string, small, large float64) { t.add(name, small, large, large/small) }
		row("ingest, spans/s", small.rate, large.rate)
		row("peak memory, MB", small.peakMB, large.peakMB)
		row("start, ms", small.startMillis, large.startMillis)
		row("idle memory, MB", small.idleMB, large.idleMB)
		for i, name := range readNames {
			row(name+" just after ingest, p50 ms", small.running[i], large.running[i])
		}
		for i, name := range readNames {
			row(name+" after `compact` and a restart, p50 ms", small.restarted[i], large.restarted[i])
		}
	}
	t.print("support ×20", "support ×200", "ratio")
}
