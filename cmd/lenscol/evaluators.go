package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/scores"
)

func evaluatorRoute(name string) string { return "/evaluators/" + url.PathEscape(name) }

func newEvaluatorsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "evaluators", Short: "List what scores live turns, or change it", Args: cobra.NoArgs}
	cmd.AddCommand(newSetEvaluatorCommand(), newBackfillCommand(),
		remoteCommand(&cobra.Command{Use: "show NAME", Short: "Print an evaluator's pass rate, and how well it agrees with people", Args: cobra.ExactArgs(1)},
			func(ctx context.Context, r *remote, args []string) error {
				agreement, err := get[review.Agreement](ctx, r, evaluatorRoute(args[0])+"/agreement", nil)
				if err != nil {
					return err
				}
				return r.print(agreement, func() { report.Agreement(r.screen, agreement) })
			}),
		deleteCommand("evaluator", "but not its scores", evaluatorRoute),
	)
	return listCommand(cmd, "/evaluators", nil, report.Evaluators)
}

func newSetEvaluatorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME [WORDS...] --check KIND[:VALUE]",
		Short: "Create or replace an evaluator, which scores the turns that its filters find",
		Long:  "Create or replace an evaluator, which scores the turns that its filters find.\n\n" + checkHelp(),
		Example: `  lenscol evaluators set quick --check 'expression:durationMs < 5000' --agent support
  lenscol evaluators set grounded --check groundedness --judge gpt-5-mini --sample 0.1 --per-day 2`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), func(cmd *cobra.Command, _ []string) error { return cmd.ValidateRequiredFlags() }),
	}
	var settings evaluator.Settings
	filter, flags := addParameters(cmd, turnFilters), cmd.Flags()
	text, judge := flags.String("check", "", "the `check`"), flags.String("judge", "", "the router's `model` that judges")
	settings.Sample = flags.Float64("sample", 1, "the `share` to score")
	settings.PerDayUSD = flags.Float64("per-day", 1, "a judge's budget for a day, in `dollars`")
	settle := flags.Duration("settle", 0, "how long a turn must have been quiet (default 15s, and 15m for a session)")
	flags.BoolVar(&settings.Sessions, "sessions", false, "score whole sessions")
	flags.BoolVar(&settings.Paused, "paused", false, "score no new turns")
	_ = cmd.MarkFlagRequired("check") // it has just been added
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		if settings.Spec, err = parseCheck(*text, *judge); err != nil {
			return err
		}
		settings.Filter, settings.SettleSeconds = withWords(filter, args[1:]).Encode(), int((*settle+time.Second-1)/time.Second)
		var saved evaluator.Status
		if err := r.JSON(ctx, http.MethodPut, r.InstancePath(evaluatorRoute(args[0])), settings, &saved.Evaluator); err != nil {
			return err
		}
		return r.print(saved.Evaluator, func() { r.say(fmt.Sprintf("Saved version %d of %s: %s.", saved.Version, saved.Name, saved.Scope())) })
	})
}

func newBackfillCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backfill NAME [WORDS...]", Short: "Score old turns, after showing what that would cost", Args: cobra.MinimumNArgs(1)}
	filter, yes := addParameters(cmd, turnFilters), cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		var b evaluator.Backfill
		path := r.path(evaluatorRoute(args[0])+"/backfill", withWords(filter, args[1:]))
		if !*yes {
			if err := r.JSON(ctx, http.MethodGet, path, nil, &b); err != nil {
				return err
			} else if err := confirm(ctx, cmd, "Score "+b.String()+"?"); err != nil {
				return err
			}
		}
		if err := r.JSON(ctx, http.MethodPost, path, nil, &b); err != nil {
			return err
		}
		return r.print(b, func() { r.say("Queued " + b.String() + ".") })
	})
}

func newReviewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "review [WORDS...] --score NAME --reviewer YOU", Short: "Pass or fail the turns that a search finds, one by one"}
	params := addParameters(cmd, turnFilters,
		parameter{flag: "score", name: "score", usage: "the score's `name`: an evaluator's, to measure that"},
		parameter{flag: "reviewer", name: "reviewer", usage: "your `name`"},
	)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		queue, err := review.ParseQueue(withWords(params, args))
		if err != nil {
			return exitError{exitUsage, err}
		}
		waiting, err := get[review.Waiting](ctx, r, "/review", params)
		if err != nil {
			return err
		} else if r.asJSON {
			return r.print(waiting, nil)
		}
		replies := bufio.NewScanner(cmd.InOrStdin())
		for _, id := range waiting.TurnIDs {
			if err := r.reviewTurn(ctx, queue, id, replies); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
		if waiting.More {
			r.note("There are more: run it again.")
		} else {
			r.note("That was all.")
		}
		return nil
	})
}

// reviewTurn fails with io.EOF when the person quits.
func (r *remote) reviewTurn(ctx context.Context, queue review.Queue, id string, replies *bufio.Scanner) error {
	show := shower{r, report.Transcript{Screen: r.screen}}
	_, said, err := show.read(ctx, id)
	if err != nil {
		return err
	}
	// Its heading is left out, as a judge's score in it would sway the reviewer.
	r.screen.Print(terminal.Dim.Text("turn " + id))
	for _, exchange := range said.Turns {
		show.transcript.Exchange(exchange)
	}
	for {
		r.note("[p]ass or [f]ail, with a comment after it if you like; [s]kip; [q]uit")
		read := make(chan bool, 1)
		go func() { read <- replies.Scan() }()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case more := <-read:
			if !more {
				return io.EOF
			}
		}
		switch key, comment, _ := strings.Cut(strings.TrimSpace(replies.Text()), " "); strings.ToLower(key) {
		case "p", "pass", "f", "fail":
			feedback := scores.Feedback{Name: queue.Score, Value: strings.EqualFold(key[:1], "p"), Comment: comment, Author: queue.Author()}
			return r.JSON(ctx, http.MethodPost, r.InstancePath("/turns/"+id+"/feedback"), feedback, nil)
		case "s", "skip":
			return nil
		case "q", "quit":
			return io.EOF
		}
	}
}
