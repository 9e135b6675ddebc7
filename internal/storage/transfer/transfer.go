// Package transfer copies a whole store: to a backup, from one, or to another engine.
// It copies keys and values as they are, so all engines share one backup format.
package transfer

import (
	"bytes"
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Progress hears how many bytes of a stage are done.
type Progress func(stage string, done, total int64)

// unfinishedKey is in a store from before the first entry is copied into it until after the last.
// A migration keeps its checkpoint there.
var unfinishedKey = append([]byte{byte(store.TableMeta)}, "unfinished-transfer"...)

// RepairKey is in a store that a repair has copied without its derived tables, until they are rebuilt.
var RepairKey = append([]byte{byte(store.TableMeta)}, "unfinished-repair"...)

var (
	// ErrUnfinished means that a store holds only some of what was being copied into it.
	ErrUnfinished = errors.New("a restore or migration into this store has not finished: run it again")
	// ErrUnrepaired means that the store has RepairKey.
	ErrUnrepaired = errors.New("a repair of this store has not finished: run lenscol repair again")
	// ErrNotEmpty means that the destination already holds a store.
	ErrNotEmpty = errors.New("the destination already holds a store: choose a new data folder or database")
)

// CheckFinished fails for a store that must not be served or copied yet.
func CheckFinished(ctx context.Context, engine store.Engine) error {
	marks, err := engine.Get(ctx, unfinishedKey, RepairKey)
	switch {
	case err != nil:
		return err
	case marks[0] != nil:
		return ErrUnfinished
	case marks[1] != nil:
		return ErrUnrepaired
	}
	return nil
}

// begin marks the destination as unfinished and leaves nothing else in it.
// It deletes only what an unfinished transfer left.
func begin(ctx context.Context, to store.Engine, mark []byte) error {
	old, err := store.GetOne(ctx, to, unfinishedKey)
	if err != nil {
		return err
	}
	if old == nil {
		err := each(ctx, to, store.Range{Expect: 1}, func(_, _ []byte) error { return ErrNotEmpty })
		if err != nil {
			return err
		}
	} else if err := discard(ctx, to); err != nil {
		return err
	}
	var batch store.Batch
	batch.Put(unfinishedKey, mark)
	return to.Write(ctx, &batch)
}

// discard deletes all but the mark, whose checkpoint it first voids.
func discard(ctx context.Context, to store.Engine) error {
	var batch store.Batch
	batch.Put(unfinishedKey, nil)
	if err := to.Write(ctx, &batch); err != nil {
		return err
	}
	var tables [][]byte
	for table := byte('A'); table <= 'z'; table++ {
		if table != unfinishedKey[0] {
			tables = append(tables, []byte{table})
		}
	}
	batch = store.Batch{}
	err := each(ctx, to, store.Range{Prefix: unfinishedKey[:1]}, func(key, _ []byte) error {
		batch.Delete(bytes.Clone(key))
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(to.Write(ctx, &batch), to.Drop(ctx, tables...))
}

func finish(ctx context.Context, to store.Engine) error {
	var batch store.Batch
	batch.Delete(unfinishedKey)
	return to.Write(ctx, &batch)
}

// each visits a range, without the mark, until visit fails.
func each(ctx context.Context, engine store.Engine, r store.Range, visit func(key, value []byte) error) error {
	return engine.Scan(ctx, r, func(key, value []byte) error {
		if bytes.Equal(key, unfinishedKey) {
			return nil
		}
		return visit(key, value)
	})
}
