package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

func newReindexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reindex",
		Short: "Rebuild a store's summaries and indexes from its spans",
		Long: "Rebuild a store's summaries and indexes from its spans.\n\n" +
			"If a server has the data folder open, or --url is given, it asks that server, which needs the owner's key.",
		Args: cobra.NoArgs,
	}
	client, store := apiclient.AddFlags(cmd), &storeFlags{cmd: cmd}
	cmd.PersistentFlags().Lookup("instance").Hidden = true
	store.addMongoDB()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flag("url").Changed {
			u := &upkeep{data: cmd.Flag("data").Value.String(), uri: store.uri(), out: cmd.OutOrStdout()}
			if err := changing((*upkeep).reindex)(u, cmd.Context()); !errors.Is(err, badger.ErrLocked) {
				return err
			}
		}
		server, err := client.Client()
		if err == nil {
			err = server.JSON(cmd.Context(), http.MethodPost, "/api/v1/reindex", nil, new(struct{}))
		}
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "Reindexed the running server.")
		}
		return err
	}
	return cmd
}

func (u *upkeep) reindex(ctx context.Context) error {
	if err := u.stage(ctx, "Reindexing", u.archive.Reindex); err != nil {
		return err
	}
	if err := u.engine.Reclaim(ctx); err != nil { // or the old index would stay on disk beside the new
		return err
	}
	fmt.Fprintln(u.out, "Reindexed.")
	return nil
}
