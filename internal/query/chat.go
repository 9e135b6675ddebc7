package query

import (
	"bufio"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// chatLine is a turn in the form of OpenAI's chat API, which tools for evaluation and tuning read.
type chatLine struct {
	Messages []chatMessage `json:"messages"`
	Tools    []chatTool    `json:"tools,omitempty"`
	Metadata TurnItem      `json:"metadata"`
}

type chatMessage struct {
	Role string `json:"role"`
	// Content is a string, a list of parts if it has images, or null.
	Content    any        `json:"content"`
	ToolCalls  []chatTool `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// chatTool is a tool's definition, or a call of one.
type chatTool struct {
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	Arguments   *string        `json:"arguments,omitzero"`
}

// writeChat writes nothing for a turn with no prompt to read.
func (in *Instance) writeChat(ctx context.Context, e *catalog.Entry, out *bufio.Writer) error {
	if !e.HasPrompt {
		return nil
	}
	t, err := in.assemble(ctx, e.ID.String())
	if err != nil {
		return err
	}
	c, err := finalCall(t)
	if c == nil || err != nil || !c.readable() {
		return err
	}
	line := chatLine{Metadata: in.item(e)}
	for _, m := range c.messages(true) {
		line.Messages = appendChat(line.Messages, m)
	}
	for _, tool := range c.content.Tools() {
		function := chatFunction{Name: tool.Name, Description: tool.Description}
		if schema := jsontext.Value(tool.Parameters); schema.IsValid() {
			function.Parameters = schema
		}
		line.Tools = append(line.Tools, chatTool{Type: "function", Function: function})
	}
	if err := json.MarshalWrite(out, line, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return out.WriteByte('\n')
}

// appendChat gives each tool result a message of its own, and leaves out reasoning.
func appendChat(messages []chatMessage, m dialect.Message) []chatMessage {
	message := chatMessage{Role: m.Role}
	var images []any
	for _, part := range m.Parts {
		switch {
		case part.Type == dialect.PartToolResult:
			messages = append(messages, chatMessage{Role: dialect.RoleTool, Content: part.Text, ToolCallID: part.ID})
		case part.Type == dialect.PartToolCall:
			message.ToolCalls = append(message.ToolCalls, chatTool{part.ID, "function", chatFunction{Name: part.Name, Arguments: &part.Text}})
		case part.Modality == "image" && part.URL != "":
			images = append(images, struct {
				Type  string            `json:"type"`
				Image map[string]string `json:"image_url"`
			}{"image_url", map[string]string{"url": part.URL}})
		}
	}
	if text := m.Text(); images == nil && text != "" {
		message.Content = text
	} else if text != "" {
		message.Content = slices.Insert(images, 0, any(struct {
			Type string `json:"type"`
			Text string `json:"text"`
		}{"text", text}))
	} else if images != nil {
		message.Content = images
	}
	if message.Content == nil && message.ToolCalls == nil {
		return messages
	}
	return append(messages, message)
}
