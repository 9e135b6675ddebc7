package archive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// packBytes is the size of a repacked pack before compression. A larger one compresses better, but a read
// that misses the cache decompresses all of it.
const packBytes = 256 << 10

// repacking copies the live records of sealed volumes into a new one, session by session.
type repacking struct {
	in      *Instance
	sources []volume
	target  volume
	// began is the head when the copy began.
	began *head
	// canWait says that the repack is for size alone. reads is the count of those that it has seen.
	canWait bool
	reads   uint64

	encoder  *content.Encoder
	outliner content.Outliner
	buffer   []byte
	index    words.Index
	out      bulkWriter
	moves    []move
}

// move is where a turn's records now are.
type move struct {
	id otlp.TraceID
	to []location
}

// repack needs the lease. A crash at any point leaves each turn in the old volumes or in the new one.
func (in *Instance) repack(ctx context.Context, sources []volume, effort content.Effort) error {
	r := &repacking{
		in: in, sources: sources, target: volume{ID: newVolumeID(in.nowMillis()), Effort: effort},
		encoder: content.NewEncoder(), outliner: content.Outliner{IsContent: dialect.IsContent}, out: bulkWriter{engine: in.engine},
	}
	err := in.updateLeased(ctx, func(h *head, _ *store.Batch) error {
		h.Garbage = append(h.Garbage, r.target.ID)
		r.began, r.target.StrippedBefore = h, in.contentCutoff(h)
		r.canWait = effort != content.Utmost && !slices.ContainsFunc(sources, in.plan(h, false).holdsUnwanted)
		return nil
	})
	for _, step := range []func(context.Context) error{r.copySessions, r.publish, r.moveTurns, r.retireSources, in.dropGarbage} {
		if err == nil {
			err = step(ctx)
		}
	}
	return err
}

func (r *repacking) inSources(at location) bool {
	return slices.ContainsFunc(r.sources, func(v volume) bool { return v.ID == at.volume })
}

// copySessions goes back in time. A session's last prompt is then written whole, and each earlier one
// is a single extent of it.
func (r *repacking) copySessions(ctx context.Context) error {
	sessions, err := r.sessions(ctx)
	if err != nil {
		return err
	}
	for _, turns := range sessions {
		r.encoder.StartGroup()
		for _, e := range slices.Backward(turns) {
			if err := r.copyTurn(ctx, e); err != nil {
				return err
			}
		}
		if err := r.finishPack(ctx, packBytes); err != nil {
			return err
		}
	}
	return r.finishPack(ctx, 1)
}

func (r *repacking) copyTurn(ctx context.Context, e *entry) error {
	// Packs outside the sources are read too, for a later copy there makes one here dead.
	records, _, err := r.in.liveRecords(ctx, r.began, e, r.target.StrippedBefore, e.id)
	if err != nil {
		return err
	}
	moved := move{id: e.id}
	for _, stored := range putInOrder(records, -1) {
		if !r.inSources(stored.at) {
			continue
		}
		loaded, err := stored.load(ctx, r.buffer)
		if isLost(err) {
			continue
		} else if err != nil {
			return err
		}
		if at := (location{r.target.ID, r.encoder.Number()}); len(moved.to) == 0 || moved.to[len(moved.to)-1] != at {
			moved.to = append(moved.to, at)
		}
		r.outliner.Reset()
		r.encoder.Add(stored.Head, loaded, r.outliner.Outline(loaded))
		r.buffer = loaded.Raw
		if err := r.finishPack(ctx, 2*packBytes); err != nil {
			return err
		}
	}
	r.moves, r.target.Locations = append(r.moves, moved), r.target.Locations+len(moved.to)
	return nil
}

// finishPack writes the pack being built, if it has at least that many bytes.
func (r *repacking) finishPack(ctx context.Context, atLeast int) error {
	if r.encoder.PackBytes() < atLeast {
		return ctx.Err()
	}
	plain := r.encoder.Finish()
	records, err := plain.Records()
	if err != nil {
		return err
	}
	stored := plain.Compress(r.target.Effort)
	r.target.count(section{records: records, storedBytes: len(stored)})
	indexPack(&r.index, plain.Number, records, plain.Text)
	if err := r.out.put(ctx, r.in.packKey(location{r.target.ID, plain.Number}), stored); err != nil {
		return err
	}
	return cmp.Or(r.in.renewLease(ctx), r.giveWay(ctx))
}

// giveWay pauses for several times as long as a pack takes, if the instance was read meanwhile.
func (r *repacking) giveWay(ctx context.Context) error {
	before := r.reads
	if r.reads = r.in.folder.begun.Load(); !r.canWait || r.reads == before {
		return nil
	}
	return sleep(ctx, 30*time.Millisecond)
}

// publish lists the new volume. It and the sources stay due until every turn has moved.
func (r *repacking) publish(ctx context.Context) error {
	if r.target.Packs > 0 {
		err := r.out.put(ctx, r.in.packKey(location{r.target.ID, r.target.Packs}), sealMark)
		if err = cmp.Or(err, r.out.flush(ctx), r.in.writeShards(ctx, &r.target, r.index.Shards())); err != nil {
			return err
		}
	}
	return r.in.updateLeased(ctx, func(h *head, batch *store.Batch) error {
		h.Garbage = slices.DeleteFunc(h.Garbage, func(id volumeID) bool { return id == r.target.ID })
		if r.target.Packs > 0 {
			r.in.putSealed(h, batch, r.target)
			h.markDue(r.target.ID, r.in.nowMillis())
			h.Dead[r.target.ID] = r.target.Locations
		}
		for _, source := range r.sources {
			h.markDue(source.ID, r.in.nowMillis())
		}
		return nil
	})
}

func (r *repacking) moveTurns(ctx context.Context) error {
	slices.SortFunc(r.moves, func(a, b move) int { return compareIDs(a.id, b.id) })
	return updateEach(ctx, r.in, r.moves, func(h *head, batch *store.Batch, p *portion[move]) error {
		moves := p.items
		if err := r.in.holdLease(h); err != nil {
			return err
		}
		ids := make([]otlp.TraceID, len(moves))
		for i, m := range moves {
			ids[i] = m.id
		}
		entries, err := r.in.entries(ctx, ids...)
		for i, e := range entries {
			if e == nil || !slices.ContainsFunc(e.locations, r.inSources) {
				continue // removed since it was copied
			}
			for _, at := range e.locations {
				if r.inSources(at) {
					h.Dead[at.volume]++
				}
			}
			h.Dead[r.target.ID] -= len(moves[i].to)
			e.locations = slices.DeleteFunc(e.locations, r.inSources)
			for _, at := range moves[i].to {
				e.add(at)
			}
			batch.Put(r.in.entryKey(e.id), e.encode())
		}
		return err
	})
}

func (r *repacking) retireSources(ctx context.Context) error {
	return r.in.updateLeased(ctx, func(h *head, batch *store.Batch) error {
		for _, source := range r.sources {
			r.in.deleteSealed(h, batch, source.ID)
			delete(h.Dead, source.ID)
			delete(h.Due, source.ID)
			h.Garbage = append(h.Garbage, source.ID)
		}
		if h.Dead[r.target.ID] == 0 {
			delete(h.Dead, r.target.ID)
		}
		// An erasure meanwhile may have been of a turn that was already copied.
		if h.Erasures == r.began.Erasures {
			delete(h.Due, r.target.ID)
		}
		return nil
	})
}

// dropGarbage needs the lease, as the list also holds the volume that a repack is building.
func (in *Instance) dropGarbage(ctx context.Context) error {
	h, err := in.head(ctx)
	if err != nil || len(h.Garbage) == 0 {
		return err
	}
	if err := in.updateLeased(ctx, func(*head, *store.Batch) error { return nil }); err != nil {
		return err
	}
	var prefixes [][]byte
	for _, id := range h.Garbage {
		prefixes = append(prefixes, in.space.Key(store.TablePacks, id.bytes()), in.space.Key(store.TableWords, id.bytes()))
	}
	if err := in.engine.Drop(ctx, prefixes...); err != nil {
		return err
	}
	return in.updateLeased(ctx, func(current *head, _ *store.Batch) error {
		current.Garbage = slices.DeleteFunc(current.Garbage, func(id volumeID) bool { return slices.Contains(h.Garbage, id) })
		return nil
	})
}
