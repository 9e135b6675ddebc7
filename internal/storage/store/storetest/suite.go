// Package storetest specifies store.Engine as tests that every engine passes.
package storetest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Run tests an engine. open returns an empty store, which it closes when the test ends.
func Run(t *testing.T, open func(*testing.T) store.Engine) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, store.Engine)
	}{
		{"absent and empty values differ", absentAndEmpty},
		{"keys sort bytewise", keyOrder},
		{"a failed condition writes nothing", failedCondition},
		{"one of many inserts wins", racingInserts},
		{"racing swaps lose no update", racingSwaps},
		{"the largest batch", largestBatch},
		{"huge values", hugeValues},
		{"a visit may use the engine", nestedUse},
		{"a scan of the whole store is a snapshot", wholeScanIsSnapshot},
		{"bad keys are refused", badKeys},
		{"a cancelled call fails", cancelled},
		{"status", status},
		{"random operations agree with a model", agreesWithModel},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t)) })
	}
}

var space = store.SpaceOf("default")

// Key returns a key of a table. Each number has a partition of its own, and they sort in order.
func Key(table store.Table, number int) []byte {
	return space.Key(table, binary.BigEndian.AppendUint64(nil, uint64(number)), []byte{0, 0, 0, 0, 0})
}

// Noise returns incompressible bytes, the same for the same seed.
func Noise(seed byte, size int) []byte {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise) // never fails
	return noise
}

// Write applies changes as one batch.
func Write(t testing.TB, engine store.Engine, changes ...store.Entry) {
	t.Helper()
	require.NoError(t, engine.Write(t.Context(), &store.Batch{Changes: changes}))
}

// Get returns a key's value, or nil.
func Get(t testing.TB, engine store.Engine, key []byte) []byte {
	t.Helper()
	value, err := store.GetOne(t.Context(), engine, key)
	require.NoError(t, err)
	return value
}

// Scan returns a range's entries.
func Scan(t testing.TB, engine store.Engine, r store.Range) []store.Entry {
	t.Helper()
	var entries []store.Entry
	require.NoError(t, engine.Scan(t.Context(), r, func(key, value []byte) error {
		entries = append(entries, store.Entry{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		return nil
	}))
	return entries
}

// RequireSame compares entries without printing their values, which may be huge.
func RequireSame(t testing.TB, want, got []store.Entry) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i].Key, got[i].Key, "key %d", i)
		require.True(t, bytes.Equal(want[i].Value, got[i].Value) && (want[i].Value == nil) == (got[i].Value == nil),
			"the value of %q differs: want %d bytes (nil: %t), got %d (nil: %t)",
			want[i].Key, len(want[i].Value), want[i].Value == nil, len(got[i].Value), got[i].Value == nil)
	}
	require.Equal(t, len(want), len(got), "entries")
}

func swap(ctx context.Context, engine store.Engine, key, old, value []byte) error {
	var batch store.Batch
	batch.Swap(key, old, value)
	return engine.Write(ctx, &batch)
}

func absentAndEmpty(t *testing.T, engine store.Engine) {
	empty, absent := Key(store.TableUsers, 1), Key(store.TableUsers, 2)
	Write(t, engine, store.Entry{Key: empty, Value: []byte{}})
	Write(t, engine)

	values, err := engine.Get(t.Context(), absent, empty, empty)
	require.NoError(t, err)
	require.Equal(t, [][]byte{nil, {}, {}}, values)
	values, err = engine.Get(t.Context())
	require.NoError(t, err)
	require.Empty(t, values)

	require.ErrorIs(t, swap(t.Context(), engine, empty, nil, []byte("x")), store.ErrConflict)
	require.ErrorIs(t, swap(t.Context(), engine, absent, []byte{}, []byte("x")), store.ErrConflict)
	require.NoError(t, swap(t.Context(), engine, empty, []byte{}, []byte("x")))
}

func keyOrder(t *testing.T, engine store.Engine) {
	var want []store.Entry
	for _, key := range []string{"A", "A\x00", "A\x00\x00", "A\x01", "A\x7f\xff\xff", "A\x80", "A\xff", "A\xff\xff", "M", "P", "Pz", "Q", "z\xff"} {
		want = append(want, store.Entry{Key: []byte(key), Value: []byte(key)})
	}
	Write(t, engine, want...)
	RequireSame(t, want, Scan(t, engine, store.Range{}))
	RequireSame(t, want[6:8], Scan(t, engine, store.Range{Prefix: []byte("A\xff")}))
	RequireSame(t, want[1:4], Scan(t, engine, store.Range{From: want[1].Key, To: want[4].Key}))
	RequireSame(t, []store.Entry{want[10], want[9]}, Scan(t, engine, store.Range{Prefix: []byte("P"), Reverse: true}))
	require.Empty(t, Scan(t, engine, store.Range{From: []byte("P"), To: []byte("M")}))
}

func failedCondition(t *testing.T, engine store.Engine) {
	guard := store.Entry{Key: Key(store.TableVolumes, 1), Value: []byte("now")}
	Write(t, engine, guard)
	var batch store.Batch
	batch.Swap(Key(store.TablePacks, 1), nil, []byte("pack"))
	batch.Put(Key(store.TableTimeline, 1), []byte("turn"))
	batch.Swap(guard.Key, []byte("before"), []byte("next"))
	require.ErrorIs(t, engine.Write(t.Context(), &batch), store.ErrConflict)
	RequireSame(t, []store.Entry{guard}, Scan(t, engine, store.Range{}))
}

func racingInserts(t *testing.T, engine store.Engine) {
	for round := range 10 {
		key := Key(store.TablePacks, round)
		var winners atomic.Int32
		var racers sync.WaitGroup
		for racer := range byte(8) {
			racers.Go(func() {
				if err := swap(t.Context(), engine, key, nil, []byte{racer}); err != nil {
					assert.ErrorIs(t, err, store.ErrConflict)
					return
				}
				winners.Add(1)
				value, err := store.GetOne(t.Context(), engine, key)
				assert.NoError(t, err)
				assert.Equal(t, []byte{racer}, value)
			})
		}
		racers.Wait()
		require.EqualValues(t, 1, winners.Load())
	}
}

// racingSwaps counts up in one key, alone or with a receipt in another table.
func racingSwaps(t *testing.T, engine store.Engine) {
	const each = 10
	counter := Key(store.TableRouter, 0)
	receipts := [][]store.Table{nil, nil, {store.TableTasks}, {store.TableTasks}, {store.TablePacks}, {store.TablePacks}}
	var racers sync.WaitGroup
	for _, tables := range receipts {
		racers.Go(func() {
			for done := 0; done < each; {
				count, err := store.GetOne(t.Context(), engine, counter)
				if !assert.NoError(t, err) {
					return
				}
				var batch store.Batch
				batch.Swap(counter, count, append(bytes.Clone(count), 1))
				for _, table := range tables {
					batch.Put(Key(table, len(count)), nil)
				}
				if err := engine.Write(t.Context(), &batch); err == nil {
					done++
				} else if !assert.ErrorIs(t, err, store.ErrConflict) {
					return
				}
			}
		})
	}
	racers.Wait()
	require.Len(t, Get(t, engine, counter), len(receipts)*each)
	require.Len(t, Scan(t, engine, store.Range{}), 1+4*each)
}

func largestBatch(t *testing.T, engine store.Engine) {
	batch := store.Batch{Changes: []store.Entry{{Key: Key(store.TablePacks, 0), Value: Noise(0, 3<<20)}}}
	keyLen := len(Key(store.TableListings, 0))
	value := Noise(1, store.BatchBytes/store.BatchEntries-keyLen)
	keys := [][]byte{batch.Changes[0].Key}
	for len(keys) < store.BatchEntries {
		keys = append(keys, Key(store.TableListings, len(keys)))
		batch.Put(keys[len(keys)-1], value)
	}
	require.True(t, batch.Fits())
	require.NoError(t, engine.Write(t.Context(), &batch))
	RequireSame(t, batch.Changes, Scan(t, engine, store.Range{}))

	values, err := engine.Get(t.Context(), keys...)
	require.NoError(t, err)
	for i, change := range batch.Changes {
		require.True(t, bytes.Equal(change.Value, values[i]), "value %d", i)
	}

	require.NoError(t, engine.Drop(t.Context(), space.Key(store.TableListings)))
	RequireSame(t, batch.Changes[:1], Scan(t, engine, store.Range{}))
}

func hugeValues(t *testing.T, engine store.Engine) {
	huge, large := Noise(1, 17<<20), Noise(2, 5<<20)
	for _, table := range []store.Table{store.TablePacks, store.TableTasks} {
		key := Key(table, 1)
		neighbour := store.Entry{Key: append(bytes.Clone(key), 0), Value: []byte("next")}
		Write(t, engine, neighbour)
		var old []byte
		for _, value := range [][]byte{huge, large, []byte("small")} {
			require.ErrorIs(t, swap(t.Context(), engine, key, append(bytes.Clone(old), 0), large), store.ErrConflict)
			require.NoError(t, swap(t.Context(), engine, key, old, value))
			require.ErrorIs(t, swap(t.Context(), engine, key, nil, []byte("x")), store.ErrConflict)
			require.True(t, bytes.Equal(value, Get(t, engine, key)))
			RequireSame(t, []store.Entry{neighbour, {Key: key, Value: value}}, Scan(t, engine, store.Range{Reverse: true}))
			old = value
		}
		Write(t, engine, store.Entry{Key: key, Value: large})
		require.NoError(t, engine.Drop(t.Context(), space.Key(table)))
		require.Empty(t, Scan(t, engine, store.Range{}))
	}
}

func nestedUse(t *testing.T, engine store.Engine) {
	const count = 5
	for i := range count {
		Write(t, engine, store.Entry{Key: Key(store.TableVolumes, i), Value: Key(store.TablePacks, i)},
			store.Entry{Key: Key(store.TablePacks, i), Value: []byte("pack")})
	}
	require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: space.Key(store.TableVolumes)}, func(key, pack []byte) error {
		require.Equal(t, []byte("pack"), Get(t, engine, pack))
		require.NoError(t, engine.Drop(t.Context(), pack[:len(pack)-1]))
		Write(t, engine, store.Entry{Key: key})
		return nil
	}))
	require.Empty(t, Scan(t, engine, store.Range{}))

	Write(t, engine, store.Entry{Key: Key(store.TableVolumes, 1), Value: []byte("x")})
	own := errors.New("the visitor's own error")
	require.Same(t, own, engine.Scan(t.Context(), store.Range{}, func(_, _ []byte) error { return own }))
}

func badKeys(t *testing.T, engine store.Engine) {
	for _, key := range [][]byte{{}, {0, 1}, {0xff}, space.Key(store.TableUsers, make([]byte, 70_000))} {
		err := engine.Write(t.Context(), &store.Batch{Changes: []store.Entry{{Key: key, Value: []byte("x")}}})
		require.Error(t, err)
		require.False(t, errors.Is(err, store.ErrUnavailable), "a retry cannot help")
	}
	Write(t, engine, store.Entry{Key: Key(store.TableUsers, 1), Value: []byte("still writable")})
}

func cancelled(t *testing.T, engine store.Engine) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	key := Key(store.TableUsers, 1)
	_, err := engine.Get(ctx, key)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, engine.Scan(ctx, store.Range{}, func(_, _ []byte) error { return nil }), context.Canceled)
	require.ErrorIs(t, swap(ctx, engine, key, nil, nil), context.Canceled)
}

func status(t *testing.T, engine store.Engine) {
	Write(t, engine, store.Entry{Key: Key(store.TablePacks, 1), Value: Noise(1, 1<<19)})
	status, err := engine.Status(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, status.Engine)
	require.Positive(t, status.DiskBytes)
	require.False(t, status.LowDisk)
}
