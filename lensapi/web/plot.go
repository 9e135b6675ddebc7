package web

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/query"
)

// plot is a chart that someone built, ready to be drawn.
type plot struct {
	query.Chart
	// filters choose its turns.
	filters url.Values
	// low and high are the ends of its axis. They are equal if it has nothing to draw.
	low, high float64
	// order is that of the turns that it leads to.
	order query.Order
}

// lineTones has one for each of query.MostLines.
var lineTones = [query.MostLines]string{"accent", "tool", "retrieval", "embedding", "agent", "good", "bad", "idle"}

// plotOf draws the chart of some parameters in the visitor's zone. A wrong one is shown in its place.
func plotOf(params url.Values) templ.Component {
	return results(func(v *visit) (templ.Component, error) {
		params := maps.Clone(params)
		params.Set("tz", v.zone().String())
		r, err := query.ParseChart(params)
		if err != nil {
			return nil, err
		}
		p := &plot{filters: onlyFilters(params), order: cmp.Or(r.Order, r.Measure.Order)}
		if p.Chart, err = v.queries.Chart(v.Context(), r); err != nil {
			return nil, err
		}
		if score := r.Measure.Score; score != "" {
			p.filters = narrowed(p.filters, "feedback", score)
		}
		p.scale()
		return plotView(p), nil
	})
}

// plotLine is one series, with the names of its group.
type plotLine struct {
	name, tone string
	names      []string
	series     []query.Datum
}

func (p *plot) lines() (all []plotLine) {
	if len(p.By) == 0 {
		return []plotLine{{name: p.Measures[0].Title, tone: lineTones[0], series: p.Series}}
	}
	for i, g := range p.Groups {
		all = append(all, plotLine{p.nameOf(g.Names), lineTones[i%len(lineTones)], g.Names, g.Series})
	}
	return all
}

func (p *plot) nameOf(names []string) string {
	labels := make([]string, len(names))
	for i, name := range names {
		labels[i] = groupLabel(p.By[i], name)
	}
	return strings.Join(labels, " / ")
}

func (p *plot) scale() {
	var drawn []query.Datum
	for _, l := range p.lines() {
		drawn = append(drawn, l.series...)
	}
	if p.Shape != query.OverTime {
		for _, g := range p.Groups {
			drawn = append(drawn, g.Datum)
		}
	}
	var known bool
	for _, d := range drawn {
		if value := d.Values[0]; value != nil {
			p.low, p.high, known = min(p.low, *value), max(p.high, *value), true
		}
	}
	if known && p.low == p.high {
		p.high = 1
	}
	if p.Shape == query.OverTime {
		isWhole := p.Measures[0].Unit == query.UnitCount
		p.low, p.high = 0-axisEnd(-p.low, isWhole), axisEnd(p.high, isWhole)
	}
}

// along is where a value lies on the axis, from 0 to 1.
func (p *plot) along(value float64) float64 { return ratio(value-p.low, p.high-p.low) }

func (p *plot) middleOf(step int) float64 { return (float64(step) + 0.5) / float64(len(p.Steps)) }

func (p *plot) tick(value float64) string {
	if unit := p.Measures[0].Unit; unit != query.UnitCount {
		return unit.Format(value)
	}
	return compact(value)
}

// reading is a step's figures in words.
func (p *plot) reading(step int) (text string) {
	for _, l := range p.lines() {
		if d := l.series[step]; d.Turns > 0 {
			text += "\n" + head(l.name, 60) + ": " + p.Text(d, 0)
		}
	}
	return text + "\nOf " + readable.Plural(p.Series[step].Turns, "turn")
}

const wholeTime = -1

// turnsOf leads to the turns of a group, or with no names of all, in a step or wholeTime. It is "" if no filter chooses them.
func (p *plot) turnsOf(names []string, step int) string {
	filters, ok := inGroup(p.filters, p.By, names)
	if !ok {
		return ""
	}
	var pairs []string
	if step != wholeTime {
		pairs = []string{"range", "", "from", spellTime(p.Steps[step].From), "to", spellTime(p.Steps[step].To)}
	}
	for param, values := range p.Measures[0].Counts {
		filters = narrowed(filters, param, values[0])
	}
	return linkWith("/turns", filters, append(pairs, "sort", string(p.order))...)
}

// listed is how many turns turnsOf leads to.
func (p *plot) listed(d query.Datum) int64 {
	if p.Measures[0].Counts != nil {
		return int64(*d.Values[0])
	}
	return d.Turns
}

// explanationOf compares a group with the chart's other turns. It is "" if no filter chooses the group.
func (p *plot) explanationOf(names []string) string {
	group, ok := inGroup(url.Values{}, p.By, names)
	if !ok {
		return ""
	}
	return rangedLink(explainPath, p.filters, whichParam, group.Encode())
}

// explainChartLink explains the turns that make a chart's measure worse.
func explainChartLink(params url.Values) string {
	m, _ := query.ChartMeasureNamed(params.Get("measure"))
	which := whichFor(m.Order)
	if m.Score != "" {
		which = m.Name
	} else if m.Counts.Has("finding") {
		which = m.Counts.Encode()
	}
	return rangedLink(explainPath, onlyFilters(params), whichParam, which)
}

// alertOnChart leads to the form of an alert on a chart's measure. It is "" for a chart that cannot be drawn.
func alertOnChart(ctx context.Context, params url.Values) string {
	r, err := query.ParseChart(params)
	if err != nil {
		return ""
	}
	return newAlertLink(ctx, r.Measure.Name) + "&" + url.Values{"groupBy": {string(r.Grouping())}}.Encode()
}

func chartTitle(params url.Values) string {
	r, _ := query.ParseChart(params) // the plot says what is wrong
	return cmp.Or(r.Title(), "Chart")
}

// builder is what the controls of the chart page offer.
type builder struct {
	measures, groupings []option
}

var (
	shapeOptions = []option{{"", "Over time"}, {string(query.Bars), "Bars"}, {string(query.Table), "Table"}, {string(query.List), "List of turns"}}
	stepOptions  = []option{{"", "Automatic"}, {"5m", "5 minutes"}, {"1h", "Hour"}, {"1d", "Day"}, {"1w", "Week"}, {"1mo", "Month"}}
	limitOptions = []option{{"", "Usual"}, {"5", "5"}, {"50", "50"}, {"200", "200"}}
)

// viewParam names the saved view that the chart page is changing.
const viewParam = "view"

func chartParams(ctx context.Context) url.Values {
	params := maps.Clone(visitOf(ctx).params)
	params.Del(viewParam)
	return params
}

func isList(params url.Values) bool {
	return strings.EqualFold(params.Get("shape"), string(query.List))
}

// asList returns the chart that shows the turns of their own page.
func asList(params url.Values) url.Values {
	return withParams(onlyFilters(params), "shape", string(query.List), "sort", params.Get("sort"))
}

func chartScreen(v *visit) error {
	// A wrong value gets a fault from the plot. One that is only spelled otherwise must show in its control.
	if strings.EqualFold(v.params.Get("shape"), string(query.OverTime)) {
		return v.redirect(linkWith(chartPath, v.params, "shape", ""))
	}
	// Another shape was just chosen.
	if isList(v.params) && (v.params.Has("by") || v.params.Has("thenBy")) {
		return v.redirect(linkWith(chartPath, v.params, "by", "", "thenBy", ""))
	} else if !isList(v.params) && v.params.Has("sort") {
		return v.redirect(linkWith(chartPath, v.params, "sort", ""))
	}
	return v.show("Chart", builderView())
}

// offers lists the measures and groupings, with the scores and attributes that the instance has.
func (v *visit) offers() (b builder, err error) {
	for _, m := range query.ChartMeasures {
		b.measures = append(b.measures, option{m.Name, m.Title})
	}
	scores, err := v.scoreMeasures()
	if err != nil {
		return b, err
	}
	for _, m := range scores {
		b.measures = append(b.measures, option{m.Name, m.Title})
	}
	b.groupings = append([]option{{"", "Nothing"}}, optionsOf(groupingTitle, query.Groupings()...)...)
	labels, err := v.queries.Labels(v.Context(), query.LabelsRequest{Limit: 200})
	for _, l := range labels.Items {
		if key, isAttribute := strings.CutPrefix(l.Name, query.AttributePrefix); isAttribute {
			b.groupings = append(b.groupings, option{l.Name, key + " (" + readable.Plural(l.Turns, "turn") + ")"})
		}
	}
	return b, err
}

// scoreMeasures are those of the instance's commonest scores.
func (v *visit) scoreMeasures() (all []query.ChartMeasure, err error) {
	scores, err := v.queries.ScoreFigures(v.Context())
	for _, name := range mostFirst(scores, suggestions, func(s query.ScoreFigures) int64 { return s.Count }) {
		all = append(all, measuresOfScore(name, scores[name])...)
	}
	return all, err
}

// measuresOfScore are a score's mean, or if it has no values, the shares of its commonest labels.
func measuresOfScore(name string, s query.ScoreFigures) (all []query.ChartMeasure) {
	if s.Mean != nil {
		return []query.ChartMeasure{query.ScoreMeasure(name, "")}
	}
	for _, label := range mostFirst(s.Labels, topGroups, func(turns int64) int64 { return turns }) {
		all = append(all, query.ScoreMeasure(name, label))
	}
	return all
}

// mostFirst returns up to limit keys of a map.
func mostFirst[V any](all map[string]V, limit int, count func(V) int64) []string {
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(count(all[b]), count(all[a])), cmp.Compare(a, b)) })
	return names[:min(len(names), limit)]
}

// scoreSummary is a score's mean, or else its commonest label.
func scoreSummary(s query.ScoreFigures) string {
	if s.Mean != nil {
		return readable.Short(*s.Mean)
	}
	for _, label := range mostFirst(s.Labels, 1, func(turns int64) int64 { return turns }) {
		return readable.Percent(ratio(s.Labels[label], s.Count)) + " " + label
	}
	return unknown
}

// unmarked shows a text that is all new as plain text.
func unmarked(words []query.Stretch) []query.Stretch {
	words = slices.Clone(words)
	for i := range words {
		words[i].Change = conversation.Same
	}
	return words
}
