package alerts

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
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
	all := []Metric{
		measured("failedTurns", count, true), measured("failureRate", share, true), measured(turnsMetric, count, false),
		measured("costUsd", amount, false), measured("costPerTurnUsd", amount, false),
		measured("tokens", amount, false), measured("inputTokens", amount, false), measured("outputTokens", amount, false),
		measured("cacheHitShare", share, false), measured("spans", amount, false), measured("modelCalls", amount, false),
		measured("unpricedCalls", count, true), measured("failedCalls", count, true),
		{BudgetShare, "Budget spent", share, columns.NoFigures, readable.Percent, nil, true},
	}
	for _, m := range query.ChartMeasures {
		if m.Unit == query.UnitMillis {
			all = append(all, measured(m.Name, amount, true))
		} else if m.Counts.Has("finding") {
			all = append(all, measured(m.Name, count, true))
		}
	}
	return all
}()

// measured watches the measure that charts have under the same name.
func measured(name string, k kind, onlyRises bool) Metric {
	m, _ := query.ChartMeasureNamed(name)
	metric := Metric{name, m.Title, k, m.Figures(), m.Unit.Format, m.Read, onlyRises}
	if m.Unit == query.UnitCount { // what nobody reported counts as none
		metric.format, metric.read = readable.Short, func(f *query.Figures) *float64 { return cmp.Or(m.Read(f), new(0.0)) }
	}
	return metric
}

func metricNamed(name string) (Metric, bool) {
	for _, m := range Metrics {
		if strings.EqualFold(m.Name, name) {
			return m, true
		}
	}
	score, isScore := strings.CutPrefix(name, scorePrefix)
	m := query.ScoreMeasure(score, "")
	return Metric{name, m.Title, mean, m.Figures(), m.Unit.Format, m.Read, false}, isScore && score != ""
}

func metricNames() (names string) {
	for _, m := range Metrics {
		names += m.Name + ", "
	}
	return names + "or " + scorePrefix + "NAME"
}
