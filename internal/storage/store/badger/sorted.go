package badger

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
)

// This file reads Badger's sorted files (.sst) with suspicion. Badger itself slices by lengths that it has not
// checked, ends the process on some damage, and takes a bad block for the end of its file.
//
// A file is blocks, then their index, the index's length[4], its checksum and the checksum's length[4].
// A block is entries, their offsets, the count[4] of those, its checksum and the checksum's length[4].

// Bits of a Badger entry's own byte.
const (
	bitDelete  = 1 << 0
	bitDiscard = 1 << 2
	bitTxn     = 1 << 6
	bitEndsTxn = 1 << 7
)

// version is one version of a key in a tree. Its key ends with the version's number.
type version struct {
	key []byte
	y.ValueStruct
}

// condition is how much of a block or a file can be read.
type condition int

const (
	sound condition = iota
	// bruised fails its checksum, but is in good order. Badger can read it.
	bruised
	broken
)

// cutCounted splits off the bytes whose count, in units, ends the data.
func cutCounted(data []byte, unit int) (before, counted []byte, ok bool) {
	end := len(data) - 4
	if end < 0 {
		return nil, nil, false
	}
	start := int64(end) - int64(binary.BigEndian.Uint32(data[end:]))*int64(unit)
	if start < 0 {
		return nil, nil, false
	}
	return data[:start], data[start:end], true
}

func matches(data, encodedSum []byte) bool {
	var sum pb.Checksum
	return proto.Unmarshal(encodedSum, &sum) == nil && sum.Algo == pb.Checksum_CRC32C && sum.Sum == uint64(checksum(data))
}

// readIndex returns nil if the file's index is damaged.
func readIndex(file io.ReaderAt, size int64) (*fb.TableIndex, error) {
	tail := make([]byte, min(size, 32))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	before, sum, ok := cutCounted(tail, 1)
	if !ok || len(before) < 4 {
		return nil, nil
	}
	length, end := int64(binary.BigEndian.Uint32(before[len(before)-4:])), size-int64(len(sum))-8
	if length == 0 || length > end {
		return nil, nil
	}
	index := make([]byte, length)
	if _, err := file.ReadAt(index, end-length); err != nil || !matches(index, sum) {
		return nil, err
	}
	return fb.GetRootAsTableIndex(index, 0), nil
}

// eachBlock visits the stored bytes of a file's blocks, from the one with that number.
func eachBlock(file io.ReaderAt, index *fb.TableIndex, from int, visit func(stored []byte)) error {
	var stored []byte
	var block fb.BlockOffset
	for i := from; i < index.OffsetsLength() && index.Offsets(&block, i); i++ {
		stored = slices.Grow(stored[:0], int(block.Len()))[:block.Len()]
		if _, err := file.ReadAt(stored, int64(block.Offset())); err != nil {
			return err
		}
		visit(stored)
	}
	return nil
}

var blockDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(16<<20)) // valid options
	return decoder
})

// openBlock returns a block without its checksum. It decompresses into the buffer.
func (l *layout) openBlock(stored, buffer []byte) (block []byte, state condition) {
	if l.compression == options.ZSTD {
		var err error
		if stored, err = blockDecoder().DecodeAll(stored, buffer[:0]); err != nil {
			return nil, broken
		}
	}
	block, sum, ok := cutCounted(stored, 1)
	switch {
	case ok && matches(block, sum):
		return block, sound
	case ok && l.compression == options.None && versionsIn(block) != nil: // only a pack can check itself
		return block, bruised
	default:
		return nil, broken
	}
}

// versionsIn returns nil unless the block is in good order. The values share its memory.
func versionsIn(block []byte) (versions []version) {
	const lengthsBytes, versionBytes = 4, 8
	entries, offsets, _ := cutCounted(block, 4)
	var first []byte
	for start := 0; len(offsets) > 0; offsets = offsets[4:] {
		end := len(entries)
		if len(offsets) > 4 {
			end = int(binary.NativeEndian.Uint32(offsets[4:]))
		}
		if start != int(binary.NativeEndian.Uint32(offsets)) || end > len(entries) || end-start < lengthsBytes {
			return nil
		}
		shared, own := int(binary.NativeEndian.Uint16(entries[start:])), int(binary.NativeEndian.Uint16(entries[start+2:]))
		rest := entries[start+lengthsBytes : end]
		if shared > len(first) || shared+own <= versionBytes || own+3 > len(rest) {
			return nil
		}
		// After the key come Badger's byte, the kind, and a zero that says that the entry does not expire.
		v := version{append(first[:shared:shared], rest[:own]...), y.ValueStruct{Meta: rest[own], UserMeta: rest[own+1], Value: rest[own+3:]}}
		if v.Meta&^(bitDelete|bitDiscard|bitTxn) != 0 || v.Meta&bitDelete != 0 && len(v.Value) > 0 || v.UserMeta > kindPart || rest[own+2] != 0 {
			return nil
		}
		if first == nil {
			first = v.key
		} else if y.CompareKeys(versions[len(versions)-1].key, v.key) >= 0 {
			return nil
		}
		versions, start = append(versions, v), end
	}
	return versions
}

// sortedFile is what a check of one file found.
type sortedFile struct {
	path       string
	state      condition
	size       int64
	maxVersion uint64
}

// checkSorted reads every block, or else only what Badger reads when it opens the file.
func (l *layout) checkSorted(path string, everyBlock bool) (sortedFile, error) {
	file, size, err := openSized(path)
	if err != nil {
		return sortedFile{}, err
	}
	defer file.Close()
	index, err := readIndex(file, size)
	if index == nil {
		return sortedFile{path: path, state: broken}, err
	}
	checked, from := sortedFile{path, sound, size, index.MaxVersion()}, 0
	if !everyBlock {
		from = index.OffsetsLength() - 1
	}
	var block []byte
	err = eachBlock(file, index, from, func(stored []byte) {
		var state condition
		block, state = l.openBlock(stored, block)
		checked.state = max(checked.state, state)
	})
	return checked, err
}

// salvage returns what can be read of a damaged file, and apart from it what comes from bruised blocks.
func (l *layout) salvage(path string) (certain, doubtful []version, err error) {
	content, err := os.ReadFile(path)
	if err != nil || len(content) == 0 {
		return nil, nil, err
	}
	keep := func(stored []byte) {
		switch block, state := l.openBlock(bytes.Clone(stored), nil); state {
		case sound:
			certain = append(certain, versionsIn(block)...)
		case bruised:
			doubtful = append(doubtful, versionsIn(block)...)
		case broken:
		}
	}
	file := bytes.NewReader(content)
	index, err := readIndex(file, file.Size())
	if index != nil {
		err = eachBlock(file, index, 0, keep)
	} else {
		findBlocks(content, keep)
	}
	return certain, doubtful, err
}

// findBlocks visits the uncompressed blocks that a file without an index starts with.
func findBlocks(content []byte, visit func(stored []byte)) {
	const longestSum = 6
	for end := 4; end <= len(content); end++ {
		if length := binary.BigEndian.Uint32(content[end-4:]); length == 0 || length > longestSum {
			continue
		}
		// A checksum starts with the tag of its second field.
		if block, sum, ok := cutCounted(content[:end], 1); ok && sum[0] == 2<<3 && matches(block, sum) {
			visit(content[:end])
			content, end = content[end:], 3
		}
	}
}
