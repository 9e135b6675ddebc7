package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/ingest/importer"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Fill an instance with a week of made-up sessions",
		Long:  "Fill an instance with a week of made-up sessions, two experiments and a judge. Their ids begin with demo-.\n\nRunning it again moves them to the present, and adds none. One that was erased stays erased.",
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
		err = r.JSON(ctx, http.MethodPost, r.InstancePath("/demo/evals"), nil, nil)
		if refusal, ok := errors.AsType[*apiclient.Error](err); ok && refusal.Status == http.StatusForbidden {
			r.note("The demo's experiments are left out, as they need a key of scope full.")
		} else if err != nil {
			return err
		}
		if err := r.printImport(*im.Result()); err != nil || r.asJSON {
			return err
		}
		r.note("Look at them at " + r.URL + ", or with `lenscol sessions`, `lenscol stats` and `lenscol experiments show " + demo.After + " --baseline " + demo.Before + "`.")
		return nil
	})
}
