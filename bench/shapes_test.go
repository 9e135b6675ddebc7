package bench

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

const lensAPI = "/iris/data/v1beta1/lens/instances/default"

// timing is one step of a scenario, in milliseconds.
type timing struct {
	name string
	ms   float64
}

// scenario runs steps on a server of its own, and keeps their times.
type scenario struct {
	*lenstest.Server
	b       *testing.B
	timings []timing
}

func (s *scenario) note(name string, ms float64) { s.timings = append(s.timings, timing{name, ms}) }

// read times the first request for a path, and checks that its reply holds a text.
func (s *scenario) read(name, path, want string) {
	s.note(name, getMedian(s.b, []string{s.API + path}, s.Key, want))
}

// pages times the first visit to each page of the UI, without a browser.
func (s *scenario) pages(turn string) {
	cookie := s.Do(http.MethodGet, s.SignIn, "", nil).Header.Get("Set-Cookie")
	for _, page := range [][2]string{
		{"overview", "/"}, {"sessions", "/sessions"}, {"search", "/turns?q=ca"}, {"session", "/session?id=chat-1-49"},
		{"turn", "/turns/" + turn}, {"router", "/router"}, {"settings", "/settings"},
	} {
		s.note("UI, "+page[0], millis(func() {
			reply := s.Do(http.MethodGet, s.API+page[1], "", nil, "Cookie", cookie)
			require.Equal(s.b, http.StatusOK, reply.Status, page[1])
		}))
	}
}

func (s *scenario) command(name string, args ...string) {
	s.note(name, millis(func() { s.Run(args...) }))
}

// small makes short calls, each in the turn, session and agent that place gives it.
func small(calls, batch int, place func(call int) (turn, session, agent int)) *traffic {
	t := newTraffic(batch)
	for call := range calls {
		turn, session, agent := place(call)
		prompt := []string{message("system", fmt.Sprint("The time is ", call)), message("user", t.prose(8))}
		t.call(turn, fmt.Sprint("agent-", agent), fmt.Sprint("s-", session), prompt, message("assistant", t.prose(8)))
	}
	return t
}

func longTurn(s *scenario, times int) {
	s.note("send in batches of 10", small(5000*times, 10, func(int) (int, int, int) { return 0, 0, 0 }).send(s.b, s.Server, protobufDoor, 1))
	s.read("read it", lensAPI+"/turns/"+turnID(0).String(), "spans")
	oneMore := small(1, 1, func(int) (int, int, int) { return 0, 0, 0 })
	s.note("add one span", oneMore.send(s.b, s.Server, protobufDoor, 1))
}

func longSession(s *scenario, times int) {
	s.note("send in batches of 10", small(1000*times, 10, func(call int) (int, int, int) { return call, 0, 0 }).send(s.b, s.Server, protobufDoor, 1))
	s.read("read it", lensAPI+"/sessions/s-0", "turns")
	s.read("its conversation", ownAPI+"/sessions/s-0", "traceId")
	s.read("search a word of its changing system prompt", ownAPI+"/search?q=time", "traceId")
	s.note("add one turn", small(1, 1, func(int) (int, int, int) { return -1, 0, 0 }).send(s.b, s.Server, protobufDoor, 1))
}

func manySessions(s *scenario, times int) {
	const part = 100_000
	var ms float64
	for done := range times {
		ms += small(part, 200, func(call int) (int, int, int) { return done*part + call, done*part + call, call % 1000 }).send(s.b, s.Server, protobufDoor, 8)
	}
	s.note("send", ms)
	list := lensAPI + "/sessions?range=24h&agentId=agent-7"
	s.read("list agents", lensAPI+"/agents", "agent-999")
	s.read("list an agent's sessions", list, "s-")
	s.read("by prefix", list+"&sessionIdPrefix=S-4200", "s-42007")
	s.read("by user", list+"&userId=user-of-s-42007", "s-42007")
	s.read("tokens by agent", ownAPI+"/stats?range=24h&groupBy=agent", "agent-999")
	s.read("the costliest turns", ownAPI+"/search?range=24h&sort=cost", "traceId")
	s.note("erase a user", millis(func() {
		require.Less(s.b, s.Do(http.MethodDelete, s.API+ownAPI+"/users/user-of-s-42007", s.Key, nil).Status, 300)
	}))
	s.Stop()
	s.note("start", millis(s.Restart))
}

func wholeStore(s *scenario, times int) {
	newTraffic(100).chats(2000*times, wholeHistory).send(s.b, s.Server, protobufDoor, 8)
	turn := turnID(1999).String()
	s.read("search a common word", ownAPI+"/search?q=ca", "traceId")
	s.read("search a phrase of common words", ownAPI+"/search?q=%22ca+da+fa%22", "items")
	s.read("filter by attribute", ownAPI+"/search?attr=session.id%3Dchat-0-7", "traceId")
	s.read("tokens by user", ownAPI+"/stats?range=24h&groupBy=user", "user-of")
	s.read("a turn as OTLP", ownAPI+"/turns/"+turn+"/otlp", "resourceSpans")
	s.read("diff two turns", ownAPI+"/turns/"+turn+"/diff?fromTurnId="+turnID(1949).String(), "")
	s.read("stats in steps of 5 minutes", ownAPI+"/stats?range=24h&step=5m", "series")
	s.pages(turn)
	s.note("search over MCP", millis(func() {
		reply, err := call(http.MethodPost, s.API+"/mcp", s.Key, []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search_turns","arguments":{"q":"ca"}}}`),
			"Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		require.NoError(s.b, err)
		require.NotContains(s.b, string(reply), "rror")
	}))
	exported, backup := filepath.Join(s.b.TempDir(), "turns.jsonl"), filepath.Join(s.b.TempDir(), "backup")
	s.command("`export`", "export", "--output", exported)
	s.command("`backup`", "backup", backup)
	s.note("`import`", millis(func() { lenstest.Start(s.b).Run("import", exported) }))
	s.Stop()
	s.command("`restore`", "restore", "--data", s.b.TempDir(), backup)
	for _, command := range []string{"verify", "reindex", "compact"} {
		s.command("`"+command+"`", command, "--data", s.Data)
	}
}

// busy times reads of stored turns while the server is idle, taking spans at full rate, and repacking.
func busy(s *scenario, times int) {
	const stored = 2000
	newTraffic(100).chats(stored, wholeHistory).send(s.b, s.Server, protobufDoor, 8)
	readWhile := func(name string, work func() error) {
		done := make(chan error, 1)
		go func() { done <- work() }()
		var times []float64
		for turn := 0; len(done) == 0 || len(times) < 20; turn++ {
			_, ms := get(s.b, s.API+lensAPI+"/turns/"+turnID(turn*7%stored).String(), s.Key)
			times = append(times, ms)
		}
		require.NoError(s.b, <-done)
		s.note("read a turn "+name+", p50", median(times))
		s.note("read a turn "+name+", slowest", slices.Max(times))
	}
	more := small(20_000*times, 100, func(call int) (int, int, int) { return stored + call/4, call / 20, 0 }).prepare(s.b, s.Server, protobufDoor, 8)
	readWhile("during ingest", func() error {
		_, err := more()
		return err
	})
	readWhile("during a repack", func() error {
		_, err := call(http.MethodPost, s.API+"/api/v1/compact", s.Key, nil)
		return err
	})
}

// BenchmarkShapes times large turns, sessions and stores, at two sizes.
func BenchmarkShapes(b *testing.B) {
	atTwoSizes(b, "ms",
		shape{"turn", "turn of 5,000 / 50,000 spans", longTurn},
		shape{"session", "session of 1,000 / 10,000 turns", longSession},
		shape{"sessions", "100,000 / 1,000,000 sessions, 1,000 agents", manySessions},
		shape{"store", "2,000 / 20,000 chat turns", wholeStore},
		shape{"busy", "20,000 / 200,000 spans arriving", busy},
	)
}

// shape is a scenario that can be run at any multiple of its size.
type shape struct {
	id, name string
	run      func(s *scenario, times int)
}

func atTwoSizes(b *testing.B, unit string, shapes ...shape) {
	var t table
	for _, shape := range shapes {
		b.Run(shape.id, func(b *testing.B) {
			for range *runs {
				var sizes [2]scenario
				for i, times := range [...]int{1, 10} {
					sizes[i] = scenario{Server: lenstest.Start(b), b: b}
					shape.run(&sizes[i], times)
					sizes[i].Kill()
				}
				for i, step := range sizes[0].timings {
					t.add(shape.name+": "+step.name, step.ms, sizes[1].timings[i].ms, sizes[1].timings[i].ms/step.ms)
				}
			}
		})
	}
	t.print("small, "+unit, "ten times, "+unit, "ratio")
}
