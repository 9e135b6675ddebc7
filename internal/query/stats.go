package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// StatsRequest asks for the totals of the turns that match.
type StatsRequest struct {
	Filter
	GroupBy []Grouping
	// Step, if set, asks for a series. It may also be months or years, as in 1mo.
	Step Range
	// Zone, if set, is where days, weeks and months begin. Without it steps are counted from 1970 in UTC.
	Zone *time.Location
	// SeriesBy is one more grouping, each of whose groups gets a series.
	SeriesBy Grouping
	// Sort is what the largest groups are largest in: one of groupMeasures, or a ChartMeasure's name. It is cost unless
	// it is set. A minus sign before it puts the least first.
	Sort columns.Measure
	// MinTurns puts the groups that have fewer last, since their rates and percentiles say little.
	MinTurns int64
	// Limit, if set, keeps only the largest groups of each grouping.
	Limit int
	// Figures, if set, are the only ones to add up besides turns and outcomes. Fewer are quicker.
	Figures columns.Figures
	// SessionScores asks for those too.
	SessionScores bool
}

// FigureNames are what figures= takes: one for each bit of columns.Figures, one for none of them, and sessionScores.
var FigureNames = []string{"findings", "latency", "spans", "tokens", "cost", "scores", "calls", "turns", "sessionScores"}

// usualFigures leave out calls' own times, but in the groups of a model or a tool.
const usualFigures = columns.Findings | columns.Latency | columns.Spans | columns.Tokens | columns.Cost | columns.Scores

// groupMeasures are what groups are sorted by, besides the measures of charts.
var groupMeasures = []columns.Measure{
	columns.CostUSD, columns.TurnCount, columns.FailedCount, columns.TokenCount, columns.Duration, columns.SpanCount, columns.CallCount,
}

// usualSeriesGroups is about as many lines as a chart can tell apart.
const usualSeriesGroups = 20

// ParseStats reads what ParseFilter reads, and groupBy, step, tz, seriesBy, sort, minTurns, limit and figures.
func ParseStats(values url.Values) (StatsRequest, error) {
	p := readParams(values)
	r := StatsRequest{Filter: p.filter(), GroupBy: p.groupings("groupBy"), Step: p.step(), Zone: p.zone(), SeriesBy: p.grouping("seriesBy"), Limit: p.limit()}
	r.Sort = p.groupOrder(strings.TrimSpace(p.text("sort")), "")
	if least := p.number("minTurns"); least != nil {
		r.MinTurns = int64(min(math.Ceil(max(*least, 0)), 1<<53))
	}
	for _, bit := range p.choices("figures", FigureNames) {
		if FigureNames[bit] == "sessionScores" {
			r.SessionScores, r.Figures = true, r.Figures|columns.NoFigures
		} else {
			r.Figures |= 1 << bit
		}
	}
	if r.SeriesBy != "" && r.Step == "" {
		p.fail("seriesBy", "needs a step")
	}
	return r, p.close()
}

// groupOrder checks the text of sort. others lists what else the caller takes.
func (p *params) groupOrder(text, others string) columns.Measure {
	name := strings.TrimPrefix(text, "-")
	for _, m := range groupMeasures {
		if others += string(m) + ", "; strings.EqualFold(name, string(m)) {
			return columns.Measure(text[:len(text)-len(name)]) + m
		}
	}
	if _, known := ChartMeasureNamed(name); !known && text != "" {
		p.fail("sort", "must be one of "+others+"or of "+ChartMeasureNames())
	}
	return columns.Measure(text)
}

// sortGroups sets the order of a grouping. part is as for figuresOf.
func (r *StatsRequest) sortGroups(g *columns.Grouping, part string) {
	name, rising := strings.CutPrefix(string(r.Sort), "-")
	g.Sort, g.Rising, g.LeastTurns = columns.Measure(name), rising, r.MinTurns
	switch m, known := ChartMeasureNamed(name); {
	case !known || slices.Contains(groupMeasures, g.Sort):
	case m.sum != "":
		g.Sort = m.sum
	default:
		g.Weighed, g.Weigh = m.figures, func(t *columns.Totals) float64 {
			return *cmp.Or(m.read(new(figuresOf(t, m.figures, part))), new(math.NaN()))
		}
	}
}

// Stats are totals, split as was asked.
type Stats struct {
	Figures
	// Groups are sorted by cost, then tokens, calls and turns, the largest first, unless a sort was asked for.
	Groups map[Grouping][]Group `json:"groups,omitempty"`
	// MoreGroups counts the groups that were left out of each grouping.
	MoreGroups map[Grouping]int `json:"moreGroups,omitempty"`
	// Series has a point for each step, the empty ones too.
	Series []Point `json:"series,omitempty"`
	// Note names the attributes that were asked for and that no turn has.
	Note string `json:"note,omitempty"`
}

// Group is the figures of the turns that have one name. Those that have none are in the group "".
type Group struct {
	Name string `json:"name"`
	// Names are the two of a pair, which Name joins.
	Names []string `json:"names,omitempty"`
	Figures
	Series []Point `json:"series,omitempty"`
}

// Point is the figures of the turns that started in one step.
type Point struct {
	Start time.Time `json:"start"`
	Figures
}

// Stats adds up the turns that match.
func (in *Instance) Stats(ctx context.Context, r StatsRequest) (stats Stats, err error) {
	if r.SeriesBy != "" && !slices.Contains(r.GroupBy, r.SeriesBy) {
		r.GroupBy = append(slices.Clip(r.GroupBy), r.SeriesBy)
	}
	for _, g := range r.GroupBy {
		if _, fault := g.checked(); fault != "" {
			return stats, invalid("groupBy", fault)
		}
		r.WithExperiments = r.WithExperiments || slices.ContainsFunc(g.Parts(), func(part Grouping) bool { return part.column() == dialect.LabelExperiment })
	}
	now := in.now().UnixNano()
	s, err := in.selectTurns(ctx, r.Filter, now)
	if err != nil {
		return stats, err
	}
	err = s.all(ctx, func(turns *columns.Selection) (err error) {
		if stats, err = r.addUp(ctx, turns, now); err == nil && r.SessionScores {
			err = s.addSessionScores(ctx, turns.Snapshot, &stats)
		}
		return err
	})
	if err == nil {
		stats.Note, err = s.unknownLabels(ctx, r.GroupBy)
	}
	return stats, err
}

func (r *StatsRequest) addUp(ctx context.Context, turns *columns.Selection, now int64) (Stats, error) {
	figures := cmp.Or(r.Figures, usualFigures)
	var totals columns.Totals
	var series []columns.Totals
	var steps []columns.Step
	var err error
	if r.Step == "" {
		totals, err = turns.Totals(ctx, figures)
	} else if steps, err = r.steps(ctx, turns, now); err == nil {
		series, totals, err = turns.Series(ctx, steps, figures)
	}
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{Figures: figuresOf(&totals, figures, ""), Groups: map[Grouping][]Group{}, Series: r.points(steps, series, figures, "")}
	for _, g := range r.GroupBy {
		var more int
		if stats.Groups[g], more, err = r.groups(ctx, turns, g, steps); err != nil {
			return Stats{}, err
		} else if more > 0 {
			put(&stats.MoreGroups, g, more)
		}
	}
	return stats, nil
}

func (r *StatsRequest) steps(ctx context.Context, turns *columns.Selection, now int64) ([]columns.Step, error) {
	if _, ok := r.Step.Duration(); !ok && r.Step.months() == 0 {
		return nil, invalid("step", rangeRule)
	}
	stepOf := stepper(r.Step, r.Zone, now)
	steps, err := turns.Steps(ctx, stepOf, 2*limits.SeriesPoints)
	if errors.Is(err, columns.ErrTooManyGroups) {
		return nil, errTooManySteps
	} else if err != nil {
		return nil, err
	}
	return fillSteps(steps, stepOf, r.window(now), now)
}

func (r *StatsRequest) points(steps []columns.Step, series []columns.Totals, figures columns.Figures, part string) (points []Point) {
	for i := range series {
		points = append(points, Point{timeOf(steps[i].Start).In(cmp.Or(r.Zone, time.UTC)), figuresOf(&series[i], figures, part)})
	}
	return points
}

func (r *StatsRequest) groups(ctx context.Context, turns *columns.Selection, g Grouping, steps []columns.Step) ([]Group, int, error) {
	parts, part := g.Parts(), ""
	ask := columns.Grouping{Figures: cmp.Or(r.Figures, usualFigures), Limit: r.Limit}
	if g == r.SeriesBy {
		ask.Steps, ask.Limit = steps, cmp.Or(ask.Limit, usualSeriesGroups)
		if ask.Limit*len(steps) > usualSeriesGroups*limits.SeriesPoints {
			return nil, 0, invalid("limit", fmt.Sprintf("times the number of steps must be at most %d", usualSeriesGroups*limits.SeriesPoints))
		}
	}
	var fields []*Field
	for _, p := range parts {
		column := p.column()
		fields = append(fields, p.field())
		if ask.Columns = append(ask.Columns, column); columns.IsPart(column) {
			part = cmp.Or(part, column)
		}
		if columns.IsLabel(column) || column == columns.Session || len(parts) > 1 {
			ask.Limit = cmp.Or(ask.Limit, limits.LabelGroups)
		}
	}
	if part != "" && r.Figures == 0 {
		ask.Figures |= columns.Calls
	}
	r.sortGroups(&ask, part)
	found, more, err := turns.Groups(ctx, ask)
	if errors.Is(err, columns.ErrTooManyGroups) {
		return nil, 0, invalid("groupBy", fmt.Sprintf("must not pair two that have more than %d combinations: narrow the filter", limits.GroupPairs))
	}
	groups := make([]Group, len(found))
	for i := range found {
		group := &found[i]
		for j, name := range group.Names {
			group.Names[j] = fields[j].spell(name)
		}
		groups[i] = Group{Name: strings.Join(group.Names, " / "), Figures: figuresOf(&group.Totals, ask.Figures, part)}
		if groups[i].Series = r.points(steps, group.Series, ask.Figures, part); len(parts) > 1 {
			groups[i].Names = group.Names
		}
	}
	return groups, more, err
}
