package bench

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var peerPath = flag.String("peer", "", "path of a victoria-traces binary")

const (
	ownAPI = "/api/v1/instances/default"
	// settle is how long both servers are left alone before they are read. The peer needs it to show its spans.
	settle     = 3 * time.Second
	readSample = 300
)

type workload struct {
	name, corpus, dialect string
	// live is how many conversations are open at once.
	copies, live int
}

var (
	support = workload{"support ×20", "support", "genai", 20, 64}
	coding  = workload{"coding", "coding", "genai", 1, 64}
	// The peer drops the spans of its longest histories, for their many attributes, so its reads are not compared.
	flattenedCoding = workload{"coding, OpenInference", "coding", "openinference", 1, 64}
	openChats       = workload{"support ×60, 12,000 open", "support", "genai", 60, 12_000}
	openRuns        = workload{"coding ×5, 1,500 open", "coding", "genai", 5, 1500}
	workloads       = []workload{
		openChats, openRuns, {"support ×60, 64 open", "support", "genai", 60, 64}, {"coding ×5, 64 open", "coding", "genai", 5, 64},
		{"support ×20, OpenInference", "support", "openinference", 20, 64}, flattenedCoding,
	}
)

func (w workload) args(b *testing.B, firstCopy int) []string {
	return []string{
		"-dialect", w.dialect, "-copies", strconv.Itoa(w.copies), "-live", strconv.Itoa(w.live), "-first-copy", strconv.Itoa(firstCopy),
		lenstest.Corpus(b, w.corpus),
	}
}

// rareWords returns words that the model wrote in one conversation only, and that no one else wrote elsewhere.
func (w workload) rareWords(b *testing.B) []string {
	file, err := os.Open(lenstest.Corpus(b, w.corpus))
	require.NoError(b, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(b, err)
	plain, notLetter := regexp.MustCompile(`^[a-z]{7,}$`), func(r rune) bool { return !unicode.IsLetter(r) }
	conversations, written := map[string]int{}, map[string]bool{}
	for lines := json.NewDecoder(text); lines.More(); {
		var conversation struct {
			Messages []struct{ Role, Content string }
		}
		require.NoError(b, lines.Decode(&conversation))
		held := map[string]bool{}
		for _, message := range conversation.Messages {
			for word := range strings.FieldsFuncSeq(strings.ToLower(message.Content), notLetter) {
				held[word] = true
			}
			for word := range strings.SplitSeq(message.Content, " ") { // the peer finds no word next to an escape
				if message.Role == "assistant" && len(word) >= 7 && !written[word] && plain.MatchString(word) {
					written[word] = true
				}
			}
		}
		for word := range held {
			conversations[word]++
		}
	}
	rare := slices.DeleteFunc(slices.Sorted(maps.Keys(written)), func(word string) bool { return conversations[word] > 1 })
	const count = 21
	require.GreaterOrEqual(b, len(rare), count)
	spread := make([]string, count)
	for i := range spread {
		spread[i] = rare[i*len(rare)/count]
	}
	return spread
}

// result is what one server did with one workload.
type result struct {
	sent, read                     lenstest.LoadReport
	findableSeconds                float64
	peak, disk, compacted          float64
	searchMillis, tokenTotalMillis float64
}

func searchMillis(b *testing.B, s *lenstest.Server, words []string) float64 {
	var urls []string
	for _, word := range words {
		urls = append(urls, s.API+ownAPI+"/search?range=24h&q="+word)
	}
	return getMedian(b, urls, s.Key, "traceId")
}

func tokenTotalMillis(b *testing.B, s *lenstest.Server, w workload) float64 {
	return getMedian(b, slices.Repeat([]string{s.API + ownAPI + "/stats?range=24h&groupBy=agent"}, 9), s.Key, w.corpus)
}

func measureOwn(b *testing.B, w workload, words []string) (r result) {
	s := lenstest.Start(b)
	var ledger string
	ledger, r.sent = s.Replay(w.args(b, 0)...)
	// A search waits for every acknowledged span to be indexed.
	_, wait := get(b, s.API+ownAPI+"/search?range=24h&q=nowherewritten", s.Key)
	r.findableSeconds = r.sent.Seconds + wait/1000
	_, r.peak = s.Memory()
	time.Sleep(settle)
	r.read = s.ReadBack(ledger, readSample)
	if words != nil {
		r.searchMillis, r.tokenTotalMillis = searchMillis(b, s, words), tokenTotalMillis(b, s, w)
	}
	s.Stop()
	r.disk = lenstest.DiskBytes(b, s.Data)
	s.Run("compact", "--data", s.Data)
	r.compacted = lenstest.DiskBytes(b, s.Data)
	return r
}

func measurePeer(b *testing.B, w workload, words []string) (r result) {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, listener.Close())
	base, data, ledger := "http://"+listener.Addr().String(), b.TempDir(), filepath.Join(b.TempDir(), "sent.json")
	peer := lenstest.Launch(b, nil, *peerPath, "-httpListenAddr", listener.Addr().String(), "-storageDataPath", data)
	peer.Await(func() bool {
		_, err := call(http.MethodGet, base+"/health", "", nil)
		return err == nil
	})
	r.sent = lenstest.Agentload(b, "", append([]string{"send", "-url", base + "/insert/opentelemetry/v1/traces", "-ledger", ledger}, w.args(b, 0)...)...)
	_, r.peak = peer.Memory()
	time.Sleep(settle)
	if w != flattenedCoding {
		r.read = lenstest.Agentload(b, "", "read", "-api", "jaeger", "-url", base+"/select/jaeger", "-ledger", ledger, "-sample", strconv.Itoa(readSample))
	}
	if words != nil {
		logsQL := func(query string) string {
			return base + "/select/logsql/query?query=" + url.QueryEscape("_time:24h "+query)
		}
		var urls []string
		for _, word := range words {
			urls = append(urls, logsQL(`("span_attr:gen_ai.input.messages":`+word+` OR "span_attr:gen_ai.output.messages":`+word+`) | uniq by (trace_id) limit 50`))
		}
		r.searchMillis = getMedian(b, urls, "", "trace_id")
		total := logsQL(`| stats by ("resource_attr:service.name") sum("span_attr:gen_ai.usage.input_tokens") input, sum("span_attr:gen_ai.usage.output_tokens") output`)
		r.tokenTotalMillis = getMedian(b, slices.Repeat([]string{total}, 9), "", w.corpus)
	}
	peer.Stop()
	r.disk = lenstest.DiskBytes(b, data)
	return r
}

// BenchmarkPeer replays each workload into lenscol and into VictoriaTraces, in turns.
func BenchmarkPeer(b *testing.B) {
	if *peerPath == "" {
		b.Skip("give -peer the path of a victoria-traces binary")
	}
	var t table
	for _, w := range workloads {
		b.Run(fmt.Sprintf("%s-%s-%d", w.corpus, w.dialect, w.live), func(b *testing.B) {
			var words []string
			if w.dialect == "genai" { // the peer would need a clause for each flattened attribute
				words = w.rareWords(b)
			}
			for range *runs {
				t.compare(w.name, measureOwn(b, w, words), measurePeer(b, w, words))
			}
		})
	}
	t.print("lenscol", "VictoriaTraces", "times better")
}

func (t *table) compare(name string, own, peer result) {
	more := func(row string, own, peer float64) { t.add(name+": "+row, own, peer, own/peer) }
	less := func(row string, own, peer float64) { t.add(name+": "+row, own, peer, peer/own) }
	peerRate := peer.sent.Spans / peer.sent.Seconds
	more("spans/s acknowledged", own.sent.Spans/own.sent.Seconds, peerRate)
	more("spans/s until the last is searchable", own.sent.Spans/own.findableSeconds, peerRate)
	less("peak memory, MB", own.peak/1e6, peer.peak/1e6)
	more("wire ÷ disk after a stop", own.sent.WireBytes/own.disk, peer.sent.WireBytes/peer.disk)
	more("wire ÷ disk after `compact`", own.sent.WireBytes/own.compacted, peer.sent.WireBytes/peer.disk)
	if peer.read.TurnsRead > 0 {
		less("read a turn, p50 ms", own.read.Turn.P50, peer.read.Turn.P50)
		less("read a turn, p99 ms", own.read.Turn.P99, peer.read.Turn.P99)
	}
	if own.searchMillis > 0 {
		less("search a rare word, ms", own.searchMillis, peer.searchMillis)
		less("tokens by agent, ms", own.tokenTotalMillis, peer.tokenTotalMillis)
	}
}
