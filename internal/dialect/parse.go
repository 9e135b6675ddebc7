package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/limits"
)

// ParseMessages reads a prompt or a completion in the form of any provider or framework. What has
// no role gets the given one, and what is no known form is one message of text.
func ParseMessages(text, role string) []Message {
	if value := parseContainer(text); value.Exists() {
		messages := appendMessages(nil, value, role, 0)
		if len(messages) > 0 || isEmptyContainer(text) {
			return messages
		}
	}
	return []Message{textMessage(role, PlainText(text))}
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
		case item.Type == gjson.String:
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
			if part, known := readPart(o, depth); known && part.Type == PartToolResult && role != RoleTool {
				flush()
				messages = append(messages, Message{Role: RoleTool, Parts: []Part{part}})
			} else if known && part.Type == PartToolCall && role == RoleUser {
				flush()
				messages = append(messages, Message{Role: RoleAssistant, Parts: []Part{part}})
			} else if known {
				loose = append(loose, part)
			} else {
				flush()
				messages = appendEnvelope(messages, o, role, depth+1)
			}
		}
	})
	flush()
	return messages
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

func appendText(parts []Part, text string) []Part {
	if text == "" {
		return parts
	}
	return append(parts, Part{Type: PartText, Text: text})
}

func appendParts(parts []Part, content gjson.Result, depth int) []Part {
	each(content, func(item gjson.Result) {
		if item.Type == gjson.String {
			parts = appendText(parts, item.Str)
		} else if part, known := readPart(objectOf(item), depth); known {
			parts = append(parts, part)
		} else {
			parts = append(parts, Part{Type: PartOther, Text: item.Raw})
		}
	})
	return parts
}

// appendEmbedded reads a message's content from an attribute, which is text or else parts as JSON.
func appendEmbedded(parts []Part, content string) []Part {
	if !strings.HasPrefix(content, `[{"`) {
		return appendText(parts, content)
	}
	// A tool's result is often a JSON array too. It stays whole unless it is nothing but parts.
	all, onlyParts := parts, true
	parseContainer(content).ForEach(func(_, item gjson.Result) bool {
		o := objectOf(item)
		part, known := readPart(o, 0)
		onlyParts = known && (len(o) == 1 || o.get("type").Exists())
		all = append(all, part)
		return onlyParts
	})
	if !onlyParts || len(all) == len(parts) {
		return appendText(parts, content)
	}
	return all
}

func readPart(o object, depth int) (Part, bool) {
	if depth > limits.MessageDepth {
		return Part{}, false
	}
	switch partType := o.get("type").Str; partType {
	case "text", "input_text", "output_text", "refusal":
		return Part{Type: PartText, Text: o.text("content", "text", "refusal", "value")}, true
	case "reasoning", "thinking", "redacted_thinking":
		return Part{Type: PartReasoning, Text: contentText(o.get("content", "text", "thinking", "summary"), depth)}, true
	case "summary_text", "reasoning_text":
		return Part{Type: PartText, Text: o.text("text")}, true
	case "tool_call", "tool-call", "tool_use", "toolUse", "function_call", "function", "server_tool_use", "custom_tool_call":
		return toolCallPart(o), true
	case "tool_call_response", "tool-result", "tool_result", "toolResult", "function_call_output", "custom_tool_call_output":
		return toolResultPart(o, depth), true
	case "blob", "uri", "file", "image", "image_url", "image-url", "input_image", "input_audio", "audio", "input_file", "document", "binary":
		return readMedia(o, partType), true
	case "":
		return readUntypedPart(o, depth)
	}
	return Part{}, false
}

// readUntypedPart reads the parts of Gemini and Bedrock, whose one member names their type.
func readUntypedPart(o object, depth int) (Part, bool) {
	if call := o.get("toolUse", "functionCall", "function_call"); call.IsObject() {
		return toolCallPart(objectOf(call)), true
	}
	if result := o.get("toolResult", "functionResponse", "function_response"); result.IsObject() {
		return toolResultPart(objectOf(result), depth), true
	}
	if media := o.get("inline_data", "inlineData", "file_data", "fileData"); media.IsObject() {
		return readMedia(objectOf(media), ""), true
	}
	if reasoning := o.get("reasoningContent"); reasoning.IsObject() {
		return Part{Type: PartReasoning, Text: reasoning.Get("reasoningText.text").Str}, true
	}
	if o.get("toolName").Exists() && o.get("toolCallId").Exists() {
		return toolCallPart(o), true
	}
	if text := o.get("text"); text.Type == gjson.String && !o.get("toolCalls", "tool_calls", "message", "finish_reason").Exists() {
		if o.get("thought").Bool() {
			return Part{Type: PartReasoning, Text: text.Str}, true
		}
		return Part{Type: PartText, Text: text.Str}, true
	}
	return Part{}, false
}

func callIDOf(o object) string {
	return o.text("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
}

func toolCallPart(o object) Part {
	part := Part{Type: PartToolCall, ID: callIDOf(o)}
	if function := o.get("function"); function.IsObject() {
		o = objectOf(function)
	}
	part.Name, part.Text = o.text("name", "toolName"), o.text("arguments", "input", "args")
	return part
}

func toolResultPart(o object, depth int) Part {
	result := o.get("response", "result", "output", "content")
	if wrapped := objectOf(result); len(wrapped) == 2 && wrapped.get("type").Exists() && wrapped.get("value").Exists() {
		result = wrapped.get("value") // the Vercel AI SDK's
	}
	return Part{Type: PartToolResult, ID: callIDOf(o), Name: o.text("name", "toolName"), Text: contentText(result, depth)}
}

// contentText returns a list of text parts as their text, and any other value as it is.
func contentText(value gjson.Result, depth int) string {
	if !value.IsArray() {
		return jsonText(value)
	}
	var texts []string
	onlyText := true
	value.ForEach(func(_, item gjson.Result) bool {
		o := objectOf(item)
		part, _ := readPart(o, depth+1)
		onlyText = part.Type == PartText && (len(o) == 1 || o.get("type").Exists())
		texts = append(texts, part.Text)
		return onlyText
	})
	if !onlyText || len(texts) == 0 {
		return value.Raw
	}
	return strings.Join(texts, "\n")
}

func readMedia(o object, partType string) Part {
	modality := cmp.Or(o.get("modality").Str, partType)
	if inner := o.get("image_url", "source", "input_audio", "file"); inner.IsObject() {
		o = append(objectOf(inner), o...)
	}
	return mediaPart(modality, o.get("mime_type", "mimeType", "media_type", "mediaType").Str,
		o.get("url", "uri", "image_url", "file_uri", "fileUri", "file_url").Str, o.get("data", "content", "image", "file_data").Str)
}
