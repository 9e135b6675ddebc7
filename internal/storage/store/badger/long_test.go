package badger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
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
			time.Sleep(50 * time.Millisecond) // for a removal that would not wait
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
		require.NoError(t, engine.long.write(key, newReference(secret), secret))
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

func TestAReadFailsOnceALongPacksFileIsLost(t *testing.T) {
	engine, pack := open(t, t.TempDir()), longPack(1)
	storetest.Write(t, engine, pack)
	require.NoError(t, os.Remove(filesOfLongPacks(engine.dir)[0]))
	require.ErrorIs(t, engine.Scan(t.Context(), store.Range{}, func(_, _ []byte) error { return nil }), store.ErrDamaged)
	require.NoError(t, engine.Drop(t.Context(), pack.Key[:volumeBytes]))
	require.Nil(t, storetest.Get(t, engine, pack.Key))
}

func TestABruisedBlockOfReferencesCostsNoLongPack(t *testing.T) {
	// The keys of a block share the start of its first.
	bruise := func(dir string, first []byte) {
		for path, content := range badgertest.Contents(t, filepath.Join(dir, packsLayout.name)) {
			if at := bytes.Index(content, first); filepath.Ext(path) == ".sst" {
				file, err := os.OpenFile(path, os.O_WRONLY, 0)
				require.NoError(t, err)
				_, err = file.WriteAt([]byte{content[at+3] ^ 16}, int64(at+3))
				require.NoError(t, errors.Join(err, file.Close()))
			}
		}
	}
	for _, whileOpen := range []bool{false, true} {
		engine, packs := open(t, t.TempDir()), []store.Entry{longPack(1), longPack(2), longPack(3), {Key: longPack(4).Key, Value: []byte{}}}
		storetest.Write(t, engine, packs...)
		require.NoError(t, engine.Close())
		if whileOpen {
			engine = open(t, engine.dir)
			bruise(engine.dir, packs[0].Key)
			require.ErrorIs(t, engine.Drop(t.Context(), packs[1].Key[:volumeBytes]), store.ErrDamaged)
			require.NoError(t, engine.Close())
		} else {
			bruise(engine.dir, packs[0].Key)
		}
		_, err := Open(engine.dir, Options{})
		require.ErrorIs(t, err, store.ErrDamaged)

		salvage, err := Repair(t.Context(), engine.dir, nil, func(_, _ int64) {})
		require.NoError(t, err)
		require.Zero(t, salvage.LostPacks)
		storetest.RequireSame(t, packs, storetest.Scan(t, open(t, engine.dir), store.Range{}))
	}
}

func TestAFolderWithoutLongPacksIsStampedAnew(t *testing.T) {
	engine, pack := open(t, t.TempDir()), store.Entry{Key: longPack(1).Key, Value: []byte("short")}
	storetest.Write(t, engine, pack)
	require.NoError(t, engine.Close())
	require.NoError(t, os.Remove(filepath.Join(engine.dir, longFolder)))
	require.NoError(t, os.WriteFile(filepath.Join(engine.dir, formatFile), []byte("2\n"), 0o600))
	require.Equal(t, pack.Value, storetest.Get(t, open(t, engine.dir), pack.Key))
	format, err := readFormat(engine.dir)
	require.NoError(t, err)
	require.Equal(t, 3, format)
}

func TestNoLongPackIsRemovedForWantOfOtherFiles(t *testing.T) {
	for name, harm := range map[string]func(dir string) error{
		"format 1 and no journal": func(dir string) error {
			return errors.Join(os.WriteFile(filepath.Join(dir, formatFile), []byte("1\n"), 0o600), os.RemoveAll(filepath.Join(dir, journalFolder)))
		},
		"an unfinished stamp": func(dir string) error {
			return os.Rename(filepath.Join(dir, formatFile), filepath.Join(dir, formatFile+unfinishedSuffix))
		},
	} {
		engine, pack := open(t, t.TempDir()), longPack(1)
		storetest.Write(t, engine, pack)
		require.NoError(t, errors.Join(engine.Close(), harm(engine.dir)))
		_, err := Open(engine.dir, Options{})
		require.ErrorIs(t, err, store.ErrDamaged, name)
		_, err = Repair(t.Context(), engine.dir, nil, func(_, _ int64) {})
		require.NoError(t, err, name)
		require.Equal(t, pack.Value, storetest.Get(t, open(t, engine.dir), pack.Key), name)
	}
}

func TestALostLongPackIsCountedWithoutTheSpare(t *testing.T) {
	engine := open(t, t.TempDir())
	storetest.Write(t, engine, longPack(1), longPack(2))
	require.NoError(t, errors.Join(engine.Close(), os.Remove(filepath.Join(engine.dir, spareFile)), os.Remove(filesOfLongPacks(engine.dir)[0])))
	salvage, err := Repair(t.Context(), engine.dir, nil, func(_, _ int64) {})
	require.NoError(t, err)
	require.Equal(t, 1, salvage.LostPacks)
	storetest.RequireSame(t, []store.Entry{longPack(2)}, storetest.Scan(t, open(t, engine.dir), store.Range{}))
}

func TestALinkForTheLongFolderIsRefused(t *testing.T) {
	engine := open(t, t.TempDir())
	long := filepath.Join(engine.dir, longFolder)
	require.NoError(t, errors.Join(engine.Close(), os.Remove(long), os.Symlink(t.TempDir(), long)))
	_, err := Open(engine.dir, Options{})
	require.ErrorContains(t, err, "link the whole data folder")
}
