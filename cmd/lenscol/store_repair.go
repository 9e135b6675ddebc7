package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

func newVerifyCommand() *cobra.Command {
	return upkeepCommand("verify", "Read a stopped store back, changing nothing, and name what is damaged", (*upkeep).verify)
}

func newRepairCommand() *cobra.Command {
	return upkeepCommand("repair", "Bring back all that a stopped, damaged store still holds", (*upkeep).repair)
}

func (u *upkeep) verify(ctx context.Context) error {
	return withEngine(ctx, u.data, u.uri, reads, func(engine store.Engine) error {
		files := checkFiles(ctx, engine)
		var report archive.Report
		err := checkWhole(ctx, engine)
		if err == nil {
			err = u.withArchive(ctx, engine, reads, func(u *upkeep, ctx context.Context) (err error) {
				report, err = u.verifyPacks(ctx)
				return err
			})
		}
		if files != nil { // what else failed may only follow from that
			return errors.Join(damageIn(report), files)
		}
		if errors.Is(err, archive.ErrIndexDamaged) {
			err = fmt.Errorf("%w: run lenscol repair", err)
		}
		if err := errors.Join(damageIn(report), err); err != nil {
			return err
		}
		fmt.Fprintf(u.out, "Nothing is damaged: %s records in %s packs.\n", humanize.Comma(report.Records), humanize.Comma(report.Packs))
		return nil
	})
}

// verifyPacks prints each damaged pack, and the turns that lost something in it.
func (u *upkeep) verifyPacks(ctx context.Context) (report archive.Report, err error) {
	if err := u.archive.RequireStopped(ctx); err != nil {
		return report, err
	}
	err = u.stage(ctx, "Verifying", func(ctx context.Context, progress archive.Progress) (err error) {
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
	return report, err
}

func damageIn(report archive.Report) error {
	if len(report.Damage) == 0 {
		return nil
	}
	return fmt.Errorf("damage was found in %d of %d packs", len(report.Damage), report.Packs)
}

func (u *upkeep) repair(ctx context.Context) error {
	if u.uri == "" {
		if err := u.repairFiles(ctx); err != nil {
			return err
		}
	}
	return withEngine(ctx, u.data, u.uri, writes, func(engine store.Engine) error {
		if err := checkWhole(ctx, engine); err != nil && !errors.Is(err, transfer.ErrUnrepaired) {
			return err
		}
		return u.withArchive(ctx, engine, writes, (*upkeep).rebuild)
	})
}

func (u *upkeep) repairFiles(ctx context.Context) error {
	mark := []store.Entry{{Key: transfer.RepairKey, Value: []byte{}}}
	salvage, err := badger.Repair(ctx, lensstore.BadgerDirectory(u.data), mark, func(done, total int64) { u.bar.show("Copying", done, total) })
	u.bar.clear()
	for _, damage := range salvage.Damage {
		fmt.Fprintf(u.out, "%s.\n", damage)
	}
	switch {
	case err != nil, len(salvage.Damage) == 0:
	case salvage.Unchecked:
		fmt.Fprintln(u.out, "Copied all that can be read. There was no second copy to go by, so check your keys, settings and erasures.")
	default:
		fmt.Fprintf(u.out, "Kept every key, setting and erasure. Packs of spans lost: %s.\n", humanize.Comma(int64(salvage.LostPacks)))
	}
	return err
}

func (u *upkeep) rebuild(ctx context.Context) error {
	if err := u.archive.RequireStopped(ctx); err != nil {
		return err
	}
	if err := u.stage(ctx, "Rebuilding", u.archive.Repair); err != nil {
		return err
	}
	var finished store.Batch
	finished.Delete(transfer.RepairKey)
	if err := errors.Join(u.engine.Write(ctx, &finished), u.engine.Reclaim(ctx)); err != nil {
		return err
	}
	fmt.Fprintln(u.out, "Repaired.")
	return nil
}
