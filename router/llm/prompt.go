package llm

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Prompt is a request for Go's callers. Its messages are in the form that every trace is read into, so a
// recorded call can be made again.
type Prompt struct {
	// Model is a backend's id or model, auto, or a mode.
	Model    string
	Messages []dialect.Message
	Tools    []Tool
	// MaxTokens bounds the output, unless it is 0.
	MaxTokens   int64
	Temperature *float64
	// Effort is how hard a reasoning model thinks: none, minimal, low, medium or high.
	Effort string
	// Schema is a JSON Schema that the reply must fit.
	Schema string
	Stream bool
}

// Tool is a function that the model may ask for. Parameters is a JSON Schema.
type Tool struct{ Name, Description, Parameters string }

// Text returns a message that is only text.
func Text(role, text string) dialect.Message {
	return dialect.Message{Role: role, Parts: []dialect.Part{{Type: dialect.PartText, Text: text}}}
}

// Request returns the prompt as one of Chat Completions, which every model backend takes. It fails with *Invalid.
func (p *Prompt) Request() (*Request, error) {
	var messages, tools []object
	for _, m := range p.Messages {
		messages = append(messages, chatMessages(m)...)
	}
	body := object{"model": p.Model, "messages": messages}
	for _, tool := range p.Tools {
		schema := cmp.Or(tool.Parameters, `{"type":"object","properties":{}}`)
		if !isValid(schema) {
			return nil, &Invalid{"tools", "the parameters of " + tool.Name + " are not JSON"}
		}
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": jsontext.Value(schema)}})
		body["tools"] = tools
	}
	if p.Schema != "" {
		if !isValid(p.Schema) {
			return nil, &Invalid{"schema", "is not JSON"}
		}
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "output", "schema": jsontext.Value(p.Schema), "strict": isStrict(p.Schema)}}
	}
	if p.Temperature != nil {
		if !(*p.Temperature >= 0 && *p.Temperature <= 2) {
			return nil, &Invalid{"temperature", "must be between 0 and 2"}
		}
		body["temperature"] = *p.Temperature
	}
	if p.MaxTokens != 0 {
		body["max_tokens"] = p.MaxTokens
	}
	if p.Effort != "" {
		body["reasoning_effort"] = p.Effort
	}
	if p.Stream {
		body["stream"] = true
	}
	return Parse(Chat, encode(body))
}

// chatMessages gives each tool's result a message of its own. It leaves out earlier reasoning, which a
// provider takes back only with its signature.
func chatMessages(m dialect.Message) (messages []object) {
	message := object{"role": m.Role}
	var parts, calls []object
	for _, part := range m.Parts {
		switch {
		case part.Type == dialect.PartToolResult:
			messages = append(messages, object{"role": dialect.RoleTool, "tool_call_id": part.ID, "content": part.Text})
		case part.Type == dialect.PartToolCall:
			calls = append(calls, chatToolCall(part.ID, part.Name, cmp.Or(part.Text, "{}")))
			message["tool_calls"] = calls
		case part.Type == dialect.PartMedia && part.Modality == "image":
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": part.URL}})
		case part.Type == dialect.PartMedia:
			parts = append(parts, object{"type": "file", "file": object{"filename": "document.pdf", "file_data": part.URL}})
		case part.Type != dialect.PartReasoning:
			parts = append(parts, object{"type": "text", "text": part.Text})
		}
	}
	switch {
	case len(parts) == 1 && parts[0]["type"] == "text":
		message["content"] = parts[0]["text"]
	case len(parts) > 0:
		message["content"] = parts
	case calls == nil:
		return messages
	}
	return append(messages, message)
}
