// Package packs reads an instance's packs from the store, and the records in them.
package packs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Both are an ErrDamaged, where a pack should be.
var (
	ErrMissing = fmt.Errorf("%w: a pack is missing", store.ErrDamaged)
	ErrSealed  = fmt.Errorf("%w: the volume ends here", store.ErrDamaged)
)

// IsLost reports that a pack which should be there cannot be read, however often it is tried.
func IsLost(err error) bool { return errors.Is(err, store.ErrDamaged) }

// Shelf is one instance's packs.
type Shelf struct {
	Engine store.Engine
	Space  store.Space
	Cache  *Cache
	// Removal takes out content that has expired.
	Removal dialect.Removal
}

// Prefix starts the keys of a volume's packs.
func (s *Shelf) Prefix(volume content.VolumeID) []byte {
	return s.Space.Key(store.TablePacks, volume.Bytes())
}

// Key is a pack's.
func (s *Shelf) Key(volume content.VolumeID, pack uint32) []byte {
	return binary.BigEndian.AppendUint32(s.Prefix(volume), pack)
}

// Fetch reads a pack past the cache, for a pass that will not come back to it.
func (s *Shelf) Fetch(ctx context.Context, volume content.VolumeID, pack uint32) (*content.Pack, error) {
	stored, err := store.GetOne(ctx, s.Engine, s.Key(volume, pack))
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return nil, ErrMissing
	case len(stored) == 0:
		return nil, ErrSealed
	}
	return content.OpenPack(volume, pack, stored)
}

func (s *Shelf) pack(ctx context.Context, at content.Location) (*content.Pack, error) {
	key := sectionKey{space: s.Space, at: content.Location{Volume: at.Volume, Pack: at.Pack}}
	if pack, ok := s.Cache.stored.Get(key); ok {
		return pack, nil
	}
	pack, err := s.Fetch(ctx, at.Volume, at.Pack)
	if err == nil {
		s.Cache.stored.Put(key, pack, pack.Bytes+sectionOverhead)
	}
	return pack, err
}

func (s *Shelf) section(ctx context.Context, at content.Location, number int, decode func(*content.Pack) (section, int, error)) (section, error) {
	key := sectionKey{s.Space, at, int32(number)}
	if cached, ok := s.Cache.holding(key.section).Get(key); ok {
		return cached, nil
	}
	pack, err := s.pack(ctx, at)
	if err != nil {
		return section{}, err
	}
	decoded, size, err := decode(pack)
	if err == nil {
		s.Cache.put(key, decoded, size)
	}
	return decoded, err
}

// Offer keeps the recipes of blocks that were just committed, since the latest turns are the most read.
func (s *Shelf) Offer(blocks []Block) {
	for _, b := range blocks {
		s.Cache.put(sectionKey{s.Space, b.At, recipesSection}, section{recipes: b.Recipes}, b.Recipes.Size())
	}
}

// Forget empties the cache of a volume that was dropped.
func (s *Shelf) Forget(volume content.VolumeID) {
	isOfIt := func(key sectionKey) bool { return key.space == s.Space && key.at.Volume == volume }
	s.Cache.stored.RemoveIf(isOfIt)
	s.Cache.recipes.RemoveIf(isOfIt)
	s.Cache.decoded.RemoveIf(isOfIt)
}

// Recipes returns a block's.
func (s *Shelf) Recipes(ctx context.Context, at content.Location) (*content.Recipes, error) {
	found, err := s.section(ctx, at, recipesSection, func(pack *content.Pack) (section, int, error) {
		recipes, err := pack.Recipes(at)
		if err != nil {
			return section{}, 0, err
		}
		return section{recipes: recipes}, recipes.Size(), nil
	})
	return found.recipes, err
}

// Records returns a block's.
func (s *Shelf) Records(ctx context.Context, at content.Location) (*content.Records, error) {
	found, err := s.section(ctx, at, recordsSection, func(pack *content.Pack) (section, int, error) {
		recipes, err := s.Recipes(ctx, at)
		if err != nil {
			return section{}, 0, err
		}
		records, err := pack.Records(at, recipes)
		if err != nil {
			return section{}, 0, err
		}
		return section{records: records}, records.Size(), nil
	})
	return found.records, err
}

// Page returns one of a block's.
func (s *Shelf) Page(ctx context.Context, at content.Location, number int) (*content.Page, error) {
	found, err := s.section(ctx, at, number, func(pack *content.Pack) (section, int, error) {
		page, err := pack.Page(at, number)
		if err != nil {
			return section{}, 0, err
		}
		return section{page: page}, page.Size(), nil
	})
	return found.page, err
}

// Library gives bodies while ctx lasts. It is not safe for concurrent use.
func (s *Shelf) Library(ctx context.Context) content.Library { return &library{ctx: ctx, shelf: s} }

type library struct {
	ctx   context.Context
	shelf *Shelf
	// A conversation that was repacked lies in one block, so the last is worth keeping at hand.
	at      content.Location
	recipes *content.Recipes
}

func (l *library) Space() store.Space { return l.shelf.Space }

func (l *library) Extents(id content.BodyID) ([]content.Extent, error) {
	if at := id.Location(); l.recipes == nil || at != l.at {
		recipes, err := l.shelf.Recipes(l.ctx, at)
		if err != nil {
			return nil, err
		}
		l.at, l.recipes = at, recipes
	}
	return l.recipes.Extents(id.Body), nil
}

func (l *library) Own(id content.BodyID, e *content.Extent) ([]byte, error) {
	page, err := l.shelf.Page(l.ctx, id.Location(), int(e.Page))
	if err != nil {
		return nil, err
	}
	return page.Own(e)
}
