package dialect

import (
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Renderer turns flattened prompts into JSON. Each model call resends the history of the one before,
// so it keeps its last result and renders only the messages that are new. The zero value is ready.
type Renderer struct {
	attrs otlp.Attrs // those of the last history
	json  []byte
	// after holds the state after each of its messages, as far as they came in order.
	after []rendered
}

type rendered struct {
	attrs, bytes int
	absence      absence
}

// absence tells whether a list of messages has lost its text.
type absence struct {
	lost string // the marker of any value that expired or is damaged
	text bool
}

func (a *absence) note(m *Message) {
	for i := range m.Parts {
		switch text := m.Parts[i].Text; Absence(text) {
		case Available:
			a.text = a.text || text != "" || m.Parts[i].URL != ""
		case NotCaptured:
		default:
			a.lost = text
		}
	}
}

// marker returns what stands for the whole list, or "" if it can be shown.
func (a *absence) marker() string {
	if a.lost == "" && !a.text {
		return MarkerNotCaptured
	}
	return a.lost
}

func renderMessages(messages []Message) string {
	if len(messages) == 0 {
		return ""
	}
	var a absence
	for i := range messages {
		a.note(&messages[i])
	}
	if marker := a.marker(); marker != "" {
		return marker
	}
	return string(AppendMessages(nil, messages))
}

func (r *Renderer) flattened(v *view, f field) string {
	role := RoleUser
	if f == fieldCompletion {
		role = RoleAssistant
	}
	prefix, attrs := v.run(f)
	if attrs == nil {
		return renderMessages(flattenedMessages(v.list(f), role))
	}
	same := 0
	for same < len(attrs) && same < len(r.attrs) && attrs[same] == r.attrs[same] {
		same++
	}
	// A message is the same only if what follows it belongs to another, which same proves for all but the last.
	kept, _ := slices.BinarySearchFunc(r.after, same, func(m rendered, same int) int { return m.attrs - same })
	var state rendered
	if kept > 0 {
		state = r.after[kept-1]
	}
	r.attrs, r.after, r.json = attrs, r.after[:kept], r.json[:state.bytes]
	for _, it := range unflatten(attrs[state.attrs:], prefix) {
		m := flattenedMessage(it, role)
		separator := byte(',')
		if len(r.json) == 0 {
			separator = '['
		}
		r.json = appendMessage(append(r.json, separator), &m)
		state.attrs, state.bytes = state.attrs+len(it), len(r.json)
		state.absence.note(&m)
		r.after = append(r.after, state)
	}
	if marker := state.absence.marker(); marker != "" {
		return marker
	}
	r.json = append(r.json, ']')
	return string(r.json)
}

// run returns a field's flattened attributes if they lie together and in order of index, or else nil.
func (v *view) run(f field) (prefix string, attrs otlp.Attrs) {
	from := slices.IndexFunc(v.attrs, func(attr otlp.Attr) bool {
		prefix = listPrefix(attr.Key)
		return rules.lists[prefix].field == f
	})
	to, last := from, 0
	for ; to < len(v.attrs) && inList(v.attrs[to].Key, prefix); to++ {
		index, _ := cutIndex(v.attrs[to].Key, prefix)
		if index < last {
			return "", nil
		}
		last = index
	}
	if slices.ContainsFunc(v.attrs[to:], func(attr otlp.Attr) bool { return inList(attr.Key, prefix) }) {
		return "", nil
	}
	return prefix, v.attrs[from:to]
}
