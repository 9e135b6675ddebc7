package content

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// longValue is the length from which any value is a body, whatever its key.
const longValue = 96

// Outline is all the work on a record that needs no lock: where its bodies are, and their chunks' addresses.
type Outline struct {
	// NoHistory says that its bodies go on from no earlier ones, so the store can know each only as a whole.
	NoHistory bool

	raw   []byte
	parts []part
}

// span is some of a record's bytes.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// part is a body, or one of a span's fixed fields.
type part struct {
	span
	field  int // an otlp.Field constant, or isBody
	chunks []chunk
	// leaves are the strings and bytes of a body that has protobuf framing between them.
	leaves []leaf
}

const isBody = -1

type leaf struct {
	span
	binary bool
}

// Outliner makes outlines, which stay valid until Reset.
type Outliner struct {
	// IsSearchable picks the values that are bodies even when they are short.
	IsSearchable func(key string) bool
	Secret       Secret

	parts  []part
	chunks []chunk
	leaves []leaf
	// alike holds, by a hash of its start, the latest long body that has no leaves.
	alike [256]cutBody
}

type cutBody struct {
	text   []byte
	chunks []chunk
}

// Reset lets the outliner reuse its memory.
func (o *Outliner) Reset() {
	o.parts, o.chunks, o.leaves = o.parts[:0], o.chunks[:0], o.leaves[:0]
	clear(o.alike[:])
}

// Outline finds a record's bodies.
func (o *Outliner) Outline(r *otlp.Record) Outline {
	firstPart, firstLeaf := len(o.parts), len(o.leaves)
	for field, at := range r.Offsets {
		if at != 0 {
			o.parts = append(o.parts, part{span: span{int(at), int(at) + len(new(fields).bytes(field))}, field: field})
		}
	}
	o.value(r, r.Body)
	o.value(r, otlp.StringValue(r.StatusMessage))
	o.attrs(r, r.Attrs)
	for i := range r.Events {
		o.attrs(r, r.Events[i].Attrs)
	}
	// Protobuf's fields may come in any order.
	parts, leaves := inOrder(o.parts[firstPart:]), o.leaves[firstLeaf:]
	slices.SortFunc(leaves, func(a, b leaf) int { return cmp.Compare(a.from, b.from) })
	for i := range parts {
		if p := &parts[i]; p.field == isBody {
			p.leaves = leavesIn(leaves, p.span)
			o.cut(r.Raw, p)
		}
	}
	return Outline{raw: r.Raw, parts: parts}
}

// cut gives a body its chunks. The calls of one request often start with the same instructions or history, and
// comparing those is several times faster than cutting and hashing them again.
func (o *Outliner) cut(raw []byte, body *part) {
	const shortest, hashed = 1024, 256
	first, text := len(o.chunks), raw[body.from:body.to]
	if len(text) < shortest || len(body.leaves) > 0 {
		o.chunks = o.Secret.appendChunks(o.chunks, raw, body.span, body.leaves)
		body.chunks = o.chunks[first:]
		return
	}
	earlier, last := &o.alike[xxh3.Hash(text[:hashed])%uint64(len(o.alike))], chunk{span: span{to: body.from}}
	for _, c := range earlier.chunks {
		from, to := last.to-body.from, last.to-body.from+c.len()
		if !bytes.Equal(earlier.text[from:min(to+cutReach, len(earlier.text))], text[from:min(to+cutReach, len(text))]) {
			break
		}
		last = chunk{span{body.from + from, body.from + to}, c.address, c.prefix}
		o.chunks = append(o.chunks, last)
	}
	o.chunks = o.Secret.appendChunksFrom(o.chunks, raw, body.span, nil, last)
	body.chunks = o.chunks[first:]
	*earlier = cutBody{text, body.chunks}
}

// inOrder sorts parts, and joins those that overlap.
func inOrder(parts []part) []part {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.from, b.from) })
	merged := parts[:0]
	for _, p := range parts {
		if last := len(merged) - 1; last >= 0 && p.from < merged[last].to {
			merged[last].to = max(merged[last].to, p.to)
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}

// leavesIn returns the leaves that overlap a span.
func leavesIn(leaves []leaf, within span) []leaf {
	if len(leaves) == 0 {
		return nil
	}
	first, _ := slices.BinarySearchFunc(leaves, within.from+1, func(l leaf, at int) int { return l.to - at })
	end, _ := slices.BinarySearchFunc(leaves, within.to, func(l leaf, at int) int { return l.from - at })
	return leaves[first:max(first, end)]
}

func (o *Outliner) attrs(r *otlp.Record, attrs otlp.Attrs) {
	for len(attrs) > 0 {
		first := attrs[0]
		attrs = attrs[1:]
		size := len(first.Value.Encoded())
		if size == 0 {
			continue
		}
		if size >= longValue || o.IsSearchable(first.Key) {
			o.value(r, first.Value)
		}
		if len(attrs) == 0 {
			return
		}
		// The rest of a flattened list is one body, keys and all: the next call starts with the same bytes.
		list := listOf(first.Key)
		if list == "" {
			continue
		}
		from := endOf(r, first)
		to := from
		for ; len(attrs) > 0 && strings.HasPrefix(attrs[0].Key, list); attrs = attrs[1:] {
			if attr := attrs[0]; attr.Value.Encoded() != "" {
				to = endOf(r, attr)
				o.addLeaves(r, attr.Value)
			}
		}
		if to > from {
			o.parts = append(o.parts, part{span: span{from, to}, field: isBody})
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
	o.parts = append(o.parts, part{span: span{from, to}, field: isBody})
	if value.Type != otlp.TypeString {
		o.addLeaves(r, value)
	}
}

func (o *Outliner) addLeaves(r *otlp.Record, value otlp.Value) {
	switch {
	case value.Type == otlp.TypeArray:
		for item := range value.Items() {
			o.addLeaves(r, item)
		}
	case value.Type == otlp.TypeMap:
		for _, member := range value.Map() {
			o.addLeaves(r, otlp.StringValue(member.Key))
			o.addLeaves(r, member.Value)
		}
	case value.Encoded() != "":
		from, to := r.Locate(value)
		o.leaves = append(o.leaves, leaf{span{from, to}, value.Type == otlp.TypeBytes && to-from >= shortestMedia})
	}
}
