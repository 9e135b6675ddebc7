package query

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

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
	Where Traits `json:"where"`
	// Alike could stand for one of Where: exactly the same turns have it.
	Alike Traits `json:"alike,omitempty"`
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

// Traits are in JSON an object of names by their groupings. Two of one grouping, such as two tools, are an array.
type Traits []Trait

// MarshalJSON implements json.Marshaler.
func (all Traits) MarshalJSON() ([]byte, error) {
	lists, object := map[Grouping][]string{}, map[Grouping]any{}
	for _, t := range all {
		if lists[t.Of] = append(lists[t.Of], t.Name); len(lists[t.Of]) == 1 {
			object[t.Of] = t.Name
		} else {
			object[t.Of] = lists[t.Of]
		}
	}
	return json.Marshal(object)
}

// UnmarshalJSON implements json.Unmarshaler.
func (all *Traits) UnmarshalJSON(data []byte) error {
	*all = nil
	for of, names := range gjson.ParseBytes(data).ForEach {
		for _, name := range names.Array() {
			*all = append(*all, Trait{Grouping(of.Str), name.String()})
		}
	}
	return nil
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
			Where: traitsOf(c.Traits), Alike: traitsOf(withoutAliases(c)), Turns: c.InSet, Others: c.Turns - c.InSet,
			Rate: float64(c.InSet) / float64(c.Turns), OtherRate: float64(e.Turns-c.InSet) / float64(e.Turns+e.Others-c.Turns),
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

// aliasOf returns the column that is made from an attribute, such as the user from user.id, or "".
func aliasOf(key string) string {
	if word := dialect.NamedBy(key); word != "" {
		return Grouping(word).column()
	}
	return dialect.BuiltinOf(key)
}

// withoutAliases returns a contrast's likes, but for those that only spell another of its traits.
func withoutAliases(c columns.Contrast) []columns.Trait {
	all := slices.Concat(c.Traits, c.Alike)
	return slices.DeleteFunc(c.Alike, func(t columns.Trait) bool {
		return slices.ContainsFunc(all, func(other columns.Trait) bool { return other.Column == aliasOf(t.Column) })
	})
}

func traitsOf(found []columns.Trait) (all Traits) {
	for _, t := range found {
		of := groupingOf(t.Column)
		all = append(all, Trait{of, of.field().spell(t.Name)})
	}
	return all
}

// relevance keeps out what only says again how the turns were chosen.
func (r *ExplainRequest) relevance(t columns.Trait) columns.Relevance {
	byFailure := slices.ContainsFunc(r.Conditions, func(c Condition) bool {
		return c.column() == columns.Outcome || c.column() == dialect.LabelProblem || dialect.IsOfFailure(c.column()) ||
			c.column() == columns.Finding && slices.Contains(c.Values, unrecovered)
	})
	// A failure is not Defining: a label that all the failed turns have, and no other, is the best answer there is.
	if byFailure && tellsOfFailure(t) {
		return columns.Ignored
	}
	for _, c := range r.Conditions {
		if column := c.column(); column != "" && (column == t.Column || aliasOf(column) == t.Column || column == aliasOf(t.Column)) {
			return columns.Defining
		}
	}
	if dialect.BuiltinOf(t.Column) != "" {
		return columns.Ignored
	}
	return columns.Telling
}

const unrecovered = "UNRECOVERED_ERROR"

func tellsOfFailure(t columns.Trait) bool {
	return t.Column == columns.Outcome || t.Column == dialect.LabelProblem || dialect.IsOfFailure(t.Column) ||
		t.Column == columns.Finding && FieldOf("finding").spell(t.Name) == unrecovered
}
