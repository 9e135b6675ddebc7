package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/dataset"
)

func datasetRoute(name string) string { return "/datasets/" + url.PathEscape(name) }

var versionFlag = parameter{flag: "version", name: "version", usage: "the set's `version` (default: the latest)"}

func newDatasetsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "datasets", Short: "List the data sets, or make one from turns or a file", Args: cobra.NoArgs}
	show := &cobra.Command{Use: "show NAME", Short: "List a data set's items", Args: cobra.ExactArgs(1)}
	params, limit := addParameters(show, nil, versionFlag), addLimit(show, "items")
	cmd.AddCommand(newImportDatasetCommand(), newKeepCommand(), newExportDatasetCommand(),
		remoteCommand(show, func(ctx context.Context, r *remote, args []string) error {
			return printList(ctx, r, datasetRoute(args[0]), params, *limit, func(items []dataset.Item) { report.Items(r.screen, items) })
		}),
		remoteCommand(&cobra.Command{Use: "remove NAME ID...", Short: "Take items out of a data set's next version", Args: cobra.MinimumNArgs(2)},
			func(ctx context.Context, r *remote, args []string) error {
				return r.printEdited(post[dataset.Edited](ctx, r, datasetRoute(args[0]), dataset.Edit{Remove: args[1:]}))
			}),
		deleteCommand("data set", "with all its versions", datasetRoute),
	)
	return listCommand(cmd, "/datasets", nil, report.Datasets)
}

func (r *remote) printEdited(done dataset.Edited, err error) error {
	if err != nil {
		return err
	}
	return r.print(done, func() { r.say(done.String()) })
}

func newImportDatasetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import NAME FILE",
		Short: "Add items from CSV or JSON Lines",
		Long: "Add items from CSV or JSON Lines, or with - from standard input. Each has an input, and may have expected and id.\n" +
			"Other columns become its metadata. An item replaces the one with its id or, without an id, with its input.",
		Args: cobra.ExactArgs(2),
	}
	params := addParameters(cmd, nil,
		parameter{flag: "input", name: "input", usage: "the `column` to ask, if it is not named input"},
		parameter{flag: "expected", name: "expected", usage: "the `column` to expect, if it is not named expected"},
	)
	replace := cmd.Flags().Bool("replace", false, "take out the items that the file lacks")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		from := cmd.InOrStdin()
		if args[1] != "-" {
			file, err := os.Open(args[1])
			if errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("there is no file %s", args[1])
			} else if err != nil {
				return err
			}
			defer file.Close()
			from = file
		}
		content, err := io.ReadAll(io.LimitReader(from, limits.DatasetFileBytes+1))
		if err != nil {
			return err
		} else if len(content) > limits.DatasetFileBytes {
			return fmt.Errorf("%s is larger than %d bytes: import it in parts", args[1], limits.DatasetFileBytes)
		}
		params.Set("replace", strconv.FormatBool(*replace))
		var done dataset.Edited
		err = r.Upload(ctx, r.path(datasetRoute(args[0])+"/import", params), "text/plain", bytes.NewReader(content), &done)
		return r.printEdited(done, err)
	})
}

func newKeepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME [WORDS...]",
		Short: "Make items of the turns that a search finds, or of one turn or span",
		Example: `  lenscol datasets add refunds --feedback 'helpful<0.5' --range 7d
  lenscol datasets add refunds --turn 4bf92f3577b34da6a3ce929d0e0e4736 --expected '30 days'`,
		Args: cobra.MinimumNArgs(1),
	}
	var keep evals.Keep
	filter := addParameters(cmd, turnFilters)
	cmd.Flags().StringVar(&keep.TurnID, "turn", "", "keep the question of the turn with this `id`")
	cmd.Flags().StringVar(&keep.SpanID, "span", "", "keep all that its span with this `id` was given")
	expected := cmd.Flags().String("expected", "", "what that one should have answered")
	cmd.Flags().BoolVar(&keep.KeepAnswers, "keep-answers", false, "expect what each turn answered")
	cmd.Flags().IntVarP(&keep.Limit, "limit", "n", evals.UsualKept, "keep at most this many, the newest")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if keep.Filter = withWords(filter, args[1:]).Encode(); *expected != "" {
			keep.Expected = dataset.JSON(*expected)
		}
		return r.printEdited(post[dataset.Edited](ctx, r, datasetRoute(args[0])+"/turns", keep))
	})
}

func newExportDatasetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export NAME", Short: "Print a data set as JSON Lines", Args: cobra.ExactArgs(1)}
	params := addParameters(cmd, nil, versionFlag)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		r.asJSON = true
		for params.Set("limit", strconv.Itoa(limits.PageItems)); ; {
			next, err := get[dataset.Page](ctx, r, datasetRoute(args[0]), params)
			for i := 0; err == nil && i < len(next.Items); i++ {
				err = r.print(next.Items[i], nil)
			}
			if params.Set("cursor", next.NextCursor); err != nil || next.NextCursor == "" {
				return err
			}
		}
	})
}
