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
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/doors/terminal"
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
		route := "/" + kind + "s/" + url.PathEscape(args[0])
		if !*yes {
			review, err := get[deletion.Erasure](ctx, r, route+"/erasure", nil)
			if err != nil {
				return err
			}
			question := fmt.Sprintf("Erase the %s %q from %s, with %s, for good?", kind, args[0], r.Instance, review)
			if err := confirm(ctx, cmd, append(staying(review), question)...); err != nil {
				return err
			}
		}
		var erased deletion.Erasure
		if err := r.JSON(ctx, http.MethodDelete, r.InstancePath(route), nil, &erased); err != nil {
			return err
		}
		return r.print(erased, func() {
			r.say("Erased " + erased.String() + ".")
			for _, line := range staying(erased) {
				r.say(line)
			}
		})
	})
}

func staying(e deletion.Erasure) (lines []string) {
	for _, s := range e.Staying {
		lines = append(lines, fmt.Sprintf("The shared session %q keeps %s that may repeat what this user said: erase that session too.",
			s.ID, readable.Plural(s.Turns, "turn")))
	}
	return lines
}

// confirm prints lines, of which the last is a question, and fails unless the answer is yes.
func confirm(ctx context.Context, cmd *cobra.Command, lines ...string) error {
	for i := range lines {
		lines[i] = terminal.Line(lines[i])
	}
	question := strings.Join(lines, "\n")
	if !terminal.Is(cmd.InOrStdin()) {
		return exitError{exitUsage, errors.New(question + "\nThere is no terminal to ask at: add --yes")}
	}
	cmd.PrintErr(question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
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
