package packs

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// SealMark stands in place of the pack after a volume's last.
var SealMark = []byte{}

// End returns the number after a volume's last pack, and whether its seal is there.
func (s *Shelf) End(ctx context.Context, volume content.VolumeID) (end uint32, sealed bool, err error) {
	prefix := s.Prefix(volume)
	err = s.Engine.Scan(ctx, store.Range{Prefix: prefix, Reverse: true, Expect: 1}, func(key, value []byte) error {
		if end, sealed = binary.BigEndian.Uint32(key[len(prefix):]), len(value) == 0; !sealed {
			end++
		}
		return store.Stop
	})
	return end, sealed, err
}

// Seal ends a volume, whoever is writing it, by taking the place of its next pack. It returns that place.
func (s *Shelf) Seal(ctx context.Context, v state.Volume) (uint32, error) {
	for {
		end, sealed, err := s.End(ctx, v.ID)
		if err != nil || sealed && end >= v.Packs {
			return end, err
		}
		end = max(end, v.Packs)
		var batch store.Batch
		batch.Swap(s.Key(v.ID, end), nil, SealMark)
		if err := s.Engine.Write(ctx, &batch); !errors.Is(err, store.ErrConflict) {
			return end, err
		}
	}
}

// Survey lists the volumes whose packs are in the store, as their packs describe them.
func (s *Shelf) Survey(ctx context.Context) (volumes state.Volumes, err error) {
	all := store.Range{Prefix: s.Space.Key(store.TablePacks), Expect: 1}
	for found := true; found && err == nil; {
		// One that cannot say is taken for raw, which is always safe.
		v := state.Volume{Generation: 1}
		found = false
		err = s.Engine.Scan(ctx, all, func(key, value []byte) error {
			found, v.ID = true, content.VolumeID(binary.BigEndian.Uint64(key[len(all.Prefix):]))
			if pack, err := content.OpenPack(v.ID, 0, value); err == nil && !pack.Borrows {
				v.Generation, v.Effort = 0, pack.Effort
			}
			return store.Stop
		})
		if found && err == nil {
			v.Written, _, err = s.End(ctx, v.ID)
			volumes, all.From = append(volumes, v), s.Prefix(v.ID+1)
		}
	}
	return volumes, err
}

// Block is one block, decoded but for its pages.
type Block struct {
	At      content.Location
	Pack    *content.Pack
	Recipes *content.Recipes
	Records *content.Records
}

// Decode reads a block, or fails with ErrDamaged.
func Decode(pack *content.Pack, at content.Location) (b Block, err error) {
	b.At, b.Pack = at, pack
	if b.Recipes, err = pack.Recipes(at); err == nil {
		b.Records, err = pack.Records(at, b.Recipes)
	}
	return b, err
}

// EachBlock visits a volume's blocks past the cache, and reports whether it had to leave out a lost one.
func (s *Shelf) EachBlock(ctx context.Context, v state.Volume, visit func(Block) error) (damaged bool, err error) {
	for number := range v.Packs {
		pack, err := s.Fetch(ctx, v.ID, number)
		if IsLost(err) {
			damaged = true
			continue
		} else if err != nil {
			return false, err
		}
		for _, at := range pack.Locations() {
			if block, err := Decode(pack, at); err != nil {
				damaged = true
			} else if err := visit(block); err != nil {
				return false, err
			}
		}
	}
	return damaged, nil
}
