package badger

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	// readerPatience is how long Drop waits for scans before it leaves the space of packs to compaction.
	readerPatience = time.Second
	// flattenPatience is how long Reclaim runs beside checkpoints. They add to its work, so then they wait.
	flattenPatience = 30 * time.Second
	// deleteBatch is how many keys Drop deletes in one commit.
	deleteBatch = 10_000
)

// flushKey lies past every table. Dropping it is the one way to make Badger flush its memtables.
var flushKey = []byte{0xff}

// Drop deletes keys one by one. It then cuts whole runs of packs out of their files, which frees their
// space at once. That of other keys waits for compaction or Reclaim.
func (e *Engine) Drop(ctx context.Context, prefixes ...[]byte) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	var cuts [][]byte
	for _, prefix := range prefixes {
		// A prefix longer than a key could take its parts and leave the key.
		if isPack(prefix) && len(prefix) <= store.PartitionLen(store.TablePacks) {
			cuts = append(cuts, prefix)
		} else if err := e.deleteKeys(ctx, prefix); err != nil {
			return err
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	return e.withUpkeep(ctx, func() error { return e.cutPacks(ctx, cuts) })
}

// cutPacks keeps the deletions out of the tree, where a tombstone among old packs would have Badger rewrite all
// the packs between it and the newest. So they stay in one journal file, whose checkpoint makes the cut first.
// It makes no cut if that file ends sooner, or if a long scan, such as a backup, may still need the packs.
func (e *Engine) cutPacks(ctx context.Context, prefixes [][]byte) error {
	if err := e.checkBeforeRewrite(ctx, e.packs, prefixes...); err != nil {
		return err
	}
	for _, prefix := range prefixes {
		if err := e.checkReferences(prefix); err != nil {
			return e.fail(err)
		}
	}
	e.dropping.Store(true)
	defer e.dropping.Store(false)
	e.writing.Lock()
	journal := e.journal
	e.writing.Unlock()
	for _, prefix := range prefixes {
		if err := e.deleteKeys(ctx, prefix); err != nil {
			return err
		}
	}
	patience, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	if e.awaitReaders(patience, packsReader) != nil {
		return e.interrupted(ctx)
	}
	var err error
	e.writing.Lock()
	if e.journal == journal {
		err = e.turnJournal(prefixes)
	}
	e.writing.Unlock()
	if err != nil {
		return err
	}
	return e.applyCheckpoint()
}

func (e *Engine) deleteKeys(ctx context.Context, prefix []byte) error {
	remaining := store.Range{Prefix: prefix}
	for {
		var batch store.Batch
		s, release := e.snapshot(true)
		err := s.scanUnfollowed(remaining, func() error { return e.interrupted(ctx) }, func(key, _ []byte) error {
			batch.Delete(bytes.Clone(key))
			return store.StopIf(len(batch.Changes) == deleteBatch)
		})
		release()
		if err == nil {
			err = e.Write(ctx, &batch)
		}
		if err != nil || len(batch.Changes) < deleteBatch {
			return err
		}
		remaining.From = batch.Changes[deleteBatch-1].Key
	}
}

// Reclaim rewrites every file that may hold a value which was dead when it was called: the journal, the spare
// and the whole index, but few of the packs. Writes that come meanwhile cannot prolong it without bound.
// It waits for the scans in progress, so a scan must not call it.
func (e *Engine) Reclaim(ctx context.Context) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	if err := e.checkBeforeRewrite(ctx, e.index, nil); err != nil {
		return err
	}
	if err := e.checkpointNow(); err != nil {
		return err
	}
	if err := e.awaitReaders(ctx, anyReader); err != nil {
		return err
	}
	if err := e.removeDead(ctx); err != nil {
		return err
	}
	for _, t := range []*tree{e.packs, e.index} { // packs first, to make room
		if err := e.withUpkeep(ctx, func() error { return e.purge(t) }); err != nil {
			return err
		}
	}
	if err := e.checkpointNow(); err != nil { // which removes the journal files that the purges have flushed
		return err
	}
	if err := e.rewriteSpare(func(int64) int64 { return 0 }); err != nil {
		return err
	}
	// Badger removes a file once the reads that have it open end.
	return errors.Join(e.awaitReaders(ctx, anyReader), syncFolder(e.index.dir), syncFolder(e.packs.dir), syncFolder(filepath.Join(e.dir, journalFolder)))
}

func (e *Engine) withUpkeep(ctx context.Context, do func() error) error {
	if e.upkeep.Take(ctx) != nil {
		return heldBack(ctx)
	}
	defer e.upkeep.Release()
	return do()
}

// purge has Badger compact each stale file.
func (e *Engine) purge(t *tree) error {
	if stale, err := e.touchStaleFiles(t); !stale || err != nil {
		return err
	}
	defer t.measure()
	flattened := make(chan error, 1)
	go func() { flattened <- t.db.Flatten(1) }()
	select {
	case err := <-flattened:
		return err
	case <-time.After(flattenPatience):
		e.applying.Lock()
		defer e.applying.Unlock()
		return <-flattened
	}
}

// touchStaleFiles writes the first key of each stale file again. Flatten merges all levels into the last,
// but leaves a file there alone unless a newer entry falls in its range.
func (e *Engine) touchStaleFiles(t *tree) (found bool, err error) {
	e.applying.Lock()
	defer e.applying.Unlock()
	if err := e.flush(t); err != nil {
		return false, err
	}
	var keys [][]byte
	var rewriteBytes int64
	for _, table := range t.db.Tables() {
		if table.StaleDataSize > 0 {
			keys = append(keys, y.ParseKey(table.Left))
			rewriteBytes += int64(table.OnDiskSize)
		}
	}
	if len(keys) == 0 {
		return false, nil
	}
	if err := e.disk.require(reserveBytes + rewriteBytes); err != nil {
		return false, err
	}
	w := t.newWriter()
	for _, key := range slices.DeleteFunc(keys, func(key []byte) bool { return bytes.Equal(key, flushKey) }) {
		c, found, err := w.before.lookUp(key)
		if err != nil {
			return false, err
		}
		if found && c.value == nil {
			c.value = []byte{}
		}
		w.put(key, c, true)
	}
	if err := w.finish(); err != nil {
		return false, e.fail(err)
	}
	return true, e.flush(t)
}

// flush moves a tree's memtables and first level into sorted files. The caller holds e.upkeep and e.applying.
func (e *Engine) flush(t *tree) error {
	if err := errors.Join(e.failed(), e.disk.require(reserveBytes)); err != nil {
		return err
	}
	w := t.newWriter()
	w.put(flushKey, cell{value: []byte{}}, false)
	if err := w.finish(); err != nil {
		return e.fail(err)
	}
	e.mu.Lock()
	e.publish()
	e.mu.Unlock()
	if err := t.db.DropPrefix(flushKey); err != nil {
		return e.fail(err)
	}
	t.flushed.Store(t.written)
	return nil
}
