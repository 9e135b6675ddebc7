package badger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	journalFolder = "journal"
	pageBytes     = 4 << 10
	// paddingBytes of zeros go ahead of small commits. Their syncs then change neither the file's size
	// nor its extents, which would each cost a commit of the file system's own journal.
	paddingBytes = 128 << 10
)

// preamble is the first record of a journal file, which has the number of the commit before the file.
// It says what the other files must hold, so that one that is lost or cut short is noticed.
type preamble struct {
	Format int `json:"format"`
	// Oldest is the first journal file whose commits may not all be in sorted files.
	Oldest int `json:"oldest"`
	// Spared is the last commit that the spare has synced.
	Spared    uint64                  `json:"spared"`
	Manifests map[string]manifestMark `json:"manifests"`
}

// journal appends to one journal file, with plain writes. Badger syncs its own logs through memory maps,
// where the kernel writes back a whole large page, up to 2 MiB, for each byte that changed.
type journal struct {
	file         *os.File
	number       int
	end, padded  int64
	commit       uint64 // the last one written
	needsSyncing bool
}

func journalPath(dir string, number int) string {
	return filepath.Join(dir, journalFolder, fmt.Sprintf("%08d.log", number))
}

func journalNumbers(dir string) (numbers []int, err error) {
	files, err := os.ReadDir(filepath.Join(dir, journalFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		var number int
		if _, err := fmt.Sscanf(file.Name(), "%d.log", &number); err == nil && filepath.Base(journalPath(dir, number)) == file.Name() {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// startJournal makes a journal file, and then removes those that it says are not needed.
func startJournal(dir string, number int, commit uint64, p preamble) (*journal, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	first, path := newRecord(body).numbered(commit), journalPath(dir, number)
	if err := writeFile(path, func(w io.Writer) error { _, err := w.Write(first); return err }); err != nil {
		return nil, err
	}
	numbers, err := journalNumbers(dir)
	for _, old := range numbers {
		if old < p.Oldest {
			err = errors.Join(err, os.Remove(journalPath(dir, old)))
		}
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	return &journal{file: file, number: number, end: int64(len(first)), commit: commit}, err
}

// append numbers a record and writes it.
func (j *journal) append(r record) error {
	j.commit++
	j.needsSyncing = true
	_, err := j.file.WriteAt(r.numbered(j.commit), j.end)
	j.end += int64(len(r))
	if err != nil || j.end <= j.padded || len(r) > paddingBytes/16 {
		return err
	}
	// A page at a time, or the kernel would keep them as one large page.
	zeros := make([]byte, pageBytes)
	for j.padded = j.end; err == nil && j.padded < j.end+paddingBytes; {
		var n int
		n, err = j.file.WriteAt(zeros[j.padded%pageBytes:], j.padded)
		j.padded += int64(n)
	}
	return err
}

func (j *journal) sync() error {
	if !j.needsSyncing {
		return nil
	}
	j.needsSyncing = false
	return syncData(j.file)
}

// journalFile is a journal file that has been read.
type journalFile struct {
	number int
	// preamble is nil if it is damaged.
	preamble *preamble
	// before is the commit before the file, and last is the last of commits.
	before, last uint64
	commits      []record
	// rest follows the last sound commit: padding, a write that a crash cut short, or damage.
	rest []byte
}

func readJournalFile(dir string, number int) (journalFile, error) {
	f := journalFile{number: number}
	content, err := os.ReadFile(journalPath(dir, number))
	if err != nil {
		return f, err
	}
	end, err := eachRecord(bytes.NewReader(content), int64(len(content)), func(r record) error {
		f.last = r.commit()
		if f.preamble != nil {
			f.commits = append(f.commits, r)
			return nil
		}
		f.before = r.commit()
		return json.Unmarshal(r.body(), &f.preamble)
	})
	f.rest = bytes.Clone(content[end:])
	return f, err
}

func (f journalFile) after(commit uint64) []record {
	return slices.DeleteFunc(slices.Clone(f.commits), func(r record) bool { return r.commit() <= commit })
}

// strays returns the sound records that lie past damage.
func (f journalFile) strays() (records []record) {
	for rest := f.rest; len(rest) > 0; {
		skip := bytes.Index(rest[1:], []byte(recordMagic))
		if skip < 0 {
			break
		}
		rest = rest[1+skip:]
		end, _ := eachRecord(bytes.NewReader(rest), int64(len(rest)), func(r record) error { // memory cannot fail
			records = append(records, r)
			return nil
		})
		rest = rest[end:]
	}
	return records
}
