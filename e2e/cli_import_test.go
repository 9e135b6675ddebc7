package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/importer"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// everyLensReply reads all that the Lens API says of an instance, by each request's path.
func (c *apiClient) everyLensReply() map[string]string {
	replies := map[string]string{}
	read := func(route string) []byte {
		reply := c.server.Do(http.MethodGet, c.server.API+c.lens+route, c.key, nil)
		require.Equal(c.t, http.StatusOK, reply.Status, route)
		replies[route] = string(reply.Body)
		return reply.Body
	}
	read("/agents")
	for _, agent := range getAs[query.Stats](c, c.v1+"/stats?groupBy=agent").Groups[query.GroupAgent] {
		list := decodeAs[lens.SessionList](c.t, read("/sessions?limit=200&range=99999w&agentId="+url.QueryEscape(agent.Name)))
		require.Empty(c.t, list.NextCursor)
		for _, session := range list.Items {
			for _, summary := range decodeAs[lens.Session](c.t, read("/sessions/"+url.PathEscape(session.SessionID))).Turns {
				for _, reference := range referencesOf(decodeAs[lens.Turn](c.t, read("/turns/"+summary.TraceID))) {
					if reference.Hash != "" {
						read("/turns/" + summary.TraceID + "/content/" + reference.Hash)
					}
				}
			}
		}
	}
	return replies
}

func requireReplies(t *testing.T, want map[string]string, c *apiClient) {
	got := c.everyLensReply()
	require.Greater(t, len(want), 50)
	for route, reply := range want {
		require.Equal(t, reply, got[route], route)
	}
	require.Len(t, got, len(want))
}

// throughFile exports an instance, and returns a new one that has imported the file twice.
func throughFile(t *testing.T, from *apiClient, name string) *apiClient {
	file, to := filepath.Join(t.TempDir(), name), from.fresh(t)
	cliOf(t, from).run("export", "-o", file)
	cliOf(t, to).run("import", file, file)
	return to
}

func TestCasesSurviveImportAndExport(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	sent, imported := owner.fresh(t), owner.fresh(t)
	requests, err := filepath.Glob(filepath.Join(lenstest.Root(), "testdata", "cases", "*", "[0-9]*"))
	require.NoError(t, err)
	var folders []string
	for _, request := range requests {
		folders = append(folders, filepath.Dir(request))
	}
	for _, folder := range slices.Compact(folders) {
		sent.sendCase(folder)
	}
	_, problems := cliOf(t, imported).exits(3, append([]string{"import"}, requests...)...)
	assert.Regexp(t, `^(.*report-bad-span-in-batch.* left out.*\n)+lenscol: not everything`, problems)

	want := sent.everyLensReply()
	requireReplies(t, want, imported)
	requireReplies(t, want, throughFile(t, sent, "turns.pb.gz"))

	// JSON cannot hold bytes that are not UTF-8.
	invalid := owner.fresh(t)
	invalid.sendCase(filepath.Join(filepath.Dir(folders[0]), "report-invalid-utf8"))
	sent.ok(http.MethodDelete, sent.v1+"/sessions/"+url.PathEscape(getAs[query.TurnList](invalid, invalid.v1+"/search").Items[0].SessionID), nil)
	requireReplies(t, sent.everyLensReply(), throughFile(t, sent, "turns.jsonl"))
}

func TestCorporaSurviveExportAndImport(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	for _, dialect := range []string{"genai", "openinference"} {
		c := owner.fresh(t)
		for _, request := range corpusRequests(t, dialect) {
			c.ingest("traces", otlpProtobuf, request)
		}
		requireReplies(t, c.everyLensReply(), throughFile(t, c, "turns.jsonl.zst"))
	}
}

func spanLine(turn int, name string) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":%q,"name":%q,"startTimeUnixNano":"1"}]}]}]}`+"\n",
		turnNumbered(turn), spanNumbered(1), name)
}

func logLine(bodies ...string) string {
	records := make([]string, len(bodies))
	for i, body := range bodies {
		records[i] = fmt.Sprintf(`{"traceId":%q,"spanId":%q,"body":{"stringValue":%q}}`, turnNumbered(1), spanNumbered(1), body)
	}
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Join(records, ",") + "]}]}]}\n"
}

func TestImportReportsBadLinesAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	stray := strings.Replace(logLine("x"), turnNumbered(1), "", 1)
	file := spanLine(1, "early") + spanLine(2, "cut")[:50] + "\n" + stray + spanLine(3, "kept") + spanLine(1, "late")
	stdout, stderr := c.fed(gzipOf([]byte(file))).exits(3, "import")
	assert.Equal(t, "Imported 3 spans into default.\n", stdout)
	assert.Regexp(t, `^standard input, line 2: the JSON is cut short\nstandard input, line 3: the server left out 1 .*no turn\n`+
		`lenscol: not everything was imported: 2 problems\n$`, stderr)
	assert.Equal(t, "late", allSpanNodes(c.turn(turnNumbered(1)))[0].Name)
	assert.Equal(t, "kept", allSpanNodes(c.turn(turnNumbered(3)))[0].Name)

	table := strings.Repeat("a,b\n", 5000)
	stdout, stderr = c.fed([]byte(table)).exits(1, "import")
	assert.Regexp(t, `^lenscol: standard input: this is not a format that lenscol reads.*\n$`, stdout+stderr)

	stdout, _ = c.fed([]byte(spanLine(1, "late")+table)).exits(3, "import", "--json")
	result := decodeAs[importer.Result](t, []byte(stdout))
	assert.Equal(t, 5000, result.ProblemCount)
	assert.Len(t, result.Problems, 1000)
	assert.Equal(t, 1001, result.Problems[999].Line)
}

func TestImportKeepsIdenticalLogsAsTheirRequestsHadThem(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	long := strings.Repeat("x", 3<<20) // two do not fit one batch
	c.fed([]byte(spanLine(1, "s") + logLine("resent") + logLine("resent") + logLine("twice", long+"1", long+"2", "twice"))).run("import")
	logs := string(c.ok(http.MethodGet, c.v1+"/turns/"+turnNumbered(1)+"/otlp?signal=logs", nil))
	assert.Equal(t, 1, strings.Count(logs, "resent"))
	assert.Equal(t, 2, strings.Count(logs, "twice"))
}

func TestImportSplitsARequestPastTheLimit(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	spans := make([]*tracepb.Span, limits.RequestBytes>>20+2)
	for i := range spans {
		spans[i] = loneSpan(textAttribute("padding", strings.Repeat("x", 1<<20)))
	}
	file := filepath.Join(t.TempDir(), "large.pb")
	require.NoError(t, os.WriteFile(file, encodeSpans(spans...), 0o600))
	assert.Regexp(t, `Importing +\d+%`, c.onTerminal("import", file))
	assert.EqualValues(t, len(spans), getAs[query.Stats](c.apiClient, c.v1+"/stats").Spans)
}

// proxied puts a proxy before the server, which passes on the requests that refuse does not answer.
func (c cli) proxied(refuse func(http.ResponseWriter, *http.Request) bool) cli {
	target, err := url.Parse(c.server.API)
	require.NoError(c.test, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !refuse(w, r) {
			pass.ServeHTTP(w, r)
		}
	}))
	c.test.Cleanup(proxy.Close)
	c.env = []string{"LENS_URL=" + proxy.URL}
	return c
}

func TestImportOutlastsABusyServerAndASmallProxy(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	c := cliOf(t, startAPI(t)).proxied(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		switch n := posts.Add(1); {
		case n == 1:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case n == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.ContentLength > 1000:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			return false
		}
		return true
	})
	file := spanLine(100, strings.Repeat("x", 2000))
	for n := range 50 {
		file += spanLine(n+1, "small")
	}
	stdout, stderr := c.fed([]byte(file)).exits(3, "import")
	assert.Equal(t, "Imported 50 spans into default.\n", stdout)
	assert.Contains(t, stderr, "left out 1 of the records from here to line 51: Request Entity Too Large")
	assert.EqualValues(t, 50, getAs[query.Stats](c.apiClient, c.v1+"/stats").Turns)
}

func TestImportKeepsTheLaterCopyOfASpanWhoseEarlierIsDelayed(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	c := cliOf(t, startAPI(t)).proxied(func(w http.ResponseWriter, r *http.Request) bool {
		isEarlier := r.ContentLength > 3<<20 && posts.Add(1) == 1
		if isEarlier {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return isEarlier
	})
	c.fed([]byte(spanLine(1, "early"+strings.Repeat("x", 3<<20)) + spanLine(1, "late"+strings.Repeat("x", 2<<20)))).run("import")
	assert.Regexp(t, "^late", allSpanNodes(c.turn(turnNumbered(1)))[0].Name)
}

func TestExportWritesWholeFilesOrNone(t *testing.T) {
	t.Parallel()
	c := cliOf(t, startAPI(t))
	c.send(chatTurn(1, "=cmd", 0), chatTurn(2, "other", 0))
	assert.Regexp(t, `^\{.*"question 2".*"answer 2".*\}\n$`, c.run("export", "--format", "chat", "--session", "other"))

	file := filepath.Join(t.TempDir(), "turns.CSV")
	c.run("export", "-o", file, "question 1")
	broken := c.proxied(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/export") {
			w.Header().Set("Content-Length", "100")
			fmt.Fprintln(w, "half")
		}
		return w.Header().Get("Content-Length") != ""
	})
	_, stderr := broken.exits(1, "export", "-o", file)
	assert.Contains(t, stderr, "broke off")

	text, err := os.ReadFile(file)
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 2)
	assert.Equal(t, []string{turnNumbered(1), "'=cmd"}, rows[1][:2])
	left, err := os.ReadDir(filepath.Dir(file))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
