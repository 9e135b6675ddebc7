package badger

import (
	"bytes"
	"context"
	"slices"
	"time"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	// readerPatience is how long Drop waits for scans of packs before it settles for deleting key by key.
	readerPatience = time.Second
	// flattenPatience is how long Reclaim runs beside writes. They add to its work, so then they wait.
	flattenPatience = 30 * time.Second
	// deleteBatch is how many keys Drop deletes in one commit.
	deleteBatch = 10_000
)

// flushKey lies past every table. Dropping it is the one way to make Badger flush its log.
var flushKey = []byte{0xff}

// Drop cuts whole runs of packs out of their files, which frees their space at once.
// It deletes other keys one by one, and their space waits for compaction or Reclaim.
func (e *Engine) Drop(ctx context.Context, prefixes ...[]byte) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	// A prefix longer than a key could take its parts and leave the key.
	runs := slices.DeleteFunc(slices.Clone(prefixes), func(prefix []byte) bool {
		return e.treeOf(prefix) != e.packs || len(prefix) > store.PartitionLen(store.TablePacks)
	})
	if len(runs) > 0 {
		if err := e.cutPacks(ctx, runs); err != nil {
			return err
		}
	}
	// Dropping a whole table is how an index is mended, and is rare enough to afford the check.
	if slices.ContainsFunc(prefixes, func(prefix []byte) bool { return e.treeOf(prefix) == e.index && len(prefix) <= 1+len(store.Space{}) }) {
		if err := e.shedIndexDamage(ctx); err != nil {
			return err
		}
	}
	for _, prefix := range prefixes {
		if err := e.deleteKeys(ctx, prefix); err != nil {
			return err
		}
	}
	return nil
}

// cutPacks does nothing if a long scan, such as a backup, may still need the packs.
func (e *Engine) cutPacks(ctx context.Context, prefixes [][]byte) error {
	patience, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	if e.awaitReaders(patience, e.packs) != nil {
		return e.interrupted(ctx)
	}
	return e.withUpkeep(ctx, func() error {
		if err := e.holding(ctx, e.packs, func() error { return e.dropPrefixes(e.packs, prefixes...) }); err != nil {
			return err
		}
		return e.awaitOldFiles(ctx, e.packs)
	})
}

func (e *Engine) deleteKeys(ctx context.Context, prefix []byte) error {
	remaining := store.Range{Prefix: prefix}
	for {
		var batch store.Batch
		err := e.scanItems(ctx, remaining, func(_ *tree, _ *badgerdb.Txn, item *badgerdb.Item) (bool, error) {
			batch.Delete(item.KeyCopy(nil))
			return len(batch.Changes) < deleteBatch, nil
		})
		if err == nil {
			err = e.Write(ctx, &batch)
		}
		if err != nil || len(batch.Changes) < deleteBatch {
			return err
		}
		remaining.From = batch.Changes[deleteBatch-1].Key
	}
}

// Reclaim flushes the logs and rewrites every file that may hold a dead value: the whole index,
// but few of the packs. It first waits for the scans in progress, so a scan must not call it.
func (e *Engine) Reclaim(ctx context.Context) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	if _, err := e.noteIndexDamage(ctx); err != nil {
		return err
	}
	for _, t := range []*tree{e.packs, e.index} { // packs first, to make room
		if err := e.awaitReaders(ctx, t); err != nil {
			return err
		}
		if err := e.withUpkeep(ctx, func() error { return e.purge(ctx, t) }); err != nil {
			return err
		}
		if err := e.awaitOldFiles(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) withUpkeep(ctx context.Context, do func() error) error {
	select {
	case e.upkeep <- struct{}{}:
		defer func() { <-e.upkeep }()
		return do()
	case <-ctx.Done():
		return heldBack(ctx)
	}
}

// awaitOldFiles returns once the files that reads kept open are gone for good. An old log
// that survived a crash would bring back what was dropped.
func (e *Engine) awaitOldFiles(ctx context.Context, t *tree) error {
	if err := e.awaitReaders(ctx, t); err != nil {
		return err
	}
	return syncFolder(t.db.Opts().Dir)
}

// purge has Badger compact each stale file. Flatten merges all levels into the last, but leaves
// a file there alone unless a newer entry falls in its range, so each is given one.
func (e *Engine) purge(ctx context.Context, t *tree) error {
	var rewriteBytes int64
	err := e.holding(ctx, t, func() error {
		if err := e.flush(t, nil); err != nil {
			return err
		}
		var firstKeys [][]byte
		for _, table := range t.db.Tables() {
			if table.StaleDataSize > 0 {
				firstKeys = append(firstKeys, y.ParseKey(table.Left))
				rewriteBytes += int64(table.OnDiskSize)
			}
		}
		if len(firstKeys) == 0 {
			return nil
		}
		if err := e.disk.require(reserveBytes + rewriteBytes); err != nil {
			return err
		}
		touches, err := e.rewritesOf(t, firstKeys)
		if err != nil {
			return err
		}
		return e.flush(t, touches)
	})
	if err != nil || rewriteBytes == 0 {
		return err
	}

	flattened := make(chan error, 1)
	go func() { flattened <- t.db.Flatten(1) }()
	select {
	case err := <-flattened:
		return err
	case <-time.After(flattenPatience):
		released := make(chan struct{})
		defer close(released)
		t.holds <- released
		return <-flattened
	}
}

// rewritesOf returns mutations that set the keys to what they hold.
func (e *Engine) rewritesOf(t *tree, keys [][]byte) ([]mutation, error) {
	s := e.snapshot(t)
	defer e.release(s)
	slices.SortFunc(keys, bytes.Compare)
	var mutations []mutation
	for _, key := range slices.CompactFunc(keys, bytes.Equal) {
		item, err := lookUp(s.of(t), key)
		m := mutation{Key: key, Delete: item == nil, Replaces: true}
		if item != nil {
			m.Kind = item.UserMeta()
			m.Value, err = item.ValueCopy(nil)
		}
		if err != nil {
			return nil, err
		}
		mutations = append(mutations, m)
	}
	return mutations, nil
}

// flush commits mutations that need not be atomic, then moves the log and the first level
// into sorted files. The caller holds the tree's writer.
func (e *Engine) flush(t *tree, mutations []mutation) error {
	if err := e.disk.require(reserveBytes); err != nil {
		return err
	}
	all, _ := e.transactions(slices.DeleteFunc(mutations, func(m mutation) bool { return bytes.Equal(m.Key, flushKey) }))
	all = append(all, transaction{t, []mutation{{Key: flushKey}}})
	for _, x := range all {
		if err := x.apply(); err != nil {
			return e.fail(err)
		}
	}
	e.publish(all)
	return e.dropPrefixes(t, flushKey)
}

func (e *Engine) dropPrefixes(t *tree, prefixes ...[]byte) error {
	if err := e.disk.require(reserveBytes); err != nil {
		return err
	}
	if err := t.db.DropPrefix(prefixes...); err != nil {
		return e.fail(err)
	}
	return nil
}
