package playground

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
)

// Saving says how a call becomes a version of a prompt.
type Saving struct {
	Name          string `json:"name"`
	CommitMessage string `json:"commitMessage,omitempty"`
	// Conversation saves every message, where otherwise a placeholder follows the instructions.
	Conversation bool `json:"conversation,omitzero"`
	// Keep says that it holds nobody's data, so that it is not erased with the turn that it came from.
	Keep bool `json:"keep,omitzero"`
}

// Seen names a prompt in a trace: a model call, or else the turn's first with a `prompt` label, or its first of all.
type Seen struct {
	TurnID string `json:"turnId"`
	SpanID string `json:"spanId,omitempty"`
	Label  string `json:"label,omitempty"`
	Saving
}

// SaveSeen saves a call's instructions and settings as a version. A call with no instructions is saved whole.
func (s *Service) SaveSeen(ctx context.Context, instance, by string, seen Seen) (*prompts.Version, error) {
	spanID, derived, err := s.Queries.Instance(instance).PromptedCall(ctx, seen.TurnID, seen.SpanID, seen.Label)
	if err != nil {
		return nil, err
	}
	v, _, err := s.OpenCall(ctx, instance, seen.TurnID, spanID)
	if err != nil {
		return nil, err
	}
	seen.Conversation = seen.Conversation || len(v.Messages) > 0 && !v.Messages[0].sent().IsInstruction()
	return s.savePrompt(ctx, instance, by, &v, seen.Saving, derived)
}

// SavePrompt saves a variant as a version.
func (s *Service) SavePrompt(ctx context.Context, instance, by string, v *Variant, as Saving) (*prompts.Version, error) {
	return s.savePrompt(ctx, instance, by, v, as, "")
}

// conversationName is that of the placeholder that follows instructions.
const conversationName = "messages"

func (s *Service) savePrompt(ctx context.Context, instance, by string, v *Variant, as Saving, seenAs string) (*prompts.Version, error) {
	d := prompts.Draft{Name: as.Name, CommitMessage: as.CommitMessage, SeenAs: seenAs}
	from, errOrigin := s.originOf(ctx, instance, v)
	latest, err := s.Prompts.Get(ctx, instance, prompts.At(as.Name, prompts.Latest))
	if errors.Is(err, refusal.ErrNotFound) {
		latest, err = &prompts.Version{Template: prompts.Template{Type: prompts.Chat}}, nil
	}
	if err = cmp.Or(errOrigin, err); err != nil {
		return nil, err
	}
	if d.Template, err = v.template(latest.Type, as.Conversation); err != nil {
		return nil, err
	}
	if d.Config, err = v.Settings.Over(cmp.Or(from.version, latest).Config); err != nil {
		return nil, err
	}
	if !as.Keep {
		d.Source = from.source
	}
	return s.Save(ctx, instance, by, d)
}

// Save is prompts.Keeper.Save for a draft that may be from a turn.
func (s *Service) Save(ctx context.Context, instance, by string, d prompts.Draft) (*prompts.Version, error) {
	version, err := s.Prompts.Save(instance, by, d)
	return version, cmp.Or(err, s.unlessErased(ctx, instance, d.Source))
}

func (v *Variant) template(of prompts.Type, conversation bool) (prompts.Template, error) {
	t := prompts.Template{Type: of}
	for i, m := range v.Messages {
		if !conversation && m.Placeholder == "" && !m.sent().IsInstruction() {
			break // instructions that come later in a conversation belong to it
		}
		if slices.ContainsFunc(m.Parts, func(p query.Part) bool { return p.Type != dialect.PartText }) {
			return t, refusal.Invalid("message %d has a tool's call or result, or media, and a prompt holds only text: remove it, or leave the conversation out", i+1)
		}
		if !m.isBlank() {
			t.Messages = append(t.Messages, prompts.Message{Role: m.Role, Content: m.sent().Text(), Placeholder: m.Placeholder})
		}
	}
	switch {
	case len(t.Messages) == 0:
		return t, refusal.Invalid("there are no instructions to save: write some, or save the conversation too")
	case of == prompts.Text && (len(t.Messages) > 1 || t.Messages[0].Placeholder != ""):
		return t, refusal.Invalid("that is a text prompt, which holds one message: save these under another name")
	case of == prompts.Text:
		t.Text, t.Messages = t.Messages[0].Content, nil
	case !conversation && !slices.ContainsFunc(t.Messages, func(m prompts.Message) bool { return m.Placeholder != "" }):
		t.Messages = append(t.Messages, prompts.Message{Placeholder: conversationName})
	}
	return t, nil
}

// SaveItem adds what a variant sends to a data set, which it creates if need be.
func (s *Service) SaveItem(ctx context.Context, instance string, v *Variant, set, expected string) (dataset.Edited, error) {
	from, errOrigin := s.originOf(ctx, instance, v)
	messages, err := s.filled(ctx, instance, v)
	if err = cmp.Or(errOrigin, err); err != nil {
		return dataset.Edited{}, err
	}
	item := dataset.Item{Input: dataset.Conversation(messages), Source: from.source}
	if expected = strings.TrimSpace(expected); expected != "" {
		item.Expected = dataset.JSON(expected)
	}
	done, err := s.Evals.Datasets.Apply(ctx, instance, set, dataset.Edit{Items: []dataset.Item{item}})
	return done, cmp.Or(err, s.unlessErased(ctx, instance, from.source))
}
