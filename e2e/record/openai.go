package main

import (
	"fmt"
	"maps"
)

const created = 1_700_000_000

func with(o, more object) object {
	o = maps.Clone(o)
	maps.Copy(o, more)
	return o
}

var chatCompletions = api{
	whole: func(s served) object {
		message := object{"role": "assistant", "content": s.text}
		if s.calls != nil {
			var calls []object
			for i, c := range s.calls {
				calls = append(calls, object{"id": s.callID(i), "type": "function", "function": object{"name": c.tool, "arguments": c.arguments()}})
			}
			message["content"], message["tool_calls"] = nil, calls
		}
		return with(completion(s, "chat.completion"), object{
			"choices": []object{{"index": 0, "message": message, "finish_reason": finishReason(s)}}, "usage": chatUsage(s)})
	},
	events: func(s served) (events []object) {
		chunk := completion(s, "chat.completion.chunk")
		add := func(delta object, finish any) {
			events = append(events, with(chunk, object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}))
		}
		add(object{"role": "assistant", "content": ""}, nil)
		for i, c := range s.calls {
			add(object{"tool_calls": []object{{"index": i, "id": s.callID(i), "type": "function", "function": object{"name": c.tool, "arguments": ""}}}}, nil)
			for _, part := range chunks(c.arguments()) {
				add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": part}}}}, nil)
			}
		}
		for _, part := range chunks(s.text) {
			if part != "" {
				add(object{"content": part}, nil)
			}
		}
		add(object{}, finishReason(s))
		return append(events, with(chunk, object{"choices": []object{}, "usage": chatUsage(s)}))
	},
}

func completion(s served, kind string) object {
	return object{"id": fmt.Sprint("chatcmpl-", s.number), "object": kind, "created": created, "model": s.model + "-2024-07-18", "service_tier": "default"}
}

func finishReason(s served) string {
	if s.calls != nil {
		return "tool_calls"
	}
	return "stop"
}

func chatUsage(s served) object {
	t := s.tokens
	return object{"prompt_tokens": t.Input, "completion_tokens": t.Output, "total_tokens": t.Input + t.Output,
		"prompt_tokens_details": object{"cached_tokens": t.CacheRead}, "completion_tokens_details": object{"reasoning_tokens": t.Reasoning}}
}

var responses = api{
	whole: response,
	events: func(s served) (events []object) {
		add := func(kind string, event object) {
			events = append(events, with(event, object{"type": "response." + kind, "sequence_number": len(events)}))
		}
		add("created", object{"response": with(response(s), object{"status": "in_progress", "output": []object{}, "usage": nil})})
		for i, item := range outputItems(s) {
			at := object{"output_index": i, "item_id": item["id"], "content_index": 0}
			if s.calls == nil {
				add("output_item.added", object{"output_index": i, "item": with(item, object{"content": []object{}})})
				add("content_part.added", with(at, object{"part": outputText("")}))
				for _, part := range chunks(s.text) {
					add("output_text.delta", with(at, object{"delta": part, "logprobs": []object{}}))
				}
			} else {
				add("output_item.added", object{"output_index": i, "item": with(item, object{"arguments": ""})})
				add("function_call_arguments.delta", with(at, object{"delta": item["arguments"]}))
			}
			add("output_item.done", object{"output_index": i, "item": item})
		}
		add("completed", object{"response": response(s)})
		return events
	},
}

func response(s served) object {
	t := s.tokens
	return object{"id": fmt.Sprint("resp_", s.number), "object": "response", "created_at": created, "model": s.model + "-2024-07-18",
		"status": "completed", "instructions": instructions, "output": outputItems(s), "service_tier": "default",
		"parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{},
		"usage": object{"input_tokens": t.Input, "output_tokens": t.Output, "total_tokens": t.Input + t.Output,
			"input_tokens_details": object{"cached_tokens": t.CacheRead}, "output_tokens_details": object{"reasoning_tokens": t.Reasoning}}}
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func outputItems(s served) (items []object) {
	if s.calls == nil {
		return []object{{"type": "message", "id": fmt.Sprint("msg_", s.number), "role": "assistant", "status": "completed", "content": []object{outputText(s.text)}}}
	}
	for i, c := range s.calls {
		items = append(items, object{"type": "function_call", "id": "fc_" + s.callID(i), "call_id": s.callID(i), "name": c.tool,
			"arguments": c.arguments(), "status": "completed"})
	}
	return items
}
