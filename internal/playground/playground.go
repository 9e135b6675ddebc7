// Package playground makes a recorded model call, or a managed prompt, again with changes, and saves what comes of it.
// Whatever it makes from a turn is erased with that turn.
package playground

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Service serves every instance.
type Service struct {
	Records *records.DB
	Archive *archive.Archive
	Queries *query.Service
	Prompts *prompts.Keeper
	Evals   *evals.Evals
}

// Variant is one call as it is being edited.
type Variant struct {
	// TurnID and SpanID name the call that it began as, and Prompt the managed prompt.
	TurnID string `json:"turnId,omitempty"`
	SpanID string `json:"spanId,omitempty"`
	Prompt string `json:"prompt,omitempty"`

	Settings prompts.Settings `json:"settings"`
	Messages []Message        `json:"messages"`
	// Variables has a text for each {{variable}}, and for each placeholder a question or a JSON list of messages.
	Variables map[string]string `json:"variables,omitempty"`
}

// Message has a role and parts, or else is a placeholder.
type Message struct {
	Role        string       `json:"role,omitempty"`
	Parts       []query.Part `json:"parts,omitempty"`
	Placeholder string       `json:"placeholder,omitempty"`
}

func textMessage(role, text string) Message {
	return Message{Role: role, Parts: []query.Part{{Type: dialect.PartText, Text: text}}}
}

func (m Message) sent() dialect.Message {
	message := dialect.Message{Role: m.Role}
	for _, part := range m.Parts {
		message.Parts = append(message.Parts, dialect.Part(part))
	}
	return message
}

// Blank is a call with nothing in it yet.
func Blank() Variant {
	return Variant{Messages: []Message{textMessage(dialect.RoleSystem, ""), textMessage(dialect.RoleUser, "")}}
}

// OpenCall returns a model call as it is stored, with what was said of it.
func (s *Service) OpenCall(ctx context.Context, instance, turnID, spanID string) (Variant, query.SpanDetail, error) {
	span, err := s.Queries.Instance(instance).Span(ctx, turnID, spanID)
	if err != nil {
		return Variant{}, span, err
	} else if span.Prompt == nil || len(span.Prompt.Items) == 0 {
		return Variant{}, span, refusal.Invalid("the span has no prompt: it is no model call, or its text was not captured or has expired")
	}
	v := Variant{TurnID: turnID, SpanID: span.SpanID, Settings: settingsOf(&span)}
	var recorded []dialect.Message
	for _, m := range span.Prompt.Items {
		recorded = append(recorded, Message{Role: m.Role, Parts: m.Parts}.sent())
	}
	for _, m := range conversation.Sendable(recorded) {
		message := Message{Role: m.Role}
		for _, part := range m.Parts {
			message.Parts = append(message.Parts, query.Part(part))
		}
		v.Messages = append(v.Messages, message)
	}
	return v, span, nil
}

func settingsOf(span *query.SpanDetail) prompts.Settings {
	type object = map[string]any
	jsonOrText := func(text string) any {
		if value := jsontext.Value(text); value.IsValid() {
			return value
		}
		return text
	}
	config, tools := object{"model": span.Model}, []object{}
	for _, p := range span.Prompt.Parameters {
		config[p.Name] = jsonOrText(p.Value)
	}
	for _, tool := range span.Prompt.Tools {
		function := object{"name": tool.Name, "description": tool.Description}
		if strings.HasPrefix(tool.Parameters, "{") && jsontext.Value(tool.Parameters).IsValid() {
			function["parameters"] = jsontext.Value(tool.Parameters)
		}
		tools = append(tools, object{"type": "function", "function": function})
		config["tools"] = tools
	}
	encoded, _ := json.Marshal(config, json.Deterministic(true)) // a span's texts are valid UTF-8
	return prompts.SettingsIn(encoded)
}

// OpenPrompt returns a version as it was written.
func (s *Service) OpenPrompt(ctx context.Context, instance string, ref prompts.Ref) (Variant, error) {
	version, err := s.Prompts.Get(ctx, instance, ref)
	if err != nil {
		return Variant{}, err
	}
	v := Variant{Prompt: version.Ref().String(), Settings: prompts.SettingsIn(version.Config), Messages: messagesOf(version.Template)}
	if !slices.ContainsFunc(v.Messages, func(m Message) bool { return !m.sent().IsInstruction() }) {
		v.Messages = append(v.Messages, textMessage(dialect.RoleUser, ""))
	}
	return v, nil
}

// messagesOf takes a text as experiments do: as the user's if it has variables, and otherwise as the system's.
func messagesOf(t prompts.Template) (messages []Message) {
	if t.Type == prompts.Text && len(t.Variables()) > 0 {
		return []Message{textMessage(dialect.RoleUser, t.Text)}
	} else if t.Type == prompts.Text {
		return []Message{textMessage(dialect.RoleSystem, t.Text)}
	}
	for _, m := range t.Messages {
		if m.Placeholder != "" {
			messages = append(messages, Message{Placeholder: m.Placeholder})
		} else {
			messages = append(messages, textMessage(m.Role, m.Content))
		}
	}
	return messages
}

// origin is what a variant began as.
type origin struct {
	source dataset.Source
	// version is nil unless that was a managed prompt.
	version *prompts.Version
}

func (s *Service) originOf(ctx context.Context, instance string, v *Variant) (o origin, err error) {
	switch id, isTurn := otlp.ParseTraceID(v.TurnID); {
	case v.TurnID != "" && (!isTurn || v.Prompt != ""):
		err = refusal.Invalid("a variant begins as a turn's call, named by 32 hex digits, or as a prompt")
	case isTurn:
		o.source, _, err = s.Evals.SourceOf(ctx, instance, id)
		o.source.SpanID = v.SpanID
	case v.Prompt != "":
		if o.version, err = s.Prompts.Get(ctx, instance, prompts.ParseRef(v.Prompt)); err == nil {
			o.source = o.version.Source
		}
	}
	return o, err
}

// filled returns the messages that a model is sent. Only a managed prompt includes others, and a variable with no
// value stays as it is written, since a recorded call may have any text.
func (s *Service) filled(ctx context.Context, instance string, v *Variant) (messages []dialect.Message, err error) {
	value := func(name, written string) string {
		if given, has := v.Variables[name]; has {
			return given
		}
		return written
	}
	for i, m := range v.Messages {
		if m.Placeholder != "" {
			if given := strings.TrimSpace(v.Variables[m.Placeholder]); given != "" {
				messages = append(messages, (&dataset.Item{Input: dataset.ValueOf(given)}).Messages()...)
			}
			continue
		} else if m.Role == "" {
			return nil, refusal.Invalid("message %d has no role", i+1)
		}
		message := m.sent()
		for j := range message.Parts {
			if part := &message.Parts[j]; part.Type == dialect.PartText {
				if v.Prompt != "" {
					if part.Text, err = s.Prompts.Include(ctx, instance, part.Text); err != nil {
						return nil, err
					}
				}
				part.Text = prompts.Fill(part.Text, value)
			} else if *part, err = s.Queries.Instance(instance).WithFile(ctx, *part); errors.Is(err, query.ErrNotFound) {
				return nil, refusal.Invalid("message %d has a file that is no longer kept: remove it", i+1)
			} else if err != nil {
				return nil, err
			}
		}
		if !m.isBlank() {
			messages = append(messages, message)
		}
	}
	if messages == nil {
		return nil, refusal.Invalid("there is no message to send")
	}
	return messages, nil
}

// HasConversation reports that it has text beyond its instructions.
func (v *Variant) HasConversation() bool {
	return slices.ContainsFunc(v.Messages, func(m Message) bool { return m.Placeholder == "" && !m.isBlank() && !m.sent().IsInstruction() })
}

func (m Message) isBlank() bool {
	return m.Placeholder == "" && !slices.ContainsFunc(m.Parts, func(p query.Part) bool { return p.Type != dialect.PartText || p.Text != "" })
}
