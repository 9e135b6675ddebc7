package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/deletion"
)

func newRetentionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retention",
		Short: "Print or change how long an instance keeps what arrives",
		Example: `  lenscol retention --turns 90d --content 14d
  lenscol retention --max-size off`,
		Args: cobra.NoArgs,
	}
	var changes []func(*deletion.Retention)
	change := func(name, usage string, read func(*deletion.Retention, string) error) {
		cmd.Flags().Func(name, usage, func(text string) error {
			if strings.TrimSpace(text) == "" { // as an unset variable in a script would be
				return errors.New("it is empty: write off for no limit")
			}
			changes = append(changes, func(r *deletion.Retention) { _ = read(r, text) }) // the next line checks it
			if err := read(new(deletion.Retention), text); err != nil {
				return fmt.Errorf("it %w", err)
			}
			return nil
		})
	}
	period := func(into *string, text string) error {
		*into = text
		_, err := units.Limit(text, units.ParsePeriod)
		return err
	}
	change("turns", "keep turns for this `period`, such as 30d, or off", func(r *deletion.Retention, text string) error { return period(&r.Turns, text) })
	change("content", "keep their content for this shorter `period`, or off", func(r *deletion.Retention, text string) error { return period(&r.Content, text) })
	change("max-size", "drop the oldest turns past this `size`, such as 10GB, or off", func(r *deletion.Retention, text string) (err error) {
		r.MaxBytes, err = deletion.ParseMaxBytes(text)
		return err
	})
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before a change that deletes anything")

	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		kept, err := get[deletion.Retention](ctx, r, "/retention", nil)
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			for _, change := range changes {
				change(&kept)
			}
			if kept, err = r.setRetention(ctx, kept, *yes); err != nil {
				return err
			}
		}
		return r.print(kept, func() {
			r.say("Turns     " + cmp.Or(kept.Turns, "no limit"))
			r.say("Content   " + cmp.Or(kept.Content, "as long as its turn"))
			r.say("Max size  " + cmp.Or(units.FormatSize(kept.MaxBytes), "no limit"))
		})
	})
}

func (r *remote) setRetention(ctx context.Context, next deletion.Retention, confirmed bool) (saved deletion.Retention, err error) {
	var loss deletion.Loss
	if err := r.JSON(ctx, http.MethodPost, r.InstancePath("/retention/review"), next, &loss); err != nil {
		return saved, err
	}
	switch {
	case loss.IsNothing():
	case confirmed:
		r.cmd.PrintErrln(loss)
	default:
		if err := confirm(ctx, r.cmd, loss.String()+" Go on?"); err != nil {
			return saved, err
		}
	}
	err = r.JSON(ctx, http.MethodPut, r.InstancePath("/retention"), next, &saved)
	return saved, err
}
