package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Shape is how a chart is laid out.
type Shape string

// The shapes. A table with no grouping has a row for each step.
const (
	OverTime Shape = "time"
	Bars     Shape = "bars"
	Table    Shape = "table"
)

// tableMeasures follow the chosen one in a table.
var tableMeasures = []string{"turns", "failureRate", "latencyMs.p50", "latencyMs.p95", "tokens", "costUsd"}

const (
	usualChartGroups = 20
	// MostLines is how many a chart over time can tell apart.
	MostLines = 8
	// rankedGroups is how many of the largest groups are ranked by the measure.
	rankedGroups = 1000
	// fewTurns make a rate or a percentile that says little.
	fewTurns = 10
)

// ChartRequest asks for one measure, split by up to two groupings.
type ChartRequest struct {
	Filter
	Measure ChartMeasure
	By      []Grouping
	Shape   Shape
	// Step is chosen to suit the time, unless it is set.
	Step  Range
	Zone  *time.Location
	Limit int
}

// ParseChart reads what ParseFilter reads, with the ranges of the calendar, and measure, by, thenBy, shape, step, tz and limit.
func ParseChart(values url.Values) (ChartRequest, error) {
	p := readParams(values)
	r := ChartRequest{Shape: cmp.Or(choice(p, "shape", OverTime, Bars, Table), OverTime), Step: p.step(), Zone: cmp.Or(p.zone(), time.UTC), Limit: p.limit()}
	rangeName := strings.ToLower(values.Get("range"))
	from, to, isCalendar := CalendarRange(rangeName, time.Now().In(r.Zone))
	if isCalendar || rangeName == AllTime {
		p.unread.Del("range")
	}
	if r.Filter = p.filter(); isCalendar {
		r.From, r.To = from, to
	}
	var known bool
	if r.Measure, known = ChartMeasureNamed(cmp.Or(strings.TrimSpace(p.text("measure")), "turns")); !known {
		p.fail("measure", "must be one of "+ChartMeasureNames())
	}
	for _, name := range []string{"by", "thenBy"} {
		if g := p.grouping(name); g != "" && !slices.Contains(r.By, g) {
			r.By = append(r.By, g.Parts()...)
		}
	}
	if len(r.By) > 2 {
		p.fail("thenBy", "must not be a third grouping")
	}
	return r, p.close()
}

// Grouping is the chart's one grouping, its pair, or "".
func (r *ChartRequest) Grouping() (joined Grouping) {
	for _, g := range r.By {
		joined += PairSign + g
	}
	return Grouping(strings.TrimPrefix(string(joined), PairSign))
}

// Title says what is measured and how it is split.
func (r *ChartRequest) Title() string {
	title := r.Measure.Title
	for i, g := range r.By {
		title += []string{" by ", " and "}[i] + strings.TrimPrefix(string(g), AttributePrefix)
	}
	return title
}

// Chart is the numbers of a chart or a table.
type Chart struct {
	Title string `json:"title"`
	Shape Shape  `json:"shape"`
	// Measures are the chosen one, and in a table the usual ones after it.
	Measures []ChartMeasure `json:"measures"`
	By       []Grouping     `json:"by,omitempty"`
	Total    Datum          `json:"total"`
	// Steps, if there are any, are what each series has a datum for.
	Steps  []ChartStep `json:"steps,omitempty"`
	Series []Datum     `json:"series,omitempty"`
	// Groups are sorted by the measure: the highest first, or for a score's mean the lowest.
	Groups []ChartGroup `json:"groups,omitempty"`
	// More counts those that were left out, and Note then says which were kept.
	More int    `json:"more,omitzero"`
	Note string `json:"note,omitempty"`
}

// Datum is some turns, with a value for each measure, or nil where that is not known.
type Datum struct {
	Turns  int64      `json:"turns"`
	Values []*float64 `json:"values"`
	// UnpricedCalls are left out of its costs.
	UnpricedCalls int64 `json:"unpricedCalls,omitzero"`
}

// ChartGroup is the turns that have a name in each grouping.
type ChartGroup struct {
	Names []string `json:"names"`
	Datum
	Series []Datum `json:"series,omitempty"`
}

// Name joins the group's names for people.
func (g *ChartGroup) Name() string {
	names := make([]string, len(g.Names))
	for i, name := range g.Names {
		names[i] = cmp.Or(name, "(none)")
	}
	return strings.Join(names, " / ")
}

// Text writes one of a datum's values for people. A cost that leaves out calls ends in a plus sign.
func (c *Chart) Text(d Datum, measure int) string {
	switch unit := c.Measures[measure].Unit; {
	case d.Values[measure] == nil:
		return "–"
	case unit == UnitUSD && d.UnpricedCalls > 0:
		return unit.Format(*d.Values[measure]) + "+"
	default:
		return unit.Format(*d.Values[measure])
	}
}

// Chart measures the turns that match. Like the lists of the UI, it leaves out plain traces where there are agent
// turns, unless a kind or a session is asked for.
func (in *Instance) Chart(ctx context.Context, r ChartRequest) (c Chart, err error) {
	c = Chart{Title: r.Title(), Shape: r.Shape, Measures: r.measures(), By: r.By}
	ask := StatsRequest{Zone: r.Zone, Figures: columns.NoFigures, Sort: cmp.Or(r.Measure.sum, columns.TurnCount), Limit: rankedGroups}
	limit := cmp.Or(r.Limit, usualChartGroups)
	if ask.Filter, err = in.chartFilter(ctx, &r); err != nil {
		return c, err
	}
	for _, m := range c.Measures {
		ask.Figures |= m.figures
	}
	grouping := r.Grouping()
	if grouping != "" {
		ask.GroupBy = []Grouping{grouping}
	}
	if r.Shape == OverTime || r.Shape == Table && grouping == "" {
		from, to, err := in.ChartedTime(ctx, ask.Filter)
		if err != nil {
			return c, err
		} else if !from.IsZero() && to.After(from) {
			ask.Range, ask.From, ask.To = "", from, to
			ask.Step, ask.SeriesBy, ask.Limit = cmp.Or(r.Step, StepFor(to.Sub(from))), grouping, min(limit, MostLines)
		}
	}
	stats, err := in.Stats(ctx, ask)
	if err != nil {
		return c, err
	}
	c.Total, c.Series, c.More = c.datum(&stats.Figures), c.series(stats.Series), stats.MoreGroups[grouping]
	c.Steps = StepsOf(stats.Series, ask.From, ask.To)
	for _, g := range stats.Groups[grouping] {
		if g.Names == nil {
			g.Names = []string{g.Name}
		}
		c.Groups = append(c.Groups, ChartGroup{g.Names, c.datum(&g.Figures), c.series(g.Series)})
	}
	c.rank(limit, ask.Sort)
	return c, nil
}

// rank sorts the groups, which are the largest in some measure, and keeps the first.
func (c *Chart) rank(limit int, largest columns.Measure) {
	m, sign, first := c.Measures[0], -1.0, "highest"
	if m.Score != "" && m.Label == "" {
		sign, first = 1, "lowest"
	}
	position := func(g ChartGroup) float64 {
		if g.Values[0] == nil {
			return math.Inf(1)
		}
		return sign * *g.Values[0]
	}
	byValue := func(a, b ChartGroup) int { return cmp.Compare(position(a), position(b)) }
	slices.SortStableFunc(c.Groups, byValue)
	all := readable.Count(len(c.Groups) + c.More)
	if len(c.Groups) <= limit {
		if c.More > 0 {
			c.Note = fmt.Sprintf("The %d of %s groups with the most %s.", len(c.Groups), all, cmp.Or(map[columns.Measure]string{columns.FailedCount: "failures"}[largest], string(largest)))
		}
		return
	}
	c.Note = fmt.Sprintf("The %d %s of %s groups.", limit, first, all)
	if m.sum == "" && c.More > 0 {
		c.Note = fmt.Sprintf("The %d %s of the %s groups with the most turns, of %s in all.", limit, first, readable.Count(len(c.Groups)), all)
	}
	if isFew := func(g ChartGroup) bool { return g.Turns < fewTurns }; m.sum == "" && m.Unit != UnitCount && slices.ContainsFunc(c.Groups, isFew) {
		slices.SortStableFunc(c.Groups, func(a, b ChartGroup) int { return cmp.Compare(min(b.Turns, fewTurns), min(a.Turns, fewTurns)) })
		c.Note += fmt.Sprintf(" Those of under %d turns are kept last.", fewTurns)
	}
	c.Groups, c.More = c.Groups[:limit], c.More+len(c.Groups)-limit
	slices.SortStableFunc(c.Groups, byValue)
}

func (r *ChartRequest) measures() []ChartMeasure {
	all := []ChartMeasure{r.Measure}
	for _, name := range tableMeasures {
		if m, _ := ChartMeasureNamed(name); r.Shape == Table && name != r.Measure.Name {
			all = append(all, m)
		}
	}
	return all
}

func (in *Instance) chartFilter(ctx context.Context, r *ChartRequest) (Filter, error) {
	f := r.Filter
	if r.Measure.Score != "" {
		f.Conditions = append(slices.Clip(f.Conditions), Condition{Field: FieldOf("feedback"), Key: r.Measure.Score})
	}
	if slices.Contains(r.By, "kind") || f.required("sessionId") != nil || slices.ContainsFunc(f.Conditions, func(c Condition) bool { return c.Field.Param == "kind" }) {
		return f, nil
	}
	hasAgents, err := in.HasAgentTurns(ctx)
	if hasAgents {
		f = f.And("kind", AgentTurn)
	}
	return f, err
}

func (c *Chart) datum(f *Figures) Datum {
	d := Datum{Turns: f.Turns, UnpricedCalls: f.UnpricedCalls}
	for _, m := range c.Measures {
		d.Values = append(d.Values, m.read(f))
	}
	return d
}

func (c *Chart) series(points []Point) (all []Datum) {
	for i := range points {
		all = append(all, c.datum(&points[i].Figures))
	}
	return all
}
