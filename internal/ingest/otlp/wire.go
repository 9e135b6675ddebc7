package otlp

import (
	"errors"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// Tags of protobuf fields are the field's number times 8, plus one of these.
const (
	wireVarint  = uint64(protowire.VarintType)
	wireFixed64 = uint64(protowire.Fixed64Type)
	wireBytes   = uint64(protowire.BytesType)
	wireFixed32 = uint64(protowire.Fixed32Type)
)

var errMalformed = errors.New("not OTLP protobuf: a field is cut short or has the wrong type")

// fields steps through one message.
type fields struct {
	rest []byte
	bad  bool

	tag    uint64
	data   []byte // of a length-delimited field
	number uint64 // of any other
}

// next moves to the following field, and returns false at the end or on malformed bytes.
func (f *fields) next() bool {
	b := f.rest
	if len(b) == 0 {
		return false
	}
	// Most fields have a one-byte tag and a one-byte length.
	if len(b) >= 2 && b[0]&0x87 == byte(wireBytes) && b[0] >= 8 && b[1] < 0x80 && int(b[1])+2 <= len(b) {
		end := 2 + int(b[1])
		f.tag, f.data, f.rest = uint64(b[0]), b[2:end], b[end:]
		return true
	}
	number, kind, size := protowire.ConsumeTag(b)
	if size < 0 {
		return f.fail()
	}
	f.tag, b = protowire.EncodeTag(number, kind), b[size:]
	switch kind {
	case protowire.BytesType:
		f.data, size = protowire.ConsumeBytes(b)
	case protowire.VarintType:
		f.number, size = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		f.number, size = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var value uint32
		value, size = protowire.ConsumeFixed32(b)
		f.number = uint64(value)
	default:
		size = -1
	}
	if size < 0 {
		return f.fail()
	}
	f.rest = b[size:]
	return true
}

func (f *fields) fail() bool {
	f.rest, f.bad = nil, true
	return false
}

// unknown skips a field of a later OTLP version. A field numbered up to last is known, so it got
// here by having the wrong type.
func (f *fields) unknown(last uint64) {
	if f.tag>>3 <= last {
		f.fail()
	}
}

func (f *fields) text() string { return view(f.data) }

func (f *fields) err() error {
	if f.bad {
		return errMalformed
	}
	return nil
}

// view and unview share memory: copying each long value would be a pass over every repeated byte.
func view(b []byte) string   { return unsafe.String(unsafe.SliceData(b), len(b)) }
func unview(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
