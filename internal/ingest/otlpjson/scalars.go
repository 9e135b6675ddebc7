package otlpjson

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func (c *converter) scalar(f *field, keepZero bool) error {
	raw, err := c.in.ReadValue()
	if err != nil {
		return err
	}
	switch f.kind {
	case kindString:
		return c.text(f, raw, keepZero)
	case kindTraceID:
		return c.id(f, raw, len(otlp.TraceID{}))
	case kindSpanID:
		return c.id(f, raw, len(otlp.SpanID{}))
	case kindBytes:
		decoded, err := decodeBase64(c.unquote(raw))
		if err != nil || raw[0] != '"' {
			return c.bad(f, "base64")
		}
		c.bytes(f, decoded)
	case kindBool:
		value, err := strconv.ParseBool(string(c.unquote(raw)))
		if err != nil {
			return c.bad(f, "true or false")
		}
		c.varint(f.number, protowire.EncodeBool(value))
	case kindInt, kindDouble:
		return c.number(f, c.unquote(raw))
	default:
		return c.unsigned(f, c.unquote(raw))
	}
	return nil
}

func (c *converter) text(f *field, raw jsontext.Value, keepZero bool) error {
	if raw[0] != '"' {
		return c.bad(f, "a string")
	}
	if keepZero || len(raw) > len(`""`) {
		start := c.open(f)
		c.out, _ = jsontext.AppendUnquote(c.out, raw) // the error only reports a U+FFFD
		c.close(start)
	}
	return nil
}

func (c *converter) id(f *field, raw jsontext.Value, size int) error {
	text := c.unquote(raw)
	var id []byte
	var err error
	switch len(text) {
	case 0:
		return nil
	case hex.EncodedLen(size):
		var room [len(otlp.TraceID{})]byte
		id, err = hex.AppendDecode(room[:0], text)
	case base64.StdEncoding.EncodedLen(size):
		id, err = decodeBase64(text)
	}
	if err != nil || len(id) != size || raw[0] != '"' {
		return c.bad(f, fmt.Sprintf("%d bytes in hex or base64", size))
	}
	c.bytes(f, id)
	return nil
}

// decodeBase64 reads either alphabet, padded or not, as protobuf's JSON mapping requires.
func decodeBase64(text []byte) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.AppendDecode(nil, bytes.TrimRight(text, "="))
}

// number writes an attribute's number. An intValue that is no int64 is kept as a double.
func (c *converter) number(f *field, text []byte) error {
	if f.kind == kindInt {
		if value, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			c.varint(f.number, uint64(value))
			return nil
		}
	}
	value, err := strconv.ParseFloat(string(text), 64)
	switch {
	case err != nil:
		return c.bad(f, "a number")
	case f.kind == kindInt && value == math.Trunc(value) && math.Abs(value) < math.MaxInt64:
		c.varint(f.number, uint64(int64(value)))
	default:
		c.out = protowire.AppendFixed64(protowire.AppendTag(c.out, doubleValue, protowire.Fixed64Type), math.Float64bits(value))
	}
	return nil
}

// unsigned writes a time, a count, flags or an enum.
func (c *converter) unsigned(f *field, text []byte) error {
	value, ok := parseUnsigned(f, text)
	switch {
	case !ok && f.enum != nil:
		return c.bad(f, "a number or one of OTLP's names for it")
	case !ok:
		return c.bad(f, "a number from 0 up")
	case value == 0:
	case f.kind == kindTime:
		c.out = protowire.AppendFixed64(protowire.AppendTag(c.out, f.number, protowire.Fixed64Type), value)
	case f.kind == kindFlags:
		c.out = protowire.AppendFixed32(protowire.AppendTag(c.out, f.number, protowire.Fixed32Type), uint32(value))
	default:
		c.varint(f.number, value)
	}
	return nil
}

func parseUnsigned(f *field, text []byte) (uint64, bool) {
	if value, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return value, true
	}
	if f.enum != nil {
		if value, err := strconv.ParseInt(string(text), 10, 32); err == nil {
			return uint64(value), true
		}
		if value, ok := f.enum[strings.ToUpper(string(text))]; ok {
			return value, true
		}
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return uint64(value), err == nil && value >= 0 && value < math.MaxUint64
}

func (c *converter) bytes(f *field, data []byte) {
	c.out = protowire.AppendBytes(protowire.AppendTag(c.out, f.number, protowire.BytesType), data)
}

func (c *converter) varint(number protowire.Number, value uint64) {
	c.out = protowire.AppendVarint(protowire.AppendTag(c.out, number, protowire.VarintType), value)
}
