package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/saved"
)

func viewRoute(name string) string      { return "/views/" + url.PathEscape(name) }
func dashboardRoute(name string) string { return "/dashboards/" + url.PathEscape(name) }

var zoneParameter = parameter{flag: "tz", name: "tz", usage: "begin days in this `zone`, such as Europe/Oslo (default UTC)"}

func newViewsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "views", Short: "List the saved charts, tables and lists, or show or change one", Args: cobra.NoArgs}
	cmd.AddCommand(newSetViewCommand(), showSavedCommand("view", viewRoute, report.DrawnView), deleteCommand("view", "also from its dashboards", viewRoute))
	return listCommand(cmd, "/views", nil, report.Views)
}

func newDashboardsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "dashboards", Short: "List the dashboards of saved views, or show or change one", Args: cobra.NoArgs}
	cmd.AddCommand(
		remoteCommand(&cobra.Command{Use: "set NAME VIEW...", Short: "Create or replace a dashboard", Args: cobra.MinimumNArgs(2)},
			func(ctx context.Context, r *remote, args []string) error {
				d := saved.Dashboard{Name: args[0], Views: args[1:]}
				if err := r.JSON(ctx, http.MethodPut, r.InstancePath(dashboardRoute(d.Name)), d, &d); err != nil {
					return err
				}
				return r.print(d, func() { r.say(fmt.Sprintf("Saved %s, with %s.", d.Name, readable.Plural(len(d.Views), "view"))) })
			}),
		showSavedCommand("dashboard", dashboardRoute, func(s *terminal.Screen, d saved.DrawnDashboard) {
			for _, view := range d.Views {
				report.DrawnView(s, view)
				s.Print()
			}
		}),
		deleteCommand("dashboard", "but not its views", dashboardRoute),
	)
	return listCommand(cmd, "/dashboards", nil, report.Dashboards)
}

func newSetViewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME [WORDS...]", Short: "Create or replace a saved view", Args: cobra.MinimumNArgs(1),
		Example: `  lenscol views set 'Cost by customer' --measure costUsd --by attr.customer.id --shape bars --range 30d
  lenscol views set Failures --measure failureRate --by release --step 1d --environment production
  lenscol views set 'Costly failures' --shape list --outcome failed --sort cost`,
	}
	params := addParameters(cmd, turnFilters, zoneParameter,
		parameter{flag: "measure", name: "measure", usage: "the `measure`: " + query.ChartMeasureNames() + " (default turns)"},
		parameter{flag: "by", name: "by", usage: "split by this `grouping`, such as model or attr.KEY, or a pair such as 'release*model'"},
		parameter{flag: "shape", name: "shape", usage: "the `shape`: time, bars, table, or list for the turns themselves (default time)"},
		parameter{flag: "sort", name: "sort", usage: "the `order` of a list, as in search"},
		parameter{flag: "step", name: "step", usage: "split into steps of this `period`, such as 1h, 1d or 1mo"},
		parameter{flag: "limit", name: "limit", usage: "keep this `number` of groups, or of a list's turns"})
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		view := saved.View{Name: args[0], Query: withWords(params, args[1:]).Encode()}
		if err := r.JSON(ctx, http.MethodPut, r.InstancePath(viewRoute(view.Name)), view, &view); err != nil {
			return err
		}
		return r.print(view, func() { r.say("Saved " + view.Name + ".") })
	})
}

func showSavedCommand[T any](thing string, route func(name string) string, show func(*terminal.Screen, T)) *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Print the " + thing + "'s present numbers", Args: cobra.ExactArgs(1)}
	params := addParameters(cmd, nil, zoneParameter, parameter{flag: "range", name: "range", usage: "replace the saved times by this `range`, such as 7d, today or all"})
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		drawn, err := get[T](ctx, r, route(args[0]), params)
		if err != nil {
			return err
		}
		return r.print(drawn, func() { show(r.screen, drawn) })
	})
}
