package main

import (
	"bytes"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/ingest/importer"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Fill an instance with a week of made-up sessions",
		Long:  "Fill an instance with a week of made-up sessions, whose ids begin with demo-.\n\nRunning it again moves them to the present, and adds none. One that was erased stays erased.",
		Args:  cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		requests, err := demo.Requests(time.Now())
		if err != nil {
			return err
		}
		im := importer.New(ctx, r.Client, func(p importer.Problem) { r.note(p.String()) })
		// Protobuf requests that are joined are one request.
		if err := im.Import("demo", bytes.NewReader(bytes.Join(requests, nil))); err != nil {
			return err
		}
		if err := r.printImport(im.Result()); err != nil || r.asJSON {
			return err
		}
		r.note("Look at them at " + r.URL + ", or with `lenscol sessions` and `lenscol stats`.")
		return nil
	})
}
