// Package upgrade stamps a store with its format, and brings one of format 1 up to date.
//
// It converts one volume at a time and drops the old one, so it needs little free disk, and goes on from
// where it was after a kill. Keys, tasks and marks of erasure stay as they are.
package upgrade

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// The tables that only format 1 has. An instance is upgraded when its head is gone.
const (
	tableHeads   store.Table = 'H'
	tableVolumes store.Table = 'V'
)

// head is format 1's state of an instance, with the upgrade's own lease.
type head struct {
	Instance  string                   `json:"instance"`
	Open      []volume                 `json:"open"`
	Dead      map[content.VolumeID]int `json:"dead"`
	Garbage   []content.VolumeID       `json:"garbage"`
	Reindex   bool                     `json:"reindex"`
	Retention *state.Retention         `json:"retention"`
	Upgrader  string                   `json:"upgrader"`
	Until     time.Time                `json:"until"`

	// stored is the value that it was read from.
	stored []byte
}

type volume struct {
	ID        content.VolumeID `json:"id"`
	Packs     uint32           `json:"packs"`
	Locations int              `json:"locations"`
	Effort    content.Effort   `json:"effort"`
}

// Stamped returns the store's format, or 0 if it is empty. It refuses one that is newer than this lenscol's.
func Stamped(ctx context.Context, engine store.Engine) (int, error) {
	stamp, err := store.GetOne(ctx, engine, store.FormatKey)
	if stamp == nil {
		return 0, err
	}
	version, err := strconv.Atoi(string(stamp))
	if err != nil || version > store.FormatVersion {
		return 0, fmt.Errorf("the store has format %q and this lenscol reads format %d: use a newer lenscol", stamp, store.FormatVersion)
	}
	return version, nil
}

// Run leaves each upgraded instance with its packs and settings, from which a repair makes the rest.
// No lenscol of format 1 may be running.
func Run(ctx context.Context, engine store.Engine, progress state.Progress) error {
	version, err := Stamped(ctx, engine)
	if err == nil && version < store.FormatVersion {
		var batch store.Batch
		batch.Put(store.FormatKey, []byte(strconv.Itoa(store.FormatVersion)))
		err = engine.Write(ctx, &batch)
	}
	for err == nil {
		var heads []*head
		if heads, err = oldHeads(ctx, engine); len(heads) == 0 {
			break
		}
		u := upgrader{name: rand.Text(), head: heads[0], shelf: &packs.Shelf{Engine: engine, Space: store.SpaceOf(heads[0].Instance)}}
		if !engine.Exclusive() && time.Now().Before(u.head.Until) { // another process is at it
			err = wait.For(ctx, time.Second)
		} else if err = u.run(ctx, progress); errors.Is(err, store.ErrConflict) {
			err = nil
		}
	}
	return err
}

func oldHeads(ctx context.Context, engine store.Engine) (heads []*head, err error) {
	err = engine.Scan(ctx, store.Range{Prefix: []byte{byte(tableHeads)}}, func(_, value []byte) error {
		h := &head{stored: slices.Clone(value)}
		heads = append(heads, h)
		return json.Unmarshal(value, h)
	})
	return heads, err
}

// upgrader upgrades one instance.
type upgrader struct {
	name  string
	head  *head
	shelf *packs.Shelf
}

// leaseTerm is how long another process waits for one that has died.
const leaseTerm = 30 * time.Second

// write changes the head together with a batch, and extends the lease.
func (u *upgrader) write(ctx context.Context, batch *store.Batch) error {
	u.head.Upgrader, u.head.Until = u.name, time.Now().Add(leaseTerm)
	value, err := json.Marshal(u.head)
	if err != nil {
		return err
	}
	batch.Swap(u.shelf.Space.Key(tableHeads), u.head.stored, value)
	u.head.stored = value
	return u.shelf.Engine.Write(ctx, batch)
}

func oldVolumes(ctx context.Context, shelf *packs.Shelf, h *head) ([]volume, error) {
	volumes := slices.Clone(h.Open)
	err := shelf.Engine.Scan(ctx, store.Range{Prefix: shelf.Space.Key(tableVolumes)}, func(_, value []byte) error {
		volumes = append(volumes, volume{})
		return json.Unmarshal(value, &volumes[len(volumes)-1])
	})
	return volumes, err
}

func (u *upgrader) run(ctx context.Context, progress state.Progress) error {
	h, space := u.head, u.shelf.Space
	alive := func() error {
		if time.Until(h.Until) > leaseTerm*3/4 && h.Upgrader == u.name {
			return nil
		}
		return u.write(ctx, new(store.Batch))
	}
	if err := alive(); err != nil {
		return err
	}
	volumes, err := oldVolumes(ctx, u.shelf, h)
	if err != nil {
		return err
	}
	for i, v := range volumes {
		progress.Tell(i, len(volumes))
		if err := u.replace(ctx, v, alive); err != nil {
			return err
		}
	}
	progress.Tell(len(volumes), len(volumes))
	var derived [][]byte
	for table := store.Table('a'); table <= 'z'; table++ {
		derived = append(derived, space.Key(table))
	}
	if err := cmp.Or(u.dropGarbage(ctx), u.write(ctx, new(store.Batch))); err != nil {
		return err
	}
	if err := u.shelf.Engine.Drop(ctx, derived...); err != nil {
		return err
	}
	batch := store.Batch{Conditions: []store.Entry{{Key: space.Key(tableHeads), Value: h.stored}}}
	batch.Delete(space.Key(tableHeads))
	state.Settings{Instance: h.Instance, Retention: h.Retention}.Put(&batch)
	return u.shelf.Engine.Write(ctx, &batch)
}

// replace converts a volume. Each try writes under an id of its own, so a process that has lost the lease can
// spoil nothing of the one that took it.
func (u *upgrader) replace(ctx context.Context, v volume, alive func() error) error {
	if err := u.dropGarbage(ctx); err != nil {
		return err
	}
	h, id := u.head, content.NewVolumeID(v.ID.Born())
	for id == v.ID {
		id = content.NewVolumeID(v.ID.Born())
	}
	h.Garbage = []content.VolumeID{id}
	err := u.write(ctx, new(store.Batch))
	if err == nil {
		err = convert(ctx, u.shelf, h, v, id, alive)
	}
	if err == nil {
		var batch store.Batch
		batch.Delete(u.shelf.Space.Key(tableVolumes, v.ID.Bytes()))
		h.Open, h.Garbage = slices.DeleteFunc(h.Open, func(open volume) bool { return open.ID == v.ID }), []content.VolumeID{v.ID}
		err = u.write(ctx, &batch)
	}
	if errors.Is(err, store.ErrConflict) {
		return cmp.Or(u.shelf.Engine.Drop(ctx, u.shelf.Prefix(id)), err)
	}
	return err
}

func (u *upgrader) dropGarbage(ctx context.Context) error {
	var prefixes [][]byte
	for _, id := range u.head.Garbage {
		prefixes = append(prefixes, u.shelf.Prefix(id))
	}
	if prefixes == nil {
		return nil
	}
	return u.shelf.Engine.Drop(ctx, prefixes...)
}

// Verify checks the packs of the instances that are not upgraded yet, without changing them.
func Verify(ctx context.Context, engine store.Engine, report *repair.Report) error {
	heads, err := oldHeads(ctx, engine)
	for i := 0; err == nil && i < len(heads); i++ {
		shelf := &packs.Shelf{Engine: engine, Space: store.SpaceOf(heads[i].Instance)}
		var volumes []volume
		volumes, err = oldVolumes(ctx, shelf, heads[i])
		for _, v := range volumes {
			err = errors.Join(err, eachPack(ctx, shelf, v, func(number uint32, pack *oldPack) error {
				damage := repair.Damage{Instance: heads[i].Instance, Pack: content.Location{Volume: v.ID, Pack: number}.String(), SpansLost: pack == nil}
				for report.Packs++; pack != nil && pack.shapes.More(); report.Records++ {
					if _, whole := pack.read(); !whole && !slices.Contains(damage.Turns, pack.header.Turn) {
						damage.Turns = append(damage.Turns, pack.header.Turn)
					}
				}
				if pack == nil || damage.Turns != nil {
					report.Damage = append(report.Damage, damage)
				}
				return nil
			}))
		}
	}
	return err
}
