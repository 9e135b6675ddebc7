// Package relay compares the router's rate of completed tasks with the rate at which Portkey's
// gateway relays requests, against the same instant mock.
//
//	go test ./bench/relay -run '^$' -bench . -benchtime 1x -portkey path/to/gateway/build/start-server.js
package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var (
	portkey = flag.String("portkey", "", "the URL of a running Portkey gateway, or the path of its start-server.js")
	seconds = flag.Duration("each", 5*time.Second, "how long each measurement lasts")
	rounds  = flag.Int("rounds", 3, "how many times each target is measured, in turn")
)

const (
	callers = 64
	answer  = "billing"
	// A task takes 40 tokens in and 2 out, at $1 a million.
	costOfTask = 42e-6
	prompt     = "Classify as billing, shipping or other: I was charged twice for order %d, and would like one of the payments back."
)

// target is one way to get an answer from the mock. body and done frame each request and recognise its success.
type target struct {
	name, url, header, body, done string
	rates                         []float64
}

func BenchmarkRelay(b *testing.B) {
	var served atomic.Int64
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		served.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":"1","object":"chat.completion","created":1,"model":"mock","choices":[{"index":0,"message":{"role":"assistant","content":"`+
			answer+`"},"finish_reason":"stop"}],"usage":{"prompt_tokens":40,"completion_tokens":2,"total_tokens":42}}`)
	}))
	defer mock.Close()
	file := filepath.Join(b.TempDir(), "router.yaml")
	require.NoError(b, os.WriteFile(file, []byte(`{builtin: false, budget: {per_day_usd: 1000}, backends: [`+
		`{id: mock, type: openai, model: mock, url: "`+mock.URL+`/v1", price: {input_per_mtok: 1, output_per_mtok: 1}}]}`), 0o600))
	server := lenstest.Start(b, "--router", file)

	key := "Authorization: Bearer " + server.Key + "\r\n"
	targets := []*target{
		{
			name: "POST /v1/tasks", url: server.Router + "/v1/tasks?wait=30", header: key, done: `"state":"succeeded"`,
			body: `{"task":"` + prompt + `","budget":{"per_task_usd":1,"per_day_usd":1000}}`,
		},
		{
			name: "atl_complete_task", url: server.Router + "/mcp", done: `"ok":true`,
			header: key + "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25\r\n",
			body:   `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"atl_complete_task","arguments":{"task":"` + prompt + `"}}}`,
		},
	}
	own := len(targets)
	if *portkey != "" {
		targets = append(targets, &target{
			name: "Portkey", url: startPortkey(b) + "/v1/chat/completions", done: answer,
			header: "Authorization: Bearer none\r\nX-Portkey-Provider: openai\r\nX-Portkey-Custom-Host: " + mock.URL + "/v1\r\n",
			body:   `{"model":"mock","messages":[{"role":"user","content":"` + prompt + `"}]}`,
		})
	}

	var tasks int64
	// The first round warms each up, and is not counted.
	for round := range *rounds + 1 {
		for i, t := range targets {
			before, start := served.Load(), time.Now()
			completed := t.load(b)
			if i < own {
				// The turns' summaries are part of the work, so the clock runs until they are all there.
				tasks += completed
				requireRecorded(b, server, tasks)
			}
			require.Equal(b, completed, served.Load()-before, "%s: calls to the mock", t.name)
			if round > 0 {
				t.rates = append(t.rates, float64(completed)/time.Since(start).Seconds())
			}
		}
	}
	for _, t := range targets {
		fmt.Printf("%-18s %6.0f a second (median of %.0f)", t.name, t.median(), t.rates)
		if len(targets) > own {
			fmt.Printf("  %.1f× Portkey", t.median()/targets[own].median())
		}
		fmt.Println()
	}
}

func (t *target) median() float64 { return slices.Sorted(slices.Values(t.rates))[len(t.rates)/2] }

// requireRecorded checks that every task was charged to the budget, and is a turn.
func requireRecorded(b *testing.B, server *lenstest.Server, tasks int64) {
	var got struct {
		Turns int64   `json:"turns"`
		Spent float64 `json:"spent_usd"`
	}
	for _, url := range []string{server.API + "/api/v1/instances/default/stats?range=24h", server.Router + "/v1/budget"} {
		require.NoError(b, json.Unmarshal(server.Do(http.MethodGet, url, server.Key, nil).Body, &got))
	}
	require.Equal(b, tasks, got.Turns)
	require.InDelta(b, float64(tasks)*costOfTask, got.Spent, costOfTask/2)
}

var orders atomic.Int64

// load has each caller send requests one after another on a connection of its own, and counts them.
// It writes HTTP by hand, because the callers share the machine with what they measure.
func (t *target) load(b *testing.B) int64 {
	host, path, _ := strings.Cut(strings.TrimPrefix(t.url, "http://"), "/")
	head := "POST /" + path + " HTTP/1.1\r\nHost: " + host + "\r\nContent-Type: application/json\r\n" + t.header
	var completed atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(*seconds)
	for range callers {
		group.Go(func() error {
			conn, err := net.Dial("tcp", host)
			if err != nil {
				return err
			}
			defer conn.Close()
			var reply bytes.Buffer
			for replies := bufio.NewReader(conn); time.Now().Before(end); completed.Add(1) {
				body := fmt.Sprintf(t.body, orders.Add(1))
				if _, err := fmt.Fprintf(conn, "%sContent-Length: %d\r\n\r\n%s", head, len(body), body); err != nil {
					return err
				}
				response, err := http.ReadResponse(replies, nil)
				if err != nil {
					return err
				}
				reply.Reset()
				_, err = reply.ReadFrom(response.Body)
				if err = errors.Join(err, response.Body.Close()); err != nil || !bytes.Contains(reply.Bytes(), []byte(t.done)) {
					return errors.Join(err, fmt.Errorf("%s answered %s: %s", t.name, response.Status, &reply))
				}
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return completed.Load()
}

// onLoopback is loaded before the gateway, which would otherwise listen on every address.
const onLoopback = `data:text/javascript,import{Server}from"node:net";const l=Server.prototype.listen;` +
	`Server.prototype.listen=function(port){return l.call(this,port,"127.0.0.1")}`

func startPortkey(b *testing.B) (url string) {
	if strings.HasPrefix(*portkey, "http://") {
		return strings.TrimRight(*portkey, "/")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	address := free.Addr().(*net.TCPAddr)
	require.NoError(b, free.Close())
	gateway := lenstest.Launch(b, []string{"NODE_ENV=production"}, lenstest.NeedProgram(b, "node"),
		"--import", onLoopback, *portkey, "--headless", fmt.Sprintf("--port=%d", address.Port))
	gateway.Await(func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return "http://" + address.String()
}
