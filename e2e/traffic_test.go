package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// A session of traffic has a few turns, each of a root span and two model calls.
const (
	trafficTurns  = 3
	trafficSpans  = 3
	trafficTokens = 10 // input tokens of each call
	trafficPath   = "/api/v1/instances/default"
)

// trafficSpan is the span with that number in a turn of a session. All about it follows from the three.
type trafficSpan struct{ session, turn, span int }

func (s trafficSpan) sessionID() string { return fmt.Sprintf("traffic-%06d", s.session) }
func (s trafficSpan) traceID() string {
	return fmt.Sprintf("%08x%08x%016x", uint32(s.session+1)*2654435761, s.turn, s.session+1)
}
func (s trafficSpan) spanID() string { return fmt.Sprintf("%016x", s.span+1) }

// prompt repeats the session's earlier ones, as a conversation does.
func (s trafficSpan) prompt() string {
	random := rand.New(rand.NewPCG(uint64(s.session), 0))
	var text strings.Builder
	for range 30 * (1 + s.turn*trafficSpans + s.span) {
		fmt.Fprintf(&text, "w%x ", random.Uint32())
	}
	return text.String()
}

func (s trafficSpan) json() string {
	parent, attributes := "", `{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}}`
	if s.span > 0 {
		parent = trafficSpan{}.spanID()
		attributes = fmt.Sprintf(`{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},
			{"key":"gen_ai.usage.input_tokens","value":{"intValue":"%d"}},{"key":"gen_ai.input.messages","value":{"stringValue":%q}}`,
			trafficTokens, `[{"role":"user","parts":[{"type":"text","content":"`+s.prompt()+`"}]}]`)
	}
	start := trafficStart.Add(time.Duration(s.session)*time.Millisecond + time.Duration(s.turn*trafficSpans+s.span)).UnixNano()
	return fmt.Sprintf(`{"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":"step","startTimeUnixNano":"%d","endTimeUnixNano":"%d",
		"attributes":[{"key":"session.id","value":{"stringValue":%q}},%s]}`, s.traceID(), s.spanID(), parent, start, start+1000, s.sessionID(), attributes)
}

var trafficStart = time.Now().Add(-time.Hour)

func trafficRequest(spans ...trafficSpan) []byte {
	var all []string
	for _, span := range spans {
		all = append(all, span.json())
	}
	return []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(all, ",") + `]}]}]}`)
}

func spansOfSession(session int) (spans []trafficSpan) {
	for i := range trafficTurns * trafficSpans {
		spans = append(spans, trafficSpan{session, i / trafficSpans, i % trafficSpans})
	}
	return spans
}

// traffic sends sessions to servers that may die, and remembers what they promised.
type traffic struct {
	t    *testing.T
	seed uint64

	mu           sync.Mutex
	sessions     int
	acknowledged map[trafficSpan]bool
	// whole lists the sessions that are all acknowledged, and that nobody has asked to erase.
	whole []int
	// erased is false for a session whose erasure was asked for but not confirmed.
	erased map[int]bool
}

func newTraffic(t *testing.T, seed uint64) *traffic {
	return &traffic{t: t, seed: seed, acknowledged: map[trafficSpan]bool{}, erased: map[int]bool{}}
}

// attempt returns a reply's status and body, or 0 if none came.
func attempt(ctx context.Context, method, url, key string, body []byte, headers ...string) (int, []byte) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+key)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return 0, nil
	}
	return reply.StatusCode, body
}

// inBackground repeats each step in a goroutine of its own until stop is called or the test ends.
func inBackground(t *testing.T, steps ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(func() {
			for ctx.Err() == nil {
				step(ctx)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

var openSessions = flag.Int("open-sessions", 2, "how many sessions each sender of made-up traffic interleaves")

// sender returns a step that deals the spans of a few sessions to the servers at random, interleaved, some of them twice.
func (tr *traffic) sender(servers ...*lenstest.Server) func(context.Context) {
	var urls []string
	for _, server := range servers {
		urls = append(urls, server.OTLP+"/v1/traces")
	}
	key := servers[0].Key
	return func(ctx context.Context) {
		tr.mu.Lock()
		first := tr.sessions
		tr.sessions += *openSessions
		tr.mu.Unlock()
		var sessions []int
		var spans []trafficSpan
		for session := first; session < first+*openSessions; session++ {
			sessions, spans = append(sessions, session), append(spans, spansOfSession(session)...)
		}
		random := rand.New(rand.NewPCG(tr.seed, uint64(first)))
		spans = append(spans, spans[:2]...)
		random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		for some := range slices.Chunk(spans, 4) {
			if !tr.deliver(ctx, func() string { return urls[random.IntN(len(urls))] }, key, some) {
				return
			}
		}
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.whole = append(tr.whole, sessions...)
	}
}

// deliver retries as an SDK does.
func (tr *traffic) deliver(ctx context.Context, url func() string, key string, spans []trafficSpan) bool {
	for ctx.Err() == nil {
		// A request that was given up could be stored later, while the test counts.
		status, body := attempt(context.WithoutCancel(ctx), http.MethodPost, url(), key, trafficRequest(spans...))
		if status == http.StatusOK {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			for _, span := range spans {
				tr.acknowledged[span] = true
			}
			return true
		}
		if !assert.Contains(tr.t, []int{0, http.StatusTooManyRequests, http.StatusServiceUnavailable}, status, "%s", body) {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}
	return false
}

// eraser returns a step that erases a whole session, if there are several, then sends some of it again.
func (tr *traffic) eraser(server *lenstest.Server) func(context.Context) {
	api, otlp, key := server.API, server.OTLP, server.Key
	return func(ctx context.Context) {
		time.Sleep(30 * time.Millisecond)
		tr.mu.Lock()
		if len(tr.whole) < 3 {
			tr.mu.Unlock()
			return
		}
		middle := len(tr.whole) / 2
		span := trafficSpan{session: tr.whole[middle], span: 1}
		tr.whole, tr.erased[span.session] = slices.Delete(tr.whole, middle, middle+1), false
		tr.mu.Unlock()

		if status, _ := attempt(ctx, http.MethodDelete, api+trafficPath+"/sessions/"+span.sessionID(), key, nil); status/100 == 2 {
			tr.mu.Lock()
			tr.erased[span.session] = true
			tr.mu.Unlock()
			attempt(ctx, http.MethodPost, otlp+"/v1/traces", key, trafficRequest(span))
		}
	}
}

// awaitSessions returns once that many more sessions are whole.
func (tr *traffic) awaitSessions(more int) {
	tr.t.Helper()
	count := func() int {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return len(tr.whole) + len(tr.erased)
	}
	want := count() + more
	lenstest.Await(tr.t, "more sessions", func() bool { return count() >= want })
}

// awaitErasure returns once any erasure has been confirmed.
func (tr *traffic) awaitErasure() {
	tr.t.Helper()
	lenstest.Await(tr.t, "an erasure", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return slices.Contains(slices.Collect(maps.Values(tr.erased)), true)
	})
}

// promises returns what has been acknowledged so far, unaffected by what is sent later.
func (tr *traffic) promises() *traffic {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	frozen := newTraffic(tr.t, tr.seed)
	frozen.sessions = tr.sessions
	maps.Copy(frozen.acknowledged, tr.acknowledged)
	maps.Copy(frozen.erased, tr.erased)
	return frozen
}

// trafficTotals is what a server holds of the traffic.
type trafficTotals struct {
	Turns  int
	Tokens struct{ Input int }
}

// requireKept checks that the server has every acknowledged span once and no erased turn, the excused turns aside.
func (tr *traffic) requireKept(server *lenstest.Server, excused ...string) (found trafficTotals) {
	tr.t.Helper()
	for i := range tr.sessions * trafficTurns {
		root := trafficSpan{session: i / trafficTurns, turn: i % trafficTurns}
		if slices.Contains(excused, root.traceID()) {
			continue
		}
		reply := server.Do(http.MethodGet, server.API+trafficPath+"/turns/"+root.traceID()+"/otlp", server.Key, nil)
		require.Contains(tr.t, []int{http.StatusOK, http.StatusNotFound}, reply.Status, "%+v: %s", root, reply.Body)
		confirmed, asked := tr.erased[root.session]
		if reply.Status == http.StatusOK {
			require.False(tr.t, confirmed, "%+v was erased", root)
			found.Turns++
		}
		for span := root; span.span < trafficSpans; span.span++ {
			copies := strings.Count(string(reply.Body), `"spanId":"`+span.spanID()+`"`)
			require.LessOrEqual(tr.t, copies, 1, "%+v", span)
			require.False(tr.t, copies == 0 && tr.acknowledged[span] && !asked, "%+v was acknowledged, and is lost", span)
			if copies == 1 && span.span > 0 {
				require.Contains(tr.t, string(reply.Body), span.prompt()+`\"`)
				found.Tokens.Input += trafficTokens
			}
		}
	}
	return found
}

// requireCounted is requireKept for a server that holds nothing else, whose totals must then agree.
func (tr *traffic) requireCounted(server *lenstest.Server) {
	tr.t.Helper()
	found := tr.requireKept(server)
	reply := server.Do(http.MethodGet, server.API+trafficPath+"/stats?range=24h", server.Key, nil)
	require.Equal(tr.t, http.StatusOK, reply.Status, "%s", reply.Body)
	var counted trafficTotals
	require.NoError(tr.t, json.Unmarshal(reply.Body, &counted))
	require.Equal(tr.t, found, counted)
}

// runOnStore runs a command that needs no server, and returns all that it printed.
func runOnStore(t *testing.T, args ...string) string {
	t.Helper()
	output, err := lenstest.Command(t, args...).CombinedOutput()
	require.NoError(t, err, "lenscol %s: %s", args[0], output)
	return string(output)
}

// failOnStore is runOnStore for a command that must fail.
func failOnStore(t *testing.T, args ...string) string {
	t.Helper()
	output, err := lenstest.Command(t, args...).CombinedOutput()
	require.Error(t, err, "lenscol %s: %s", args[0], output)
	return string(output)
}
