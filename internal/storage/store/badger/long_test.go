package badger

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

func longPack(number int) store.Entry {
	return store.Entry{Key: storetest.Key(store.TablePacks, number), Value: storetest.Noise(byte(number), longBytes)}
}

func filesOfLongPacks(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, longFolder, "*", "*")) // the pattern is sound
	return files
}

func awaitLongFiles(t *testing.T, dir string, count int) {
	t.Helper()
	require.Eventually(t, func() bool { return len(filesOfLongPacks(dir)) == count }, time.Minute, 5*time.Millisecond)
}

func TestALongPackIsWrittenOnce(t *testing.T) {
	engine := open(t, t.TempDir())
	empty := diskBytes(t, engine)
	for i := range 20 {
		storetest.Write(t, engine, longPack(i))
	}
	require.Less(t, diskBytes(t, engine)-empty, int64(22*longBytes))
	require.Len(t, filesOfLongPacks(engine.dir), 20)
}

func TestADroppedLongPackGoesAfterTheScanThatSeesIt(t *testing.T) {
	engine := open(t, t.TempDir())
	packs := []store.Entry{longPack(1), longPack(2), longPack(3)}
	storetest.Write(t, engine, packs...)
	seen := 0
	require.NoError(t, engine.Scan(t.Context(), store.Range{}, func(_, value []byte) error {
		if seen == 0 {
			require.NoError(t, engine.Drop(t.Context(), packs[1].Key[:volumeBytes]))
			time.Sleep(50 * time.Millisecond) // for a sweep that would not wait
		}
		require.Equal(t, packs[seen].Value, value)
		seen++
		return nil
	}))
	require.Equal(t, len(packs), seen)
	awaitLongFiles(t, engine.dir, 2)
}

func TestAFileWithoutACommitIsRemoved(t *testing.T) {
	engine, pack := open(t, t.TempDir()), longPack(1)
	storetest.Write(t, engine, pack)
	var refused store.Batch
	refused.Swap(pack.Key, nil, longPack(2).Value)
	require.ErrorIs(t, engine.Write(t.Context(), &refused), store.ErrConflict)
	awaitLongFiles(t, engine.dir, 1)

	require.NoError(t, engine.Close())
	for _, key := range [][]byte{pack.Key, longPack(2).Key} { // as a kill before the commit leaves them
		_, err := writeLong(engine.dir, key, secret)
		require.NoError(t, err)
	}
	engine = open(t, engine.dir)
	awaitLongFiles(t, engine.dir, 1)
	storetest.RequireSame(t, []store.Entry{pack}, storetest.Scan(t, engine, store.Range{}))
}

func TestAValueThatLooksLikeAReferenceComesBack(t *testing.T) {
	engine := open(t, t.TempDir())
	entry := store.Entry{Key: longPack(1).Key, Value: make([]byte, referenceBytes)}
	copy(entry.Value, referenceMark)
	storetest.Write(t, engine, entry)
	require.Equal(t, entry.Value, storetest.Get(t, engine, entry.Key))
}

func TestAStartIsRefusedWithoutALongPacksFile(t *testing.T) {
	engine := open(t, t.TempDir())
	storetest.Write(t, engine, longPack(1), longPack(2))
	require.NoError(t, engine.Close())
	lost := filesOfLongPacks(engine.dir)[0]
	require.NoError(t, os.Remove(lost))
	_, err := Open(engine.dir, Options{})
	require.ErrorContains(t, err, lost+" is missing")
}
