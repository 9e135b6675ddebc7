package catalog

import (
	"encoding/binary"
	"fmt"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

var errDamaged = fmt.Errorf("%w: the catalog", store.ErrDamaged)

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
	packed.Reader
	copied string
}

func read(value []byte) reader { return reader{packed.NewReader(value), string(value)} }

func (r *reader) int() int64 { return r.Varint() }

func (r *reader) count() int { return int(r.Varint()) }

func (r *reader) text() string {
	size := len(r.Bytes(r.Count()))
	end := len(r.copied) - r.Len()
	return r.copied[end-size : end]
}

func (r *reader) id() (id otlp.TraceID) {
	copy(id[:], r.Bytes(len(id)))
	return id
}

func (r *reader) close() error {
	if r.Failed() || r.More() {
		return errDamaged
	}
	return nil
}

// list reads a count and returns that many items to fill, or nil for none.
func list[T any](r *reader) []T {
	count := r.count()
	if count < 0 || count > r.Len() {
		r.Fail()
	}
	if count == 0 || r.Failed() {
		return nil
	}
	return make([]T, count)
}
