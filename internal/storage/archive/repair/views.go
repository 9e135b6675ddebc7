package repair

import (
	"context"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Ready fails with state.ErrRebuilding unless a view has every turn.
func Ready(keeper *state.Keeper, s *state.State, name string) error {
	switch stored := s.Views[name]; {
	case stored == state.View{Version: keeper.Views[name]}:
		return nil
	case stored.Phase == state.Filling && s.Sweep != nil:
		return state.Rebuilding("the "+name, s.Sweep.Done, s.Sweep.Total)
	default:
		return state.Rebuilding("the "+name, 0, 1)
	}
}

// MarkStale has views rebuilt.
func MarkStale(ctx context.Context, keeper *state.Keeper, names ...string) error {
	return keeper.Update(ctx, func(s *state.State, _ *store.Batch) error {
		for _, name := range names {
			s.Views[name] = state.View{Version: max(s.Views[name].Version, keeper.Views[name]), Phase: state.Stale}
		}
		return nil
	})
}

// rebuildViews drops the stale views, and then fills them by summarising every turn again.
func (r *Repairer) rebuildViews(ctx context.Context) error {
	s, err := r.Keeper.Get(ctx)
	if err != nil || !Needed(r.Keeper, s) {
		return err
	}
	var stale []string
	var tables []store.Table
	for _, view := range r.Views {
		stored, version := s.Views[view.Name], r.Keeper.Views[view.Name]
		if stored.Version < version || stored == (state.View{Version: version, Phase: state.Stale}) {
			stale, tables = append(stale, view.Name), append(tables, view.Tables...)
		}
	}
	if stale != nil {
		r.Logger.Warn("Views are being rebuilt from the stored spans", zap.Strings("views", stale))
		if err := r.empty(ctx, stale, tables); err != nil {
			return err
		}
	}
	return r.sweep(ctx)
}

func (r *Repairer) empty(ctx context.Context, names []string, tables []store.Table) error {
	if err := MarkStale(ctx, r.Keeper, names...); err != nil {
		return err
	}
	if err := r.drop(ctx, tables); err != nil {
		return err
	}
	return r.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		for _, name := range names {
			s.Views[name] = state.View{Version: r.Keeper.Views[name], Phase: state.Filling}
		}
		// What was erased while a view was stale has only now left it.
		s.WantPurge(r.Keeper.Now())
		s.Sweep = &state.Sweep{}
		return nil
	})
}

// sweep takes each turn with the first volume that it is in. Those that change meanwhile are filed by the fold.
func (r *Repairer) sweep(ctx context.Context) error {
	s, err := r.Fold.CatchUp(ctx)
	if err != nil {
		return err
	}
	volumes, err := r.Keeper.Volumes(ctx, s)
	volumes = volumes.Live()
	defer r.widenFor(volumes)()
	for i := 0; err == nil && i < len(volumes); i++ {
		if s.Sweep == nil || volumes[i].ID >= s.Sweep.Next {
			r.Progress.Tell(i, len(volumes))
			err = r.sweepVolume(ctx, volumes[i], state.Sweep{Next: volumes[i].ID + 1, Done: i + 1, Total: len(volumes)})
		}
	}
	if err != nil {
		return err
	}
	r.Progress.Tell(len(volumes), len(volumes))
	defer r.Written.Raise()
	return r.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		for name, version := range r.Keeper.Views {
			if s.Views[name] == (state.View{Version: version, Phase: state.Filling}) {
				s.Views[name] = state.View{Version: version}
			}
		}
		s.Sweep = nil
		return nil
	})
}

func (r *Repairer) sweepVolume(ctx context.Context, v state.Volume, then state.Sweep) error {
	ids, err := r.Directory.AllTurnsIn(ctx, v, func() {})
	if err == nil {
		err = r.Refresh(ctx, ids, func(l *directory.Listing) bool { return l.Locations[0].Volume == v.ID })
	}
	if err != nil {
		return err
	}
	return r.Lease.Update(ctx, func(s *state.State, _ *store.Batch) error {
		s.Sweep = &then
		return nil
	})
}
