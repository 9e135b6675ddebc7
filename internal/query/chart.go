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
	// List is the turns themselves.
	List Shape = "list"
)

// tableMeasures follow the chosen one in a table.
var tableMeasures = []string{"turns", "failureRate", "latencyMs.p50", "latencyMs.p95", "tokens", "costUsd"}

const (
	usualChartGroups = 20
	usualChartTurns  = 10
	// MostLines is how many a chart over time can tell apart.
	MostLines = 8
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
	// Order is that of a list.
	Order Order
}

// ParseChart reads what ParseFilter reads, with the ranges of the calendar, and measure, by, thenBy, shape, step, tz, sort and limit.
func ParseChart(values url.Values) (ChartRequest, error) {
	p := readParams(values)
	r := ChartRequest{Shape: cmp.Or(choice(p, "shape", OverTime, Bars, Table, List), OverTime), Step: p.step(), Zone: cmp.Or(p.zone(), time.UTC), Limit: p.limit()}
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
	if r.Order = p.order(); r.Order != "" && r.Shape != List {
		p.fail("sort", "goes with the shape list")
	}
	if len(r.By) > 0 && r.Shape == List {
		p.fail("by", "does not go with the shape list")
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
	if r.Shape == List {
		return "List of turns"
	}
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
	// Items are the first turns of a list.
	Items []TurnItem `json:"items,omitempty"`
	// More counts the groups that were left out. Note says which were kept, and names attributes that no turn has.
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
	ask := StatsRequest{Zone: r.Zone, Figures: columns.NoFigures, Sort: columns.Measure(r.Measure.Name), Limit: cmp.Or(r.Limit, usualChartGroups)}
	if !r.Measure.addsUp() {
		ask.MinTurns = fewTurns
	}
	if r.Measure.lowestFirst() {
		ask.Sort = "-" + ask.Sort
	}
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
			ask.Step, ask.SeriesBy, ask.Limit = cmp.Or(r.Step, StepFor(to.Sub(from))), grouping, min(ask.Limit, MostLines)
			if !r.Measure.addsUp() { // a line needs turns in most steps
				ask.Sort, ask.MinTurns = columns.TurnCount, 0
			}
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
	if c.rank(&ask, stats.Note); r.Shape == List {
		var found TurnList
		for param, values := range r.Measure.Counts {
			ask.Filter = ask.And(param, values...)
		}
		found, err = in.Search(ctx, Search{Filter: ask.Filter, Order: cmp.Or(r.Order, r.Measure.Order), Limit: cmp.Or(r.Limit, usualChartTurns)})
		c.Items = found.Items
	}
	return c, err
}

// rank sorts the groups that were kept by their values, and says which they are.
func (c *Chart) rank(asked *StatsRequest, note string) {
	sign, first := -1.0, "highest"
	if c.Measures[0].lowestFirst() {
		sign, first = 1, "lowest"
	}
	position := func(g ChartGroup) float64 {
		if g.Values[0] == nil {
			return math.Inf(1)
		}
		return sign * *g.Values[0]
	}
	slices.SortStableFunc(c.Groups, func(a, b ChartGroup) int { return cmp.Compare(position(a), position(b)) })
	switch all := readable.Count(len(c.Groups) + c.More); {
	case c.More == 0:
	case asked.Sort == columns.TurnCount:
		c.Note = fmt.Sprintf("The %d of %s groups with the most turns.", len(c.Groups), all)
	case asked.MinTurns > 0:
		c.Note = fmt.Sprintf("The %d %s of %s groups. Those of under %d turns are kept last.", len(c.Groups), first, all, asked.MinTurns)
	default:
		c.Note = fmt.Sprintf("The %d %s of %s groups.", len(c.Groups), first, all)
	}
	c.Note = strings.TrimSpace(c.Note + " " + note)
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
