package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

func newSessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sessions",
		Short:   "List sessions, the most recently active first",
		Example: "  lenscol sessions --agent support --outcome failed --range 24h\n  lenscol sessions --sort cost",
		Args:    cobra.NoArgs,
	}
	params := addParameters(cmd, sessionFilters, parameter{flag: "sort", name: "sort",
		usage: "the `order`: newest (the default), cost, turns, failed, tokens, duration, score.NAME, sessionScore.NAME or another measure; -cost puts the least first"})
	limit := addLimit(cmd, "sessions")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		return printList(ctx, r, "/sessions", params, *limit, func(sessions []lens.SessionListItem) {
			report.Sessions(r.screen, sessions, query.SessionOrder(strings.TrimSpace(params.Get("sort"))))
		})
	})
}
