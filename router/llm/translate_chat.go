package llm

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// chatDefaults holds the values at which a member that Messages lacks asks for nothing.
var chatDefaults = map[string]string{
	"n": "1", "frequency_penalty": "0", "presence_penalty": "0", "logprobs": "false", "top_logprobs": "0", "store": "false",
	"service_tier": `"auto"`, "modalities": `["text"]`, "verbosity": `"medium"`,
}

// chatToMessages translates a request of Chat Completions for one of Anthropic's models.
func chatToMessages(r *Request, model string) (object, error) {
	t, body := &translation{to: "Messages"}, object{}
	for _, v := range r.given() {
		switch v.path {
		case "model", "stream", "top_p", "top_k", "cache_control", "thinking":
			body[v.path] = raw(v.Result)
		case "temperature":
			if body[v.path] = raw(v.Result); v.Num > 1 {
				t.refuse(v.path, "a value above 1 ")
			}
		case "max_tokens", "max_completion_tokens":
			body["max_tokens"] = r.MaxTokens
		case "stream_options": // The router writes the stream, and reads this itself.
		case "messages":
			t.chatMessages(body, v)
		case "stop":
			var stops []any
			for _, stop := range v.Array() {
				stops = append(stops, raw(stop))
			}
			body["stop_sequences"] = stops
		case "user", "safety_identifier":
			body["metadata"] = object{"user_id": r.User()}
		case "tools":
			body["tools"] = t.chatTools(v)
		case "tool_choice":
			t.chatToolChoice(inner(body, "tool_choice"), v)
		case "parallel_tool_calls":
		case "response_format":
			t.chatFormat(body, v)
		case "reasoning_effort":
			t.chatEffort(body, v, model, r.MaxTokens)
		default:
			if usual := chatDefaults[v.path]; usual != strings.TrimSuffix(strings.Join(strings.Fields(v.Raw), ""), ".0") {
				t.refuse(v.path, "")
			}
		}
	}
	if r.JSON("parallel_tool_calls") == "false" && body["tools"] != nil && r.JSON("tool_choice") != `"none"` {
		choice := inner(body, "tool_choice")
		choice["type"], choice["disable_parallel_tool_use"] = cmp.Or(choice["type"], any("auto")), true
	}
	return body, t.err
}

func (t *translation) chatMessages(body object, list located) {
	var system []any
	var messages []object
	// Messages wants the results of one step's tools in one message.
	add := func(role string, blocks ...any) {
		if last := len(messages) - 1; last >= 0 && messages[last]["role"] == role {
			messages[last]["content"] = append(messages[last]["content"].([]any), blocks...)
		} else if len(blocks) > 0 {
			messages = append(messages, object{"role": role, "content": blocks})
		}
	}
	for _, m := range list.elements() {
		blocks := t.chatContent(m.member("content"))
		switch role := m.Get("role").Str; role {
		case "system", "developer":
			t.only(m, "role", "content", "name", "cache_control")
			system = append(system, cached(named(blocks, m), m)...)
		case "user":
			t.only(m, "role", "content", "name", "cache_control")
			add(role, cached(named(blocks, m), m)...)
		case "tool":
			t.only(m, "role", "content", "name", "tool_call_id", "cache_control")
			result := object{"type": "tool_result", "tool_use_id": toolUseID(m.Get("tool_call_id").Str)}
			if len(blocks) > 0 {
				result["content"] = blocks
			}
			add("user", carry(result, m, "cache_control"))
		case "assistant":
			// Reasoning goes back in thinking_blocks, which repeats reasoning_content with its signature. The
			// SDKs add parsed, and LangChain names the assistant, which is the only one here.
			t.only(m, "role", "content", "name", "refusal", "tool_calls", "thinking_blocks", "reasoning_content", "parsed", "cache_control")
			add(role, cached(t.chatAssistant(m, blocks), m)...)
		default:
			t.refuse(m.path, "the role "+quote(role)+" ")
		}
	}
	if body["messages"] = messages; system != nil {
		body["system"] = system
	}
}

// named keeps a speaker's name, for which Messages has no member.
func named(blocks []any, message located) []any {
	if name := message.Get("name").Str; name != "" {
		return append([]any{object{"type": "text", "text": name + ":"}}, blocks...)
	}
	return blocks
}

// cached moves a message's cache control to its last block.
func cached(blocks []any, message located) []any {
	if len(blocks) > 0 {
		if block, ok := blocks[len(blocks)-1].(object); ok {
			carry(block, message, "cache_control")
		}
	}
	return blocks
}

var notInToolUseID = regexp.MustCompile(`[^\w-]`)

// toolUseID makes another provider's id one that Anthropic takes.
func toolUseID(id string) string { return notInToolUseID.ReplaceAllLiteralString(id, "_") }

func (t *translation) chatAssistant(m located, said []any) (blocks []any) {
	for _, block := range m.Get("thinking_blocks").Array() {
		blocks = append(blocks, raw(block))
	}
	if blocks = append(blocks, said...); m.Get("refusal").Str != "" {
		blocks = append(blocks, object{"type": "text", "text": m.Get("refusal").Str})
	}
	for _, call := range m.member("tool_calls").elements() {
		if !call.Get("function").IsObject() {
			t.refuseKind(call)
		}
		arguments := &Part{Part: dialect.Part{Text: call.Get("function.arguments").String()}}
		blocks = append(blocks, object{"type": "tool_use", "id": toolUseID(call.Get("id").Str), "name": call.Get("function.name").Str, "input": argumentsOf(arguments)})
	}
	return blocks
}

// chatContent leaves out empty text, which Anthropic refuses.
func (t *translation) chatContent(content located) (blocks []any) {
	if !content.IsArray() {
		if content.String() != "" {
			blocks = append(blocks, object{"type": "text", "text": content.String()})
		}
		return blocks
	}
	for _, part := range content.elements() {
		var block object
		switch kind := part.kind(); kind {
		case "text", "refusal":
			if t.only(part, "type", kind, "cache_control"); part.Get(kind).Str == "" {
				continue
			}
			block = object{"type": "text", "text": raw(part.Get(kind))}
		case "image_url":
			t.only(part, "type", kind, "cache_control")
			if part.Get("image_url.detail").Str == "low" {
				t.refuse(part.path+".image_url.detail", `"low" `)
			}
			block = object{"type": "image", "source": sourceOf(cmp.Or(part.Get("image_url.url").Str, part.Get(kind).Str))}
		case "file":
			t.only(part.member(kind), "file_data", "filename")
			block = object{"type": "document", "source": sourceOf(part.Get("file.file_data").Str)}
			if name := part.Get("file.filename").Str; name != "" {
				block["title"] = name
			}
		default:
			t.refuseKind(part)
			continue
		}
		blocks = append(blocks, carry(block, part, "cache_control"))
	}
	return blocks
}

func sourceOf(url string) object {
	if about, data, ok := strings.Cut(url, ";base64,"); ok && strings.HasPrefix(about, "data:") {
		return object{"type": "base64", "media_type": strings.TrimPrefix(about, "data:"), "data": data}
	}
	return object{"type": "url", "url": url}
}

func (t *translation) chatTools(list located) (tools []object) {
	for _, tool := range list.elements() {
		if tool.kind() != "function" {
			t.refuseKind(tool)
		}
		function := tool.member("function")
		t.only(tool, "type", "function", "cache_control")
		t.only(function, "name", "description", "parameters", "strict")
		out := object{"input_schema": jsontext.Value(`{"type":"object","properties":{}}`)}
		if schema := function.Get("parameters"); !isEmpty(schema) {
			out["input_schema"] = raw(schema)
		}
		if function.Get("strict").Bool() {
			out["strict"] = true
		}
		tools = append(tools, carry(carry(out, function, "name", "description"), tool, "cache_control"))
	}
	return tools
}

func (t *translation) chatToolChoice(choice object, v located) {
	if kind := map[string]string{"auto": "auto", "none": "none", "required": "any"}[v.Str]; kind != "" {
		choice["type"] = kind
	} else if v.kind() == "function" {
		choice["type"], choice["name"] = "tool", v.Get("function.name").Str
	} else {
		t.refuseKind(v)
	}
}

func (t *translation) chatFormat(body object, v located) {
	switch schema := v.Get("json_schema.schema"); {
	case v.kind() == "text":
	case v.kind() == "json_schema" && schema.IsObject():
		inner(body, "output_config")["format"] = object{"type": "json_schema", "schema": raw(schema)}
	default:
		t.refuse(v.path, "JSON without a schema ")
	}
}

// thinksByBudget matches the models before Claude 4.6, which take a number of tokens in place of an effort.
var thinksByBudget = regexp.MustCompile(`claude-(3|[a-z]+-4([-.][015])?([-@]\d{8}|-latest|$))`)

func (t *translation) chatEffort(body object, v located, model string, maxTokens int64) {
	for _, effort := range efforts {
		switch {
		case effort.name != v.Str:
			continue
		case !thinksByBudget.MatchString(model):
			body["thinking"], inner(body, "output_config")["effort"] = object{"type": "adaptive"}, strings.Replace(effort.name, "minimal", "low", 1)
		case maxTokens > 0 && maxTokens <= efforts[0].tokens:
			t.refuse(v.path, "reasoning within 1024 tokens of output ")
		default:
			// The bound on output covers the thinking, and the answer needs its share.
			body["thinking"] = object{"type": "enabled", "budget_tokens": max(efforts[0].tokens, min(effort.tokens, cmp.Or(maxTokens/2, effort.tokens)))}
		}
		return
	}
	if v.Str != "none" {
		t.refuse(v.path, quote(v.String())+" ")
	}
}
