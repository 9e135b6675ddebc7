package badger

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	// recentBytes is the memory that a journal file's commits take when the next file is started.
	recentBytes = 8 << 20
	// changeBytes is the memory that a change takes beside its record.
	changeBytes = 80
	// keptBytes of commits may wait for Badger to write its sorted files, before it is made to.
	keptBytes = 6 * recentBytes
	// idleAfter is the pause in writing after which a journal of several files is emptied.
	idleAfter = 15 * time.Second
	// spareSlackBytes is how far the spare may grow past twice its size before it is rewritten.
	spareSlackBytes = 4 << 20
)

// checkpoint is a finished journal file on its way into the trees.
type checkpoint struct {
	journal, bytes int
	// cuts are prefixes of packs that are cut out of the files first. Its changes delete all of those.
	cuts [][]byte
	// versions are those of the trees once they hold it.
	versions map[*tree]uint64
}

// makeRoom starts the next journal file if this one is full. The caller holds e.writing.
func (e *Engine) makeRoom() error {
	limit := recentBytes
	if e.dropping.Load() { // see cutPacks
		limit *= 4
	}
	if err := e.failed(); err != nil || e.latestBytes < limit {
		return err
	}
	if err := e.turnJournal(nil); err != nil {
		return err
	}
	e.tidy(func() error {
		if err := e.applyCheckpoint(); err != nil { // the next turn of the journal tries again
			return err
		}
		return errors.Join(e.flushLaggards(keptBytes), e.rewriteSpare(func(size int64) int64 { return size + spareSlackBytes }))
	})
	return nil
}

func (e *Engine) tidy(work func() error) {
	e.background.Go(func() {
		if err := work(); err != nil {
			e.logger.Error("Tidying the data folder failed", zap.Error(err))
		}
	})
}

// rest gives back the disk and memory that a burst of writes left in use. It is not worth Badger's
// rewriting after a few.
func (e *Engine) rest() error {
	if bytesOf(e.unsorted()) < recentBytes {
		return nil
	}
	if err := e.checkpointNow(); err != nil {
		return err
	}
	if err := e.flushLaggards(0); err != nil {
		return err
	}
	return e.checkpointNow()
}

func bytesOf(checkpoints []*checkpoint) (total int) {
	for _, c := range checkpoints {
		total += c.bytes
	}
	return total
}

// turnJournal makes a checkpoint of the journal file, once the one before is applied. The caller holds e.writing.
func (e *Engine) turnJournal(cuts [][]byte) error {
	if err := e.applyCheckpoint(); err != nil {
		return err
	}
	finished := e.journal
	if err := finished.sync(); err != nil {
		return e.fail(err)
	}
	oldest := finished.number
	if unsorted := e.unsorted(); len(unsorted) > 0 {
		oldest = unsorted[0].journal
	} else if e.latestBytes == 0 {
		oldest++
	}
	if err := e.startJournal(finished.number+1, finished.commit, oldest); err != nil {
		return e.fail(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.latestBytes > 0 {
		e.waiting = &checkpoint{journal: finished.number, bytes: e.latestBytes, cuts: cuts}
		e.earlier, e.latest, e.latestBytes = e.latest, recent{}, 0
	}
	return nil
}

// startJournal first syncs all that the new file's preamble vouches for.
func (e *Engine) startJournal(number int, commit uint64, oldest int) (err error) {
	p := preamble{Format: folderFormat, Oldest: oldest, Manifests: map[string]manifestMark{}}
	if p.Spared, err = e.spare.sync(); err != nil {
		return err
	}
	for _, t := range e.trees() {
		if p.Manifests[t.name], err = markManifest(t.dir); err != nil {
			return err
		}
	}
	if e.journal != nil {
		if err := e.journal.file.Close(); err != nil {
			return err
		}
	}
	next, err := startJournal(e.dir, number, commit, p)
	if err == nil {
		e.journal = next
	}
	return err
}

// applyCheckpoint writes the checkpoint that waits, if one does, into the trees.
func (e *Engine) applyCheckpoint() error {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.mu.Lock()
	c, commits, failure := e.waiting, e.earlier, e.failure
	e.mu.Unlock()
	if c == nil || failure != nil {
		return failure
	}
	if err := e.disk.require(reserveBytes); err != nil {
		return err
	}
	if len(c.cuts) > 0 {
		if err := e.packs.db.DropPrefix(c.cuts...); err != nil {
			return e.fail(err)
		}
	}
	if err := e.apply(commits.all()); err != nil {
		return e.fail(err)
	}
	c.versions = map[*tree]uint64{e.index: e.index.written, e.packs: e.packs.written}
	e.index.measure()

	e.mu.Lock()
	defer e.mu.Unlock()
	e.publish()
	e.applied, e.waiting, e.earlier = append(e.applied, c), nil, recent{}
	return nil
}

func (e *Engine) apply(changes run) error {
	for _, t := range e.trees() {
		w := t.newWriter()
		for _, change := range changes {
			if isPack(change.Key) == (t == e.packs) {
				w.set(change.Key, change.Value)
			}
		}
		if err := w.finish(); err != nil {
			return err
		}
		t.trimBuffers()
	}
	return nil
}

// publish shows readers what the trees have been given. The caller holds e.applying and e.mu.
func (e *Engine) publish() {
	e.index.visible, e.packs.visible = e.index.written, e.packs.written
	e.allowDiscard()
}

// unsorted returns the checkpoints of which Badger still holds some part only in memory.
func (e *Engine) unsorted() []*checkpoint {
	sorted := map[*tree]uint64{e.index: e.index.sortedVersion(), e.packs: e.packs.sortedVersion()}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.applied = slices.DeleteFunc(e.applied, func(c *checkpoint) bool {
		return c.versions[e.index] <= sorted[e.index] && c.versions[e.packs] <= sorted[e.packs]
	})
	return slices.Clone(e.applied)
}

// flushLaggards flushes a tree that fills so slowly that it keeps more than that of the journal waiting.
func (e *Engine) flushLaggards(allowedBytes int) error {
	unsorted := e.unsorted()
	if bytesOf(unsorted) <= allowedBytes {
		return nil
	}
	for bytesOf(unsorted[1:]) > allowedBytes { // to the last one that must go
		unsorted = unsorted[1:]
	}
	if !e.upkeep.TryTake() {
		return nil
	}
	defer e.upkeep.Release()
	e.applying.Lock()
	defer e.applying.Unlock()
	for t, version := range unsorted[0].versions {
		if t.sortedVersion() < version {
			if err := e.flush(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkpointNow puts every commit so far into the trees.
func (e *Engine) checkpointNow() error {
	if err := e.disk.require(reserveBytes); err != nil {
		return err
	}
	e.writing.Lock()
	err := e.turnJournal(nil)
	e.writing.Unlock()
	if err != nil {
		return err
	}
	return e.applyCheckpoint()
}
