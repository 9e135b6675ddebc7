package content

import (
	"encoding/binary"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/huff0"
)

// What RFC 8878 calls these.
const (
	frameMagic = "\x28\xb5\x2f\xfd"
	// frameDescriptor says: one segment, its size in four bytes, and a checksum.
	frameDescriptor  = 0b1010_0100
	blockMaximumSize = 128 << 10
	rawBlock         = 0
	compressedBlock  = 2
	// literalsHeader says: Huffman coded, in four streams, with sizes of 18 bits.
	literalsHeader, literalsHeaderSize = 0b1110, 5
)

var huffmanTables = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone} }}

// appendLiterals appends a zstd frame that codes each byte by its frequency and looks for no repeats. That is five
// times as quick as the library's fastest level, and the library has no setting for it.
func appendLiterals(frame, plain []byte) []byte {
	table := huffmanTables.Get().(*huff0.Scratch)
	defer huffmanTables.Put(table)
	frame = binary.LittleEndian.AppendUint32(append(append(frame, frameMagic...), frameDescriptor), uint32(len(plain)))
	for rest, isLast := plain, false; !isLast; {
		block := rest[:min(len(rest), blockMaximumSize)]
		rest = rest[len(block):]
		isLast = len(rest) == 0
		coded, _, err := huff0.Compress4X(block, table)
		size := literalsHeaderSize + len(coded) + 1
		if err != nil || size >= len(block) {
			frame = append(appendBlockHeader(frame, rawBlock, len(block), isLast), block...)
			continue
		}
		frame = appendBlockHeader(frame, compressedBlock, size, isLast)
		frame = appendLowBytes(frame, literalsHeader|uint64(len(block))<<4|uint64(len(coded))<<22, literalsHeaderSize)
		frame = append(append(frame, coded...), 0) // no sequences
	}
	return binary.LittleEndian.AppendUint32(frame, uint32(xxhash.Sum64(plain)))
}

func appendBlockHeader(frame []byte, kind, size int, isLast bool) []byte {
	header := uint64(size<<3 | kind<<1)
	if isLast {
		header |= 1
	}
	return appendLowBytes(frame, header, 3)
}

func appendLowBytes(frame []byte, value uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(frame, value)[:len(frame)+count]
}
