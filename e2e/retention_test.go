package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var steadyFor = flag.Duration("steady", 20*time.Second, "how long the retention test keeps up its load, at least")

// sendPrompts sends a turn of one model call for each prompt, with ids drawn from random.
func sendPrompts(t *testing.T, s *lenstest.Server, random *rand.ChaCha8, session, user string, prompts ...string) {
	t.Helper()
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, prompt := range prompts {
		var id pcommon.TraceID
		_, _ = random.Read(id[:]) // it never fails
		span := spans.AppendEmpty()
		span.SetTraceID(id)
		span.SetSpanID(pcommon.SpanID(id[:8]))
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
		require.NoError(t, span.Attributes().FromRaw(map[string]any{
			"gen_ai.operation.name": "chat", "session.id": session, "user.id": user, "gen_ai.input.messages": prompt,
		}))
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	reply := s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.Key, body, "Content-Type", "application/x-protobuf")
	require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
}

func TestDiskAndMemoryLevelOffUnderRetention(t *testing.T) {
	period := *steadyFor / 8
	s := lenstest.Start(t, "--retention", fmt.Sprintf("%ds", int(period.Seconds())))
	random := rand.NewChaCha8([32]byte{1})
	// Both are sampled after each request, so that the halves hold equal work however busy the machine is.
	var disk, memory []float64
	peaks := func(series []float64) (first, second float64) {
		return slices.Max(series[:(len(series)+1)/2]), slices.Max(series[len(series)/2:])
	}
	isLevel := func(series []float64) bool {
		first, second := peaks(series)
		return second < 1.6*first // without retention it would double
	}
	const words, bitsInWord = 300, 20
	// Nothing can store the words in less than their random bits, so a smaller folder has lost some under load.
	sentBytes, shrank := 0.0, false
	for started := time.Now(); time.Since(started) < *steadyFor || !shrank || !isLevel(disk) || !isLevel(memory); time.Sleep(25 * time.Millisecond) {
		if time.Since(started) > *steadyFor+2*lenstest.Patience {
			t.Fatalf("they do not level off: %.0f bytes were sent\ndisk: %.0f\nmemory: %.0f", sentBytes, disk, memory)
		}
		prompts := make([]string, 20)
		for i := range prompts {
			for range words {
				prompts[i] += fmt.Sprintf("%x ", random.Uint64()>>(64-bitsInWord))
			}
			sentBytes += words * bitsInWord / 8
		}
		sendPrompts(t, s, random, fmt.Sprint("s", len(disk)), "u", prompts...)
		resident, _ := s.Memory()
		disk, memory = append(disk, lenstest.DiskBytes(t, s.Data)), append(memory, resident)
		shrank = shrank || disk[len(disk)-1] < sentBytes
	}
	for name, series := range map[string][]float64{"disk": disk, "memory": memory} {
		first, second := peaks(series)
		t.Logf("%s peaked at %.1f MB in the first half of %d requests and %.1f MB in the second", name, first/1e6, len(series), second/1e6)
	}
	s.Await(func() bool { return lenstest.DiskBytes(t, s.Data) < slices.Max(disk)/10 })
	t.Logf("%.2f MB is left after everything expired", lenstest.DiskBytes(t, s.Data)/1e6)
}

// filesDecodingTo returns the files that hold a text, plainly or in any zstd frame, which covers both
// packs and Badger's compressed blocks.
func filesDecodingTo(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	require.NoError(t, err)
	defer decoder.Close()
	holds := func(data []byte) bool {
		for plain := data; !bytes.Contains(plain, []byte(text)); data = data[1:] {
			frame := bytes.Index(data, []byte("\x28\xb5\x2f\xfd"))
			if frame < 0 {
				return false
			}
			data = data[frame:]
			require.NoError(t, decoder.Reset(bytes.NewReader(data)))
			plain, _ = io.ReadAll(decoder) // it fails on whatever follows the frame
		}
		return true
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if holds(data) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestErasedTextLeavesEveryFile(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	shared := strings.Repeat("Answer kindly. ", 100)
	secrets := []string{"marmalade", "session-of-nobody", "user-to-forget", "a-late-span"}
	send := func(session, user, text string) { // the same user gets the same trace id
		sendPrompts(t, s, rand.NewChaCha8([32]byte{user[0]}), session, user, shared+text)
	}
	send(secrets[1], secrets[2], secrets[0])
	send("kept", "kept", "gooseberry")
	s.Stop()
	s.Restart()
	require.NotEmpty(t, filesDecodingTo(t, s.Data, secrets[0]))
	require.NotEmpty(t, filesDecodingTo(t, s.Data, secrets[2]))

	instance := s.API + "/api/v1/instances/default"
	require.Less(t, s.Do(http.MethodDelete, instance+"/users/"+secrets[2], s.Key, nil).Status, 300)
	send(secrets[1], secrets[2], secrets[3])
	for _, word := range []string{secrets[0], secrets[3]} {
		require.NotContains(t, string(s.Do(http.MethodGet, instance+"/search?q="+word, s.Key, nil).Body), "traceId")
	}
	require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.API+"/api/v1/compact", s.Key, nil).Status)
	require.Contains(t, string(s.Do(http.MethodGet, instance+"/search?q=kindly+gooseberry", s.Key, nil).Body), "traceId")
	s.Kill()
	for _, secret := range secrets {
		require.Empty(t, filesDecodingTo(t, s.Data, secret), secret)
	}
	require.NotEmpty(t, filesDecodingTo(t, s.Data, "gooseberry"))
}
