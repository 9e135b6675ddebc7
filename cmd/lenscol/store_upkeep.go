package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

// upkeep is a command's work on a store that it has opened.
type upkeep struct {
	engine  store.Engine
	archive *archive.Archive
	bar     progress
	out     io.Writer
}

func upkeepCommand(use, short string, do func(*upkeep, context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	flags := addStoreFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withStore(cmd.Context(), flags.data, flags.uri(), func(engine store.Engine) error {
			defaults, err := deletion.LastDefaults(cmd.Context(), records.New(engine))
			if err != nil && use == "compact" { // the others remove nothing, and must work on a damaged store
				return err
			}
			opened, err := archive.Open(cmd.Context(), engine, archive.Options{Manual: true, Removal: defaults.Removal})
			if err != nil {
				return err
			}
			return errors.Join(do(&upkeep{engine: engine, archive: opened, out: cmd.OutOrStdout()}, cmd.Context()), opened.Close())
		})
	}
	return cmd
}

func newCompactCommand() *cobra.Command {
	return upkeepCommand("compact", "Repack a stopped store, and clear what was erased or has expired from its files", (*upkeep).compact)
}

func newReindexCommand() *cobra.Command {
	return upkeepCommand("reindex", "Rebuild a stopped store's summaries and indexes from its spans", (*upkeep).reindex)
}

func newVerifyCommand() *cobra.Command {
	return upkeepCommand("verify", "Read a stopped store back, and name what is damaged", (*upkeep).verify)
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
	if err == nil {
		fmt.Fprintf(u.out, "Compacted: %s on disk, from %s.\n", humanize.Bytes(uint64(after.DiskBytes)), humanize.Bytes(uint64(before.DiskBytes)))
	}
	return err
}

func (u *upkeep) reindex(ctx context.Context) error {
	if err := u.archive.RequireStopped(ctx); err != nil {
		return err
	}
	if err := u.stage(ctx, "Reindexing", u.archive.Reindex); err != nil {
		return err
	}
	if err := u.engine.Reclaim(ctx); err != nil { // or the old index would stay on disk beside the new
		return err
	}
	fmt.Fprintln(u.out, "Reindexed.")
	return nil
}

func (u *upkeep) verify(ctx context.Context) error {
	if err := u.archive.RequireStopped(ctx); err != nil {
		return err
	}
	var files error
	if folder, isFolder := u.engine.(*badger.Engine); isFolder {
		files = folder.CheckFiles(ctx)
	}
	var report archive.Report
	err := u.stage(ctx, "Verifying", func(ctx context.Context, progress archive.Progress) (err error) {
		report, err = u.archive.Verify(ctx, progress)
		return err
	})
	for _, damage := range report.Damage {
		lost := "bodies"
		if damage.SpansLost {
			lost = "spans"
		}
		fmt.Fprintf(u.out, "Pack %s of instance %s is damaged. Turns that lost %s in it: %d\n", damage.Pack, damage.Instance, lost, len(damage.Turns))
		for _, turn := range damage.Turns {
			fmt.Fprintf(u.out, "  %x\n", turn[:])
		}
	}
	if len(report.Damage) > 0 {
		err = errors.Join(fmt.Errorf("damage was found in %d of %d packs", len(report.Damage), report.Packs), err)
	}
	if err := errors.Join(err, files); err != nil {
		return err
	}
	fmt.Fprintf(u.out, "Nothing is damaged: %s records in %s packs.\n", humanize.Comma(report.Records), humanize.Comma(report.Packs))
	return nil
}
