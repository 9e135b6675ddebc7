package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/archive/upgrade"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// whenFree tries work again while another process has the lease, or the work has found that a repair must come first.
func whenFree(ctx context.Context, work func() error) error {
	const mostRepairs = 3
	for repairs := 0; ; {
		switch err := work(); {
		case errors.Is(err, state.ErrLeaseHeld):
			if err := wait.For(ctx, upkeepEvery/4); err != nil {
				return err
			}
		case errors.Is(err, ErrRebuilding) && repairs < mostRepairs:
			repairs++
		default:
			return err
		}
	}
}

func (in *Instance) rebuild(ctx context.Context, progress Progress) error {
	return whenFree(ctx, func() error { return in.upkeep.Rebuild(ctx, progress) })
}

// Compact repacks everything that can gain from it, and frees the space of all that was removed.
func (a *Archive) Compact(ctx context.Context, progress Progress) error {
	err := a.eachInstance(ctx, func(in *Instance) error {
		return whenFree(ctx, func() error { return in.compact(ctx, progress) })
	})
	return errors.Join(err, a.reclaim(ctx, true))
}

// IsErasing reports that some change log still names an erased session, as its readers have not passed that.
func (a *Archive) IsErasing(ctx context.Context) (erasing bool, err error) {
	err = a.eachInstance(ctx, func(in *Instance) error {
		s, err := in.keeper.Get(ctx)
		if err == nil && !erasing {
			erasing, err = in.Log().BlankErased(ctx, new(store.Batch), s.Trimmed, s.Logged)
		}
		return err
	})
	return erasing, err
}

func (in *Instance) compact(ctx context.Context, progress Progress) error {
	s, err := in.keeper.Get(ctx)
	if err == nil && repair.Needed(in.keeper, s) {
		err = in.upkeep.Rebuild(ctx, nil)
	}
	if err == nil {
		s, err = in.fold.CatchUp(ctx)
	}
	var volumes state.Volumes
	if err == nil {
		volumes, err = in.keeper.Volumes(ctx, s)
		err = errors.Join(in.keeper.WantRepair(ctx, err), in.upkeep.Tend(ctx, true))
	}
	// Under ingest there is always more, so it stops after enough repacks for what there was.
	for left, did := 3*len(volumes)/2+3, true; err == nil && did && left > 0; left-- {
		did, err = in.upkeep.Repack(ctx, true, progress, nil)
	}
	return err
}

// Reindex rebuilds everything derived from the stored records. A server may be running.
func (a *Archive) Reindex(ctx context.Context, progress Progress) error {
	return a.eachInstance(ctx, func(in *Instance) error {
		// Only the directory knows which turns have expired, so it is kept if it is sound.
		err := whenFree(ctx, func() error {
			return in.keeper.WithLease(ctx, func(state.Lease) error {
				return repair.CheckDirectory(ctx, in.keeper, in.directory, func(*directory.Listing) {})
			})
		})
		if err == nil {
			err = errors.Join(repair.MarkStale(ctx, in.keeper, slices.Collect(maps.Keys(in.keeper.Views))...), in.index.Forget(ctx, func(state.Volume) bool { return true }))
		}
		if err = in.keeper.WantRepair(ctx, err); err != nil && !isBusy(err) {
			return err
		}
		return in.rebuild(ctx, progress)
	})
}

// Repair trusts nothing that is derived: it lists the packs that there are, and makes all else again from them.
func (a *Archive) Repair(ctx context.Context, progress Progress) error {
	return a.eachInstance(ctx, func(in *Instance) error {
		err := in.keeper.Update(ctx, func(s *state.State, _ *store.Batch) error {
			s.Repair.Wanted = true
			return nil
		})
		if err != nil {
			return err
		}
		return in.rebuild(ctx, progress)
	})
}

// ErrIndexDamaged is what Verify fails with if the packs are to be trusted over the index.
var ErrIndexDamaged = state.ErrAstray

// Verify checks each pack against its checksums, and that the index and the packs agree. It writes nothing,
// and nothing else may.
func (a *Archive) Verify(ctx context.Context, progress Progress) (report Report, err error) {
	err = a.eachInstance(ctx, func(in *Instance) error {
		return (&repair.Verifier{Keeper: in.keeper, Directory: in.directory, Report: &report}).Verify(ctx, progress)
	})
	return report, errors.Join(err, upgrade.Verify(ctx, a.engine, &report))
}
