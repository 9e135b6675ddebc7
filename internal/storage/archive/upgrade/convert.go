package upgrade

import (
	"cmp"
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// eachPack visits a volume's packs, lost ones as nil.
func eachPack(ctx context.Context, shelf *packs.Shelf, v volume, visit func(number uint32, pack *oldPack) error) error {
	end, _, err := shelf.End(ctx, v.ID)
	var old oldVolume
	for number := uint32(0); err == nil && number < max(end, v.Packs); number++ {
		var stored []byte
		if stored, err = store.GetOne(ctx, shelf.Engine, shelf.Key(v.ID, number)); err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
		pack, damage := old.next(stored)
		if damage != nil {
			pack = nil
		}
		err = visit(number, pack)
	}
	return err
}

// liveness returns whether a record of a volume is live. Only format 1's directory knew which turns had expired.
// If it has lost some, all are kept: retention removes them again, and erased ones have their marks.
func liveness(ctx context.Context, shelf *packs.Shelf, h *head, v volume, alive func() error) (func(pack uint32, header *content.Header, r *otlp.Record) bool, error) {
	all := func(uint32, *content.Header, *otlp.Record) bool { return true }
	if h.Dead[v.ID] == 0 || h.Reindex {
		return all, nil
	}
	entries, named := map[otlp.TraceID]*oldEntry{}, 0
	err := eachPack(ctx, shelf, v, func(number uint32, pack *oldPack) error {
		var ids []otlp.TraceID
		var keys [][]byte
		for pack != nil && pack.shapes.More() {
			pack.read()
			if id := pack.header.Turn; entries[id] == nil {
				entries[id], ids, keys = &oldEntry{}, append(ids, id), append(keys, shelf.Space.Key(store.TableListings, id[:]))
			}
		}
		if err := alive(); err != nil || keys == nil {
			return err
		}
		values, err := shelf.Engine.Get(ctx, keys...)
		for i, value := range values {
			if value != nil {
				entries[ids[i]] = decodeEntry(value)
			}
			for at := range entries[ids[i]].packs {
				if at.Volume == v.ID {
					named++
				}
			}
		}
		return err
	})
	if errors.Is(err, store.ErrDamaged) || err == nil && named < v.Locations-h.Dead[v.ID] {
		return all, nil
	}
	return func(pack uint32, header *content.Header, r *otlp.Record) bool {
		e := entries[header.Turn]
		expired := header.Arrived < e.expiredArrived && r.End < e.expiredEnded
		return pack >= v.Packs || e.ofStream || e.packs[content.Location{Volume: v.ID, Pack: pack}] && !expired
	}, err
}

// convert writes the live records of a volume as a volume of format 2 that copies from no other.
func convert(ctx context.Context, shelf *packs.Shelf, h *head, v volume, id content.VolumeID, alive func() error) error {
	const smallPack = 128 << 10
	isLive, err := liveness(ctx, shelf, h, v, alive)
	if err != nil {
		return err
	}
	grain, making := content.Coarse, content.Making{Effort: content.Thorough}
	if v.Effort == content.Quick {
		grain, making = content.Fine, content.Making{}
	}
	outliner := content.Outliner{IsSearchable: dialect.IsSearchable, Secret: content.NewSecret()}
	encoder := content.NewEncoder(id, 0, grain, outliner.Secret, content.NewAddresses(content.RecentAddresses))
	out := store.Loader{To: shelf.Engine}
	finishPack := func(atLeast int) error {
		if encoder.PackBytes() < atLeast {
			return nil
		}
		key := shelf.Key(id, encoder.Next().Pack)
		return out.Add(ctx, key, encoder.Finish().Compress(making))
	}
	err = eachPack(ctx, shelf, v, func(number uint32, pack *oldPack) error {
		if v.Effort != content.Quick {
			encoder.StartGroup()
		}
		for pack != nil && pack.shapes.More() {
			if r, _ := pack.read(); r != nil && isLive(number, &pack.header, r) {
				outliner.Reset()
				encoder.Add(pack.header, r, outliner.Outline(r))
			}
		}
		return cmp.Or(finishPack(smallPack), alive())
	})
	if err = cmp.Or(err, finishPack(1)); err != nil || encoder.Next().Pack == 0 {
		return err
	}
	return cmp.Or(out.Add(ctx, shelf.Key(id, encoder.Next().Pack), packs.SealMark), out.Flush(ctx))
}
