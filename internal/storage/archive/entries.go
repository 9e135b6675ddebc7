package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Entries returns what the catalog has of each turn, or nil if there is no such turn. It reads no pack.
func (in *Instance) Entries(ctx context.Context, ids ...otlp.TraceID) ([]*catalog.Entry, error) {
	cat, err := in.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	listings, err := in.directory.Get(ctx, ids...)
	if err != nil {
		return nil, in.keeper.WantRepair(ctx, err)
	}
	refs := make([]catalog.Ref, len(ids))
	for i, l := range listings {
		if l != nil && l.Filed {
			refs[i] = l.Ref()
		}
	}
	return cat.Entries(ctx, refs...)
}
