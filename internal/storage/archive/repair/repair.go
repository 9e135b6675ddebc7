// Package repair checks what is stored, and makes derived data again from the packs while the server runs.
package repair

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/fold"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Repairer mends one instance, while it has the lease.
type Repairer struct {
	*filing.Filer
	Fold     *fold.Fold
	Lease    state.Lease
	Progress state.Progress
}

// Needed reports that the index or a view must be made again.
func Needed(keeper *state.Keeper, s *state.State) bool {
	for name, version := range keeper.Views {
		if stored := s.Views[name]; stored.Version < version || stored.Version == version && stored.Phase != state.Ready {
			return true
		}
	}
	return s.Repairing() != nil
}

// Run does whatever is needed. Work that is cut short goes on from where it was.
func (r *Repairer) Run(ctx context.Context) error {
	s, err := r.Keeper.Get(ctx)
	if err == nil && s.Repair.Wanted {
		r.Logger.Warn("The index is being made again from the stored spans")
		if err = r.restart(ctx, s); err == nil {
			s, err = r.Keeper.Get(ctx)
		}
	}
	if err == nil && s.Repair.Volumes > 0 {
		err = r.foldAgain(ctx, s)
	}
	if err != nil {
		return err
	}
	return r.rebuildViews(ctx)
}

// restart drops all that is derived and opens every volume that the store has packs of, so that the fold starts over.
func (r *Repairer) restart(ctx context.Context, before *state.State) error {
	volumes, retired, err := r.survey(ctx, before)
	if err != nil {
		return err
	}
	tables := append([]store.Table{store.TableVolumes, store.TableWords, store.TableAddresses}, directory.Tables...)
	for _, view := range r.Views {
		tables = append(tables, view.Tables...)
	}
	if err := r.drop(ctx, tables); err != nil {
		return err
	}
	logged, err := r.Log.Last(ctx)
	if err != nil {
		return err
	}
	return r.Lease.Repair(ctx, func(s *state.State, batch *store.Batch) error {
		open := slices.Clone(volumes)
		for _, v := range s.Open {
			if found := open.Find(v.ID); found != nil {
				found.Generation = v.Generation
			} else if retired.Find(v.ID) == nil {
				open = append(open, state.Volume{ID: v.ID, Generation: v.Generation})
				open.Sort()
			}
		}
		for _, v := range retired {
			v.IndexVersion = 0
			r.Keeper.PutSealed(s, batch, v)
		}
		// Marks of erasure may be in the store, whatever the state knew.
		*s = state.State{
			Version: s.Version, SealedVersion: s.Version, Secret: s.Secret, Generation: s.Generation + 1, Open: open, Garbage: s.Garbage,
			Logged: max(s.Logged, logged), Trimmed: s.Trimmed, Erasures: s.Erasures + 1, OwnersErased: r.Keeper.Now(), Purge: s.Purge,
			Stripped: r.Keeper.ContentCutoff(s), Repair: state.Repair{Volumes: len(open) + 1}, Views: s.Views, Retention: s.Retention, Lease: s.Lease,
		}
		for name, view := range s.Views {
			s.Views[name] = state.View{Version: view.Version, Phase: state.Stale}
		}
		for name, version := range r.Keeper.Views {
			s.Views[name] = state.View{Version: version}
		}
		return nil
	})
}

// survey seals the volumes that the store has packs of, but for those that are being written, or known to hold no turn.
func (r *Repairer) survey(ctx context.Context, s *state.State) (volumes, retired state.Volumes, err error) {
	known, _ := r.Keeper.Sealed(ctx, s) // the list may be what is damaged
	found, err := r.Directory.Shelf.Survey(ctx)
	for i := 0; err == nil && i < len(found); i++ {
		v := found[i]
		if slices.ContainsFunc(s.Garbage, func(garbage state.Volume) bool { return garbage.ID == v.ID }) {
			continue
		}
		if was := known.Find(v.ID); was != nil && was.IsRetired() {
			retired = append(retired, *was)
			continue
		} else if was != nil {
			v.StrippedBefore = was.StrippedBefore
		}
		if open := s.OpenVolume(v.ID); open == nil || !open.IsRaw() {
			v.Written, err = r.Directory.Shelf.Seal(ctx, v)
		}
		volumes = append(volumes, v)
	}
	return volumes, retired, err
}

func (r *Repairer) drop(ctx context.Context, tables []store.Table) error {
	prefixes := make([][]byte, len(tables))
	for i, table := range tables {
		prefixes[i] = r.Keeper.Space.Key(table)
	}
	return r.Keeper.Engine.Drop(ctx, prefixes...)
}

// widenFor widens the cache for a pass over volumes, if any is raw.
func (r *Repairer) widenFor(volumes state.Volumes) (done func()) {
	if !slices.ContainsFunc(volumes, state.Volume.IsRaw) {
		return func() {}
	}
	return r.Directory.Shelf.Cache.Widen()
}

func (r *Repairer) foldAgain(ctx context.Context, s *state.State) error {
	defer r.widenFor(s.Open)()
	for i, v := range s.Open {
		r.Progress.Tell(i, len(s.Open))
		if err := r.Fold.Again(ctx, v.ID); err != nil {
			return err
		}
	}
	if err := r.logErasures(ctx); err != nil {
		return err
	}
	r.Progress.Tell(len(s.Open), len(s.Open))
	return r.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		s.Repair.Volumes = 0
		return nil
	})
}

// logErasures tells the log's readers of every erased turn again, since the log may have been lost too.
func (r *Repairer) logErasures(ctx context.Context) error {
	var changes []changelog.Change
	prefix := r.Keeper.Space.Key(store.TableErased)
	err := r.Keeper.Engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, _ []byte) error {
		change := changelog.Change{Kind: changelog.Erased}
		copy(change.Turn[:], key[len(prefix):])
		changes = append(changes, change)
		return nil
	})
	if err != nil || len(changes) == 0 {
		return err
	}
	return state.InPortions(ctx, r.Lease.Update, changes, filing.Portion, func(s *state.State, batch *store.Batch, changes []changelog.Change, _ bool) error {
		s.Logged++
		r.Log.Append(batch, s.Logged, changes)
		return nil
	})
}
