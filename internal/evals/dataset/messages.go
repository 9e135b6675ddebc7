package dataset

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Messages reads the input as a conversation if it is one, and otherwise as what the user says.
func (i *Item) Messages() []dialect.Message {
	list := gjson.ParseBytes(i.Input)
	if list.IsObject() {
		list = list.Get("messages")
	}
	if list.IsArray() && list.Get("0.role").Exists() {
		if messages := dialect.ParseMessages(list.Raw, dialect.RoleUser); len(messages) > 0 {
			return messages
		}
	}
	return []dialect.Message{{Role: dialect.RoleUser, Parts: []dialect.Part{{Type: dialect.PartText, Text: Text(i.Input)}}}}
}

// Question is the input as a check reads it: as it is written, unless it has files, which are then only named.
func (i *Item) Question() string {
	messages := i.Messages()
	if !slices.ContainsFunc(messages, func(m dialect.Message) bool { return m.Media() != nil }) {
		return Text(i.Input)
	}
	said := make([]string, len(messages))
	for n, m := range messages {
		said[n] = Said(m)
	}
	return strings.Join(said, "\n")
}

// Said is a message's text, and the kind of each file in it.
func Said(m dialect.Message) string {
	text := m.FullText()
	for _, file := range m.Media() {
		text += " [" + file.Modality + "]"
	}
	return strings.TrimPrefix(text, " ")
}

// Conversation returns the input that Messages reads as these.
func Conversation(messages []dialect.Message) jsontext.Value {
	list := make([]any, len(messages))
	for i, m := range messages {
		if len(m.Parts) == 1 && m.Parts[0].Type == dialect.PartText {
			list[i] = map[string]string{"role": m.Role, "content": m.Parts[0].Text}
		} else {
			one := dialect.AppendMessages(nil, []dialect.Message{m})
			list[i] = jsontext.Value(one[1 : len(one)-1])
		}
	}
	input, _ := json.Marshal(list, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // nothing else can fail
	return input
}
