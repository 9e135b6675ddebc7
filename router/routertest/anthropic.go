package routertest

import (
	"encoding/json"
	"fmt"
	"regexp"
)

const signature = "signed-by-the-provider"

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func checkMessages(x *exchange) string {
	body := x.Body
	x.MaxTokens = body.Get("max_tokens").Int()
	if name := unknownMember(body, "model messages system max_tokens stream temperature top_p top_k stop_sequences metadata "+
		"tools tool_choice thinking output_config cache_control service_tier context_management mcp_servers"); name != "" {
		return name + ": Extra inputs are not permitted"
	}
	switch {
	case x.MaxTokens < 1:
		return "max_tokens: Field required"
	case body.Get("thinking.budget_tokens").Int() >= x.MaxTokens:
		return "`max_tokens` must be greater than `thinking.budget_tokens`."
	case body.Get("tools.#").Int() != body.Get("tools.#.input_schema|#").Int()+body.Get(`tools.#(type%"*_20*")#|#`).Int():
		return "tools.0.custom.input_schema: Field required"
	}
	asked := map[string]bool{}
	for i, m := range body.Get("messages").Array() {
		if role := m.Get("role").Str; role != "user" && role != "assistant" || unknownMember(m, "role content") != "" {
			return fmt.Sprintf("messages.%d: Unexpected role or member", i)
		}
		open := asked
		asked = map[string]bool{}
		for _, block := range m.Get("content").Array() {
			switch kind, id := block.Get("type").Str, block.Get("tool_use_id").Str; {
			case kind == "text" && block.Get("text").Str == "":
				return "messages: text content blocks must be non-empty"
			case kind == "thinking" && block.Get("signature").Str != signature:
				return "Invalid `signature` in `thinking` block"
			case kind == "tool_use" && (!block.Get("input").IsObject() || !toolUseID.MatchString(block.Get("id").Str)):
				return "tool_use: Input should be a valid dictionary, and id should match the pattern"
			case kind == "tool_use":
				asked[block.Get("id").Str] = true
			case kind == "tool_result" && !open[id]:
				return "unexpected `tool_use_id` found in `tool_result` blocks: " + id
			case kind == "tool_result":
				delete(open, id)
				x.Results = append(x.Results, textOf(block.Get("content")))
			}
		}
		if len(open) > 0 {
			return "`tool_use` ids were found without `tool_result` blocks immediately after"
		}
	}
	return ""
}

func (x *exchange) message() object {
	var content []object
	if x.Reasoning != "" {
		content = append(content, object{"type": "thinking", "thinking": x.Reasoning, "signature": signature})
	}
	content = append(content, object{"type": "text", "text": x.Text})
	for i, tool := range x.Tools {
		content = append(content, object{"type": "tool_use", "id": x.callID("toolu", i), "name": tool.Name, "input": json.RawMessage(tool.Arguments)})
	}
	return object{
		"id": "msg_" + x.id, "type": "message", "role": "assistant", "model": x.Body.Get("model").Str, "content": content,
		"stop_reason":   map[string]string{"length": "max_tokens", "tool_calls": "tool_use", "stop": "end_turn"}[x.chatFinish()],
		"stop_sequence": nil, "x_news": "kept",
		"usage": object{
			"input_tokens": x.usage.Input - x.usage.Cached, "cache_read_input_tokens": x.usage.Cached, "cache_creation_input_tokens": 0,
			"output_tokens": x.usage.Output, "service_tier": "standard",
		},
	}
}

func wholeMessage(x *exchange) { x.json(x.message()) }

func streamMessage(x *exchange) {
	message := x.message()
	x.event(object{"type": "message_start", "message": with(message, object{
		"content": []object{}, "stop_reason": nil, "usage": with(message["usage"].(object), object{"output_tokens": 1}),
	})})
	x.event(object{"type": "ping"})
	for i, block := range message["content"].([]object) {
		kind, member, text, empty := "text_delta", "text", x.Text, object{"text": ""}
		switch block["type"] {
		case "thinking":
			kind, member, text, empty = "thinking_delta", "thinking", x.Reasoning, object{"thinking": "", "signature": ""}
		case "tool_use":
			kind, member, text, empty = "input_json_delta", "partial_json", string(block["input"].(json.RawMessage)), object{"input": object{}}
		}
		delta := func(delta object) { x.event(object{"type": "content_block_delta", "index": i, "delta": delta}) }
		x.event(object{"type": "content_block_start", "index": i, "content_block": with(block, empty)})
		if !x.pieces(text, func(piece string) { delta(object{"type": kind, member: piece}) }) {
			return
		}
		if member == "thinking" {
			delta(object{"type": "signature_delta", "signature": signature})
		}
		x.event(object{"type": "content_block_stop", "index": i})
	}
	x.event(object{
		"type": "message_delta", "delta": object{"stop_reason": message["stop_reason"], "stop_sequence": nil},
		"usage": object{"output_tokens": x.usage.Output},
	})
	x.event(object{"type": "message_stop"})
}
