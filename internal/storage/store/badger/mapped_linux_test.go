package badger

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

func TestSortedFilesLeaveResidentMemoryAndStayReadable(t *testing.T) {
	engine, pack := open(t, t.TempDir()), make([]byte, 512<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pack)
	key := storetest.Key(store.TablePacks, 1)
	storetest.Write(t, engine, store.Entry{Key: key, Value: pack})
	require.NoError(t, engine.Reclaim(t.Context()))
	residentKB := func() (total int) {
		maps, err := os.ReadFile("/proc/self/smaps")
		require.NoError(t, err)
		files := regexp.MustCompile(regexp.QuoteMeta(engine.packs.dir)+`/\d+\.sst\n(?s:.*?)\nRss: +(\d+)`).FindAllSubmatch(maps, -1)
		require.NotEmpty(t, files)
		for _, file := range files {
			size, _ := strconv.Atoi(string(file[1]))
			total += size
		}
		return total
	}
	self, err := procfs.Self()
	require.NoError(t, err)
	for range 2 {
		stored, err := store.GetOne(t.Context(), engine, key)
		require.NoError(t, err)
		require.Equal(t, pack, stored)
		require.NoError(t, engine.packs.unmap(self))
		require.Zero(t, residentKB())
	}
}
