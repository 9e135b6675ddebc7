package badger

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

// deviceBytes returns how much do had the kernel write.
func deviceBytes(t *testing.T, do func()) int {
	self, err := process.NewProcess(int32(os.Getpid()))
	require.NoError(t, err)
	before, err := self.IOCounters()
	if err != nil {
		t.Skipf("this system does not count a process's writes: %v", err)
	}
	do()
	after, err := self.IOCounters()
	require.NoError(t, err)
	if after.DiskWriteBytes == before.DiskWriteBytes {
		t.Skip("the temporary folder is not on a disk")
	}
	return int(after.DiskWriteBytes - before.DiskWriteBytes)
}

// summarise writes what a fold does for one turn.
func summarise(t testing.TB, engine *Engine, turn int) {
	batch := store.Batch{Unsynced: true}
	batch.Put(storetest.Key(store.TableListings, turn), storetest.Noise(byte(turn), 40))
	batch.Put(storetest.Key(store.TableTimeline, turn), storetest.Noise(byte(turn), 300))
	batch.Put(storetest.Key(store.TableSessions, turn/10), storetest.Noise(byte(turn), 300))
	require.NoError(t, engine.Write(t.Context(), &batch))
}

func TestASmallWriteCostsAboutAPage(t *testing.T) {
	engine := open(t, t.TempDir())
	var earlier store.Batch // as much as 10,000 requests leave, which is where the kernel's pages had grown large
	for turn := range 10_000 {
		earlier.Put(storetest.Key(store.TablePacks, turn), storetest.Noise(byte(turn), 1000))
	}
	require.NoError(t, engine.Write(t.Context(), &earlier))
	require.NoError(t, engine.checkpointNow())

	const requests = 1000
	written := deviceBytes(t, func() {
		for turn := 10_000; turn < 10_000+requests; turn++ {
			storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TablePacks, turn), Value: storetest.Noise(byte(turn), 1000)})
			summarise(t, engine, turn)
		}
		require.NoError(t, engine.checkpointNow())
	})
	require.Greater(t, written/requests, pageBytes, "each was synced")
	require.Less(t, written/requests, 24_000)
}

func TestOnlyDerivedKeysGoUnsynced(t *testing.T) {
	engine := open(t, t.TempDir())
	for table, unsynced := range map[store.Table]bool{store.TableSessions: true, store.TablePacks: false, store.TableErased: false} {
		batch := store.Batch{Unsynced: true}
		batch.Put(storetest.Key(table, 1), nil)
		require.NoError(t, engine.Write(t.Context(), &batch))
		require.Equal(t, unsynced, engine.journal.needsSyncing, "table %c", table)
	}
}

// A power cut may keep any of the pages that were not synced, of the journal and of the spare alike.
func TestAPowerCutLosesOnlyTheLastUnsyncedWrites(t *testing.T) {
	engine := open(t, t.TempDir())
	key := store.Entry{Key: storetest.Key(store.TableAuth, 1), Value: []byte("a key")}
	spareEnd := engine.spare.extent().end
	storetest.Write(t, engine, key)
	states, ends := [][]store.Entry{{key}}, []int64{engine.journal.end}
	for turn := range 5 {
		summarise(t, engine, turn)
		states, ends = append(states, storetest.Scan(t, engine, store.Range{})), append(ends, engine.journal.end)
	}
	for kept := range 5 {
		dir := t.TempDir()
		badgertest.Copy(t, engine.dir, dir)
		journal, err := os.OpenFile(journalPath(dir, engine.journal.number), os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = journal.WriteAt(make([]byte, 100), ends[kept]+200)
		require.NoError(t, err)
		require.NoError(t, journal.Close())
		require.NoError(t, os.Truncate(filepath.Join(dir, spareFile), spareEnd+int64(kept)))

		requireSound(t, dir)
		recovered := open(t, dir)
		storetest.RequireSame(t, states[kept], storetest.Scan(t, recovered, store.Range{}))
		require.NoError(t, recovered.Close())
		requireSound(t, dir)
	}
}

func TestTheJournalStaysSmallBesideAnIdleTree(t *testing.T) {
	engine := open(t, t.TempDir())
	pack := store.Entry{Key: storetest.Key(store.TablePacks, 1), Value: []byte("the one pack")}
	storetest.Write(t, engine, pack)
	large := bytes.Repeat([]byte("text"), recentBytes/4)
	for turns := 0; exists(journalPath(engine.dir, 1)); turns++ {
		require.Less(t, turns, 4*keptBytes/recentBytes)
		storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TableSessions, 1), Value: large})
	}
	require.NotEmpty(t, engine.packs.db.Tables(), "the pack is in a sorted file")

	require.NoError(t, engine.checkpointNow())
	storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TablePacks, 2), Value: large})
	require.NoError(t, engine.checkpointNow())
	require.Eventually(t, func() bool { // a flush may be under way
		assert.NoError(t, engine.rest())
		size, err := allocatedBytes(filepath.Join(engine.dir, journalFolder))
		return assert.NoError(t, err) && size < 1<<20
	}, time.Minute, 10*time.Millisecond)
}
