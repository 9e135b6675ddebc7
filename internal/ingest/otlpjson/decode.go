// Package otlpjson converts OTLP export requests between JSON and protobuf.
package otlpjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Dropped counts the records that were left out for a bad value, and gives the first one's reason.
type Dropped struct {
	Count  int
	Reason string
	// Resources says the same of each resource that had any.
	Resources []DroppedFrom
}

// DroppedFrom is what one resource lost.
type DroppedFrom struct {
	Service string
	Count   int
	Reason  string
}

// ToProto appends a JSON export request to dst in protobuf form, in one pass.
//
// It reads JSON as exporters really write it: ids in hex of either case or in base64, numbers as
// strings or numbers, enums by name, null for any value, and either spelling of a member's name.
// Lone surrogates and invalid UTF-8 become U+FFFD. Nesting past the limit is otlp.ErrTooDeep.
func ToProto(dst []byte, signal otlp.Signal, text []byte) ([]byte, Dropped, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		return dst, Dropped{}, nil
	}
	c := converter{
		// The decoder reads a bytes.Buffer in place.
		in:  jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)),
		out: dst,
	}
	err := c.request(requests[signal])
	if err != nil && !errors.Is(err, otlp.ErrTooDeep) {
		err = fmt.Errorf("not OTLP JSON: %w", err)
	}
	return c.out, c.dropped, err
}

type converter struct {
	in      *jsontext.Decoder
	out     []byte
	scratch []byte
	depth   int

	inRecord bool
	fault    string // of the current record
	dropped  Dropped
	// lost is what the current resource has lost.
	lost DroppedFrom
}

func (c *converter) request(m *message) error {
	if c.in.PeekKind() != '{' {
		return errors.New("the body is not a JSON object")
	}
	if err := c.members(m); err != nil {
		return err
	}
	if _, err := c.in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the request's object")
	}
	return nil
}

// members converts the object that comes next.
func (c *converter) members(m *message) error {
	if _, err := c.in.ReadToken(); err != nil {
		return err
	}
	for c.in.PeekKind() != '}' {
		name, err := c.in.ReadValue()
		if err != nil {
			return err
		}
		f := m.fields[string(c.unquote(name))]
		switch {
		case f == nil || c.in.PeekKind() == 'n':
			err = c.in.SkipValue()
		case f.kind == kindMisplaced:
			err = fmt.Errorf("%s belongs to another signal's path", f.name)
		case f.repeated:
			err = c.list(f)
		default:
			err = c.value(f, m.oneof)
		}
		if err != nil {
			return err
		}
	}
	_, err := c.in.ReadToken()
	return err
}

func (c *converter) list(f *field) error {
	if c.in.PeekKind() != '[' {
		return c.skipBad(f, "an array")
	}
	_, err := c.in.ReadToken()
	for err == nil && c.in.PeekKind() != ']' {
		if c.in.PeekKind() != 'n' {
			err = c.value(f, true)
			continue
		}
		if f.message != nil && f.message.oneof { // an array keeps its null members' places
			c.close(c.open(f))
		}
		err = c.in.SkipValue()
	}
	if err == nil {
		_, err = c.in.ReadToken()
	}
	return err
}

func (c *converter) value(f *field, keepZero bool) error {
	switch {
	case f.kind != kindMessage:
		return c.scalar(f, keepZero)
	case f.message.record:
		return c.record(f)
	default:
		return c.message(f)
	}
}

func (c *converter) record(f *field) error {
	from := len(c.out)
	c.inRecord, c.fault = true, ""
	err := c.message(f)
	c.inRecord = false
	if c.fault != "" {
		c.out = c.out[:from]
		if c.dropped.Count++; c.dropped.Count == 1 {
			c.dropped.Reason = c.fault
		}
		c.lost.Count, c.lost.Reason = c.lost.Count+1, c.fault
	}
	return err
}

func (c *converter) message(f *field) error {
	if c.in.PeekKind() != '{' {
		return c.skipBad(f, "an object")
	}
	outer := c.depth
	if f.message.nests {
		if c.depth++; c.depth > limits.ValueDepth {
			return otlp.ErrTooDeep
		}
	}
	start := c.open(f)
	if err := c.members(f.message); err != nil {
		return err
	}
	if c.lost.Count > 0 && c.in.StackDepth() == resourceDepth {
		c.lost.Service = serviceOf(c.out[start:])
		c.dropped.Resources, c.lost = append(c.dropped.Resources, c.lost), DroppedFrom{}
	}
	c.close(start)
	c.depth = outer
	return nil
}

// resourceDepth is that of the request's list of resources.
const resourceDepth = 2

// serviceOf names the service of a ResourceSpans or ResourceLogs message that the converter wrote. All their
// fields have a length, and the first is the resource.
func serviceOf(message []byte) string {
	for len(message) > 0 {
		number, _, tagLength := protowire.ConsumeTag(message)
		value, length := protowire.ConsumeBytes(message[tagLength:])
		var resource resourcepb.Resource
		if number == 1 && proto.Unmarshal(value, &resource) == nil {
			for _, attribute := range resource.GetAttributes() {
				if attribute.GetKey() == "service.name" {
					return attribute.GetValue().GetStringValue()
				}
			}
		}
		message = message[tagLength+length:]
	}
	return ""
}

func (c *converter) skipBad(f *field, want string) error {
	if err := c.in.SkipValue(); err != nil {
		return err
	}
	return c.bad(f, want)
}

// bad reports a value of the wrong form, which costs the record that holds it, or else the request.
// The value is not quoted: it has not been masked.
func (c *converter) bad(f *field, want string) error {
	if !c.inRecord {
		return fmt.Errorf("%s is not %s, at %s", f.name, want, c.in.StackPointer())
	}
	if c.fault == "" {
		c.fault = f.name + " is not " + want
	}
	return nil
}

// open starts a length-delimited field, with room for a one-byte length.
func (c *converter) open(f *field) (start int) {
	c.out = append(protowire.AppendTag(c.out, f.number, protowire.BytesType), 0)
	return len(c.out)
}

// close writes the length of a field, and moves its content if that takes more room.
func (c *converter) close(start int) {
	size := len(c.out) - start
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		c.out = append(c.out, make([]byte, extra)...)
		copy(c.out[start+extra:], c.out[start:start+size])
	}
	protowire.AppendVarint(c.out[:start-1], uint64(size))
}

// unquote returns a string's text or any other literal as it is, valid until the next call.
func (c *converter) unquote(raw jsontext.Value) []byte {
	if raw[0] != '"' {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	c.scratch, _ = jsontext.AppendUnquote(c.scratch[:0], raw) // the error only reports a U+FFFD
	return c.scratch
}
