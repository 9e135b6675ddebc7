package llm

import (
	"maps"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

func responseOf(reply *Reply, id string) object {
	output := []object{}
	for i, part := range reply.Parts {
		suffix := id + "_" + strconv.Itoa(i)
		switch part.Type {
		case dialect.PartText:
			output = append(output, object{
				"type": "message", "id": "msg_" + suffix, "role": "assistant", "status": "completed", "content": []object{outputText(part.Text)},
			})
		case dialect.PartReasoning:
			output = append(output, object{"type": "reasoning", "id": "rs_" + suffix, "summary": []object{{"type": "summary_text", "text": part.Text}}})
		case dialect.PartToolCall:
			output = append(output, object{"type": "function_call", "id": "fc_" + suffix, "status": "completed", "call_id": part.ID, "name": part.Name, "arguments": part.Text})
		}
	}
	u := usageOf(reply)
	response := object{
		"id": id, "object": "response", "created_at": time.Now().Unix(), "model": reply.Model, "status": "completed", "output": output,
		"error": nil, "incomplete_details": nil, "tools": []object{}, "tool_choice": "auto", "parallel_tool_calls": true,
		"usage": object{
			"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
			"input_tokens_details": object{"cached_tokens": u.CacheRead}, "output_tokens_details": object{"reasoning_tokens": u.Reasoning},
		},
	}
	if reason := map[Ending]string{AtBound: "max_output_tokens", Cut: "max_output_tokens", Filtered: "content_filter"}[reply.Ending()]; reason != "" {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	return response
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

// responsesWriter writes only whole replies, since no other API is translated to this one.
type responsesWriter struct {
	response object
	sequence int
}

func (w *responsesWriter) event(events []byte, kind string, data object) []byte {
	data["sequence_number"] = w.sequence
	w.sequence++
	return appendEvent(events, "response."+kind, data)
}

func changed(original, changes object) object {
	out := maps.Clone(original)
	maps.Copy(out, changes)
	return out
}

func (w *responsesWriter) catchUp(events []byte, reply *Reply, _ bool) []byte {
	w.response = responseOf(reply, idOf(reply, "resp_"))
	events = w.event(events, "created", object{"response": changed(w.response, object{"status": "in_progress", "output": []object{}, "usage": nil})})
	for i, item := range w.response["output"].([]object) {
		at := object{"item_id": item["id"], "output_index": i}
		switch item["type"] {
		case "message":
			part := item["content"].([]object)[0]
			at["content_index"] = 0
			events = w.event(events, "output_item.added", object{"output_index": i, "item": changed(item, object{"content": []object{}, "status": "in_progress"})})
			events = w.event(events, "content_part.added", changed(at, object{"part": outputText("")}))
			events = w.event(events, "output_text.delta", changed(at, object{"delta": part["text"]}))
			events = w.event(events, "output_text.done", changed(at, object{"text": part["text"]}))
			events = w.event(events, "content_part.done", changed(at, object{"part": part}))
		case "function_call":
			events = w.event(events, "output_item.added", object{"output_index": i, "item": changed(item, object{"arguments": "", "status": "in_progress"})})
			events = w.event(events, "function_call_arguments.delta", changed(at, object{"delta": item["arguments"]}))
			events = w.event(events, "function_call_arguments.done", changed(at, object{"arguments": item["arguments"], "name": item["name"]}))
		default:
			events = w.event(events, "output_item.added", object{"output_index": i, "item": item})
		}
		events = w.event(events, "output_item.done", object{"output_index": i, "item": item})
	}
	return events
}

func (w *responsesWriter) end(events []byte, _ *Reply) []byte {
	return w.event(events, w.response["status"].(string), object{"response": w.response})
}
