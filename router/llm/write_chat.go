package llm

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

var chatFinish = map[Ending]string{Finished: "stop", CallsTools: "tool_calls", AtBound: "length", Cut: "length", Filtered: "content_filter"}

func completionOf(reply *Reply) object {
	message := object{"role": "assistant", "content": orNull(reply.Text()), "refusal": nil}
	if reasoning := reply.join(dialect.PartReasoning); reasoning != "" {
		message["reasoning_content"] = reasoning
	}
	if blocks := thinkingBlocks(reply); blocks != nil {
		message["thinking_blocks"] = blocks
	}
	var calls []object
	for _, part := range reply.Parts {
		if part.Type == dialect.PartToolCall {
			calls = append(calls, chatToolCall(part.ID, part.Name, cmp.Or(part.Text, "{}")))
			message["tool_calls"] = calls
		}
	}
	completion := object{
		"id": idOf(reply, "chatcmpl-"), "object": "chat.completion", "created": time.Now().Unix(), "model": reply.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": chatFinish[reply.Ending()], "logprobs": nil}},
	}
	if reply.Usage != nil {
		completion["usage"] = chatUsage(*reply.Usage)
	}
	return completion
}

func chatToolCall(id, name, arguments string) object {
	return object{"id": id, "type": "function", "function": object{"name": name, "arguments": arguments}}
}

// thinkingBlocks returns Anthropic's signed reasoning, for the caller to send back. Chat Completions has no
// member for it, and this is the one that LiteLLM's users know.
func thinkingBlocks(reply *Reply) (blocks []any) {
	for _, part := range reply.Parts {
		if part.Signature != "" {
			blocks = append(blocks, object{"type": "thinking", "thinking": part.Text, "signature": part.Signature})
		} else if part.Type == dialect.PartOther && isValid(part.Text) && gjson.Get(part.Text, "type").Str == "redacted_thinking" {
			blocks = append(blocks, jsontext.Value(part.Text))
		}
	}
	return blocks
}

func chatUsage(u Usage) object {
	return object{
		"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"prompt_tokens_details":     object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"completion_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
}

type chatWriter struct {
	withUsage bool
	id        string
	created   int64
	// sent holds how much of each part's text has gone out.
	sent []int
}

func (w *chatWriter) chunk(reply *Reply, choices ...object) object {
	return object{"id": w.id, "object": "chat.completion.chunk", "created": w.created, "model": reply.Model, "choices": choices}
}

func (w *chatWriter) delta(events []byte, reply *Reply, delta object, finish any) []byte {
	return appendData(events, w.chunk(reply, object{"index": 0, "delta": delta, "finish_reason": finish}))
}

func (w *chatWriter) catchUp(events []byte, reply *Reply, _ bool) []byte {
	if w.id == "" {
		w.id, w.created = idOf(reply, "chatcmpl-"), time.Now().Unix()
		events = w.delta(events, reply, object{"role": "assistant", "content": ""}, nil)
	}
	calls := -1
	for i, part := range reply.Parts {
		isNew := i == len(w.sent)
		if isNew {
			w.sent = append(w.sent, 0)
		}
		text := part.Text[w.sent[i]:]
		w.sent[i] = len(part.Text)
		if part.Type == dialect.PartToolCall {
			calls++
		}
		switch {
		case part.Type == dialect.PartToolCall && isNew:
			call := chatToolCall(part.ID, part.Name, text)
			call["index"] = calls
			events = w.delta(events, reply, object{"tool_calls": []object{call}}, nil)
		case text == "":
		case part.Type == dialect.PartToolCall:
			events = w.delta(events, reply, object{"tool_calls": []object{{"index": calls, "function": object{"arguments": text}}}}, nil)
		case part.Type == dialect.PartText:
			events = w.delta(events, reply, object{"content": text}, nil)
		case part.Type == dialect.PartReasoning:
			events = w.delta(events, reply, object{"reasoning_content": text}, nil)
		}
	}
	return events
}

func (w *chatWriter) end(events []byte, reply *Reply) []byte {
	if blocks := thinkingBlocks(reply); blocks != nil {
		events = w.delta(events, reply, object{"thinking_blocks": blocks}, nil)
	}
	events = w.delta(events, reply, object{}, chatFinish[reply.Ending()])
	if w.withUsage && reply.Usage != nil {
		chunk := w.chunk(reply)
		chunk["usage"] = chatUsage(*reply.Usage)
		events = appendData(events, chunk)
	}
	return append(events, "data: [DONE]\n\n"...)
}
