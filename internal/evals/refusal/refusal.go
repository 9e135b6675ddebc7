// Package refusal words why a request about data sets, evaluators or experiments is not met.
package refusal

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of refusal, which doors tell apart.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Invalid refuses a request that can never be met.
func Invalid(format string, args ...any) error {
	return refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

// NotFound refuses a request for what is not there.
func NotFound(format string, args ...any) error {
	return refusal{ErrNotFound, fmt.Sprintf(format, args...)}
}

// Conflict refuses a request that what is there stands in the way of.
func Conflict(format string, args ...any) error {
	return refusal{ErrConflict, fmt.Sprintf(format, args...)}
}

// nameLength leaves room in a label or an id for a name and what is put around it.
const nameLength = 100

// operators mean something in a filter.
const operators = "<>=|*"

// UnlessName refuses what cannot be the name of something. Any other stays as it is in a URL, a label and a filter.
func UnlessName(of, name string) error {
	if strings.ContainsAny(name, operators) {
		return Invalid("the name of %s has none of < > = | *", of)
	}
	return UnlessTitle(of, name)
}

// UnlessTitle is UnlessName for what no filter names.
func UnlessTitle(of, name string) error {
	switch {
	case strings.Trim(name, ". ") == "":
		return Invalid("%s needs a name", of)
	case utf8.RuneCountInString(name) > nameLength:
		return Invalid("the name of %s has at most %d characters", of, nameLength)
	case name != strings.TrimSpace(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Invalid("the name of %s is one line with no space at either end", of)
	}
	return nil
}

// AsName puts a dash for each character that no name has.
func AsName(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(operators, r) {
			return '-'
		}
		return r
	}, text)
}
