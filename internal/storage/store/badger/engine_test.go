package badger

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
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

func TestWritesAreSynced(t *testing.T) {
	for _, tree := range open(t, t.TempDir()).trees() {
		require.True(t, tree.db.Opts().SyncWrites, tree.name)
	}
}

func TestWaitingWritesShareACommit(t *testing.T) {
	engine := open(t, t.TempDir())
	const writers, each = 50, 20
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for i := range each {
				var batch store.Batch
				batch.Swap(storetest.Key(store.TableTasks, writer*each+i), nil, []byte("task"))
				assert.NoError(t, engine.Write(t.Context(), &batch))
			}
		})
	}
	group.Wait()
	require.Len(t, storetest.Scan(t, engine, store.Range{}), writers*each)
	require.Less(t, engine.index.db.MaxVersion(), uint64(writers*each))
}

func TestLockedFolder(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := Open(dir, Options{})
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, dir)
}

func TestMustExist(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mistyped")
	_, err := Open(dir, Options{MustExist: true})
	require.ErrorIs(t, err, ErrNoStore)
	require.NoDirExists(t, dir)
}

func files(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path], err = os.ReadFile(path)
		}
		return err
	}))
	return all
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	engine := open(t, dir)
	storetest.Write(t, engine, store.Entry{Key: []byte("Mkey"), Value: []byte("value")})
	require.NoError(t, engine.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, store.FormatVersion+1), 0o600))

	before := files(t, dir)
	_, err := Open(dir, Options{})
	require.ErrorContains(t, err, "upgrade lenscol")
	require.True(t, maps.EqualFunc(before, files(t, dir), bytes.Equal))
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
	require.NoError(t, os.Mkdir(engine.journalPath(engine.packs)+unfinishedSuffix, 0o700)) // in the journal's way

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

// The last pack is a case of its own, because opening a file reads its last block.
func TestAFlippedByteCostsOnePack(t *testing.T) {
	const count = 50
	for _, victim := range []int{10, count - 1} {
		dir := t.TempDir()
		engine := open(t, dir)
		var packs []store.Entry
		for i := range count {
			packs = append(packs, store.Entry{Key: storetest.Key(store.TablePacks, i), Value: storetest.Noise(byte(i), 3000)})
		}
		storetest.Write(t, engine, packs...)
		require.NoError(t, engine.Close())
		for path, content := range files(t, dir) {
			if at := bytes.Index(content, packs[victim].Value); at >= 0 {
				content[at+100] ^= 1
				require.NoError(t, os.WriteFile(path, content, 0o600))
			}
		}
		packs[victim].Value[100] ^= 1

		engine = open(t, dir)
		require.ErrorContains(t, engine.CheckFiles(t.Context()), ".sst")
		storetest.Write(t, engine, store.Entry{Key: packs[0].Key})
		require.NoError(t, engine.Reclaim(t.Context())) // copies the damaged file
		storetest.RequireSame(t, packs[1:], storetest.Scan(t, engine, store.Range{}))
	}
}

// damagedIndex returns a store with a flipped byte amid its sessions table, and what was written there.
func damagedIndex(t *testing.T) (*Engine, []store.Entry) {
	dir := t.TempDir()
	engine := open(t, dir)
	var entries []store.Entry
	for i := range 200 {
		entries = append(entries, store.Entry{Key: storetest.Key(store.TableSessions, i), Value: storetest.Noise(byte(i), 1000)})
	}
	storetest.Write(t, engine, entries...)
	require.NoError(t, engine.Close())
	for path, content := range files(t, filepath.Join(dir, "index")) {
		if filepath.Ext(path) == ".sst" {
			content[len(content)/2] ^= 1
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
	}
	return open(t, dir), entries
}

func TestDropReachesBehindDamage(t *testing.T) {
	engine, entries := damagedIndex(t)
	require.NotNil(t, storetest.Get(t, engine, entries[len(entries)-1].Key))
	require.NoError(t, engine.Drop(t.Context(), store.SpaceOf("default").Key(store.TableSessions)))
	for _, entry := range entries {
		require.Nil(t, storetest.Get(t, engine, entry.Key))
	}
}

func TestIndexDamageIsRemembered(t *testing.T) {
	engine, _ := damagedIndex(t)
	require.NoError(t, engine.Reclaim(t.Context()))
	damaged, err := engine.damagedFiles(t.Context(), engine.index)
	require.NoError(t, err)
	require.Empty(t, damaged, "the file was rewritten")
	require.ErrorContains(t, engine.CheckFiles(t.Context()), "has lost keys")
}
