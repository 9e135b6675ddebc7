package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
)

var limitParameter = parameter{flag: "limit", name: "limit", usage: "list at most this `number`"}

// filteredCommand asks a route about the turns that its flags and words choose, and prints the answer.
func filteredCommand[Answer any](cmd *cobra.Command, route string, show func(*terminal.Screen, Answer), more ...parameter) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	params := addParameters(cmd, turnFilters, more...)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := get[Answer](ctx, r, route, withWords(params, args))
		if err != nil {
			return err
		}
		return r.print(answer, func() { show(r.screen, answer) })
	})
}

func newLabelsCommand() *cobra.Command {
	return filteredCommand[query.LabelList](&cobra.Command{
		Use:   "labels [WORDS...]",
		Short: "List what turns can be filtered and grouped by, or one label's values",
		Example: `  lenscol labels
  lenscol labels --of attr.customer.id --range 7d`,
	}, "/labels", report.Labels, limitParameter,
		parameter{flag: "of", name: "of", usage: "list the values of this `label`, such as release or attr.KEY"},
		parameter{flag: "contains", name: "contains", usage: "list only the names that hold this `text`"})
}

func newExplainCommand() *cobra.Command {
	return filteredCommand[query.Explanation](&cobra.Command{
		Use:   "explain [WORDS...]",
		Short: "Find what sets some turns apart from the rest",
		Example: `  lenscol explain --outcome failed --range 7d
  lenscol explain --min-cost 0.5 --among 'agentId=support'`,
	}, "/explain", report.Explanation,
		parameter{flag: "among", name: "among", usage: "compare only the turns of these `filters`, written as the API's query string"})
}

func newProblemsCommand() *cobra.Command {
	return filteredCommand[query.ProblemList](&cobra.Command{
		Use:     "problems [WORDS...]",
		Short:   "List recurring errors",
		Example: "  lenscol problems --range 7d --environment production",
	}, "/problems", report.Problems, limitParameter)
}

func newPromptVersionsCommand() *cobra.Command {
	return filteredCommand[query.PromptVersionList](&cobra.Command{
		Use:     "prompt-versions [WORDS...]",
		Short:   "List the versions of system prompts that turns used, and what changed",
		Example: "  lenscol prompt-versions --agent support --range 30d",
	}, "/prompt-versions", report.PromptVersions, limitParameter)
}
