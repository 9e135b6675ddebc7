// Package content turns records into packs and back, keeping repeated text once.
//
// A volume is a numbered series of packs. A pack has a records section and a text section, each a zstd
// frame. A record is its own short bytes, with extents of the volume's text in place of its bodies.
// docs/format.md gives the bytes.
package content

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// longValue is the length from which any value is worth deduplicating, whatever its key.
const longValue = 96

// Outline says which stretches of a record's bytes differ from one record to the next.
type Outline struct {
	parts []part
	// breaks are where a string meets protobuf framing inside a part. Framing can look like a letter.
	breaks []int
}

// part is a body, or one of a span's fixed fields.
type part struct {
	from, to int
	field    int // an otlp.Field constant, or isBody
}

const isBody = -1

// Outliner makes outlines, which stay valid until Reset.
type Outliner struct {
	// IsContent picks the values that must be searchable even when they are short.
	IsContent func(key string) bool

	parts  []part
	breaks []int
}

// Reset lets the outliner reuse its memory.
func (o *Outliner) Reset() { o.parts, o.breaks = o.parts[:0], o.breaks[:0] }

// Outline finds a record's bodies.
func (o *Outliner) Outline(r *otlp.Record) Outline {
	firstPart, firstBreak := len(o.parts), len(o.breaks)
	for field, at := range r.Offsets {
		if at != 0 {
			o.parts = append(o.parts, part{int(at), int(at) + len(new(fields).bytes(field)), field})
		}
	}
	o.value(r, r.Body)
	o.attrs(r, r.Attrs)
	for i := range r.Events {
		o.attrs(r, r.Events[i].Attrs)
	}
	outline := Outline{parts: o.parts[firstPart:], breaks: o.breaks[firstBreak:]}
	outline.putInOrder()
	return outline
}

// putInOrder allows for protobuf's fields coming in any order.
func (o *Outline) putInOrder() {
	slices.Sort(o.breaks)
	slices.SortFunc(o.parts, func(a, b part) int { return cmp.Compare(a.from, b.from) })
	merged := o.parts[:0]
	for _, p := range o.parts {
		if last := len(merged) - 1; last >= 0 && p.from < merged[last].to {
			merged[last].to = max(merged[last].to, p.to)
		} else {
			merged = append(merged, p)
		}
	}
	o.parts = merged
}

func (o *Outliner) attrs(r *otlp.Record, attrs otlp.Attrs) {
	for len(attrs) > 0 {
		first := attrs[0]
		attrs = attrs[1:]
		size := len(first.Value.Encoded())
		if size == 0 {
			continue
		}
		if size >= longValue || o.IsContent(first.Key) {
			o.value(r, first.Value)
		}
		if len(attrs) == 0 {
			return
		}
		// The rest of a flattened list is one part, keys and all: the next call starts with the same bytes.
		list := listOf(first.Key)
		if list == "" {
			continue
		}
		from := endOf(r, first)
		to := from
		for ; len(attrs) > 0 && strings.HasPrefix(attrs[0].Key, list); attrs = attrs[1:] {
			if attr := attrs[0]; attr.Value.Encoded() != "" {
				to = endOf(r, attr)
				o.markStrings(r, attr.Value)
			}
		}
		if to > from {
			o.parts = append(o.parts, part{from, to, isBody})
		}
	}
}

// endOf returns where an attribute ends. SDKs write its key first, and the collector writes it last.
func endOf(r *otlp.Record, attr otlp.Attr) int {
	_, key := r.Locate(otlp.StringValue(attr.Key))
	_, value := r.Locate(attr.Value)
	return max(key, value)
}

// listOf returns the start of a key such as "messages.3.role", up to its index.
func listOf(key string) string {
	for i := 1; i < len(key); i++ {
		if key[i]-'0' < 10 && key[i-1] == '.' {
			return key[:i]
		}
	}
	return ""
}

func (o *Outliner) value(r *otlp.Record, value otlp.Value) {
	if value.Encoded() == "" {
		return
	}
	from, to := r.Locate(value)
	o.parts = append(o.parts, part{from, to, isBody})
	if value.Type == otlp.TypeArray || value.Type == otlp.TypeMap {
		o.markStrings(r, value)
	}
}

func (o *Outliner) markStrings(r *otlp.Record, value otlp.Value) {
	switch {
	case value.Type == otlp.TypeArray:
		for item := range value.Items() {
			o.markStrings(r, item)
		}
	case value.Type == otlp.TypeMap:
		for _, member := range value.Map() {
			o.markStrings(r, otlp.StringValue(member.Key))
			o.markStrings(r, member.Value)
		}
	case value.Encoded() != "":
		from, to := r.Locate(value)
		o.breaks = append(o.breaks, from, to)
	}
}
