package experiment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/router/llm"
)

// withPrompt pins a spec's managed prompt to a version, whose settings stand in for those that the spec lacks.
func (s *Service) withPrompt(ctx context.Context, instance string, spec Spec) (Spec, *prompts.Template, error) {
	if spec.PromptVersion == "" {
		return spec, nil, nil
	} else if spec.Prompt != "" || spec.Agent != "" {
		return spec, nil, refusal.Invalid("a managed prompt goes with a model, and in place of a prompt's text")
	}
	v, err := s.Prompts.Resolve(ctx, instance, prompts.ParseRef(spec.PromptVersion))
	if err != nil {
		return spec, nil, err
	} else if v.FromTurn() {
		return spec, nil, v.NotKept("an experiment copies it")
	}
	settings := prompts.SettingsIn(v.Config)
	spec.PromptVersion, spec.Model = v.Ref().String(), cmp.Or(spec.Model, settings.Model)
	spec.Temperature, spec.MaxTokens = cmp.Or(spec.Temperature, settings.Temperature), cmp.Or(spec.MaxTokens, settings.MaxTokens)
	if spec.Model == "" {
		return spec, nil, refusal.Invalid("the settings of %s name no model, so the experiment needs one", v.Ref())
	}
	return spec, &v.Template, nil
}

// callFor returns what a model is asked for an item. managed is nil unless the spec names such a prompt.
func (spec *Spec) callFor(managed *prompts.Template, item *dataset.Item) (call llm.Prompt, err error) {
	t := cmp.Or(managed, &prompts.Template{Type: prompts.Text, Text: spec.Prompt})
	if call, err = prompts.SettingsIn(t.Config).Call(); err != nil {
		return call, err
	}
	call.Model, call.Temperature, call.MaxTokens = spec.Model, spec.Temperature, spec.MaxTokens
	if t.Type == prompts.Text {
		call.Messages, err = messagesFor(t.Text, item)
	} else {
		call.Messages, err = chatFor(t.Messages, item)
	}
	call.Messages = conversation.Sendable(call.Messages)
	return call, err
}

func hasVariables(text string) bool { return len(prompts.Template{Text: text}.Variables()) > 0 }

// messagesFor returns what a model is sent for an item, with a text prompt.
func messagesFor(prompt string, item *dataset.Item) (messages []dialect.Message, err error) {
	messages = item.Messages()
	if prompt == "" {
		return messages, nil
	}
	if !hasVariables(prompt) {
		return slices.Insert(slices.DeleteFunc(messages, dialect.Message.IsInstruction), 0, llm.Text(dialect.RoleSystem, prompt)), nil
	}
	// In a conversation, the prompt words the last thing that the user said.
	last := lastQuestion(messages)
	filled, err := fill(prompt, messages[last].Text(), item)
	messages[last] = reworded(messages[last], filled)
	return messages, err
}

// reworded is a question in a prompt's words, with the files that it came with.
func reworded(question dialect.Message, text string) dialect.Message {
	m := llm.Text(dialect.RoleUser, text)
	m.Parts = append(m.Parts, question.Media()...)
	return m
}

func lastQuestion(messages []dialect.Message) int {
	last := len(messages) - 1
	for last > 0 && messages[last].Role != dialect.RoleUser {
		last--
	}
	return last
}

// chatFor is messagesFor with a chat prompt. A placeholder takes the item's member of its name. The item's own
// conversation goes to the first that has none, or else to the end.
func chatFor(template []prompts.Message, item *dataset.Item) (messages []dialect.Message, err error) {
	own := item.Messages()
	last := lastQuestion(own)
	question, before, after := own[last].Text(), own, own[:0]
	// A prompt that ends with the user's variables words the question itself.
	asks := -1
	for i, m := range template {
		if m.Role == dialect.RoleUser && hasVariables(m.Content) {
			asks = i
		} else if m.Placeholder == "" && m.Role != dialect.RoleUser {
			asks = -1
		}
	}
	if asks >= 0 {
		before, after = own[:last], own[last+1:]
	}
	before = slices.DeleteFunc(slices.Clone(before), dialect.Message.IsInstruction)
	for i, m := range template {
		if m.Placeholder != "" {
			if value := member(item, m.Placeholder); m.Placeholder == "messages" || !value.Exists() {
				messages, before = append(messages, before...), nil
			} else if len(value.Array()) > 0 {
				messages = append(messages, (&dataset.Item{Input: jsontext.Value(value.Raw)}).Messages()...)
			}
			continue
		} else if i == asks {
			messages, before = append(messages, before...), nil
		}
		filled, failed := fill(m.Content, question, item)
		if messages, err = append(messages, llm.Text(m.Role, filled)), cmp.Or(err, failed); i == asks {
			messages[len(messages)-1] = reworded(own[last], filled)
		}
	}
	// An input of named members is spent on them, unless nothing would then be asked.
	if item.Input.Kind() == '{' && !member(item, "messages").Exists() && len(messages) > 0 && messages[len(messages)-1].Role == dialect.RoleUser {
		before = nil
	}
	return slices.Concat(messages, before, after), err
}

func fill(text, question string, item *dataset.Item) (filled string, err error) {
	filled = prompts.Fill(text, func(name, written string) string {
		value := member(item, name)
		if name == "input" && !value.Exists() {
			return question
		} else if !value.Exists() {
			err = fmt.Errorf("the prompt has %s, which is neither in the item's input nor in its metadata", written)
		}
		return dataset.Text([]byte(value.Raw))
	})
	return filled, err
}

func member(item *dataset.Item, name string) gjson.Result {
	path := strings.TrimPrefix(strings.TrimPrefix(name, "input."), "metadata.")
	for _, object := range []jsontext.Value{item.Input, item.Metadata} {
		if value := gjson.GetBytes(object, path); value.Exists() && object.Kind() == '{' {
			return value
		}
	}
	return gjson.Result{}
}
