package routertest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
)

func checkChat(x *exchange) string {
	body := x.Body
	x.MaxTokens = cmp.Or(body.Get("max_completion_tokens").Int(), body.Get("max_tokens").Int())
	if name := unknownMember(body, "model messages max_tokens max_completion_tokens n stream stream_options temperature top_p stop user seed store "+
		"tools tool_choice parallel_tool_calls response_format reasoning_effort frequency_penalty presence_penalty service_tier"); name != "" {
		return "Unrecognized request argument supplied: " + name
	}
	switch {
	case body.Get("max_tokens").Exists() && body.Get("max_completion_tokens").Exists():
		return "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported."
	case body.Get("stream_options").Exists() && !body.Get("stream").Bool():
		return "The 'stream_options' parameter is only allowed when 'stream' is enabled."
	}
	open := map[string]bool{}
	for _, m := range body.Get("messages").Array() {
		if id := m.Get("tool_call_id").Str; m.Get("role").Str == "tool" && open[id] {
			delete(open, id)
			x.Results = append(x.Results, textOf(m.Get("content")))
		} else if m.Get("role").Str == "tool" || len(open) > 0 {
			return "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
		}
		for _, call := range m.Get("tool_calls").Array() {
			open[call.Get("id").Str] = true
		}
	}
	return ""
}

func (x *exchange) chatFinish() string {
	switch {
	case x.cut:
		return "length"
	case len(x.Tools) > 0:
		return "tool_calls"
	}
	return "stop"
}

func (x *exchange) completion(kind string, choices ...object) object {
	return object{
		"id": "chatcmpl-" + x.id, "object": kind, "created": 1, "model": x.Body.Get("model").Str,
		"choices": append([]object{}, choices...), "x_news": "kept",
	}
}

func (x *exchange) withChatUsage(reply object) object {
	reply["usage"] = object{
		"prompt_tokens": x.usage.Input, "completion_tokens": x.usage.Output, "total_tokens": x.usage.Input + x.usage.Output,
		"prompt_tokens_details": object{"cached_tokens": x.usage.Cached},
	}
	return reply
}

func wholeChat(x *exchange) {
	message := object{"role": "assistant", "content": x.Text, "refusal": nil, "annotations": []object{}}
	if x.Reasoning != "" {
		message["reasoning_content"] = x.Reasoning
	}
	var calls []object
	for i, tool := range x.Tools {
		calls = append(calls, object{"id": x.callID("call", i), "type": "function", "function": object{"name": tool.Name, "arguments": tool.Arguments}})
		message["tool_calls"] = calls
	}
	x.json(x.withChatUsage(x.completion("chat.completion", object{"index": 0, "message": message, "finish_reason": x.chatFinish()})))
}

func streamChat(x *exchange) {
	delta := func(delta object, finish any) {
		x.event(x.completion("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish}))
	}
	delta(object{"role": "assistant", "content": ""}, nil)
	if x.Reasoning != "" && !x.pieces(x.Reasoning, func(piece string) { delta(object{"reasoning_content": piece}, nil) }) ||
		!x.pieces(x.Text, func(piece string) { delta(object{"content": piece}, nil) }) {
		return
	}
	for i, tool := range x.Tools {
		delta(object{"tool_calls": []object{{"index": i, "id": x.callID("call", i), "type": "function", "function": object{"name": tool.Name, "arguments": ""}}}}, nil)
		x.pieces(tool.Arguments, func(piece string) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		})
	}
	if delta(object{}, x.chatFinish()); x.Body.Get("stream_options.include_usage").Bool() {
		x.event(x.withChatUsage(x.completion("chat.completion.chunk")))
	}
	fmt.Fprint(x.w, "data: [DONE]\n\n")
}

func checkResponses(x *exchange) string {
	body := x.Body
	x.MaxTokens = body.Get("max_output_tokens").Int()
	if name := unknownMember(body, "model input instructions max_output_tokens stream temperature top_p user store include text "+
		"tools tool_choice parallel_tool_calls reasoning previous_response_id conversation max_tool_calls prompt_cache_key"); name != "" {
		return "Unknown parameter: '" + name + "'."
	}
	for _, output := range body.Get(`input.#(type=="function_call_output")#.output`).Array() {
		x.Results = append(x.Results, textOf(output))
	}
	return ""
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (x *exchange) response() object {
	output := []object{{"type": "message", "id": "msg_" + x.id, "role": "assistant", "status": "completed", "content": []object{outputText(x.Text)}}}
	for i, tool := range x.Tools {
		output = append(output, object{
			"type": "function_call", "id": x.callID("fc", i), "call_id": x.callID("call", i), "name": tool.Name, "arguments": tool.Arguments, "status": "completed",
		})
	}
	response := object{
		"id": "resp_" + x.id, "object": "response", "created_at": 1, "model": x.Body.Get("model").Str, "status": "completed",
		"output": output, "error": nil, "incomplete_details": nil, "x_news": "kept",
		"usage": object{
			"input_tokens": x.usage.Input, "output_tokens": x.usage.Output, "total_tokens": x.usage.Input + x.usage.Output,
			"input_tokens_details": object{"cached_tokens": x.usage.Cached}, "output_tokens_details": object{"reasoning_tokens": 0},
		},
	}
	if x.cut {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	return response
}

func wholeResponse(x *exchange) { x.json(x.response()) }

func with(original, changes object) object {
	out := maps.Clone(original)
	maps.Copy(out, changes)
	return out
}

func streamResponse(x *exchange) {
	response, sequence := x.response(), 0
	event := func(kind string, data object) {
		x.event(with(data, object{"type": "response." + kind, "sequence_number": sequence}))
		sequence++
	}
	begun := with(response, object{"status": "in_progress", "output": []object{}, "usage": nil})
	event("created", object{"response": begun})
	event("in_progress", object{"response": begun})
	for i, item := range response["output"].([]object) {
		at := object{"item_id": item["id"], "output_index": i, "content_index": 0}
		if arguments, isCall := item["arguments"].(string); isCall {
			event("output_item.added", object{"output_index": i, "item": with(item, object{"arguments": "", "status": "in_progress"})})
			x.pieces(arguments, func(piece string) { event("function_call_arguments.delta", with(at, object{"delta": piece})) })
			event("function_call_arguments.done", with(at, object{"arguments": arguments}))
		} else {
			event("output_item.added", object{"output_index": i, "item": with(item, object{"content": []object{}, "status": "in_progress"})})
			event("content_part.added", with(at, object{"part": outputText("")}))
			if !x.pieces(x.Text, func(piece string) { event("output_text.delta", with(at, object{"delta": piece})) }) {
				return
			}
			event("output_text.done", with(at, object{"text": x.Text}))
			event("content_part.done", with(at, object{"part": outputText(x.Text)}))
		}
		event("output_item.done", object{"output_index": i, "item": item})
	}
	event(response["status"].(string), object{"response": response})
}

// wholeEmbeddings gives each input the vector (1, 0).
func wholeEmbeddings(x *exchange) {
	var data []object
	for i := range x.Body.Get("input").Array() {
		var vector any = []float64{1, 0}
		if x.Body.Get("encoding_format").Str == "base64" {
			vector = base64.StdEncoding.EncodeToString([]byte{0, 0, 0x80, 0x3f, 0, 0, 0, 0})
		}
		data = append(data, object{"object": "embedding", "index": i, "embedding": vector})
	}
	x.json(object{
		"object": "list", "data": data, "model": x.Body.Get("model").Str,
		"usage": object{"prompt_tokens": x.usage.Input, "total_tokens": x.usage.Input},
	})
}
