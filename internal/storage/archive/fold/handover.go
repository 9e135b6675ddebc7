package fold

import (
	"context"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// handedPack is what a stop left to fold of a pack.
type handedPack struct {
	Volume  content.VolumeID
	Number  uint32
	Counts  state.Counts
	Records []packs.Placed
}

// handoverLayout changes with the facts' type and with what they mean.
var handoverLayout = xxh3.HashStringSeed(packed.Layout(reflect.TypeFor[handedPack]()), turn.SummaryVersion)

// handoverKey is among the running facts, which a repair drops.
func (f *Fold) handoverKey() []byte { return f.Shelf.Space.Key(store.TableRunning, []byte("held")) }

// Stop files the turns that have ended, and hands the records of the others to the store's next process, which
// would otherwise file them again. Where other processes run, it files them all.
func (f *Fold) Stop(ctx context.Context) (handedOver bool, err error) {
	if !f.Shelf.Engine.Exclusive() {
		return false, f.Own(ctx)
	}
	if err := f.own(ctx, stopping, 0); err != nil {
		return false, err
	}
	s, err := f.Filer.Keeper.Get(ctx)
	if err != nil {
		return false, err
	}
	f.forget(s)
	var handed []handedPack
	f.mu.Lock()
	for id, p := range f.offered {
		records := make([]packs.Placed, len(p.records))
		for i := range records {
			records[i] = p.records[i].Placed
		}
		handed = append(handed, handedPack{id.volume, id.number, p.counts, records})
	}
	waiting := f.waiting
	f.mu.Unlock()
	if handed == nil {
		return false, nil
	}
	const recordBytes = 256
	w := packed.ValueWriter{Bytes: make([]byte, 0, waiting*recordBytes)}
	w.Write(&handoverLayout)
	w.Write(&handed)
	batch := store.Batch{Unsynced: true, Sheddable: true, Handover: true}
	batch.Put(f.handoverKey(), content.Compress(w.Bytes))
	return true, f.Shelf.Engine.Write(ctx, &batch)
}

// takeOver holds what the last stop handed over. A pack that it leaves out is read back, as after a kill.
func (f *Fold) takeOver(ctx context.Context, expiredBefore int64) error {
	f.takingOver.Lock()
	defer f.takingOver.Unlock()
	if f.tookOver {
		return nil
	}
	value, err := store.GetOne(ctx, f.Shelf.Engine, f.handoverKey())
	if value != nil { // it names sessions and users, who may be erased next
		batch := store.Batch{Unsynced: true}
		batch.Delete(f.handoverKey())
		err = f.Shelf.Engine.Write(ctx, &batch)
	}
	if err != nil && !packs.IsLost(err) {
		return err
	}
	f.tookOver = true
	handed := slices.DeleteFunc(decodeHandover(value), func(h handedPack) bool { return h.Counts.First < expiredBefore })
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range handed {
		p := &pack{counts: h.Counts, records: make([]packs.Record, len(h.Records))}
		for i, placed := range h.Records {
			p.records[i] = f.Shelf.RecordOf(placed)
		}
		f.offer(packID{h.Volume, h.Number}, p)
		f.setHeld(f.held + len(p.records))
	}
	return nil
}

func decodeHandover(value []byte) (handed []handedPack) {
	plain, err := content.Decompress(value)
	r := packed.ValueReader{Reader: packed.NewReader(plain)}
	if err != nil || r.Uvarint() != handoverLayout {
		return nil
	}
	if r.Read(&handed); r.Failed() || r.More() {
		return nil
	}
	return handed
}
