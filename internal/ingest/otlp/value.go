package otlp

import (
	"encoding/base64"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// Type is the type of a Value.
type Type uint8

// The types, numbered as the fields of AnyValue are.
const (
	TypeEmpty Type = iota
	TypeString
	TypeBool
	TypeInt
	TypeDouble
	TypeArray
	TypeMap
	TypeBytes
)

// Value is an attribute's value or a log record's body.
type Value struct {
	Type   Type
	data   string // a string, bytes, or the encoded members of an array or map
	number uint64
}

// StringValue wraps text.
func StringValue(text string) Value { return Value{Type: TypeString, data: text} }

// IsEmpty reports that there is no value.
func (v Value) IsEmpty() bool { return v.Type == TypeEmpty }

// Str returns a string value, and "" for any other.
func (v Value) Str() string {
	if v.Type != TypeString {
		return ""
	}
	return v.data
}

// Encoded returns the bytes of a string, bytes, array or map as they were sent.
func (v Value) Encoded() string { return v.data }

// Bool reads a boolean, or a string that spells one.
func (v Value) Bool() (value, ok bool) {
	if v.Type == TypeBool {
		return v.number != 0, true
	}
	value, err := strconv.ParseBool(v.Str())
	return value, err == nil
}

// Float reads an integer, a double or a string that spells one. NaN and infinities are not numbers.
func (v Value) Float() (float64, bool) {
	number := math.NaN()
	switch v.Type {
	case TypeInt:
		number = float64(int64(v.number))
	case TypeDouble:
		number = math.Float64frombits(v.number)
	case TypeString:
		if parsed, err := strconv.ParseFloat(strings.TrimSpace(v.data), 64); err == nil {
			number = parsed
		}
	default:
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, false
	}
	return number, true
}

// Int reads what Float reads, rounded, if it fits.
func (v Value) Int() (int64, bool) {
	if v.Type == TypeInt {
		return int64(v.number), true
	}
	number, ok := v.Float()
	if !ok || math.Abs(number) >= math.MaxInt64 {
		return 0, false
	}
	return int64(math.Round(number)), true
}

// Items yields the members of an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for f := v.members(TypeArray); f.next(); {
			if item, _ := parseValue(f.data); f.tag == 1<<3|wireBytes && !yield(item) {
				return
			}
		}
	}
}

// Map returns the members of a map.
func (v Value) Map() (attrs Attrs) {
	for f := v.members(TypeMap); f.next(); {
		if f.tag == 1<<3|wireBytes {
			attr, _ := parseAttr(f.data)
			attrs = append(attrs, attr)
		}
	}
	return attrs
}

func (v Value) members(want Type) fields {
	if v.Type != want {
		return fields{}
	}
	return fields{rest: unview(v.data)}
}

// Text returns a string or UTF-8 bytes as they are, nothing as "", other bytes as base64, and any other value as JSON.
func (v Value) Text() string {
	switch v.Type {
	case TypeString, TypeEmpty:
		return v.data
	case TypeBytes:
		if utf8.ValidString(v.data) {
			return v.data
		}
		return v.base64()
	default:
		return view(v.AppendJSON(nil))
	}
}

func (v Value) base64() string { return base64.StdEncoding.EncodeToString(unview(v.data)) }

// AppendJSON appends the value as plain JSON. Bytes become base64, invalid UTF-8 becomes U+FFFD, and NaN becomes null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Type {
	case TypeString:
		return AppendJSONString(dst, v.data)
	case TypeBytes:
		return AppendJSONString(dst, v.base64())
	case TypeBool:
		return strconv.AppendBool(dst, v.number != 0)
	case TypeInt:
		return strconv.AppendInt(dst, int64(v.number), 10)
	case TypeDouble:
		if number, ok := v.Float(); ok {
			return jsontext.AppendFloat(dst, number, 64)
		}
	case TypeArray:
		dst = append(dst, '[')
		for item := range v.Items() {
			dst = append(item.AppendJSON(dst), ',')
		}
		return closeJSON(dst, ']')
	case TypeMap:
		dst = append(dst, '{')
		for _, attr := range v.Map() {
			dst = append(attr.Value.AppendJSON(append(AppendJSONString(dst, attr.Key), ':')), ',')
		}
		return closeJSON(dst, '}')
	case TypeEmpty:
	}
	return append(dst, "null"...)
}

// AppendJSONString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendJSONString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the error only reports that replacement
	return dst
}

func closeJSON(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func parseValue(message []byte) (v Value, err error) {
	f := fields{rest: message}
	for f.next() {
		switch f.tag {
		case 1<<3 | wireBytes, 5<<3 | wireBytes, 6<<3 | wireBytes, 7<<3 | wireBytes:
			v = Value{Type: Type(f.tag >> 3), data: f.text()}
		case 2<<3 | wireVarint, 3<<3 | wireVarint, 4<<3 | wireFixed64:
			v = Value{Type: Type(f.tag >> 3), number: f.number}
		case 8<<3 | wireVarint: // an index into a string table, which only profiles have
		default:
			f.unknown(8)
		}
	}
	return v, f.err()
}

func parseAttr(message []byte) (attr Attr, err error) {
	f := fields{rest: message}
	for err == nil && f.next() {
		switch f.tag {
		case 1<<3 | wireBytes:
			attr.Key = f.text()
		case 2<<3 | wireBytes:
			attr.Value, err = parseValue(f.data)
		case 3<<3 | wireVarint: // as in parseValue
		default:
			f.unknown(3)
		}
	}
	if err == nil {
		err = f.err()
	}
	return attr, err
}

// ErrTooDeep reports a value nested past limits.ValueDepth.
var ErrTooDeep = fmt.Errorf("a value is nested more than %d levels deep", limits.ValueDepth)

// check walks an array or map once, so that reading it later cannot fail.
func (v Value) check(depth int) error {
	if v.Type != TypeArray && v.Type != TypeMap {
		return nil
	}
	if depth == limits.ValueDepth {
		return ErrTooDeep
	}
	f := v.members(v.Type)
	for f.next() {
		if f.tag != 1<<3|wireBytes {
			f.unknown(1)
			continue
		}
		var member Attr
		var err error
		if v.Type == TypeMap {
			member, err = parseAttr(f.data)
		} else {
			member.Value, err = parseValue(f.data)
		}
		if err == nil {
			err = member.Value.check(depth + 1)
		}
		if err != nil {
			return err
		}
	}
	return f.err()
}
