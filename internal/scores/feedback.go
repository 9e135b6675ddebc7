package scores

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// Feedback is a score as a caller writes it.
type Feedback struct {
	Name string `json:"name"`
	// Value is a number, a label such as "helpful", or a boolean, which counts as 1 or 0.
	Value   any    `json:"value,omitzero"`
	Comment string `json:"comment,omitempty"`
	// SpanID names the span of the turn that is judged, if it is not the whole.
	SpanID string `json:"spanId,omitempty"`
	// Author is the caller's key, unless it is given.
	Author dialect.Author `json:"author,omitzero"`
}

// authored checks feedback, and returns it as a score of nothing yet.
func (f Feedback) authored(giver auth.Principal) (a dialect.Authored, faults lens.Invalid) {
	check := func(ok bool, pointer, detail string) {
		if !ok {
			faults = append(faults, lens.FieldError{Pointer: pointer, Detail: detail})
		}
	}
	checkLength := func(text, pointer string) {
		check(utf8.RuneCountInString(text) <= limits.IDLength, pointer, fmt.Sprintf("must be at most %d characters", limits.IDLength))
	}
	a.Name, a.Explanation = cmp.Or(strings.TrimSpace(f.Name), dialect.FeedbackName), f.Comment
	known := setValue(&a.Score, f.Value)
	checkLength(a.Name, "/name")
	checkLength(a.Label, "/value")
	check(known && (a.HasValue || a.Label != "" || f.Comment != ""), "/value", "must be a number, a label or a boolean")
	check(len(f.Comment) <= limits.FeedbackCommentBytes, "/comment", fmt.Sprintf("must be at most %d bytes", limits.FeedbackCommentBytes))
	if f.SpanID != "" {
		a.Span, known = otlp.ParseSpanID(f.SpanID)
		check(known, "/spanId", "must be 16 hex digits")
	}

	a.Author = dialect.Author{Kind: dialect.AuthorKey, Name: giver.KeyID}
	if giver.Person != "" {
		a.Author = dialect.Author{Kind: dialect.AuthorPerson, Name: giver.Person}
	}
	if by := f.Author; by != (dialect.Author{}) {
		a.Author = dialect.Author{Kind: dialect.AuthorKind(strings.ToLower(string(by.Kind))), Name: strings.TrimSpace(by.Name), Version: strings.TrimSpace(by.Version)}
		check(a.Author.Kind != dialect.AuthorKey && slices.Contains(dialect.AuthorKinds, a.Author.Kind), "/author/kind", "must be person, program or evaluator")
		check(a.Author.Name != "", "/author/name", "must not be empty")
		checkLength(a.Author.Name, "/author/name")
		checkLength(a.Author.Version, "/author/version")
	}
	return a, faults
}

// setValue reports whether the value is of a type that a score can have.
func setValue(score *dialect.Score, value any) bool {
	switch value := value.(type) {
	case float64:
		score.Value, score.HasValue = value, true
		return !math.IsNaN(value) && !math.IsInf(value, 0)
	case bool:
		if score.HasValue, score.Label = true, strconv.FormatBool(value); value {
			score.Value = 1
		}
	case string:
		if score.Value, score.HasValue = otlp.StringValue(value).Float(); !score.HasValue {
			score.Label = strings.TrimSpace(value)
		}
	default:
		return value == nil
	}
	return true
}
