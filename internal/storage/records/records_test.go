package records_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

type account struct {
	Balance float64 `json:"balance"`
}

var (
	accounts = records.Declare(records.Type[account]{Name: "account"})
	renamed  = records.Declare(records.Type[account]{Name: "renamed", Version: 1, Upgrade: func(_ byte, old []byte) ([]byte, error) {
		return bytes.Replace(old, []byte("sum"), []byte("balance"), 1), nil
	}})
)

func add(tx *records.Tx, ref records.Ref[account], amount float64) error {
	a, err := ref.GetOrZero(tx)
	if err == nil {
		a.Balance += amount
		ref.Put(tx, a)
	}
	return err
}

func put(t *testing.T, db *records.DB, ref records.Ref[account], balance float64) {
	t.Helper()
	require.NoError(t, db.Update(func(tx *records.Tx) error {
		ref.Put(tx, &account{balance})
		return nil
	}))
}

func balance(t *testing.T, db *records.DB, ref records.Ref[account]) float64 {
	t.Helper()
	a, err := ref.Read(t.Context(), db)
	require.NoError(t, err)
	return a.Balance
}

func putRaw(t *testing.T, engine store.Engine, name, id, value string) {
	var batch store.Batch
	batch.Put(store.SpaceOf("a").Key(store.TableRecords, []byte(name+"\x00"+id)), []byte(value))
	require.NoError(t, engine.Write(t.Context(), &batch))
}

func TestRecords(t *testing.T) {
	enginetest.Run(t, map[string]enginetest.Test{
		"processes lose no update":                       processesLoseNoUpdate,
		"what a transaction only read is still so":       whatWasReadIsStillSo,
		"a failed transaction costs only itself":         aFailureCostsOnlyItself,
		"a malformed record is an error":                 malformedIsAnError,
		"a scan keeps to its range, instance and type":   scanKeepsToItsRange,
		"a low disk refuses only new work":               lowDiskRefusesOnlyNewWork,
		"a write whose reply was lost is not made twice": lostReplyIsNotRepeated,
	})
}

func processesLoseNoUpdate(t *testing.T, engine store.Engine) {
	shared := enginetest.Shared{Engine: engine}
	processes := []*records.DB{records.New(shared), records.New(shared), records.New(shared)}
	from, to := accounts.At("a", "from"), accounts.At("a", "to")
	var committed atomic.Int64
	var callers sync.WaitGroup
	for i := range 300 {
		callers.Go(func() {
			assert.NoError(t, processes[i%3].Update(func(tx *records.Tx) error {
				tx.AfterCommit(func() { committed.Add(1) })
				return errors.Join(add(tx, from, -2), add(tx, to, 1), add(tx, to, 1))
			}, from))
		})
	}
	callers.Wait()
	assert.Equal(t, []float64{-600, 600}, []float64{balance(t, processes[0], from), balance(t, processes[1], to)})
	assert.EqualValues(t, 300, committed.Load())
}

func whatWasReadIsStillSo(t *testing.T, engine store.Engine) {
	db, other := records.New(enginetest.Shared{Engine: engine}), records.New(enginetest.Shared{Engine: engine})
	source, target := accounts.At("a", "source"), accounts.At("a", "target")
	for _, next := range []float64{1, 2} { // first it is absent, then present
		var meanwhile sync.Once
		require.NoError(t, db.Update(func(tx *records.Tx) error {
			a, err := source.GetOrZero(tx)
			meanwhile.Do(func() { put(t, other, source, next) })
			target.Put(tx, a)
			return err
		}))
		assert.Equal(t, next, balance(t, db, target))
	}
}

func aFailureCostsOnlyItself(t *testing.T, engine store.Engine) {
	db, total := records.New(engine), accounts.At("a", "total")
	failures := map[string]func(*records.Tx) error{
		"refused":          func(*records.Tx) error { return errors.New("refused") },
		"panicked":         func(*records.Tx) error { panic("oops") },
		"cannot be stored": func(tx *records.Tx) error { return add(tx, total, math.NaN()) },
		"past the limit":   func(tx *records.Tx) error { return add(tx, accounts.At("a", strings.Repeat("x", 9000)), 1) },
	}
	var callers sync.WaitGroup
	for range 10 {
		for want, fail := range failures {
			callers.Go(func() { assert.NoError(t, db.Update(func(tx *records.Tx) error { return add(tx, total, 1) })) })
			callers.Go(func() {
				assert.ErrorContains(t, db.Update(func(tx *records.Tx) error {
					tx.AfterCommit(func() { t.Error("it was not committed") })
					return errors.Join(add(tx, total, 1000), fail(tx))
				}), want)
			})
		}
	}
	callers.Wait()
	assert.EqualValues(t, 40, balance(t, db, total))
}

func malformedIsAnError(t *testing.T, engine store.Engine) {
	db, ref := records.New(engine), accounts.At("a", "x")
	for _, value := range []string{"", "null", `{"balance":`, `{"balance":"1"}`, "\x00\x01{}"} {
		putRaw(t, engine, "account", "x", value)
		_, err := ref.Read(t.Context(), db)
		require.ErrorIs(t, err, records.ErrMalformed, value)
		_, err = records.ReadAll(t.Context(), db, ref)
		require.ErrorIs(t, err, records.ErrMalformed, value)
		_, err = accounts.List(t.Context(), db, records.Range{Instance: "a"})
		require.ErrorIs(t, err, records.ErrMalformed, value)
		require.ErrorIs(t, db.Update(func(tx *records.Tx) error { return add(tx, ref, 1) }), records.ErrMalformed, value)
	}
	put(t, db, ref, 1)
	assert.EqualValues(t, 1, balance(t, db, ref))

	putRaw(t, engine, "renamed", "x", `{"sum":7}`)
	require.NoError(t, db.Update(func(tx *records.Tx) error { return add(tx, renamed.At("a", "x"), 1) }))
	assert.EqualValues(t, 8, balance(t, db, renamed.At("a", "x")))
}

func scanKeepsToItsRange(t *testing.T, engine store.Engine) {
	db := records.New(engine)
	for i, id := range []string{"a1", "b1", "b2", "b3", "c1"} {
		put(t, db, accounts.At("a", id), float64(i))
	}
	put(t, db, accounts.At("b", "b4"), 0)
	put(t, db, accounts.At(records.WholeStore, "b5"), 0)
	put(t, db, renamed.At("a", "b6"), 0)
	for want, r := range map[string]records.Range{
		"a1 b1 b2 b3 c1": {}, "b1 b2 b3": {Prefix: "b"}, "b2 b3": {From: "b2", To: "c1"}, "b3 b2": {Prefix: "b", Reverse: true, Limit: 2},
	} {
		r.Instance = "a"
		ids, err := accounts.IDs(t.Context(), db, r)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(ids, " "))
	}
	some, err := records.ReadAll(t.Context(), db, accounts.At("a", "b2"), accounts.At("a", "b4"))
	require.NoError(t, err)
	assert.Equal(t, []*account{{2}, nil}, some)
}

// failing decides a write's fate.
type failing struct {
	store.Engine
	before, after error
}

func (f failing) Write(ctx context.Context, batch *store.Batch) error {
	if batch.Sheddable && f.before != nil {
		return f.before
	}
	return errors.Join(f.Engine.Write(ctx, batch), f.after)
}

// mixed runs 20 updates that add 1 beside 20 admissions that add 100, and returns the balance.
func mixed(t *testing.T, engine store.Engine, wantOfUpdate, wantOfAdmit error) float64 {
	db, ref := records.New(engine), accounts.At("a", "x")
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			assert.ErrorIs(t, db.Update(func(tx *records.Tx) error { return add(tx, ref, 1) }), wantOfUpdate)
		})
		callers.Go(func() {
			assert.ErrorIs(t, db.Admit(func(tx *records.Tx) error { return add(tx, ref, 100) }), wantOfAdmit)
		})
	}
	callers.Wait()
	return balance(t, db, ref)
}

func lowDiskRefusesOnlyNewWork(t *testing.T, engine store.Engine) {
	assert.EqualValues(t, 20, mixed(t, failing{Engine: engine, before: store.ErrLowDisk}, nil, store.ErrUnavailable))
}

func lostReplyIsNotRepeated(t *testing.T, engine store.Engine) {
	assert.EqualValues(t, 2020, mixed(t, failing{Engine: engine, after: store.ErrUnavailable}, store.ErrUnavailable, store.ErrUnavailable))
}

func TestIDsSortAsTheirPartsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := func() (parts []string) {
		for range 1 + random.IntN(3) {
			part := make([]byte, random.IntN(3))
			for i := range part {
				part[i] = []byte{0, 1, 'a', 0xff}[random.IntN(4)]
			}
			parts = append(parts, string(part))
		}
		return parts
	}
	for range 20_000 {
		a, b := parts(), parts()
		about := fmt.Sprintf("%q and %q", a, b)
		require.Equal(t, slices.Compare(a, b), strings.Compare(records.ID(a...), records.ID(b...)), about)
		require.Equal(t, len(b) <= len(a) && slices.Equal(a[:len(b)], b), strings.HasPrefix(records.ID(a...), records.ID(b...)), about)
	}
}

func TestTypesCannotShareKeys(t *testing.T) {
	assert.Panics(t, func() { records.Declare(records.Type[int]{Name: "account"}) })
}

// BenchmarkUpdate is 512 callers that each change one shared record and write one of their own.
func BenchmarkUpdate(b *testing.B) {
	db, total := records.New(enginetest.Badger(b)), accounts.At("a", "total")
	var callers atomic.Int64
	b.SetParallelism(256)
	b.RunParallel(func(pb *testing.PB) {
		own := accounts.At("a", strconv.FormatInt(callers.Add(1), 10))
		for pb.Next() {
			assert.NoError(b, db.Update(func(tx *records.Tx) error {
				own.Put(tx, &account{1})
				return add(tx, total, 1)
			}, total))
		}
	})
}
