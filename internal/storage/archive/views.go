package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// The names of the views.
const (
	CatalogView = "catalog"
	ColumnsView = "column store"
)

// viewsOf lists every view. A new one is a row here.
func viewsOf(engine store.Engine, cache columns.Cache, more []View) []View {
	views := []View{
		{Name: CatalogView, Version: catalog.Version, Tables: catalog.Tables, In: func(space store.Space) filing.Applier { return catalog.New(engine, space) }},
		{Name: ColumnsView, Version: columns.Version, Tables: []store.Table{store.TableColumns}, In: func(space store.Space) filing.Applier { return columns.New(engine, space, cache) }},
	}
	replaced := func(view View) bool {
		return slices.ContainsFunc(more, func(v View) bool { return v.Name == view.Name })
	}
	return append(slices.DeleteFunc(views, replaced), more...)
}

// rebuildWait is how long a read waits for a rebuild before it says that there is one.
const rebuildWait = 2 * time.Second

// current returns the state once everything acknowledged so far is filed in these views, or fails with ErrRebuilding.
func (in *Instance) current(ctx context.Context, views ...string) (s *state.State, err error) {
	for began := time.Now(); ; {
		s, err = in.fold.CatchUp(ctx)
		for i := 0; err == nil && i < len(views); i++ {
			err = repair.Ready(in.keeper, s, views[i])
		}
		if !isBusy(err) || in.archive.options.Manual || time.Since(began) > rebuildWait {
			return s, err
		}
		in.rewriteSoon()
		if err := wait.For(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (in *Instance) catalog() *catalog.Catalog {
	c := catalog.New(in.keeper.Engine, in.keeper.Space)
	c.OnDamage = in.rebuilder(CatalogView)
	return c
}

// Catalog returns the instance's summaries, with everything acknowledged so far in them.
func (in *Instance) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	_, err := in.current(ctx, CatalogView)
	return in.catalog(), err
}

// Columns returns the instance's columns and the catalog that they refer to, with everything acknowledged so far in both.
func (in *Instance) Columns(ctx context.Context) (*columns.Columns, *catalog.Catalog, error) {
	c := columns.New(in.keeper.Engine, in.keeper.Space, in.archive.columns)
	c.OnDamage = in.rebuilder(ColumnsView)
	_, err := in.current(ctx, ColumnsView, CatalogView)
	return c, in.catalog(), err
}

// purgeColumns takes the rows of erased turns out of the blocks that an erasure left them in, and merges the small blocks.
func (in *Instance) purgeColumns(ctx context.Context) error {
	c := columns.New(in.keeper.Engine, in.keeper.Space, in.archive.columns)
	steps, err := c.TidySteps(ctx)
	for ; steps > 0 && err == nil; steps-- {
		err = in.keeper.Update(ctx, func(s *state.State, batch *store.Batch) error {
			if repair.Ready(in.keeper, s, ColumnsView) != nil {
				return nil // a rebuild drops them all
			}
			return c.Tidy(ctx, batch)
		})
	}
	if errors.Is(err, store.ErrDamaged) {
		return repair.MarkStale(ctx, in.keeper, ColumnsView)
	}
	return err
}

// rebuilder has a view that a read finds damaged made again, and tells the reader so.
func (in *Instance) rebuilder(view string) catalog.OnDamage {
	return func(ctx context.Context) error {
		s, err := in.keeper.Get(ctx)
		if err == nil && repair.Ready(in.keeper, s, view) == nil {
			err = repair.MarkStale(ctx, in.keeper, view)
		}
		return cmp.Or(err, state.Rebuilding("the "+view, 0, 1))
	}
}
