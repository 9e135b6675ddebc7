package content

import (
	"encoding/binary"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Header is what a block says of a record, beside its bytes.
type Header struct {
	Turn otlp.TraceID
	// ID is a span's id or a log record's identity.
	ID     otlp.SpanID
	Signal otlp.Signal
	// Arrived is Unix milliseconds.
	Arrived int64
}

// A record's shape is its flags, its resource and scope, and steps that rebuild its bytes.
// A step is a number, then these bits.
const (
	stepInline = iota // that many bytes follow
	stepField         // that otlp.Field constant
	stepLength        // a varint of that many bytes, which counts to the end of the next body
	stepBody          // the block's next body that is not loose
	stepEnd
	stepBits = 3
)

// An extent starts with a length, then an ExtentKind in these bits. Kind 0 ends a body.
const (
	extentBits     = 3
	endOfBody      = 0
	endOfLooseBody = 1 << extentBits
)

// inThisBlock stands where a copy says how far back its source's block is.
const inThisBlock = 0

// Flags say what a record has in common with the one before it.
const (
	flagLog = 1 << iota
	flagSameTurn
	flagNoParent
	flagSameParent
	flagChildOfLast
	flagStartsWithLast
)

// fields is a record's header, and the other fixed fields of a span as protobuf writes them.
type fields struct {
	Header
	parent     otlp.SpanID
	start, end [8]byte
}

func (f *fields) bytes(field int) []byte {
	switch field {
	case otlp.FieldTraceID:
		return f.Turn[:]
	case otlp.FieldSpanID:
		return f.ID[:]
	case otlp.FieldParentID:
		return f.parent[:]
	case otlp.FieldStart:
		return f.start[:]
	default:
		return f.end[:]
	}
}

func nanos(field [8]byte) int64 { return int64(binary.LittleEndian.Uint64(field[:])) }

// appendAfter writes how the fields differ from the last record's.
func (f *fields) appendAfter(numbers []byte, last *fields) (flags byte, _ []byte) {
	if f.Signal == otlp.Logs {
		flags = flagLog
	}
	numbers = binary.AppendVarint(numbers, f.Arrived-last.Arrived)
	gap := nanos(f.start) - nanos(last.end)
	if sinceStart := nanos(f.start) - nanos(last.start); sinceStart < -gap {
		flags, gap = flags|flagStartsWithLast, sinceStart
	}
	numbers = binary.AppendVarint(binary.AppendVarint(numbers, gap), nanos(f.end)-nanos(f.start))
	if f.Turn == last.Turn {
		flags |= flagSameTurn
	} else {
		numbers = append(numbers, f.Turn[:]...)
	}
	switch f.parent {
	case otlp.SpanID{}:
		flags |= flagNoParent
	case last.parent:
		flags |= flagSameParent
	case last.ID:
		flags |= flagChildOfLast
	default:
		numbers = append(numbers, f.parent[:]...)
	}
	return flags, append(numbers, f.ID[:]...)
}

// readNext turns the last record's fields into the next one's.
func (f *fields) readNext(flags uint64, numbers *packed.Reader) {
	if f.Signal = otlp.Traces; flags&flagLog != 0 {
		f.Signal = otlp.Logs
	}
	f.Arrived += numbers.Varint()
	if flags&flagStartsWithLast == 0 {
		f.start = f.end
	}
	binary.LittleEndian.PutUint64(f.start[:], uint64(nanos(f.start)+numbers.Varint()))
	binary.LittleEndian.PutUint64(f.end[:], uint64(nanos(f.start)+numbers.Varint()))
	if flags&flagSameTurn == 0 {
		copy(f.Turn[:], numbers.Bytes(len(f.Turn)))
	}
	switch {
	case flags&flagNoParent != 0:
		f.parent = otlp.SpanID{}
	case flags&flagChildOfLast != 0:
		f.parent = f.ID
	case flags&flagSameParent == 0:
		copy(f.parent[:], numbers.Bytes(len(f.parent)))
	}
	copy(f.ID[:], numbers.Bytes(len(f.ID)))
}

// PutLength fills a slice with a varint.
func PutLength(into []byte, length int) {
	for i := range into {
		if into[i], length = byte(length&0x7f), length>>7; i < len(into)-1 {
			into[i] |= 0x80
		}
	}
}
