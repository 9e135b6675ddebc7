package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/model/lens"
)

func newSessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sessions",
		Short:   "List sessions, the most recently active first",
		Example: "  lenscol sessions --agent support --outcome failed --range 24h",
		Args:    cobra.NoArgs,
	}
	params := addParameters(cmd, sessionFilters)
	limit := addLimit(cmd, "sessions")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		return printList(ctx, r, "/sessions", params, *limit, func(sessions []lens.SessionListItem) { report.Sessions(r.screen, sessions) })
	})
}
