// Lenscol shows what an LLM agent saw, did and spent.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/otelcol"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop, and a second one ends the process.
	context.AfterFunc(ctx, stop)
	tuneMemory()
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := otelcol.NewCommand(collectorSettings())
	root.Short = "See what an LLM agent saw, did and spent"
	root.Long = root.Short + ".\n\nStart with `lenscol serve`. With --config, lenscol runs an ordinary collector config instead."
	root.SilenceErrors = true
	root.Flags().Lookup("config").Usage = "run this collector config `file`; may be repeated"
	root.Flags().Lookup("feature-gates").Hidden = true
	runCollector := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("config") {
			return cmd.Help()
		}
		return runCollector(cmd, args)
	}

	mcp := &cobra.Command{Use: "mcp", Short: "Serve MCP over standard input and output, for a running server"}
	mcp.AddCommand(newMCPLensCommand(), newMCPRouterCommand())
	addGroup(root, "Trace:", newServeCommand(), newDemoCommand(), newImportCommand(), newTailCommand())
	addGroup(root, "Find:", newSessionsCommand(), newSearchCommand(), newShowCommand(), newExportCommand(), mcp)
	addGroup(root, "Explain:", newStatsCommand(), newLabelsCommand(), newExplainCommand(), newProblemsCommand(),
		newPromptVersionsCommand(), newViewsCommand(), newDashboardsCommand())
	addGroup(root, "Test:", newDatasetsCommand(), newEvalCommand(), newExperimentsCommand(), newPromptsCommand())
	addGroup(root, "Watch:", newEvaluatorsCommand(), newReviewCommand(), newAlertsCommand())
	addGroup(root, "Manage a running server:", newInstancesCommand(), newKeysCommand(), newPeopleCommand(), newAuditCommand(),
		newPricesCommand(), newRetentionCommand(), newEraseCommand())
	addGroup(root, "Look after the store:", newBackupCommand(), newRestoreCommand(), newMigrateCommand(),
		newCompactCommand(), newVerifyCommand(), newRepairCommand(), newReindexCommand())
	return root
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
