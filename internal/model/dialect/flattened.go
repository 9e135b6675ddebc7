package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// item is one member of a flattened array: its attributes, less the prefix and the index.
type item otlp.Attrs

// last returns the value whose key is name, or ends in a dot and name.
func (it item) last(name string) otlp.Value {
	for _, attr := range it {
		if rest, found := strings.CutSuffix(attr.Key, name); found && (rest == "" || rest[len(rest)-1] == '.') {
			return attr.Value
		}
	}
	return otlp.Value{}
}

// list returns the items of a field's flattened arrays. Of two dialects' arrays for one field,
// content is taken from the first only, since the second repeats it.
func (v *view) list(f field) (items []item) {
	var done []string
	for _, attr := range v.attrs {
		if slices.ContainsFunc(done, func(prefix string) bool { return inList(attr.Key, prefix) }) {
			continue
		}
		prefix := listPrefix(attr.Key)
		if r, known := rules.lists[prefix]; known && r.field == f {
			items, done = append(items, unflatten(v.attrs, prefix)...), append(done, prefix)
			if f.isContent() {
				break
			}
		}
	}
	return items
}

// unflatten returns the items under a prefix by their indexes, which may come in any order and have gaps.
func unflatten(attrs otlp.Attrs, prefix string) (items []item) {
	type indexed struct {
		index int
		attr  otlp.Attr
	}
	var all []indexed
	for i, attr := range attrs {
		if !inList(attr.Key, prefix) {
			continue
		}
		if all == nil {
			all = make([]indexed, 0, len(attrs)-i)
		}
		index, rest := cutIndex(attr.Key, prefix)
		all = append(all, indexed{index, otlp.Attr{Key: rest, Value: attr.Value}})
	}
	if byIndex := func(a, b indexed) int { return cmp.Compare(a.index, b.index) }; !slices.IsSortedFunc(all, byIndex) {
		slices.SortStableFunc(all, byIndex)
	}
	members, from := make(item, len(all)), 0
	for i := range all {
		members[i] = all[i].attr
		if i+1 == len(all) || all[i+1].index != all[i].index {
			items, from = append(items, members[from:i+1]), i+1
		}
	}
	return items
}

// cutIndex splits a key that is in the list with that prefix.
func cutIndex(key, prefix string) (index int, rest string) {
	for rest = key[len(prefix)+1:]; rest != "" && rest[0]-'0' <= 9; rest = rest[1:] {
		index = index*10 + int(rest[0]-'0')
	}
	return index, strings.TrimPrefix(rest, ".")
}

// flattenedMessages reads the messages of OpenInference, and the former ones of OpenLLMetry.
func flattenedMessages(items []item, role string) []Message {
	messages := make([]Message, len(items))
	for i, it := range items {
		messages[i] = flattenedMessage(it, role)
	}
	return messages
}

func flattenedMessage(it item, role string) Message {
	m := Message{Role: role}
	var callID string
	var call Part
	nested := false
	for i := range it {
		attr := &it[i]
		var isOpenInference bool
		attr.Key, isOpenInference = strings.CutPrefix(attr.Key, "message.")
		switch text := attr.Value.Text(); attr.Key {
		case "role":
			m.Role = normalRole(text)
		case "name":
			m.Name = text
		case "finish_reason":
			m.Finish = text
		case "tool_call_id":
			callID = text
		case "content", "user":
			if isOpenInference {
				m.Parts = appendText(m.Parts, text)
			} else {
				m.Parts = appendEmbedded(m.Parts, text)
			}
		case "function_call_name", "function_call.name":
			call.Name = text
		case "function_call_arguments_json", "function_call.arguments":
			call.Text = text
		default:
			nested = true
		}
	}
	if nested {
		for _, text := range unflatten(otlp.Attrs(it), "content") { // the Claude Agent SDK's
			m.Parts = appendText(m.Parts, text[0].Value.Text())
		}
		for _, content := range unflatten(otlp.Attrs(it), "contents") {
			m.Parts = append(m.Parts, flattenedPart(content))
		}
		for _, c := range unflatten(otlp.Attrs(it), "tool_calls") {
			m.Parts = append(m.Parts, Part{Type: PartToolCall, ID: c.last("id").Text(), Name: c.last("name").Text(), Text: c.last("arguments").Text()})
		}
	}
	if call.Name != "" {
		call.Type = PartToolCall
		m.Parts = append(m.Parts, call)
	}
	m.markToolResult(callID)
	return m
}

func flattenedPart(content item) Part {
	if url := content.last("url").Text(); url != "" {
		return mediaPart(cmp.Or(content.last("type").Text(), "image"), "", url, "")
	}
	if content.last("type").Text() == "reasoning" {
		return Part{Type: PartReasoning, Text: content.last("text").Text()}
	}
	return Part{Type: PartText, Text: content.last("text").Text()}
}
