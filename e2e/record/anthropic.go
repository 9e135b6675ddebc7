package main

import "fmt"

var messages = api{
	anthropic: true,
	whole:     message,
	events: func(s served) []object {
		whole := message(s)
		start := with(whole, object{"content": []object{}, "stop_reason": nil, "usage": with(messageUsage(s), object{"output_tokens": 1})})
		events := []object{{"type": "message_start", "message": start}}
		for i, block := range contentBlocks(s) {
			empty, kind, member, text := object{"text": ""}, "text_delta", "text", s.text
			if s.calls != nil {
				empty, kind, member, text = object{"input": object{}}, "input_json_delta", "partial_json", s.calls[i].arguments()
			}
			events = append(events, object{"type": "content_block_start", "index": i, "content_block": with(block, empty)})
			for _, part := range chunks(text) {
				events = append(events, object{"type": "content_block_delta", "index": i, "delta": object{"type": kind, member: part}})
			}
			events = append(events, object{"type": "content_block_stop", "index": i})
		}
		usage := messageUsage(s) // the last event's counts are cumulative
		delete(usage, "cache_creation")
		delete(usage, "service_tier")
		return append(events, object{"type": "message_delta", "delta": object{"stop_reason": whole["stop_reason"], "stop_sequence": nil}, "usage": usage},
			object{"type": "message_stop"})
	},
}

func message(s served) object {
	stop := "end_turn"
	if s.calls != nil {
		stop = "tool_use"
	}
	return object{"id": fmt.Sprint("msg_", s.number), "type": "message", "role": "assistant", "model": s.model + "-20251001",
		"content": contentBlocks(s), "stop_reason": stop, "stop_sequence": nil, "usage": messageUsage(s)}
}

func contentBlocks(s served) (blocks []object) {
	if s.calls == nil {
		return []object{{"type": "text", "text": s.text}}
	}
	for i, c := range s.calls {
		blocks = append(blocks, object{"type": "tool_use", "id": s.callID(i), "name": c.tool, "input": object{c.parameter: c.argument}})
	}
	return blocks
}

func messageUsage(s served) object {
	t := s.tokens
	return object{"input_tokens": t.Input - t.CacheRead - t.CacheWrite, "output_tokens": t.Output, "service_tier": "standard",
		"cache_read_input_tokens": t.CacheRead, "cache_creation_input_tokens": t.CacheWrite,
		"cache_creation": object{"ephemeral_5m_input_tokens": t.CacheWrite - s.hour, "ephemeral_1h_input_tokens": s.hour}}
}
