package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
)

// remote is one run of a command against a running server.
type remote struct {
	*apiclient.Client
	cmd    *cobra.Command
	screen *terminal.Screen
	asJSON bool
}

// remoteCommand gives a command the flags that name a server, and has it run against that.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	flags := apiclient.AddFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := connect(cmd, flags)
		if err != nil {
			return err
		}
		r.asJSON = *asJSON
		return cmp.Or(run(cmd.Context(), r, args), r.screen.Flush())
	}
	addCompletions(cmd, flags)
	return cmd
}

// connect checks the key, whose own instance is meant unless another is named.
func connect(cmd *cobra.Command, flags *apiclient.Flags) (*remote, error) {
	client, err := flags.Client()
	if err != nil {
		return nil, err
	}
	var key struct{ Instance string }
	if err := client.JSON(cmd.Context(), http.MethodGet, "/api/v1/key", nil, &key); isNotFound(err) {
		return nil, fmt.Errorf("%s is not lenscol's API, which is at %s unless it was moved", client.URL, apiclient.DefaultEndpoint)
	} else if err != nil {
		return nil, err
	}
	client.KeyInstance = key.Instance
	if !cmd.Flag("instance").Changed && os.Getenv(apiclient.InstanceEnv) == "" {
		client.Instance = key.Instance
	}
	return &remote{Client: client, cmd: cmd, screen: terminal.NewScreen(cmd.OutOrStdout())}, nil
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*apiclient.Error](err)
	return ok && refusal.Status == http.StatusNotFound
}

func (r *remote) path(route string, params url.Values) string {
	return strings.TrimSuffix(r.InstancePath(route)+"?"+params.Encode(), "?")
}

func get[T any](ctx context.Context, r *remote, route string, params url.Values) (reply T, err error) {
	err = r.JSON(ctx, http.MethodGet, r.path(route, params), nil, &reply)
	return reply, err
}

// print prints a reply as JSON if that was asked for, and otherwise has show print it.
func (r *remote) print(reply any, show func()) error {
	if !r.asJSON {
		show()
		return nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		return err
	}
	_, err := io.WriteString(r.cmd.OutOrStdout(), terminal.Safe(text.String()))
	return err
}

// say prints a sentence that is the command's result.
func (r *remote) say(text string) { r.screen.Print(terminal.Plain.Text(text)) }

// note tells a person something, on standard error and after what was printed so far.
func (r *remote) note(text string) {
	_ = r.screen.Flush() // the last Flush returns the same error
	r.cmd.PrintErrln(terminal.Line(text))
}

// page is a list, and where it goes on.
type page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"nextCursor,omitempty"`
	Note       string `json:"note,omitempty"`
}

func addLimit(cmd *cobra.Command, things string) *uint {
	return cmd.Flags().UintP("limit", "n", 20, "list at most this many "+things+", or all with 0")
}

// printList follows a list's pages up to a limit, and prints its items.
func printList[T any](ctx context.Context, r *remote, route string, params url.Values, limit uint, show func([]T)) error {
	all := page[T]{Items: []T{}}
	for more := true; more; more = all.NextCursor != "" && (limit == 0 || uint(len(all.Items)) < limit) {
		size := uint(limits.PageItems)
		if limit > 0 {
			size = min(size, limit-uint(len(all.Items)))
		}
		params.Set("limit", strconv.FormatUint(uint64(size), 10))
		next, err := get[page[T]](ctx, r, route, params)
		if err != nil {
			return err
		}
		all.Items, all.NextCursor, all.Note = append(all.Items, next.Items...), next.NextCursor, next.Note
		params.Set("cursor", next.NextCursor)
	}
	return r.print(all, func() {
		if all.Note != "" {
			r.note(all.Note)
		}
		if len(all.Items) == 0 {
			r.note("Nothing matches.")
			return
		}
		show(all.Items)
		if all.NextCursor != "" {
			r.note("There are more: raise --limit, or list all with --limit 0.")
		}
	})
}
