package router

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
	"github.com/lenscol/lenscol/router/routertest"
)

func TestStreamsPassNoBudgetThroughAKill(t *testing.T) {
	t.Run("Badger", func(t *testing.T) { killUnderStreams(t, 1) })
	t.Run("two processes on MongoDB", func(t *testing.T) {
		lenstest.NeedProgram(t, "mongod")
		mongo, err := cluster.Start(t.Context(), cluster.Options{Dir: t.TempDir(), Members: []int{1}})
		require.NoError(t, err)
		t.Cleanup(mongo.Stop)
		killUnderStreams(t, 2, "--mongodb", mongo.URI("gateway"))
	})
}

// killUnderStreams opens 500 streams at once, kills the first process, and then spends what is left.
func killUnderStreams(t *testing.T, processes int, args ...string) {
	const streams, perKey, perUser = 500, 0.5, 0.3
	var held atomic.Int64
	release := make(chan struct{})
	// The model writes all that it may, so that only the bounds keep the bill down.
	greedy := func(ctx context.Context, r received) script {
		if r.N%7 == 0 {
			return script{Status: http.StatusServiceUnavailable}
		}
		return script{Text: "On and on", Output: 1e6, Midway: func() routertest.Mishap {
			held.Add(1)
			select {
			case <-release:
			case <-ctx.Done():
			}
			// The mock bills a whole reply at once, and no model writes a long one in the moment before it hangs up.
			if r.N%11 == 0 && r.MaxTokens <= 1024 {
				return routertest.HangUp
			}
			return routertest.NoMishap
		}}
	}
	// Each key has a provider of its own, whose bill is then the key's.
	inside, outside, spare := routertest.NewProvider(t, greedy), routertest.NewProvider(t, greedy), routertest.NewProvider(t, greedy)
	config := "builtin: false\nbackends:\n" + inside.Entry("inside", "openai", "trust: private, fallback: [outside]") +
		outside.Entry("outside", "anthropic", "fallback: [spare]") + spare.Entry("spare", "openai", "")
	var servers []client
	for range processes {
		servers = append(servers, start(t, config, append(providerEnv, auth.OwnerKeyEnv+"=the-owner-key-of-every-process"), args...))
	}
	keys := []string{
		servers[0].with(object{"privateOnly": true, "budget": object{"perDayUsd": perKey}}).key,
		servers[0].with(object{"budget": object{"each": object{"user": object{"perMonthUsd": perUser}}}}).key,
	}
	call := func(i int, more object) (status int, body string) {
		c := servers[i/2%processes]
		c.key = keys[i%2]
		text := fmt.Sprint([]string{"secret ", "public "}[i%2], i)
		response, err := c.openStream(t.Context(), chatPath, chat([]string{"inside", "outside"}[i%2], text, more), "Lens-User", "ada")
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		all, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(all)
	}
	var callers sync.WaitGroup
	var refused atomic.Int64
	for i := range streams {
		callers.Go(func() {
			if status, _ := call(i, object{"max_tokens": 64}); status != http.StatusOK && status != 0 {
				refused.Add(1)
			}
		})
	}
	servers[0].server.Await(func() bool { return held.Load()+refused.Load() == streams })
	require.Greater(t, held.Load(), int64(streams*9/10), "they are open at once")
	servers[0].server.Kill()
	close(release)
	callers.Wait()
	servers[0].server.Restart()
	servers[0].server.Await(func() bool { return servers[0].get("/v1/budget").Get("reserved_usd").Num == 0 })

	for i := range 32 {
		callers.Go(func() {
			for more := []object{nil, {"max_tokens": 500}}[i/4%2]; ; {
				if status, body := call(i, more); strings.Contains(body, "budget_exceeded") || !assert.NotZero(t, status, body) {
					return
				}
			}
		})
	}
	callers.Wait()
	day := servers[0].get("/v1/budget")
	billed := []float64{inside.Bill().USD(), outside.Bill().USD() + spare.Bill().USD()}
	t.Logf("the providers billed %v; %s", billed, day.Get("keys.#.spent_usd").Raw)
	for i, limit := range []float64{perKey, perUser} {
		charged := day.Get(fmt.Sprintf("keys.%d.spent_usd", i)).Num
		assert.LessOrEqual(t, billed[i], limit)
		assert.LessOrEqual(t, charged, limit)
		assert.Greater(t, charged, limit-0.002, "calls run until the budget is nearly spent")
		assert.Greater(t, billed[i], limit/2)
	}
	assert.Zero(t, day.Get("reserved_usd").Num)
	for _, r := range append(outside.Received(), spare.Received()...) {
		require.NotContains(t, r.Body.Raw, "secret")
	}
}
