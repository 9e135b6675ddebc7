package archive

import (
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// derivedTables can all be rebuilt from the packs.
var derivedTables = []store.Table{
	store.TableLocations, store.TableWords, store.TableWaiting, store.TableChanges,
	store.TableTimeline, store.TableSessions, store.TableSessionTurns, store.TableRecent, store.TableUsers,
	store.TableAgents, store.TableColumns,
}

// Reindex rebuilds everything derived from the stored records. No other process may be running. If it is
// cut short, the next one to open the store finishes it.
func (a *Archive) Reindex(ctx context.Context, progress Progress) error {
	return a.eachInstance(ctx, func(in *Instance) error {
		in.upkeep.Lock()
		defer in.upkeep.Unlock()
		// Only the derived tables know which turns have expired, so those must leave the packs first.
		if err := in.dropDead(ctx); err != nil {
			return err
		}
		err := in.update(ctx, func(h *head, _ *store.Batch) error {
			h.Reindex = true
			return nil
		})
		if err != nil {
			return err
		}
		return in.refold(ctx, progress)
	})
}

func (in *Instance) dropDead(ctx context.Context) error {
	h, err := in.head(ctx)
	if err != nil || len(h.Dead) == 0 || h.Reindex {
		return err
	}
	if err := in.sealAll(ctx, h.Open); err != nil {
		return err
	}
	h, volumes, err := in.currentVolumes(ctx)
	if err != nil {
		return err
	}
	return in.withLease(ctx, func() error {
		for _, v := range volumes {
			if h.Dead[v.ID] > 0 {
				if err := in.repack(ctx, []volume{v}, content.Thorough); err != nil && !errors.Is(err, errTurnsMissing) {
					return err
				}
			}
		}
		return nil
	})
}

func (in *Instance) refold(ctx context.Context, progress Progress) error {
	in.folder.folding.Lock()
	defer in.folder.folding.Unlock()
	h, err := in.fold(ctx, func(volume) bool { return false })
	if err != nil {
		return err
	}
	for i, v := range h.Open {
		progress.tell(int64(i), int64(len(h.Open)))
		if _, err := in.fold(ctx, func(open volume) bool { return open.ID == v.ID }); err != nil {
			return err
		}
		progress.tell(int64(i+1), int64(len(h.Open)))
	}
	return nil
}

// restartIndex drops the derived tables and opens every volume again, so that the fold starts over.
func (in *Instance) restartIndex(ctx context.Context) error {
	prefixes := make([][]byte, len(derivedTables))
	for i, table := range derivedTables {
		prefixes[i] = in.space.Key(table)
	}
	if err := in.engine.Drop(ctx, prefixes...); err != nil {
		return err
	}
	return in.update(ctx, func(h *head, batch *store.Batch) error {
		volumes, err := in.volumes(ctx, h)
		for i, v := range volumes {
			in.deleteSealed(h, batch, v.ID)
			volumes[i] = volume{ID: v.ID, Effort: v.Effort, StrippedBefore: v.StrippedBefore}
		}
		h.Open, h.Turns, h.Dead, h.Reindex = volumes, 0, nil, false
		return err
	})
}
