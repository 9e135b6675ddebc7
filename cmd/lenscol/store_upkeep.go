package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

// upkeep is a command's work on a store that it opens itself.
type upkeep struct {
	data, uri string
	bar       progress
	out       io.Writer
	// expires has the last server's retention apply.
	expires bool

	// These are set while the store is open.
	engine  store.Engine
	archive *archive.Archive
}

func upkeepCommand(use, short string, do func(*upkeep, context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	flags := addStoreFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return do(&upkeep{data: flags.data, uri: flags.uri(), out: cmd.OutOrStdout()}, cmd.Context())
	}
	return cmd
}

func newCompactCommand() *cobra.Command {
	return upkeepCommand("compact", "Repack a stopped store, and clear what was erased or has expired from its files", func(u *upkeep, ctx context.Context) error {
		u.expires = true
		err := changing((*upkeep).compact)(u, ctx)
		if errors.Is(err, badger.ErrLocked) {
			return fmt.Errorf("%w. A running server compacts on POST /api/v1/compact", err)
		}
		return err
	})
}

// changing runs do on a whole store that is open for writing.
func changing(do func(*upkeep, context.Context) error) func(*upkeep, context.Context) error {
	return func(u *upkeep, ctx context.Context) error {
		return withEngine(ctx, u.data, u.uri, writes, func(engine store.Engine) error {
			if err := checkWhole(ctx, engine); err != nil {
				return err
			}
			return u.withArchive(ctx, engine, writes, do)
		})
	}
}

// withArchive opens the archive with the settings of the last server, so that it removes no more than that would.
func (u *upkeep) withArchive(ctx context.Context, engine store.Engine, how access, do func(*upkeep, context.Context) error) error {
	db := records.New(engine)
	defaults, err := deletion.LastDefaults(ctx, db)
	if err != nil {
		return err
	}
	if !u.expires {
		defaults.Retention = archive.Retention{}
	}
	u.engine = engine
	u.archive, err = archive.Open(ctx, engine, archive.Options{
		Manual: true, ReadOnly: how == reads, Retention: defaults.Retention, Removal: defaults.Removal,
		Amend: scores.Amend(db), Readers: app.Readers, Upgrading: u.bar.show,
	})
	if u.bar.clear(); err != nil {
		return err
	}
	return errors.Join(do(u, ctx), u.archive.Close())
}

// stage runs work under a progress bar.
func (u *upkeep) stage(ctx context.Context, name string, work func(context.Context, archive.Progress) error) error {
	defer u.bar.clear()
	return work(ctx, func(done, total int64) { u.bar.show(name, done, total) })
}

func (u *upkeep) compact(ctx context.Context) error {
	before, err := u.engine.Status(ctx)
	if err != nil {
		return err
	}
	if err := u.stage(ctx, "Repacking", u.archive.Compact); err != nil {
		return err
	}
	after, err := u.engine.Status(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(u.out, "Compacted: %s on disk, from %s.\n", humanize.Bytes(uint64(after.DiskBytes)), humanize.Bytes(uint64(before.DiskBytes)))
	erasing, err := u.archive.IsErasing(ctx)
	if erasing {
		fmt.Fprintln(u.out, "An erasure is not finished: its sessions' ids, scores and tasks stay until a server has run for a minute.")
	}
	return err
}
