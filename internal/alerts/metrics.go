package alerts

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// The metrics that code names.
const (
	turnsMetric = "turns"
	// BudgetShare is how much of each of the router's budgets is spent.
	BudgetShare = "budgetShare"
	scorePrefix = "score."
)

// kind says how a metric varies by chance.
type kind int

const (
	count kind = iota
	share
	amount
	mean
)

// Metric is a number that stats give.
type Metric struct {
	Name, Title string
	kind        kind
	figures     columns.Figures
	format      func(float64) string
	// read returns nil where the value is not known.
	read func(*query.Figures) *float64
	// onlyRises says that a fall is no cause for alarm.
	onlyRises bool
}

// Metrics lists all but those of scores.
var Metrics = func() []Metric {
	number := func(n int64) *float64 { return new(float64(n)) }
	failed := func(f *query.Figures) int64 { return f.Outcomes[lens.OutcomeFacetFAILED] }
	tokens := func(f *query.Figures) *query.Tokens { return cmp.Or(f.Tokens, &query.Tokens{}) }
	perTurn := func(total *float64, f *query.Figures) *float64 {
		if total == nil || f.Turns == 0 {
			return nil
		}
		return new(*total / float64(f.Turns))
	}
	cost := func(f *query.Figures) *float64 {
		if f.Turns == 0 {
			return number(0)
		}
		return f.CostUSD
	}
	short, none := readable.Short, columns.NoFigures
	all := []Metric{
		{"failedTurns", "Failed turns", count, none, short, func(f *query.Figures) *float64 { return number(failed(f)) }, true},
		{"failureRate", "Failure rate", share, none, readable.Percent, func(f *query.Figures) *float64 { return perTurn(number(failed(f)), f) }, true},
		{turnsMetric, "Turns", count, none, short, func(f *query.Figures) *float64 { return number(f.Turns) }, false},
		{"costUsd", "Cost", amount, columns.Cost, readable.Dollars, cost, false},
		{"costPerTurnUsd", "Cost of a turn", amount, columns.Cost, readable.Dollars, func(f *query.Figures) *float64 { return perTurn(f.CostUSD, f) }, false},
		{"tokens", "Tokens", amount, columns.Tokens, short, func(f *query.Figures) *float64 { return number(tokens(f).Total) }, false},
		{"inputTokens", "Input tokens", amount, columns.Tokens, short, func(f *query.Figures) *float64 { return number(tokens(f).Input) }, false},
		{"outputTokens", "Output tokens", amount, columns.Tokens, short, func(f *query.Figures) *float64 { return number(tokens(f).Output) }, false},
		{"cacheHitShare", "Cache hits", share, columns.Tokens, readable.Percent, func(f *query.Figures) *float64 { return f.CacheHitShare }, false},
		{"spans", "Spans", amount, columns.Spans, short, func(f *query.Figures) *float64 { return number(f.Spans) }, false},
		{"modelCalls", "Model calls", amount, columns.Cost, short, func(f *query.Figures) *float64 { return number(f.ModelCalls) }, false},
		{"unpricedCalls", "Unpriced calls", count, columns.Cost, short, func(f *query.Figures) *float64 { return number(f.UnpricedCalls) }, true},
		{"failedCalls", "Failed calls", count, columns.Calls, short, func(f *query.Figures) *float64 { return number(f.FailedCalls) }, true},
		{BudgetShare, "Budget spent", share, none, readable.Percent, nil, true},
	}
	all = append(all, percentiles("latencyMs", "Latency", columns.Latency, func(f *query.Figures) *query.Latency { return f.Latency })...)
	all = append(all, percentiles("callLatencyMs", "Call latency", columns.Calls, func(f *query.Figures) *query.Latency { return f.CallLatency })...)
	all = append(all, percentiles("firstTokenMs", "First token", columns.Calls, func(f *query.Figures) *query.Latency { return f.FirstToken })...)
	for _, finding := range query.FindingNames {
		read := func(f *query.Figures) *float64 { return number(f.Findings[finding]) }
		all = append(all, Metric{"findings." + finding, "Finding: " + readable.Spoken(finding), count, columns.Findings, short, read, true})
	}
	return all
}()

func percentiles(name, title string, figures columns.Figures, of func(*query.Figures) *query.Latency) (all []Metric) {
	for i, rank := range []string{"p50", "p90", "p95", "p99"} {
		all = append(all, Metric{name + "." + rank, title + " " + rank, amount, figures, readable.Millis, func(f *query.Figures) *float64 {
			if l := of(f); l != nil {
				return &[]float64{l.P50, l.P90, l.P95, l.P99}[i]
			}
			return nil
		}, true})
	}
	return all
}

func metricNamed(name string) (Metric, bool) {
	for _, m := range Metrics {
		if strings.EqualFold(m.Name, name) {
			return m, true
		}
	}
	score, isScore := strings.CutPrefix(name, scorePrefix)
	read := func(f *query.Figures) *float64 { return f.Scores[score].Mean }
	return Metric{name, "Mean " + score, mean, columns.Scores, readable.Short, read, false}, isScore && score != ""
}

func metricNames() (names string) {
	for _, m := range Metrics {
		names += m.Name + ", "
	}
	return names + "or " + scorePrefix + "NAME"
}
