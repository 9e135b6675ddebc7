package content

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/base/words"
)

// ErrDamaged reports stored bytes that are not what was written.
var ErrDamaged = errors.New("stored data is damaged")

// Plain is a pack before compression.
type Plain struct {
	Number uint32
	// Shapes holds what records have in common, and Numbers what differs. Apart, they compress better.
	Shapes, Numbers []byte
	Text            *Text
}

// Text is a pack's text section.
type Text struct {
	Bytes  []byte
	breaks []int
}

// Size is the memory that the text takes.
func (t *Text) Size() int { return len(t.Bytes) + 8*len(t.breaks) }

// Words visits the words that start between two offsets.
func (t *Text) Words(from, to int, visit func(words.Word)) {
	const margin = 2 * longestWord
	start, end := max(0, from-margin), min(to, len(t.Bytes)-margin)+margin
	inRange := func(word words.Word) {
		if word.Start, word.End = word.Start+start, word.End+start; word.Start >= from && word.Start < to {
			visit(word)
		}
	}
	next, _ := slices.BinarySearch(t.breaks, start)
	for ; next < len(t.breaks) && t.breaks[next] < end; next++ {
		words.Each(t.Bytes[start:t.breaks[next]], inRange)
		start = t.breaks[next]
	}
	words.Each(t.Bytes[min(start, end):end], inRange)
}

// Effort is how hard a pack is compressed.
type Effort int

// The efforts, for a commit, a repack beside ingest, and a repack that the operator asked for.
const (
	Quick Effort = iota
	Thorough
	Utmost
)

var compressors = [...]func() *zstd.Encoder{
	Quick:    compressor(zstd.SpeedFastest, runtime.GOMAXPROCS(0)),
	Thorough: compressor(zstd.SpeedBetterCompression, 1),
	Utmost:   compressor(zstd.SpeedBestCompression, 2),
}

// The constructors of zstd fail only on bad options, and these are constant.
func compressor(level zstd.EncoderLevel, slots int) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(min(slots, 8)),
			zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return encoder
	})
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<31))
	return decoder
})

// The frames of a stored pack. A header of 4 bytes for each but the last says where it ends.
const (
	frameShapes = iota
	frameNumbers
	frameText
	frameBreaks
	headerBytes = 4 * frameBreaks
)

// Compress returns the pack as it is stored.
func (p Plain) Compress(effort Effort) []byte {
	var breaks []byte
	previous := 0
	for _, at := range p.Text.breaks {
		breaks, previous = binary.AppendUvarint(breaks, uint64(at-previous)), at
	}
	stored := make([]byte, headerBytes, headerBytes+len(p.Numbers)+len(p.Text.Bytes)/3)
	for number, plain := range [...][]byte{frameShapes: p.Shapes, frameNumbers: p.Numbers, frameText: p.Text.Bytes, frameBreaks: breaks} {
		if stored = compressors[effort]().EncodeAll(plain, stored); number != frameBreaks {
			binary.BigEndian.PutUint32(stored[4*number:], uint32(len(stored)))
		}
	}
	return stored
}

// frames decompresses two frames that follow each other.
func frames(stored []byte, first int) (plain [2][]byte, err error) {
	if len(stored) < headerBytes {
		return plain, ErrDamaged
	}
	bounds := []int{headerBytes}
	for end := range slices.Chunk(stored[:headerBytes], 4) {
		bounds = append(bounds, int(binary.BigEndian.Uint32(end)))
	}
	bounds = append(bounds, len(stored))[first:]
	for i := range plain {
		if bounds[i] >= bounds[i+1] || bounds[i+1] > len(stored) {
			return plain, ErrDamaged
		}
		if plain[i], err = decompressor().DecodeAll(stored[bounds[i]:bounds[i+1]], nil); err != nil {
			return plain, ErrDamaged
		}
	}
	return plain, nil
}

// ReadRecords decodes the records of a stored pack.
func ReadRecords(number uint32, stored []byte) (*Records, error) {
	plain, err := frames(stored, frameShapes)
	if err != nil {
		return nil, err
	}
	return Plain{Number: number, Shapes: plain[0], Numbers: plain[1]}.Records()
}

// ReadText decodes the text of a stored pack.
func ReadText(stored []byte) (*Text, error) {
	both, err := frames(stored, frameText)
	if err != nil {
		return nil, err
	}
	plain, breaks := both[0], both[1]
	text := &Text{Bytes: plain}
	for r, at := packed.NewReader(breaks), 0; r.More(); {
		if at += r.Count(); r.Failed() || at > len(plain) {
			return nil, ErrDamaged
		}
		text.breaks = append(text.breaks, at)
	}
	return text, nil
}
