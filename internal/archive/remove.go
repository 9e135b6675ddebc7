package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/store"
)

// Erase removes turns at once, and drops any of their records that arrive later. The next repack, which
// upkeep starts soon after, removes them from the files.
func (in *Instance) Erase(ctx context.Context, ids []otlp.TraceID) error {
	if _, err := in.catchUp(ctx); err != nil || len(ids) == 0 {
		return err
	}
	return updateEach(ctx, in, ids, func(h *head, batch *store.Batch, ids []otlp.TraceID, _ bool) error {
		for _, id := range ids {
			batch.Put(in.erasedKey(id), nil)
		}
		h.Erasures++
		h.Purge = true
		return in.remove(ctx, h, batch, ids, func(e *entry) bool {
			batch.Put(in.erasedKey(e.id), nil)
			for _, ref := range e.filed {
				batch.Put(in.erasedKey(ref.ID), nil)
			}
			for _, at := range e.locations {
				h.markErased(at.volume, in.nowMillis())
			}
			return true
		})
	})
}

func (in *Instance) erasedKey(id otlp.TraceID) []byte { return in.space.Key(store.TableErased, id[:]) }

func (in *Instance) erasedAmong(ctx context.Context, h *head, ids []otlp.TraceID) (map[otlp.TraceID]bool, error) {
	erased := map[otlp.TraceID]bool{}
	if h.Erasures == 0 {
		return erased, nil
	}
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = in.erasedKey(id)
	}
	marks, err := in.engine.Get(ctx, keys...)
	for i, mark := range marks {
		if mark != nil {
			erased[ids[i]] = true
		}
	}
	return erased, err
}

// remove takes the chosen turns out of every derived table, which leaves their records dead.
func (in *Instance) remove(ctx context.Context, h *head, batch *store.Batch, ids []otlp.TraceID, chosen func(*entry) bool) error {
	entries, err := in.entries(ctx, ids...)
	if err != nil {
		return err
	}
	var changes []catalog.Change
	removed := map[otlp.TraceID]bool{}
	for _, e := range entries {
		if e == nil || removed[e.id] || !chosen(e) {
			continue
		}
		removed[e.id] = true
		changes = in.refile(h, batch, e, filing{}, changes)
		batch.Delete(in.entryKey(e.id))
		for _, at := range e.locations {
			h.Dead[at.volume]++
		}
		h.Removed++
		in.tallies.Remove(turnKey{in.space, e.id})
		in.streams.Remove(turnKey{in.space, e.id})
	}
	return in.catalog.Apply(ctx, changes, batch)
}
