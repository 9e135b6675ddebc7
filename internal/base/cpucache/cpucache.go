// Package cpucache spares the processor some of its waiting for memory.
package cpucache

import (
	"runtime"
	"unsafe"
)

// MakeTable is make, for a table that is read at random. It asks the kernel for huge pages: in small ones, nearly
// every look-up would also miss the cache of page addresses.
func MakeTable[T any](length int) []T {
	const hugePage = 2 << 20
	table := make([]T, length)
	if size := length * int(unsafe.Sizeof(*new(T))); size >= hugePage {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), size))
	}
	return table
}

// Fetcher reads values ahead of their use. In a tight loop the processor waits for many at once, where the real work would
// wait for each in turn.
type Fetcher struct{ sum byte }

// Done must follow the reads, or the compiler leaves them out.
func (f *Fetcher) Done() { runtime.KeepAlive(f.sum) }

const lineBytes = 64

// Text fetches a string's bytes.
func (f *Fetcher) Text(text string) {
	for i := 0; i < len(text); i += lineBytes {
		f.sum += text[i]
	}
}

// Fetch fetches what a pointer points to, unless it is nil.
func Fetch[T any](f *Fetcher, value *T) {
	if value != nil {
		f.Text(unsafe.String((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value)))
	}
}
