// Package packed reads values that were appended to a byte slice with encoding/binary.
package packed

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Reader consumes a slice. Once it runs short it is empty, gives zeros, and reports Failed.
type Reader struct {
	data   []byte
	at     int
	failed bool
}

// NewReader reads from the start of data.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Len is the number of bytes left.
func (r *Reader) Len() int { return len(r.data) - r.at }

// More reports that bytes are left.
func (r *Reader) More() bool { return r.at < len(r.data) }

// Failed reports that a read ran short, or that Fail was called.
func (r *Reader) Failed() bool { return r.failed }

// Fail gives up on data that makes no sense.
func (r *Reader) Fail() { r.at, r.failed = len(r.data), true }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	if r.at < len(r.data) && r.data[r.at] < 0x80 {
		r.at++
		return uint64(r.data[r.at-1])
	}
	value, size := protowire.ConsumeVarint(r.data[r.at:]) // unrolled, unlike binary.Uvarint
	if size < 0 {
		r.Fail()
		return 0
	}
	r.at += size
	return value
}

// Varint reads a zigzag varint.
func (r *Reader) Varint() int64 { return protowire.DecodeZigZag(r.Uvarint()) }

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
	if size < 0 || size > r.Len() {
		r.Fail()
		return nil
	}
	r.at += size
	return r.data[r.at-size : r.at : r.at]
}
