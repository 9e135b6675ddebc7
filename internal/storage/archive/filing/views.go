package filing

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// View is data derived from the summaries of turns. It changes in the same write as they do.
type View struct {
	Name string
	// Version must be raised when what it stores changes. It is then rebuilt while the server runs.
	Version int
	// Tables hold all its keys.
	Tables []store.Table
	// In returns the view of one instance.
	In func(store.Space) Applier
}

// Applier keeps a view.
type Applier interface {
	// Apply adds to the batch the writes that make the changes. It may run again for a batch that was not
	// written, and must accept an old ref that it never saw. If it fails for any cause but the store's being
	// unavailable, the view is rebuilt.
	Apply(ctx context.Context, changes []catalog.Change, batch *store.Batch) error
}

// applyToViews lets a broken view fail alone. One that misses the changes, for any cause, is stale.
func (w *write) applyToViews(changes []catalog.Change) error {
	if len(changes) == 0 {
		return nil
	}
	applied := map[string]bool{}
	for _, view := range w.Views {
		if stored := w.s.Views[view.Name]; stored.Version != w.Keeper.Views[view.Name] || stored.Phase == state.Stale {
			continue
		}
		before := len(w.batch.Changes)
		err := guard(func() error { return view.In(w.Keeper.Space).Apply(w.ctx, changes, w.batch) })
		if errors.Is(err, store.ErrUnavailable) || w.ctx.Err() != nil {
			return errors.Join(err, w.ctx.Err())
		}
		if applied[view.Name] = err == nil; err != nil {
			if latest, getErr := w.Keeper.Get(w.ctx); getErr == nil && latest.Version >= w.s.Version && !w.Keeper.Engine.Exclusive() {
				return err // another process wrote between the view's reads, and the update starts over
			}
			w.batch.Changes = w.batch.Changes[:before]
			w.Logger.Warn("A view is broken, and will be rebuilt", zap.String("view", view.Name), zap.Error(err))
		}
	}
	for name, stored := range w.s.Views {
		if !applied[name] {
			w.s.Views[name] = state.View{Version: stored.Version, Phase: state.Stale}
		}
	}
	return nil
}
