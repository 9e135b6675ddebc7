package addresses

import (
	"context"
	"encoding/binary"
	"hash/crc32"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const usualHandedBytes = 30

// HandOver leaves the addresses that are not saved yet to the store's next process. They go in one value, under
// the generation's bare prefix: a key for each would cost more to write and to find than the spans did.
func (t Table) HandOver(ctx context.Context, generation uint32, all []content.Known) error {
	list := make([]byte, 0, len(all)*(usualHandedBytes+8))
	for _, known := range all {
		list = appendSource(append(list, known.Address[:]...), known.Source)
		list = binary.AppendUvarint(binary.AppendUvarint(list, uint64(known.Bytes)), uint64(known.Within))
	}
	batch := store.Batch{Unsynced: true, Sheddable: true}
	batch.Put(t.prefix(generation), binary.BigEndian.AppendUint32(list, crc32.ChecksumIEEE(list)))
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

// decodeHanded returns none if the list is damaged.
func decodeHanded(list []byte) []content.Known {
	end := len(list) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(list[end:]) != crc32.ChecksumIEEE(list[:end]) {
		return nil
	}
	all := make([]content.Known, 0, end/usualHandedBytes)
	for r := packed.NewReader(list[:end]); r.More(); {
		var known content.Known
		copy(known.Address[:], r.Bytes(len(known.Address)))
		known.Source, known.Bytes, known.Within = readSource(&r), uint32(r.Uvarint()), uint32(r.Uvarint())
		all = append(all, known)
	}
	return all
}
