package llm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// event is what a reply's JSON, or one event of a stream, turned out to be.
type event int

const (
	// prelude may come before the provider has begun: a ping, or the notice that a reply will follow.
	prelude event = iota
	content
	// usageOnly is the chunk that Chat Completions adds when asked for usage.
	usageOnly
	last
	failed
)

// readChat reads a completion, or a chunk of one.
func (d *draft) readChat(data gjson.Result) event {
	kind := prelude
	data.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "id":
			d.ID = cmp.Or(d.ID, value.Str)
		case "model":
			d.Model = cmp.Or(value.Str, d.Model)
		case "service_tier":
			d.usage.Tier = tierOf("", value.Str)
		case "error":
			if given(value) && value.Raw != `""` {
				kind = failed
			}
		case "usage":
			if d.readOpenAIUsage(value, "prompt_tokens", "completion_tokens"); value.IsObject() && kind == prelude {
				kind = usageOnly
			}
		case "choices":
			value.ForEach(func(_, choice gjson.Result) bool {
				if d.readChoice(choice); kind != failed && given(choice) {
					kind = content
				}
				return true
			})
		}
		return true
	})
	return kind
}

func (d *draft) readChoice(choice gjson.Result) {
	if choice.Get("index").Int() != 0 {
		d.written += len(choice.Raw)
		return
	}
	d.Finish = cmp.Or(choice.Get("finish_reason").Str, d.Finish)
	message := choice.Get("delta")
	if !message.IsObject() {
		message = choice.Get("message")
	}
	var text, reasoning, calls gjson.Result
	message.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "content" && !d.Refused || name.Str == "content" && value.Str != "":
			text = value
		case name.Str == "refusal" && value.Str != "":
			text, d.Refused = value, true
		case (name.Str == "reasoning_content" || name.Str == "reasoning") && value.Str != "":
			reasoning = value
		case name.Str == "tool_calls" && value.IsArray():
			calls = value
		}
		return true
	})
	d.add(dialect.PartReasoning, reasoning.Str)
	if d.add(dialect.PartText, text.Str); text.IsArray() { // Mistral's reasoning models send parts
		for _, part := range text.Array() {
			d.add(dialect.PartReasoning, part.Get("thinking.0.text").Str)
			d.add(dialect.PartText, part.Get("text").Str)
		}
	}
	for _, call := range calls.Array() {
		id, index := call.Get("id").Str, call.Get("index").Int()
		at, known := d.indexed[index]
		// A whole reply's calls have no index, and Gemini's streamed ones all have the same.
		if !known || id != "" && id != d.Parts[at].ID || !call.Get("index").Exists() && call.Get("function.name").Str != "" {
			at = d.openAt(index, dialect.Part{Type: dialect.PartToolCall, ID: id})
		}
		d.Parts[at].Name = cmp.Or(d.Parts[at].Name, call.Get("function.name").Str, call.Get("custom.name").Str)
		d.extend(at, call.Get("function.arguments").String()+call.Get("custom.input").Str)
	}
}

// readMessages reads a message, or an event of a stream of one.
func (d *draft) readMessages(data gjson.Result) event {
	switch kind := data.Get("type").Str; kind {
	case "error":
		return failed
	case "ping":
		return prelude
	case "message_start":
		d.readMessage(data.Get("message"))
		d.outputCounted = false
		return prelude
	case "content_block_start":
		d.readBlock(data.Get("index").Int(), data.Get("content_block"))
		d.noteStart(data.Get("content_block.type").Str)
	case "content_block_delta":
		at, known := d.indexed[data.Get("index").Int()]
		if delta := data.Get("delta"); known && d.Parts[at].Type != dialect.PartOther {
			d.extend(at, delta.Get("text").Str+delta.Get("thinking").Str+delta.Get("partial_json").Str)
			d.Parts[at].Signature += delta.Get("signature").Str
		}
	case "content_block_stop":
		if at, known := d.indexed[data.Get("index").Int()]; known && d.Parts[at].Type == dialect.PartToolCall && d.Parts[at].Text == "" {
			d.extend(at, "{}")
		}
	case "message_delta":
		d.Finish = cmp.Or(data.Get("delta.stop_reason").Str, d.Finish)
		d.readAnthropicUsage(data.Get("usage"))
	case "message_stop":
		return last
	default:
		if given(data.Get("error")) {
			return failed
		} else if !data.Get("content").IsArray() {
			return prelude
		}
		d.readMessage(data)
	}
	return content
}

// noteStart counts a block or an item of a stream that is not the model's own words, nor a result.
func (d *draft) noteStart(kind string) {
	said := []string{"", "text", "thinking", "redacted_thinking", "tool_use", "message", "reasoning", "function_call", "custom_tool_call"}
	if !slices.Contains(said, kind) && !strings.HasSuffix(kind, "_result") {
		d.toolUses++
	}
}

func (d *draft) readMessage(message gjson.Result) {
	d.ID, d.Model, d.Finish = message.Get("id").Str, message.Get("model").Str, message.Get("stop_reason").Str
	for i, block := range message.Get("content").Array() {
		if at := d.readBlock(int64(i), block); d.Parts[at].Type == dialect.PartToolCall && d.Parts[at].Text == "" {
			d.extend(at, "{}")
		}
	}
	d.readAnthropicUsage(message.Get("usage"))
}

func (d *draft) readBlock(index int64, block gjson.Result) int {
	part := dialect.Part{Type: dialect.PartOther, Text: block.Raw}
	switch block.Get("type").Str {
	case "text":
		part = dialect.Part{Type: dialect.PartText, Text: block.Get("text").Str}
	case "thinking":
		part = dialect.Part{Type: dialect.PartReasoning, Text: block.Get("thinking").Str}
	case "tool_use":
		part = dialect.Part{Type: dialect.PartToolCall, ID: block.Get("id").Str, Name: block.Get("name").Str}
		// A stream opens the block with an empty input, and then sends the real one.
		if input := block.Get("input"); len(input.Map()) > 0 {
			part.Text = input.Raw
		}
	}
	at := d.openAt(index, part)
	d.Parts[at].Signature = block.Get("signature").Str
	return at
}

// readAnthropicUsage takes counts that are totals so far. The input leaves out what was cached.
func (d *draft) readAnthropicUsage(usage gjson.Result) {
	u := &d.usage
	fresh := u.Input - u.CacheRead - u.CacheWrite
	for name, count := range map[string]*int64{
		"input_tokens": &fresh, "cache_read_input_tokens": &u.CacheRead, "cache_creation_input_tokens": &u.CacheWrite,
		"output_tokens": &u.Output, "output_tokens_details.thinking_tokens": &u.Reasoning,
	} {
		*count = cmp.Or(usage.Get(name).Int(), *count)
	}
	u.Input, d.outputCounted = fresh+u.CacheRead+u.CacheWrite, given(usage.Get("output_tokens"))
	u.Extras.CacheWrite1h = cmp.Or(small(usage.Get("cache_creation.ephemeral_1h_input_tokens")), u.Extras.CacheWrite1h)
	u.Extras.WebSearches = cmp.Or(small(usage.Get("server_tool_use.web_search_requests")), u.Extras.WebSearches)
	u.Tier, u.Region = cmp.Or(tierOf(usage.Get("speed").Str, usage.Get("service_tier").Str), u.Tier), cmp.Or(usage.Get("inference_geo").Str, u.Region)
	if iterations := usage.Get("iterations"); iterations.IsArray() {
		d.compaction = dialect.Tokens{}
		for _, each := range iterations.Get(`#(type=="compaction")#`).Array() {
			c, read, written := &d.compaction, each.Get("cache_read_input_tokens").Int(), each.Get("cache_creation_input_tokens").Int()
			c.Input, c.Output = c.Input+each.Get("input_tokens").Int()+read+written, c.Output+each.Get("output_tokens").Int()
			c.CacheRead, c.CacheWrite = c.CacheRead+read, c.CacheWrite+written
		}
	}
}

// readResponses reads a response, or an event of a stream of one.
func (d *draft) readResponses(data gjson.Result) event {
	switch data.Get("type").Str {
	case "error":
		return failed
	case "response.created", "response.queued", "response.in_progress", "keepalive":
		return prelude
	case "response.output_item.added":
		d.noteStart(data.Get("item.type").Str)
	case "response.output_text.delta":
		// The last event repeats it all. This is for a stream that is cut before that.
		d.add(dialect.PartText, data.Get("delta").Str)
	case "response.completed", "response.incomplete", "response.failed":
		if d.readResponse(data.Get("response")) == failed {
			return failed
		}
		return last
	case "":
		return d.readResponse(data)
	default:
		d.written += len(data.Get("delta").Str)
	}
	return content
}

func (d *draft) readResponse(response gjson.Result) event {
	d.ID, d.Model, d.usage.Tier = response.Get("id").Str, response.Get("model").Str, tierOf("", response.Get("service_tier").Str)
	d.Finish = cmp.Or(response.Get("incomplete_details.reason").Str, response.Get("status").Str)
	d.readOpenAIUsage(response.Get("usage"), "input_tokens", "output_tokens")
	output := response.Get("output")
	if len(output.Array()) > 0 {
		d.Parts, d.texts = nil, nil
	}
	for _, item := range output.Array() {
		switch kind := item.Get("type").Str; kind {
		case "message":
			for _, part := range item.Get("content").Array() {
				d.add(dialect.PartText, part.Get("text").Str+part.Get("refusal").Str)
				d.Refused = d.Refused || part.Get("refusal").Str != ""
			}
		case "reasoning":
			for _, part := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
				d.add(dialect.PartReasoning, part.Get("text").Str)
			}
		case "function_call", "custom_tool_call":
			d.open(dialect.Part{Type: dialect.PartToolCall, ID: item.Get("call_id").Str, Name: item.Get("name").Str, Text: item.Get("arguments").Str + item.Get("input").Str})
		default:
			if d.open(dialect.Part{Type: dialect.PartOther, Text: item.Raw}); kind == "web_search_call" {
				d.usage.Extras.WebSearches++
			} else if kind == "file_search_call" {
				d.usage.Extras.FileSearches++
			}
		}
	}
	switch {
	case given(response.Get("error")):
		return failed
	case !output.IsArray():
		return prelude
	}
	return content
}

// read takes in a whole reply's JSON, or an event's.
func (d *draft) read(api API, json string) event {
	data := gjson.Parse(json)
	switch api {
	case Chat:
		return d.readChat(data)
	case Messages:
		return d.readMessages(data)
	case Responses:
		return d.readResponses(data)
	}
	if given(data.Get("error")) {
		return failed
	}
	d.Model = data.Get("model").Str
	d.readOpenAIUsage(data.Get("usage"), "prompt_tokens", "completion_tokens")
	return content
}
