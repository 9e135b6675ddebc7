package badger

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	spareFile = "spare.log"
	// spareRecordBytes is the size of the records that a rewrite makes.
	spareRecordBytes = 256 << 10
)

// spare is a log of all that a repair cannot derive: a second copy of each table of truth, and each pack's
// fingerprint or reference. It has deletions too, so nothing comes back when the file that held a tombstone is lost.
// It is rewritten only from itself, so that damage to a tree cannot spread to it.
//
// It has a record for each synced commit, which also shows how far the journal must reach.
// It is synced only with each new journal file: a start fills in the rest from the journal.
type spare struct {
	path      string
	rewriting sync.Mutex

	mu   sync.Mutex
	file *os.File
	spareExtent
}

// spareExtent is how much of the spare is sound.
type spareExtent struct {
	// rewritten is where the last rewrite ended. Its records have the number 0, but for the last.
	rewritten, end int64
	commit         uint64
}

func fingerprint(pack []byte) []byte {
	return binary.BigEndian.AppendUint64(nil, xxh3.Hash(pack))
}

// spared returns what the spare keeps of some changes.
func spared(changes run) (kept run) {
	for _, change := range changes {
		switch table := store.Table(change.Key[0]); {
		case table == store.TablePacks && change.Value != nil && referenceIn(change.Key, change.Value) == nil:
			kept = append(kept, &store.Entry{Key: change.Key, Value: fingerprint(change.Value)})
		case !table.Derived():
			kept = append(kept, change)
		}
	}
	return kept
}

func measureSpare(path string, visit func(record)) (extent spareExtent, err error) {
	file, size, err := openSized(path)
	if err != nil {
		return extent, err
	}
	defer file.Close()
	extent.end, err = eachRecord(file, size, func(r record) error {
		if extent.commit == 0 {
			extent.rewritten += int64(len(r))
		}
		extent.commit = r.commit()
		visit(r)
		return nil
	})
	return extent, err
}

// openSpare cuts off what follows the extent, which the journal must hold.
func openSpare(path string, extent spareExtent) (*spare, error) {
	if err := os.Truncate(path, extent.end); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	return &spare{path: path, file: file, spareExtent: extent}, err
}

// append takes a numbered record.
func (s *spare) append(r record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.file.WriteAt(r, s.end); err != nil {
		return err
	}
	s.end, s.commit = s.end+int64(len(r)), r.commit()
	return nil
}

// sync returns the last commit that is now on the disk.
func (s *spare) sync() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commit, syncData(s.file)
}

func (s *spare) extent() spareExtent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spareExtent
}

// eachSpared visits what the first end bytes of a spare leave standing, in no order. visit may keep it.
func eachSpared(path string, end int64, visit func(*store.Entry) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	pass := func(visit func(position int, change *store.Entry) error) error {
		position := 0
		sound, err := eachRecord(file, end, func(r record) error {
			for _, change := range r.changes() {
				position++
				if err := visit(position, change); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil && sound < end {
			return &DamageError{Files: []Damage{{path, failsChecksum}}}
		}
		return err
	}
	last := map[xxh3.Uint128]int{}
	err = pass(func(position int, change *store.Entry) error {
		if key := xxh3.Hash128(change.Key); change.Value == nil {
			delete(last, key)
		} else {
			last[key] = position
		}
		return nil
	})
	if err != nil {
		return err
	}
	return pass(func(position int, change *store.Entry) error {
		if last[xxh3.Hash128(change.Key)] != position {
			return nil
		}
		return visit(change)
	})
}

// writeSpare writes the entries that each visits as a spare that reaches a commit, and returns its size.
func writeSpare(w io.Writer, commit uint64, each func(visit func(*store.Entry) error) error) (size int64, err error) {
	var waiting run
	var waitingBytes int
	flush := func(commit uint64) error {
		n, err := w.Write(recordOf(waiting).numbered(commit))
		size, waiting, waitingBytes = size+int64(n), nil, 0
		return err
	}
	err = each(func(change *store.Entry) error {
		waiting = append(waiting, change)
		if waitingBytes += len(change.Key) + len(change.Value); waitingBytes < spareRecordBytes {
			return nil
		}
		return flush(0)
	})
	if err != nil {
		return 0, err
	}
	err = flush(commit)
	return size, err
}

// rewriteSpare leaves out what has been overwritten or deleted, unless the spare has grown by no more
// than slack since its last rewrite. Appends go on meanwhile.
func (e *Engine) rewriteSpare(slack func(rewritten int64) int64) error {
	s := e.spare
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	old := s.extent()
	if old.end-old.rewritten <= slack(old.rewritten) {
		return nil
	}
	if err := e.disk.require(reserveBytes + old.end); err != nil {
		return err
	}
	next, err := createUnfinished(s.path)
	if err != nil {
		return err
	}
	size, err := writeSpare(next, old.commit, func(visit func(*store.Entry) error) error { return eachSpared(s.path, old.end, visit) })
	if err := errors.Join(err, next.Sync()); err != nil {
		return finishFile(next, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	appended, err := io.Copy(next, io.NewSectionReader(s.file, old.end, s.end-old.end))
	if err != nil {
		return finishFile(next, err)
	}
	if err = finishFile(next, s.file.Close()); err == nil { // Windows replaces no open file
		s.file, err = os.OpenFile(s.path, os.O_RDWR, 0)
	}
	if err != nil {
		return e.fail(err)
	}
	s.rewritten, s.end = size, size+appended
	return nil
}
