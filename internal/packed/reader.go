// Package packed reads values that were appended to a byte slice with encoding/binary.
package packed

import (
	"encoding/binary"
	"math"
)

// Reader consumes a slice. Once it runs short it is empty, gives zeros, and reports Failed.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from the start of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Len is the number of bytes left.
func (r *Reader) Len() int { return len(r.rest) }

// More reports that bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Failed reports that a read ran short, or that Fail was called.
func (r *Reader) Failed() bool { return r.failed }

// Fail gives up on data that makes no sense.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

// Varint reads a zigzag varint.
func (r *Reader) Varint() int64 {
	folded := r.Uvarint()
	return int64(folded>>1) ^ -int64(folded&1)
}

// Count reads an unsigned varint as a size or an index.
func (r *Reader) Count() int { return int(r.Uvarint() & math.MaxInt32) }

// Uint64 reads 8 big-endian bytes.
func (r *Reader) Uint64() uint64 {
	var number [8]byte
	copy(number[:], r.Bytes(len(number)))
	return binary.BigEndian.Uint64(number[:])
}

// Bytes returns the next bytes without copying them.
func (r *Reader) Bytes(size int) []byte {
	if size < 0 || size > len(r.rest) {
		r.Fail()
		return nil
	}
	data := r.rest[:size:size]
	r.rest = r.rest[size:]
	return data
}
