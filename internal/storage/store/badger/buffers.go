package badger

import (
	"reflect"

	"github.com/dgraph-io/ristretto/v2/z"
)

// pooledBuffers is how many buffers for building files a Badger database keeps.
const pooledBuffers = 8

// buffers returns Badger's pool of them, which no option reaches.
func (t *tree) buffers() *z.AllocatorPool {
	return (*z.AllocatorPool)(reflect.ValueOf(t.db).Elem().FieldByName("allocPool").UnsafePointer())
}

// trimBuffers frees all that are idle but one. A compaction fills the pool, and flushes then grow each
// buffer in turn to three times a memtable. Badger itself frees none until writes pause.
func (t *tree) trimBuffers() {
	pool := t.buffers()
	kept := pool.Get(0, "")
	for range pooledBuffers - 1 {
		pool.Get(0, "").Release()
	}
	pool.Return(kept)
}
