package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/query"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats [WORDS...]",
		Short: "Add up turns, tokens, cost and latency",
		Example: `  lenscol stats --range 24h --by model,tool
  lenscol stats --agent support --range 7d --step 1d
  lenscol stats --by attr.customer.id --limit 20`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParameters(cmd, turnFilters,
		parameter{flag: "by", name: "groupBy", usage: "split by these `groupings`: agent, model, tool, user, session, release, attr.KEY and so on, or a pair such as 'release*model' (default agent,model)"},
		parameter{flag: "step", name: "step", usage: "split into steps of this `period`, such as 1h, 1d or 1mo"},
		parameter{flag: "tz", name: "tz", usage: "begin steps in this `zone`, such as Europe/Oslo (default UTC)"},
		parameter{flag: "series-by", name: "seriesBy", usage: "give the largest groups of this `grouping` steps of their own"},
		parameter{flag: "sort", name: "sort", usage: "sort groups by this `measure`: cost, turns, failed, tokens, duration, spans, calls, score.NAME, failureRate, latencyMs.p95 and so on; with - before it, the least first"},
		parameter{flag: "min-turns", name: "minTurns", usage: "put the groups of under this `number` of turns last"},
		parameter{flag: "figures", name: "figures", usage: "add up only these `figures`: findings, latency, spans, tokens, cost, scores, sessionScores, calls or turns"},
		parameter{flag: "limit", name: "limit", usage: "keep this `number` of the largest groups"})
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if !params.Has("groupBy") && !params.Has("step") {
			params.Set("groupBy", "agent,model")
		}
		stats, err := get[query.Stats](ctx, r, "/stats", withWords(params, args))
		if err != nil {
			return err
		}
		return r.print(stats, func() { report.Stats(r.screen, stats) })
	})
}
