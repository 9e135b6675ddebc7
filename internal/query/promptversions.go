package query

import (
	"context"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// PromptVersionList is the versions of prompts that the most turns used, the latest to begin first.
type PromptVersionList struct {
	Items []PromptVersion `json:"items"`
	More  int             `json:"more,omitzero"`
}

// PromptVersion is a version that was sent, or one derived from a call's instructions.
type PromptVersion struct {
	Recurrence
	// Previous is the version that began before it in the same agent.
	Previous string `json:"previous,omitempty"`
	// Changes lead from the instructions of Previous to its own, as the latest turn of each had them. With no
	// Previous, all is added. They are absent if either text is gone.
	Changes []Stretch `json:"changes,omitempty"`
}

// PromptVersions lists them with when each began and what changed.
func (in *Instance) PromptVersions(ctx context.Context, r ListRequest) (PromptVersionList, error) {
	found, more, err := in.recurrences(ctx, r, "prompt")
	slices.SortStableFunc(found, func(a, b Recurrence) int { return a.FirstSeen.Compare(b.FirstSeen) })
	type version struct{ name, text string }
	list, latest := PromptVersionList{make([]PromptVersion, len(found)), more}, map[[2]string]version{}
	for i := 0; i < len(found) && err == nil; i++ {
		item := &list.Items[i]
		var text string
		text, err = in.instructionsOf(ctx, found[i].Examples[0], found[i].Name)
		// Versions of two named prompts do not follow each other.
		var family [2]string
		if name, _, named := strings.Cut(found[i].Name, "@"); named {
			family[0] = name
		} else if len(found[i].Agents) > 0 {
			family[1] = found[i].Agents[0].Name
		}
		before := latest[family]
		if item.Recurrence, item.Previous = found[i], before.name; text != "" && (before.name == "" || before.text != "") {
			item.Changes = stretchesOf(conversation.DiffWords(before.text, text))
		}
		latest[family] = version{item.Name, text}
	}
	slices.Reverse(list.Items)
	return list, err
}

// instructionsOf returns those of a turn's call that used a version, or "".
func (in *Instance) instructionsOf(ctx context.Context, turnID, version string) (string, error) {
	t, err := in.assemble(ctx, turnID)
	if unreadable(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	usesVersion := func(s *turn.Span) bool {
		for label := range s.Facts.Labels.All() {
			if label == (turn.Label{Key: dialect.LabelPrompt, Value: version}) {
				return true
			}
		}
		return false
	}
	// A version that was sent may be on a span above the call, or on the resource.
	from := max(0, slices.IndexFunc(t.Spans, usesVersion))
	i := slices.IndexFunc(t.Spans[from:], func(s *turn.Span) bool { return s.Facts.Op == dialect.OpModel && s.Facts.HasPrompt })
	if i < 0 {
		return "", nil
	}
	content, err := t.Spans[from+i].Open()
	if err != nil {
		return "", unlessGone(err)
	}
	var texts []string
	for _, message := range content.Prompt() {
		if message.IsInstruction() {
			texts = append(texts, message.Text())
		}
	}
	return strings.Join(texts, "\n"), nil
}
