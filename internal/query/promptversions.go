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
	// Previous is the version that began before it, under the same name or in the same agent.
	Previous string `json:"previous,omitempty"`
	// Changes lead from the instructions of Previous to its own, as the latest turn of each had them. With no
	// Previous, all is added. They are absent if either text is gone.
	Changes []Stretch `json:"changes,omitempty"`
}

// PromptVersions lists them with when each began and what changed.
func (in *Instance) PromptVersions(ctx context.Context, r ListRequest) (PromptVersionList, error) {
	found, more, err := in.recurrences(ctx, r, "prompt")
	slices.SortStableFunc(found, func(a, b Recurrence) int { return a.FirstSeen.Compare(b.FirstSeen) })
	list, texts := PromptVersionList{make([]PromptVersion, len(found)), more}, make([]string, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		item := &list.Items[i]
		item.Recurrence = found[i]
		if texts[i], err = in.instructionsOf(ctx, item.Examples[0], item.Name); texts[i] != "" {
			item.Changes = []Stretch{{conversation.Added, validText(texts[i])}}
		}
		for j, tried := i-1, 0; j >= 0 && tried < fewNames && item.Previous == ""; j-- {
			if promptFamily(&found[j]) == promptFamily(&found[i]) {
				item.follow(found[j].Name, texts[j], texts[i])
				tried++
			}
		}
	}
	slices.Reverse(list.Items)
	return list, err
}

// promptFamily is the same for versions that may follow each other: those of one name, or else of one agent.
func promptFamily(r *Recurrence) [2]string {
	if name, _, named := strings.Cut(r.Name, "@"); named || len(r.Agents) == 0 {
		return [2]string{name}
	}
	return [2]string{"", r.Agents[0].Name}
}

// follow makes an earlier version the previous one, unless this is derived and shares too little with it: a
// sub-agent's prompt is no version of its caller's.
func (v *PromptVersion) follow(name, before, after string) {
	var changes []Stretch
	if before != "" && after != "" {
		changes = DiffWords(before, after)
	}
	shared := 0
	for _, s := range changes {
		if s.Change == conversation.Same {
			shared += len(s.Text)
		}
	}
	if changes == nil || !strings.HasPrefix(v.Name, dialect.DerivedPrompt) || 3*shared >= min(len(before), len(after)) {
		v.Previous, v.Changes = name, changes
	}
}

// DiffWords returns what leads from one text to another.
func DiffWords(before, after string) []Stretch {
	return stretchesOf(conversation.DiffWords(before, after))
}

func promptLabelsOf(s *turn.Span) (versions []string) {
	for label := range s.Facts.Labels.All() {
		if label.Key == dialect.LabelPrompt {
			versions = append(versions, label.Value)
		}
	}
	return versions
}

// callUsing returns the model call of a turn that used a version, or else its first, or nil.
func callUsing(t *turn.Turn, version string) *turn.Span {
	// A version that was sent may be on a span above the call, or on the resource.
	from := max(0, slices.IndexFunc(t.Spans, func(s *turn.Span) bool { return slices.Contains(promptLabelsOf(s), version) }))
	if i := slices.IndexFunc(t.Spans[from:], func(s *turn.Span) bool { return s.Facts.Op == dialect.OpModel && s.Facts.HasPrompt }); i >= 0 {
		return t.Spans[from+i]
	}
	return nil
}

// PromptedCall finds a turn's call by its span, or else as the one that used a version. It also returns the version
// that is derived from the call's instructions, if it has any.
func (in *Instance) PromptedCall(ctx context.Context, turnID, spanID, version string) (id, derived string, err error) {
	t, err := in.assemble(ctx, turnID)
	if err != nil {
		return "", "", err
	}
	call := callUsing(t.Turn, version)
	if spanID != "" {
		i, err := spanNamed(t.Turn, "spanId", spanID)
		if err != nil {
			return "", "", err
		}
		call = t.Spans[i]
	} else if call == nil {
		return "", "", invalid("turnId", "has no model call with a prompt")
	}
	for _, label := range promptLabelsOf(call) {
		if strings.HasPrefix(label, dialect.DerivedPrompt) && !strings.Contains(label, "@") {
			derived = label
		}
	}
	return call.ID.String(), derived, nil
}

// instructionsOf returns those of a turn's call that used a version, or "".
func (in *Instance) instructionsOf(ctx context.Context, turnID, version string) (string, error) {
	t, err := in.assemble(ctx, turnID)
	if unreadable(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	call := callUsing(t.Turn, version)
	if call == nil {
		return "", nil
	}
	content, err := call.Open()
	if err != nil {
		return "", unlessGone(err)
	}
	var texts []string
	for _, message := range content.Prompt() {
		if message.IsInstruction() {
			texts = append(texts, message.Text())
		}
	}
	if len(texts) > 1 && strings.HasPrefix(version, dialect.DerivedPrompt) { // it is derived from the first alone
		texts = texts[:1]
	}
	return strings.Join(texts, "\n"), nil
}
