package query

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Unit says what kind of number a chart's measure is.
type Unit string

// The units. A share is of 1.
const (
	UnitCount  Unit = "count"
	UnitNumber Unit = "number"
	UnitShare  Unit = "share"
	UnitMillis Unit = "ms"
	UnitUSD    Unit = "usd"
)

// Format writes a number for people.
func (u Unit) Format(value float64) string {
	switch u {
	case UnitCount:
		return readable.Count(int64(math.Round(value)))
	case UnitShare:
		return readable.Percent(value)
	case UnitMillis:
		return readable.Millis(value)
	case UnitUSD:
		return readable.Dollars(value)
	default:
		return readable.Short(value)
	}
}

// ChartMeasure is one number that is read from Figures, for a chart or an alert.
type ChartMeasure struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Unit  Unit   `json:"unit"`
	// Order lists first the turns that raise it most, or for a score lower it most.
	Order Order `json:"-"`
	// Score is set for a measure that only the turns with that score have, and Label for the share of one label.
	Score, Label string `json:"-"`
	// Counts is set for a measure that is a number of turns: those that pass this filter.
	Counts url.Values `json:"-"`

	figures columns.Figures
	// sum is set for a measure that the columns sort groups by without being told how.
	sum  columns.Measure
	read func(*Figures) *float64
}

// ChartMeasures are all but those of scores.
var ChartMeasures = slices.Concat([]ChartMeasure{
	{Name: "turns", Title: "Turns", Unit: UnitCount, sum: columns.TurnCount, read: func(f *Figures) *float64 { return new(float64(f.Turns)) }},
	{Name: "failedTurns", Title: "Failed turns", Unit: UnitCount, sum: columns.FailedCount, Counts: url.Values{"outcome": {string(lens.OutcomeFacetFAILED)}},
		read: func(f *Figures) *float64 { return new(float64(f.Outcomes[lens.OutcomeFacetFAILED])) }},
	{Name: "failureRate", Title: "Failure rate", Unit: UnitShare,
		read: func(f *Figures) *float64 { return share(f.Outcomes[lens.OutcomeFacetFAILED], f.Turns) }},
	{Name: "costUsd", Title: "Cost", Unit: UnitUSD, Order: ByCost, figures: columns.Cost, sum: columns.CostUSD, read: func(f *Figures) *float64 {
		if f.Turns == 0 {
			return new(0.0)
		}
		return f.CostUSD
	}},
	{Name: "costPerTurnUsd", Title: "Cost per turn", Unit: UnitUSD, Order: ByCost, figures: columns.Cost, read: func(f *Figures) *float64 {
		if f.CostUSD == nil || f.Turns == 0 {
			return nil
		}
		return new(*f.CostUSD / float64(f.Turns))
	}},
	tokenMeasure("tokens", "Tokens", func(t *Tokens) int64 { return t.Total }),
	tokenMeasure("inputTokens", "Input tokens", func(t *Tokens) int64 { return t.Input }),
	tokenMeasure("outputTokens", "Output tokens", func(t *Tokens) int64 { return t.Output }),
	tokenMeasure("reasoningTokens", "Reasoning tokens", func(t *Tokens) int64 { return t.Reasoning }),
	{Name: "cacheHitShare", Title: "Input read from cache", Unit: UnitShare, Order: ByTokens, figures: columns.Tokens,
		read: func(f *Figures) *float64 { return f.CacheHitShare }},
	{Name: "spans", Title: "Spans", Unit: UnitCount, figures: columns.Spans, sum: columns.SpanCount, read: func(f *Figures) *float64 {
		if f.Spans == 0 && f.Turns > 0 {
			return nil
		}
		return new(float64(f.Spans))
	}},
	{Name: "modelCalls", Title: "Model calls", Unit: UnitCount, figures: columns.Cost, sum: columns.CallCount,
		read: func(f *Figures) *float64 { return new(float64(f.ModelCalls)) }},
	{Name: "unpricedCalls", Title: "Unpriced calls", Unit: UnitCount, figures: columns.Cost, read: func(f *Figures) *float64 { return new(float64(f.UnpricedCalls)) }},
	{Name: "toolCalls", Title: "Tool calls", Unit: UnitCount, figures: columns.Calls, read: func(f *Figures) *float64 {
		if f.Tool == nil { // only the group of a tool has them
			return nil
		}
		return new(float64(f.Tool.Calls))
	}},
	{Name: "failedCalls", Title: "Failed calls", Unit: UnitCount, figures: columns.Calls, read: func(f *Figures) *float64 { return new(float64(f.FailedCalls)) }},
},
	percentileMeasures("latencyMs", "Latency", columns.Latency, func(f *Figures) *Latency { return f.Latency }),
	percentileMeasures("callLatencyMs", "Call latency", columns.Calls, func(f *Figures) *Latency { return f.CallLatency }),
	percentileMeasures("firstTokenMs", "Time to first token", columns.Calls, func(f *Figures) *Latency { return f.FirstToken }),
	findingMeasures(),
)

// addsUp is false of a rate, a mean or a percentile.
func (m *ChartMeasure) addsUp() bool { return m.Unit == UnitCount || m.sum != "" }

// lowestFirst is true of a score's mean, where the lowest are the worst.
func (m *ChartMeasure) lowestFirst() bool { return m.Score != "" && m.Label == "" }

// Figures are those that the measure is read from.
func (m *ChartMeasure) Figures() columns.Figures { return cmp.Or(m.figures, columns.NoFigures) }

// Read returns nil where the number is not known.
func (m *ChartMeasure) Read(f *Figures) *float64 { return m.read(f) }

func findingMeasures() (all []ChartMeasure) {
	for _, finding := range FindingNames {
		all = append(all, ChartMeasure{
			Name: "findings." + finding, Title: "Finding: " + readable.Spoken(finding), Unit: UnitCount, Counts: url.Values{"finding": {finding}}, figures: columns.Findings,
			read: func(f *Figures) *float64 { return new(float64(f.Findings[finding])) },
		})
	}
	return all
}

func tokenMeasure(name, title string, pick func(*Tokens) int64) ChartMeasure {
	return ChartMeasure{Name: name, Title: title, Unit: UnitCount, Order: ByTokens, figures: columns.Tokens, read: func(f *Figures) *float64 {
		if f.Tokens == nil && f.Turns > 0 {
			return nil
		}
		return new(float64(pick(cmp.Or(f.Tokens, &Tokens{}))))
	}}
}

func percentileMeasures(name, title string, figures columns.Figures, of func(*Figures) *Latency) (all []ChartMeasure) {
	for i, percentile := range []string{"p50", "p90", "p95", "p99"} {
		all = append(all, ChartMeasure{
			Name: name + "." + percentile, Title: title + " " + percentile, Unit: UnitMillis, Order: ByDuration, figures: figures,
			read: func(f *Figures) *float64 {
				if l := of(f); l != nil {
					return new([]float64{l.P50, l.P90, l.P95, l.P99}[i])
				}
				return nil
			},
		})
	}
	return all
}

// ScoreMeasure is a score's mean, or with a label, the share of its turns that have that.
func ScoreMeasure(score, label string) ChartMeasure {
	m := ChartMeasure{Name: columns.ScoreMeasure + score, Title: "Mean " + score, Unit: UnitNumber, Score: score, Label: label, figures: columns.Scores}
	if label != "" {
		m.Name, m.Title, m.Unit = m.Name+"="+label, "Share with "+score+": "+label, UnitShare
	} else {
		m.Order = Order("-" + m.Name)
	}
	m.read = func(f *Figures) *float64 {
		if label != "" {
			return share(f.Scores[score].Labels[label], f.Scores[score].Count)
		}
		return f.Scores[score].Mean
	}
	return m
}

// ChartMeasureNamed finds one of ChartMeasures in any letter case, or reads score.NAME or score.NAME=LABEL.
func ChartMeasureNamed(name string) (ChartMeasure, bool) {
	if rest, isScore := strings.CutPrefix(name, columns.ScoreMeasure); isScore {
		score, label, _ := strings.Cut(rest, "=")
		return ScoreMeasure(score, label), score != ""
	}
	for _, m := range ChartMeasures {
		if strings.EqualFold(m.Name, name) {
			return m, true
		}
	}
	return ChartMeasure{}, false
}

// ChartMeasureNames lists what ChartMeasureNamed takes.
func ChartMeasureNames() (names string) {
	for _, m := range ChartMeasures {
		names += m.Name + ", "
	}
	return names + "score.NAME or score.NAME=LABEL"
}

// ScoreFigures describes each score that the instance has.
func (in *Instance) ScoreFigures(ctx context.Context) (map[string]ScoreFigures, error) {
	stats, err := in.Stats(ctx, StatsRequest{Figures: columns.Scores})
	return stats.Scores, err
}
