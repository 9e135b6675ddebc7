package query

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// MetricsType is the media type of what Metrics writes.
const MetricsType = "text/plain; version=0.0.4; charset=utf-8"

// usualMetricsRange is long enough for most turns to have ended and arrived.
const usualMetricsRange Range = "5m"

// Metrics writes the figures of the turns that match, by agent and model, as Prometheus reads them. They are gauges
// over the filter's range: a counter could not follow late spans, new prices or erasure.
func (in *Instance) Metrics(ctx context.Context, f Filter, w io.Writer) error {
	const byAgentAndModel = GroupAgent + PairSign + GroupModel
	f.Range = cmp.Or(f.Range, usualMetricsRange)
	stats, err := in.Stats(ctx, StatsRequest{Filter: f, GroupBy: []Grouping{GroupAgent, byAgentAndModel}, Sort: columns.TurnCount, Limit: limits.MetricGroups})
	if err != nil {
		return err
	}
	var m metrics
	window, _ := f.Range.Duration()
	m.add("window_seconds", "The length of time that the other figures are of.", window.Seconds())
	m.add("all_turns", "Turns of all agents, also those past the limit.", float64(stats.Turns))
	m.add("all_failed_turns", "Failed turns of all agents.", float64(stats.Outcomes[lens.OutcomeFacetFAILED]))
	m.add("all_cost_usd", "Known cost of all agents.", *cmp.Or(stats.CostUSD, new(0.0)))
	for _, g := range stats.Groups[GroupAgent] {
		m.add("turns", "Turns that began.", float64(g.Turns), "agent", g.Name)
		m.add("failed_turns", "Turns that began and failed.", float64(g.Outcomes[lens.OutcomeFacetFAILED]), "agent", g.Name)
		m.addLatency("turn_duration_seconds", "Percentiles of turns' durations.", g.Latency, "agent", g.Name)
		names := slices.SortedFunc(maps.Keys(g.Scores), func(a, b string) int {
			return cmp.Or(cmp.Compare(g.Scores[b].Count, g.Scores[a].Count), cmp.Compare(a, b))
		})
		for _, name := range names[:min(len(names), limits.MetricScores)] {
			m.add("scores", "Turns with a score.", float64(g.Scores[name].Count), "agent", g.Name, "score", name)
			if mean := g.Scores[name].Mean; mean != nil {
				m.add("score_mean", "The mean of a score.", *mean, "agent", g.Name, "score", name)
			}
		}
	}
	for _, g := range stats.Groups[byAgentAndModel] {
		m.addModel(&g.Figures, "agent", g.Names[0], "model", g.Names[1])
	}
	for _, name := range slices.Sorted(maps.Keys(m.families)) {
		if _, err := io.WriteString(w, m.families[name].String()); err != nil {
			return err
		}
	}
	return nil
}

type metrics struct {
	families map[string]*strings.Builder
}

func (m *metrics) addModel(f *Figures, labels ...string) {
	m.add("model_calls", "Calls to a model.", float64(f.ModelCalls), labels...)
	m.add("failed_model_calls", "Calls to a model that failed.", float64(f.FailedCalls), labels...)
	m.add("unpriced_model_calls", "Calls to a model whose cost is not known.", float64(f.UnpricedCalls), labels...)
	if f.CostUSD != nil {
		m.add("cost_usd", "Known cost.", *f.CostUSD, labels...)
	}
	counts := []int64{f.Tokens.Input, f.Tokens.Output, f.Tokens.CacheRead, f.Tokens.CacheWrite, f.Tokens.Reasoning}
	for i, kind := range []string{"input", "output", "cache_read", "cache_write", "reasoning"} {
		m.add("tokens", "Tokens. Input includes the cache's, and output includes reasoning.", float64(counts[i]), append(labels, "type", kind)...)
	}
	m.addLatency("call_duration_seconds", "Percentiles of model calls' durations.", f.CallLatency, labels...)
	m.addLatency("first_token_seconds", "Percentiles of the time to a first token.", f.FirstToken, labels...)
}

func (m *metrics) addLatency(name, help string, l *Latency, labels ...string) {
	if l == nil {
		return
	}
	for i, percentile := range []string{"50", "90", "95", "99"} {
		m.add(name, help, []float64{l.P50, l.P90, l.P95, l.P99}[i]/1000, append(labels, "percentile", percentile)...)
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add takes labels as names and values.
func (m *metrics) add(name, help string, value float64, labels ...string) {
	name = "lenscol_" + name
	if m.families[name] == nil {
		put(&m.families, name, &strings.Builder{})
		fmt.Fprintf(m.families[name], "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
	}
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(validText(pair[1]))+`"`)
	}
	fmt.Fprintf(m.families[name], "%s{%s} %s\n", name, strings.Join(pairs, ","), strconv.FormatFloat(value, 'g', -1, 64))
}
