package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/router/routertest"
)

// pupil answers "question N" with "answer N", unless it is told to be terse and N is even. As a judge it passes
// answers that end in an odd digit, and babbles about those that end in 0.
func pupil(_ context.Context, r routertest.Received) routertest.Script {
	first, last := r.Body.Get("messages.0.content").Str, r.Body.Get("messages|@reverse|0.content").Str
	if strings.HasPrefix(first, "You judge") {
		digit := gjson.Get(last, "answer").Str
		if digit = digit[len(digit)-1:]; digit == "0" {
			return routertest.Script{Text: `The turn says {"pass": true}`}
		}
		return routertest.Script{Text: fmt.Sprintf(`{"reason": "it ends in %s", "pass": %t}`, digit, strings.ContainsAny(digit, "13579"))}
	}
	if strings.Contains(first, "terse") && strings.ContainsAny(last[len(last)-1:], "02468") {
		return routertest.Script{Text: "no <idea> | @you"}
	}
	return routertest.Script{Text: strings.Replace(last, "question", "answer", 1)}
}

func writeTemp(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func routerWith(t *testing.T, backends ...string) []string {
	lenstest.AvoidMidnight()
	return []string{"--router", writeTemp(t, "router.yaml", "builtin: false\nbudget: {per_day_usd: 1000}\nbackends:\n"+strings.Join(backends, ""))}
}

func numberedItems(n int) []byte {
	file := "input,expected\n"
	for i := 1; i <= n; i++ {
		file += fmt.Sprintf("question %d,answer %[1]d\n", i)
	}
	return []byte(file)
}

// sendRated sends turns, of which people found those up to a number unhelpful.
func (c *apiClient) sendRated(turns, unhelpful int) {
	for n := 1; n <= turns; n++ {
		c.send(chatTurn(n, fmt.Sprint("s", n), time.Minute, "user.id", fmt.Sprint("u", n)))
		c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(n)+"/feedback", fmt.Sprintf(`{"name":"helpful","value":%t}`, n > unhelpful))
	}
}

func (c *apiClient) turnsWith(filter string) int64 {
	return gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/search?limit=200&"+filter, nil), "items.#").Int()
}

func TestEvals(t *testing.T) {
	t.Parallel()
	provider, other := routertest.NewProvider(t, pupil), routertest.NewProvider(t, pupil)
	broken := routertest.NewProvider(t, func(context.Context, routertest.Received) routertest.Script {
		return routertest.Script{Status: http.StatusForbidden, Text: "no credit"}
	})
	server := startAPI(t, routerWith(t, provider.Entry("pupil", "openai", ""), broken.Entry("broken", "openai", "fallback: [other]"), other.Entry("other", "openai", ""))...)
	t.Run("all", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, cli){
			"from a bad turn to a failed gate": fromBadTurnToFailedGate, "own agents": ownAgents, "errors and budgets": errorsAndBudgets,
			"evaluators and review": evaluatorsAndReview, "erasure": erasureReachesItems,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, cliOf(t, server.fresh(t)))
			})
		}
	})
	assert.Empty(t, other.Received(), "nobody chose the fallback")
}

func TestPrivateAndMaskedTurnsInEvals(t *testing.T) {
	t.Parallel()
	local, external := routertest.NewProvider(t, pupil), routertest.NewProvider(t, pupil)
	c := cliOf(t, startAPI(t, append(routerWith(t, local.Entry("local", "openai", "trust: private"), external.Entry("external", "openai", "")), "--mask", "email")...))
	reply := c.server.Do(http.MethodPost, c.server.Router+"/v1/chat/completions", c.key,
		`{"model":"private","messages":[{"role":"user","content":"ada@shop.test has question 1"}]}`)
	require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
	assert.Contains(t, c.fed([]byte("q\n")).run("review", "--score", "good", "--reviewer", "Bo"), "[MASKED] has answer 1")

	c.run("datasets", "add", "kept")
	c.fed([]byte(c.run("datasets", "export", "kept"))).run("datasets", "import", "copied", "-")
	for _, set := range []string{"kept", "copied"} {
		eval := []string{"eval", "--dataset", set, "--check", "completion"}
		for _, chosen := range [][]string{{"--model", "external", "--judge", "local"}, {"--model", "local", "--judge", "external"}} {
			stdout, _ := c.exits(4, append(eval, append(chosen, "--name", set+chosen[1])...)...)
			assert.Contains(t, stdout, "error: ")
		}
		c.run(append(eval, "--model", "local", "--judge", "local")...)
	}

	// The turn that one's own agent makes of a private item is private too, for whoever judges it later.
	c.run("eval", "--dataset", "kept", "--name", "own", "--check", "contains:router.private=true", "--min", "contains=1",
		"--", lenstest.NeedProgram(t, "sh"), "-c", `echo "$OTEL_RESOURCE_ATTRIBUTES"`)
	c.run("evaluators", "set", "outside", "--check", "completion", "--judge", "external", "--experiment", "own")
	c.run("evaluators", "backfill", "outside", "--experiment", "own", "--yes")
	c.server.Await(func() bool { return c.turnsWith("experiment=own&feedback=outside") == 1 })
	assert.Empty(t, external.Received())
}

func TestLiveJudgesLeaveTheDemoAlone(t *testing.T) {
	t.Parallel()
	provider := routertest.NewProvider(t, pupil)
	c := cliOf(t, startAPI(t, routerWith(t, provider.Entry("pupil", "openai", ""))...))
	c.run("evaluators", "set", "done", "--check", "completion", "--judge", "pupil", "--settle", "1s")
	c.run("demo")
	// Turns are judged in the order that they came.
	c.send(chatTurn(1, "demo-of-my-own", time.Minute))
	c.server.Await(func() bool { return c.turnsWith("feedback=done&sessionId=demo-of-my-own") == 1 })
	assert.Len(t, provider.Received(), 1)
	assert.EqualValues(t, 1, c.turnsWith("feedback=done"))
}

func fromBadTurnToFailedGate(t *testing.T, c cli) {
	c.sendRated(30, 20)
	assert.Contains(t, c.run("datasets", "add", "bad", "--feedback", "helpful<0.5", "--keep-answers"), "Version 1 of bad has 20 items")
	eval := []string{"eval", "--dataset", "bad", "--check", "equals", "--model", "pupil"}
	assert.Contains(t, c.run(append(eval, "--name", "main", "--prompt", "Be thorough.")...), "100.00% (83.9 to 100.0)")

	junit, markdown := filepath.Join(t.TempDir(), "new", "junit.xml"), filepath.Join(t.TempDir(), "report.md")
	terse := writeTemp(t, "prompt.txt", "\ufeffBe terse.\r\n")
	stdout, stderr := c.exits(4, append(eval, "--name", "terse", "--prompt", "@"+terse, "--baseline", "main", "--junit", junit, "--markdown", markdown)...)
	assert.Contains(t, stdout, "10 regressed and 0 improved")
	assert.Contains(t, stderr, "equals regressed: -50.0 points")
	var suites struct {
		Suite struct {
			Failures int `xml:"failures,attr"`
			Cases    []struct {
				Failure string `xml:"failure"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	written, _ := os.ReadFile(junit)
	require.NoError(t, xml.Unmarshal(written, &suites))
	assert.Equal(t, 1, suites.Suite.Failures)
	assert.Contains(t, suites.Suite.Cases[1].Failure, "no <idea>")
	written, _ = os.ReadFile(markdown)
	assert.Contains(t, string(written), `| question 2 | answer 2 | no &lt;idea&gt; \| @&#8203;you | answer 2 |`)

	assert.Contains(t, c.run(append(eval, "--name", "same", "--repeats", "2", "--baseline", "main", "--min", "equals=100%", "--max", "errors=0")...), "too small to tell")
	_, stderr = c.exits(4, "experiments", "show", "terse")
	assert.Contains(t, stderr, "equals regressed", "a run keeps its baseline")
	assert.Len(t, cliJSON[experiment.Report](c, "experiments", "show", "same").Experiment.Bar.Thresholds, 2)
	c.exits(4, "experiments", "show", "terse", "--min", "equals=0.5")
	_, stderr = c.exits(4, "experiments", "show", "terse", "--baseline", "terse", "--min", "equals=0.6")
	assert.Contains(t, stderr, "equals is 50.00%, which is under 60.00%")
	c.exits(4, "experiments", "show", "main", "--min", "eqals=0.6")
	_, stderr = c.exits(1, append(eval, "--name", "main")...)
	assert.Contains(t, stderr, "has finished")

	assert.EqualValues(t, 30, c.turnsWith(""))
	assert.EqualValues(t, 30, gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/sessions?limit=200", nil), "items.#").Int())
	assert.NotContains(t, string(c.ok(http.MethodGet, c.lens+"/agents", nil)), experiment.AgentName)
	assert.EqualValues(t, 10, c.turnsWith("experiment=terse&feedback=equals%3D0"))

	// An item that changes is not compared with what it was, and old versions stay.
	c.run("datasets", "add", "bad", "--turn", turnNumbered(1), "--expected", "another")
	c.run("datasets", "add", "bad", "--turn", turnNumbered(2), "--span", spanNumbered(1), "--keep-answers")
	report := cliJSON[experiment.Report](c, append(eval, "--baseline", "main")...)
	assert.Equal(t, []int{21, 2, 0}, []int{report.ItemCount, report.Unpaired, report.Regressed})
	assert.InDelta(t, 20./21, report.Measures[0].Run.Mean, 1e-9)
	assert.NotContains(t, c.run("datasets", "export", "bad", "--version", "1"), "another")
	exported := c.run("datasets", "export", "bad")
	assert.Contains(t, exported, `"input":[{"content":"question 2","role":"user"}]`)
	c.fed([]byte(exported)).run("datasets", "import", "copy", "-")
	assert.Equal(t, exported, c.run("datasets", "export", "copy"))

	own := map[string]any{"name": "own", "dataset": "bad", "agent": "mine", "bar": experiment.Bar{Baseline: "main", Thresholds: []experiment.Threshold{{Measure: "errors", Most: true}}}}
	begun := gjson.GetBytes(c.ok(http.MethodPost, c.v1+"/experiments", own), "[bar,baselineId]").Raw
	delete(own, "bar")
	assert.Contains(t, begun, `"most":true`)
	assert.JSONEq(t, begun, gjson.GetBytes(c.ok(http.MethodPost, c.v1+"/experiments", own), "[bar,baselineId]").Raw, "a resume keeps the bar")
	c.exits(1, append(eval, "--baseline", "nowhere")...)
	_, stderr = c.exits(2, append(eval, "--name", "new", "--baseline", "new")...)
	assert.Contains(t, stderr, "its own baseline")
	_, stderr = c.exits(2, "eval", "--dataset", "copy", "--check", "equals", "--model", "pupil", "--baseline", "main")
	assert.Contains(t, stderr, "another data set")
	for _, lose := range [][]string{append(eval, "--name", "main", "--replace", "--prompt", "Be terse."), {"experiments", "delete", "main", "--yes"}} {
		c.run(lose...)
		gate := cliJSON[experiment.Report](c, "experiments", "show", "terse", "--max", "errors=0").Gate
		assert.Equal(t, experiment.Undecided, gate.Outcome)
		assert.Contains(t, gate.Findings[len(gate.Findings)-1].Detail, "deleted or replaced")
	}
}

func ownAgents(t *testing.T, c cli) {
	lenstest.NeedProgram(t, "cat")
	lenstest.NeedProgram(t, "sleep")
	c.fed(numberedItems(6)).run("datasets", "import", "set", "-")
	script := `case "$(cat)" in *"question 1"*) echo broke >&2; exit 3;; *"question 2"*) exec sleep 60;; esac; echo "$TRACEPARENT $OTEL_RESOURCE_ATTRIBUTES"`
	report := decodeAs[experiment.Report](t, []byte(c.run("eval", "--json", "--dataset", "set", "--name", "a b", "--timeout", "5s",
		"--check", `pattern:^00-\w{32}-\w{16}-01 lenscol.experiment=a%20b$`, "--", lenstest.NeedProgram(t, "sh"), "-c", script)))
	assert.InDelta(t, 4./6, report.Measures[0].Run.Mean, 1e-9, "errors count against the run")
	assert.ElementsMatch(t, []string{"exit status 3\nbroke", "it gave no answer within 5s"}, []string{report.Items[0].Run.Error, report.Items[1].Run.Error})

	// This agent's spans join the item's turn, where checks and the cost find them. Its first run is killed.
	var calls atomic.Int64
	stuck, release := make(chan struct{}), make(chan struct{})
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item, _ := io.ReadAll(r.Body)
		ids, n, tool := strings.Split(r.Header.Get("Traceparent"), "-"), calls.Add(1), "search"
		if n == 4 {
			tool = "stale"
		}
		now := time.Now().UnixNano()
		span := func(id int64, attributes string) string {
			return fmt.Sprintf(`{"traceId":%q,"parentSpanId":%q,"spanId":"%016x","name":"s","startTimeUnixNano":"%d","endTimeUnixNano":"%[4]d","attributes":[%s]}`, ids[1], ids[2], id, now, attributes)
		}
		text := func(key, value string) string {
			return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
		}
		c.ingest("traces", "application/json", fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[%s,%s]}]}]}`,
			span(2*n, text("gen_ai.operation.name", "execute_tool")+","+text("gen_ai.tool.name", tool)+","+text("gen_ai.tool.call.arguments", `{"q":1,"r":2}`)),
			span(2*n+1, text("gen_ai.operation.name", "chat")+`,{"key":"gen_ai.usage.cost","value":{"doubleValue":0.25}}`)))
		if n == 4 {
			close(stuck)
			<-release
		}
		fmt.Fprint(w, gjson.GetBytes(item, "expected").Str)
	}))
	defer agent.Close()
	eval := []string{"eval", "--dataset", "set", "--name", "url", "--concurrency", "1", "--agent-url", agent.URL, "--check", "equals",
		"--check", `tools:[{"name":"search","arguments":{"q":1}}]`, "--check", "once=expression:len(calls) == 1"}
	killed := c.command(eval...)
	require.NoError(t, killed.Start())
	<-stuck
	c.server.Await(func() bool { return getAs[experiment.Experiment](c.apiClient, c.v1+"/experiments/url").Done == 3 })
	require.NoError(t, killed.Process.Kill())
	_ = killed.Wait()
	close(release)
	report = cliJSON[experiment.Report](c, eval...)
	assert.EqualValues(t, 7, calls.Load())
	assert.Equal(t, map[string]float64{"equals": 6, "tools": 6, "once": 6}, report.Experiment.Sums)
	assert.InDelta(t, 7*0.25, report.Experiment.CostUSD, 1e-9)
	assert.Zero(t, c.turnsWith(""))
}

func errorsAndBudgets(t *testing.T, c cli) {
	c.fed(numberedItems(20)).run("datasets", "import", "set", "-")
	eval := []string{"eval", "--dataset", "set", "--check", "equals"}
	stdout, stderr := c.exits(4, append(eval, "--model", "broken")...)
	assert.Contains(t, stdout, "error: ")
	assert.Contains(t, stderr, "No try got an answer")
	for want, args := range map[string][]string{
		"has no model \"auto\"": {"--model", "auto"}, "needs --judge": {"--model", "pupil", "--check", "completion"},
		"{{city}}": {"--model", "pupil", "--prompt", "In {{city}}"}, "two checks": {"--model", "pupil", "--check", "equals:x"},
		"cannot be run": {"--", "no-such-program"}, "one of --model": nil,
	} {
		_, stderr = c.exits(2, append(eval, args...)...)
		assert.Contains(t, stderr, want)
	}

	eval = append(eval, "--name", "poor", "--model", "pupil", "--max-tokens", "10", "--prompt", "Now: {{input}}", "--check", "contains")
	_, stderr = c.exits(4, append(eval, "--budget", "0.002")...)
	assert.Contains(t, stderr, "the budget is spent")
	stopped := getAs[experiment.Experiment](c.apiClient, c.v1+"/experiments/poor")
	assert.Positive(t, stopped.Done)
	assert.LessOrEqual(t, stopped.CostUSD, 0.002)
	assert.Equal(t, map[string]float64{"equals": 0, "contains": 20}, cliJSON[experiment.Report](c, eval...).Experiment.Sums)

	judged := cliJSON[experiment.Report](c, "eval", "--dataset", "set", "--model", "pupil", "--check", "odd=rubric:It is odd.", "--judge", "pupil")
	assert.Equal(t, 2, judged.Measures[0].Errors)
	assert.InDelta(t, 0.5, judged.Measures[0].Run.Mean, 1e-9)
	assert.EqualValues(t, 2, c.turnsWith("experiment=*&feedback=odd%3Derror"))
	assert.EqualValues(t, 8, c.turnsWith("experiment=*&feedback=odd<0.5"))
}

func (c *apiClient) awaitVerdicts(name string, want int) (a review.Agreement) {
	c.server.Await(func() bool {
		a = getAs[review.Agreement](c, c.v1+"/evaluators/"+name+"/agreement")
		return a.Passed.Turns+a.Failed.Turns+a.Errors >= want
	})
	require.Equal(c.t, want, a.Passed.Turns+a.Failed.Turns+a.Errors)
	return a
}

func evaluatorsAndReview(t *testing.T, c cli) {
	c.sendRated(10, 0)
	time.Sleep(time.Second) // arrivals are kept to the second
	set := []string{"evaluators", "set", "--settle", "1s"}
	c.run(append(set, "odd", "--check", "rubric:It is odd.", "--judge", "pupil")...)
	c.run(append(set, "two", "--check", "contains:2", "--not-user", "skipped")...)
	c.run(append(set, "long", "--check", "expression:modelCalls", "--sessions", "--session", "pair")...)
	c.send(chatTurn(11, "pair", time.Second), chatTurn(12, "pair", 0), chatTurn(13, "s", 0, "user.id", "skipped"), plainSpan{turn: 14})
	assert.Equal(t, 2, c.awaitVerdicts("odd", 3).Passed.Turns)
	assert.Equal(t, 1, c.awaitVerdicts("two", 2).Passed.Turns)
	c.awaitVerdicts("long", 1)
	assert.EqualValues(t, 2, gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/sessions/pair/feedback", nil), "items.0.value").Int())

	_, stderr := c.exits(2, "evaluators", "backfill", "odd")
	assert.Contains(t, stderr, "Score 10, for about $0.0")
	c.run("evaluators", "backfill", "odd", "--yes")
	assert.Equal(t, 1, c.awaitVerdicts("odd", 13).Errors)
	assert.Equal(t, 1, getAs[evaluator.Backfill](c.apiClient, c.v1+"/evaluators/odd/backfill").Count, "only the error is left to try again")
	assert.EqualValues(t, 13, c.turnsWith("experiment=judge:odd"))
	assert.Zero(t, c.turnsWith("experiment=*&q=answer"), "a judge's turn keeps no copy")
	assert.EqualValues(t, 13, c.turnsWith("kind=AGENT"))

	// The queue has turns 10 down to 1.
	queue := []string{"review", "--score", "odd", "--feedback", "helpful", "--reviewer"}
	c.fed([]byte("s\np\nwhat\nf too short\nf\nf\nq\n")).run(append(queue, "Ada")...)
	assert.Len(t, cliJSON[review.Waiting](c, append(queue, "Ada")...).TurnIDs, 6)
	assert.Len(t, cliJSON[review.Waiting](c, append(queue, "Bo")...).TurnIDs, 10)
	agreement := c.awaitVerdicts("odd", 13)
	assert.InDelta(t, 0.75, agreement.Agrees.Mean, 1e-9)
	assert.InDelta(t, 7./12*0.5, agreement.Corrected.Mean, 1e-9)
	assert.Contains(t, c.run("evaluators", "show", "odd"), "29.2%")
	assert.Contains(t, c.run(append(set, "odd", "--check", "rubric:It is very odd.", "--judge", "pupil")...), "version 2")
	c.awaitVerdicts("two", 2)
}

func erasureReachesItems(t *testing.T, c cli) {
	c.sendRated(4, 4)
	c.run("datasets", "add", "set", "--keep-answers")
	c.run("datasets", "remove", "set", turnNumbered(1))
	c.run("eval", "--dataset", "set", "--dataset-version", "1", "--name", "run", "--model", "pupil", "--check", "equals")
	left := func(want int) {
		t.Helper()
		assert.Len(t, getAs[dataset.Page](c.apiClient, c.v1+"/datasets/set?version=1").Items, want)
		assert.Equal(t, want, cliJSON[experiment.Report](c, "experiments", "show", "run").ItemCount)
	}
	c.run("erase", "session", "s1", "--yes")
	left(3)
	assert.EqualValues(t, 3, c.turnsWith("experiment=run"))

	c.run("erase", "user", "U2", "--yes")
	c.run("erase", "session", "s3", "--yes")
	left(1)
	assert.EqualValues(t, 1, c.turnsWith("experiment=run"))
	assert.Equal(t, 1, getAs[dataset.Page](c.apiClient, c.v1+"/datasets/set").Dataset.Items)

	c.exits(1, "datasets", "delete", "set", "--yes")
	c.run("experiments", "delete", "run", "--yes")
	c.run("datasets", "delete", "set", "--yes")
}

func TestEvalsAcrossKillsAndProcesses(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, []string) []*lenstest.Server{
		"badger": func(t *testing.T, args []string) []*lenstest.Server {
			return []*lenstest.Server{lenstest.Start(t, args...)}
		},
		"mongodb": func(t *testing.T, args []string) []*lenstest.Server {
			uri := startMongoDB(t, 1).URI("evals")
			return []*lenstest.Server{serveMongoDB(t, uri, args...), serveMongoDB(t, uri, args...)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			evaluateThroughKills(t, start)
		})
	}
}

func evaluateThroughKills(t *testing.T, start func(*testing.T, []string) []*lenstest.Server) {
	// A sample goes by a hash of the evaluator's name and the turn's id, so it is the same in every run.
	const turns, sampled, budget = 80, 34, 0.02
	// Each provider stalls once it has given some replies, until the processes have been killed.
	var stalled sync.WaitGroup
	killed := make(chan struct{})
	stalling := func(after int) *routertest.Provider {
		stalled.Add(1)
		return routertest.NewProvider(t, func(ctx context.Context, r routertest.Received) routertest.Script {
			if r.N == after {
				stalled.Done()
			}
			if r.N >= after {
				select {
				case <-killed:
				case <-t.Context().Done():
				}
			}
			return pupil(ctx, r)
		})
	}
	judge, model, dear := stalling(12), stalling(30), routertest.NewProvider(t, pupil)
	servers := start(t, routerWith(t, judge.Entry("judge", "openai", ""), model.Entry("model", "openai", ""), dear.Entry("dear", "openai", "")))
	c := cliOf(t, newAPIClient(t, servers[0], "default", servers[0].Key))
	set := []string{"evaluators", "set", "--settle", "1s"}
	c.run(append(set, "rule", "--check", "contains:1")...)
	c.run(append(set, "half", "--check", "rubric:Odd.", "--judge", "judge", "--sample", "0.5", "--per-day", "100")...)
	c.run(append(set, "poor", "--check", "rubric:Odd.", "--judge", "dear", "--per-day", fmt.Sprint(budget))...)
	c.fed(numberedItems(turns)).run("datasets", "import", "set", "-")
	c.ok(http.MethodPost, c.v1+"/experiments", `{"name":"run","dataset":"set","model":"model","checks":[{"kind":"equals"}]}`)
	for n := 1; n <= turns; n++ {
		server := servers[n%len(servers)]
		newAPIClient(t, server, "default", server.Key).send(chatTurn(n, "s", 0))
	}
	stalled.Wait()
	for _, server := range servers {
		server.Kill()
	}
	close(killed)
	for _, server := range servers {
		server.Restart()
	}

	c.awaitVerdicts("rule", turns)
	failed := c.awaitVerdicts("half", sampled).Errors
	assert.Equal(t, failed, getAs[evaluator.Backfill](c.apiClient, c.v1+"/evaluators/half/backfill").Count, "only errors are left to try again")
	assert.Greater(t, c.awaitVerdicts("poor", turns).Errors, turns/10, "the budget ran out")
	assert.LessOrEqual(t, dear.Bill().USD(), budget)
	given := 0
	for n := 1; n <= turns; n++ {
		names := map[string]bool{}
		for _, e := range getAs[query.Outline](c.apiClient, c.v1+"/turns/"+turnNumbered(n)).Evaluations {
			assert.False(t, names[e.Name], "turn %d has two scores from %s", n, e.Name)
			names[e.Name] = true
		}
		given += len(names)
	}
	assert.Equal(t, 2*turns+sampled, given)
	c.server.Await(func() bool {
		return getAs[experiment.Experiment](c.apiClient, c.v1+"/experiments/run").State == experiment.Finished
	})
	assert.Equal(t, map[string]float64{"equals": turns}, cliJSON[experiment.Report](c, "experiments", "show", "run").Experiment.Sums)
	assert.EqualValues(t, turns, c.turnsWith("experiment=run"))
}

func TestExperimentsReproduceRecordedAccuracies(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	questions, byID := lenstest.Questions(t), map[string]lenstest.Answered{}
	for _, q := range questions {
		byID[strconv.Itoa(q.ID)] = q
		require.NoError(t, json.NewEncoder(&file).Encode(map[string]any{"id": q.ID, "number": q.ID, "input": q.Question, "expected": q.Answer}))
	}
	replay := func(model string) string {
		return routertest.NewProvider(t, func(_ context.Context, r routertest.Received) routertest.Script {
			id, _, _ := strings.Cut(r.Body.Get("messages.0.content").Str, ".")
			return routertest.Script{Text: cmp.Or(byID[id].Models["gemini-1.5-"+model].Answer, "no letter")}
		}).Entry(model, "openai", "")
	}
	c := cliOf(t, startAPI(t, routerWith(t, replay("pro"), replay("flash"))...))
	c.fed(file.Bytes()).run("datasets", "import", "mmlu", "-")
	eval := []string{"eval", "--dataset", "mmlu", "--check", "equals", "--prompt", "{{number}}. {{input}}", "--concurrency", "64", "--max-tokens", "10"}
	assert.Contains(t, c.run(append(eval, "--model", "pro", "--name", "pro")...), "70.31%")
	stdout, _ := c.exits(4, append(eval, "--model", "flash", "--baseline", "pro")...)
	assert.Contains(t, stdout, "64.39%")
	assert.Contains(t, stdout, "-5.9 points (-7.1 to -4.7)")
}

func TestTheDemoShowsARegression(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.run("demo")
	c.run("demo")
	stdout, _ := c.exits(4, "experiments", "show", demo.After, "--baseline", demo.Before)
	assert.Contains(t, stdout, "in the sale")
	assert.Contains(t, c.run("datasets"), "demo-bad-turns")
	judge := getAs[review.Agreement](c.apiClient, c.v1+"/evaluators/"+demo.Judge+"/agreement")
	assert.Less(t, judge.Corrected.Mean, judge.PassRate.Mean)

	for tool, want := range map[string]string{
		`"list_evals","arguments":{}`: demo.Judge, `"get_dataset","arguments":{"name":"demo-returns"}`: "a tent",
		`"get_evaluator","arguments":{"name":"demo-resolved"}`:                                    "correctedPassRate",
		`"get_experiment","arguments":{"name":"demo-short-prompt","baseline":"demo-full-prompt"}`: "correct regressed",
	} {
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + tool + `}}`
		assert.Contains(t, string(c.server.Do(http.MethodPost, c.server.API+"/mcp", c.key, call, "Accept", "application/json, text/event-stream").Body), want)
	}
}
