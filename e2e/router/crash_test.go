package router

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/routertest"
)

func TestBudgetsAndPrivacyHoldThroughAKill(t *testing.T) {
	const (
		tasks, killAfter = 500, 150
		perTask, perDay  = 0.001, 0.08
		perToken         = 1e-6
	)
	// The mock holds its callers, with their reservations, while the server is killed.
	var calls atomic.Int64
	restarted := make(chan struct{})
	flaky := func(_ context.Context, call routertest.Call) routertest.Answer {
		n := calls.Add(1)
		if n > killAfter && n <= killAfter+20 {
			<-restarted
		}
		random := rand.New(rand.NewPCG(1, uint64(n)))
		time.Sleep(time.Duration(20+random.IntN(100)) * time.Millisecond)
		switch random.IntN(10) {
		case 0, 1:
			return routertest.Answer{Status: http.StatusServiceUnavailable}
		case 2:
			return routertest.Answer{Text: "blue", Output: call.MaxTokens}
		}
		return routertest.Answer{Text: "green", Output: call.MaxTokens}
	}
	outside, inside := routertest.NewModel(t, flaky), routertest.NewModel(t, flaky)
	c := start(t, "builtin: false\nbackends:\n"+outside.Entry("outside", 1, "max_output_tokens: 400")+inside.Entry("inside", 1, "max_output_tokens: 400, trust: private"), nil)

	ids := make([]string, tasks)
	var callers sync.WaitGroup
	for i := range tasks {
		mode := []string{"cheapest", "private"}[i%2]
		callers.Go(func() {
			ids[i] = c.submit(fmt.Sprintf("%s %s %d", classify, mode, i), object{"mode": mode, "budget": object{"per_task_usd": perTask, "per_day_usd": perDay}})
		})
	}
	callers.Wait()
	// A kill in the first wave of calls would find the whole budget reserved, and leave none to succeed with.
	c.server.Await(func() bool { return calls.Load() > killAfter && c.get("/v1/budget").Get("spent_usd").Num > 0.7*perDay })
	c.server.Kill()
	close(restarted)
	c.server.Restart()

	ends, charged := map[string]int{}, 0.0
	for _, id := range ids {
		task := c.await(id)
		ends[task.Get("state").Str+" "+task.Get("error.code").Str]++
		charged += task.Get("cost.usd").Num
		assert.LessOrEqual(t, task.Get("cost.usd").Num, perTask)
	}
	billed, total := outside.Billed(), 0.0
	for prompt, tokens := range inside.Billed() {
		billed[prompt] += tokens
	}
	for prompt, tokens := range billed {
		assert.LessOrEqual(t, float64(tokens)*perToken, perTask, prompt)
		total += float64(tokens) * perToken
	}
	for _, call := range outside.Calls() {
		assert.NotContains(t, call.Prompt, "private")
	}
	day := c.get("/v1/budget")
	t.Logf("the mock billed $%.4f of $%v, the ledger holds $%.4f; %v", total, perDay, charged, ends)
	assert.InDelta(t, charged, day.Get("spent_usd").Num, 1e-9)
	assert.Zero(t, day.Get("reserved_usd").Num)
	assert.LessOrEqual(t, total, charged)
	assert.LessOrEqual(t, day.Get("spent_usd").Num, perDay)
	assert.Greater(t, charged, perDay-perTask, "tasks run until the budget is nearly spent")
	assert.Greater(t, ends["succeeded "], 90)
	assert.Positive(t, ends["failed actor.budget.exceeded"])
	for end := range ends {
		assert.False(t, strings.HasSuffix(end, " ") && end != "succeeded ", "a task was left %s", end)
	}
}

func TestWebhooksAreSignedAndRetriedAcrossAKill(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the server is told to trust the endpoint through SSL_CERT_FILE")
	}
	const secret = "the-projects-secret"
	type delivery struct {
		header http.Header
		body   []byte
	}
	got := make(chan delivery, 16)
	var down atomic.Bool
	down.Store(true)
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		body, _ := io.ReadAll(r.Body)
		got <- delivery{r.Header, body}
	}))
	defer endpoint.Close()
	certificate := filepath.Join(t.TempDir(), "endpoint.pem")
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}), 0o600))
	c := start(t, "allow_hosts: [127.0.0.1]\nwebhook_secrets: [{name: HOOK, env: HOOK_SECRET}]", []string{"HOOK_SECRET=" + secret, "SSL_CERT_FILE=" + certificate})

	task := c.run("Summarize: "+bridge, object{"webhooks": []object{{"url": endpoint.URL, "events": []string{"succeeded", "failed"}, "secret_ref": "HOOK"}}})
	first := <-got
	// A kill before the failure is noted would also be retried, but only after the claim has run out.
	time.Sleep(500 * time.Millisecond)
	c.server.Kill()
	down.Store(false)
	c.server.Restart()
	second := <-got

	assert.Equal(t, first.header.Get("Webhook-Id"), second.header.Get("Webhook-Id"))
	assert.Equal(t, "2", second.header.Get("X-OpenVibe-Delivery-Attempt"))
	assert.JSONEq(t, task.Raw, c.resource(gjson.GetBytes(second.body, "task")).Raw)
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	require.NoError(t, err)
	assert.NoError(t, verifier.Verify(second.body, second.header))
	mac, at := hmac.New(sha256.New, []byte(secret)), second.header.Get("X-OpenVibe-Timestamp")
	mac.Write([]byte(at + "." + string(second.body)))
	assert.Equal(t, fmt.Sprintf("t=%s,v2=%x", at, mac.Sum(nil)), second.header.Get("X-OpenVibe-Signature-V2"))
}

func TestAStopFinishesTheCallsInFlight(t *testing.T) {
	t.Parallel()
	model := scripted(t, "slow", 500*time.Millisecond)
	c := start(t, "builtin: false\nbackends:\n"+model.Entry("slow", 1, ""), nil)
	id := c.submit(classify, nil)
	c.server.Await(func() bool { return len(model.Calls()) > 0 })
	c.server.Stop()
	c.server.Restart()
	assert.Equal(t, "green", c.resource(c.get("/v1/tasks/"+id)).Get("result.text").Str)
	assert.Len(t, model.Calls(), 1)
	assert.EqualValues(t, 1, c.get("/v1/backends").Get("backends.0.learned.0.calls").Int())
}
