package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/prompts"
)

func promptRoute(name string) string { return "/prompts/" + url.PathEscape(name) }

func labelRoute(name, label string) string {
	return promptRoute(name) + "/labels/" + url.PathEscape(label)
}

func refParams(ref prompts.Ref) url.Values {
	params := url.Values{}
	if ref.Version != 0 {
		params.Set("version", strconv.Itoa(ref.Version))
	} else if ref.Label != "" {
		params.Set("label", ref.Label)
	}
	return params
}

// getWritten returns a version as it was written.
func getWritten(ctx context.Context, r *remote, ref prompts.Ref) (*prompts.Version, error) {
	params := refParams(ref)
	params.Set("resolve", "false")
	return get[*prompts.Version](ctx, r, promptRoute(ref.Name), params)
}

// changeVersion sends a change, and says where it left the version.
func changeVersion(ctx context.Context, r *remote, done, method, route string, body any) error {
	var v prompts.Version
	if err := r.JSON(ctx, method, r.InstancePath(route), body, &v); err != nil {
		return err
	}
	return r.print(v, func() {
		if r.say(done + " " + v.Title() + "."); v.FromTurn() {
			r.note(fmt.Sprintf("It is erased with its turn, and takes no label, until you have checked that it holds nobody's data and run: lenscol prompts keep %q", v.Ref()))
		}
	})
}

func newPromptsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prompts", Short: "List the managed prompts, or show or change one", Args: cobra.NoArgs,
		Long: "List the managed prompts, or show or change one.\n\nA version is named as NAME@VERSION or NAME@LABEL. NAME alone is production, or else the latest.",
	}
	add := func(use, short string, args cobra.PositionalArgs, run func(context.Context, *remote, []string) error) {
		cmd.AddCommand(remoteCommand(&cobra.Command{Use: use, Short: short, Args: args}, run))
	}
	add("show NAME[@VERSION]", "Print a version", cobra.ExactArgs(1), func(ctx context.Context, r *remote, args []string) error {
		ref := prompts.ParseRef(args[0])
		v, err := get[*prompts.Version](ctx, r, promptRoute(ref.Name), refParams(ref))
		if err != nil {
			return err
		}
		return r.print(v, func() { report.Prompt(r.screen, v) })
	})
	add("diff NAME [FROM [TO]]", "Print what changed between two versions or labels, by default the last two", cobra.RangeArgs(1, 3),
		func(ctx context.Context, r *remote, args []string) error {
			args = append(args, "", "")
			d, err := get[prompts.Diff](ctx, r, promptRoute(args[0])+"/diff", url.Values{"from": {args[1]}, "to": {args[2]}})
			if err != nil {
				return err
			}
			return r.print(d, func() { report.PromptDiff(r.screen, d) })
		})
	add("label NAME@VERSION LABEL", "Move a label to a version", cobra.ExactArgs(2), func(ctx context.Context, r *remote, args []string) error {
		return changeNamed(ctx, r, args[0], "Labelled", http.MethodPut, "/labels/"+url.PathEscape(args[1]))
	})
	add("keep NAME@VERSION", "Say that a version from a turn holds nobody's data, so that no erasure takes it", cobra.ExactArgs(1),
		func(ctx context.Context, r *remote, args []string) error {
			return changeNamed(ctx, r, args[0], "Kept", http.MethodPost, "/keep")
		})
	add("rollback NAME [LABEL]", "Move a label, by default production, to where it was before", cobra.RangeArgs(1, 2),
		func(ctx context.Context, r *remote, args []string) error {
			return changeVersion(ctx, r, "Rolled back to", http.MethodPost, labelRoute(args[0], append(args, prompts.Production)[1])+"/rollback", nil)
		})
	add("unlabel NAME LABEL", "Remove a label", cobra.ExactArgs(2), func(ctx context.Context, r *remote, args []string) error {
		return r.JSON(ctx, http.MethodDelete, r.InstancePath(labelRoute(args[0], args[1])), nil, nil)
	})
	add("tag NAME [TAG...]", "Replace a prompt's tags", cobra.MinimumNArgs(1), func(ctx context.Context, r *remote, args []string) error {
		return r.JSON(ctx, http.MethodPut, r.InstancePath(promptRoute(args[0])+"/tags"), map[string][]string{"tags": args[1:]}, nil)
	})
	cmd.AddCommand(newSavePromptCommand(), newPromptHistoryCommand(), deleteCommand("prompt", "or as NAME@VERSION one version of it", func(name string) string {
		ref := prompts.ParseRef(name)
		return promptRoute(ref.Name) + "?" + refParams(ref).Encode()
	}))
	return listCommand(cmd, "/prompts", nil, report.Prompts)
}

// changeNamed posts the number of a version to a route under its prompt. It guesses no version.
func changeNamed(ctx context.Context, r *remote, named, done, method, route string) error {
	ref := prompts.ParseRef(named)
	if len(refParams(ref)) == 0 {
		return exitError{exitUsage, fmt.Errorf("say which version, as in %s@latest or %[1]s@3", ref.Name)}
	}
	v, err := getWritten(ctx, r, ref)
	if err != nil {
		return err
	}
	return changeVersion(ctx, r, done, method, promptRoute(ref.Name)+route, map[string]int{"version": v.Version})
}

func newPromptHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "versions NAME", Short: "List a prompt's versions, with the turns, cost and scores of each", Args: cobra.ExactArgs(1)}
	params, limit := addParameters(cmd, turnFilters), addLimit(cmd, "versions")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return printList(ctx, r, promptRoute(args[0])+"/versions", params, *limit, func(uses []prompts.Use) { report.PromptHistory(r.screen, uses) })
	})
}

func newSavePromptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "save NAME (TEXT | @FILE | --turn ID)", Short: "Save a new version", Args: cobra.RangeArgs(1, 2),
		Long: "Save a new version: a text, or a chat as a JSON list of {\"role\", \"content\"} and {\"placeholder\"}, or the instructions of a\n" +
			"recorded call. It has the settings of the version before it, unless others are given.",
		Example: `  lenscol prompts save support @support.txt --label production -m 'Mention refunds'
  lenscol prompts save triage @messages.json --config '{"model": "gpt-5-mini", "temperature": 0}'
  lenscol prompts save support --turn 4bf92f3577b34da6a3ce929d0e0e4736`,
	}
	var draft prompts.Draft
	var seen playground.Seen
	flags := cmd.Flags()
	config := flags.String("config", "", "its settings, as `JSON` or @FILE")
	flags.StringSliceVar(&draft.Labels, "label", nil, "move this `label` to it; may be repeated")
	flags.StringArrayVar(&draft.Tags, "tag", nil, "replace the prompt's tags by this `tag`; may be repeated")
	flags.StringVarP(&draft.CommitMessage, "message", "m", "", "a `text` that says what changed")
	flags.StringVar(&seen.TurnID, "turn", "", "take it from the first model call of the turn with this `id`")
	flags.StringVar(&seen.SpanID, "span", "", "take it from that turn's span with this `id`")
	flags.BoolVar(&seen.Keep, "keep", false, "say that the turn's text holds nobody's data, so that no erasure takes it")
	for _, flag := range []string{"config", "label", "tag"} {
		cmd.MarkFlagsMutuallyExclusive("turn", flag)
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if draft.Name = args[0]; (len(args) == 2) == (seen.TurnID != "") {
			return exitError{exitUsage, errors.New("give the prompt as a text or as @FILE, or else give --turn")}
		} else if seen.TurnID != "" {
			seen.Name, seen.CommitMessage = draft.Name, draft.CommitMessage
			return changeVersion(ctx, r, "Saved", http.MethodPost, promptRoute(draft.Name)+"/turns", seen)
		}
		text, errText := readText(args[1])
		settings, err := readText(*config)
		if err = cmp.Or(errText, err); err != nil {
			return err
		}
		if draft.Template, err = prompts.ParseTemplate(text, settings); err != nil {
			return exitError{exitUsage, err}
		}
		if latest, err := getWritten(ctx, r, prompts.At(draft.Name, prompts.Latest)); err == nil && !flags.Changed("config") {
			draft.Config = latest.Config
		} else if err != nil && !isNotFound(err) {
			return err
		}
		return changeVersion(ctx, r, "Saved", http.MethodPost, "/prompts", draft)
	})
}
