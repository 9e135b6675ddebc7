package query

import (
	"time"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Figures describe a set of turns. For a model, tool or source, the first four describe the turns
// that used it, and the rest its own part in them.
type Figures struct {
	Turns    int64                       `json:"turns"`
	Outcomes map[lens.OutcomeFacet]int64 `json:"outcomes,omitempty"`
	Findings map[string]int64            `json:"findings,omitempty"`
	Latency  *Latency                    `json:"latencyMs,omitzero"`

	Spans  int64   `json:"spans,omitzero"`
	Tokens *Tokens `json:"tokens,omitzero"`
	Cost
	// CacheHitShare is the share of input tokens that were read from the provider's cache.
	CacheHitShare *float64 `json:"cacheHitShare,omitzero"`

	Tool   *ToolFigures   `json:"tool,omitzero"`
	Source *SourceFigures `json:"source,omitzero"`
}

// Latency is percentiles of turns' durations in milliseconds, each within 2.2%.
type Latency struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
}

// ToolFigures describe the calls to a tool.
type ToolFigures struct {
	Calls  int64   `json:"calls"`
	Errors int64   `json:"errors"`
	MeanMs float64 `json:"meanMs"`
}

// SourceFigures describe what was retrieved from a source. The use of Judged candidates is known.
type SourceFigures struct {
	Fetched int64 `json:"fetched"`
	Judged  int64 `json:"judged"`
	Used    int64 `json:"used"`
	// UnusedShare is the share of Judged that reached no prompt.
	UnusedShare *float64 `json:"unusedShare,omitzero"`
}

func (f *Figures) weight() (w [4]float64) {
	if f.CostUSD != nil {
		w[0] = *f.CostUSD
	}
	if f.Tokens != nil {
		w[1] = float64(f.Tokens.Total)
	}
	if f.Tool != nil {
		w[2] = float64(f.Tool.Calls)
	}
	w[3] = float64(f.Turns)
	return w
}

// tally is a line of stats while it is being added up.
type tally struct {
	catalog.Counts
	bill price.Bill
}

type tallies[K comparable] map[K]*tally

func (all tallies[K]) of(key K) *tally {
	if all[key] == nil {
		all[key] = &tally{}
	}
	return all[key]
}

// ledger adds up one request for stats.
type ledger struct {
	prices *price.List
	step   time.Duration
	total  tally
	groups map[Grouping]tallies[string]
	steps  tallies[int64]
}

// groupingOf is the grouping that each kind of cell but whole turns feeds.
var groupingOf = map[catalog.Kind]Grouping{catalog.KindModel: GroupModel, catalog.KindTool: GroupTool, catalog.KindSource: GroupSource}

func newLedger(r StatsRequest, prices *price.List) *ledger {
	l := &ledger{prices: prices, groups: map[Grouping]tallies[string]{}, steps: tallies[int64]{}}
	l.step, _ = r.Step.Duration()
	for _, grouping := range r.GroupBy {
		l.groups[grouping] = tallies[string]{}
	}
	return l
}

func (l *ledger) addTurn(e *catalog.Entry) {
	bill := l.prices.Bill(e.Charges...)
	add := func(t *tally) {
		t.Count(e)
		t.bill.Merge(bill)
	}
	if add(&l.total); l.step != 0 {
		add(l.steps.of(catalog.Floor(e.Start, l.step)))
	}
	for grouping, name := range map[Grouping]string{GroupAgent: e.Agent, GroupUser: e.User} {
		if groups := l.groups[grouping]; groups != nil {
			add(groups.of(name))
		}
	}
	cells := catalog.Cells{}
	cells.Count(e)
	for cell, counts := range cells {
		if parts := l.groups[groupingOf[cell.Kind]]; parts != nil {
			parts.of(cell.Name).Add(counts)
		}
	}
	if models := l.groups[GroupModel]; models != nil {
		for _, c := range e.Charges {
			models.of(c.Model).bill.Merge(l.prices.Bill(c))
		}
	}
}

func (in *Instance) figures(t *tally, grouping Grouping) Figures {
	f := Figures{Turns: t.Turns(), Spans: t.Spans, Outcomes: map[lens.OutcomeFacet]int64{}, Findings: map[string]int64{}}
	for outcome, turns := range t.ByOutcome {
		if turns > 0 {
			f.Outcomes[lens.Facet(turn.Outcome(outcome))] = turns
		}
	}
	for bit, name := range FindingNames {
		if turns := t.ByFinding[bit]; turns > 0 {
			f.Findings[name] = turns
		}
	}
	if len(t.Latency) > 0 {
		at := func(percent int64) float64 { return millis(t.Latency.Percentile(percent)) }
		f.Latency = &Latency{at(50), at(90), at(95), at(99)}
	}
	switch grouping {
	case GroupTool:
		f.Tool = &ToolFigures{t.Calls, t.Errors, millis(time.Duration(t.Nanos / max(1, t.Calls)))}
	case GroupSource:
		f.Source = &SourceFigures{t.Fetched, t.Judged, t.Used, share(t.Judged-t.Used, t.Judged)}
	default:
		f.Tokens, f.Cost, f.CacheHitShare = tokensOf(t.Tokens), costOf(t.bill), share(t.Tokens.CacheRead, t.Tokens.Input)
		if f.Turns == 0 {
			f.CostUSD = new(0.0)
		}
	}
	return f
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func share(part, whole int64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
