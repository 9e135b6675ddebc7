package dialect

import (
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/gjson"
)

// PromptReader parses a series of prompts. Each resends the history of an earlier one, which the reader
// skips by comparing bytes. Prompts share the messages of that history, which hold no view of a record and
// must not be changed. The zero value is ready.
type PromptReader struct {
	renderer Renderer
	recent   []*parsedList // the latest first
}

// parsedList is a JSON array of messages.
type parsedList struct {
	json     string
	role     string
	messages []Message
	// stops are the places after an item from which parsing can go on.
	stops []listStop
}

type listStop struct{ bytes, messages int }

const (
	// listsKept is how many conversations can take turns, as an agent's and its helpers' do, and each still be skipped.
	listsKept = 6
	// shortList is the size below which a list is not worth a place among those.
	shortList = 1 << 10
)

// Prompt returns the messages that a step was given, instructions first, and why any of them have no text.
func (r *PromptReader) Prompt(c *Content) ([]Message, Availability) {
	bodies := c.PromptBodies(&r.renderer)
	return promptOf(bodies, parser{r}), Lost(bodies)
}

// appendList reads an array of messages, less the start that it shares with a recent one.
func (r *PromptReader) appendList(messages []Message, json, role string, depth int) []Message {
	list := r.resume(json, role)
	rest, skipped := json, 0
	if last := len(list.stops) - 1; last >= 0 {
		skipped = list.stops[last].bytes - len("[")
		rest = "[" + json[list.stops[last].bytes:]
	}
	known := len(list.messages)
	list.messages = parser{}.appendItems(list.messages, gjson.Parse(rest), role, depth, func(item gjson.Result, count int) {
		// An item that was cut short ends with its list, and would read differently in a whole one.
		if end := item.Index + len(item.Raw); end < len(rest) {
			list.stops = append(list.stops, listStop{skipped + end, count})
		}
	})
	for i := known; i < len(list.messages); i++ {
		list.messages[i] = list.messages[i].Clone()
	}
	return append(messages, list.messages...)
}

// resume returns a list that holds what a recent one has of the start of json.
func (r *PromptReader) resume(json, role string) *parsedList {
	list := &parsedList{json: json, role: role}
	replaced := listsKept - 1
	for i, earlier := range r.recent {
		shared := CommonPrefix(earlier.json, json)
		stops := sort.Search(len(earlier.stops), func(at int) bool { return earlier.stops[at].bytes > shared })
		if earlier.role != role || stops <= len(list.stops) {
			continue
		}
		list.stops, list.messages = earlier.stops[:stops:stops], slices.Clip(earlier.messages[:earlier.stops[stops-1].messages])
		if replaced = listsKept - 1; shared > len(earlier.json)/2 {
			replaced = i
		}
	}
	if replaced < len(r.recent) {
		r.recent = slices.Delete(r.recent, replaced, replaced+1)
	}
	r.recent = slices.Insert(r.recent, 0, list)
	return list
}

// Extends reports that a step's prompt is a list of messages that starts with all of an earlier step's. It parses neither.
func (c *Content) Extends(earlier *Content) bool {
	var renderer Renderer
	return slices.EqualFunc(earlier.PromptBodies(&renderer), c.PromptBodies(&renderer), func(before, after Body) bool {
		start, isList := strings.CutSuffix(before.Text, "}]")
		return before.Text == after.Text || isList && !before.System && strings.HasPrefix(after.Text, start)
	})
}

// CommonPrefix returns how many first bytes two texts share.
func CommonPrefix(a, b string) (size int) {
	limit := min(len(a), len(b))
	for step := 4096; step > 0; step /= 16 {
		for size+step <= limit && a[size:size+step] == b[size:size+step] {
			size += step
		}
	}
	return size
}

// Clone returns a message that holds no view of its record.
func (m Message) Clone() Message {
	m.Role, m.Name, m.Finish, m.Parts = strings.Clone(m.Role), strings.Clone(m.Name), strings.Clone(m.Finish), slices.Clone(m.Parts)
	for i := range m.Parts {
		p := &m.Parts[i]
		for _, text := range [...]*string{&p.Text, &p.ID, &p.Name, &p.MediaType, &p.URL} {
			*text = strings.Clone(*text)
		}
	}
	return m
}
