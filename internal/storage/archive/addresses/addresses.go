// Package addresses keeps in the store where text is, by its content address. The table only saves space: a
// body that it fails to find is stored again, and no read needs it.
package addresses

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Table is one instance's. Its keys are kept apart by generation, where 0 stands for the repacked volumes.
type Table struct {
	Keeper *state.Keeper
	saved  *savedSet
}

const (
	sources = 's'
	// lists hold the addresses that each repacked volume gave, so that they can go with it.
	lists = 'l'
)

func (t Table) prefix(generation uint32) []byte {
	return binary.BigEndian.AppendUint32(t.Keeper.Space.Key(store.TableAddresses, []byte{sources}), generation)
}

func (t Table) listKey(volume content.VolumeID) []byte {
	return t.Keeper.Space.Key(store.TableAddresses, []byte{lists}, volume.Bytes())
}

func (t Table) keys(generation uint32, addresses []content.Address) [][]byte {
	prefix, keys := t.prefix(generation), make([][]byte, len(addresses))
	for i := range addresses {
		keys[i] = slices.Concat(prefix, addresses[i][:])
	}
	return keys
}

// check guards a source, as a wrong one would give a span another's text.
func check(address content.Address, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(address[:]), crc32.IEEETable, value)
}

func appendSource(value []byte, source content.Source) []byte {
	offset := uint64(source.Offset) << 1
	if source.Tip {
		offset |= 1
	}
	value = binary.BigEndian.AppendUint64(value, uint64(source.Body.Volume))
	for _, number := range [...]uint64{uint64(source.Body.Block), uint64(source.Body.Body), offset} {
		value = binary.AppendUvarint(value, number)
	}
	return value
}

func readSource(r *packed.Reader) content.Source {
	body := content.BodyID{Volume: content.VolumeID(r.Uint64()), Block: uint32(r.Count()), Body: uint32(r.Count())}
	offset := r.Uvarint()
	return content.Source{Body: body, Offset: uint32(offset >> 1), Tip: offset&1 == 1}
}

func encode(known content.Known) []byte {
	value := appendSource(make([]byte, 0, 24), known.Source)
	return binary.BigEndian.AppendUint32(value, check(known.Address, value))
}

func decode(address content.Address, value []byte) (source content.Source, ok bool) {
	end := len(value) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(value[end:]) != check(address, value[:end]) {
		return source, false
	}
	return readSource(new(packed.NewReader(value))), true
}

// LookUp returns the sources that a raw volume of that generation may copy from.
func (t Table) LookUp(ctx context.Context, generation uint32, addresses []content.Address) (found []content.Known, err error) {
	s, err := t.Keeper.Get(ctx)
	if err != nil || s.Generation != generation || s.Repair.Wanted {
		return nil, err
	}
	sealed, err := t.Keeper.Sealed(ctx, s)
	raw := t.saved.among(addresses)
	keys := t.keys(generation, raw)
	if slices.ContainsFunc(sealed, func(v state.Volume) bool { return !v.IsRaw() }) {
		keys = append(keys, t.keys(0, addresses)...)
	}
	var values [][]byte
	if err == nil && len(keys) > 0 {
		values, err = t.Keeper.Engine.Get(ctx, keys...)
	}
	if packs.IsLost(err) {
		return nil, nil
	}
	for i, value := range values {
		address := content.Address(keys[i][len(keys[i])-len(content.Address{}):])
		source, ok := decode(address, value)
		if ok && i >= len(raw) {
			v := sealed.Find(source.Body.Volume)
			ok = v != nil && !v.IsRetired()
		}
		if ok {
			found = append(found, content.Known{Address: address, Source: source})
		}
	}
	return found, err
}

// Save writes addresses whose text is stored.
func (t Table) Save(ctx context.Context, generation uint32, all []content.Known) error {
	prefix := t.prefix(generation)
	t.saved.add(all)
	for some := range slices.Chunk(all, store.BatchEntries/2) {
		batch := store.Batch{Unsynced: true, Sheddable: true}
		for _, known := range some {
			batch.Put(slices.Concat(prefix, known.Address[:]), encode(known))
		}
		if generation != 0 && t.Keeper.Engine.Exclusive() {
			batch.Delete(prefix) // what was handed over is the first to be saved
		}
		if err := t.Keeper.Engine.Write(ctx, &batch); err != nil {
			return ignoreLowDisk(err)
		}
	}
	return nil
}

// ignoreLowDisk lets a nearly full disk go without addresses, which only save space.
func ignoreLowDisk(err error) error {
	if errors.Is(err, store.ErrLowDisk) {
		return nil
	}
	return err
}

// SaveRepacked writes the addresses of a repacked volume.
func (t Table) SaveRepacked(ctx context.Context, volume content.VolumeID, all []content.Known) error {
	var list []byte
	for _, known := range all {
		list = append(list, known.Address[:]...)
	}
	var batch store.Batch
	batch.Put(t.listKey(volume), list)
	if err := t.Keeper.Engine.Write(ctx, &batch); err != nil {
		return err
	}
	return t.Save(ctx, 0, all)
}

// Forget deletes the addresses that lead to a repacked volume, and returns the prefixes that are left to drop.
// Those of a raw volume go with its whole generation.
func (t Table) Forget(ctx context.Context, v state.Volume) (prefix []byte, err error) {
	if v.IsRaw() {
		return t.prefix(v.Generation), nil
	}
	list, err := store.GetOne(ctx, t.Keeper.Engine, t.listKey(v.ID))
	const size = len(content.Address{})
	for some := range slices.Chunk(list, size*store.BatchEntries/2) {
		addresses := make([]content.Address, len(some)/size)
		for i := range addresses {
			addresses[i] = content.Address(some[i*size:])
		}
		keys := t.keys(0, addresses)
		values, err := t.Keeper.Engine.Get(ctx, keys...)
		var batch store.Batch
		for i, value := range values {
			if source, ok := decode(addresses[i], value); ok && source.Body.Volume == v.ID {
				batch.Delete(keys[i])
			}
		}
		if err == nil {
			err = t.Keeper.Engine.Write(ctx, &batch)
		}
		if err != nil && !packs.IsLost(err) {
			return nil, err
		}
	}
	if packs.IsLost(err) {
		err = nil
	}
	return t.listKey(v.ID), err
}
