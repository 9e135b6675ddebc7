package content

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// ErrDamaged reports stored bytes that are not what was written.
var ErrDamaged = store.ErrDamaged

// The sections of a block. Shapes hold what records have in common, and numbers what differs: apart, they
// compress better.
const (
	sectionRecipes = iota
	sectionShapes
	sectionNumbers
	// sectionPages is the page of media, and the pages of text follow it.
	sectionPages
)

// PlainBlock is a block before compression.
type PlainBlock struct {
	// sections lie in memory.
	sections [][]byte
	memory   []byte
}

var plainBlocks = sync.Pool{New: func() any { return new(PlainBlock) }}

func (b *PlainBlock) plainBytes() (total int) {
	for _, section := range b.sections {
		total += len(section)
	}
	return total
}

// PlainPack is a pack before compression.
type PlainPack []*PlainBlock

// Effort is how hard a pack is compressed.
type Effort uint8

// The efforts, for a commit, a repack beside ingest, and a repack that the operator asked for.
const (
	Quick Effort = iota
	Thorough
	Utmost
)

// Making is what each pack says of how its volume was made, so that the packs alone are enough to read a store.
type Making struct {
	Effort Effort
	// Borrows says that it may copy from other volumes.
	Borrows bool
}

var compressors = [...]func() *zstd.Encoder{
	Quick:    compressor(zstd.SpeedFastest, runtime.GOMAXPROCS(0), zstd.WithEncoderDictRaw(dictionaryID, dictionary)),
	Thorough: compressor(zstd.SpeedBetterCompression, 2),
	Utmost:   compressor(zstd.SpeedBestCompression, 2),
}

// The constructors of zstd fail only on bad options, and these are constant.
func compressor(level zstd.EncoderLevel, slots int, more ...zstd.EOption) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, append(more, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(min(slots, 8)),
			zstd.WithWindowSize(1<<20), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(false))...)
		return encoder
	})
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<31), zstd.WithDecoderDictRaw(dictionaryID, dictionary))
	return decoder
})

// Compress returns one zstd frame, with a checksum.
func Compress(plain []byte) []byte { return compressors[Quick]().EncodeAll(plain, nil) }

// Decompress reads one zstd frame, or fails with ErrDamaged.
func Decompress(frame []byte) ([]byte, error) {
	plain, err := decompressor().DecodeAll(frame, nil)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// Compress returns the pack as it is stored: a directory with its checksum, then a frame for each section.
func (p PlainPack) Compress(making Making) []byte { return p.compress(making, false) }

// CompressInHaste leaves the repeats in its text for a repack to find, unless a sample is then over twice as large.
func (p PlainPack) CompressInHaste(making Making) []byte {
	const sampleBytes = 16 << 10
	var sample []byte
	for _, block := range p {
		for _, page := range block.sections[sectionPages+1:] {
			sample = append(sample, page[:min(len(page), sampleBytes-len(sample))]...)
		}
	}
	return p.compress(making, len(sample) == sampleBytes && len(appendLiterals(nil, sample)) <= 2*len(Compress(sample)))
}

func (p PlainPack) compress(making Making, inHaste bool) []byte {
	directory := []byte{byte(making.Effort) << 1, byte(len(p))}
	if making.Borrows {
		directory[0] |= 1
	}
	frames, lengths := make([][]byte, 1+len(p)), make([][]byte, len(p))
	var compressing sync.WaitGroup
	for i, block := range p {
		scratch := scratches.Get().(*[]byte)
		defer scratches.Put(scratch)
		compress := func() {
			*scratch, lengths[i] = block.compress((*scratch)[:0], making.Effort, inHaste)
			frames[1+i] = *scratch
		}
		// Senders wait for a commit, so it takes every core. A repack leaves them to ingest.
		if making.Effort == Quick && i < len(p)-1 {
			compressing.Go(compress)
		} else {
			compress()
		}
	}
	compressing.Wait()
	directory = append(directory, bytes.Join(lengths, nil)...)
	frames[0] = binary.BigEndian.AppendUint32(directory, crc32.ChecksumIEEE(directory))
	return bytes.Join(frames, nil)
}

// compress appends a block's frames, and also returns its part of the directory.
func (b *PlainBlock) compress(frames []byte, effort Effort, inHaste bool) (_, lengths []byte) {
	lengths = binary.AppendUvarint(nil, uint64(len(b.sections)))
	for number, section := range b.sections {
		start, compressor := len(frames), compressors[effort]
		if number == sectionPages {
			compressor = compressors[Quick] // media are compressed already, or gain little
		}
		if inHaste && number > sectionPages {
			frames = appendLiterals(frames, section)
		} else {
			frames = compressor().EncodeAll(section, frames)
		}
		lengths = binary.AppendUvarint(lengths, uint64(len(frames)-start))
	}
	return frames, lengths
}

// Pack is a stored pack, cut into frames.
type Pack struct {
	Making
	// Bytes is its size as it is stored.
	Bytes  int
	at     Location
	blocks [][][]byte
	// plain is set if its sections are not compressed.
	plain PlainPack
}

// Open lets a pack that was just stored, in that many bytes, be read without decompressing it.
func (p PlainPack) Open(volume VolumeID, number uint32, storedBytes int) *Pack {
	pack := &Pack{Bytes: storedBytes, at: Location{Volume: volume, Pack: number}, plain: p}
	for _, block := range p {
		pack.blocks = append(pack.blocks, block.sections)
	}
	return pack
}

// Release lets a later pack have the memory of a plain one. Nothing that was read from it may be used again.
func (p *Pack) Release() {
	for _, block := range p.plain {
		plainBlocks.Put(block)
	}
	*p = Pack{}
}

// OpenPack reads a pack's directory. It keeps the bytes.
func OpenPack(volume VolumeID, number uint32, stored []byte) (*Pack, error) {
	r := packed.NewReader(stored)
	making := r.Uvarint()
	p := &Pack{Making: Making{Effort(making >> 1), making&1 == 1}, Bytes: len(stored), at: Location{Volume: volume, Pack: number}}
	p.blocks = make([][][]byte, min(r.Count(), PackBlocks))
	lengths := make([]int, 0, 64)
	for i := range p.blocks {
		p.blocks[i] = make([][]byte, max(sectionPages+1, min(r.Count(), r.Len())))
		for range p.blocks[i] {
			lengths = append(lengths, r.Count())
		}
	}
	sum := crc32.ChecksumIEEE(stored[:len(stored)-r.Len()])
	if written := r.Bytes(crc32.Size); r.Failed() || binary.BigEndian.Uint32(written) != sum {
		return nil, ErrDamaged
	}
	for _, frames := range p.blocks {
		for i := range frames {
			frames[i], lengths = r.Bytes(lengths[0]), lengths[1:]
		}
	}
	if r.Failed() {
		return nil, ErrDamaged
	}
	return p, nil
}

// Locations lists its blocks.
func (p *Pack) Locations() []Location {
	all := make([]Location, len(p.blocks))
	for i := range all {
		all[i] = Location{p.at.Volume, p.at.Pack, uint32(i)}
	}
	return all
}

// Pages is how many pages a block has. The first holds its media.
func (p *Pack) Pages(at Location) int {
	if int(at.Block) >= len(p.blocks) {
		return 0
	}
	return len(p.blocks[at.Block]) - sectionPages
}

func (p *Pack) section(at Location, number int) ([]byte, error) {
	if number >= sectionPages+p.Pages(at) || int(at.Block) >= len(p.blocks) {
		return nil, ErrDamaged
	}
	if p.plain != nil {
		return p.blocks[at.Block][number], nil
	}
	return Decompress(p.blocks[at.Block][number])
}
