package bench

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// BenchmarkMasking times the default masking of recorded conversations, beside the CPU that a server spends on them.
func BenchmarkMasking(b *testing.B) {
	var t table
	for range *runs {
		for _, load := range [][]string{{"support", "genai", "8"}, {"support", "openinference", "4"}, {"assistant", "genai", "4"}, {"coding", "genai", "1"}} {
			args := []string{"-workers", "1", "-dialect", load[1], "-copies", load[2], lenstest.Corpus(b, load[0])}
			s := lenstest.Start(b)
			s.Replay(args...)
			s.Stop()
			masking, all := maskingMillis(b, args), s.CPU().Seconds()*1000
			t.add(load[0]+", "+load[1], masking, all, masking/all)
		}
	}
	t.print("masking, ms", "the server's CPU, ms", "share")
}

// maskingMillis masks each request as it arrives, so that its bytes are where they would be in a server.
func maskingMillis(b *testing.B, args []string) (total float64) {
	masker, err := mask.New(mask.Config{})
	require.NoError(b, err)
	var request bytes.Buffer
	var parser otlp.Parser
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request.Reset()
		_, _ = request.ReadFrom(r.Body) // a short one fails to parse
		records, err := parser.Request(otlp.Traces, request.Bytes())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
		total += millis(func() { masker.Apply(records) })
	}))
	lenstest.Agentload(b, "", append([]string{"send", "-url", server.URL}, args...)...)
	server.Close()
	return total
}
