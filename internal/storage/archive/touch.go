package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Touch has turns summarised again, for what Options.Amend adds. It passes over ids that name no turn.
func (in *Instance) Touch(ctx context.Context, ids []otlp.TraceID) error {
	if _, err := in.catchUp(ctx); err != nil || len(ids) == 0 {
		return err
	}
	defer in.watchers.raise()
	return updateEach(ctx, in, ids, func(h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
		entries, err := in.entries(ctx, p.items...)
		if err != nil {
			return err
		}
		var changes []catalog.Change
		for i, e := range entries {
			if version(e, p.items[i], 0) == 0 {
				continue
			}
			records, _, err := in.liveRecords(ctx, h, e, in.contentCutoff(h), p.items[i])
			if err != nil {
				return err
			}
			var f filing
			if err := new(tally).file(ctx, e, p.items[i], records, &f); err != nil {
				return err
			}
			if ref, _ := e.ref(p.items[i]); len(f.summaries) == 1 && f.summaries[0].Ref() == ref {
				changes = append(changes, catalog.Change{Old: &ref, New: &f.summaries[0]})
			}
		}
		if err := in.amend(ctx, changes); err != nil {
			return err
		}
		in.announce(h, batch, changes)
		return in.applyToViews(ctx, changes, batch)
	})
}

func (in *Instance) amend(ctx context.Context, changes []catalog.Change) error {
	var fresh []*catalog.Entry
	for _, change := range changes {
		if change.New != nil {
			fresh = append(fresh, change.New)
		}
	}
	if in.options.Amend == nil || len(fresh) == 0 {
		return nil
	}
	return in.options.Amend(ctx, in.name, fresh)
}

// IsErased reports for each id whether a turn was erased under it.
func (in *Instance) IsErased(ctx context.Context, ids ...otlp.TraceID) ([]bool, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = in.erasedKey(id)
	}
	marks, err := in.engine.Get(ctx, keys...)
	erased := make([]bool, len(ids))
	for i, mark := range marks {
		erased[i] = mark != nil
	}
	return erased, err
}
