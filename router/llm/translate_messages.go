package llm

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// toChat is the translation of a Messages request.
type toChat struct {
	translation
	// isOpenAI is set for OpenAI's own servers. They cache every prompt unasked, and keep a model's reasoning
	// to themselves, so they take no member for either.
	isOpenAI bool
}

// messagesToChat translates a request of Messages for a provider of Chat Completions.
func messagesToChat(r *Request, isOpenAI bool) (object, error) {
	t, body := &toChat{translation{to: "Chat Completions"}, isOpenAI}, object{}
	var system, messages []object
	for _, v := range r.given() {
		switch v.path {
		case "model", "stream", "max_tokens", "temperature", "top_p":
			body[v.path] = raw(v.Result)
		case "cache_control":
			if !isOpenAI {
				body[v.path] = raw(v.Result)
			}
		case "stop_sequences":
			body["stop"] = raw(v.Result)
		case "metadata":
			t.only(v, "user_id")
			body["user"] = r.User()
		case "system":
			system = []object{{"role": "system", "content": t.content(blocksOf(v))}}
		case "messages":
			for _, m := range v.elements() {
				messages = append(messages, t.message(m)...)
			}
		case "tools":
			body["tools"] = t.tools(v)
		case "tool_choice":
			t.toolChoice(body, v)
		case "thinking":
			t.thinking(body, v)
		case "context_management":
			t.contextEdits(v)
		case "output_config":
			t.only(v, "effort", "format")
			if schema := v.Get("format.schema"); given(schema) {
				body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "output", "schema": raw(schema), "strict": isStrict(schema.Raw)}}
			}
		default:
			if v.path != "service_tier" || v.Str != "auto" {
				t.refuse(v.path, "")
			}
		}
	}
	if effort := r.get("output_config").Get("effort").Str; effort != "" {
		body["reasoning_effort"] = effort
	}
	body["messages"] = append(system, messages...)
	return body, t.err
}

// blocksOf returns the blocks of some content. A string is one block of text.
func blocksOf(content located) []located {
	if content.IsArray() || !given(content.Result) {
		return content.elements()
	}
	return located{gjson.Parse(`[{"type":"text","text":` + content.Raw + `}]`), content.path}.elements()
}

func (t *toChat) message(m located) (messages []object) {
	t.only(m, "role", "content")
	message := carry(object{}, m, "role")
	var said []located
	var calls []object
	for _, block := range blocksOf(m.member("content")) {
		switch block.kind() {
		case "tool_use":
			t.only(block, "type", "id", "name", "input", "cache_control", "caller")
			calls = append(calls, t.cache(chatToolCall(block.Get("id").Str, block.Get("name").Str, cmp.Or(block.Get("input").Raw, "{}")), block))
			message["tool_calls"], message["content"] = calls, nil
		case "tool_result":
			result, media := t.toolResult(block)
			messages, said = append(messages, result), append(said, media...)
		case "thinking":
			if earlier, _ := message["reasoning_content"].(string); !t.isOpenAI {
				message["reasoning_content"] = earlier + block.Get("thinking").Str
			}
		default:
			said = append(said, block)
		}
	}
	if len(said) > 0 || len(calls)+len(messages) == 0 {
		message["content"] = t.content(said)
	}
	if _, has := message["content"]; has {
		messages = append(messages, message)
	}
	return messages
}

// toolResult also returns the result's images and documents, which only a user's message can hold.
func (t *toChat) toolResult(block located) (result object, media []located) {
	t.only(block, "type", "tool_use_id", "content", "is_error", "cache_control")
	var texts []located
	if block.Get("is_error").Bool() {
		texts = blocksOf(located{gjson.Parse(`"The tool failed."`), block.path})
	}
	for _, part := range blocksOf(block.member("content")) {
		if part.kind() == "text" {
			texts = append(texts, part)
		} else {
			media = append(media, part)
		}
	}
	return t.cache(object{"role": "tool", "tool_call_id": block.Get("tool_use_id").Str, "content": t.content(texts)}, block), media
}

func (t *toChat) cache(to object, from located) object {
	if t.isOpenAI {
		return to
	}
	return carry(to, from, "cache_control")
}

// content is a string where it is only text, since some servers take nothing else.
func (t *toChat) content(blocks []located) any {
	var parts []object
	var texts []string
	for _, block := range blocks {
		var part object
		switch source := block.member("source"); block.kind() {
		case "text":
			t.only(block, "type", "text", "cache_control", "parsed_output") // the SDKs add the last
			part = object{"type": "text", "text": block.Get("text").Str}
		case "image":
			t.only(block, "type", "source", "cache_control")
			part = object{"type": "image_url", "image_url": object{"url": t.url(source)}}
		case "document":
			t.only(block, "type", "source", "title", "cache_control")
			switch source.kind() {
			case "text":
				part = object{"type": "text", "text": strings.TrimSpace(block.Get("title").Str + "\n\n" + source.Get("data").Str)}
			case "base64":
				part = object{"type": "file", "file": object{"filename": cmp.Or(block.Get("title").Str, "document.pdf"), "file_data": t.url(source)}}
			default:
				t.refuseKind(source)
				continue
			}
		default:
			t.refuseKind(block)
			continue
		}
		if parts = append(parts, t.cache(part, block)); part["type"] == "text" && len(part) == 2 {
			texts = append(texts, part["text"].(string))
		}
	}
	if len(texts) == len(parts) {
		return strings.Join(texts, "\n\n")
	}
	return parts
}

func (t *toChat) url(source located) string {
	if source.kind() == "base64" {
		return "data:" + source.Get("media_type").Str + ";base64," + source.Get("data").Str
	} else if source.kind() != "url" {
		t.refuseKind(source)
	}
	return source.Get("url").Str
}

func (t *toChat) tools(list located) (tools []object) {
	for _, tool := range list.elements() {
		if kind := tool.kind(); kind != "" && kind != "custom" {
			t.refuseKind(tool)
		}
		// Chat Completions always streams arguments eagerly.
		t.only(tool, "type", "name", "description", "input_schema", "strict", "cache_control", "eager_input_streaming")
		function := carry(object{}, tool, "name", "description", "strict")
		if schema := tool.Get("input_schema"); given(schema) {
			function["parameters"] = raw(schema)
		}
		tools = append(tools, t.cache(object{"type": "function", "function": function}, tool))
	}
	return tools
}

func (t *toChat) toolChoice(body object, v located) {
	if choice := map[string]string{"auto": "auto", "none": "none", "any": "required"}[v.kind()]; choice != "" {
		body["tool_choice"] = choice
	} else if v.kind() == "tool" {
		body["tool_choice"] = object{"type": "function", "function": object{"name": v.Get("name").Str}}
	} else {
		t.refuseKind(v)
	}
	if v.Get("disable_parallel_tool_use").Bool() {
		body["parallel_tool_calls"] = false
	}
}

func (t *toChat) thinking(body object, v located) {
	switch v.kind() {
	case "enabled":
		// Every reasoning model takes these three.
		for _, effort := range efforts[1:4] {
			if body["reasoning_effort"] == nil || v.Get("budget_tokens").Int() >= effort.tokens {
				body["reasoning_effort"] = effort.name
			}
		}
	case "adaptive", "disabled": // The model decides for itself, which is all that every provider allows.
	default:
		t.refuseKind(v)
	}
}

// contextEdits takes the edits that only let the provider leave old thinking and old results out of the prompt.
// A reply that reports none as applied is right, and the prompt goes whole. A summary could not be given back.
func (t *toChat) contextEdits(v located) {
	t.only(v, "edits")
	for _, edit := range v.member("edits").elements() {
		if !hasPrefix(edit.kind(), "clear_thinking_", "clear_tool_uses_") {
			t.refuseKind(edit)
		}
	}
}

// isStrict reports whether OpenAI can enforce a schema: it needs every object closed, and every member required.
func isStrict(schema string) bool {
	value := gjson.Parse(schema)
	if properties := value.Get("properties"); value.IsObject() && properties.IsObject() && value.Get("type").Str == "object" &&
		(value.Get("additionalProperties").Raw != "false" || len(value.Get("required").Array()) != len(properties.Map())) {
		return false
	}
	for _, child := range value.Get("@values").Array() {
		if (value.IsObject() || value.IsArray()) && (child.IsObject() || child.IsArray()) && !isStrict(child.Raw) {
			return false
		}
	}
	return true
}
