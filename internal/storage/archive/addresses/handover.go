package addresses

import (
	"context"
	"encoding/binary"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// HandOver leaves the addresses that are not saved yet to the store's next process. They go in one value, under
// the generation's bare prefix: a key for each would cost more to write and to find than the spans did.
func (t Table) HandOver(ctx context.Context, generation uint32, all []content.Known) error {
	var list []byte
	for _, known := range all {
		source := encode(known)
		list = append(append(append(list, known.Address[:]...), byte(len(source))), source...)
		list = binary.AppendUvarint(binary.AppendUvarint(list, uint64(known.Bytes)), uint64(known.Within))
	}
	batch := store.Batch{Unsynced: true, Sheddable: true}
	batch.Put(t.prefix(generation), list)
	return ignoreLowDisk(t.Keeper.Engine.Write(ctx, &batch))
}

// TakeOver returns what was handed over. If nothing else of the generation is in the store, this process will
// have saved all of it, so the table that it returns has a filter.
func (t Table) TakeOver(ctx context.Context, generation uint32) (_ Table, handed []content.Known) {
	if !t.Keeper.Engine.Exclusive() {
		return t, nil
	}
	prefix, hasSaved := t.prefix(generation), false
	err := t.Keeper.Engine.Scan(ctx, store.Range{Prefix: prefix, Expect: 2}, func(key, value []byte) error {
		if hasSaved = len(key) > len(prefix); !hasSaved {
			handed = decodeHanded(value)
		}
		return store.StopIf(hasSaved)
	})
	if err == nil && !hasSaved {
		t.saved = new(savedSet)
	}
	return t, handed
}

// decodeHanded stops at damage.
func decodeHanded(list []byte) (all []content.Known) {
	for r := packed.NewReader(list); r.More(); {
		var known content.Known
		var ok bool
		copy(known.Address[:], r.Bytes(len(known.Address)))
		if known.Source, ok = decode(known.Address, r.Bytes(r.Count())); !ok {
			break
		}
		known.Bytes, known.Within = uint32(r.Uvarint()), uint32(r.Uvarint())
		all = append(all, known)
	}
	return all
}
