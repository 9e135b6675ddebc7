package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
)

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
			return
		}
		o := objectOf(item)
		if part, known := readPart(o, depth); known {
			parts = append(parts, part)
		} else if !isStreamMarker(o) {
			parts = append(parts, Part{Type: PartOther, Text: item.Raw})
		}
	})
	return parts
}

// isStreamMarker knows the parts with which the Vercel AI SDK notes an event of a provider's stream.
func isStreamMarker(o object) bool {
	return len(o) == 2 && o.get("type").Str == "custom" && o.get("kind").Exists() || len(o) == 1 && o.get("type").Str == "step-start"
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
	case string(PartOther):
		return Part{Type: PartOther, Text: o.text("content")}, true
	case "", "functionCall": // LangChain gives Gemini's part a type
		return readUntypedPart(o, depth)
	}
	return Part{}, false
}

// readUntypedPart reads the parts of Gemini, Bedrock and Genkit, whose one member names their type.
func readUntypedPart(o object, depth int) (Part, bool) {
	if call := o.get("toolUse", "functionCall", "function_call", "toolRequest"); call.IsObject() {
		return toolCallPart(objectOf(call)), true
	}
	if result := o.get("toolResult", "functionResponse", "function_response", "toolResponse"); result.IsObject() {
		return toolResultPart(objectOf(result), depth), true
	}
	if media := o.get("inline_data", "inlineData", "file_data", "fileData"); media.IsObject() {
		return readMedia(objectOf(media), ""), true
	}
	if reasoning := o.get("reasoningContent"); reasoning.IsObject() {
		return Part{Type: PartReasoning, Text: reasoning.Get("reasoningText.text").Str}, true
	}
	if o.get("toolName").Exists() && o.get("toolCallId").Exists() || o.get("tool.name").Exists() {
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
	return o.text("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id", "ref")
}

func toolCallPart(o object) Part {
	part := Part{Type: PartToolCall, ID: callIDOf(o)}
	if function := o.get("function"); function.IsObject() {
		o = objectOf(function)
	}
	part.Name, part.Text = o.text("name", "toolName", "tool.name"), o.text("arguments", "input", "args", "tool.args")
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
	mediaType, data := o.get("mime_type", "mimeType", "media_type", "mediaType").Str, o.get("data", "content", "image", "file_data")
	if source := o.get("type").Str; source == "text" || source == "content" { // Anthropic's documents of plain text
		return Part{Type: PartMedia, Modality: "file", MediaType: mediaType, Name: o.get("title").Str, Text: contentText(data, 0)}
	}
	part := mediaPart(modality, mediaType, o.get("url", "uri", "image_url", "file_uri", "fileUri", "file_url", "file_id").Str, data.Str)
	part.Name = o.get("title", "filename").Str
	return part
}
