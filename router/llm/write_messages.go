package llm

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

var stopReasons = map[Ending]string{Finished: "end_turn", CallsTools: "tool_use", AtBound: "max_tokens", Cut: "max_tokens", Filtered: "refusal"}

func messageOf(reply *Reply) object {
	blocks := []object{}
	for i := range reply.Parts {
		if block := blockOf(&reply.Parts[i]); block != nil {
			blocks = append(blocks, block)
		}
	}
	return object{
		"id": idOf(reply, "msg_"), "type": "message", "role": "assistant", "model": reply.Model, "content": blocks,
		"stop_reason": stopReasons[reply.Ending()], "stop_sequence": nil, "usage": messagesUsage(usageOf(reply)),
	}
}

func blockOf(part *Part) object {
	switch part.Type {
	case dialect.PartText:
		return object{"type": "text", "text": part.Text}
	case dialect.PartReasoning:
		return object{"type": "thinking", "thinking": part.Text, "signature": part.Signature}
	case dialect.PartToolCall:
		return object{"type": "tool_use", "id": cmp.Or(part.ID, "toolu_"+rand.Text()), "name": part.Name, "input": argumentsOf(part)}
	}
	return nil
}

func messagesUsage(u Usage) object {
	return object{
		"input_tokens": u.Input - u.CacheRead - u.CacheWrite, "output_tokens": u.Output,
		"cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite,
	}
}

// messagesWriter has one block open at a time. Chat Completions may mix the arguments of two calls, so
// a later part waits until the open call's are whole.
type messagesWriter struct {
	started, open bool
	// part is the one being written, as the block with that index. sent is how much of its text has gone out.
	part, index, sent int
}

func (w *messagesWriter) catchUp(events []byte, reply *Reply, whole bool) []byte {
	if !w.started {
		message := messageOf(&Reply{ID: reply.ID, Model: reply.Model})
		message["stop_reason"], w.started = nil, true
		events = appendEvent(events, "message_start", object{"message": message})
	}
	for ; w.part < len(reply.Parts); w.part++ {
		part := &reply.Parts[w.part]
		if !w.open {
			block := blockOf(&Part{Part: dialect.Part{Type: part.Type, ID: part.ID, Name: part.Name}})
			if w.open = block != nil; !w.open {
				continue
			}
			events = appendEvent(events, "content_block_start", object{"index": w.index, "content_block": block})
		}
		if text := part.Text[w.sent:]; text != "" {
			delta := object{"type": "text_delta", "text": text}
			switch part.Type {
			case dialect.PartReasoning:
				delta = object{"type": "thinking_delta", "thinking": text}
			case dialect.PartToolCall:
				delta = object{"type": "input_json_delta", "partial_json": text}
			}
			events, w.sent = appendEvent(events, "content_block_delta", object{"index": w.index, "delta": delta}), len(part.Text)
		}
		if !whole && (w.part == len(reply.Parts)-1 || part.Type == dialect.PartToolCall && !isWholeObject(part.Text)) {
			break
		}
		events = appendEvent(events, "content_block_stop", object{"index": w.index})
		w.open, w.index, w.sent = false, w.index+1, 0
	}
	return events
}

func isWholeObject(text string) bool {
	return strings.HasSuffix(strings.TrimSpace(text), "}") && isValid(text)
}

func (w *messagesWriter) end(events []byte, reply *Reply) []byte {
	events = appendEvent(events, "message_delta", object{
		"delta": object{"stop_reason": stopReasons[reply.Ending()], "stop_sequence": nil}, "usage": messagesUsage(usageOf(reply)),
	})
	return appendEvent(events, "message_stop", object{})
}
