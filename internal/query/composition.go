package query

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Composition is what fills a prompt, in bytes of text. Providers report tokens only for the whole.
type Composition struct {
	System          int `json:"system"`
	ToolDefinitions int `json:"toolDefinitions"`
	// History is what the user and the model said before, and Question the user's latest message.
	History     int `json:"history"`
	Question    int `json:"question"`
	ToolResults int `json:"toolResults"`
	// Retrieved is the turn's documents, where the prompt quotes them whole. It counts nowhere else.
	Retrieved int `json:"retrieved"`
}

// quotedDocuments bounds how many documents are looked for in a prompt, the latest first.
const quotedDocuments = 200

func compose(c *call, prompt []dialect.Message, tools []ToolDefinition) (sizes Composition, err error) {
	documents, err := fetchedBefore(c)
	if err != nil {
		return sizes, err
	}
	for _, tool := range tools {
		sizes.ToolDefinitions += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	question := -1
	for i := range prompt {
		if conversation.Asked(prompt[i:i+1]) == 0 {
			question = i
		}
	}
	for i, m := range prompt {
		for _, part := range m.Parts {
			rest := len(part.Text)
			documents = slices.DeleteFunc(documents, func(document string) bool {
				quoted := len(document) <= rest && strings.Contains(part.Text, document)
				if quoted {
					rest, sizes.Retrieved = rest-len(document), sizes.Retrieved+len(document)
				}
				return quoted
			})
			switch {
			case part.Type == dialect.PartToolResult:
				sizes.ToolResults += rest
			case m.IsInstruction():
				sizes.System += rest
			case i == question:
				sizes.Question += rest
			default:
				sizes.History += rest
			}
		}
	}
	return sizes, nil
}

// fetchedBefore returns the texts that the turn had fetched, and not found unused, when a call began.
func fetchedBefore(c *call) (texts []string, err error) {
	for _, r := range slices.Backward(c.turn.Retrievals) {
		if r.Span.Start > c.span().Start || r.Used == 0 || len(texts) >= quotedDocuments {
			continue
		}
		content, err := r.Span.Open()
		if err != nil {
			return nil, publicError(err)
		}
		for _, d := range documentsIn(r.Span, content) {
			if text := d.Text.Text; text != "" && (d.Used == nil || *d.Used) && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts, nil
}
