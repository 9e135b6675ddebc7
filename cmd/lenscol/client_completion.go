package main

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// choices are the values that a shell offers for a flag.
var choices = map[string][]string{
	"sort":   {"newest", "oldest", "duration", "tokens", "cost"},
	"by":     {"agent", "model", "tool", "user", "source"},
	"format": {"otlp", "protobuf", "chat", "csv"},
	"range":  {"1h", "24h", "7d", "30d"},
}

// completionTime bounds how long a press of Tab waits for the server.
const completionTime = 2 * time.Second

// lister asks the server for the names that begin with a prefix. It may return others too.
type lister func(ctx context.Context, r *remote, prefix string) ([]string, error)

// addCompletions covers those of the flags that the command has.
func addCompletions(cmd *cobra.Command, flags *apiclient.Flags) {
	completions := map[string]cobra.CompletionFunc{"session": completeFrom(flags, listSessions)}
	for flag, values := range choices {
		completions[flag] = cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	for _, f := range query.Fields {
		for _, flag := range []string{f.Word, "not-" + f.Word} {
			if f.Choices != nil {
				completions[flag] = cobra.FixedCompletions(strings.Fields(strings.ToLower(strings.Join(f.Choices, " "))), cobra.ShellCompDirectiveNoFileComp)
			} else if f.Grouping != "" {
				completions[flag] = completeFrom(flags, listGroups(f.Grouping))
			}
		}
	}
	for flag, complete := range completions {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails if it has no such flag
	}
	if list := map[string]lister{"show": listSessions, "session": listSessions, "user": listGroups(query.GroupUser)}[cmd.Name()]; list != nil {
		cmd.ValidArgsFunction = completeFrom(flags, list)
	}
}

func completeFrom(flags *apiclient.Flags, list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (offered []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		cmd.SetContext(ctx)
		r, err := connect(cmd, flags)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names, err := list(ctx, r, prefix)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		for _, name := range names {
			if name != "" && strings.HasPrefix(name, prefix) && isShellWord(name) {
				offered = append(offered, name)
			}
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

// isShellWord reports that a name means nothing to a shell. Senders choose names, and Bash expands
// what it is offered.
func isShellWord(name string) bool {
	return name == terminal.Line(name) && !strings.ContainsAny(name, " !\"#$&'()*;<>?[\\]^`{|}~")
}

func listSessions(ctx context.Context, r *remote, prefix string) (ids []string, err error) {
	list, err := get[lens.SessionList](ctx, r, "/sessions", url.Values{"sessionIdPrefix": {prefix}})
	for _, session := range list.Items {
		ids = append(ids, session.SessionID)
	}
	return ids, err
}

func listGroups(grouping query.Grouping) lister {
	return func(ctx context.Context, r *remote, _ string) (names []string, err error) {
		stats, err := get[query.Stats](ctx, r, "/stats", url.Values{"groupBy": {string(grouping)}})
		for _, group := range stats.Groups[grouping] {
			names = append(names, group.Name)
		}
		return names, err
	}
}
