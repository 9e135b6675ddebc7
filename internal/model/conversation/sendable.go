package conversation

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Sendable returns recorded messages as a provider takes them: each tool call with an id, and its result straight after.
// Libraries record calls with no id, each in a message of its own, or without their results. A result that was not recorded
// is empty, and one with no call becomes the user's text. Reasoning is left out, as it is taken back only with a signature.
func Sendable(recorded []dialect.Message) (messages []dialect.Message) {
	var open []dialect.Part
	answer := func(i int, text string) {
		result := dialect.Part{Type: dialect.PartToolResult, ID: open[i].ID, Name: open[i].Name, Text: text}
		messages, open = append(messages, dialect.Message{Role: dialect.RoleTool, Parts: []dialect.Part{result}}), slices.Delete(open, i, i+1)
	}
	answerAll := func() {
		for len(open) > 0 {
			answer(0, "")
		}
	}
	for n, m := range recorded {
		var parts, calls []dialect.Part
		for _, part := range m.Parts {
			if part.Type == dialect.PartToolResult {
				if i := callOf(part, open); i >= 0 {
					answer(i, part.Text)
					continue
				}
				part = dialect.Part{Type: dialect.PartText, Text: part.Text}
			} else if part.Type == dialect.PartToolCall {
				part.ID = cmp.Or(part.ID, "call_"+strconv.Itoa(n)+"_"+strconv.Itoa(len(calls)))
				calls = append(calls, part)
			}
			if part.Type != dialect.PartReasoning {
				parts = append(parts, part)
			}
		}
		if m.Parts = parts; m.Role == dialect.RoleTool {
			m.Role = dialect.RoleUser
		}
		switch last := len(messages) - 1; {
		case parts == nil:
		case len(open) > 0 && m.Role == dialect.RoleAssistant && messages[last].Role == dialect.RoleAssistant:
			messages[last].Parts, open = append(messages[last].Parts, parts...), append(open, calls...)
		default:
			answerAll()
			messages, open = append(messages, m), calls
		}
	}
	answerAll()
	return messages
}

// callOf finds the call that a result answers: by its id, or else by its tool, or else as the first. It is -1 if none is open.
func callOf(result dialect.Part, open []dialect.Part) int {
	if i := slices.IndexFunc(open, func(call dialect.Part) bool { return call.ID == result.ID }); i >= 0 || len(open) == 0 {
		return i
	}
	return max(0, slices.IndexFunc(open, func(call dialect.Part) bool { return call.Name == result.Name }))
}
