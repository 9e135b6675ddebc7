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
		tuneMemory()
		return runCollector(cmd, args)
	}

	mcp := &cobra.Command{Use: "mcp", Short: "Serve MCP over standard input and output, for a running server"}
	mcp.AddCommand(newMCPLensCommand(), newMCPRouterCommand())
	root.AddCommand(
		newServeCommand(),
		newSessionsCommand(), newShowCommand(), newSearchCommand(), newStatsCommand(), newTailCommand(),
		newImportCommand(), newExportCommand(), newDemoCommand(), newEraseCommand(), newRetentionCommand(),
		newDatasetsCommand(), newEvalCommand(), newExperimentsCommand(), newEvaluatorsCommand(), newReviewCommand(),
		newKeysCommand(), newPeopleCommand(), newAuditCommand(), newAlertsCommand(),
		newPricesCommand(),
		newLabelsCommand(), newExplainCommand(), newProblemsCommand(), newPromptVersionsCommand(), newPromptsCommand(), newViewsCommand(), newDashboardsCommand(),
		newInstancesCommand(),
		newBackupCommand(), newRestoreCommand(), newMigrateCommand(),
		newCompactCommand(), newVerifyCommand(), newRepairCommand(), newReindexCommand(),
		mcp,
	)
	return root
}
