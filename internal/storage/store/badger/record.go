package badger

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// The journal and the spare are both files of records. A record's header is the magic, a commit's
// number[8], the body's length[4], the body's checksum[4] and the checksum[4] of those four.
const (
	recordMagic = "lns\x02"
	headerBytes = 24
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, castagnoli)
}

// record is a header and its body. It is whole once it has been numbered.
type record []byte

func newRecord(body []byte) record {
	return append(make(record, headerBytes, headerBytes+len(body)), body...).summed()
}

// recordOf encodes changes, each as its key and then its value, after their lengths.
// A value's length is raised by one, so that zero can stand for a deletion.
func recordOf(changes run) record {
	r := make(record, headerBytes, changes.bytes())
	for _, change := range changes {
		r = append(binary.AppendUvarint(r, uint64(len(change.Key))), change.Key...)
		if change.Value == nil {
			r = append(r, 0)
		} else {
			r = append(binary.AppendUvarint(r, uint64(len(change.Value))+1), change.Value...)
		}
	}
	return r.summed()
}

// bytes is the most that their record takes.
func (r run) bytes() (size int64) {
	const lengthsBytes = 7
	for _, change := range r {
		size += int64(len(change.Key) + len(change.Value) + lengthsBytes)
	}
	return headerBytes + size
}

func (r record) summed() record {
	copy(r, recordMagic)
	binary.BigEndian.PutUint32(r[12:], uint32(len(r.body())))
	binary.BigEndian.PutUint32(r[16:], checksum(r.body()))
	return r
}

func (r record) numbered(commit uint64) record {
	binary.BigEndian.PutUint64(r[4:], commit)
	binary.BigEndian.PutUint32(r[20:], checksum(r[:20]))
	return r
}

func (r record) commit() uint64 { return binary.BigEndian.Uint64(r[4:]) }
func (r record) body() []byte   { return r[headerBytes:] }

// changes decodes what recordOf encoded. They share the record's memory.
func (r record) changes() run {
	count := 0
	for rest := r.body(); len(rest) > 0; count++ {
		_, rest = cutChange(rest)
	}
	entries, changes := make([]store.Entry, count), make(run, count)
	for i, rest := 0, r.body(); i < count; i++ {
		entries[i], rest = cutChange(rest)
		changes[i] = &entries[i]
	}
	return changes
}

func cutChange(body []byte) (change store.Entry, rest []byte) {
	length, n := binary.Uvarint(body)
	change.Key, body = body[n:][:length:length], body[n:][length:]
	length, n = binary.Uvarint(body)
	if length == 0 {
		return change, body[n:]
	}
	length--
	change.Value = body[n:][:length:length]
	return change, body[n:][length:]
}

// eachRecord visits the sound records that a file starts with, and returns where they end. visit may keep them.
func eachRecord(file io.ReaderAt, size int64, visit func(record) error) (end int64, err error) {
	in := bufio.NewReader(io.NewSectionReader(file, 0, size))
	for size-end >= headerBytes {
		header, err := in.Peek(headerBytes)
		if err != nil {
			return end, err
		}
		length := headerBytes + int64(binary.BigEndian.Uint32(header[12:]))
		if string(header[:4]) != recordMagic || checksum(header[:20]) != binary.BigEndian.Uint32(header[20:]) || length > size-end {
			break
		}
		r := make(record, length)
		if _, err := io.ReadFull(in, r); err != nil {
			return end, err
		}
		if checksum(r.body()) != binary.BigEndian.Uint32(r[16:]) {
			break
		}
		if err := visit(r); err != nil {
			return end, err
		}
		end += length
	}
	return end, nil
}
