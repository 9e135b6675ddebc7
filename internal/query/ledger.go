package query

import (
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/model/lens"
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

// tally is a line of stats while it is being added up. Its spend is kept by model, to be priced last.
type tally struct {
	catalog.Counts
	spend map[string]catalog.Spend
}

func (t *tally) spent(model string, more catalog.Spend) {
	if t.spend == nil {
		t.spend = map[string]catalog.Spend{}
	}
	more.Add(t.spend[model])
	t.spend[model] = more
}

func (t *tally) addTurn(e *catalog.Entry) {
	t.Count(e)
	for i := range e.Models {
		t.spent(e.Models[i].Model, catalog.SpendOf(&e.Models[i]))
	}
}

// addCell adds a cell to a tally of whole turns.
func (t *tally) addCell(cell catalog.Cell, counts *catalog.Counts) {
	switch cell.Kind {
	case catalog.KindTurn:
		t.Add(counts)
	case catalog.KindModel:
		t.spent(cell.Name, counts.Spend)
	case catalog.KindTool, catalog.KindSource:
	}
}

type tallies[K comparable] map[K]*tally

func (all tallies[K]) of(key K) *tally {
	if all[key] == nil {
		all[key] = &tally{}
	}
	return all[key]
}

// ledger adds up one request for stats, from the catalog's totals and from single turns alike.
type ledger struct {
	agent  string
	step   time.Duration
	total  tally
	groups map[Grouping]tallies[string]
	steps  tallies[int64]
	// pending holds the latest turns, all of the step that starts at pendingStep.
	pending     catalog.Cells
	pendingStep int64
}

// groupingOf is the grouping that each kind of cell but whole turns feeds.
var groupingOf = map[catalog.Kind]Grouping{catalog.KindModel: GroupModel, catalog.KindTool: GroupTool, catalog.KindSource: GroupSource}

func newLedger(r StatsRequest) *ledger {
	l := &ledger{agent: strings.Join(r.required("agentId"), ""), groups: map[Grouping]tallies[string]{}, steps: tallies[int64]{}, pending: catalog.Cells{}}
	l.step, _ = r.Step.Duration()
	for _, grouping := range r.GroupBy {
		l.groups[grouping] = tallies[string]{}
	}
	return l
}

func (l *ledger) kinds() []catalog.Kind {
	kinds := []catalog.Kind{catalog.KindTurn, catalog.KindModel}
	for _, kind := range []catalog.Kind{catalog.KindTool, catalog.KindSource} {
		if l.groups[groupingOf[kind]] != nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (l *ledger) addCell(start int64, cell catalog.Cell, counts *catalog.Counts) {
	if l.agent != "" && cell.Agent != l.agent {
		return
	}
	l.total.addCell(cell, counts)
	if l.step != 0 {
		l.steps.of(catalog.Floor(start, l.step)).addCell(cell, counts)
	}
	if agents := l.groups[GroupAgent]; agents != nil {
		agents.of(cell.Agent).addCell(cell, counts)
	}
	if parts := l.groups[groupingOf[cell.Kind]]; parts != nil {
		part := parts.of(cell.Name)
		part.Add(counts)
		part.spent(cell.Name, counts.Spend)
	}
}

func (l *ledger) addTurn(e *catalog.Entry) {
	if l.step != 0 && catalog.Floor(e.Start, l.step) != l.pendingStep {
		l.flush()
		l.pendingStep = catalog.Floor(e.Start, l.step)
	}
	l.pending.Count(e)
	if users := l.groups[GroupUser]; users != nil {
		users.of(e.User).addTurn(e)
	}
}

func (l *ledger) flush() {
	for cell, counts := range l.pending {
		l.addCell(l.pendingStep, cell, counts)
	}
	clear(l.pending)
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
		var b bill
		for model, spend := range t.spend {
			b.add(in.service, model, spend)
		}
		f.Tokens, f.Cost, f.CacheHitShare = tokensOf(t.Tokens), b.cost(), share(t.Tokens.CacheRead, t.Tokens.Input)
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
