package budget

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/task"
)

var noon = time.Date(2026, 5, 31, 12, 0, 0, 0, time.UTC)

func start(t *testing.T, engine store.Engine) *Keeper {
	db := records.New(engine)
	runner, err := jobs.Start(db, zaptest.NewLogger(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, runner.Close()) })
	keeper, err := Keep(t.Context(), db, runner)
	require.NoError(t, err)
	return keeper
}

func waiting(patience time.Duration) func() time.Duration {
	return func() time.Duration { return patience }
}

func claim(at time.Time, amount task.Money, account Account) Claim {
	return Claim{Instance: "a", At: at, Least: amount, Accounts: []Account{Whole(task.Unlimited, task.Unlimited), account}}
}

func daily(limit task.Money) Account {
	account := NewAccount("key", "the key")
	account.PerDay = limit
	return account
}

func requireDay(t *testing.T, k *Keeper, at time.Time, want Total) {
	t.Helper()
	for _, account := range []string{"", "key"} {
		got, err := Read(t.Context(), k.db, "a", account, at, Day)
		require.NoError(t, err)
		require.Equal(t, want, got[0])
	}
}

func TestProcessesSpendABudgetToItsEndAndNoFurther(t *testing.T) {
	const limit, worst = 1000, 40
	lenstest.AvoidMidnight()
	engine := enginetest.Shared{Engine: enginetest.Badger(t)}
	keepers := []*Keeper{start(t, engine), start(t, engine), start(t, engine)}
	var spent, held atomic.Int64
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(i))); ; {
				r, err := keepers[i%3].Reserve(t.Context(), claim(time.Now(), worst, daily(limit)), waiting(time.Minute))
				if over, ok := errors.AsType[*Exceeded](err); ok && over.Spent || !assert.NoError(t, err) {
					return
				}
				assert.LessOrEqual(t, held.Add(worst), int64(limit))
				cost := random.Int64N(worst + 1)
				spent.Add(cost)
				held.Add(cost - worst)
				assert.NoError(t, r.Settle(Used{Cost: task.Money(cost)}, nil))
			}
		})
	}
	callers.Wait()
	assert.Greater(t, spent.Load(), int64(limit-worst))
	requireDay(t, keepers[0], time.Now(), Total{Spent: task.Money(spent.Load())})
}

func TestEachPeriodIsRenewedByItself(t *testing.T) {
	k, account := start(t, enginetest.Badger(t)), daily(10)
	account.PerMonth, account.InAll = 15, 28
	for _, step := range []struct {
		days      int
		amount    task.Money
		refusedBy Period
	}{{-1, 10, ""}, {-1, 1, Day}, {0, 6, Month}, {0, 5, ""}, {1, 10, ""}, {2, 4, Ever}, {2, 3, ""}} {
		r, err := k.Reserve(t.Context(), claim(noon.AddDate(0, 0, step.days), step.amount, account), waiting(0))
		if over, ok := errors.AsType[*Exceeded](err); ok {
			require.Equal(t, step.refusedBy, over.Period, step)
			continue
		}
		require.Empty(t, step.refusedBy, step)
		require.NoError(t, r.Settle(Used{Cost: step.amount}, nil))
	}
	require.NoError(t, Sweep(t.Context(), k.db, "a", noon.AddDate(0, 1, 0)))
	requireDay(t, k, noon, Total{})
	got, err := Read(t.Context(), k.db, "a", "key", noon.AddDate(0, 0, 1), Day, Month, Ever)
	require.NoError(t, err)
	assert.Equal(t, []Total{{Spent: 10}, {Spent: 13}, {Spent: 28}}, got)
}

func TestARateLimitRefillsSteadily(t *testing.T) {
	k, account := start(t, enginetest.Badger(t)), daily(task.Unlimited)
	account.RequestsPerMinute, account.TokensPerMinute = 3, 600
	for _, step := range []struct {
		second       int
		likely, used int64
		wait         time.Duration
	}{
		{0, 1, 1, 0}, {0, 1, 1, 0}, {0, 1, 1, 0}, {0, 1, 1, 20 * time.Second}, {20, 1, 1, 0},
		{200, 900, 100, 0}, {200, 100, 800, 0}, {200, 100, 100, 40 * time.Second}, {240, 100, 100, 0},
	} {
		c := claim(noon.Add(time.Duration(step.second)*time.Second), 0, account)
		c.Tokens = step.likely
		r, err := k.Reserve(t.Context(), c, waiting(0))
		if fast, ok := errors.AsType[*TooFast](err); ok {
			require.InDelta(t, step.wait, fast.RetryAfter, 10, step)
			continue
		}
		require.Zero(t, step.wait, step)
		require.NoError(t, r.Settle(Used{Tokens: step.used}, nil))
	}
}

func TestADeadProcesssCallsAreChargedOnce(t *testing.T) {
	engine := enginetest.Badger(t)
	r, err := start(t, engine).Reserve(t.Context(), claim(noon, 10, daily(100)), waiting(0))
	require.NoError(t, err)
	next := start(t, engine)
	requireDay(t, next, noon, Total{Spent: 10})
	require.NoError(t, r.Settle(Used{Cost: 3}, nil))
	requireDay(t, next, noon, Total{Spent: 10})
}

// forgetful writes, and then reports a failure.
type forgetful struct {
	store.Engine
	losesReplies atomic.Bool
}

func (f *forgetful) Write(ctx context.Context, batch *store.Batch) error {
	if err := f.Engine.Write(ctx, batch); err != nil || !f.losesReplies.Load() {
		return err
	}
	return store.ErrUnavailable
}

func TestWritesThatSeemedToFailCountOnce(t *testing.T) {
	engine := &forgetful{Engine: enginetest.Badger(t)}
	k := start(t, engine)
	r, err := k.Reserve(t.Context(), claim(noon, 10, daily(100)), waiting(0))
	require.NoError(t, err)
	engine.losesReplies.Store(true)
	require.ErrorIs(t, r.Settle(Used{Cost: 3}, nil), store.ErrUnavailable)
	_, err = k.Reserve(t.Context(), claim(noon, 20, daily(100)), waiting(0))
	require.ErrorIs(t, err, store.ErrUnavailable)
	engine.losesReplies.Store(false)
	require.NoError(t, k.settleOwed(t.Context()))
	requireDay(t, k, noon, Total{Spent: 3})
}

func TestAMalformedTotalRefusesEveryReservation(t *testing.T) {
	for _, value := range [][]byte{make([]byte, 15), encodePair(-5, 0), encodePair(math.MaxInt64, math.MaxInt64), {}} {
		engine := enginetest.Badger(t)
		var batch store.Batch
		batch.Put(store.SpaceOf("a").Key(store.TableRouter, []byte("d2026-05-31/key")), value)
		require.NoError(t, engine.Write(t.Context(), &batch))
		_, err := start(t, engine).Reserve(t.Context(), claim(noon, 1, daily(100)), waiting(0))
		require.ErrorIs(t, err, records.ErrMalformed)
	}
}

func TestAHoldOfFormat1SettlesItsDay(t *testing.T) {
	k := start(t, enginetest.Badger(t))
	var hold Hold
	require.NoError(t, task.Decode([]byte(`{"at":"2026-05-31T12:00:00Z","reserved":10}`), &hold))
	require.NoError(t, k.db.Update(func(tx *records.Tx) error {
		totals.At("a", "2026-05-31").Put(tx, &Total{Spent: 1, Reserved: 10})
		return hold.Settle(tx, "a", Used{Cost: 4})
	}))
	got, err := Read(t.Context(), k.db, "a", "", noon, Day)
	require.NoError(t, err)
	assert.Equal(t, Total{Spent: 5}, got[0])
}
