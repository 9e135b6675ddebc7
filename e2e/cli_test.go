package e2e

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// cli runs commands with an API client's key.
type cli struct {
	*apiClient
	test  *testing.T
	stdin []byte
	env   []string
}

func cliOf(t *testing.T, c *apiClient) cli { return cli{apiClient: c, test: t} }

func (c cli) fed(stdin []byte) cli {
	c.stdin = stdin
	return c
}

func (c cli) command(args ...string) *exec.Cmd {
	cmd := lenstest.Command(c.test, args...)
	cmd.Env = append(cmd.Env, "LENS_URL="+c.server.API, auth.OwnerKeyEnv+"="+c.key, "TZ=UTC", "TERM=xterm", "NO_COLOR=")
	cmd.Env = append(cmd.Env, c.env...)
	return cmd
}

// exits requires an exit code, and returns standard output and standard error.
func (c cli) exits(code int, args ...string) (string, string) {
	c.test.Helper()
	var stdout, stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.stdin), &stdout, &stderr
	err := cmd.Run()
	require.Equal(c.test, code, cmd.ProcessState.ExitCode(), "lenscol %q: %v\n%s", args, err, &stderr)
	return stdout.String(), stderr.String()
}

func (c cli) run(args ...string) string {
	c.test.Helper()
	stdout, _ := c.exits(0, args...)
	return stdout
}

func cliJSON[T any](c cli, args ...string) T {
	c.test.Helper()
	return decodeAs[T](c.test, []byte(c.run(append(args, "--json")...)))
}

const terminalColumns = 110

// onTerminal runs a command at a terminal at which the standard input is typed, and returns the screen's bytes.
func (c cli) onTerminal(args ...string) string {
	cmd := c.command(args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: terminalColumns})
	require.NoError(c.test, err)
	defer terminal.Close()
	_, err = terminal.Write(c.stdin)
	require.NoError(c.test, err)
	screen, _ := io.ReadAll(terminal) // Linux ends it with an error
	_ = cmd.Wait()                    // the screen tells
	return strings.ReplaceAll(string(screen), "\r\n", "\n")
}

var colors = regexp.MustCompile(`\x1b\[\d+m`)

func TestCLIOnTheDemo(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	assert.Regexp(t, `^Imported [\d,]+ spans into default\.\n$`, c.run("demo"))
	stats := cliJSON[query.Stats](c, "stats")

	t.Run("the demo shows everything, once", func(t *testing.T) {
		c.run("demo")
		assert.Equal(t, stats, cliJSON[query.Stats](c, "stats"))
		assert.Len(t, stats.Findings, len(query.FindingNames))
		assert.Len(t, stats.Outcomes, 5)
		assert.Positive(t, *stats.CacheHitShare)
		for _, model := range stats.Groups[query.GroupModel] {
			assert.NotNil(t, model.CostUSD, model.Name)
		}
		assert.Contains(t, c.run("show", "demo-chart-01"), "user       [image/png]")
	})

	t.Run("lists follow pages", func(t *testing.T) {
		assert.Len(t, cliJSON[query.TurnList](c, "search", "--limit", "0").Items, int(stats.Turns))
		assert.Len(t, cliJSON[lens.SessionList](c, "sessions", "-n", "201").Items, 201)
		table, note := c.exits(0, "sessions", "--prefix", "demo-carrier", "--outcome", "FAILED", "-n", "2")
		assert.Regexp(t, `^SESSION .* FIRST PROMPT\n(demo-carrier-down-\d+ .* support +u-\d+ +1  failed +Where is parcel .*\n){2}$`, table)
		assert.Contains(t, note, "There are more")
		assert.JSONEq(t, `{"items":[]}`, c.run("search", "zeppelin", "--json"))
	})

	t.Run("filters are the API's", func(t *testing.T) {
		for parameters, flags := range map[string][]string{
			"q=%22regional+depot%22+tent":                        {`"regional depot"`, "tent"},
			"agentId=coder&minDurationMs=30000&sort=cost":        {"--agent", "coder", "--min-duration", "30s", "--sort", "cost"},
			"maxDurationMs=1500.5&userId=u-10":                   {"--max-duration", "1.5005s", "--user", "u-10"},
			"tool=run_sql&finding=cut_off,unrecovered_error":     {"--tool", "run_sql", "--finding", "cut_off", "--finding", "unrecovered_error"},
			"model=gpt-5.4&feedback=helpful%3C1":                 {"--model", "gpt-5.4", "--feedback", "helpful<1"},
			"minTokens=900&maxTokens=1200&range=2d":              {"--min-tokens", "900", "--max-tokens", "1200", "--range", "2d"},
			"minCostUsd=0.002&maxCostUsd=0.01":                   {"--min-cost", "0.002", "--max-cost", "0.01"},
			"sessionId=demo-boots-01&attr=iris.thread.id=sizing": {"--session", "demo-boots-01", "--attr", "iris.thread.id=sizing"},
		} {
			want := getAs[query.TurnList](c.apiClient, c.v1+"/search?limit=20&"+parameters).Items
			require.NotEmpty(t, want, parameters)
			assert.Equal(t, want, cliJSON[query.TurnList](c, append([]string{"search"}, flags...)...).Items, parameters)
		}
	})

	t.Run("a turn is a tree", func(t *testing.T) {
		turn := c.session("demo-latency-alert-01").Turns[0].TraceID
		shown := c.run("show", strings.ToUpper(turn))
		assert.Regexp(t, `├─ invoke_agent log-reader .*\n.*│  ├─ chat .*\n.*│  ├─ execute_tool search_logs .*\n.*│  └─ chat .*\n\w+  └─ chat `, shown)
		assert.Contains(t, shown, "Finding    Nothing from past-incidents reached a prompt, of 1 fetched.\nFeedback   helpful 1\n")
		assert.Contains(t, shown, "\ncall       list_deploys {\"service\":\"checkout\"}\nresult     [{")

		search := cliJSON[query.Outline](c, "show", turn).Steps[1]
		assert.Regexp(t, `(?s)Document high-latency, score [\d.]+, used\n.*Document disk-full, score [\d.]+, not used\n`, c.run("show", turn, search.SpanID))
	})

	t.Run("long tool results are cut unless asked for", func(t *testing.T) {
		assert.NotContains(t, c.run("show", "demo-refactor-01"), "return Row{}, ErrNotFound")
		assert.Equal(t, 12, strings.Count(c.run("show", "demo-refactor-01", "--full"), "return Row{}, ErrNotFound"))
	})

	t.Run("stats are tables", func(t *testing.T) {
		tables := c.run("stats", "--agent", "support", "--by", "tool,source")
		assert.Regexp(t, `\nTOOL +TURNS +CALLS +ERRORS +MEAN\ntrack_parcel +75 +97 +33 `, tables)
		assert.Regexp(t, `\ncustomer-memory +12 +24 +12 +50%\n`, tables)
	})

	t.Run("a terminal gets color, and lines that fit", func(t *testing.T) {
		for _, args := range [][]string{{"sessions", "--prefix", "demo-warranty"}, {"search", "ファスナー"}, {"show", "demo-revenue-01"}} {
			screen := c.onTerminal(args...)
			assert.Regexp(t, colors, screen)
			for line := range strings.Lines(colors.ReplaceAllString(screen, "")) {
				assert.LessOrEqual(t, uniseg.StringWidth(line), terminalColumns, line)
			}
		}
		assert.Contains(t, c.onTerminal("search", "depot", "-n", "1"), "\x1b[1mdepot\x1b[0m")
	})

	t.Run("a shell completes names", func(t *testing.T) {
		assert.Equal(t, "support\n:4\n", c.run("__complete", "search", "--agent", "su"))
		assert.Equal(t, "demo-chart-01\n:4\n", c.run("__complete", "show", "demo-chart-01"))
		assert.Contains(t, c.run("__complete", "tail", "--finding", ""), "lost_cache\n")
		assert.Contains(t, c.run("completion", "bash"), "__start_lenscol")
	})
}

func TestCLIKeepsTextAsText(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	const hostile = "x\x1b]0;title\a\x1b[2J\u009b31m\rover\u202eback"
	message := `[{"role":"user","parts":[{"type":"text","content":"needle x\u001b[2J\u009b\u202e\rover"}]}]`
	c.send(chatTurn(1, hostile, 0, "gen_ai.agent.name", hostile, "user.id", "$(id)", "gen_ai.request.model", hostile, hostile, hostile,
		"gen_ai.input.messages", message))

	for _, args := range [][]string{
		{"sessions"}, {"sessions", "--json"}, {"search", "needle"}, {"stats"}, {"show", hostile}, {"show", turnNumbered(1)},
		{"show", turnNumbered(1), spanNumbered(1), "--full"}, {"export"}, {"export", "--format", "csv"}, {"import", hostile},
	} {
		screen := colors.ReplaceAllString(c.onTerminal(args...), "")
		assert.NotRegexp(t, "[\x1b\a\r\u009b\u202e]", screen, args)
		assert.Contains(t, screen, `\u001b`, args)
	}
	assert.Equal(t, hostile, cliJSON[lens.SessionList](c, "sessions").Items[0].SessionID)
	assert.Contains(t, c.run("export", "--format", "csv"), hostile, "a file gets the text itself")
	assert.Equal(t, ":4\n", c.run("__complete", "search", "--agent", ""))
	assert.Equal(t, ":4\n", c.run("__complete", "erase", "user", ""))
}

func TestCLIShowsEveryTurnOfASession(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	const session, turns = "a/b?c#d e", 45
	var spans []plainSpan
	for n := range turns {
		spans = append(spans, chatTurn(n+1, session, time.Duration(turns-n)*time.Minute))
	}
	c.send(append(spans, chatTurn(99, turnNumbered(98), 0), chatTurn(97, "..", 0))...)

	answers := regexp.MustCompile(`assistant  answer (\d+)`).FindAllStringSubmatch(c.run("show", session), -1)
	require.Len(t, answers, turns)
	for i, answer := range answers {
		assert.Equal(t, strconv.Itoa(i+1), answer[1])
	}
	assert.Len(t, cliJSON[query.Conversation](c, "show", session).Turns, turns)
	assert.Contains(t, c.run("show", turnNumbered(98)), "answer 99", "a session's id may look like a turn's")
	assert.Contains(t, c.run("show", ".."), "answer 97")
}

func TestCLIReadsTimesInTheZoneThatItPrints(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.env = []string{"TZ=Asia/Tokyo"}
	c.send(chatTurn(1, "s", time.Since(time.Date(2026, 3, 1, 20, 30, 30, 0, time.UTC))))
	assert.Contains(t, c.run("search", "--from", "2026-03-02", "--to", "2026-03-02 05:31"), "2026-03-02 05:30:")
	assert.Empty(t, c.run("search", "--to", "2026-03-02t05:30"))
	assert.NotEmpty(t, c.run("search", "--to", "2026-03-01T21:00Z"))
}

func TestCLITails(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	watch := func(args ...string) (*exec.Cmd, *bufio.Scanner) {
		cmd := c.command(append([]string{"tail"}, args...)...)
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		cmd.Stderr = cmd.Stdout
		require.NoError(t, cmd.Start())
		lines := bufio.NewScanner(output)
		require.True(t, lines.Scan())
		require.Contains(t, lines.Text(), "Watching default")
		return cmd, lines
	}
	script, objects := watch("--json", "--session", "wanted")
	person, rows := watch("--session", "wanted")
	c.send(chatTurn(1, "other", 0), chatTurn(2, "wanted", 0))

	require.True(t, objects.Scan())
	assert.Equal(t, turnNumbered(2), decodeAs[query.TurnItem](t, objects.Bytes()).TraceID)
	require.NoError(t, script.Process.Signal(os.Interrupt))
	assert.NoError(t, script.Wait())

	require.True(t, rows.Scan(), "the header")
	require.True(t, rows.Scan())
	assert.Regexp(t, `^`+turnNumbered(2)+` .* completed +1 s +12 `, rows.Text())
	c.server.Stop()
	assert.Error(t, person.Wait(), "a tail that the server ended has not seen everything")
}

func TestCLIErasesOnlyWhenTold(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.send(chatTurn(1, "a/1", 0), chatTurn(2, "b", 0, "user.id", "u-17"), chatTurn(3, "c", 0, "user.id", "u-17"))
	_, why := c.exits(2, "erase", "session", "a/1")
	assert.Contains(t, why, "--yes")
	c.exits(2, "erase", "a/1")
	assert.Contains(t, c.fed([]byte("\n")).onTerminal("erase", "session", "a/1"), "nothing was changed")
	assert.Contains(t, c.fed([]byte("y\n")).onTerminal("erase", "session", "a/1"), "Erased 1 turn.")
	assert.Equal(t, "Erased 2 turns.\n", c.run("erase", "user", "u-17", "--yes"))
	c.problem(http.StatusNotFound, http.MethodGet, c.v1+"/turns/"+turnNumbered(3), nil)
}

func TestCLIChangesOnlyTheRetentionThatIsNamed(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.run("retention", "--turns", "30D", "--max-size", "10GB")
	assert.Equal(t, "Turns     30d\nContent   12h\nMax size  10 GB\n", c.run("retention", "--content", "12h"))
	c.exits(2, "retention", "--turns", "")
	c.exits(2, "retention", "--content", "31d")
	assert.Equal(t, deletion.Retention{Content: "12h"}, cliJSON[deletion.Retention](c, "retention", "--turns", "off", "--max-size", "off"))
}

func TestCLIExplainsFailures(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	reader := c.server.NewKey(auth.DefaultInstance, auth.Read)
	fails := func(code int, want string, args ...string) {
		t.Helper()
		stdout, stderr := c.exits(code, args...)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
	}
	fails(1, "The key is that of --key", "sessions", "--key", "wrong")
	fails(1, "HTTP 403", "demo", "--key", reader)
	fails(1, `has no session or turn "nope"`, "show", "nope")
	fails(1, "no such file", "import", "missing.json")
	fails(1, "4319", "sessions", "--url", c.server.OTLP)
	fails(2, "See `lenscol show --help`", "show")
	fails(2, `Did you mean this?`, "serach")
	fails(2, "must be one of", "search", "--outcome", "broken")
	fails(2, "such as 500ms", "search", "--min-duration", "5")
	fails(2, "it is empty", "export", "--session", "")
	c.server.Stop()
	fails(1, "start `lenscol serve`", "stats")
}
