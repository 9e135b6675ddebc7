package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Erase removes turns at once, in order, and drops any of their records that arrive later. The next repack, which
// upkeep starts soon after, removes them from the files.
func (in *Instance) Erase(ctx context.Context, ids []otlp.TraceID) error {
	if _, err := in.catchUp(ctx); err != nil || len(ids) == 0 {
		return err
	}
	return in.erase(ctx, ids)
}

func (in *Instance) erase(ctx context.Context, ids []otlp.TraceID) error {
	return updateEach(ctx, in, ids, func(h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
		named := map[otlp.TraceID]bool{}
		for _, id := range p.items {
			batch.Put(in.erasedKey(id), nil)
			named[id] = true
		}
		h.Erasures++
		h.Purge = true
		return in.remove(ctx, h, batch, p, func(e *entry) (choice, error) {
			batch.Put(in.erasedKey(e.id), nil)
			for _, at := range e.locations {
				h.markErased(at.volume, in.nowMillis())
			}
			return func(id otlp.TraceID) bool { return named[id] }, nil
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

// choice picks which of an entry's turns go. The entry goes with the last of them. Nil leaves it alone.
type choice func(turn otlp.TraceID) bool

// remove takes the chosen turns out of every derived table, which leaves their records dead.
func (in *Instance) remove(ctx context.Context, h *head, batch *store.Batch, p *portion[otlp.TraceID], choose func(*entry) (choice, error)) error {
	entries, err := in.entries(ctx, p.items...)
	if err != nil {
		return err
	}
	var changes []catalog.Change
	seen := map[otlp.TraceID]bool{}
	for _, e := range entries {
		if e == nil || seen[e.id] {
			continue
		}
		seen[e.id] = true
		goes, err := choose(e)
		if err != nil {
			return err
		} else if goes == nil {
			continue
		}
		staying := e.without(goes, p.turns)
		p.unfinished = p.unfinished || staying.unfinished
		h.Removed += int64(max(1, len(e.filed)) - len(staying.stale) - len(staying.unchanged))
		if changes = in.refile(h, batch, e, staying, changes); len(e.filed) > 0 {
			batch.Put(in.entryKey(e.id), e.encode())
			continue
		}
		batch.Delete(in.entryKey(e.id))
		for _, at := range e.locations {
			h.Dead[at.volume]++
		}
		in.tallies.Remove(turnKey{in.space, e.id})
		in.streams.Remove(turnKey{in.space, e.id})
	}
	return in.applyToViews(ctx, changes, batch)
}

// without returns the entry's filing less the chosen turns, up to that many.
func (e *entry) without(goes choice, most int) (staying filing) {
	for i, ref := range e.filed {
		if goes(ref.ID) {
			if most--; most >= 0 {
				continue
			}
			staying.unfinished = true
		}
		if i < e.stale {
			staying.stale = append(staying.stale, ref)
		} else {
			staying.unchanged = append(staying.unchanged, ref)
		}
	}
	return staying
}
