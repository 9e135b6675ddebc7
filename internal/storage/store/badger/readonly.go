package badger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// ReadOnly is a store.Engine that reads a data folder as it stands, after a crash too, and changes nothing in it.
// Of a damaged folder it gives what can still be read.
type ReadOnly struct {
	survey       *survey
	lock         io.Closer
	index, packs *treeFiles
	snapshot     snapshot
}

var _ store.Engine = (*ReadOnly)(nil)

// OpenReadOnly checks every block of every file, and opens the store whatever it finds. Check tells what that was.
func OpenReadOnly(dir string) (*ReadOnly, error) {
	if !holdsStore(dir) {
		return nil, fmt.Errorf("%s %w", dir, ErrNoStore)
	}
	lock, err := lockFolder(dir, true)
	if err != nil {
		return nil, describeOpenError(dir, err)
	}
	r, err := readFolder(dir)
	if err != nil {
		return nil, errors.Join(describeOpenError(dir, err), lock.Close())
	}
	r.lock = lock
	return r, nil
}

func readFolder(dir string) (*ReadOnly, error) {
	s, err := surveyFolder(dir, true)
	if err != nil {
		return nil, err
	}
	r := &ReadOnly{survey: s}
	if r.index, err = openFiles(&indexLayout, s.index); err != nil {
		return nil, err
	}
	if r.packs, err = openFiles(&packsLayout, s.packs); err != nil {
		r.index.close()
		return nil, err
	}
	r.snapshot = snapshot{dir: dir, skipsLost: true, index: view{&indexLayout, r.index}, packs: view{&packsLayout, r.packs}}
	for _, file := range s.journal {
		for _, commit := range file.commits {
			r.snapshot.latest = r.snapshot.latest.with(commit.changes())
		}
	}
	return r, nil
}

// Check returns a DamageError if a file is damaged, or if the trees do not hold what the spare says.
func (r *ReadOnly) Check(ctx context.Context) error {
	if damage := slices.Concat(r.survey.damage, r.survey.bruises); len(damage) > 0 {
		return &DamageError{damage}
	}
	if r.survey.format1 {
		return nil
	}
	// Compaction gives damage that it copies a new checksum.
	var differ, surplus int
	var damage []Damage
	err := r.eachSpared(func(want *store.Entry) error {
		have, err := r.snapshot.unfollowed(want.Key)
		if have == nil || !bytes.Equal(spared(run{{Key: want.Key, Value: have}})[0].Value, want.Value) {
			differ++
		}
		if have != nil {
			surplus--
		}
		if long := referenceIn(want.Key, want.Value); long != nil && err == nil {
			var pack []byte
			if pack, err = r.snapshot.follow(want.Key, long); !bytes.Equal(fingerprint(pack), long.fingerprint()) {
				damage = append(damage, Damage{long.path(r.survey.dir, want.Key), isBruised})
			}
		}
		return errors.Join(err, ctx.Err())
	})
	if err == nil {
		err = r.Scan(ctx, underived, func(_, _ []byte) error {
			surplus++
			return nil
		})
	}
	if err == nil && differ+surplus > 0 {
		problem := fmt.Sprintf("differs from the other files in %d packs or records", differ+surplus)
		damage = append(damage, Damage{filepath.Join(r.survey.dir, spareFile), problem})
	}
	if err == nil && len(damage) > 0 {
		return &DamageError{damage}
	}
	return err
}

// eachSpared visits what the spare would hold after a start. It needs a sound spare.
func (r *ReadOnly) eachSpared(visit func(*store.Entry) error) error {
	var later recent
	for _, commit := range r.survey.unspared() {
		later = later.with(spared(commit.changes()))
	}
	for _, change := range later.all() {
		if change.Value != nil {
			if err := visit(change); err != nil {
				return err
			}
		}
	}
	return eachSpared(filepath.Join(r.survey.dir, spareFile), r.survey.spare.end, func(change *store.Entry) error {
		if later.find(change.Key) != nil {
			return nil
		}
		return visit(change)
	})
}

// Get returns one value for each key.
func (r *ReadOnly) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return r.snapshot.getAll(keys)
}

// Scan visits a range.
func (r *ReadOnly) Scan(ctx context.Context, keys store.Range, visit func(key, value []byte) error) error {
	return r.snapshot.scan(keys, ctx.Err, visit)
}

// Write is refused.
func (*ReadOnly) Write(context.Context, *store.Batch) error { return store.ErrReadOnly }

// Drop is refused.
func (*ReadOnly) Drop(context.Context, ...[]byte) error { return store.ErrReadOnly }

// Reclaim is refused.
func (*ReadOnly) Reclaim(context.Context) error { return store.ErrReadOnly }

// Status reports the blocks that the folder takes.
func (r *ReadOnly) Status(context.Context) (store.Status, error) {
	size, err := allocatedBytes(r.survey.dir)
	return store.Status{Engine: "badger", DiskBytes: size}, err
}

// Exclusive is always true: no process can write while the folder is being read.
func (*ReadOnly) Exclusive() bool { return true }

// Close must come after every read has ended.
func (r *ReadOnly) Close() error {
	r.closeFiles()
	return r.lock.Close()
}

func (r *ReadOnly) closeFiles() {
	r.index.close()
	r.packs.close()
}
