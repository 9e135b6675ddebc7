package e2e

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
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

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
)

func startMongoDB(t *testing.T, members ...int) *cluster.Cluster {
	t.Helper()
	lenstest.NeedProgram(t, "mongod")
	c, err := cluster.Start(t.Context(), cluster.Options{Dir: t.TempDir(), Members: members})
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	return c
}

func serveMongoDB(t *testing.T, uri string, args ...string) *lenstest.Server {
	t.Helper()
	return lenstest.StartEnv(t, []string{auth.OwnerKeyEnv + "=the-owner-key-of-every-process"}, append(args, "--mongodb", uri)...)
}

func TestMongoDBShards(t *testing.T) {
	c := startMongoDB(t, 3, 1)
	t.Run("the cases", func(t *testing.T) {
		python, server := lenstest.NeedProgram(t, "python3"), serveMongoDB(t, c.URI("cases"))
		cases, err := filepath.Glob(filepath.Join(lenstest.NeedShared(t, "cases"), "*-*"))
		require.NoError(t, err)
		check := exec.CommandContext(t.Context(), python, append([]string{lenstest.NeedShared(t, "checkcases.py"), "--otlp", server.OTLP, "--api", server.API}, cases...)...)
		check.Env = append(os.Environ(), auth.OwnerKeyEnv+"="+server.Key)
		output, err := check.CombinedOutput()
		require.NoError(t, err, "%s", output)
	})
	t.Run("recorded conversations, read from another process", func(t *testing.T) {
		writer, reader := serveMongoDB(t, c.URI("load")), serveMongoDB(t, c.URI("load"))
		// The assistant's seventh conversation has a password, which comes back masked.
		ledger, _ := writer.Replay("-conversations", "6", lenstest.Corpus(t, "support"), lenstest.Corpus(t, "coding"), lenstest.Corpus(t, "assistant"))
		reader.ReadBack(ledger, 0)
	})
	t.Run("live tail and erasure across processes", func(t *testing.T) { tailAndEraseAcrossProcesses(t, c.URI("tail")) })
	t.Run("migrate, back up and restore", func(t *testing.T) { moveThroughMongoDB(t, c) })
	t.Run("a primary and a process are killed under load", func(t *testing.T) { killPrimaryAndProcess(t, c) })
}

func tailAndEraseAcrossProcesses(t *testing.T, uri string) {
	writer, reader, tr := serveMongoDB(t, uri), serveMongoDB(t, uri), newTraffic(t, 1)
	ctx, cancel := context.WithTimeout(t.Context(), lenstest.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, reader.API+trafficPath+"/tail", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+writer.NewKey("default", auth.Read))
	tail, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer tail.Body.Close()
	require.Equal(t, http.StatusOK, tail.StatusCode)

	tr.sender(writer)(t.Context())
	for lines := bufio.NewScanner(tail.Body); !strings.Contains(lines.Text(), trafficSpan{}.traceID()); {
		require.True(t, lines.Scan(), "the tail ended without the turn: %v", lines.Err())
	}

	for range 3 {
		tr.sender(writer, reader)(t.Context())
	}
	tr.requireCounted(writer)
	tr.eraser(reader)(t.Context())
	require.Equal(t, map[int]bool{2 * *openSessions: true}, tr.erased)
	tr.requireCounted(writer)
	require.Contains(t, runOnStore(t, "compact", "--mongodb", uri), "Compacted")
	tr.sender(writer, reader)(t.Context())
	tr.requireCounted(writer)
	tr.requireCounted(reader)
}

func moveThroughMongoDB(t *testing.T, c *cluster.Cluster) {
	local, tr := lenstest.Start(t), newTraffic(t, 1)
	for range 10 {
		tr.sender(local)(t.Context())
	}
	local.Stop()
	require.Contains(t, runOnStore(t, "migrate", "--data", local.Data, "--mongodb", c.URI("migrated")), "exactly")
	require.Contains(t, failOnStore(t, "migrate", "--data", local.Data, "--mongodb", c.URI("migrated")), "already holds a store")
	migrated := serveMongoDB(t, c.URI("migrated"))
	tr.sender(migrated)(t.Context())
	tr.requireCounted(migrated)
	require.Contains(t, failOnStore(t, "verify", "--mongodb", c.URI("migrated")), "stop every one first")
	require.Contains(t, runOnStore(t, "reindex", "--mongodb", c.URI("migrated")), "Reindexed")
	tr.requireCounted(migrated)

	file, promised := backUpUnderLoad(t, serveMongoDB(t, c.URI("saved")))
	data := t.TempDir()
	runOnStore(t, "restore", file, "--data", data)
	report := runOnStore(t, "verify", "--data", data)
	promised.requireKept(lenstest.Start(t, "--data", data))
	runOnStore(t, "restore", file, "--mongodb", c.URI("restored"))
	require.Equal(t, runOnStore(t, "verify", "--mongodb", c.URI("restored")), report)
}

// paidCalls is how many calls of paidBackend the day's budget buys.
const paidCalls = 25

// paidBackend returns a router file with one model at a cent a call, and the count of its calls.
func paidBackend(t *testing.T) (string, *atomic.Int64) {
	var calls atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		time.Sleep(200 * time.Millisecond) // so that a kill finds calls in flight
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"object": "chat.completion", "model": "paid", "usage": {"prompt_tokens": 9, "completion_tokens": 7},
			"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Oslo is the capital of Norway."}}]}`)
	}))
	t.Cleanup(model.Close)
	file := filepath.Join(t.TempDir(), "router.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
builtin: false
budget: {per_task_usd: 0.01, per_day_usd: %g}
backends:
  - {id: paid, type: openai, url: %s/v1, model: paid, price: {input_per_mtok: 0, output_per_mtok: 0, per_call: 0.01}}
`, paidCalls/100.0, model.URL), 0o600))
	return file, &calls
}

// taskSender returns a step that submits a task to one process, and repeats it to another if that one is silent.
func taskSender(key string, routers ...string) func(context.Context) {
	const task = `{"task": "What is the capital of Norway?", "budget": {"per_task_usd": 0.01, "per_day_usd": 100}}`
	return func(ctx context.Context) {
		idempotencyKey := rand.Text()
		for _, router := range routers {
			if status, _ := attempt(ctx, http.MethodPost, router+"/v1/tasks?wait=1", key, []byte(task), "Idempotency-Key", idempotencyKey); status != 0 {
				break
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func killPrimaryAndProcess(t *testing.T, c *cluster.Cluster) {
	lenstest.AvoidMidnight()
	routerFile, calls := paidBackend(t)
	doomed, survivor := serveMongoDB(t, c.URI("kills"), "--router", routerFile), serveMongoDB(t, c.URI("kills"), "--router", routerFile)
	payer, tr := survivor.NewKey("payer", auth.Full), newTraffic(t, 1)
	spans := tr.sender(doomed, survivor)
	stopSpans := inBackground(t, spans, spans, spans)
	tr.awaitSessions(20)
	stopTasks := inBackground(t, taskSender(payer, doomed.Router, survivor.Router), taskSender(payer, survivor.Router, doomed.Router))
	survivor.Await(func() bool { return calls.Load() >= 4 })

	require.NoError(t, c.KillPrimary(t.Context(), 0))
	tr.awaitSessions(10)
	doomed.Kill()
	tr.awaitSessions(10)
	doomed.Restart()
	tr.awaitSessions(10)
	stopSpans()

	// Nothing stays reserved once the dead process's tasks have been taken over.
	var budget struct {
		Spent    float64 `json:"spent_usd"`
		Reserved float64 `json:"reserved_usd"`
	}
	survivor.Await(func() bool {
		status, body := attempt(t.Context(), http.MethodGet, survivor.Router+"/v1/budget", payer, nil)
		return status == http.StatusOK && json.Unmarshal(body, &budget) == nil && budget.Reserved == 0 && budget.Spent >= paidCalls/100.0
	})
	stopTasks()
	require.InDelta(t, paidCalls/100.0, budget.Spent, 1e-9)
	require.LessOrEqual(t, calls.Load(), int64(paidCalls))
	tr.requireCounted(survivor)
	tr.requireCounted(doomed)
}

func TestMongoDBGoesAway(t *testing.T) {
	t.Parallel()
	c := startMongoDB(t, 1)
	uri := c.URI("lost") + "&serverSelectionTimeoutMS=2000"
	server := serveMongoDB(t, uri)
	newTraffic(t, 1).sender(server)(t.Context())
	c.Stop()

	for _, reply := range []lenstest.Reply{
		server.Do(http.MethodPost, server.OTLP+"/v1/traces", server.Key, trafficRequest(trafficSpan{session: 1})),
		server.Do(http.MethodGet, server.API+trafficPath+"/stats?range=24h", server.Key, nil),
	} {
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, "%s", reply.Body)
		require.NotEmpty(t, reply.Header.Get("Retry-After"))
	}
	require.Equal(t, http.StatusServiceUnavailable, server.Do(http.MethodGet, server.API+"/health/readiness", "", nil).Status)
	require.Equal(t, http.StatusOK, server.Do(http.MethodGet, server.API+"/health/liveness", "", nil).Status)

	output := failOnStore(t, "serve", "--data", t.TempDir(), "--http", "0", "--otlp-http", "0", "--otlp-grpc", "0", "--router-http", "0",
		"--mongodb", strings.Replace(uri, "://", "://ada:hunter2@", 1))
	require.Contains(t, output, "cannot use MongoDB")
	require.NotContains(t, output, "hunter2")
}
