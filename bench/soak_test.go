package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

var soakFor = flag.Duration("soak", time.Hour, "how long the soak run lasts, from 2m")

// soak is one server under a mixed load, whose every answer is checked.
type soak struct {
	server *lenstest.Server
	// These outlast a restart, during which the server's own fields change.
	api, otlp, router, key, gatewayKey string
	retention                          time.Duration
	provider                           *routertest.Provider

	// restarts is odd while one is under way.
	restarts atomic.Int64
	meter    soakMeter
	sent     sentTurns

	noticesMu sync.Mutex
	notices   map[string]int
}

// BenchmarkSoak prints what the server takes in each tenth of a long run. Retention is an eighth of the run, so all
// should be level from the third tenth on. The restarts leave half of the run unbroken, in which a leak would show.
func BenchmarkSoak(b *testing.B) {
	require.GreaterOrEqual(b, *soakFor, 2*time.Minute)
	s, tenth := startSoak(b), *soakFor/10
	ctx, stop := context.WithCancel(b.Context())
	load, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		_ = load.Wait() // an error has been reported
	}()
	for _, a := range s.activities(tenth) {
		load.Go(func() error { return a.keepUp(ctx) })
	}

	restarts := map[int]string{2: "kill", 3: "stop", 4: "kill", 10: "kill"}
	fmt.Printf("\n%s, with a retention of %s\n\n", *soakFor, s.retention)
	s.meter.begin(b, s.server)
	for n, began := 1, time.Now(); n <= 10; n++ {
		watchUntil := func(tenths float64) {
			for time.Since(began).Seconds() < tenths*tenth.Seconds() {
				if wait.For(ctx, time.Second/2) != nil {
					require.NoError(b, load.Wait())
				}
				s.meter.sample(b, s.server)
			}
		}
		if watchUntil(float64(n) - 0.5); restarts[n] != "" {
			s.restart(b, restarts[n] == "stop")
		}
		if watchUntil(float64(n)); n%2 == 0 {
			backup, err := s.ask(ctx, "", http.MethodGet, strings.TrimSuffix(s.api, ownAPI)+"/api/v1/backup", nil)
			require.NoError(b, err)
			s.meter.countKeys(b, backup)
		}
		s.meter.endTenth(n, restarts[n])
	}
	stop()
	require.NoError(b, load.Wait())
	s.meter.printKeys()
	s.checkTheEnd(b)
}

func startSoak(b *testing.B) *soak {
	s := &soak{retention: (*soakFor / 8).Truncate(time.Second), notices: map[string]int{}}
	s.provider = routertest.NewProvider(b, func(_ context.Context, r routertest.Received) routertest.Script {
		if strings.Contains(r.Body.Raw, soakRubric) {
			return routertest.Script{Text: `{"reason":"It is polite.","pass":true}`}
		}
		return routertest.Script{Text: soakAnswer}
	})
	config := writeFile(b, b.TempDir(), "router.yaml", "builtin: false\nbudget: {per_day_usd: 1000}\nbackends:\n"+s.provider.Entry("mock", "openai", ""))
	s.server = lenstest.StartEnv(b, []string{"PROVIDER_KEY=" + routertest.ProviderKey},
		"--router", config, "--allow-host", "127.0.0.1", "--retention", fmt.Sprintf("%.0fs", s.retention.Seconds()))
	s.api, s.otlp, s.router, s.key = s.server.API+ownAPI, s.server.OTLP, s.server.Router, s.server.Key
	s.gatewayKey = strings.TrimSpace(s.server.Run("keys", "create", "--scope", "gateway", "--name", "bot", "--per-day-usd", "500", "--per-day-usd", "user=5"))
	s.server.Run("evaluators", "set", "quick", "--check", "expression:durationMs < 5000 && len(output) > 10", "--settle", "1s")
	s.server.Run("evaluators", "set", "polite", "--check", "rubric:"+soakRubric, "--judge", "mock", "--sample", "0.02", "--per-day", "400", "--settle", "1s")

	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.noticesMu.Lock()
		defer s.noticesMu.Unlock()
		s.notices[gjson.GetBytes(body, "id").Str]++
	}))
	b.Cleanup(hook.Close)
	create := func(path, body string) {
		reply := s.server.Do(http.MethodPost, s.api+path, s.key, body)
		require.Equal(b, http.StatusCreated, reply.Status, "%s", reply.Body)
	}
	create("/destinations", `{"name":"hook","kind":"webhook","url":"`+hook.URL+`"}`)
	for i, rule := range append([]string{`"metric":"failedTurns","groupBy":"user","window":"1m","above":0`, `"metric":"budgetShare","above":0.8`}, quietRules...) {
		create("/alerts", fmt.Sprintf(`{"name":"rule %d",%s}`, i, rule))
	}
	return s
}

// restart does not wait for the requests under way, which are sent again.
func (s *soak) restart(b *testing.B, gently bool) {
	s.meter.sample(b, s.server)
	s.restarts.Add(1)
	if gently {
		s.server.Stop()
	}
	s.server.Restart()
	s.meter.restarted()
	s.restarts.Add(1)
}

var errAbsent = errors.New("not found")

// ask makes a request as the owner, unless a header says otherwise, and times it under a name if it has one. It
// repeats one that a restart overlapped.
func (s *soak) ask(ctx context.Context, timed, method, url string, body []byte, headers ...string) ([]byte, error) {
	for {
		before, began := s.restarts.Load(), time.Now()
		status, reply, err := exchange(method, url, s.key, body, append([]string{"Content-Type", "application/json"}, headers...)...)
		overlapped := before%2 == 1 || s.restarts.Load() != before
		switch {
		case overlapped && (err != nil || status >= http.StatusInternalServerError):
			if err := wait.For(ctx, 100*time.Millisecond); err != nil {
				return nil, err
			}
			continue
		case err != nil:
			return nil, err
		case status == http.StatusNotFound:
			return nil, fmt.Errorf("%s: %w", url, errAbsent)
		case status >= http.StatusMultipleChoices:
			return nil, fmt.Errorf("%s: %d: %.300s", url, status, reply)
		case timed != "" && !overlapped:
			s.meter.took(timed, time.Since(began))
		}
		return reply, nil
	}
}

func (s *soak) checkTheEnd(b *testing.B) {
	last := s.sent.last()
	s.server.Await(func() bool {
		turn, _ := get(b, s.api+"/turns/"+last.id, s.key)
		return gjson.Get(turn, `turn.scores.#(name=="quick").value`).Int() == 1
	})
	budget, _ := get(b, s.router+"/v1/budget", s.key)
	spent, billed := gjson.Get(budget, "month_spent_usd").Float()+gjson.Get(budget, "reserved_usd").Float(), s.provider.Bill().USD()
	require.GreaterOrEqual(b, spent, billed*(1-1e-6), "the budget has missed a call")

	s.noticesMu.Lock()
	defer s.noticesMu.Unlock()
	var fired, cleared, repeated int
	for id, times := range s.notices {
		if episode, isClear := strings.CutSuffix(id, "_cleared"); isClear {
			cleared++
			require.Positive(b, s.notices[episode+"_firing"], "an alert cleared that had not fired")
		} else {
			fired++
		}
		repeated += times - 1
	}
	require.Positive(b, cleared)
	require.LessOrEqual(b, int64(repeated), s.restarts.Load()/2, "only a kill may repeat a notice")
	fmt.Printf("\n%d turns were sent. Alerts fired %d times and cleared %d times. The provider billed $%.4f, and the budget counts $%.4f.\n",
		last.number+1, fired, cleared, billed, spent)
}
