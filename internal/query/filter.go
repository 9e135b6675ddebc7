package query

import (
	"fmt"
	"math/bits"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Filter chooses turns. A turn must match every member that is set.
type Filter struct {
	// Text is words and "quoted phrases", each of which must be in text that is new in the turn.
	Text string
	// Range, From and To bound when the turn started. To is the first time left out.
	Range      Range
	From, To   time.Time
	Conditions []Condition
	// WithExperiments covers their turns though no condition asks for them.
	WithExperiments bool
}

// Where returns the filter of the turns that have any of some names, in the field of a parameter.
func Where(param string, names ...string) Filter { return Filter{}.And(param, names...) }

// And narrows a filter as Where does.
func (f Filter) And(param string, names ...string) Filter {
	field := FieldOf(param)
	f.Conditions = append(slices.Clip(f.Conditions), Condition{Field: field, Op: Is, Values: names, Not: param == field.NotParam()})
	return f
}

// required returns the names of which every match has one, if the filter asks that of a field.
func (f Filter) required(param string) []string {
	for _, c := range f.Conditions {
		if c.Field.Param == param && !c.Not && c.Op == Is {
			return c.Values
		}
	}
	return nil
}

// FindingNames are the findings as the API spells them, in the order of the bits of turn.Findings.
var FindingNames = []string{"REPEATED_TOOL", "CUT_OFF", "UNRECOVERED_ERROR", "UNUSED_CONTEXT", "LOST_CACHE"}

// FindingsByUrgency are the same names, errors first.
var FindingsByUrgency = findingNames(^turn.Findings(0))

func findingNames(findings turn.Findings) (names []string) {
	for _, finding := range turn.ByUrgency {
		if findings&finding != 0 {
			names = append(names, FindingNames[bits.TrailingZeros8(uint8(finding))])
		}
	}
	return names
}

// outcomeNames is indexed by turn.Outcome.
var outcomeNames = func() (names []string) {
	for outcome := range turn.Outcome(catalog.Outcomes) {
		names = append(names, string(lens.Facet(outcome)))
	}
	return names
}()

// ParseFilter reads the parameters of Fields, and refuses any other.
func ParseFilter(values url.Values) (Filter, error) {
	p := readParams(values)
	f := p.filter()
	return f, p.close()
}

func (p *params) filter() Filter {
	f := Filter{Text: strings.TrimSpace(p.text("q")), Range: p.span("range"), From: p.time("from"), To: p.time("to")}
	for _, field := range Fields {
		f.Conditions = append(f.Conditions, p.conditions(field, field.Param)...)
		if field.Repeats() {
			for _, c := range p.conditions(field, field.NotParam()) {
				c.Not = !c.Not
				f.Conditions = append(f.Conditions, c)
			}
			for _, c := range p.conditions(field, field.AlsoParam()) {
				f.Conditions = append(f.Conditions, c.eachValue()...)
			}
		}
	}
	_, faults := f.compile()
	p.faults = append(p.faults, faults...)
	return f
}

func (p *params) conditions(field *Field, name string) (all []Condition) {
	c := Condition{Field: field, Op: Is}
	switch field.Kind {
	case Least, Most:
		if number := p.number(name); number != nil {
			return []Condition{{Field: field, Op: map[FieldKind]Op{Least: AtLeast, Most: AtMost}[field.Kind], Number: *number}}
		}
	case ScoreTest, AttributeTest:
		for _, text := range p.all(name) {
			test, ok := parseTest(field, text)
			if all = append(all, test); !ok {
				p.fail(name, "must compare a name with a number, as in helpful<0.5")
			}
		}
	case Choice:
		for _, i := range p.choices(name, field.Choices) {
			c.Values = append(c.Values, field.Choices[i])
		}
	case Name, Prefix:
		c.Values = p.all(name)
		if field.Grouping != "" && !columns.IsLabel(field.column) && slices.Contains(c.Values, AnyValue) {
			return []Condition{{Field: field, Op: Exists}}
		}
	case Words, Period, Time:
	}
	if len(c.Values) > 0 {
		all = append(all, c)
	}
	return all
}

// compile returns the words to search for, if there are any.
func (f Filter) compile() (terms words.Query, faults Invalid) {
	var err error
	if len(f.Text) > limits.QueryBytes {
		faults = invalid("q", fmt.Sprintf("must be at most %d bytes", limits.QueryBytes))
	} else if f.Text != "" {
		if terms, err = words.Parse(f.Text); err != nil {
			faults = invalid("q", "must hold a word or a number")
		}
	}
	if !f.From.IsZero() && !f.To.IsZero() && !f.To.After(f.From) {
		faults = append(faults, invalid("to", "must be later than the start")...)
	}
	return terms, faults
}

// withAliases lets a filter find an id that masking replaced.
func (in *Instance) withAliases(f Filter) Filter {
	f.Conditions = slices.Clone(f.Conditions)
	for i, c := range f.Conditions {
		if c.Field.masked {
			f.Conditions[i].Values = nil
			for _, value := range c.Values {
				f.Conditions[i].Values = append(f.Conditions[i].Values, in.service.store.Aliases(value)...)
			}
		}
	}
	return f
}

// horizon is the first time that only a broken clock would give. No range reaches it.
func horizon(now int64) int64 { return now + int64(limits.ClockSkew) }

func (f Filter) window(now int64) catalog.Window {
	w := catalog.Window{From: f.Range.before(now), To: catalog.Always.To}
	if f.Range != "" {
		w.To = horizon(now)
	}
	if !f.From.IsZero() {
		w.From = max(w.From, nanos(f.From))
	}
	if !f.To.IsZero() {
		w.To = min(w.To, nanos(f.To))
	}
	return w
}
