package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/query"
)

func newSearchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search [WORDS...]",
		Short: "Find turns by their text, or by filters alone",
		Example: `  lenscol search refund '"three working days"'
  lenscol search --finding repeated_tool --range 7d --sort cost`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParameters(cmd, turnFilters, parameter{flag: "sort", name: "sort", usage: "the `order`: newest (the default), oldest, duration, tokens, cost, spans, calls, firstToken or score.NAME"})
	limit := addLimit(cmd, "turns")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return printList(ctx, r, "/search", withWords(params, args), *limit, func(turns []query.TurnItem) {
			report.Turns(r.screen, turns, params.Get("q"))
		})
	})
}
