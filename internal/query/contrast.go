package query

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// ExplainRequest asks what sets the turns that match apart from the others.
type ExplainRequest struct {
	Filter
	// Among, if set, chooses the turns to compare. Otherwise they are those of the filter's times or, if it has
	// nothing but From and To, those of its Range.
	Among *Filter
}

// ParseExplain reads what ParseFilter reads, and among, which holds a query string of the same.
func ParseExplain(values url.Values) (ExplainRequest, error) {
	p := readParams(values)
	r := ExplainRequest{Filter: p.filter()}
	if text := p.text("among"); text != "" {
		inner, err := url.ParseQuery(text)
		among, fault := ParseFilter(inner)
		if r.Among = &among; err != nil {
			p.fail("among", "must be filters in the form of a query string, such as range=7d&agentId=support")
		} else if fault != nil {
			p.fail("among", "has a fault: "+fault.Error())
		}
	}
	return r, p.close()
}

// Explanation says what sets some turns apart.
type Explanation struct {
	// Turns match the filter, and Others are those that they were compared with.
	Turns  int64 `json:"turns"`
	Others int64 `json:"others"`
	// Items are best first. Each is more than chance would give, and is still so without the turns of those before it.
	Items []Difference `json:"items"`
	// Note says why there are none.
	Note string `json:"note,omitempty"`
}

// Difference is one or two things that are commoner in the turns than in the others.
type Difference struct {
	Where map[Grouping]string `json:"where"`
	// Traits are Where one by one, since it joins two tags or two tools.
	Traits []Trait `json:"-"`
	// Alike could stand for one of Where: exactly the same turns have it.
	Alike map[Grouping]string `json:"alike,omitempty"`
	// Turns and Others count those of each that have it.
	Turns  int64 `json:"turns"`
	Others int64 `json:"others"`
	// Rate is the share that match the filter of all that have it, and OtherRate of all that do not.
	Rate      float64 `json:"rate"`
	OtherRate float64 `json:"otherRate"`
}

// Trait is one name in a grouping.
type Trait struct {
	Of   Grouping
	Name string
}

func (r *ExplainRequest) filters() (set, all Filter) {
	set = r.Filter
	switch {
	case r.Among != nil:
		all = *r.Among
		set.Text, set.Conditions = strings.TrimSpace(set.Text+" "+all.Text), slices.Concat(set.Conditions, all.Conditions)
	case set.Text == "" && len(set.Conditions) == 0 && (!set.From.IsZero() || !set.To.IsZero()):
		all.Range = set.Range
	case set.Text != "" || len(set.Conditions) > 0:
		all.Range, all.From, all.To = set.Range, set.From, set.To
	}
	all.WithExperiments = all.WithExperiments || set.showsExperiments()
	set.WithExperiments = all.WithExperiments
	return set, all
}

// Explain finds the labels, models, tools and findings, alone or in pairs, that set the turns apart. It asks no model.
func (in *Instance) Explain(ctx context.Context, r ExplainRequest) (e Explanation, err error) {
	now := in.now().UnixNano()
	setFilter, allFilter := r.filters()
	set, err := in.selectTurns(ctx, setFilter, now)
	if err != nil {
		return e, err
	}
	all, err := in.selectTurns(ctx, allFilter, now)
	if err != nil {
		return e, err
	}
	set.where.Window.From, set.where.Window.To = max(set.where.Window.From, all.where.Window.From), min(set.where.Window.To, all.where.Window.To)
	var contrasts []columns.Contrast
	err = all.all(ctx, func(everyone *columns.Selection) error {
		turns, err := set.among(ctx, everyone.Snapshot)
		if err != nil {
			return err
		}
		if e.Turns, e.Others = turns.Turns(), max(0, everyone.Turns()-turns.Turns()); e.Turns > 0 && e.Others > 0 {
			contrasts, err = everyone.Contrasts(ctx, turns, r.relevance)
		}
		return err
	})
	e.Items = make([]Difference, len(contrasts))
	for i, c := range contrasts {
		e.Items[i] = Difference{
			Where: traitNames(c.Traits), Alike: traitNames(c.Alike), Turns: c.InSet, Others: c.Turns - c.InSet,
			Rate: float64(c.InSet) / float64(c.Turns), OtherRate: float64(e.Turns-c.InSet) / float64(e.Turns+e.Others-c.Turns),
		}
		for _, t := range c.Traits {
			of := groupingOf(t.Column)
			e.Items[i].Traits = append(e.Items[i].Traits, Trait{of, of.field().spell(t.Name)})
		}
	}
	switch {
	case e.Turns == 0:
		e.Note = "No turn matches."
	case e.Others == 0:
		e.Note = "Every turn matches, so there are none to compare them with."
	case len(e.Items) == 0:
		e.Note = "Nothing sets these turns apart by more than chance would."
	}
	return e, err
}

func traitNames(traits []columns.Trait) (names map[Grouping]string) {
	for _, t := range traits {
		g := groupingOf(t.Column)
		if name, taken := names[g]; taken { // two tags, or two tools
			names[g] = name + " & " + g.field().spell(t.Name)
		} else {
			put(&names, g, g.field().spell(t.Name))
		}
	}
	return names
}

// relevance keeps out what only says again how the turns were chosen.
func (r *ExplainRequest) relevance(t columns.Trait) columns.Relevance {
	for _, c := range r.Conditions {
		if column := c.column(); column == t.Column || dialect.BuiltinOf(column) == t.Column {
			return columns.Defining
		}
	}
	byFailure := slices.ContainsFunc(r.Conditions, func(c Condition) bool {
		return c.column() == columns.Outcome || c.column() == dialect.LabelProblem || c.column() == columns.Finding && slices.Contains(c.Values, unrecovered)
	})
	if dialect.BuiltinOf(t.Column) != "" || byFailure && tellsOfFailure(t) {
		return columns.Ignored
	}
	return columns.Telling
}

const unrecovered = "UNRECOVERED_ERROR"

func tellsOfFailure(t columns.Trait) bool {
	return t.Column == columns.Outcome || t.Column == dialect.LabelProblem || dialect.IsOfFailure(t.Column) ||
		t.Column == columns.Finding && FieldOf("finding").spell(t.Name) == unrecovered
}
