package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
)

// admin is what the commands that need the owner's key share.
type admin struct {
	flags  *apiclient.Flags
	asJSON bool
}

func newAdmin(parent *cobra.Command) *admin {
	a := &admin{flags: apiclient.AddFlags(parent)}
	parent.PersistentFlags().BoolVar(&a.asJSON, "json", false, "print JSON")
	return a
}

// adminCommand makes a command call the server, and print its reply as JSON or else by show.
func adminCommand[T any](a *admin, cmd *cobra.Command,
	call func(client *apiclient.Client, args []string) (method, path string, body any), show func(out io.Writer, reply T),
) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := a.flags.Client()
		if err != nil {
			return err
		}
		method, path, body := call(client, args)
		if show == nil {
			return client.JSON(cmd.Context(), method, path, body, nil)
		}
		var reply T
		if err := client.JSON(cmd.Context(), method, path, body, &reply); err != nil {
			return err
		}
		if a.asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(reply)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		show(table, reply)
		return table.Flush()
	}
	return cmd
}

type itemsOf[T any] struct {
	Items []T `json:"items"`
}

type createdKey struct {
	auth.Key
	Secret string `json:"secret"`
}

func newKeysCommand() *cobra.Command {
	keys := &cobra.Command{Use: "keys", Short: "Create, list and revoke an instance's keys on a running server"}
	a := newAdmin(keys)

	var name, scope, life string
	var allowance auth.Allowance
	create := adminCommand(a, &cobra.Command{Use: "create", Short: "Create a key, and print its secret this once", Args: cobra.NoArgs},
		func(client *apiclient.Client, _ []string) (string, string, any) {
			return http.MethodPost, client.InstancePath("/keys"), struct {
				Name  string `json:"name"`
				Scope string `json:"scope"`
				Life  string `json:"expiresIn,omitempty"`
				auth.Allowance
			}{name, strings.ToLower(scope), life, allowance}
		},
		func(out io.Writer, key createdKey) {
			keys.PrintErrf("Created %s, with the scope %s on %s. Its secret is not shown again.\n", key.ID, key.Scope, key.Instance)
			fmt.Fprintln(out, key.Secret)
		})
	create.Flags().StringVar(&name, "name", "", "a label, such as who holds the key")
	create.Flags().StringVar(&scope, "scope", string(auth.Ingest), "what the key may do: ingest, read, gateway or full")
	create.Flags().StringVar(&life, "expires-in", "", "end the key after this `period`, as in 90d")
	addAllowanceFlags(create, &allowance)

	allow := adminCommand(a, &cobra.Command{Use: "allow ID", Short: "Replace all of a gateway key's limits by those given", Args: cobra.ExactArgs(1)},
		func(client *apiclient.Client, args []string) (string, string, any) {
			return http.MethodPut, client.InstancePath("/keys/" + url.PathEscape(args[0]) + "/allowance"), allowance
		},
		func(out io.Writer, key auth.Key) { fmt.Fprintf(out, "%s: %s\n", key.ID, terminal.Line(key.Describe())) })
	addAllowanceFlags(allow, &allowance)

	list := adminCommand(a, &cobra.Command{Use: "list", Short: "List the keys", Args: cobra.NoArgs},
		func(client *apiclient.Client, _ []string) (string, string, any) {
			return http.MethodGet, client.InstancePath("/keys"), nil
		},
		func(out io.Writer, reply itemsOf[auth.Key]) {
			fmt.Fprintln(out, "ID\tSCOPE\tCREATED\tNAME\tLIMITS\tLAST USED\tEXPIRES")
			for _, key := range reply.Items {
				fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", key.ID, key.Scope, timeOrDash(key.CreatedAt), terminal.Line(key.Name), terminal.Line(key.Describe()),
					timeOrDash(key.LastUsedAt), timeOrDash(key.ExpiresAt))
			}
		})

	revoke := adminCommand[any](a, &cobra.Command{Use: "revoke ID", Short: "Revoke a key", Args: cobra.ExactArgs(1)},
		func(client *apiclient.Client, args []string) (string, string, any) {
			return http.MethodDelete, client.InstancePath("/keys/" + url.PathEscape(args[0])), nil
		}, nil)

	keys.AddCommand(create, allow, list, revoke)
	return keys
}

func newInstancesCommand() *cobra.Command {
	const path = "/api/v1/instances"
	instances := &cobra.Command{Use: "instances", Short: "Create and list the tenants of a running server"}
	a := newAdmin(instances)
	instances.AddCommand(
		adminCommand(a, &cobra.Command{Use: "create ID", Short: "Create an instance", Args: cobra.ExactArgs(1)},
			func(_ *apiclient.Client, args []string) (string, string, any) {
				return http.MethodPost, path, map[string]string{"id": args[0]}
			},
			func(out io.Writer, instance auth.Instance) {
				fmt.Fprintf(out, "Created %s. Give it a key with: lenscol keys create --instance %[1]s\n", instance.ID)
			}),
		adminCommand(a, &cobra.Command{Use: "list", Short: "List the instances", Args: cobra.NoArgs},
			func(*apiclient.Client, []string) (string, string, any) { return http.MethodGet, path, nil },
			func(out io.Writer, reply itemsOf[auth.Instance]) {
				for _, instance := range reply.Items {
					fmt.Fprintln(out, instance.ID)
				}
			}),
	)
	return instances
}
