package badger

import (
	"bytes"
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

var secret = []byte("only the erased turn held this")

func diskBytes(t testing.TB, engine *Engine) int64 {
	t.Helper()
	status, err := engine.Status(t.Context())
	require.NoError(t, err)
	return status.DiskBytes
}

// writeSecrets puts the secret in keys, values and parts, among enough else to fill several files.
func writeSecrets(t *testing.T, engine *Engine) (removals []store.Entry) {
	for _, table := range []store.Table{store.TablePacks, store.TableTasks, store.TableSessions} {
		for i := range 60 {
			entry := store.Entry{Key: storetest.Key(table, i), Value: storetest.Noise(byte(i), 200<<10)}
			switch i {
			case 5:
				entry.Value = secret
				removals = append(removals, store.Entry{Key: entry.Key, Value: []byte("overwritten")})
			case 25:
				entry.Key = append(entry.Key, secret...)
				removals = append(removals, store.Entry{Key: entry.Key})
			case 55:
				entry.Value = bytes.Repeat(secret, 3*partBytes/len(secret))
				removals = append(removals, store.Entry{Key: entry.Key, Value: storetest.Noise(1, partBytes+1)})
			}
			storetest.Write(t, engine, entry)
		}
	}
	return removals
}

func TestReclaimLeavesNoTrace(t *testing.T) {
	for name, remove := range map[string]func(*testing.T, *Engine, []store.Entry) *Engine{
		"from the logs": func(t *testing.T, engine *Engine, removals []store.Entry) *Engine {
			storetest.Write(t, engine, removals...)
			return engine
		},
		"from files written before a restart": func(t *testing.T, engine *Engine, removals []store.Entry) *Engine {
			require.NoError(t, engine.Reclaim(t.Context()))
			require.NoError(t, engine.Close())
			engine = open(t, engine.dir)
			storetest.Write(t, engine, removals...)
			return engine
		},
		"from the last level, where a reader kept them": func(t *testing.T, engine *Engine, removals []store.Entry) *Engine {
			require.NoError(t, engine.checkpointNow())
			_, release := engine.snapshot(true)
			defer release()
			storetest.Write(t, engine, removals...)
			require.NoError(t, engine.checkpointNow())
			for _, tree := range engine.trees() {
				require.NoError(t, engine.purge(tree))
			}
			return engine
		},
	} {
		t.Run(name, func(t *testing.T) {
			engine := open(t, t.TempDir())
			engine = remove(t, engine, writeSecrets(t, engine))
			want := storetest.Scan(t, engine, store.Range{})
			require.NoError(t, engine.Reclaim(t.Context()))
			require.Empty(t, badgertest.FilesHolding(t, engine.dir, secret))
			storetest.RequireSame(t, want, storetest.Scan(t, engine, store.Range{}))
		})
	}
}

func TestLiveTextIsFoundInBothTrees(t *testing.T) {
	engine := open(t, t.TempDir())
	text := bytes.Repeat(secret, 100) // compresses, so that it is not in the index's file as it stands
	storetest.Write(t, engine, store.Entry{Key: []byte("P"), Value: text}, store.Entry{Key: []byte("s"), Value: text})
	require.NoError(t, engine.Close())
	require.Len(t, badgertest.FilesHolding(t, engine.dir, text), 2)
}

func TestDroppedPacksFreeTheirSpace(t *testing.T) {
	engine := open(t, t.TempDir())
	doomed := storetest.Key(store.TablePacks, 1)[:1+8+8]
	for i := range byte(40) {
		storetest.Write(t, engine, store.Entry{Key: append(bytes.Clone(doomed), 0, 0, 0, 0, i), Value: storetest.Noise(i, int(i)*6<<10)})
	}
	kept := store.Entry{Key: storetest.Key(store.TablePacks, 2), Value: []byte("kept")}
	storetest.Write(t, engine, kept)
	require.Greater(t, diskBytes(t, engine), int64(4<<20))

	require.NoError(t, engine.Drop(t.Context(), doomed))
	treeBytes, err := allocatedBytes(engine.packs.dir)
	require.NoError(t, err)
	require.Less(t, treeBytes, int64(1<<20))
	require.NoError(t, engine.Reclaim(t.Context()))
	require.Less(t, diskBytes(t, engine), int64(1<<20))
	storetest.RequireSame(t, []store.Entry{kept}, storetest.Scan(t, engine, store.Range{}))
}

func TestReclaimCopiesNoLivePack(t *testing.T) {
	engine := open(t, t.TempDir())
	for i := range 40 {
		storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TablePacks, i), Value: storetest.Noise(byte(i), 200<<10)})
	}
	require.NoError(t, engine.Reclaim(t.Context()))
	before := engine.packs.db.Tables()
	storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TablePacks, 40), Value: []byte("new")})
	require.NoError(t, engine.Reclaim(t.Context()))
	require.Subset(t, engine.packs.db.Tables(), before)
}

func TestReclaimBesideReadsAndWrites(t *testing.T) {
	engine := open(t, t.TempDir())
	done := make(chan struct{})
	var users sync.WaitGroup
	for _, table := range []store.Table{store.TablePacks, store.TableTasks} {
		users.Go(func() {
			key := storetest.Key(table, 1)
			var old []byte
			for i := byte(0); ; i++ {
				select {
				case <-done:
					return
				default:
				}
				var batch store.Batch
				batch.Swap(key, old, []byte{i})
				old = []byte{i}
				err := engine.Write(t.Context(), &batch)
				value, readErr := store.GetOne(t.Context(), engine, key)
				if !assert.NoError(t, err) || !assert.NoError(t, readErr) || !assert.Equal(t, old, value) {
					return
				}
			}
		})
	}
	for range 20 {
		assert.NoError(t, engine.Reclaim(t.Context()))
	}
	close(done)
	users.Wait()
}

func TestReclaimEndsWhileDeletionsKeepComing(t *testing.T) {
	engine := open(t, t.TempDir())
	storetest.Write(t, engine, writeSecrets(t, engine)...)
	var others sync.WaitGroup
	reclaiming, reclaimed := context.WithCancel(t.Context())
	others.Go(func() {
		for i := 100; reclaiming.Err() == nil; i++ {
			var batch store.Batch
			for _, table := range []store.Table{store.TablePacks, store.TableTasks, store.TableSessions} {
				batch.Put(storetest.Key(table, i), storetest.Noise(byte(i), 20<<10))
				batch.Delete(storetest.Key(table, i-1))
			}
			assert.NoError(t, engine.Write(t.Context(), &batch))
		}
	})
	require.NoError(t, engine.Reclaim(t.Context()))
	reclaimed()
	others.Wait()
	require.Empty(t, badgertest.FilesHolding(t, engine.dir, secret))
}
