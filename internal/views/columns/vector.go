package columns

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/base/packed"
)

// vector holds numbers in the narrowest type that fits them all. If all are zero it holds nothing.
type vector struct {
	u8  []uint8
	u16 []uint16
	u32 []uint32
	u64 []uint64
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func vectorOf[T unsigned](values []T) (v vector) {
	var all T
	for _, value := range values {
		all |= value
	}
	switch width := bits.Len64(uint64(all)); {
	case width == 0:
	case width <= 8:
		v.u8 = convert[uint8](values)
	case width <= 16:
		v.u16 = convert[uint16](values)
	case width <= 32:
		v.u32 = convert[uint32](values)
	default:
		v.u64 = convert[uint64](values)
	}
	return v
}

func convert[To, From unsigned](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

func (v *vector) at(i uint32) uint64 {
	switch {
	case v.u8 != nil:
		return uint64(v.u8[i])
	case v.u16 != nil:
		return uint64(v.u16[i])
	case v.u32 != nil:
		return uint64(v.u32[i])
	case v.u64 != nil:
		return v.u64[i]
	}
	return 0
}

func (v *vector) size() int { return len(v.u8) + 2*len(v.u16) + 4*len(v.u32) + 8*len(v.u64) }

// appendVector stores numbers as int(2*width + rising) int(base) and a chunk for each byte of the width, lowest first,
// that holds that byte of every number. Those are what the numbers exceed the base by or, if they rise, the one before.
func appendVector(to []byte, values []uint64) []byte {
	if len(values) == 0 {
		return to
	}
	base, rising := slices.Min(values), slices.IsSorted(values)
	rest, previous, all := make([]uint64, len(values)), base, uint64(0)
	for i, value := range values {
		rest[i] = value - previous
		if all |= rest[i]; rising {
			previous = value
		}
	}
	width := (bits.Len64(all) + 7) / 8
	to = binary.AppendUvarint(appendCounts(to, 2*width+one(rising)), base)
	plane := make([]byte, len(values))
	for shift := 0; shift < 8*width; shift += 8 {
		for i, value := range rest {
			plane[i] = byte(value >> (shift & 63))
		}
		to = appendChunk(to, plane)
	}
	return to
}

func readVector(r *packed.Reader, count int) []uint64 {
	if count == 0 {
		return nil
	}
	form, base := r.Count(), r.Uvarint()
	if form/2 > 8 {
		r.Fail()
	}
	values := make([]uint64, count)
	for shift := 0; shift < 8*(form/2) && !r.Failed(); shift += 8 {
		for i, part := range readChunk(r, count) {
			values[i] |= uint64(part) << (shift & 63)
		}
	}
	for i := range values {
		if values[i] += base; form%2 == 1 {
			base = values[i]
		}
	}
	return values
}

var (
	// Neither can fail with these options.
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<18))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
)

// leastCompressed is the size below which compression saves too little.
const leastCompressed = 256

// appendChunk stores bytes of a known length as a text: in zstd, if that is shorter.
func appendChunk(to, data []byte) []byte {
	if len(data) >= leastCompressed {
		if compressed := encoder.EncodeAll(data, make([]byte, 0, len(data))); len(compressed) < len(data) {
			data = compressed
		}
	}
	return append(appendCounts(to, len(data)), data...)
}

func readChunk(r *packed.Reader, size int) []byte {
	stored := r.Bytes(r.Count())
	if len(stored) == size {
		return stored
	}
	data, err := decoder.DecodeAll(stored, make([]byte, 0, size))
	if err != nil || len(data) != size {
		r.Fail()
		return nil
	}
	return data
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
