package badger

import (
	"bytes"
	"encoding/gob"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

// killedFormat1 returns a folder as format 1 left it at a kill, with keys in its sorted files, in Badger's logs
// and in a journal, and what it holds.
func killedFormat1(t *testing.T) (dir string, entries []store.Entry) {
	running, dir := t.TempDir(), t.TempDir()
	held := map[string][]byte{}
	set := func(table store.Table, n int, value []byte) store.Entry {
		held[string(storetest.Key(table, n))] = value
		return store.Entry{Key: storetest.Key(table, n), Value: value}
	}
	for round := range 2 {
		e := &Engine{}
		var err error
		e.index, err = openIndex(running, zap.NewNop())
		require.NoError(t, err)
		e.packs, err = openPacks(running, zap.NewNop())
		require.NoError(t, err)
		for _, table := range []store.Table{store.TableAuth, store.TablePacks, store.TableSessions} {
			for _, change := range []store.Entry{set(table, round, []byte("old")), set(table, 10+round, storetest.Noise(1, 500)), set(table, 5*(1-round), nil)} {
				if table == store.TableSessions { // as an upgrade writes
					require.NoError(t, e.apply(run{&change}))
				} else {
					commitAsFormat1(t, e, change)
				}
			}
		}
		if round == 1 {
			badgertest.Copy(t, running, dir)
		}
		require.NoError(t, e.index.db.Close())
		require.NoError(t, e.packs.db.Close())
	}

	// The types of the released program, whose names gob also stores.
	type mutation struct {
		Key, Value       []byte
		Kind             byte
		Delete, Replaces bool
	}
	long := set(store.TableSessions, 20, storetest.Noise(2, partBytes+10))
	var journal bytes.Buffer
	encoder := gob.NewEncoder(&journal)
	require.NoError(t, encoder.Encode([]mutation{
		{Key: indexLayout.partKey(long.Key, 0), Value: long.Value[:partBytes], Kind: kindPart},
		{Key: indexLayout.partKey(long.Key, 1), Value: long.Value[partBytes:], Kind: kindPart},
		{Key: long.Key, Value: []byte{0, 2}, Kind: kindSplit, Replaces: true},
		{Key: set(store.TableAuth, 1, nil).Key, Delete: true},
	}))
	require.NoError(t, encoder.Encode([]mutation{{Key: set(store.TablePacks, 20, []byte{}).Key}}))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "index.journal"), journal.Bytes(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, formatFile), []byte("1\n"), 0o600))
	for _, key := range slices.Sorted(maps.Keys(held)) {
		if held[key] != nil {
			entries = append(entries, store.Entry{Key: []byte(key), Value: held[key]})
		}
	}
	return dir, entries
}

func commitAsFormat1(t *testing.T, e *Engine, change store.Entry) {
	to := e.index
	if isPack(change.Key) {
		to = e.packs
	}
	txn := to.db.NewTransactionAt(to.written, true)
	if change.Value == nil {
		require.NoError(t, txn.Delete(change.Key))
	} else {
		require.NoError(t, txn.Set(change.Key, change.Value))
	}
	to.written++
	require.NoError(t, txn.CommitAt(to.written, nil))
}

func TestAKilledFormat1FolderOpensWhole(t *testing.T) {
	dir, entries := killedFormat1(t)
	before := badgertest.Contents(t, dir)
	reader, err := OpenReadOnly(dir)
	require.NoError(t, err)
	require.NoError(t, reader.Check(t.Context()))
	storetest.RequireSame(t, entries, storetest.Scan(t, reader, store.Range{}))
	require.NoError(t, reader.Close())
	require.True(t, maps.EqualFunc(before, badgertest.Contents(t, dir), bytes.Equal))

	engine := open(t, dir)
	format, err := readFormat(dir)
	require.NoError(t, err)
	require.Greater(t, format, 1, "before the first write")
	killed := t.TempDir()
	badgertest.Copy(t, dir, killed)
	requireSound(t, killed)
	for _, engine := range []*Engine{engine, open(t, killed)} {
		storetest.RequireSame(t, entries, storetest.Scan(t, engine, store.Range{}))
	}
}

func TestAFormat1FolderSurvivesItsManifest(t *testing.T) {
	sound, entries := killedFormat1(t)
	for _, harm := range badgertest.Harms(t, sound, 1) {
		if filepath.Base(harm.Path) != "MANIFEST" && harm.Path != formatFile {
			continue
		}
		t.Run(harm.Name, func(t *testing.T) {
			dir := t.TempDir()
			badgertest.Copy(t, sound, dir)
			harm.Do(t, dir)
			_, err := Repair(t.Context(), dir, nil, func(_, _ int64) {})
			require.NoError(t, err)
			storetest.RequireSame(t, entries, storetest.Scan(t, open(t, dir), store.Range{}))
		})
	}
}
