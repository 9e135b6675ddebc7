package turn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Preview is the start of a prompt or a reply as plain text. It has Text if its availability does.
type Preview struct {
	Availability dialect.Availability
	Text         string
}

// previewTries bounds how many spans of a kind are loaded in search of one with something to show.
const previewTries = 8

// Prompt returns the user's latest message in the turn's first prompt.
func (t *Turn) Prompt() (Preview, error) {
	spans := slices.DeleteFunc(slices.Clone(t.Spans), func(s *Span) bool { return !s.hasPrompt })
	return preview(spans, func(c *dialect.Content) []dialect.Body { return c.PromptBodies(new(dialect.Renderer)) }, dialect.RoleUser)
}

// Response returns the turn's last completion.
func (t *Turn) Response() (Preview, error) {
	spans := slices.DeleteFunc(slices.Clone(t.Spans), func(s *Span) bool { return !s.hasCompletion })
	slices.Reverse(spans)
	slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(max(b.Start, b.End), max(a.Start, a.End)) })
	return preview(spans, (*dialect.Content).CompletionBodies, dialect.RoleAssistant)
}

// preview returns the latest text of a role in the first span that has one. Model calls are asked before
// the steps around them. If none has any, it shows what else the first has, such as a tool call.
func preview(spans []*Span, bodiesOf func(*dialect.Content) []dialect.Body, role string) (Preview, error) {
	fallback := Preview{Availability: dialect.NotCaptured}
	for _, calls := range [...]bool{true, false} {
		tries := 0
		for _, s := range spans {
			if asksModel(s.Facts) != calls || tries == previewTries {
				continue
			}
			tries++
			content, err := s.Open()
			if err != nil {
				return Preview{}, err
			}
			for _, body := range bodiesOf(content) {
				if absence := dialect.Absence(body.Text); absence > dialect.NotCaptured {
					return Preview{Availability: absence}, nil
				}
				for _, m := range slices.Backward(body.Messages()) {
					if text := strings.TrimSpace(m.Text()); m.Role == role && shows(text) {
						return previewOf(text), nil
					}
					if fallback.Text == "" && shows(m.FullText()) {
						fallback = previewOf(m.FullText())
					}
				}
			}
		}
	}
	return fallback, nil
}

func shows(text string) bool { return text != "" && dialect.Absence(text) == dialect.Available }

func previewOf(text string) Preview {
	text = dialect.Clip(text, limits.TextLength)
	return Preview{dialect.AvailabilityOf(text), text}
}
