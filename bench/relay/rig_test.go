package relay

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
)

const (
	chatPath = "/v1/chat/completions"
	answer   = "billing"
	about    = `"id":"1","created":1,"model":"mock"`
	usage    = `"usage":{"prompt_tokens":40,"completion_tokens":2,"total_tokens":42}`
	// costOfCall is that usage at $1 a million tokens.
	costOfCall = 42e-6
)

// rig is the mock, and the router in front of it.
type rig struct {
	b      *testing.B
	mock   string
	served atomic.Int64
	// hold keeps streams open after their first token while it is locked.
	hold     sync.RWMutex
	server   *lenstest.Server
	recorded int64
}

func start(b *testing.B) *rig {
	r := &rig{b: b}
	mock := httptest.NewServer(r)
	b.Cleanup(mock.Close)
	r.mock = mock.URL
	file := filepath.Join(b.TempDir(), "router.yaml")
	require.NoError(b, os.WriteFile(file, []byte(`{builtin: false, budget: {per_day_usd: 100000}, backends: [`+
		`{id: mock, type: openai, model: mock, url: "`+r.mock+`/v1", price: {input_per_mtok: 1, output_per_mtok: 1}}]}`), 0o600))
	r.server = lenstest.Start(b, "--router", file)
	return r
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// ServeHTTP is the mock.
func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	body.Reset()
	_, _ = body.ReadFrom(request.Body)
	streams := bytes.Contains(body.Bytes()[max(0, body.Len()-200):], []byte(`"stream":true`))
	bodies.Put(body)
	if r.served.Add(1); !streams {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{`+about+`,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"`+answer+`"},"finish_reason":"stop"}],`+usage+`}`)
		return
	}
	const chunk = `data: {` + about + `,"object":"chat.completion.chunk","choices":`
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, chunk+`[{"index":0,"delta":{"role":"assistant","content":"`+answer+`"}}]}`+"\n\n")
	_ = http.NewResponseController(w).Flush()
	r.hold.RLock()
	defer r.hold.RUnlock()
	_, _ = io.WriteString(w, chunk+`[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n"+chunk+`[],`+usage+"}\n\ndata: [DONE]\n\n")
}

// relays returns the gateway, Go's reverse proxy, and Portkey if it is given.
func (r *rig) relays(body func([]byte, int) []byte) []target {
	key := strings.TrimSpace(r.server.Run("keys", "create", "--scope", "gateway", "--per-day-usd", "100000"))
	address := freePort(r.b)
	proxy := listening(lenstest.Launch(r.b, []string{proxyEnv + "=" + address.String() + " " + r.mock}, os.Args[0]), address)
	targets := []target{
		{name: "lenscol's gateway", url: r.server.Router + chatPath, key: key, process: r.server.Process},
		{name: "Go's reverse proxy", url: "http://" + address.String() + chatPath, process: proxy},
	}
	if *portkey != "" {
		url, process := startPortkey(r.b)
		targets = append(targets, target{
			name: "Portkey", url: url + chatPath, process: process, header: "X-Portkey-Provider: openai\r\nX-Portkey-Custom-Host: " + r.mock + "/v1\r\n",
		})
	}
	for i := range targets {
		targets[i].body, targets[i].done = body, answer
	}
	return targets
}

// requireRecorded checks that so many more calls were charged to the budget, and are turns.
func (r *rig) requireRecorded(more int64) {
	get := func(url string) gjson.Result {
		return gjson.ParseBytes(r.server.Do(http.MethodGet, url, r.server.Key, nil).Body)
	}
	r.recorded += more
	require.Equal(r.b, r.recorded, get(r.server.API+"/api/v1/instances/default/stats?range=24h").Get("turns").Int())
	require.InDelta(r.b, float64(r.recorded)*costOfCall, get(r.server.Router+"/v1/budget").Get("spent_usd").Num, costOfCall/2)
}

// proxyEnv makes this program Go's reverse proxy, so that it has a process of its own as the others do.
const proxyEnv = "RELAY_PROXY"

func TestMain(m *testing.M) {
	address, to, isProxy := strings.Cut(os.Getenv(proxyEnv), " ")
	if !isProxy {
		os.Exit(m.Run())
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(to, "http://")})
	proxy.Transport, proxy.BufferPool = &http.Transport{MaxIdleConnsPerHost: 256}, &copyBuffers{}
	log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The server would otherwise close the request's body at the first token, which now and then cuts the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})))
}

type copyBuffers struct{ pool sync.Pool }

func (c *copyBuffers) Get() []byte {
	if buffer, ok := c.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 32<<10)
}

func (c *copyBuffers) Put(buffer []byte) { c.pool.Put(&buffer) }

// onLoopback is loaded before the gateway, which would otherwise listen on every address.
const onLoopback = `data:text/javascript,import{Server}from"node:net";const l=Server.prototype.listen;` +
	`Server.prototype.listen=function(port){return l.call(this,port,"127.0.0.1")}`

// startPortkey returns no process for one that already runs.
func startPortkey(b *testing.B) (url string, process *lenstest.Process) {
	if strings.HasPrefix(*portkey, "http://") {
		return strings.TrimRight(*portkey, "/"), nil
	}
	address := freePort(b)
	return "http://" + address.String(), listening(lenstest.Launch(b, []string{"NODE_ENV=production"}, lenstest.NeedProgram(b, "node"),
		"--import", onLoopback, *portkey, "--headless", fmt.Sprintf("--port=%d", address.Port)), address)
}

func listening(process *lenstest.Process, address *net.TCPAddr) *lenstest.Process {
	process.Await(func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return process
}

func freePort(b *testing.B) *net.TCPAddr {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, free.Close())
	return free.Addr().(*net.TCPAddr)
}
