package archive

import (
	"context"
	"slices"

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
	holders, err := in.holdersOf(ctx, ids)
	if err != nil {
		return err
	}
	return updateEach(ctx, in, holders, func(h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
		for _, id := range p.items {
			batch.Put(in.erasedKey(id), nil)
		}
		h.Erasures++
		h.Purge = true
		return in.remove(ctx, h, batch, p, func(e *entry, going []catalog.Ref) bool {
			for _, ref := range going {
				batch.Put(in.erasedKey(ref.ID), nil)
			}
			for _, at := range e.locations {
				h.markErased(at.volume, in.nowMillis())
			}
			return true
		})
	})
}

// holdersOf puts a stream in the place of its turns.
func (in *Instance) holdersOf(ctx context.Context, ids []otlp.TraceID) ([]otlp.TraceID, error) {
	entries, err := in.entries(ctx, ids...)
	holders := slices.Clone(ids)
	for i, e := range entries {
		if e != nil {
			holders[i] = e.id
		}
	}
	slices.SortFunc(holders, compareIDs)
	return slices.Compact(holders), err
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

// remove takes the chosen turns out of every derived table, which leaves their records dead. A long
// stream goes over several writes, and chosen is told which of its turns go in this one.
func (in *Instance) remove(ctx context.Context, h *head, batch *store.Batch, p *portion[otlp.TraceID], chosen func(e *entry, going []catalog.Ref) bool) error {
	entries, err := in.entries(ctx, p.items...)
	if err != nil {
		return err
	}
	var changes []catalog.Change
	removed := map[otlp.TraceID]bool{}
	for _, e := range entries {
		if e == nil || removed[e.id] {
			continue
		}
		staying := max(0, len(e.filed)-p.turns)
		if !chosen(e, e.filed[staying:]) {
			continue
		}
		removed[e.id] = true
		stale := min(e.stale, staying)
		changes = in.refile(h, batch, e, filing{stale: e.filed[:stale], unchanged: e.filed[stale:staying]}, changes)
		in.tallies.Remove(turnKey{in.space, e.id})
		in.streams.Remove(turnKey{in.space, e.id})
		if staying > 0 {
			p.unfinished = true
			batch.Put(in.entryKey(e.id), e.encode())
			continue
		}
		batch.Delete(in.entryKey(e.id))
		for _, at := range e.locations {
			h.Dead[at.volume]++
		}
		h.Removed++
	}
	return in.catalog.Apply(ctx, changes, batch)
}
