package badger

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

func open(t testing.TB, dir string) *Engine {
	t.Helper()
	engine, err := Open(dir, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func TestBehaviour(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Engine { return open(t, t.TempDir()) })
}

func TestASharedCommitKeepsItsBatchesApart(t *testing.T) {
	engine := open(t, t.TempDir())
	const writers, keys = 50, 20
	var won atomic.Int64
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for i := range keys {
				var batch store.Batch
				batch.Swap(storetest.Key(store.TableTasks, i), nil, []byte("task"))
				if err := engine.Write(t.Context(), &batch); err == nil {
					won.Add(1)
				} else {
					assert.ErrorIs(t, err, store.ErrConflict)
				}
			}
		})
	}
	group.Wait()
	require.EqualValues(t, keys, won.Load())
}

func TestLockedFolder(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := Open(dir, Options{})
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, dir)
	_, err = OpenReadOnly(dir)
	require.ErrorIs(t, err, ErrLocked)
}

func TestMustExist(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mistyped")
	_, err := Open(dir, Options{MustExist: true})
	require.ErrorIs(t, err, ErrNoStore)
	require.NoDirExists(t, dir)
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	engine := open(t, dir)
	storetest.Write(t, engine, store.Entry{Key: []byte("Mkey"), Value: []byte("value")})
	require.NoError(t, engine.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, folderFormat+1), 0o600))

	before := badgertest.Contents(t, dir)
	_, err := Open(dir, Options{})
	require.ErrorContains(t, err, "upgrade lenscol")
	require.True(t, maps.EqualFunc(before, badgertest.Contents(t, dir), bytes.Equal))
}

func TestOpensAfterAKillLeftEmptyLogs(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, open(t, dir).Close())
	for _, name := range []string{"index/00007.mem", "index/00008.mem", "packs/00007.mem", "packs/000007.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	open(t, dir)
}

func TestNothingIsWrittenAfterAnIOError(t *testing.T) {
	dir := t.TempDir()
	engine := open(t, dir)
	kept := store.Entry{Key: storetest.Key(store.TableTasks, 1), Value: []byte("kept")}
	storetest.Write(t, engine, kept)
	require.NoError(t, engine.journal.file.Close())

	for _, value := range [][]byte{storetest.Noise(1, 3<<20), []byte("small")} {
		batch := store.Batch{Changes: []store.Entry{{Key: storetest.Key(store.TablePacks, 1), Value: value}}}
		require.ErrorIs(t, engine.Write(t.Context(), &batch), store.ErrUnavailable)
	}
	_, err := engine.Status(t.Context())
	require.ErrorIs(t, err, store.ErrUnavailable)
	storetest.RequireSame(t, []store.Entry{kept}, storetest.Scan(t, engine, store.Range{}))

	require.NoError(t, engine.Close())
	storetest.Write(t, open(t, dir), kept)
}

func TestLowDisk(t *testing.T) {
	engine := open(t, t.TempDir())
	var free atomic.Int64
	engine.disk.measure = func() (int64, int64, error) { return free.Load(), 100 << 30, nil }
	key := storetest.Key(store.TablePacks, 1)

	for _, step := range []struct {
		freeMiB         int64
		newData, upkeep error
	}{
		{600, nil, nil},
		{500, store.ErrUnavailable, nil},
		{40, store.ErrUnavailable, store.ErrUnavailable},
		{600, nil, nil},
	} {
		free.Store(step.freeMiB << 20)
		changes := []store.Entry{{Key: key, Value: []byte("pack")}}
		require.ErrorIs(t, engine.Write(t.Context(), &store.Batch{Changes: changes, Sheddable: true}), step.newData)
		require.ErrorIs(t, engine.Write(t.Context(), &store.Batch{Changes: changes}), step.upkeep)
		require.ErrorIs(t, engine.Reclaim(t.Context()), step.upkeep)
		require.Equal(t, []byte("pack"), storetest.Get(t, engine, key))
		status, err := engine.Status(t.Context())
		require.NoError(t, err)
		require.Equal(t, step.newData != nil, status.LowDisk)
	}
}

func TestManySortedKeysAreReadAsEachIsAlone(t *testing.T) {
	engine, random := open(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	for round := range 3 {
		var changes []store.Entry
		for range 1500 {
			values := [][]byte{nil, {}, storetest.Noise(byte(round), 20)}
			changes = append(changes, store.Entry{Key: storetest.Key(store.TableSessions, random.IntN(3000)), Value: values[random.IntN(len(values))]})
		}
		require.NoError(t, engine.checkpointNow())
		storetest.Write(t, engine, changes...)
	}
	for _, longestStep := range []int{2, 6, 40} {
		var keys, want [][]byte
		for number := 0; number < 3100; number += random.IntN(longestStep) {
			key := storetest.Key(store.TableSessions, number)
			keys, want = append(keys, key), append(want, storetest.Get(t, engine, key))
		}
		got, err := engine.Get(t.Context(), keys...)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
