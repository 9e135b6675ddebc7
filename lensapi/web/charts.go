package web

import (
	"time"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// chart is bars over time. Each series is drawn from the axis, over those before it.
type chart struct {
	name string
	// sort orders the turns behind it, the largest first.
	sort   query.Order
	format func(float64) string
	series []series
}

type series struct {
	name, tone string
	// value reports false where the figure is unknown.
	value func(*query.Figures) (float64, bool)
}

var charts = []chart{
	{"Turns", "", compact, []series{
		{"All", "accent", func(f *query.Figures) (float64, bool) { return float64(f.Turns), true }},
		{"Failed", "bad", func(f *query.Figures) (float64, bool) { return float64(f.Outcomes[lens.OutcomeFacetFAILED]), true }},
	}},
	{"Latency", query.ByDuration, readable.Millis, []series{
		{"p95", "tool faint", latency(func(l *query.Latency) float64 { return l.P95 })},
		{"Median", "tool", latency(func(l *query.Latency) float64 { return l.P50 })},
	}},
	{"Tokens", query.ByTokens, compact, []series{
		{"All", "model faint", tokens(func(t *query.Tokens) int64 { return t.Total })},
		{"Output", "model", tokens(func(t *query.Tokens) int64 { return t.Output })},
	}},
	{"Cost", query.ByCost, readable.Dollars, []series{
		{"US dollars", "retrieval", func(f *query.Figures) (float64, bool) {
			if f.CostUSD == nil {
				return 0, false
			}
			return *f.CostUSD, true
		}},
	}},
}

func latency(pick func(*query.Latency) float64) func(*query.Figures) (float64, bool) {
	return func(f *query.Figures) (float64, bool) {
		if f.Latency == nil {
			return 0, false
		}
		return pick(f.Latency), true
	}
}

func tokens(pick func(*query.Tokens) int64) func(*query.Figures) (float64, bool) {
	return func(f *query.Figures) (float64, bool) {
		if f.Tokens == nil {
			return 0, false
		}
		return float64(pick(f.Tokens)), true
	}
}

// ceiling is the top of a chart's axis. It is 0 if there is nothing to draw.
func (c chart) ceiling(points []query.Point) float64 {
	var highest float64
	for i := range points {
		value, _ := c.series[0].value(&points[i].Figures)
		highest = max(highest, value)
	}
	return axisEnd(highest, c.sort == "")
}

// axisEnd is twice a round number, or 0 for 0. isWhole keeps its half whole.
func axisEnd(highest float64, isWhole bool) float64 {
	if highest == 0 {
		return 0
	}
	// Steps of 1, 2 and 5 alone would leave more than half of some charts empty.
	round := roundUp(highest / 2)
	for _, share := range []float64{0.6, 0.8} {
		if half := round * share; round >= 5 && half*2 >= highest {
			return half * 2
		}
	}
	if round == 0.5 && isWhole {
		return 2
	}
	return round * 2
}

// reading is a point's figures in words.
func (c chart) reading(p *query.Point) (text string) {
	for _, s := range c.series {
		if value, ok := s.value(&p.Figures); ok {
			text += "\n" + s.name + ": " + c.format(value)
		}
	}
	return text
}

// timeLabels gives the layout of each step's label on the time axis, or "" for one without. A label that
// names only a day stands where that day begins.
func timeLabels(steps []query.ChartStep, zone *time.Location) []string {
	const most, day = 5, 24 * time.Hour
	layouts := make([]string, len(steps))
	if len(steps) == 0 {
		return nil
	}
	stride, byDay := (len(layouts)+most-1)/most, steps[len(steps)-1].To.Sub(steps[0].From) > 4*day
	for i := 0; i+stride/2 < len(layouts); i++ {
		switch start := steps[i].Start.In(zone); {
		case !byDay:
			layouts[i] = "short"
		case start.Add(-time.Nanosecond).Day() != start.Day():
			layouts[i] = "day"
		default:
			continue
		}
		i += stride - 1
	}
	return layouts
}
