package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
)

// replayThrough sends a workload to a balancer, which gives its requests to the servers in turn.
func replayThrough(b *testing.B, w workload, servers []*lenstest.Server) lenstest.LoadReport {
	var requests atomic.Int64
	balancer := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			s := servers[requests.Add(1)%int64(len(servers))]
			_, err = call(http.MethodPost, s.OTLP+"/v1/traces", s.Key, body, "Content-Type", protobuf)
		}
		if err != nil {
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer balancer.Close()
	return lenstest.Agentload(b, "", append([]string{"send", "-url", balancer.URL}, w.args(b, 0)...)...)
}

// recording is a workload's requests, on the disk. agentload builds them in memory, which holds no three workloads.
type recording struct {
	requests     []*io.SectionReader
	spans, bytes float64
}

func record(b *testing.B, w workload, firstCopy int) (r recording) {
	file, err := os.Create(filepath.Join(b.TempDir(), "requests"))
	require.NoError(b, err)
	b.Cleanup(func() { _ = file.Close() })
	var mu sync.Mutex
	var end int64
	recorder := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		size, err := io.Copy(file, request.Body)
		if r.requests, end = append(r.requests, io.NewSectionReader(file, end, size)), end+size; err != nil {
			reply.WriteHeader(http.StatusInternalServerError)
		}
	}))
	sent := lenstest.Agentload(b, "", append([]string{"send", "-workers", "1", "-url", recorder.URL}, w.args(b, firstCopy)...)...)
	recorder.Close()
	r.spans, r.bytes = sent.Spans, sent.WireBytes
	return r
}

// interleave keeps the conversations of all the recordings open at once.
func interleave(recordings ...recording) (all recording) {
	count := 0
	for _, r := range recordings {
		count, all.spans, all.bytes = count+len(r.requests), all.spans+r.spans, all.bytes+r.bytes
	}
	for i := 0; len(all.requests) < count; i++ {
		for _, r := range recordings {
			if i < len(r.requests) {
				all.requests = append(all.requests, r.requests[i])
			}
		}
	}
	return all
}

// costOf sends a recording in that many parts, with a restart between them. It returns the stopped server too.
func costOf(b *testing.B, r recording, parts int) (microsPerSpan float64, s *lenstest.Server) {
	const senders = 8
	s = lenstest.Start(b)
	var cpu time.Duration
	left := len(r.requests)
	for part := range slices.Chunk(r.requests, (len(r.requests)+parts-1)/parts) {
		if cpu > 0 {
			s.Restart()
		}
		var sending errgroup.Group
		sending.SetLimit(senders)
		for _, request := range part {
			sending.Go(func() error {
				body := make([]byte, request.Size())
				_, err := request.ReadAt(body, 0)
				if err == nil {
					_, err = call(http.MethodPost, s.OTLP+"/v1/traces", s.Key, body, "Content-Type", protobuf)
				}
				return err
			})
		}
		require.NoError(b, sending.Wait())
		if left -= len(part); left == 0 { // has all of it filed and indexed
			get(b, s.API+ownAPI+"/search?q=nowherewritten", s.Key)
		}
		s.Stop()
		cpu += s.CPU()
	}
	return float64(cpu.Microseconds()) / r.spans, s
}

func (r recording) savingIn(b *testing.B, s *lenstest.Server) float64 {
	s.Run("compact", "--data", s.Data)
	return r.bytes / lenstest.DiskBytes(b, s.Data)
}

// BenchmarkOpen shows what more open conversations, or restarts in their midst, do to the cost of a span.
func BenchmarkOpen(b *testing.B) {
	var t table
	for _, w := range []workload{openChats, openRuns} {
		b.Run(w.corpus, func(b *testing.B) {
			three := []recording{record(b, w, 0), record(b, w, w.copies), record(b, w, 2*w.copies)}
			for run := range *runs {
				cpu, s := costOf(b, three[0], 1)
				compare := func(name string, r recording, parts int) {
					otherCPU, other := costOf(b, r, parts)
					t.add(w.name+", "+name+": CPU for a span, µs", cpu, otherCPU, otherCPU/cpu)
					if run == *runs-1 { // sizes hardly vary
						saving, otherSaving := three[0].savingIn(b, s), r.savingIn(b, other)
						t.add(w.name+", "+name+": wire ÷ disk after `compact`", saving, otherSaving, otherSaving/saving)
					}
				}
				compare("a restart every tenth", three[0], 10)
				compare("three workloads at once", interleave(three...), 1)
			}
		})
	}
	t.print("as it is", "changed", "ratio")
}

// BenchmarkTwoProcesses sends interleaved chats to one process on MongoDB, and to two in turn.
func BenchmarkTwoProcesses(b *testing.B) {
	lenstest.NeedProgram(b, "mongod")
	database, err := cluster.Start(b.Context(), cluster.Options{Dir: b.TempDir(), Members: []int{1}})
	require.NoError(b, err)
	defer database.Stop()
	w := workload{"support ×20, 4,000 open", "support", "genai", 20, 4000}
	var figures [2][4]float64
	for i := range figures {
		uri := database.URI(fmt.Sprint("processes", i+1))
		var servers []*lenstest.Server
		for range i + 1 {
			servers = append(servers, lenstest.StartEnv(b, []string{"LENS_API_KEY=the-key-of-this-benchmark"}, "--mongodb", uri))
		}
		sent := replayThrough(b, w, servers)
		_, wait := get(b, servers[0].API+ownAPI+"/search?q=nowherewritten", servers[0].Key)
		for _, s := range servers {
			s.Stop()
		}
		stopped := sent.WireBytes / documentBytes(b, uri)
		servers[0].Run("compact", "--mongodb", uri)
		figures[i] = [...]float64{sent.Spans / sent.Seconds, sent.Spans / (sent.Seconds + wait/1000), stopped, sent.WireBytes / documentBytes(b, uri)}
	}
	var t table
	for i, name := range []string{"spans/s acknowledged", "spans/s until the last is searchable", "wire ÷ keys and values after a stop", "the same after `compact`"} {
		t.add("MongoDB, "+w.name+": "+name, figures[0][i], figures[1][i], figures[1][i]/figures[0][i])
	}
	t.print("one process", "two", "ratio")
}

// documentBytes leaves out the files, in which MongoDB keeps freed space for later.
func documentBytes(b *testing.B, uri string) float64 {
	engine, err := mongo.Open(context.Background(), uri)
	require.NoError(b, err)
	defer engine.Close()
	var size store.Size
	require.NoError(b, engine.Scan(b.Context(), store.Range{}, func(key, value []byte) error {
		size.Add(key, value)
		return nil
	}))
	return float64(size.Bytes)
}

// BenchmarkAttachments sends chats that each resend a document or an image, one after another and interleaved.
func BenchmarkAttachments(b *testing.B) {
	var t table
	for _, kind := range []struct {
		name         string
		chats, batch int
		attachment   func(*traffic) string
	}{
		{"1,500 chats with a document of 70 KB", 1500, 25, func(t *traffic) string { return t.prose(17_000) }},
		{"60 chats with an image of 2 MB", 60, 1, func(t *traffic) string { return t.image(1_500_000) }},
	} {
		const turns = 10
		var disk, peak [2]float64
		for interleaved := range 2 {
			sent, histories := newTraffic(kind.batch), make([][]string, kind.chats)
			for chat := range histories {
				histories[chat] = []string{message("user", kind.attachment(sent))}
			}
			for number := range kind.chats * turns {
				chat := [...]int{number / turns, number % kind.chats}[interleaved]
				reply := message("assistant", sent.prose(60))
				histories[chat] = append(histories[chat], message("user", sent.prose(20)))
				sent.call(number, "reader", fmt.Sprint("chat", chat), histories[chat], reply)
				histories[chat] = append(histories[chat], reply)
			}
			s := lenstest.Start(b)
			sent.send(b, s, protobufDoor, 8)
			_, peak[interleaved] = s.Memory()
			s.Stop()
			s.Run("compact", "--data", s.Data)
			disk[interleaved] = lenstest.DiskBytes(b, s.Data)
		}
		t.add(kind.name+": MB after `compact`", disk[0]/1e6, disk[1]/1e6, disk[1]/disk[0])
		t.add(kind.name+": peak memory, MB", peak[0]/1e6, peak[1]/1e6, peak[1]/peak[0])
	}
	t.print("one after another", "interleaved", "ratio")
}
