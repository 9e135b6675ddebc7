package badger

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

var damageSeeds = flag.Int("damage-seeds", 1, "how many stores the damage test makes")

// damageable returns a folder that was closed, a copy from just before that, as a kill leaves it, and what they hold.
func damageable(t *testing.T, seed uint64) (closed, killed string, entries []store.Entry) {
	closed, killed = t.TempDir(), t.TempDir()
	random := rand.New(rand.NewPCG(seed, 1))
	tables := []store.Table{store.TablePacks, store.TableAuth, store.TableErased, store.TableSessions}
	write := func(engine *Engine) {
		for range 60 {
			change := store.Entry{Key: storetest.Key(tables[random.IntN(len(tables))], random.IntN(20))}
			if random.IntN(3) > 0 {
				size := 300
				if isPack(change.Key) && random.IntN(6) == 0 {
					size = longBytes
				}
				change.Value = fmt.Appendf(storetest.Noise(byte(random.Int()), size), "%020d", random.Int64())
			}
			storetest.Write(t, engine, change)
		}
	}
	// Values, overwrites and deletions go into each level and kind of file, so that losing one uncovers older ones.
	engine := open(t, closed)
	write(engine)
	require.NoError(t, engine.Reclaim(t.Context()))
	write(engine)
	require.NoError(t, engine.Close())
	engine = open(t, closed)
	write(engine)
	require.NoError(t, engine.checkpointNow())
	write(engine)
	badgertest.Copy(t, closed, killed)
	entries = storetest.Scan(t, engine, store.Range{})
	require.NoError(t, engine.Close())
	return closed, killed, entries
}

func TestReadOnlyAgreesWithTheEngine(t *testing.T) {
	_, killed, entries := damageable(t, 1)
	reader, err := OpenReadOnly(killed)
	require.NoError(t, err)
	defer func() { require.NoError(t, reader.Close()) }()
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		from := random.IntN(len(entries) - 1)
		to := from + random.IntN(len(entries)-from)
		r, want := store.Range{From: entries[from].Key, To: entries[to].Key, Reverse: random.IntN(2) == 0}, slices.Clone(entries[from:to])
		if r.Reverse {
			slices.Reverse(want)
		}
		storetest.RequireSame(t, want, storetest.Scan(t, reader, r))
		require.Equal(t, entries[from].Value, storetest.Get(t, reader, r.From))
		require.Nil(t, storetest.Get(t, reader, r.From[:len(r.From)-1]))
	}
	require.ErrorIs(t, reader.Write(t.Context(), &store.Batch{Changes: entries}), store.ErrReadOnly)
}

func TestAnyOneFileCostsOnlyItsPacks(t *testing.T) {
	for seed := range uint64(*damageSeeds) {
		closed, killed, entries := damageable(t, seed)
		for name, sound := range map[string]string{"closed": closed, "killed": killed} {
			for _, harm := range badgertest.Harms(t, sound, seed) {
				t.Run(fmt.Sprint(seed, "/", name, "/", harm.Name), func(t *testing.T) {
					dir := t.TempDir()
					badgertest.Copy(t, sound, dir)
					held := badgertest.Contents(t, filepath.Join(dir, harm.Path))
					harm.Do(t, dir)
					checkRepair(t, dir, harm, entries, func(pack []byte) bool {
						return slices.ContainsFunc(slices.Collect(maps.Values(held)), func(file []byte) bool { return bytes.Contains(file, pack) })
					})
				})
			}
		}
	}
}

// checkRepair requires that damage is named or costs nothing, and that a repair loses only packs that the file held.
func checkRepair(t *testing.T, dir string, harm badgertest.Harm, entries []store.Entry, held func(pack []byte) bool) {
	before := badgertest.Contents(t, dir)
	reader, err := OpenReadOnly(dir)
	require.NoError(t, err)
	found := reader.Check(t.Context())
	require.NoError(t, reader.Close())
	require.True(t, maps.EqualFunc(before, badgertest.Contents(t, dir), bytes.Equal), "reading changed the folder")
	if found == nil {
		storetest.RequireSame(t, entries, storetest.Scan(t, open(t, dir), store.Range{}))
		return
	}
	require.ErrorContains(t, found, harm.Named(dir))
	if len(reader.survey.damage) > 0 {
		_, err = Open(dir, Options{})
		require.ErrorIs(t, err, store.ErrDamaged)
		require.True(t, maps.EqualFunc(before, badgertest.Contents(t, dir), bytes.Equal), "a refused start changed the folder")
	}

	salvage, err := Repair(t.Context(), dir, nil, func(_, _ int64) {})
	require.NoError(t, err)
	require.False(t, salvage.Unchecked)
	engine := open(t, dir)
	left := storetest.Scan(t, engine, store.Range{})
	var want []store.Entry
	lost := 0
	for _, entry := range entries {
		value := storetest.Get(t, engine, entry.Key)
		switch {
		case store.Table(entry.Key[0]).Derived():
		case !isPack(entry.Key) || !held(entry.Value):
			want = append(want, entry)
		case value == nil:
			lost++
		default: // whole, or with the one flipped bit
			require.LessOrEqual(t, differingBytes(entry.Value, value), 1)
			want = append(want, store.Entry{Key: entry.Key, Value: value})
		}
	}
	storetest.RequireSame(t, want, left)
	require.Equal(t, lost, salvage.LostPacks)
	require.NoError(t, engine.Close())
	requireSound(t, dir)
}

func differingBytes(a, b []byte) int {
	count := max(len(a), len(b))
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			count--
		}
	}
	return count
}

func requireSound(t *testing.T, dir string) {
	t.Helper()
	reader, err := OpenReadOnly(dir)
	require.NoError(t, err)
	require.NoError(t, reader.Check(t.Context()))
	require.NoError(t, reader.Close())
}

// packsInOneFile returns a closed folder whose packs fill several blocks of one sorted file.
func packsInOneFile(t *testing.T) (dir, file string, packs []store.Entry) {
	dir = t.TempDir()
	engine := open(t, dir)
	for i := range 50 {
		packs = append(packs, store.Entry{Key: storetest.Key(store.TablePacks, i), Value: storetest.Noise(byte(i), 80_000)})
	}
	storetest.Write(t, engine, packs...)
	require.NoError(t, engine.Close())
	return dir, filepath.Join(dir, "packs", "000001.sst"), packs
}

// The last pack is a case of its own, because opening a file reads its last block.
func TestAFlippedBitInAPackStopsNothing(t *testing.T) {
	for _, victim := range []int{10, 49} {
		dir, file, packs := packsInOneFile(t)
		content := badgertest.Contents(t, file)[file]
		content[bytes.Index(content, packs[victim].Value)+100] ^= 1
		require.NoError(t, os.WriteFile(file, content, 0o600))
		packs[victim].Value[100] ^= 1

		engine := open(t, dir)
		storetest.Write(t, engine, store.Entry{Key: packs[0].Key})
		require.NoError(t, engine.Reclaim(t.Context())) // copies the pack, under a new checksum
		storetest.RequireSame(t, packs[1:], storetest.Scan(t, engine, store.Range{}))
		require.NoError(t, engine.Close())

		reader, err := OpenReadOnly(dir)
		require.NoError(t, err)
		require.ErrorContains(t, reader.Check(t.Context()), "in 1 packs or records")
		require.NoError(t, reader.Close())
	}
}

func TestAFileCutShortKeepsThePacksBeforeTheCut(t *testing.T) {
	dir, file, packs := packsInOneFile(t)
	require.NoError(t, os.Truncate(file, 2_400_000))
	salvage, err := Repair(t.Context(), dir, nil, func(_, _ int64) {})
	require.NoError(t, err)
	require.Equal(t, 24, salvage.LostPacks, "two blocks of 13 packs are whole")
	storetest.RequireSame(t, packs[:26], storetest.Scan(t, open(t, dir), store.Range{}))
}

func TestARepairThatWasCutShortIsFinished(t *testing.T) {
	for moved := range storeParts() {
		dir, _, packs := packsInOneFile(t)
		packs = append(packs, longPack(len(packs)))
		engine := open(t, dir)
		storetest.Write(t, engine, packs[len(packs)-1])
		require.NoError(t, engine.Close())
		repaired := filepath.Join(t.TempDir(), repairedFolder)
		badgertest.Copy(t, dir, repaired)
		require.NoError(t, os.Rename(repaired, filepath.Join(dir, repairedFolder)))
		for i, name := range storeParts()[:moved+1] {
			require.NoError(t, os.RemoveAll(filepath.Join(dir, name)))
			if i < moved {
				require.NoError(t, os.Rename(filepath.Join(dir, repairedFolder, name), filepath.Join(dir, name)))
			}
		}
		_, err := Open(dir, Options{})
		require.ErrorContains(t, err, "run lenscol repair again")
		_, err = Repair(t.Context(), dir, nil, func(_, _ int64) {})
		require.NoError(t, err)
		storetest.RequireSame(t, packs, storetest.Scan(t, open(t, dir), store.Range{}))
	}
}

func TestDamageWhileOpenIsNotCompactedAway(t *testing.T) {
	engine := open(t, t.TempDir())
	storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TableAuth, 1), Value: storetest.Noise(1, 1000)})
	require.NoError(t, engine.Reclaim(t.Context()))
	files, err := filepath.Glob(filepath.Join(engine.index.dir, "*.sst"))
	require.NoError(t, err)
	file, err := os.OpenFile(files[0], os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("rot"), 500)
	require.NoError(t, err)
	require.NoError(t, file.Close())

	require.ErrorContains(t, engine.Reclaim(t.Context()), files[0])
	_, err = engine.Status(t.Context())
	require.ErrorIs(t, err, store.ErrDamaged)
}
