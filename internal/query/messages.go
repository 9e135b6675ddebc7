package query

import (
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// Message is a message of any dialect, in valid UTF-8.
type Message struct {
	Role  string `json:"role"`
	Name  string `json:"name,omitempty"`
	Parts []Part `json:"parts"`
	// Finish is why a reply ended, in the producer's words.
	Finish string `json:"finishReason,omitempty"`
}

// Part is a piece of a message, as dialect.Part describes it.
type Part struct {
	Type      dialect.PartType `json:"type"`
	Text      string           `json:"text,omitempty"`
	ID        string           `json:"id,omitempty"`
	Name      string           `json:"name,omitempty"`
	Modality  string           `json:"modality,omitempty"`
	MediaType string           `json:"mediaType,omitempty"`
	URL       string           `json:"url,omitempty"`
}

func messageOf(m dialect.Message) Message {
	message := Message{Role: validText(m.Role), Name: validText(m.Name), Finish: validText(m.Finish), Parts: make([]Part, len(m.Parts))}
	for i, p := range m.Parts {
		message.Parts[i] = partOf(p)
	}
	return message
}

func partOf(p dialect.Part) Part {
	return Part{p.Type, validText(p.Text), validText(p.ID), validText(p.Name), p.Modality, validText(p.MediaType), validText(p.URL)}
}

func messagesOf(all []dialect.Message) (messages []Message) {
	for _, m := range all {
		messages = append(messages, messageOf(m))
	}
	return messages
}

// Text is a body that is not messages. It has Text if it is available or masked.
type Text struct {
	Availability lens.Availability `json:"availability"`
	Text         string            `json:"text,omitempty"`
}

func textOf(body dialect.Body) *Text {
	availability := body.Availability()
	if body.Text == "" {
		availability = dialect.NotCaptured
	}
	text := &Text{Availability: lens.Availability(availability.String())}
	if messages := body.Messages(); body.Kind == dialect.KindToolResult && len(messages) > 0 {
		text.Text = validText(messages[0].Parts[0].Text)
	} else if availability.HasText() {
		text.Text = validText(dialect.PlainText(body.Text))
	}
	return text
}
