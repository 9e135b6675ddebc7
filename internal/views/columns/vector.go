package columns

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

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

// widened returns count of the numbers, from one on, in memory that may be the vector's own.
func (v *vector) widened(from, count int, room *scratch) []uint32 {
	if v.u32 != nil {
		return v.u32[from:][:count]
	}
	wide := room.take(count)
	switch {
	case v.u8 != nil:
		widen(wide, v.u8[from:])
	case v.u16 != nil:
		widen(wide, v.u16[from:])
	default:
		clear(wide)
	}
	return wide
}

func widen[T unsigned](wide []uint32, values []T) {
	for i, value := range values[:len(wide)] {
		wide[i] = uint32(value)
	}
}

func (v *vector) size() int { return len(v.u8) + 2*len(v.u16) + 4*len(v.u32) + 8*len(v.u64) }

// vectorWriter encodes vectors and chunks into out, and uses its memory again.
type vectorWriter struct {
	out, plane, compressed []byte
}

// writeVector stores numbers as int(2*width + rising) int(base) and a chunk for each byte of the width, lowest first,
// that holds that byte of every number. Those are what the numbers exceed the base by or, if they rise, the one before.
func writeVector[T unsigned](w *vectorWriter, values []T) {
	least, most, steps, previous, falls := values[0], values[0], T(0), values[0], 0
	for _, value := range values {
		least, most, steps, falls, previous = min(least, value), max(most, value), steps|(value-previous), falls|one(value < previous), value
	}
	width := (bits.Len64(uint64([...]T{steps, most - least}[falls])) + 7) / 8
	w.out = binary.AppendUvarint(appendCounts(w.out, 2*width+1-falls), uint64(least))
	w.plane = slices.Grow(w.plane[:0], len(values))
	plane := w.plane[:len(values)]
	for shift := 0; shift < 8*width; shift += 8 {
		base := least
		for i, value := range values {
			if plane[i] = byte(uint64(value-base) >> (shift & 63)); falls == 0 {
				base = value
			}
		}
		if isNoise(plane) {
			w.out = appendText(w.out, plane)
		} else {
			w.writeChunk(plane)
		}
	}
}

// isNoise tells from a sample that bytes will not compress, like those of ids and the last digits of times.
func isNoise(data []byte) bool {
	const sample, leastDistinct = 128, 90 // random bytes give 101, give or take 4
	var seen [256]bool
	distinct := 0
	for i := 0; i < sample && len(data) >= sample; i++ {
		value := data[i*len(data)/sample]
		distinct, seen[value] = distinct+one(!seen[value]), true
	}
	return distinct >= leastDistinct
}

// vectorReader decodes vectors, and uses its memory again.
type vectorReader struct {
	packed.Reader
	values []uint64
	plane  []byte
}

var vectorReaders = sync.Pool{New: func() any { return new(vectorReader) }}

// readVector spares the work on numbers that are all zero, as most of a call's are.
func (r *vectorReader) readVector(count int) vector {
	if ahead := r.Reader; ahead.Count() < 2 && ahead.Uvarint() == 0 {
		r.Reader = ahead
		return vector{}
	}
	return vectorOf(r.read(count))
}

func (r *vectorReader) skip() {
	width, _ := r.Count()/2, r.Uvarint()
	for range min(width, 8) {
		r.Bytes(r.Count())
	}
}

// read returns numbers that are valid until its next call.
func (r *vectorReader) read(count int) []uint64 {
	form, base := r.Count(), r.Uvarint()
	if form/2 > 8 {
		r.Fail()
	}
	r.values, r.plane = slices.Grow(r.values[:0], count), slices.Grow(r.plane[:0], count)
	values := r.values[:count]
	clear(values)
	for shift := 0; shift < 8*(form/2) && !r.Failed(); shift += 8 {
		for i, part := range r.readChunk(r.plane[:0:count]) {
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
const leastCompressed = 64

// writeChunk stores bytes of a known length as a text: in zstd, if that is shorter.
func (w *vectorWriter) writeChunk(data []byte) {
	if len(data) >= leastCompressed {
		if w.compressed = encoder.EncodeAll(data, w.compressed[:0]); len(w.compressed) < len(data) {
			data = w.compressed
		}
	}
	w.out = appendText(w.out, data)
}

// readChunk fills an empty slice, whose capacity is the chunk's length.
func (r *vectorReader) readChunk(room []byte) []byte {
	stored := r.Bytes(r.Count())
	if len(stored) == cap(room) {
		return append(room, stored...)
	}
	data, err := decoder.DecodeAll(stored, room)
	if err != nil || len(data) != cap(room) {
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
