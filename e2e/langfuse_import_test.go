package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// copier returns a command line with the keys of a langfuseSource, and a place of its own for a copy's progress.
func copier(t *testing.T, c *apiClient) cli {
	command, home := cliOf(t, c), t.TempDir()
	command.env = []string{"LANGFUSE_PUBLIC_KEY=pk-lf-1", "LANGFUSE_SECRET_KEY=sk-lf-2", "XDG_CACHE_HOME=" + home, "HOME=" + home}
	return command
}

func (c cli) readJSON(path string) gjson.Result {
	c.test.Helper()
	reply := c.server.Do(http.MethodGet, c.server.API+path, c.key, nil)
	require.Equal(c.test, http.StatusOK, reply.Status, "%s: %s", path, reply.Body)
	return gjson.ParseBytes(reply.Body)
}

// copied is all that a copy has written.
func (c cli) copied() []string {
	all := slices.Sorted(strings.Lines(c.run("export")))
	for _, route := range []string{"/prompts", "/datasets", "/experiments"} {
		all = append(all, c.readJSON(c.v1+route).Raw)
	}
	return all
}

func (c cli) requireWholeProject() {
	t := c.test
	turns := strings.Split(strings.TrimSpace(c.run("export", "--format", "csv")), "\n")[1:]
	require.Len(t, turns, sourceTraces)
	for _, turn := range turns {
		require.Regexp(t, `^\w+,chat-\d,chat-\d,\w+,ada,[^,]+,900,COMPLETED,3,100,10,0,0.002,0,gpt-4o,.*Where is order \d+\?.*,On its way\.,.*production,r7,beta,shop/support.*quality`, turn)
	}
	first := c.run("export", "--session", "chat-1")
	for _, text := range []string{sourceNote, "calm", "solved", sourceImageID()} {
		assert.True(t, strings.Contains(first, text), text)
	}
	image := c.server.Do(http.MethodGet, c.readJSON("/api/public/media/"+sourceImageID()).Get("url").Str, c.key, nil)
	assert.Equal(t, sourceImage, string(image.Body))

	assert.Equal(t, `[1,"Help {{name}}."]`, c.readJSON("/api/public/v2/prompts/shop%2Fsupport").Get("[version,prompt]").Raw)
	assert.Equal(t, `[3,"Be kind"]`, c.readJSON("/api/public/v2/prompts/shop%2Fsupport?label=staging").Get("[version,commitMessage]").Raw)
	assert.Equal(t, `["Sort it.","history",0.2]`, c.readJSON("/api/public/v2/prompts/triage?version=1").Get("[prompt.0.content,prompt.1.name,config.temperature]").Raw)
	assert.ElementsMatch(t, []any{"item-1", "item-2", "item-3"}, c.readJSON("/api/public/dataset-items?datasetName=orders").Get("data.#.id").Value())
	assert.ElementsMatch(t, []any{turnNumbered(1), turnNumbered(2), turnNumbered(3)},
		c.readJSON("/api/public/datasets/orders/runs/first%20try").Get("datasetRunItems.#.traceId").Value())
}

const wholeProject = "260 observations, 133 scores, 1 media file, 3 prompt versions, 1 data set, 3 items and 1 run into default.\n"

func TestCopyFromLangfuse(t *testing.T) {
	t.Parallel()
	for version, traces := range map[int]string{3: "130 traces, ", 4: ""} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			source, c := startLangfuseSource(t, version), copier(t, startAPI(t))
			// Each of these fails once, and pages of 100 scores always do.
			faults := map[string]func(http.ResponseWriter){
				"/api/public/v2/prompts": func(w http.ResponseWriter) {
					w.Header().Set("Retry-After", "1")
					w.WriteHeader(http.StatusTooManyRequests)
				},
				"/api/public/v2/datasets":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
				"/api/public/dataset-items": func(w http.ResponseWriter) { w.Header().Set("Content-Length", "500") },
			}
			source.failWith(func(w http.ResponseWriter, r *http.Request) bool {
				if fault := faults[r.URL.Path]; fault != nil {
					delete(faults, r.URL.Path)
					fault(w)
					return true
				}
				tooMuch := strings.HasSuffix(r.URL.Path, fmt.Sprintf("/v%d/scores", version-1)) && r.FormValue("limit") == "100"
				if tooMuch {
					w.WriteHeader(http.StatusUnprocessableEntity)
				}
				return tooMuch
			})
			stdout, stderr := c.exits(0, "import", "--from-langfuse", source.URL+"/project/p1/traces")
			assert.Equal(t, "Imported "+traces+wholeProject, stdout)
			assert.Equal(t, "Langfuse limits the rate of requests: waiting 1s.\n", stderr)
			c.requireWholeProject()

			before := c.copied()
			assert.Equal(t, stdout, c.run("import", "--from-langfuse", source.URL))
			assert.Equal(t, before, c.copied(), "a second copy")
		})
	}
}

func TestACopySinceATime(t *testing.T) {
	t.Parallel()
	for _, version := range []int{3, 4} {
		source, c := startLangfuseSource(t, version), copier(t, startAPI(t))
		stdout := c.run("import", "--from-langfuse", source.URL, "--since", sourceTime(121, 0))
		assert.Contains(t, stdout, "20 observations, 133 scores, 3 prompt versions")
		assert.EqualValues(t, 10, c.readJSON("/api/public/traces").Get("meta.totalItems").Int())

		c.run("prompts", "label", "shop/support@3", "production")
		c.run("import", "--from-langfuse", source.URL, "--since", sourceTime(201, 0))
		assert.EqualValues(t, 3, c.readJSON("/api/public/v2/prompts/shop%2Fsupport").Get("version").Int(), "what was shipped here stays")
		c.exits(2, "import", "--from-langfuse", source.URL, "--since", "lately")
	}
}

func TestACopyGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	source, c := startLangfuseSource(t, 3), copier(t, startAPI(t))
	// The newest observation is of a trace that is deleted while no copy runs, which moves every page.
	source.observations = slices.Insert(source.observations, 0, sourceRow{"id": "gone", "startTime": sourceTime(150, 0)})
	halfway := make(chan struct{})
	source.failWith(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/api/public/observations" || r.FormValue("page") != "2" {
			return false
		}
		source.observations = source.observations[1:]
		close(halfway)
		<-r.Context().Done()
		return true
	})
	killed := c.command("import", "--from-langfuse", source.URL)
	require.NoError(t, killed.Start())
	ended := make(chan error, 1)
	go func() { ended <- killed.Wait() }()
	select {
	case <-halfway:
	case err := <-ended:
		t.Fatal("the copy ended early: ", err)
	}
	require.NoError(t, killed.Process.Kill())
	require.Error(t, <-ended)

	source.failWith(nil)
	_, stderr := c.exits(3, "import", "--from-langfuse", source.URL)
	assert.Regexp(t, `^Going on after 130 traces, 99 observations.*\n.*"gone" is left out.*\nlenscol: not everything was imported: 1 problem\n$`, stderr)
	assert.NotRegexp(t, `/traces|/prompts`, source.requested())
	c.requireWholeProject()
}

func TestACopyThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	source, c := startLangfuseSource(t, 3), copier(t, startAPI(t))
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	fails := func(code int, want string, env ...string) {
		t.Helper()
		with := c
		with.env = append(slices.Clone(c.env), env...)
		_, stderr := with.exits(code, "import", "--from-langfuse", source.URL)
		assert.Regexp(t, "^lenscol: .*"+want+".*\n$", stderr)
		assert.NotContains(t, stderr, "sk-lf")
	}
	fails(2, "put the project's keys in LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY=")
	fails(1, "are not the keys of a project", "LANGFUSE_SECRET_KEY=sk-lf-wrong")
	fails(1, "give --key a key of other", "LENS_INSTANCE=other")
	for want, answer := range map[string]http.HandlerFunc{
		"the redirect is not followed": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
		"is not a Langfuse server":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"the rate limit lasts": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		source.failWith(func(w http.ResponseWriter, r *http.Request) bool { answer(w, r); return true })
		fails(1, want)
	}
}

func TestLangfusesFilesJoinInAnyOrder(t *testing.T) {
	t.Parallel()
	const folder = "../internal/ingest/tracefile/testdata/langfuse/"
	traces := filepath.Join(t.TempDir(), "traces.csv")
	require.NoError(t, os.WriteFile(traces, []byte("id,timestamp,name,userId,sessionId,release,tags,input,output\n"+
		`t1,"""2026-03-01T12:00:00.000Z""",trips,ada,chat-1,,"[""beta""]",Weather?,Sunny.`+"\n"), 0o600))
	server := startAPI(t)
	for _, files := range [][]string{{traces, folder + "observations.csv"}, {folder + "observations.jsonl", traces}} {
		c := cliOf(t, server.fresh(t))
		assert.Contains(t, c.run(append([]string{"import"}, files...)...), "Imported 1 trace, 1 observation and 2 scores")
		before := c.run("export", "--format", "csv")
		assert.Regexp(t, `\n\w+,chat-1,chat-1,\w+,ada,2026-03-01T12:00:00[.0]*Z,1000,COMPLETED,2,12,3,0,0.5,0,gpt-4o,.*,Sunny\.,.*calm.*\n$`, before)
		c.run(append([]string{"import"}, files...)...)
		assert.Equal(t, before, c.run("export", "--format", "csv"))
	}
}
