package prompts

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
)

// Type is the same for all versions of a prompt.
type Type string

// The types.
const (
	Text Type = "text"
	Chat Type = "chat"
)

// Template is what a version says. It has Text or Messages, by its type.
type Template struct {
	Type     Type      `json:"type"`
	Text     string    `json:"text,omitempty"`
	Messages []Message `json:"messages,omitempty"`
	// Config is any JSON. Experiments and the playground read its model, temperature, max_tokens and tools.
	Config jsontext.Value `json:"config,omitzero"`
}

// Message has a role and content, or else is a placeholder: the name of a list of messages that goes in its place.
type Message struct {
	Role        string `json:"role,omitempty"`
	Content     string `json:"content,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
}

// messageList is the start of what was meant as a list of messages, even if it is not valid JSON.
var messageList = regexp.MustCompile(`^\s*\[\s*\{\s*"(role|content|placeholder|type|name)"`)

// ParseTemplate reads a template as a person writes it: a JSON list of messages, or else a text. config may be empty.
func ParseTemplate(text, config string) (Template, error) {
	t := Template{Type: Text, Text: text}
	if config != "" {
		t.Config = jsontext.Value(config)
	}
	if messageList.MatchString(text) {
		var list []struct {
			Message
			// Type and Name are a placeholder as Langfuse writes it.
			Type string `json:"type"`
			Name string `json:"name"`
		}
		if err := json.Unmarshal([]byte(text), &list, json.RejectUnknownMembers(true)); err != nil {
			return t, refusal.Invalid(`a chat is a JSON list of {"role", "content"} and {"placeholder"}, each a text: %s`, err)
		}
		t.Type, t.Text = Chat, ""
		for _, m := range list {
			if m.Type == "placeholder" {
				m.Placeholder = m.Name
			}
			t.Messages = append(t.Messages, m.Message)
		}
	}
	return t, t.check()
}

var variable = regexp.MustCompile(`\{\{\s*([\pL_][\pL\pN_. -]*?)\s*\}\}`)

// Fill replaces each {{variable}} in a text. value is given its name, and the variable as it is written.
func Fill(text string, value func(name, written string) string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		return value(variable.FindStringSubmatch(written)[1], written)
	})
}

// Variables names a template's variables, each once and in order.
func (t Template) Variables() []string {
	names, seen := []string{}, map[string]bool{}
	for _, text := range t.texts() {
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			if !seen[match[1]] {
				names, seen[match[1]] = append(names, match[1]), true
			}
		}
	}
	return names
}

func (t Template) texts() []string {
	texts := []string{t.Text}
	for _, m := range t.Messages {
		texts = append(texts, m.Content)
	}
	return texts
}

// rewritten returns a copy with each of its texts changed.
func (t Template) rewritten(change func(string) string) Template {
	t.Text, t.Messages = change(t.Text), slices.Clone(t.Messages)
	for i := range t.Messages {
		t.Messages[i].Content = change(t.Messages[i].Content)
	}
	return t
}

// String is the text, or the messages each under its role.
func (t Template) String() string {
	if t.Type == Text {
		return t.Text
	}
	parts := make([]string, len(t.Messages))
	for i, m := range t.Messages {
		if parts[i] = "[" + m.Role + "]\n" + m.Content; m.Placeholder != "" {
			parts[i] = "[placeholder " + m.Placeholder + "]"
		}
	}
	return strings.Join(parts, "\n\n")
}

func (t Template) equal(other Template) bool {
	canonical := func(config jsontext.Value) string {
		config = config.Clone()
		_ = config.Canonicalize() // it is valid or absent
		return string(config)
	}
	return t.Type == other.Type && t.Text == other.Text && slices.Equal(t.Messages, other.Messages) && canonical(t.Config) == canonical(other.Config)
}

func (t Template) check() error {
	size := len(t.Text) + len(t.Config)
	for i, m := range t.Messages {
		if size += len(m.Role) + len(m.Content) + len(m.Placeholder); (m.Role == "") == (m.Placeholder == "") || m.Placeholder != "" && m.Content != "" {
			return refusal.Invalid("message %d needs either a role with its content, or the name of a placeholder", i+1)
		}
	}
	switch {
	case t.Type != Text && t.Type != Chat:
		return refusal.Invalid("the type of a prompt is text or chat")
	case t.Type == Text && len(t.Messages) > 0, t.Type == Chat && t.Text != "":
		return refusal.Invalid("a text prompt has a text and a chat prompt has messages, but none has both")
	case len(t.Config) > 0 && !t.Config.IsValid():
		return refusal.Invalid("the settings of a prompt are JSON, such as {\"temperature\": 0.2}")
	case size > limits.PromptBytes:
		return errTooLarge
	}
	return nil
}

var errTooLarge = refusal.Invalid("a prompt has at most %d bytes, with its settings and the prompts that it includes", limits.PromptBytes)
