package catalog

import (
	"encoding/binary"
	"errors"

	"github.com/lenscol/lenscol/internal/otlp"
)

// ErrDamaged reports a value that cannot be read.
var ErrDamaged = errors.New("the catalog is damaged: run lenscol reindex")

type writer []byte

func (w *writer) int(values ...int64) {
	for _, value := range values {
		*w = binary.AppendVarint(*w, value)
	}
}

func (w *writer) count(values ...int) {
	for _, value := range values {
		*w = binary.AppendVarint(*w, int64(value))
	}
}

func (w *writer) text(texts ...string) {
	for _, text := range texts {
		*w = append(binary.AppendUvarint(*w, uint64(len(text))), text...)
	}
}

// flags packs conditions into a number, the first one lowest.
func flags(conditions ...bool) (bits int64) {
	for i, set := range conditions {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}

// reader reads what writer wrote. Past a fault it yields zeros, and close reports it. The texts
// that it returns share one copy of the value.
type reader struct {
	data    []byte
	copied  string
	at      int
	damaged bool
}

func read(value []byte) reader { return reader{data: value, copied: string(value)} }

func (r *reader) skip(size int) {
	if size <= 0 {
		r.at, r.damaged = len(r.data), true
		return
	}
	r.at += size
}

func (r *reader) int() int64 {
	value, size := binary.Varint(r.data[r.at:])
	r.skip(size)
	return value
}

func (r *reader) count() int { return int(r.int()) }

func (r *reader) take(size uint64) string {
	if size > uint64(len(r.data)-r.at) {
		r.skip(0)
		return ""
	}
	r.at += int(size)
	return r.copied[r.at-int(size) : r.at]
}

func (r *reader) text() string {
	length, size := binary.Uvarint(r.data[r.at:])
	r.skip(size)
	return r.take(length)
}

func (r *reader) id() (id otlp.TraceID) {
	copy(id[:], r.take(uint64(len(id))))
	return id
}

func (r *reader) close() error {
	if r.damaged || r.at != len(r.data) {
		return ErrDamaged
	}
	return nil
}

// list reads a count and returns that many items to fill, or nil for none.
func list[T any](r *reader) []T {
	count := r.count()
	if count < 0 || count > len(r.data)-r.at {
		r.skip(0)
		return nil
	}
	if count == 0 {
		return nil
	}
	return make([]T, count)
}
