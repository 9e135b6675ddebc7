package ledger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/task"
)

// shared is one database as several processes see it. Its writes can be made to fail after they land.
type shared struct {
	store.Engine
	loseReplies, lowDisk atomic.Bool
}

func (*shared) Exclusive() bool { return false }

func (s *shared) Write(ctx context.Context, batch *store.Batch) error {
	if batch.Sheddable && s.lowDisk.Load() {
		return store.ErrLowDisk
	}
	err := s.Engine.Write(ctx, batch)
	if err == nil && s.loseReplies.Load() {
		return store.ErrUnavailable
	}
	return err
}

func newShared(t *testing.T) *shared { return &shared{Engine: enginetest.Badger(t)} }

// newProcess returns the ledger of another process.
func newProcess(t *testing.T, engine store.Engine) *Ledger {
	db := records.New(engine)
	runner, err := jobs.Start(db, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, runner.Close()) })
	return New(db, runner)
}

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

// reserving returns a new task whose first attempt holds 10 of a day's 100.
func reserving() *task.Record {
	return &task.Record{
		ID: task.NewID(noon), Instance: "a", State: task.Running, CreatedAt: noon, Options: task.Options{Budget: task.Budget{PerDay: 100}},
		Attempts: []task.Attempt{{Status: task.InFlight, StartedAt: noon, Reserved: 10}},
	}
}

func settled(r *task.Record, cost task.Money) Update {
	r.State, r.Attempts[0].Status, r.Attempts[0].Cost = task.Succeeded, task.Answered, cost
	return Update{Record: r}
}

func requireDay(t *testing.T, l *Ledger, at time.Time, want budget.Total) {
	t.Helper()
	day, err := budget.Read(t.Context(), l.db, "a", "", at, budget.Day)
	require.NoError(t, err)
	require.Equal(t, want, day[0])
}

func TestProcessesShareOneBudgetAndOneIdempotencyKey(t *testing.T) {
	db := newShared(t)
	processes := []*Ledger{newProcess(t, db), newProcess(t, db), newProcess(t, db)}
	var reserved, keyed atomic.Int64
	var callers sync.WaitGroup
	for i := range 90 {
		callers.Go(func() {
			err := processes[i%3].Save(Update{Record: reserving(), New: true})
			if _, over := errors.AsType[*budget.Exceeded](err); !over && assert.NoError(t, err) {
				reserved.Add(1)
			}
			r := reserving()
			r.Attempts, r.Idempotency = nil, []byte("key")
			err = processes[i%3].Save(Update{Record: r, New: true})
			if _, repeat := errors.AsType[*Duplicate](err); !repeat && assert.NoError(t, err) {
				keyed.Add(1)
			}
		})
	}
	callers.Wait()
	assert.Equal(t, []int64{10, 1}, []int64{reserved.Load(), keyed.Load()})
	requireDay(t, processes[0], noon, budget.Total{Reserved: 100})
}

func TestAWriteThatSeemedToFailCountsOnce(t *testing.T) {
	db := newShared(t)
	l, r := newProcess(t, db), reserving()
	require.NoError(t, l.Save(Update{Record: r, New: true}))
	// The second attempt begins on the next day.
	tomorrow := noon.Add(24 * time.Hour)
	r.Attempts = []task.Attempt{{Status: task.Rejected, StartedAt: noon, Cost: 3}, {Status: task.InFlight, StartedAt: tomorrow, Reserved: 20}}
	db.loseReplies.Store(true)
	require.ErrorIs(t, l.Save(Update{Record: r}), store.ErrUnavailable)
	db.loseReplies.Store(false)
	require.NoError(t, l.Save(Update{Record: r}))
	requireDay(t, l, noon, budget.Total{Spent: 3})
	requireDay(t, l, tomorrow, budget.Total{Reserved: 20})
}

func TestADeadProcessLosesItsTasks(t *testing.T) {
	db := newShared(t)
	first, second, third, r := newProcess(t, db), newProcess(t, db), newProcess(t, db), reserving()
	require.NoError(t, first.Save(Update{Record: r, New: true}))
	open, err := second.OpenTasks(t.Context(), time.Now())
	require.NoError(t, err)
	require.Empty(t, open)

	open, err = second.OpenTasks(t.Context(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	require.Len(t, open, 1)
	taken, err := second.Claim(open[0])
	require.NoError(t, err)
	_, err = third.Claim(open[0])
	require.ErrorIs(t, err, ErrLost)
	require.ErrorIs(t, first.Save(settled(r, 1)), ErrLost)

	require.NoError(t, third.RequestCancel("a", r.ID, task.Cancel{RequestedAt: noon}))
	pending, ok := errors.AsType[*CancelPending](second.Save(settled(taken, 10)))
	require.True(t, ok)
	taken.Cancel = pending.Cancel
	require.NoError(t, second.Save(Update{Record: taken}))
	requireDay(t, second, noon, budget.Total{Spent: 10})
}

func TestErasingAnOpenTaskChargesItsReservation(t *testing.T) {
	l, r := newProcess(t, newShared(t)), reserving()
	require.NoError(t, l.Save(Update{Record: r, New: true}))
	require.NoError(t, l.remove("b", []task.ID{r.ID}, func(*records.Tx) {}))
	requireDay(t, l, noon, budget.Total{Reserved: 10})
	require.NoError(t, l.remove("a", []task.ID{r.ID}, func(*records.Tx) {}))
	requireDay(t, l, noon, budget.Total{Spent: 10})
	require.ErrorIs(t, l.Save(settled(r, 1)), ErrLost)
	_, err := l.Task(t.Context(), "a", r.ID)
	require.ErrorIs(t, err, ErrNotFound)
}

func TestALowDiskRefusesOnlyNewTasks(t *testing.T) {
	db := newShared(t)
	l := newProcess(t, db)
	open := make([]*task.Record, 5)
	for i := range open {
		open[i] = reserving()
		require.NoError(t, l.Save(Update{Record: open[i], New: true}))
	}
	db.lowDisk.Store(true)
	var callers sync.WaitGroup
	for _, r := range open {
		callers.Go(func() { assert.ErrorIs(t, l.Save(Update{Record: reserving(), New: true}), store.ErrUnavailable) })
		callers.Go(func() { assert.NoError(t, l.Save(settled(r, 2))) })
	}
	callers.Wait()
	requireDay(t, l, noon, budget.Total{Spent: 10})
}

func TestAMalformedDayRefusesEveryReservation(t *testing.T) {
	db := newShared(t)
	var batch store.Batch
	batch.Put(store.SpaceOf("a").Key(store.TableRouter, []byte("d2026-05-01")), make([]byte, 15))
	require.NoError(t, db.Write(t.Context(), &batch))
	require.ErrorIs(t, newProcess(t, db).Save(Update{Record: reserving(), New: true}), records.ErrMalformed)
}

func TestAnOpenTaskOfFormat1IsTakenOver(t *testing.T) {
	db, space, r := newShared(t), store.SpaceOf("a"), reserving()
	var batch store.Batch
	batch.Put(space.Key(store.TableTasks, r.ID[:]), task.Encode(r))
	batch.Put(space.Key(store.TableRouter, []byte("d2026-05-01")), []byte{7: 5, 15: 10})
	batch.Put(store.Space{}.Key(store.TableRouter, []byte("pOLD")), []byte(`"2026-05-01T12:00:10Z"`))
	batch.Put(store.Space{}.Key(store.TableRouter, []byte("o"), r.ID[:]),
		[]byte(`{"instance":"a","process":"OLD","hold":{"attempt":1,"at":"2026-05-01T12:00:00Z","reserved":10}}`))
	require.NoError(t, db.Write(t.Context(), &batch))

	l := newProcess(t, db)
	open, err := l.OpenTasks(t.Context(), noon)
	require.NoError(t, err)
	require.Empty(t, open, "its process still lives")
	open, err = l.OpenTasks(t.Context(), time.Now())
	require.NoError(t, err)
	require.Len(t, open, 1)
	taken, err := l.Claim(open[0])
	require.NoError(t, err)
	require.NoError(t, l.Save(settled(taken, 3)))
	requireDay(t, l, noon, budget.Total{Spent: 8})
}
