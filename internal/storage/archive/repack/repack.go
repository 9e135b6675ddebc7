// Package repack copies the live records of volumes into new ones, session by session. Erased, expired and
// superseded records are left behind, with any text that only they used.
//
// A new volume copies from no other, so no reference counts are needed. The old ones are retired, and dropped
// once the raw volumes that may copy from them have been repacked too. A crash at any point leaves each turn
// in the old volumes or in a new one.
package repack

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/archive/addresses"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

// Repacker repacks one instance, while it has the lease.
type Repacker struct {
	*filing.Filer
	Index *wordindex.Index
	Lease state.Lease
	// VolumeBytes is the size of a raw volume. A repacked one may be twice that.
	VolumeBytes int
}

// Order is what to repack, and how.
type Order struct {
	// Sources are sealed volumes, in order.
	Sources state.Volumes
	// Urgent picks those that hold what was erased or has expired.
	Urgent func(state.Volume) bool
	Effort content.Effort
	// Pause is called after each pack and while the turns are listed, and may hold the work up.
	Pause    func(context.Context) error
	Progress state.Progress
}

// job is one repack.
type job struct {
	*Repacker
	Order
	began *state.State
	// volumes are those that were sealed when it began.
	volumes state.Volumes
	target  *target
	steps   int
}

// Run repacks, and drops what is no longer needed.
func (r *Repacker) Run(ctx context.Context, order Order) (err error) {
	j := &job{Repacker: r, Order: order}
	if j.began, err = r.Keeper.Get(ctx); err != nil {
		return err
	}
	if j.volumes, err = r.Keeper.Sealed(ctx, j.began); err != nil {
		return err
	}
	sessions, err := j.sessions(ctx)
	if err == nil {
		err = j.copyAll(ctx, sessions)
	}
	if err == nil {
		err = j.retire(ctx)
	}
	// A server that is stopping leaves no half of a volume on the disk.
	ctx = context.WithoutCancel(ctx)
	if t := j.target; t != nil {
		// Whoever has taken the lease has forgotten the volume, and its later packs would be in no list.
		if _ = t.packing.Wait(); !t.mayBeListed {
			err = errors.Join(err, r.Keeper.Engine.Drop(ctx, r.Directory.Shelf.Prefix(t.volume.ID), r.Index.Prefix(t.volume.ID)))
		}
	}
	if dropErr := r.DropGarbage(ctx); err == nil {
		return dropErr
	}
	return err
}

// retire ends a generation. A source that some turn still names stays, for the next repack.
func (j *job) retire(ctx context.Context) error {
	return j.Lease.Update(ctx, func(s *state.State, batch *store.Batch) error {
		volumes, err := j.Keeper.Volumes(ctx, s)
		for _, source := range j.Sources {
			if v := volumes.Find(source.ID); v != nil && v.Locations <= s.Dead[v.ID] {
				v.Retired = state.Retirement{Generation: s.Generation, Erasures: s.Erasures, Urgent: j.Urgent(source) || s.Erasures != j.began.Erasures}
				j.Keeper.PutSealed(s, batch, *v)
			}
		}
		live := volumes.Live()
		maps.DeleteFunc(s.Dead, func(id content.VolumeID, _ int) bool { return live.Find(id) == nil })
		maps.DeleteFunc(s.Erased, func(id content.VolumeID, _ int64) bool { return live.Find(id) == nil })
		maps.DeleteFunc(s.Expired, func(id content.VolumeID, _ bool) bool { return live.Find(id) == nil })
		s.Generation++
		return err
	})
}

// IsPinned reports that a raw volume may still copy from a retired one.
func IsPinned(retired state.Volume, volumes state.Volumes) bool {
	return slices.ContainsFunc(volumes, func(v state.Volume) bool {
		return v.IsRaw() && !v.IsRetired() && v.Generation <= retired.Retired.Generation
	})
}

var errNoGarbage = errors.New("there is nothing to drop")

// DropGarbage deletes the volumes that were never finished, and the retired ones that nothing copies from.
func (r *Repacker) DropGarbage(ctx context.Context) error {
	var garbage []state.Volume
	err := r.Lease.Update(ctx, func(s *state.State, batch *store.Batch) error {
		volumes, err := r.Keeper.Volumes(ctx, s)
		for _, v := range volumes {
			if v.IsRetired() && !IsPinned(v, volumes) {
				r.Keeper.DeleteSealed(s, batch, v.ID)
				s.Garbage = append(s.Garbage, v)
			}
		}
		if garbage = s.Garbage; err == nil && len(garbage) == 0 {
			return errNoGarbage
		}
		return err
	})
	if errors.Is(err, errNoGarbage) {
		return nil
	}
	var prefixes [][]byte
	for i := 0; err == nil && i < len(garbage); i++ {
		var prefix []byte
		prefix, err = addresses.Table{Keeper: r.Keeper}.Forget(ctx, garbage[i])
		prefixes = append(prefixes, r.Directory.Shelf.Prefix(garbage[i].ID), r.Index.Prefix(garbage[i].ID), prefix)
	}
	if err == nil {
		err = r.Keeper.Engine.Drop(ctx, prefixes...)
	}
	if err != nil {
		return err
	}
	for _, v := range garbage {
		r.Directory.Shelf.Forget(v.ID)
	}
	return r.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		for _, v := range garbage {
			if v.Retired.Urgent || v.Retired.Erasures != s.Erasures {
				s.WantPurge(r.Keeper.Now())
			}
		}
		s.Garbage = nil
		return nil
	})
}
