package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// ParseMessages reads a prompt or a completion in the form of any provider or framework. What has
// no role gets the given one, and what is no known form is one message of text.
func ParseMessages(text, role string) []Message { return parser{}.messages(text, role) }

// parser reads messages. With a PromptReader it skips those that it has read before.
type parser struct{ reader *PromptReader }

func (p parser) messages(text, role string) []Message {
	if value := parseContainer(text); value.Exists() {
		messages := p.appendMessages(nil, value, role, 0)
		if len(messages) > 0 || isEmptyContainer(text) || endsStream(value) {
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
			m.Parts = append(slices.Clip(m.Parts), Part{Type: PartOther, Text: string(name) + ":" + other.value.Raw + "}"})
		}
	}
	return messages
}

// endsStream reports Gemini's last chunk, which Google ADK gives as the whole of a streamed reply with tool calls.
func endsStream(value gjson.Result) bool {
	return objectOf(value).get("usageMetadata", "usage_metadata").IsObject()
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
func (p parser) appendMessages(messages []Message, value gjson.Result, role string, depth int) []Message {
	switch {
	case depth > limits.MessageDepth:
		return messages
	case p.reader != nil && len(value.Raw) >= shortList && value.IsArray() && strings.HasPrefix(strings.TrimSpace(value.Raw[1:]), "{"):
		return p.reader.appendList(messages, value.Raw, role, depth)
	}
	return p.appendItems(messages, value, role, depth, func(gjson.Result, int) {})
}

// appendItems tells ended of each item that ends a message, with the count of messages so far.
func (p parser) appendItems(messages []Message, value gjson.Result, role string, depth int, ended func(item gjson.Result, count int)) []Message {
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
			if speaker := normalRole(firstString(item)); isUsualRole(speaker) && item.Get("#").Int() == 2 { // LangChain's (role, text)
				messages = append(messages, Message{Role: speaker, Parts: appendParts(nil, item.Get("1"), depth+1)})
			} else {
				messages = p.appendMessages(messages, item, role, depth+1)
			}
		case isToolDefinition(o):
		case roleOf(o) != "":
			flush()
			messages = append(messages, readMessage(o, role, depth))
		default:
			part, known := readPart(o, depth)
			switch own := partRole(part, role); {
			case !known:
				flush()
				messages = p.appendEnvelope(messages, o, role, depth+1)
			case own != role:
				flush()
				messages = append(messages, Message{Role: own, Parts: []Part{part}})
			default:
				loose = append(loose, part)
			}
		}
		if len(loose) == 0 {
			ended(item, len(messages))
		}
	})
	flush()
	return messages
}

// firstString returns an array's first item if that is a string, and reads no further.
func firstString(array gjson.Result) string {
	if !strings.HasPrefix(strings.TrimSpace(array.Raw[1:]), `"`) {
		return ""
	}
	return array.Get("0").Str
}

// isToolDefinition knows the tools that Langfuse's handler for LangChain lists among a prompt's messages.
func isToolDefinition(o object) bool {
	if o.get("role").Str != RoleTool || o.get("tool_call_id").Exists() {
		return false
	}
	content := objectOf(o.get("content"))
	return content.get("type").Str == "function" && content.get("function").IsObject() ||
		content.get("name").Exists() && content.get("input_schema").Exists()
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
	if role := normalRole(o.get("role").Str); isUsualRole(role) || role == RoleDeveloper {
		return role
	} else if role != "" && o.get("additional_kwargs").Exists() { // Langfuse puts a tool's name in the place of its role
		return RoleTool
	} else if role != "" {
		return role
	}
	if role := normalRole(o.get("type").Str); isUsualRole(role) && o.get("content").Exists() {
		return role
	}
	return ""
}

// appendEnvelope finds the messages in a request, a response, or the arguments of a traced function.
func (p parser) appendEnvelope(messages []Message, o object, role string, depth int) []Message {
	before := len(messages)
	if class := o.get("id").Array(); o.get("lc").Exists() && len(class) > 0 { // a serialised LangChain message
		if classRole := normalRole(class[len(class)-1].Str); isUsualRole(classRole) {
			return append(messages, readMessage(objectOf(o.get("kwargs")), classRole, depth))
		}
	}
	inner := []string{"choices", "candidates", "generations", "replies", "message", "output", "outputs", "messages", "data", "response", "result", "answer", "raw"}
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
		if messages = p.appendMessages(messages, o.get(name), role, depth); len(messages) > withSystem {
			break
		}
	}
	if len(messages) == withSystem {
		if content := o.get("content"); roleOf(objectOf(content)) != "" { // Gemini's candidate
			messages = p.appendMessages(messages, content, role, depth)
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
	if sent := o.get("role").Str; m.Role == RoleTool && sent != "" && normalRole(sent) != RoleTool {
		m.Name = cmp.Or(m.Name, sent)
	}
	extra := objectOf(o.get("additional_kwargs")) // where LangChain keeps what the provider sent
	if reasoning := cmp.Or(o.get("reasoning_content", "reasoning").Str, extra.get("reasoning_content").Str); reasoning != "" {
		m.Parts = []Part{{Type: PartReasoning, Text: reasoning}}
	}
	m.Parts = appendParts(m.Parts, o.get("parts", "content", "text", "refusal"), depth+1)
	for _, holder := range [...]object{o, extra} {
		if hasToolCall(m.Parts) { // LangChain lists a call in several places
			break
		}
		each(holder.get("tool_calls", "toolCalls", "function_call"), func(call gjson.Result) {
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
	m.readPlaceholders()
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
