package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
)

func newEraseCommand() *cobra.Command {
	erase := &cobra.Command{
		Use:   "erase",
		Short: "Erase a session or a user for good",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exitError{exitUsage, errors.New("say what to erase: lenscol erase session ID, or lenscol erase user ID")}
		},
	}
	erase.AddCommand(eraseCommand("session"), eraseCommand("user"))
	return erase
}

func eraseCommand(kind string) *cobra.Command {
	cmd := &cobra.Command{Use: kind + " ID", Short: "Erase every turn of a " + kind, Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if !*yes {
			if err := r.confirm(ctx, fmt.Sprintf("Erase the %s %q from %s, for good?", kind, args[0], r.Instance)); err != nil {
				return err
			}
		}
		var erased query.Erased
		if err := r.JSON(ctx, http.MethodDelete, r.InstancePath("/"+kind+"s/"+url.PathEscape(args[0])), nil, &erased); err != nil {
			return err
		}
		return r.print(erased, func() { r.say("Erased " + readable.Plural(erased.Turns, "turn") + ".") })
	})
}

func (r *remote) confirm(ctx context.Context, question string) error {
	if !terminal.Is(r.cmd.InOrStdin()) {
		return exitError{exitUsage, errors.New("this cannot be undone, and there is no terminal to ask at: add --yes")}
	}
	r.cmd.PrintErr(terminal.Line(question), " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(r.cmd.InOrStdin()).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("nothing was changed")
	case <-ctx.Done():
		return ctx.Err()
	}
}
