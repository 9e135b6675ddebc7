package query

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// chatLine is a turn in the form of OpenAI's chat API, which tools for evaluation and tuning read.
type chatLine struct {
	Messages []chatMessage `json:"messages"`
	Tools    []chatTool    `json:"tools,omitempty"`
	Metadata TurnItem      `json:"metadata"`
	// Missing says why the turn has no messages, or no answer.
	Missing lens.Availability `json:"missing,omitempty"`
	// Omitted names the kinds of part that the form has no place for.
	Omitted []string `json:"omitted,omitempty"`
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

func (in *Instance) writeChat(ctx context.Context, e *catalog.Entry, out *bufio.Writer) error {
	line := chatLine{Metadata: in.item(e)}
	missing, err := dialect.NotCaptured, error(nil)
	if e.HasPrompt {
		missing, err = in.fillChat(ctx, e.ID, &line)
	}
	if errors.Is(err, ErrDamaged) {
		missing = dialect.Damaged
	} else if err != nil {
		return err
	}
	if !missing.HasText() {
		line.Missing = lens.Availability(missing.String())
	}
	if err := json.MarshalWrite(out, line, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return out.WriteByte('\n')
}

// fillChat gives a line its messages and tools, and returns the availability of the worst of them.
func (in *Instance) fillChat(ctx context.Context, id otlp.TraceID, line *chatLine) (dialect.Availability, error) {
	t, _, err := in.skim(ctx, id)
	if err != nil {
		return 0, err
	}
	transcript, err := conversation.Read(t)
	if err != nil {
		return 0, publicError(err)
	}
	final := finalSpan(t, transcript)
	if final < 0 {
		return max(transcript.Missing, dialect.NotCaptured), nil
	}
	content, err := t.Spans[final].Open()
	if err != nil {
		return 0, publicError(err)
	}
	if lost := dialect.Lost(content.PromptBodies(new(dialect.Renderer))); lost != dialect.Available {
		return lost, nil
	}
	for _, m := range transcript.FinalMessages(content) {
		line.add(m)
	}
	for _, tool := range content.Tools() {
		function := chatFunction{Name: tool.Name, Description: tool.Description}
		if schema := jsontext.Value(tool.Parameters); schema.IsValid() {
			function.Parameters = schema
		}
		line.Tools = append(line.Tools, chatTool{Type: "function", Function: function})
	}
	return transcript.Answer.Availability, nil
}

// chatPart is a part of a message that has images.
type chatPart struct {
	Type  string            `json:"type"`
	Text  string            `json:"text,omitempty"`
	Image map[string]string `json:"image_url,omitempty"`
}

// add gives each tool result a message of its own.
func (line *chatLine) add(m dialect.Message) {
	message := chatMessage{Role: m.Role}
	var parts []chatPart
	var texts []string
	for _, part := range m.Parts {
		switch {
		case part.Type == dialect.PartToolResult:
			line.Messages = append(line.Messages, chatMessage{Role: dialect.RoleTool, Content: part.Text, ToolCallID: part.ID})
		case part.Type == dialect.PartToolCall:
			message.ToolCalls = append(message.ToolCalls, chatTool{part.ID, "function", chatFunction{Name: part.Name, Arguments: &part.Text}})
		case part.Modality == "image" && part.URL != "":
			parts = append(parts, chatPart{Type: "image_url", Image: map[string]string{"url": part.URL}})
		case part.Type == dialect.PartText, part.Type == dialect.PartMedia && part.Text != "":
			if part.Text != "" {
				parts, texts = append(parts, chatPart{Type: "text", Text: part.Text}), append(texts, part.Text)
			}
		default:
			if kind := cmp.Or(part.Modality, string(part.Type)); !slices.Contains(line.Omitted, kind) {
				line.Omitted = append(line.Omitted, kind)
			}
		}
	}
	if len(parts) > len(texts) {
		message.Content = parts
	} else if len(texts) > 0 {
		message.Content = strings.Join(texts, "\n")
	}
	if message.Content != nil || message.ToolCalls != nil {
		line.Messages = append(line.Messages, message)
	}
}
