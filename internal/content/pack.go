package content

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/packed"
	"github.com/lenscol/lenscol/internal/words"
)

// ErrDamaged reports stored bytes that are not what was written.
var ErrDamaged = errors.New("stored data is damaged")

// Plain is a pack before compression.
type Plain struct {
	Number  uint32
	Records []byte
	Text    *Text
}

// Text is a pack's text section.
type Text struct {
	Bytes  []byte
	breaks []int
}

// Size is the memory that the text takes.
func (t *Text) Size() int { return len(t.Bytes) + 8*len(t.breaks) }

// Words visits the text's words.
func (t *Text) Words(visit func(words.Word)) {
	if len(t.breaks) == 0 {
		words.Each(t.Bytes, visit)
		return
	}
	from := 0
	shifted := func(word words.Word) {
		word.Start, word.End = word.Start+from, word.End+from
		visit(word)
	}
	for _, to := range t.breaks {
		words.Each(t.Bytes[from:to], shifted)
		from = to
	}
	words.Each(t.Bytes[from:], shifted)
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

// Compress returns the pack as it is stored: three frames with checksums, after the lengths of the first two.
func (p Plain) Compress(effort Effort) []byte {
	var breaks []byte
	previous := 0
	for _, at := range p.Text.breaks {
		breaks, previous = binary.AppendUvarint(breaks, uint64(at-previous)), at
	}
	encoder := compressors[effort]()
	stored := make([]byte, headerBytes, headerBytes+(len(p.Records)+len(p.Text.Bytes))/3)
	stored = encoder.EncodeAll(p.Records, stored)
	binary.BigEndian.PutUint32(stored, uint32(len(stored)))
	stored = encoder.EncodeAll(p.Text.Bytes, stored)
	binary.BigEndian.PutUint32(stored[4:], uint32(len(stored)))
	return encoder.EncodeAll(breaks, stored)
}

const headerBytes = 8

// section decompresses one of a stored pack's three frames.
func section(stored []byte, number int) ([]byte, error) {
	if len(stored) < headerBytes {
		return nil, ErrDamaged
	}
	bounds := [...]int{headerBytes, int(binary.BigEndian.Uint32(stored)), int(binary.BigEndian.Uint32(stored[4:])), len(stored)}
	from, to := bounds[number], bounds[number+1]
	if from >= to || to > len(stored) {
		return nil, ErrDamaged
	}
	plain, err := decompressor().DecodeAll(stored[from:to], nil)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

// ReadRecords decodes the records section of a stored pack.
func ReadRecords(number uint32, stored []byte) (*Records, error) {
	plain, err := section(stored, 0)
	if err != nil {
		return nil, err
	}
	return ParseRecords(number, plain)
}

// ReadText decodes the text section of a stored pack.
func ReadText(stored []byte) (*Text, error) {
	plain, err := section(stored, 1)
	if err != nil {
		return nil, err
	}
	breaks, err := section(stored, 2)
	if err != nil {
		return nil, err
	}
	text := &Text{Bytes: plain}
	for r, at := packed.NewReader(breaks), 0; r.More(); {
		if at += r.Count(); r.Failed() || at > len(plain) {
			return nil, ErrDamaged
		}
		text.breaks = append(text.breaks, at)
	}
	return text, nil
}
