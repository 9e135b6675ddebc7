package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
)

var promptfoo = flag.String("promptfoo", "", "the promptfoo program to compare experiments with")

const (
	evalItems  = 2000
	evalAtOnce = "32"
)

func writeFile(b *testing.B, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(b, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// BenchmarkEvalsExperiment times all that a CI job would run, from the file of items to the result. For lenscol
// that includes starting the server and importing the file.
func BenchmarkEvalsExperiment(b *testing.B) {
	var calls atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"chat.completion","model":"mock","usage":{"prompt_tokens":9,"completion_tokens":3,"total_tokens":12},
			"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}]}`,
			strings.Replace(gjson.GetBytes(request, "messages.0.content").Str, "question", "answer", 1))
	}))
	defer model.Close()
	// promptfoo reports that its telemetry is off. This keeps that on the machine.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	dir, items := b.TempDir(), "input,expected\n"
	for i := range evalItems {
		items += fmt.Sprintf("question %d,answer %[1]d\n", i)
	}
	file := writeFile(b, dir, "items.csv", items)
	router := writeFile(b, dir, "router.yaml", fmt.Sprintf(
		"builtin: false\nbackends:\n- {id: mock, type: openai, model: mock, url: %q, price: {input_per_mtok: 0.1, output_per_mtok: 0.4}}\n", model.URL+"/v1"))
	config := writeFile(b, dir, "promptfooconfig.yaml", fmt.Sprintf(`prompts: ["{{input}}"]
providers: [{id: "openai:chat:mock", config: {apiBaseUrl: %q, apiKey: none}}]
defaultTest: {assert: [{type: equals, value: "{{expected}}"}]}
tests: file://items.csv
`, model.URL+"/v1"))
	perSecond := func(run func()) float64 {
		calls.Store(0)
		ms := millis(run)
		require.EqualValues(b, evalItems, calls.Load())
		return evalItems / ms * 1000
	}

	var results table
	for range *runs {
		var s *lenstest.Server
		lenstest.Binary(b)
		own := perSecond(func() {
			s = lenstest.Start(b, "--router", router)
			s.Run("datasets", "import", "items", file)
			s.Run("eval", "--dataset", "items", "--model", "mock", "--check", "equals", "--concurrency", evalAtOnce, "--min", "equals=1")
		})
		if s.Stop(); *promptfoo == "" {
			fmt.Printf("%s items a second, with %s of the server's CPU\n", figure(own), s.CPU())
			continue
		}
		// It exits with 100 if any item fails.
		peer := exec.CommandContext(b.Context(), *promptfoo, "eval", "-c", config, "-j", evalAtOnce, "--no-cache", "--no-table", "--no-progress-bar", "--no-share")
		peer.Dir, peer.Env = dir, append(os.Environ(), "PROMPTFOO_CONFIG_DIR="+b.TempDir(),
			"PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1", "PROMPTFOO_DISABLE_REMOTE_GENERATION=1", "PROMPTFOO_DISABLE_SHARING=1")
		for name, value := range map[string]string{"http_proxy": nowhere.URL, "https_proxy": nowhere.URL, "no_proxy": "127.0.0.1"} {
			peer.Env = append(peer.Env, name+"="+value, strings.ToUpper(name)+"="+value)
		}
		theirs := perSecond(func() {
			output, err := peer.CombinedOutput()
			require.NoError(b, err, "%s", output)
		})
		results.add("items a second", own, theirs, own/theirs)
		theirCPU := (peer.ProcessState.UserTime() + peer.ProcessState.SystemTime()).Seconds()
		results.add("CPU seconds of the server, and of promptfoo", s.CPU().Seconds(), theirCPU, theirCPU/s.CPU().Seconds())
	}
	if *promptfoo != "" {
		results.print("lenscol", "promptfoo", "times better")
	}
}

// BenchmarkEvalsIngest has turns settle within a second, so that the evaluators work while more are sent.
func BenchmarkEvalsIngest(b *testing.B) {
	corpus := lenstest.Corpus(b, "support")
	replay := func(checks ...string) (spansPerSecond, scoredPerSecond float64) {
		s := lenstest.Start(b)
		defer s.Stop()
		for i, check := range checks {
			s.Run("evaluators", "set", fmt.Sprint("rule", i), "--check", check, "--settle", "1s")
		}
		_, report := s.Replay("-copies", "120", corpus)
		turns := func(filter string) int64 {
			body, _ := get(b, s.API+ownAPI+"/stats?"+filter, s.Key)
			return gjson.Get(body, "turns").Int()
		}
		// The rules have fallen behind, and catch up once their last rest is over.
		const all, idle = "feedback=rule0&feedback=rule1&feedback=rule2", 10 * time.Second
		time.Sleep(idle)
		before := turns(all)
		time.Sleep(idle)
		scored := turns(all) - before
		require.Equal(b, checks != nil, scored > 0)
		return report.Spans / report.Seconds, float64(scored) / idle.Seconds()
	}
	var results table
	for range *runs {
		without, _ := replay()
		with, scored := replay("contains:sorry", `pattern:\d+`, "expression:durationMs < 5000 && len(output) > 10")
		results.add("spans a second", without, with, with/without)
		fmt.Printf("%s turns scored a second after it\n", figure(scored))
	}
	results.print("no evaluators", "three on every turn", "share")
}
