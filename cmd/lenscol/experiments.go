package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/evals/experiment"
)

// gateFlags say what a run is held to, and where its report goes.
type gateFlags struct {
	params          url.Values
	junit, markdown string
}

func addGateFlags(cmd *cobra.Command) *gateFlags {
	g := &gateFlags{params: addParameters(cmd, nil,
		parameter{flag: "baseline", name: "baseline", usage: "compare with this `experiment`"},
		parameter{flag: "min", name: "min", usage: "fail under this `threshold`, such as equals=0.9; may be repeated"},
		parameter{flag: "max", name: "max", usage: "fail over this `threshold`: errors=0, cost=0.002 in dollars an item, or latency=1500 in ms"},
		parameter{flag: "items", name: "limit", usage: "report at most this `number` of items (default 20)"},
	)}
	cmd.Flags().StringVar(&g.junit, "junit", "", "write JUnit XML to this `file`")
	cmd.Flags().StringVar(&g.markdown, "markdown", "", "write Markdown to this `file`")
	return g
}

func (g *gateFlags) setBar(spec *experiment.Spec) error {
	request, err := experiment.ParseReport(spec.Name, g.params)
	if spec.Bar = request.Bar; err != nil {
		return exitError{exitUsage, err}
	}
	return nil
}

func (g *gateFlags) report(ctx context.Context, r *remote, name string) error {
	result, err := get[*experiment.Report](ctx, r, experimentRoute(name)+"/report", g.params)
	if err != nil {
		return err
	}
	err = errors.Join(r.print(result, func() { report.Experiment(r.screen, result) }), save(g.junit, result.JUnit), save(g.markdown, result.Markdown))
	if i := slices.IndexFunc(result.Gate.Findings, func(f experiment.Finding) bool { return f.Outcome == experiment.Failed }); i >= 0 {
		return exitError{exitRegression, errors.Join(errors.New("the gate failed. "+result.Gate.Findings[i].Detail), err)}
	}
	return err
}

func save(path string, content func() []byte) error {
	if path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, content(), 0o644) //nolint:gosec // CI's other steps read it.
}

func newExperimentsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "experiments", Short: "List the runs of `lenscol eval`, or compare two", Args: cobra.NoArgs}
	params := addParameters(cmd, nil, parameter{flag: "dataset", name: "dataset", usage: "only those on the data set of this `name`"})
	show := &cobra.Command{Use: "show NAME", Short: "Print how a run went, and exit with 4 if it fails the gate", Args: cobra.ExactArgs(1)}
	gate := addGateFlags(show)
	cmd.AddCommand(
		remoteCommand(show, func(ctx context.Context, r *remote, args []string) error { return gate.report(ctx, r, args[0]) }),
		remoteCommand(&cobra.Command{Use: "stop NAME", Short: "Stop a run, which can be resumed", Args: cobra.ExactArgs(1)},
			func(ctx context.Context, r *remote, args []string) error {
				e, err := post[experiment.Experiment](ctx, r, experimentRoute(args[0])+"/stop", nil)
				if err != nil {
					return err
				}
				return r.print(e, func() { report.Experiments(r.screen, []experiment.Experiment{e}) })
			}),
		deleteCommand("experiment", "with its results and its turns", experimentRoute),
	)
	return listCommand(cmd, "/experiments", params, report.Experiments)
}

// listCommand prints a list that comes whole.
func listCommand[T any](cmd *cobra.Command, route string, params url.Values, show func(*terminal.Screen, []T)) *cobra.Command {
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		all, err := get[page[T]](ctx, r, route, params)
		if err != nil {
			return err
		}
		return r.print(all, func() {
			if len(all.Items) == 0 {
				r.note("There are none.")
			} else {
				show(r.screen, all.Items)
			}
		})
	})
}

func deleteCommand(thing, how string, route func(name string) string) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete the " + thing + ", " + how, Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if !*yes {
			if err := confirm(ctx, cmd, fmt.Sprintf("Delete the %s %q, %s?", thing, args[0], how)); err != nil {
				return err
			}
		}
		return r.JSON(ctx, http.MethodDelete, r.InstancePath(route(args[0])), nil, nil)
	})
}
