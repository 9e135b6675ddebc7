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
  lenscol stats --agent support --range 7d --step 1d`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParameters(cmd, turnFilters,
		parameter{flag: "by", name: "groupBy", usage: "split by these `groupings`: agent, model, tool, user, source (default agent,model)"},
		parameter{flag: "step", name: "step", usage: "split into steps of this `period`, such as 1h or 1d"},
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
