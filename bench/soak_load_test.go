package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	soakRubric = "The reply is polite."
	soakAnswer = "billing"
)

// activity is something that is done at a steady pace. Its argument counts the times.
type activity struct {
	name  string
	every time.Duration
	do    func(context.Context, int) error
}

func (a activity) keepUp(ctx context.Context) error {
	for n, tick := 0, time.Tick(a.every); ; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := a.do(ctx, n); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
}

func (s *soak) activities(tenth time.Duration) []activity {
	return []activity{
		{"chats", time.Second / 5, s.chats()},
		{"reading a turn", time.Second / 2, s.readTurn},
		{"reading an expired turn", 5 * time.Second, s.readExpired},
		{"search", time.Second, s.search},
		{"stats", time.Second, s.stats},
		{"scores", time.Second, s.score},
		{"the gateway", time.Second / 2, s.callGateway},
		{"tasks", 2 * time.Second, s.runTask},
		{"erasure", max(tenth/6, 6*time.Second), s.erasures()},
		{"lists", time.Second, s.list},
	}
}

// sentTurn is one that was acknowledged.
type sentTurn struct {
	number      int
	id, session string
	// began is when its request was made up. It started two seconds before that.
	began, acknowledged time.Time
	failed              bool
}

// word is in no other turn but the later ones of its session.
func (t sentTurn) word() string { return "order" + t.id[:12] }

type sentTurns struct {
	mu  sync.Mutex
	all []sentTurn
}

func (s *sentTurns) add(turns ...sentTurn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, turns...)
}

// before returns those that were acknowledged longer ago than an age.
func (s *sentTurns) before(age time.Duration) []sentTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	end, _ := slices.BinarySearchFunc(s.all, time.Now().Add(-age), func(t sentTurn, at time.Time) int { return t.acknowledged.Compare(at) })
	return s.all[:end]
}

func (s *sentTurns) last() sentTurn {
	all := s.before(0)
	return all[len(all)-1]
}

// checkKept checks a turn of some age within the first half of retention. A failure counts only if the turn was
// still too young to expire, which after a slow restart it may not be.
func (s *soak) checkKept(n int, check func(turns []sentTurn) error) error {
	turns := s.sent.before(s.retention / 2 * time.Duration(n%10) / 10)
	if len(turns) == 0 {
		return nil
	}
	if err := check(turns); time.Since(turns[max(0, len(turns)-countedTurns)].began) < s.retention-3*time.Second {
		return err
	}
	return nil
}

func (s *soak) send(ctx context.Context, request ptrace.Traces) error {
	body, err := asProtobuf(request)
	if err == nil {
		_, err = s.ask(ctx, "ingest", http.MethodPost, s.otlp+"/v1/traces", body, "Content-Type", protobuf)
	}
	return err
}

// wholeTurn adds to the last request an agent's span, with two model calls within it.
func (t *traffic) wholeTurn(number int, agent, session string, history []string, reply string, failed bool) {
	t.call(number, agent, session, history, message("assistant", t.prose(10)))
	t.call(number, agent, session, history, reply)
	spans := t.requests[len(t.requests)-1].ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	first, root := spans.At(spans.Len()-2), spans.AppendEmpty()
	root.SetName(agent)
	root.SetTraceID(first.TraceID())
	root.SetSpanID(first.ParentSpanID())
	root.SetStartTimestamp(first.StartTimestamp())
	root.SetEndTimestamp(first.StartTimestamp() + pcommon.Timestamp(2*time.Second))
	root.Attributes().PutStr("gen_ai.operation.name", "invoke_agent")
	root.Attributes().PutStr("app.request_id", first.SpanID().String())
	if failed {
		root.Status().SetCode(ptrace.StatusCodeError)
		root.Status().SetMessage("the shop did not answer")
	}
}

// nextRequest begins one whose turns have just ended.
func (t *traffic) nextRequest() {
	t.requests, t.spans, t.start = nil, 0, time.Now().Add(-2*time.Second)
}

const (
	turnsInARequest = 4
	// countedTurns is how many the check of stats counts.
	countedTurns = 10 * turnsInARequest
)

// chats keeps 50 conversations of 12 turns open. One turn in 200 fails.
func (s *soak) chats() func(context.Context, int) error {
	t := newTraffic(2 * turnsInARequest)
	system := message("system", t.prose(800))
	var histories [50][]string
	return func(ctx context.Context, n int) error {
		const length = 12
		t.nextRequest()
		turns := make([]sentTurn, turnsInARequest)
		for i := range turns {
			number := n*len(turns) + i
			slot := number % len(histories)
			round := number/len(histories) + slot
			turn := sentTurn{number: number, id: turnID(number).String(), session: fmt.Sprint("chat-", round/length, "-", slot), failed: number%200 == 7}
			if round%length == 0 || histories[slot] == nil {
				histories[slot] = []string{system}
			}
			reply := message("assistant", t.prose(90))
			histories[slot] = append(histories[slot], message("user", t.prose(30)+turn.word()))
			t.wholeTurn(number, "helper", turn.session, histories[slot], reply, turn.failed)
			turns[i], histories[slot] = turn, append(histories[slot], reply)
		}
		err := s.send(ctx, t.requests[0])
		for i := range turns {
			turns[i].began, turns[i].acknowledged = t.start.Add(2*time.Second), time.Now()
		}
		if err == nil {
			s.sent.add(turns...)
		}
		return err
	}
}

// expect checks members of a reply, given as paths and values.
func expect(reply []byte, err error, pairs ...any) error {
	for pair := range slices.Chunk(pairs, 2) {
		if got := gjson.GetBytes(reply, pair[0].(string)).String(); err == nil && got != fmt.Sprint(pair[1]) {
			return fmt.Errorf("%s is %q, not %v, in %.500s", pair[0], got, pair[1], reply)
		}
	}
	return err
}

func (s *soak) readTurn(ctx context.Context, n int) error {
	return s.checkKept(n, func(turns []sentTurn) error {
		turn := turns[len(turns)-1]
		reply, err := s.ask(ctx, "turn", http.MethodGet, s.api+"/turns/"+turn.id, nil)
		if err == nil && !strings.Contains(string(reply), turn.word()) {
			return fmt.Errorf("the turn %s has lost its question", turn.id)
		}
		return expect(reply, err, "turn.spanCount", 3, "turn.modelCalls", 2, "turn.sessionId", turn.session)
	})
}

func (s *soak) isGone(ctx context.Context, id string) error {
	_, err := s.ask(ctx, "", http.MethodGet, s.api+"/turns/"+id, nil)
	if err == nil {
		return fmt.Errorf("the turn %s is still there", id)
	} else if errors.Is(err, errAbsent) {
		return nil
	}
	return err
}

func (s *soak) readExpired(ctx context.Context, _ int) error {
	const grace = 90 * time.Second // expiry is background work
	if turns := s.sent.before(s.retention + grace); len(turns) > 0 {
		return s.isGone(ctx, turns[len(turns)-1].id)
	}
	return nil
}

func (s *soak) search(ctx context.Context, n int) error {
	return s.checkKept(n, func(turns []sentTurn) error {
		turn := turns[len(turns)-1]
		reply, err := s.ask(ctx, "search", http.MethodGet, s.api+"/search?q="+turn.word(), nil)
		return expect(reply, err, `items.#(traceId=="`+turn.id+`").sessionId`, turn.session)
	})
}

// stats counts the turns of some requests, and then adds up all that are kept.
func (s *soak) stats(ctx context.Context, n int) error {
	err := s.checkKept(n, func(turns []sentTurn) error {
		turns = turns[max(0, len(turns)-countedTurns):]
		// A turn starts as its first call does: see traffic.call.
		from, to := turns[0].began.Add(-2*time.Second), turns[len(turns)-1].began.Add(-2*time.Second)
		var count, failed int64
		for _, turn := range s.sent.before(0)[max(0, turns[0].number-countedTurns) : turns[len(turns)-1].number+1] {
			start := turn.began.Add(-2*time.Second + time.Duration(1+2*(turn.number%turnsInARequest))*time.Millisecond)
			if !start.Before(from) && start.Before(to) {
				if count++; turn.failed {
					failed++
				}
			}
		}
		if count == 0 {
			return nil
		}
		reply, err := s.ask(ctx, "", http.MethodGet, s.api+"/stats?agentId=helper&from="+from.UTC().Format(time.RFC3339Nano)+"&to="+to.UTC().Format(time.RFC3339Nano), nil)
		return expect(reply, err, "turns", count, "outcomes.FAILED", strings.TrimPrefix(fmt.Sprint(failed), "0"))
	})
	_, unread := s.ask(ctx, "stats", http.MethodGet, s.api+"/stats?groupBy=user&groupBy=model&step=1m&limit=20", nil)
	return errors.Join(err, unread)
}

func (s *soak) score(ctx context.Context, n int) error {
	return s.checkKept(n, func(turns []sentTurn) error {
		url := s.api + "/turns/" + turns[len(turns)-1].id
		_, err := s.ask(ctx, "score", http.MethodPost, url+"/feedback", fmt.Appendf(nil, `{"name":"stars","value":%d,"comment":"For the %dth time."}`, n%5, n))
		reply, unread := s.ask(ctx, "", http.MethodGet, url, nil)
		return expect(reply, errors.Join(err, unread), `turn.scores.#(name=="stars").value`, n%5)
	})
}

// callGateway is for one of 200 users, and streams every other reply.
func (s *soak) callGateway(ctx context.Context, n int) error {
	body := fmt.Appendf(nil, `{"model":"mock","max_tokens":100,"stream":%t,"user":"caller-%d","messages":[{"role":"user","content":"What is ticket %d about?"}]}`, n%2 == 0, n%200, n)
	reply, err := s.ask(ctx, "gateway", http.MethodPost, s.router+"/v1/chat/completions", body, "Authorization", "Bearer "+s.gatewayKey)
	if n%2 == 1 {
		return expect(reply, err, "choices.0.message.content", soakAnswer)
	} else if err == nil && !strings.Contains(string(reply), "[DONE]") {
		return fmt.Errorf("a stream did not end: %s", reply)
	}
	return err
}

func (s *soak) runTask(ctx context.Context, n int) error {
	body := fmt.Appendf(nil, `{"task":"Classify as billing, bug or feature: I was charged %d times","budget":{"per_task_usd":1,"per_day_usd":500}}`, n)
	before := s.restarts.Load()
	reply, err := s.ask(ctx, "", http.MethodPost, s.router+"/v1/tasks?wait=30", body, "Idempotency-Key", fmt.Sprint("task-", n))
	if before%2 == 1 || s.restarts.Load() != before { // a restart may end a task
		return err
	}
	return expect(reply, err, "result.text", soakAnswer)
}

// erasures each time erases the user who came the time before, and lets another come.
func (s *soak) erasures() func(context.Context, int) error {
	t := newTraffic(2)
	return func(ctx context.Context, n int) error {
		session, word := func(n int) string { return fmt.Sprint("leaver-", n) }, func(n int) string { return fmt.Sprint("secret", n, "x") }
		t.nextRequest()
		t.wholeTurn(-1-n, "farewell", session(n), []string{message("user", word(n))}, message("assistant", t.prose(20)), false)
		if err := s.send(ctx, t.requests[0]); err != nil || n == 0 {
			return err
		}
		if _, err := s.ask(ctx, "erasure", http.MethodDelete, s.api+"/users/user-of-"+session(n-1), nil); err != nil {
			return err
		}
		reply, err := s.ask(ctx, "", http.MethodGet, s.api+"/search?q="+word(n-1), nil)
		return errors.Join(expect(reply, err, "items.#", 0), s.isGone(ctx, turnID(-n).String()))
	}
}

func (s *soak) list(ctx context.Context, n int) error {
	paths := []string{"/sessions", "/search?sort=cost", "/search?feedback=polite", "/alerts", "/alert-history", "/audit", "/usage", "/evaluators"}
	reply, err := s.ask(ctx, "lists", http.MethodGet, s.api+paths[n%len(paths)], nil)
	if paths[n%len(paths)] == "/alerts" {
		return expect(reply, err, `items.#(metric!="budgetShare")#.error`, "[]")
	}
	return err
}
