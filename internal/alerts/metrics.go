package alerts

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
)

// The metrics that code names.
const (
	turnsMetric = "turns"
	// BudgetShare is how much of each of the router's budgets is spent.
	BudgetShare = "budgetShare"
)

// kind says how a metric varies by chance.
type kind int

const (
	count kind = iota
	share
	amount
	mean
)

// metric is a measure that charts have, or BudgetShare.
type metric struct{ query.ChartMeasure }

func metricNamed(name string) (metric, bool) {
	if strings.EqualFold(name, BudgetShare) {
		return metric{query.ChartMeasure{Name: BudgetShare, Title: "Budget spent", Unit: query.UnitShare}}, true
	}
	m, known := query.ChartMeasureNamed(name)
	return metric{m}, known
}

func (m *metric) countsTrouble() bool {
	return m.Counts != nil || m.Name == "failureRate" || m.Name == "failedCalls" || m.Name == "unpricedCalls"
}

func (m *metric) kind() kind {
	switch {
	case m.Unit == query.UnitShare:
		return share
	case m.Score != "":
		return mean
	case m.Name == turnsMetric || m.countsTrouble():
		return count
	default:
		return amount
	}
}

// addsUp reports a metric that is three times as large over three windows.
func (m *metric) addsUp() bool { return m.Unit == query.UnitCount || m.Name == "costUsd" }

// read returns nil where the value is not known. What nobody reported counts as none.
func (m *metric) read(f *query.Figures) *float64 {
	if m.Unit == query.UnitCount {
		return cmp.Or(m.Read(f), new(0.0))
	}
	return m.Read(f)
}

func (m *metric) format(value float64) string {
	if m.Unit == query.UnitCount { // a usual count is not whole
		return readable.Short(value)
	}
	return m.Unit.Format(value)
}
