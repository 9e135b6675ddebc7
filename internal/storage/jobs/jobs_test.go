package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

type errand struct {
	Name string `json:"name"`
}

var (
	errands     = DeclareQueue(records.Type[Job[errand]]{Name: "errand"})
	heldErrands = DeclareLeases(records.Type[Lease[errand]]{Name: "held errand"})
)

func newProcess(t *testing.T, engine store.Engine) *Runner {
	r, err := Start(records.New(enginetest.Shared{Engine: engine}), zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond)
}

func TestJobs(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{
		"processes share a queue, and try as its handler says": processesShareAQueue,
		"a closing process hands on the job under way":         closingHandsOnAJob,
		"a lease passes on only when its holder has died":      aLeasePassesOn,
		"one process at a time has a duty":                     oneHasADuty,
		"a reader goes on from the last that it finished":      aReaderGoesOn,
	})
}

func add(t *testing.T, r *Runner, due time.Time, names ...string) {
	require.NoError(t, r.db.Update(func(tx *records.Tx) error {
		for _, name := range names {
			errands.Add(tx, name, due, errand{name})
		}
		return nil
	}))
}

func handler(do func(context.Context, *Job[errand]) error) Handler[errand] {
	return Handler[errand]{Do: do, Timeout: time.Minute, Backoff: []time.Duration{0, 0}, Lane: func(e *errand) string { return e.Name }, Lanes: 8}
}

func processesShareAQueue(t *testing.T, engine store.Engine) {
	a, b := newProcess(t, engine), newProcess(t, engine)
	want := map[string]int{"fails": 3, "panics": 3, "hopeless": 1, "recovers": 2}
	for i := range 20 {
		want[strconv.Itoa(i)] = 1
	}
	for name := range want {
		add(t, a, time.Now(), name)
	}
	add(t, a, time.Now().Add(time.Hour), "later")
	var malformed store.Batch
	malformed.Put(store.Space{}.Key(store.TableRecords, []byte("errand\x00"+dueID(time.Time{}))), []byte("{"))
	require.NoError(t, engine.Write(t.Context(), &malformed))

	var mu sync.Mutex
	tries := map[string]int{}
	for _, r := range []*Runner{a, b} {
		errands.Serve(r, handler(func(_ context.Context, job *Job[errand]) error {
			mu.Lock()
			defer mu.Unlock()
			name := job.Work.Name
			tries[name]++
			assert.Equal(t, tries[name], job.Tries)
			switch {
			case name == "panics":
				panic(name)
			case name == "hopeless":
				return fmt.Errorf("no: %w", ErrGiveUp)
			case name == "fails", name == "recovers" && job.Tries == 1:
				return errors.New("not now")
			}
			return nil
		}))
	}
	eventually(t, func() bool {
		pending, err := errands.Pending(t.Context(), a.db)
		return err == nil && len(pending) == 1 && pending[0].Work.Name == "later"
	})
	require.NoError(t, errors.Join(a.Close(), b.Close()))
	assert.Equal(t, want, tries)
}

func closingHandsOnAJob(t *testing.T, engine store.Engine) {
	a, b := newProcess(t, engine), newProcess(t, engine)
	add(t, a, time.Now(), "slow")
	tries := make(chan int, 2)
	slow := handler(func(ctx context.Context, job *Job[errand]) error {
		tries <- job.Tries
		<-ctx.Done()
		return ctx.Err()
	})
	errands.Serve(a, slow)
	require.Equal(t, 1, <-tries)
	require.NoError(t, a.Close())
	pending, err := errands.Pending(t.Context(), b.db)
	require.NoError(t, err)
	require.Len(t, pending, 1)
	require.False(t, pending[0].Due.After(time.Now()))
	errands.Serve(b, slow)
	require.Equal(t, 2, <-tries)
}

func aLeasePassesOn(t *testing.T, engine store.Engine) {
	a, b, c := newProcess(t, engine), newProcess(t, engine), newProcess(t, engine)
	require.NoError(t, a.db.Update(func(tx *records.Tx) error {
		heldErrands.At("x").Put(tx, heldErrands.New(a, errand{"milk"}))
		return nil
	}))
	found, err := heldErrands.Claimable(t.Context(), b, time.Now())
	require.NoError(t, err)
	require.Empty(t, found)
	found, err = heldErrands.Claimable(t.Context(), b, time.Now().Add(time.Hour))
	require.NoError(t, err)
	require.Equal(t, []Claimable[errand]{{"x", *heldErrands.New(a, errand{"milk"})}}, found)

	claim := func(r *Runner) error {
		return r.db.Update(func(tx *records.Tx) error {
			_, err := heldErrands.Claim(tx, r, found[0])
			return err
		})
	}
	own := func(r *Runner) error {
		return r.db.Update(func(tx *records.Tx) error {
			_, err := heldErrands.Own(tx, r, "x")
			return err
		})
	}
	require.NoError(t, own(a))
	require.NoError(t, claim(b))
	require.ErrorIs(t, claim(c), ErrLost)
	require.ErrorIs(t, own(a), ErrLost)
	require.NoError(t, own(b))
}

func oneHasADuty(t *testing.T, engine store.Engine) {
	a, b := newProcess(t, engine), newProcess(t, engine)
	has := func(r *Runner) bool {
		mine, err := duties.Acquire(t.Context(), r, "sweep")
		require.NoError(t, err)
		return mine
	}
	require.Equal(t, []bool{true, false, true}, []bool{has(a), has(b), has(a)})
	done := make(chan struct{})
	b.EveryInOne(time.Millisecond, "sweep", func(ctx context.Context) error {
		assert.Error(t, a.ctx.Err(), "the first holder has closed")
		close(done)
		<-ctx.Done()
		return nil
	})
	require.NoError(t, a.Close())
	<-done
}

func aReaderGoesOn(t *testing.T, engine store.Engine) {
	const writes = 3
	var batch store.Batch
	for at := range changelog.Position(writes) {
		changelog.New(engine, store.SpaceOf("a")).Append(&batch, at+1, slices.Repeat([]changelog.Change{{Start: int64(at + 1)}}, changesAtOnce))
	}
	require.NoError(t, engine.Write(t.Context(), &batch))
	read := func(reader, instance string, failAt int64) (seen []int64) {
		refusal := errors.New("not now")
		err := Reader{reader, engine}.CatchUp(t.Context(), instance, func(changes []changelog.Change) error {
			if seen = append(seen, changes[0].Start); changes[0].Start == failAt {
				return refusal
			}
			return nil
		})
		require.Equal(t, failAt > 0, errors.Is(err, refusal), err)
		return seen
	}
	assert.Equal(t, []int64{1, 2}, read("first", "a", 2))
	assert.Equal(t, []int64{2, 3}, read("first", "a", 0))
	assert.Empty(t, read("first", "a", 0))
	assert.Equal(t, []int64{1, 2, 3}, read("second", "a", 0))
	assert.Empty(t, read("second", "b", 0))
}
