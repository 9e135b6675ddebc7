package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// location names a pack.
type location struct {
	volume volumeID
	pack   uint32
}

func (at location) String() string { return fmt.Sprintf("%016x/%d", uint64(at.volume), at.pack) }

var (
	errNoPack = errors.New("a pack is missing")
	errSealed = errors.New("the volume ends here")
)

// sealMark stands in place of the pack after a volume's last.
var sealMark = []byte{}

func (in *Instance) packKey(at location) []byte {
	return binary.BigEndian.AppendUint32(in.space.Key(store.TablePacks, at.volume.bytes()), at.pack)
}

// sectionKey names half of a pack in the cache. Many reads need only one half.
type sectionKey struct {
	space store.Space
	location
	text bool
}

type section struct {
	records     *content.Records
	text        *content.Text
	storedBytes int
}

func (in *Instance) fetch(ctx context.Context, at location) ([]byte, error) {
	stored, err := store.GetOne(ctx, in.engine, in.packKey(at))
	switch {
	case errors.Is(err, store.ErrDamaged):
		return nil, ErrDamaged
	case err != nil:
		return nil, err
	case stored == nil:
		return nil, errNoPack
	case len(stored) == 0:
		return nil, errSealed
	}
	return stored, nil
}

func (in *Instance) recordsAt(ctx context.Context, at location) (section, error) {
	key := sectionKey{in.space, at, false}
	if cached, ok := in.packs.Get(key); ok {
		return cached, nil
	}
	stored, err := in.fetch(ctx, at)
	if err != nil {
		return section{}, err
	}
	records, err := content.ReadRecords(at.pack, stored)
	if err != nil {
		return section{}, err
	}
	pack := section{records: records, storedBytes: len(stored)}
	in.packs.Put(key, pack, records.Size())
	return pack, nil
}

func (in *Instance) textAt(ctx context.Context, at location) (*content.Text, error) {
	key := sectionKey{in.space, at, true}
	if cached, ok := in.packs.Get(key); ok {
		return cached.text, nil
	}
	stored, err := in.fetch(ctx, at)
	if err != nil {
		return nil, err
	}
	text, err := content.ReadText(stored)
	if err == nil {
		in.packs.Put(key, section{text: text}, text.Size())
	}
	return text, err
}

// remember caches a pack that was just written, which the fold is about to read.
func (in *Instance) remember(at location, plain content.Plain, storedBytes int) {
	if records, err := plain.Records(); err == nil {
		in.packs.Put(sectionKey{in.space, at, false}, section{records: records, storedBytes: storedBytes}, records.Size())
		in.packs.Put(sectionKey{in.space, at, true}, section{text: plain.Text}, plain.Text.Size())
	}
}

// eachPack visits the records of a volume's packs, and reports whether it had to leave out a damaged one.
func (in *Instance) eachPack(ctx context.Context, v volume, visit func(section)) (damaged bool, err error) {
	for number := range v.Packs {
		pack, err := in.recordsAt(ctx, location{v.ID, number})
		switch {
		case err == nil:
			visit(pack)
		case isLost(err):
			damaged = true
		default:
			return false, err
		}
	}
	return damaged, nil
}

// isLost reports that a pack which should be there cannot be read, however often it is tried.
func isLost(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, errNoPack) || errors.Is(err, errSealed)
}
