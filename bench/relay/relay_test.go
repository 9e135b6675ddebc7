// Package relay measures the router beside Portkey's gateway and Go's own reverse proxy, against one instant
// mock. The router keeps a key's budget durable and traces every call. The other two store nothing.
//
//	go test ./bench/relay -run '^$' -bench . -benchtime 1x -portkey path/to/gateway/build/start-server.js
package relay

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	portkey = flag.String("portkey", "", "the URL of a running Portkey gateway, or the path of its start-server.js")
	seconds = flag.Duration("each", 5*time.Second, "how long each measurement lasts")
	rounds  = flag.Int("rounds", 3, "how many times each target is measured, in turn")
)

const (
	callers     = 64
	promptBytes = 200_000
	openStreams = 1000
	question    = "Classify as billing, shipping or other: I was charged twice for order %d, and would like one of the payments back."
)

var orders atomic.Int64

func smallCall(body []byte, _ int) []byte {
	return fmt.Appendf(body, `{"model":"mock","messages":[{"role":"user","content":"`+question+`"}]}`, orders.Add(1))
}

func smallStream(body []byte, caller int) []byte {
	return append(bytes.TrimSuffix(smallCall(body, caller), []byte("}")), `,"stream":true}`...)
}

var vocabulary = sync.OnceValue(func() (words []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 8192 {
		word := make([]byte, 2+random.IntN(8))
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		words = append(words, string(word)+" ")
	}
	return words
})

// appendHistory appends 50 messages of text that was never sent before. Some words are far commoner than others.
func appendHistory(body []byte) []byte {
	const messages = 50
	words := vocabulary()
	body = append(body, `{"model":"mock","messages":[`...)
	for i := range messages {
		body = append(body, []string{`{"role":"user","content":"`, `{"role":"assistant","content":"`}[i%2]...)
		for end := len(body) + promptBytes/messages; len(body) < end; {
			n := rand.Uint32()
			body = append(body, words[n%8192>>(n>>16%10)]...)
		}
		body = append(body, `"},`...)
	}
	return body
}

func appendQuestion(body []byte) []byte {
	return fmt.Appendf(body, `{"role":"user","content":"`+question+`"}]}`, orders.Add(1))
}

func BenchmarkSmallCalls(b *testing.B) {
	r := start(b)
	tasks := target{name: "POST /v1/tasks", url: r.server.Router + "/v1/tasks?wait=30", key: r.server.Key, done: `"state":"succeeded"`, process: r.server.Process,
		body: func(body []byte, _ int) []byte {
			return fmt.Appendf(body, `{"task":"`+question+`","budget":{"per_task_usd":1,"per_day_usd":100000}}`, orders.Add(1))
		},
	}
	atl := tasks
	atl.name, atl.url, atl.done = "atl_complete_task", r.server.Router+"/mcp", `"ok":true`
	atl.header = "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25\r\n"
	atl.body = func(body []byte, _ int) []byte {
		return fmt.Appendf(body, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"atl_complete_task","arguments":{"task":"`+question+`"}}}`, orders.Add(1))
	}
	r.compareRates("small calls", append(r.relays(smallCall), tasks, atl))
}

// BenchmarkLongPrompts has each caller resend its own history with a new question, as an agent does.
func BenchmarkLongPrompts(b *testing.B) {
	histories := make([][]byte, callers)
	for i := range histories {
		histories[i] = appendHistory(nil)
	}
	r := start(b)
	r.compareRates("200 KB, a history resent", r.relays(func(body []byte, caller int) []byte { return appendQuestion(append(body, histories[caller]...)) }))
}

// BenchmarkNewPrompts is the hard case: all the text is new, so all of it is compressed, stored and indexed.
func BenchmarkNewPrompts(b *testing.B) {
	r := start(b)
	r.compareRates("200 KB, all of it new", r.relays(func(body []byte, _ int) []byte { return appendQuestion(appendHistory(body)) }))
}

func (r *rig) compareRates(title string, targets []target) {
	rates, cpu := make([][]float64, len(targets)), make([][]float64, len(targets))
	// The first round warms each up, and is not counted.
	for round := range *rounds + 1 {
		for i, t := range targets {
			// What lenscol does in the background must neither slow the others, nor get done in their time.
			resume := func() {}
			if t.process != r.server.Process {
				resume = r.server.Suspend()
			}
			before, start, used := r.served.Load(), time.Now(), t.cpu()
			completed := t.load(r.b)
			resume()
			if t.process == r.server.Process {
				// The turns' summaries are part of the work, so the clock runs until they are all there.
				r.requireRecorded(completed)
			}
			require.Equal(r.b, completed, r.served.Load()-before, "%s: calls to the mock", t.name)
			if round > 0 {
				rates[i] = append(rates[i], float64(completed)/time.Since(start).Seconds())
				cpu[i] = append(cpu[i], (t.cpu()-used).Seconds()*1e6/float64(completed))
			}
		}
	}
	fmt.Printf("\n%s, %d callers\n", title, callers)
	peer := slices.IndexFunc(targets, func(t target) bool { return t.name == "Portkey" })
	for i, t := range targets {
		fmt.Printf("  %-18s %6.0f a second, %5.0f µs of CPU each", t.name, quantile(rates[i], 0.5), quantile(cpu[i], 0.5))
		if peer >= 0 {
			fmt.Printf(", %4.1f× Portkey", quantile(rates[i], 0.5)/quantile(rates[peer], 0.5))
		}
		fmt.Printf("  (rounds: %.0f)\n", rates[i])
	}
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)))]
}

// BenchmarkFirstToken has one caller ask each target in turn, so that no call shares another's sync.
// It leaves out Portkey, whose 1.15.2 answers a stream with 500 on current releases of Node.
func BenchmarkFirstToken(b *testing.B) {
	const calls, warmUp = 1000, 200
	r := start(b)
	targets := r.relays(smallStream)[:2]
	targets = append(targets, target{name: "the mock itself", url: r.mock + chatPath, body: smallStream})
	connections, millis := make([]*connection, len(targets)), make([][]float64, len(targets))
	for i := range targets {
		var err error
		connections[i], err = targets[i].dial(0)
		require.NoError(b, err)
		defer connections[i].Close()
	}
	for call := range warmUp + calls {
		for i, c := range connections {
			start := time.Now()
			rest, err := c.firstToken()
			if took := time.Since(start); call >= warmUp {
				millis[i] = append(millis[i], took.Seconds()*1000)
			}
			require.NoError(b, err)
			require.NoError(b, readToDone(rest))
		}
	}
	r.requireRecorded(warmUp + calls)
	fmt.Printf("\nthe first token, one caller\n")
	for i, t := range targets {
		median := quantile(millis[i], 0.5)
		fmt.Printf("  %-18s %5.2f ms at the median, %5.2f at p99: %5.2f ms added\n", t.name, median, quantile(millis[i], 0.99), median-quantile(millis[len(targets)-1], 0.5))
	}
}

// BenchmarkOpenStreams holds every stream open after its first token, and then lets them all end.
func BenchmarkOpenStreams(b *testing.B) {
	fmt.Printf("\n%d open streams, the server's peak memory\n", openStreams)
	for _, size := range []int{2_000, promptBytes / 10, promptBytes} {
		r := start(b)
		r.hold.Lock()
		t := r.relays(func(body []byte, _ int) []byte {
			history := appendHistory(nil)
			history = history[:size+bytes.Index(history[size-100:], []byte(" "))-100]
			return append(append(body, history...), `"}],"stream":true}`...)
		})[0]
		var opening, ending errgroup.Group
		opening.SetLimit(callers)
		for caller := range openStreams {
			opening.Go(func() error {
				c, err := t.dial(caller)
				if err != nil {
					return err
				}
				rest, err := c.firstToken()
				if err == nil {
					ending.Go(func() error { defer c.Close(); return readToDone(rest) })
				}
				return err
			})
		}
		err := opening.Wait()
		_, whileOpen := r.server.Memory()
		r.hold.Unlock()
		require.NoError(b, err)
		require.NoError(b, ending.Wait())
		r.requireRecorded(openStreams)
		_, peak := r.server.Memory()
		fmt.Printf("  prompts of %3d KB: %4.0f MB while open, %4.0f MB once all have ended together and are stored\n", size/1000, whileOpen/1e6, peak/1e6)
		r.server.Kill()
	}
}

func readToDone(stream *bufio.Reader) error {
	var rest strings.Builder
	if _, err := stream.WriteTo(&rest); err != nil || !strings.Contains(rest.String(), "[DONE]") {
		return fmt.Errorf("the stream ended with %q: %w", &rest, err)
	}
	return nil
}
