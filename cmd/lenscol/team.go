package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
)

func timeOrDash(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.Local().Format(time.DateTime)
}

func getting(path string) func(*apiclient.Client, []string) (string, string, any) {
	return func(client *apiclient.Client, _ []string) (string, string, any) {
		return http.MethodGet, client.InstancePath(path), nil
	}
}

type invitation struct {
	auth.Member
	Link string `json:"link"`
}

func newPeopleCommand() *cobra.Command {
	people := &cobra.Command{Use: "people", Short: "Invite, list and remove an instance's people on a running server"}
	a := newAdmin(people)
	const roles = "viewer, reviewer, developer or admin"
	people.AddCommand(
		adminCommand(a, &cobra.Command{Use: "invite EMAIL ROLE", Short: "Print a link that signs someone in once, as " + roles, Args: cobra.ExactArgs(2)},
			func(client *apiclient.Client, args []string) (string, string, any) {
				return http.MethodPost, client.InstancePath("/invitations"), map[string]string{"email": args[0], "role": args[1]}
			},
			func(out io.Writer, made invitation) { fmt.Fprintln(out, made.Link) }),
		adminCommand[any](a, &cobra.Command{Use: "role EMAIL ROLE", Short: "Add someone, or change their role", Args: cobra.ExactArgs(2)},
			func(client *apiclient.Client, args []string) (string, string, any) {
				return http.MethodPut, client.InstancePath("/people/" + url.PathEscape(args[0])), map[string]string{"role": args[1]}
			}, nil),
		adminCommand[any](a, &cobra.Command{Use: "remove EMAIL", Short: "End someone's sessions and keys", Args: cobra.ExactArgs(1)},
			func(client *apiclient.Client, args []string) (string, string, any) {
				return http.MethodDelete, client.InstancePath("/people/" + url.PathEscape(args[0])), nil
			}, nil),
		adminCommand(a, &cobra.Command{Use: "list", Short: "List the people", Args: cobra.NoArgs}, getting("/people"),
			func(out io.Writer, reply itemsOf[auth.Member]) {
				fmt.Fprintln(out, "EMAIL\tROLE\tSIGNED IN")
				for _, m := range reply.Items {
					fmt.Fprintf(out, "%s\t%s\t%s\n", terminal.Line(m.Email), m.Role, timeOrDash(m.SignedInAt))
				}
			}),
	)
	return people
}

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "List the latest of an instance's audit log", Args: cobra.NoArgs}
	return adminCommand(newAdmin(cmd), cmd, getting("/audit"), func(out io.Writer, page audit.Page) {
		fmt.Fprintln(out, "WHEN\tWHO\tWHAT\tOUTCOME\tDETAIL")
		for _, e := range page.Items {
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", timeOrDash(e.At), terminal.Line(e.By), e.Action, e.Outcome, terminal.Line(e.Detail))
		}
	})
}

func newAlertsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "alerts", Short: "List the alerts and their states", Args: cobra.NoArgs}
	return adminCommand(newAdmin(cmd), cmd, getting("/alerts"), func(out io.Writer, reply itemsOf[alerts.Alert]) {
		fmt.Fprintln(out, "NAME\tSTATE\tRULE\tFIRING FOR")
		for _, a := range reply.Items {
			var groups []string
			for _, e := range a.Firing {
				if e.Group != "" { // its turns may have been erased
					groups = append(groups, e.Group)
				}
			}
			if !a.SilencedUntil.IsZero() {
				a.State += ", silenced"
			}
			if a.Error != "" {
				a.State += ", not checked: " + terminal.Line(a.Error)
			}
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", terminal.Line(a.Name), a.State, terminal.Line(a.Describe()), terminal.Line(strings.Join(groups, ", ")))
		}
	})
}
