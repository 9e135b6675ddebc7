package llm

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// History is the few messages of a request that say which conversation it continues, and with what. The
// rest, which is nearly all of a long one, is not decoded.
type History struct {
	// Opening is the first message after the instructions, and Latest the last of all.
	Opening, Latest []dialect.Message
	// Answer is the model's last reply, Question the message before it, and Since all that follows it.
	Question, Answer, Since []dialect.Message
	// PreviousResponse is the id of a reply that the provider keeps.
	PreviousResponse string
}

// History reads where the request stands in its conversation.
func (r *Request) History() History {
	h := History{PreviousResponse: r.get("previous_response_id").Str}
	if len(r.items) == 0 {
		h.Opening = []dialect.Message{Text(dialect.RoleUser, r.get("input").Str)}
		h.Latest = h.Opening
		return h
	}
	read := func(from, to int) []dialect.Message {
		return dialect.ParseMessages("["+strings.Join(r.items[from:to], ",")+"]", dialect.RoleUser)
	}
	first := max(0, slices.IndexFunc(r.items, func(item string) bool {
		role := gjson.Get(item, "role").Str
		return role != "system" && role != "developer"
	}))
	h.Opening = read(first, first+1)
	end := len(r.items)
	if h.Latest = h.Opening; end-1 > first {
		h.Latest = read(end-1, end)
	}
	for end > 0 && !isAnswer(r.items[end-1]) {
		end--
	}
	start := end
	for start > 0 && isAnswer(r.items[start-1]) {
		start--
	}
	if start > 0 {
		h.Question, h.Answer = read(start-1, start), read(start, end)
	}
	if start > 0 || h.PreviousResponse != "" {
		h.Since = read(end, len(r.items))
	}
	return h
}

// isAnswer also knows the items of Responses that have no role.
func isAnswer(item string) bool {
	if role := gjson.Get(item, "role").Str; role != "" {
		return role == dialect.RoleAssistant
	}
	kind := gjson.Get(item, "type").Str
	return kind == "reasoning" || strings.HasSuffix(kind, "_call")
}

// Messages decodes the whole prompt, with its instructions first.
func (r *Request) Messages() (all []dialect.Message) {
	messages, instructions := r.Prompt()
	if instructions != "" {
		all = dialect.ParseMessages(instructions, dialect.RoleSystem)
	}
	return append(all, dialect.ParseMessages(messages, dialect.RoleUser)...)
}
