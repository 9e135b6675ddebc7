package badger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4/table"
)

// checkedPackBytes is how much of the newest packs a start reads through. It reads the whole index.
const checkedPackBytes = 256 << 20

// survey is what a folder holds, found without changing it.
type survey struct {
	dir    string
	format int
	// format1 folders have neither a journal nor a spare.
	format1 bool

	// damage keeps the store from opening. bruises do not: they are in packs, which check themselves.
	damage, bruises []Damage

	// journal holds the files that are still needed, in order, and preamble is the newest sound one.
	journal  []journalFile
	preamble preamble
	// spare is the zero value unless the spare is sound.
	spare        spareExtent
	index, packs surveyedTree
	// long is empty unless the spare is sound.
	long references
}

type surveyedTree struct {
	files []sortedFile
	// logged is what Badger's own logs hold. It is read only where it may be the one copy.
	logged []version
}

func (s *survey) note(path, problem string) {
	s.damage = append(s.damage, Damage{path, problem})
}

// surveyFolder needs the folder's lock. It fails only on what a repair cannot mend.
func surveyFolder(dir string, everyPack bool) (*survey, error) {
	format, err := readFormat(dir)
	if err != nil {
		return nil, err
	}
	s := &survey{dir: dir, format: format}
	if exists(filepath.Join(dir, repairedFolder)) {
		return nil, errors.New("a repair of it has not finished: run lenscol repair again")
	}
	long, err := os.Lstat(filepath.Join(dir, longFolder))
	if err == nil && !long.IsDir() { // a repair would replace a link, and leave its packs where no erasure reaches
		return nil, fmt.Errorf("%s must be a folder: to use another disk, link the whole data folder", filepath.Join(dir, longFolder))
	}
	journalErr := s.readJournal()
	newer := fmt.Sprintf("says format %d, newer than this lenscol's %d: upgrade lenscol", format, folderFormat)
	formatPath, sparePath := filepath.Join(dir, formatFile), filepath.Join(dir, spareFile)
	switch {
	case format > folderFormat && s.preamble.Format != folderFormat:
		return nil, fmt.Errorf("%s %s", formatPath, newer)
	case journalErr != nil:
		return nil, journalErr
	case long != nil: // which no earlier format has
	case format == 1 && s.lastCommit() <= firstCommit, format == 0 && len(s.journal) == 0 && !exists(sparePath):
		*s = survey{dir: dir, format1: true}
	}
	switch {
	case format > folderFormat:
		s.note(formatPath, newer+", unless no newer one has used the folder")
	case !exists(formatPath):
		s.note(formatPath, isMissing)
	case format == 0 || format == 1 && !s.format1:
		s.note(formatPath, "does not hold the folder's format version")
	}
	if !s.format1 {
		if err := s.readSpare(sparePath); err != nil {
			return nil, err
		}
	}
	if s.index, err = s.readTree(&indexLayout, true); err != nil {
		return nil, err
	}
	if s.packs, err = s.readTree(&packsLayout, everyPack); err != nil {
		return nil, err
	}
	if s.format1 {
		err = s.readFormat1Journals()
	}
	return s, err
}

func (s *survey) lastCommit() uint64 {
	if len(s.journal) == 0 {
		return 0
	}
	return s.journal[len(s.journal)-1].last
}

// readJournal goes from the newest file back to the oldest that is needed.
func (s *survey) readJournal() error {
	numbers, err := journalNumbers(s.dir)
	if len(numbers) == 0 {
		s.note(filepath.Join(s.dir, journalFolder), "has lost its files")
		return err
	}
	var next journalFile
	for number, oldest := numbers[len(numbers)-1], numbers[0]; number >= oldest; number-- {
		file, err := readJournalFile(s.dir, number)
		switch path := journalPath(s.dir, number); {
		case errors.Is(err, fs.ErrNotExist):
			s.note(path, isMissing)
		case err != nil:
			return err
		case file.preamble == nil, next.preamble != nil && file.last != next.before:
			s.note(path, failsChecksum)
		}
		if file.preamble != nil && s.preamble.Format == 0 {
			s.preamble, oldest = *file.preamble, file.preamble.Oldest
		}
		s.journal, next = slices.Insert(s.journal, 0, file), file
	}
	return nil
}

func (s *survey) readSpare(path string) error {
	long := references{}
	extent, err := measureSpare(path, long.applyRecord)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.note(path, isMissing)
	case err != nil:
		return err
	case extent.commit < max(s.preamble.Spared, firstCommit):
		s.note(path, failsChecksum)
	default:
		s.spare, s.long = extent, long
		if err := s.findLong(); err != nil {
			return err
		}
	}
	if n := len(s.journal); n > 0 && s.journal[n-1].preamble != nil && s.spare.commit > s.lastCommit() {
		last := s.journal[n-1].number
		s.note(journalPath(s.dir, last), fmt.Sprintf("%s, or %s is missing", failsChecksum, filepath.Base(journalPath(s.dir, last+1))))
	}
	return nil
}

// findLong looks for the files that the spare and the later commits refer to.
func (s *survey) findLong() error {
	for _, commit := range s.unspared() {
		s.long.applyRecord(commit)
	}
	for _, key := range slices.Sorted(maps.Keys(s.long)) {
		path := s.long[key].path(s.dir, []byte(key))
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
			s.note(path, isMissing)
		case err != nil:
			return err
		case info.Size() != s.long[key].size():
			s.note(path, hasOtherSize)
		}
	}
	return nil
}

// unspared returns the journal's commits that the spare lacks.
func (s *survey) unspared() (commits []record) {
	for _, file := range s.journal {
		commits = append(commits, file.after(s.spare.commit)...)
	}
	return commits
}

func (s *survey) readTree(l *layout, everyBlock bool) (t surveyedTree, err error) {
	dir := filepath.Join(s.dir, l.name)
	present, err := sortedFilesIn(dir)
	if errors.Is(err, fs.ErrNotExist) {
		s.note(dir, isMissing)
		return t, nil
	} else if err != nil {
		return t, err
	}
	listed, problem, err := readManifest(dir, s.preamble.Manifests[l.name])
	if err != nil {
		return t, err
	}
	if s.format1 {
		var accounted bool
		if t.logged, accounted, err = s.readFormat1Tree(l, listed, present); err != nil {
			return t, err
		} else if !accounted && problem == "" {
			problem = failsChecksum
		}
	}
	if problem != "" {
		s.note(manifestPath(dir), problem)
		listed.files = present
	}
	var checked int64
	for _, id := range slices.Backward(listed.files) {
		path := table.NewFilename(id, dir)
		file, err := l.checkSorted(path, everyBlock || checked < checkedPackBytes)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			s.note(path, isMissing)
			continue
		case err != nil:
			return t, err
		case file.state == broken:
			s.note(path, failsChecksum)
		case file.state == bruised:
			s.bruises = append(s.bruises, Damage{path, isBruised})
		}
		t.files, checked = append(t.files, file), checked+file.size
	}
	return t, nil
}

func sortedFilesIn(dir string) (ids []uint64, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if id, isSorted := table.ParseFileID(file.Name()); isSorted {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

func (f journalFile) recent() (r recent) {
	for _, commit := range f.commits {
		r = r.with(commit.changes())
	}
	return r
}
