package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/query"
)

const noLimit = "off"

func newRetentionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retention",
		Short: "Print or change how long an instance keeps what arrives",
		Example: `  lenscol retention --turns 90d --content 14d
  lenscol retention --max-size off`,
		Args: cobra.NoArgs,
	}
	var changes []func(*query.Retention)
	period := func(member func(*query.Retention) *query.Range) func(string) error {
		return func(text string) error {
			text = strings.ToLower(strings.TrimSpace(text))
			if text == noLimit {
				text = ""
			} else if _, ok := query.Range(text).Duration(); !ok {
				return fmt.Errorf("write a period such as 12h, 30d or 8w, or %s", noLimit)
			}
			changes = append(changes, func(r *query.Retention) { *member(r) = query.Range(text) })
			return nil
		}
	}
	cmd.Flags().Func("turns", "keep turns for this `period`, such as 30d, or off", period(func(r *query.Retention) *query.Range { return &r.Turns }))
	cmd.Flags().Func("content", "keep their content for this shorter `period`, or off", period(func(r *query.Retention) *query.Range { return &r.Content }))
	cmd.Flags().Func("max-size", "drop the oldest turns past this `size`, such as 10GB, or off", func(text string) (err error) {
		var size lensstore.Size
		if !strings.EqualFold(strings.TrimSpace(text), noLimit) {
			err = size.UnmarshalText([]byte(text))
		}
		changes = append(changes, func(r *query.Retention) { r.MaxBytes = int64(size) })
		return err
	})

	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		kept, err := get[query.Retention](ctx, r, "/retention", nil)
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			for _, change := range changes {
				change(&kept)
			}
			if err := r.JSON(ctx, http.MethodPut, r.InstancePath("/retention"), kept, &kept); err != nil {
				return err
			}
		}
		return r.print(kept, func() {
			size := "no limit"
			if kept.MaxBytes > 0 {
				size = humanize.Bytes(uint64(kept.MaxBytes))
			}
			r.say("Turns     " + cmp.Or(string(kept.Turns), "no limit"))
			r.say("Content   " + cmp.Or(string(kept.Content), "as long as its turn"))
			r.say("Max size  " + size)
		})
	})
}
