package query

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// AnyValue asks a filter for the turns that have any name in its field.
const AnyValue = "*"

// where puts a filter as the columns take it.
func (f Filter) where(now int64) columns.Where {
	where := columns.Where{Window: f.window(now), Unsure: f.Text != ""}
	if !f.showsExperiments() {
		f = f.And("experiment!", AnyValue)
	}
	for _, c := range f.Conditions {
		test := columns.Test{Not: c.Not}
		switch c.Field.Kind {
		case ScoreTest:
			if c.Field.ofSession { // selectTurns looks those up
				continue
			}
			test.Score = c.PassesScore
		case Least, Most:
			test.Measure, test.Number = columns.Measure(c.Field.Measure), c.PassesNumber
		case AttributeTest:
			if !dialect.IsLabel(c.Key) {
				where.Unsure = true
				continue
			}
			fallthrough
		default:
			test.Column, test.Text, test.Texts = c.column(), c.judgeText, c.texts()
		}
		where.Tests = append(where.Tests, test)
	}
	return where
}

// showsExperiments reports that a filter covers the turns of experiments, which are no part of live traffic.
func (f Filter) showsExperiments() bool {
	return f.WithExperiments || f.required("sessionId") != nil || slices.ContainsFunc(f.Conditions, func(c Condition) bool {
		return c.column() == dialect.LabelExperiment || c.Field.Kind == AttributeTest && dialect.BuiltinOf(c.Key) == dialect.LabelExperiment
	})
}

func (c *Condition) column() string {
	if c.Field.Kind == AttributeTest {
		return c.Key
	}
	return c.Field.column
}

// texts returns the only texts of its column that can pass, or nil if any may.
func (c *Condition) texts() []string {
	if c.Op != Is || c.Field.AnyCase || c.Field.Choices != nil || c.takesAny() {
		return nil
	}
	return append(slices.Clip(c.Values), dialect.ValueLong, dialect.ValueMany)
}

func (c *Condition) takesAny() bool {
	return c.Op == Exists || columns.IsLabel(c.Field.column) && slices.Contains(c.Values, AnyValue)
}

func (c *Condition) judgeText(text string) columns.Verdict {
	isLabel := columns.IsLabel(c.column())
	switch {
	case c.takesAny() && (isLabel || text != ""): // a turn with no user has the empty text
		return columns.Yes
	case c.takesAny():
		return columns.No
	case isLabel && text == dialect.ValueMany && mayNeedSpans(*c), isLabel && text == dialect.ValueLong && slices.ContainsFunc(c.Values, isLong):
		return columns.Maybe
	case c.PassesText(c.Field.spell(text)):
		return columns.Yes
	}
	return columns.No
}

// isLong reports a text that the columns may have kept as dialect.ValueLong.
func isLong(text string) bool {
	return len(text) > limits.LabelBytes || strings.IndexAny(text, "[{\x00") == 0
}

// spell returns the name of what a column holds, which for a choice is a digit.
func (f *Field) spell(text string) string {
	if f.Choices == nil || len(text) != 1 || int(text[0]-'0') >= len(f.Choices) {
		return text
	}
	return f.Choices[text[0]-'0']
}

// passesRecord tests each of a record's attributes or tags, and leaves Not to the caller.
func (c *Condition) passesRecord(r *otlp.Record) (passes bool) {
	sets := []otlp.Attrs{r.Attrs, r.Origin.Resource, r.Origin.ScopeAsAttrs()}
	for _, event := range r.Events {
		sets = append(sets, event.Attrs)
	}
	if c.Field.Kind != AttributeTest {
		facts := dialect.Extract(r)
		for label := range (facts.Labels + facts.Resource.Labels).All() {
			passes = passes || label.Key == c.Field.column && c.judgeText(label.Value) == columns.Yes
		}
		return passes
	}
	for _, attrs := range sets {
		for _, a := range attrs {
			if strings.HasPrefix(c.Key, a.Key) {
				dialect.EachValue(a, func(key string, value otlp.Value, _ bool) {
					passes = passes || key == c.Key && c.PassesText(value.Text())
				})
			}
		}
	}
	return passes
}
