package badger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// firstCommit stands for what a folder held when it got its journal.
const firstCommit = 1

// Open opens the store in a folder, or starts one there. It leaves a damaged one untouched, with a DamageError.
func Open(dir string, opts Options) (*Engine, error) {
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	if opts.MustExist && !holdsStore(dir) {
		return nil, fmt.Errorf("%s %w", dir, ErrNoStore)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, describeOpenError(dir, err)
	}
	lock, err := lockFolder(dir, false)
	if err != nil {
		return nil, describeOpenError(dir, err)
	}
	e := &Engine{
		dir:      dir,
		logger:   opts.Logger,
		disk:     diskOf(dir, opts.MinFreeBytes),
		lock:     lock,
		requests: make(chan *request),
		closing:  make(chan struct{}),
	}
	if err := e.start(); err != nil {
		return nil, errors.Join(describeOpenError(dir, err), e.closeFiles())
	}
	e.background.Go(e.runWriter)
	e.tidy(e.boundMapped)
	return e, nil
}

func (e *Engine) start() (err error) {
	if err := e.disk.require(reserveBytes); err != nil {
		return err
	}
	s := &survey{dir: e.dir, format1: true} // a new folder starts as an empty one of format 1
	if holdsStore(e.dir) {
		s, err = surveyFolder(e.dir, false)
	} else {
		err = errors.Join(os.WriteFile(filepath.Join(e.dir, formatFile+unfinishedSuffix), nil, 0o600), syncFolder(e.dir))
	}
	if err != nil {
		return err
	}
	if len(s.damage) > 0 {
		return &DamageError{append(s.damage, s.bruises...)}
	}
	for _, bruise := range s.bruises {
		e.logger.Error("A file of packs is damaged: lenscol verify names the turns", zap.String("path", bruise.Path))
	}
	for _, l := range []layout{indexLayout, packsLayout} {
		dir := filepath.Join(e.dir, l.name)
		if err := errors.Join(os.MkdirAll(dir, 0o700), clearScratch(dir, s.format1)); err != nil {
			return err
		}
	}
	// What a crash left of these would outlive an erasure.
	if err := errors.Join(os.RemoveAll(filepath.Join(e.dir, repairingFolder)), os.RemoveAll(filepath.Join(e.dir, spareFile+unfinishedSuffix))); err != nil {
		return err
	}
	if e.index, err = openIndex(e.dir, e.logger); err != nil {
		return err
	}
	if e.packs, err = openPacks(e.dir, e.logger); err != nil {
		return err
	}
	e.long = &longFiles{dir: e.dir, live: references{}, dead: map[string]bool{}}
	maps.Copy(e.long.live, s.long)
	if s.format1 {
		err = e.adopt(s)
	} else {
		err = e.replay(s)
	}
	if err == nil && s.format < folderFormat {
		err = stampFormat(e.dir)
	}
	if err == nil {
		err = e.checkReferences(nil)
	}
	if err != nil {
		return err
	}
	return e.long.removeStrays()
}

// adopt gives a format 1 folder its spare and journal. Until the stamp, it is still a format 1 folder.
func (e *Engine) adopt(s *survey) (err error) {
	if err := e.finishFormat1(s); err != nil {
		return err
	}
	path, extent := filepath.Join(e.dir, spareFile), spareExtent{commit: firstCommit}
	err = writeFile(path, func(w io.Writer) (err error) {
		extent.end, err = writeSpare(w, firstCommit, e.eachToSpare)
		return err
	})
	if err != nil {
		return err
	}
	extent.rewritten = extent.end
	if e.spare, err = openSpare(path, extent); err != nil {
		return err
	}
	journal := filepath.Join(e.dir, journalFolder)
	if err := errors.Join(os.RemoveAll(journal), os.Mkdir(journal, 0o700), syncFolder(e.dir)); err != nil {
		return err
	}
	return e.startJournal(1, firstCommit, 1)
}

// underived is the tables that a repair cannot rebuild.
var underived = store.Range{To: []byte{'a'}}

func (e *Engine) eachToSpare(visit func(*store.Entry) error) error {
	s, release := e.snapshot(true)
	defer release()
	return s.scan(underived, e.failed, func(key, value []byte) error {
		kept := spared(run{{Key: key, Value: value}})[0]
		return visit(&store.Entry{Key: bytes.Clone(kept.Key), Value: bytes.Clone(kept.Value)})
	})
}

// replay applies the journal files again, in order. That ends the same whatever part of them the trees hold.
func (e *Engine) replay(s *survey) (err error) {
	if e.spare, err = openSpare(filepath.Join(e.dir, spareFile), s.spare); err != nil {
		return err
	}
	next := s.journal[len(s.journal)-1].number + 1
	oldest := next
	for _, file := range s.journal {
		if len(file.commits) == 0 {
			continue
		}
		if err := syncFile(journalPath(e.dir, file.number)); err != nil { // a killed process may not have
			return err
		}
		for _, commit := range file.after(s.spare.commit) {
			if err := e.spare.append(recordOf(spared(commit.changes())).numbered(commit.commit())); err != nil {
				return err
			}
		}
		oldest, e.waiting, e.earlier = min(oldest, file.number), &checkpoint{journal: file.number, bytes: recentBytes}, file.recent()
		if err := e.applyCheckpoint(); err != nil {
			return err
		}
	}
	return e.startJournal(next, s.lastCommit(), oldest)
}
