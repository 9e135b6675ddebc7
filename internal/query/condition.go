package query

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Condition is one thing that a filter asks of a turn. It holds if any of the turn's values passes.
type Condition struct {
	Field *Field
	// Key names the attribute or the score. With no key, a ScoreTest is of any score.
	Key string
	Op  Op
	// Values are what Is accepts, and Number is what the other comparisons compare with.
	Values []string
	Number float64
	// Not asks for exactly the other turns, those with no value among them.
	Not bool
}

// Op is how a condition tests a value.
type Op string

// The tests.
const (
	Exists  Op = ""
	Is      Op = "="
	Below   Op = "<"
	AtMost  Op = "<="
	Above   Op = ">"
	AtLeast Op = ">="
)

var comparison = regexp.MustCompile(`(?s)^(.+?)\s*(!=|<=|>=|<|>|=)(.*)$`)

// parseTest reads key, key=value, key!=value, or a comparison of a key with a number.
func parseTest(field *Field, text string) (c Condition, ok bool) {
	c = Condition{Field: field, Key: strings.TrimSpace(text)}
	parts := comparison.FindStringSubmatch(text)
	if parts == nil {
		if none := strings.EqualFold(c.Key, "none"); field.Kind == ScoreTest && (none || strings.EqualFold(c.Key, "any")) {
			c.Key, c.Not = "", none
		}
		return c, true
	}
	sign, not := strings.CutPrefix(parts[2], "!")
	c.Key, c.Op, c.Not = strings.TrimSpace(parts[1]), Op(sign), not
	if c.Op != Is {
		c.Number, ok = parseNumber(parts[3])
		return c, ok
	}
	// The text as it stands is among the values, since a value may hold a bar or begin with a space.
	c.Values = []string{parts[3]}
	for value := range strings.SplitSeq(parts[3], "|") {
		if value = strings.TrimSpace(value); !slices.Contains(c.Values, value) {
			c.Values = append(c.Values, value)
		}
	}
	return c, true
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// eachValue turns a condition on any of some names into one on each.
func (c Condition) eachValue() (all []Condition) {
	if c.Field.Kind >= ScoreTest || c.Op == Exists {
		return []Condition{c}
	}
	for _, value := range c.Values {
		all = append(all, Condition{Field: c.Field, Op: Is, Values: []string{value}})
	}
	return all
}

// PassesText tests one name or label, and leaves Not to the caller.
func (c *Condition) PassesText(text string) bool {
	switch {
	case c.Op == Exists:
		return true
	case c.Op != Is:
		number, ok := parseNumber(text)
		return ok && c.PassesNumber(number)
	case c.Field.AnyCase || c.Field.Kind == ScoreTest:
		text = catalog.Fold(text)
		return slices.ContainsFunc(c.Values, func(value string) bool {
			return text == catalog.Fold(value) || c.Field.Kind == Prefix && strings.HasPrefix(text, catalog.Fold(value))
		})
	}
	return slices.Contains(c.Values, text)
}

// PassesNumber tests one number, and leaves Not to the caller.
func (c *Condition) PassesNumber(number float64) bool {
	switch c.Op {
	case Below:
		return number < c.Number
	case AtMost:
		return number <= c.Number
	case Above:
		return number > c.Number
	case AtLeast:
		return number >= c.Number
	case Is:
		return slices.ContainsFunc(c.Values, func(value string) bool {
			wanted, ok := parseNumber(value)
			return ok && wanted == number
		})
	default:
		return true
	}
}

// PassesScore tests one score, and leaves Not to the caller. A key alone may be its name or its label.
func (c *Condition) PassesScore(s turn.Score) bool {
	named := strings.EqualFold(s.Name, c.Key)
	if c.Op == Exists {
		return c.Key == "" || named || strings.EqualFold(s.Label, c.Key)
	}
	return named && (s.HasValue && c.PassesNumber(s.Value) || c.Op == Is && c.PassesText(s.Label))
}
