package prompts

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
)

// The labels with a meaning of their own. Latest is always on the highest version.
const (
	Production = "production"
	Latest     = "latest"
)

// Ref names a version by its number or by a label. With neither it is Production, or Latest while no version has that.
type Ref struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitzero"`
	Label   string `json:"label,omitempty"`
}

// ParseRef reads NAME, NAME@LABEL or NAME@VERSION. A name that has an @ of its own needs one more.
func ParseRef(text string) Ref {
	at := strings.LastIndexByte(text, '@')
	if at <= 0 {
		return Ref{Name: text}
	}
	return At(text[:at], text[at+1:])
}

// At names a prompt's version by a text that is its number, a label, or empty.
func At(name, which string) Ref {
	if number, err := strconv.Atoi(which); err == nil && number > 0 {
		return Ref{Name: name, Version: number}
	}
	return Ref{Name: name, Label: which}
}

// String is what ParseRef reads. With a number, it is the `prompt` label of the version's turns.
func (r Ref) String() string {
	switch {
	case r.Version != 0:
		return r.Name + "@" + strconv.Itoa(r.Version)
	case r.Label != "" || strings.Contains(r.Name, "@"):
		return r.Name + "@" + r.Label
	}
	return r.Name
}

func checkName(of, name string) error {
	switch {
	case strings.Trim(name, ". ") == "":
		return refusal.Invalid("%s needs a name", of)
	case utf8.RuneCountInString(name) > limits.PromptNameChars:
		return refusal.Invalid("the name of %s has at most %d characters", of, limits.PromptNameChars)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return refusal.Invalid("the name of %s is one line of text", of)
	}
	return nil
}

var labelForm = regexp.MustCompile(`^[a-z0-9_.-]+$`)

func checkLabel(label string) error {
	if !labelForm.MatchString(label) || len(label) > limits.PromptLabelChars {
		return refusal.Invalid("a label has 1 to %d small letters, digits, dots, hyphens and underscores, such as production", limits.PromptLabelChars)
	}
	return nil
}
