package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Grouping is a way to split turns: one of these, a built-in label, AttributePrefix and an attribute's key, or
// two of them with PairSign between.
type Grouping string

// The groupings that are no labels.
const (
	GroupAgent   Grouping = "agent"
	GroupModel   Grouping = "model"
	GroupTool    Grouping = "tool"
	GroupUser    Grouping = "user"
	GroupSource  Grouping = "source"
	GroupSession Grouping = "session"
	GroupProblem Grouping = "problem"
)

// How groupings are spelled.
const (
	AttributePrefix = "attr."
	PairSign        = "*"
)

// Groupings lists all but attributes and pairs.
func Groupings() (all []Grouping) {
	for _, f := range Fields {
		if f.column != "" && f.Kind != Prefix {
			all = append(all, Grouping(f.Word))
		}
	}
	return all
}

// Parts returns the one grouping, or the two of a pair.
func (g Grouping) Parts() (parts []Grouping) {
	for part := range strings.SplitSeq(string(g), PairSign) {
		parts = append(parts, Grouping(part))
	}
	return parts
}

// field returns the filter on what a grouping that is no pair splits by, or nil.
func (g Grouping) field() *Field {
	if strings.HasPrefix(string(g), AttributePrefix) {
		return FieldOf("attr")
	}
	return fieldWhere(func(f *Field) bool { return f.column != "" && f.Kind != Prefix && strings.EqualFold(f.Word, string(g)) })
}

func (g Grouping) column() string {
	if key, isAttribute := strings.CutPrefix(string(g), AttributePrefix); isAttribute {
		return key
	}
	return g.field().column
}

// groupingOf is the inverse of column.
func groupingOf(column string) Grouping {
	if f := fieldWhere(func(f *Field) bool { return f.column == column }); f != nil {
		return Grouping(f.Word)
	}
	return Grouping(AttributePrefix + column)
}

// Parameter returns the filter's parameter and value that choose the turns of one group of a grouping that is no pair.
func (g Grouping) Parameter(name string) (param, value string) {
	f := g.field()
	switch key, isAttribute := strings.CutPrefix(string(g), AttributePrefix); {
	case isAttribute && name == "":
		return f.NotParam(), key
	case isAttribute:
		return f.Param, key + "=" + name
	case name == "" && f.Kind == Choice:
		return f.NotParam(), strings.Join(f.Choices, ",")
	case name == "":
		return f.NotParam(), AnyValue
	}
	return f.Param, name
}

// checked returns a grouping as stats name it, or what is wrong with it.
func (g Grouping) checked() (spelled Grouping, fault string) {
	var names []string
	for _, part := range g.Parts() {
		part = Grouping(strings.TrimSpace(string(part)))
		switch f := part.field(); {
		case f == nil || len(names) == 2 || part == AttributePrefix:
			return "", fmt.Sprintf("must be attr.KEY, one of %s, or two of them with %s between",
				strings.ReplaceAll(strings.Trim(fmt.Sprint(Groupings()), "[]"), " ", ", "), PairSign)
		case f.Kind != AttributeTest:
			part = Grouping(f.Word)
		case !dialect.IsLabel(part.column()):
			return "", "must not name an attribute that holds content, usage or the id of one call"
		}
		names = append(names, string(part))
	}
	return Grouping(strings.Join(names, PairSign)), ""
}

// groupings reads repeated or comma-separated groupings.
func (p *params) groupings(name string) (all []Grouping) {
	for piece := range strings.SplitSeq(strings.Join(p.all(name), ","), ",") {
		texts := strings.Fields(piece)
		if strings.Contains(piece, AttributePrefix) || strings.Contains(piece, PairSign) { // a key may have spaces
			texts = []string{piece}
		}
		for _, text := range texts {
			g, fault := Grouping(text).checked()
			if fault != "" {
				p.fail(name, fault)
				return nil
			}
			if !slices.Contains(all, g) {
				all = append(all, g)
			}
		}
	}
	if len(all) > limits.Groupings {
		p.fail(name, fmt.Sprintf("must have at most %d values", limits.Groupings))
	}
	return all
}

func (p *params) grouping(name string) Grouping { return only(p, name, p.groupings(name)) }
