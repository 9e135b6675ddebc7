package otlp

import (
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// The keys under which an Edit sees values that are not attributes.
const (
	BodyKey          = "(body)"
	StatusMessageKey = "(status message)"
	NameKey          = "(name)" // of a span or an event
	TraceStateKey    = "(trace state)"
	// AttributeKey has an attribute's own key as its value. A replacement takes the place of the attribute's value too.
	AttributeKey = "(key)"
)

// Edit returns a value's replacement and true, or false to keep it. It then sees the members of a kept
// map under their own keys, and those of a kept array under the array's.
type Edit func(key string, value Value) (Value, bool)

// Rewrite returns the record with its values edited, or the record itself if none changed.
func Rewrite(r *Record, edit Edit) *Record {
	message := edit.span
	if r.Signal == Logs {
		message = edit.logRecord
	}
	raw, changed := message(r.Raw)
	if !changed {
		return r
	}
	rewritten, _ := ParseRecord(r.Signal, r.Origin, raw) // only values changed, and it parsed before
	return rewritten
}

// RewriteOrigin does to the attributes of a resource and scope what Rewrite does to a record.
func RewriteOrigin(o *Origin, edit Edit) *Origin {
	resource, resourceChanged := within(1, within(1, edit.attr))(o.RawResource)
	scope, scopeChanged := within(1, within(3, edit.attr))(o.RawScope)
	if !resourceChanged && !scopeChanged {
		return o
	}
	rewritten, _ := ParseOrigin(resource, scope) // as in Rewrite
	return rewritten
}

// rewriter returns a field's new bytes and true, or its old bytes and false.
type rewriter func(data []byte) ([]byte, bool)

func (edit Edit) span(message []byte) ([]byte, bool) {
	return rewriteFields(message, func(number uint64, data []byte) ([]byte, bool) {
		switch number {
		case 3:
			return edit.text(TraceStateKey)(data)
		case 5:
			return edit.text(NameKey)(data)
		case 9:
			return edit.attr(data)
		case 11:
			named, renamed := within(2, edit.text(NameKey))(data)
			event, changed := within(3, edit.attr)(named)
			return event, renamed || changed
		case 13:
			stated, restated := within(3, edit.text(TraceStateKey))(data)
			link, changed := within(4, edit.attr)(stated)
			return link, restated || changed
		case 15:
			return within(2, edit.text(StatusMessageKey))(data)
		}
		return data, false
	})
}

func (edit Edit) logRecord(message []byte) ([]byte, bool) {
	return rewriteFields(message, func(number uint64, data []byte) ([]byte, bool) {
		switch number {
		case 5:
			return edit.value(BodyKey, data)
		case 6:
			return edit.attr(data)
		case 12:
			return edit.text(NameKey)(data)
		}
		return data, false
	})
}

func (edit Edit) text(key string) rewriter {
	return func(text []byte) ([]byte, bool) {
		if value, changed := edit(key, StringValue(view(text))); changed {
			return unview(value.Text()), true
		}
		return text, false
	}
}

func (edit Edit) attr(message []byte) ([]byte, bool) {
	attr, _ := parseAttr(message)
	if key, changed := edit(AttributeKey, StringValue(attr.Key)); changed {
		return appendField(appendField(nil, 1, unview(key.Text())), 2, key.appendProto(nil)), true
	}
	return within(2, func(value []byte) ([]byte, bool) { return edit.value(attr.Key, value) })(message)
}

func (edit Edit) value(key string, message []byte) ([]byte, bool) {
	value, _ := parseValue(message)
	if replacement, changed := edit(key, value); changed {
		return replacement.appendProto(nil), true
	}
	switch value.Type {
	case TypeArray:
		return within(5, within(1, func(item []byte) ([]byte, bool) { return edit.value(key, item) }))(message)
	case TypeMap:
		return within(6, within(1, edit.attr))(message)
	default:
		return message, false
	}
}

// within applies a rewriter to each field of a message that has that number.
func within(want uint64, rewrite rewriter) rewriter {
	return func(message []byte) ([]byte, bool) {
		return rewriteFields(message, func(number uint64, data []byte) ([]byte, bool) {
			if number != want {
				return data, false
			}
			return rewrite(data)
		})
	}
}

func rewriteFields(message []byte, rewrite func(number uint64, data []byte) ([]byte, bool)) ([]byte, bool) {
	var out []byte
	kept := message // what follows the last change
	f := fields{rest: message}
	for from := f.rest; f.next(); from = f.rest {
		if f.tag&7 != wireBytes {
			continue
		}
		if data, changed := rewrite(f.tag>>3, f.data); changed {
			out = append(out, kept[:len(kept)-len(from)]...)
			out, kept = appendField(out, protowire.Number(f.tag>>3), data), f.rest
		}
	}
	if out == nil {
		return message, false
	}
	return append(out, kept...), true
}

// ArrayValue wraps items.
func ArrayValue(items []Value) Value {
	var data []byte
	for _, item := range items {
		data = appendField(data, 1, item.appendProto(nil))
	}
	return Value{Type: TypeArray, data: view(data)}
}

func (v Value) appendProto(dst []byte) []byte {
	number := protowire.Number(v.Type)
	switch v.Type {
	case TypeEmpty:
		return dst
	case TypeBool, TypeInt:
		return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), v.number)
	case TypeDouble:
		return protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), v.number)
	default:
		return appendField(dst, number, unview(v.data))
	}
}

// Locate returns where in Raw one of the record's own values is encoded. The value must not be empty.
func (r *Record) Locate(v Value) (from, to int) {
	from = int(uintptr(unsafe.Pointer(unsafe.StringData(v.data))) - uintptr(unsafe.Pointer(unsafe.SliceData(r.Raw))))
	return from, from + len(v.data)
}
