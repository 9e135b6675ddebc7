package query

import (
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Figures describe a set of turns. For a model, tool or source, those up to the scores describe the turns
// that used it, and the rest its own part in them.
type Figures struct {
	Turns    int64                       `json:"turns"`
	Outcomes map[lens.OutcomeFacet]int64 `json:"outcomes,omitempty"`
	Findings map[string]int64            `json:"findings,omitempty"`
	Latency  *Latency                    `json:"latencyMs,omitzero"`
	Scores   map[string]ScoreFigures     `json:"scores,omitempty"`
	// SessionScores are those of the turns' sessions, each session once.
	SessionScores map[string]ScoreFigures `json:"sessionScores,omitempty"`

	Spans  int64   `json:"spans,omitzero"`
	Tokens *Tokens `json:"tokens,omitzero"`
	Cost
	// CacheHitShare is the share of input tokens that were read from the provider's cache.
	CacheHitShare *float64 `json:"cacheHitShare,omitzero"`

	// CallLatency, FirstToken and FailedCalls are of model calls, or in a tool's group of its calls.
	CallLatency *Latency `json:"callLatencyMs,omitzero"`
	FirstToken  *Latency `json:"firstTokenMs,omitzero"`
	FailedCalls int64    `json:"failedCalls,omitzero"`

	Tool   *ToolFigures   `json:"tool,omitzero"`
	Source *SourceFigures `json:"source,omitzero"`
}

// Latency is percentiles of durations in milliseconds, each within 2.2%.
type Latency struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
}

// ScoreFigures describe the scores of one name. Mean, Min and Max are of those that have a value.
type ScoreFigures struct {
	Count  int64            `json:"count"`
	Mean   *float64         `json:"mean,omitzero"`
	Min    *float64         `json:"min,omitzero"`
	Max    *float64         `json:"max,omitzero"`
	Labels map[string]int64 `json:"labels,omitempty"`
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

// figuresOf presents the totals that were asked for. part is the column of the model, tool or source that they are of.
func figuresOf(t *columns.Totals, asked columns.Figures, part string) Figures {
	f := Figures{
		Turns: t.Turns, Spans: t.Spans, Latency: latencyOf(t.Latency), Scores: scoreFiguresOf(t.Scores),
		CallLatency: latencyOf(t.CallLatency), FirstToken: latencyOf(t.FirstToken), FailedCalls: t.FailedCalls,
	}
	for outcome, turns := range t.ByOutcome {
		if turns > 0 {
			put(&f.Outcomes, lens.Facet(turn.Outcome(outcome)), turns)
		}
	}
	for bit, name := range FindingNames {
		if turns := t.ByFinding[bit]; turns > 0 {
			put(&f.Findings, name, turns)
		}
	}
	switch part {
	case columns.Tool:
		f.Tool = &ToolFigures{t.ToolCalls, t.FailedCalls, millis(t.ToolTime / time.Duration(max(1, t.ToolCalls)))}
	case columns.Source:
		f.Source = &SourceFigures{t.Fetched, t.Judged, t.Used, share(t.Judged-t.Used, t.Judged)}
	default:
		if asked&columns.Tokens != 0 {
			f.Tokens, f.CacheHitShare = tokensOf(t.Tokens), share(t.Tokens.CacheRead, t.Tokens.Input)
		}
		if f.Cost = costOf(t.Bill); f.Turns == 0 && asked&columns.Cost != 0 {
			f.CostUSD = new(0.0)
		}
	}
	return f
}

func scoreFiguresOf(totals map[string]*columns.ScoreTotals) (figures map[string]ScoreFigures) {
	for name, s := range totals {
		score := ScoreFigures{Count: s.Count, Labels: s.Labels}
		if s.Valued > 0 {
			// The last digits of a sum depend on the order of its terms.
			mean, _ := strconv.ParseFloat(strconv.FormatFloat(s.Sum/float64(s.Valued), 'g', 12, 64), 64)
			score.Mean, score.Min, score.Max = new(min(max(mean, s.Min), s.Max)), &s.Min, &s.Max
		}
		put(&figures, name, score)
	}
	return figures
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func latencyOf(p *columns.Percentiles) *Latency {
	if p == nil {
		return nil
	}
	return &Latency{millis(p[0]), millis(p[1]), millis(p[2]), millis(p[3])}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func share(part, whole int64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
