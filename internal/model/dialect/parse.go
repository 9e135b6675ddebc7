package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// ParseMessages reads a prompt or a completion in the form of any provider or framework. What has
// no role gets the given one, and what is no known form is one message of text.
func ParseMessages(text, role string) []Message {
	if value := parseContainer(text); value.Exists() {
		messages := appendMessages(nil, value, role, 0)
		if len(messages) > 0 || isEmptyContainer(text) {
			return withOtherMembers(messages, value)
		}
	}
	return []Message{textMessage(role, PlainText(text))}
}

// withOtherMembers keeps the rest of a plain object, such as {"answer": …, "sources": …}, of which
// one member was taken for the message.
func withOtherMembers(messages []Message, value gjson.Result) []Message {
	if len(messages) != 1 || len(messages[0].Parts) != 1 || messages[0].Parts[0].Type != PartText {
		return messages
	}
	o, m := objectOf(value), &messages[0]
	taken := slices.IndexFunc(o, func(other member) bool { return other.value.Str == m.Parts[0].Text })
	if taken < 0 || roleOf(o) != "" || o.get("model", "usage").Exists() || o.get("type").Str == string(PartText) {
		return messages
	}
	for i, other := range o {
		if i != taken && !isEmptyContainer(other.value.Raw) {
			name := otlp.AppendJSONString([]byte("{"), other.name)
			m.Parts = append(m.Parts, Part{Type: PartOther, Text: string(name) + ":" + other.value.Raw + "}"})
		}
	}
	return messages
}

func isEmptyContainer(text string) bool { return text == "[]" || text == "{}" }

// PlainText undoes the quotes that some libraries put around a plain value.
func PlainText(text string) string {
	if value := unquote(text); len(value) < len(text) && text[0] == '"' && gjson.Valid(text) {
		return value
	}
	return text
}

// appendMessages reads a message, a list of them, or a request or response around them.
func appendMessages(messages []Message, value gjson.Result, role string, depth int) []Message {
	if depth > limits.MessageDepth {
		return messages
	}
	var loose []Part // parts with no message around them
	flush := func() {
		if len(loose) > 0 {
			messages, loose = append(messages, Message{Role: role, Parts: loose}), nil
		}
	}
	each(value, func(item gjson.Result) {
		o := objectOf(item)
		switch {
		case item.Type == gjson.String && depth > 0:
			loose = appendText(loose, item.Str)
		case item.IsArray():
			flush()
			if pair := item.Array(); len(pair) == 2 && isUsualRole(normalRole(pair[0].Str)) { // LangChain's (role, text)
				messages = append(messages, Message{Role: normalRole(pair[0].Str), Parts: appendParts(nil, pair[1], depth+1)})
			} else {
				messages = appendMessages(messages, item, role, depth+1)
			}
		case roleOf(o) != "":
			flush()
			messages = append(messages, readMessage(o, role, depth))
		default:
			part, known := readPart(o, depth)
			switch own := partRole(part, role); {
			case !known:
				flush()
				messages = appendEnvelope(messages, o, role, depth+1)
			case own != role:
				flush()
				messages = append(messages, Message{Role: own, Parts: []Part{part}})
			default:
				loose = append(loose, part)
			}
		}
	})
	flush()
	return messages
}

// partRole returns whose a part is that stands among messages, as tool traffic does in OpenAI's Responses API.
func partRole(part Part, role string) string {
	switch {
	case part.Type == PartToolResult:
		return RoleTool
	case role == RoleUser && (part.Type == PartToolCall || part.Type == PartReasoning):
		return RoleAssistant
	}
	return role
}

func isUsualRole(role string) bool {
	return role == RoleUser || role == RoleAssistant || role == RoleSystem || role == RoleTool
}

// roleOf returns the role of a message, and "" for any other object. LangChain has it as the type.
func roleOf(o object) string {
	if role := o.get("role").Str; role != "" {
		return normalRole(role)
	}
	if role := normalRole(o.get("type").Str); isUsualRole(role) && o.get("content").Exists() {
		return role
	}
	return ""
}

// appendEnvelope finds the messages in a request, a response, or the arguments of a traced function.
func appendEnvelope(messages []Message, o object, role string, depth int) []Message {
	before := len(messages)
	if class := o.get("id").Array(); o.get("lc").Exists() && len(class) > 0 { // a serialised LangChain message
		if classRole := normalRole(class[len(class)-1].Str); isUsualRole(classRole) {
			return append(messages, readMessage(objectOf(o.get("kwargs")), classRole, depth))
		}
	}
	inner := []string{"choices", "candidates", "generations", "message", "output", "outputs", "messages", "data", "response", "result", "answer"}
	if role != RoleAssistant {
		inner = []string{"messages", "contents", "input", "prompt", "prompts", "inputs", "message", "data", "query", "question", "args", "kwargs"}
		system := o.get("system", "instructions", "system_instruction", "systemInstruction")
		if !system.Exists() {
			system = objectOf(o.get("config")).get("system_instruction", "systemInstruction")
		}
		if parts := objectOf(system).get("parts"); parts.Exists() {
			system = parts
		}
		if parts := appendParts(nil, system, depth); len(parts) > 0 {
			messages = append(messages, Message{Role: RoleSystem, Parts: parts})
		}
	}
	withSystem := len(messages)
	for _, name := range inner {
		if messages = appendMessages(messages, o.get(name), role, depth); len(messages) > withSystem {
			break
		}
	}
	if len(messages) == withSystem {
		if content := o.get("content"); roleOf(objectOf(content)) != "" { // Gemini's candidate
			messages = appendMessages(messages, content, role, depth)
		} else if m := readMessage(o, role, depth); len(m.Parts) > 0 {
			messages = append(messages, m)
		}
	}
	if len(messages) > before {
		last := &messages[len(messages)-1]
		last.Finish = cmp.Or(last.Finish, finishOf(o))
	}
	return messages
}

func finishOf(o object) string {
	return o.get("finish_reason", "finishReason", "stop_reason", "stopReason").Str
}

func readMessage(o object, role string, depth int) Message {
	m := Message{Role: cmp.Or(roleOf(o), role), Name: o.get("name").Str, Finish: finishOf(o)}
	m.Parts = appendParts(nil, o.get("parts", "content", "text", "refusal"), depth+1)
	if !hasToolCall(m.Parts) { // LangChain lists Anthropic's calls in both places
		each(o.get("tool_calls", "toolCalls", "function_call"), func(call gjson.Result) {
			if call.IsObject() {
				m.Parts = append(m.Parts, toolCallPart(objectOf(call)))
			}
		})
	}
	if callID := o.text("tool_call_id"); m.Role == RoleTool {
		m.markToolResult(cmp.Or(callID, o.text("id")))
	} else {
		m.markToolResult(callID)
	}
	return m
}

func hasToolCall(parts []Part) bool {
	for i := range parts {
		if parts[i].Type == PartToolCall {
			return true
		}
	}
	return false
}
