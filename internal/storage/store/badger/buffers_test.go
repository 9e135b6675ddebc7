package badger

import (
	"testing"

	"github.com/dgraph-io/ristretto/v2/z"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

func TestACheckpointFreesBadgersIdleBuffers(t *testing.T) {
	engine := open(t, t.TempDir())
	var refs []uint64
	for range 2 * pooledBuffers {
		buffer := z.NewAllocator(0, "")
		refs = append(refs, buffer.Ref)
		engine.packs.buffers().Return(buffer)
	}
	storetest.Write(t, engine, store.Entry{Key: storetest.Key(store.TablePacks, 1), Value: []byte{1}})
	require.NoError(t, engine.checkpointNow())
	for _, ref := range refs[1:] {
		require.Nil(t, z.AllocatorFrom(ref))
	}
}
