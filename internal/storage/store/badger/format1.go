package badger

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// A format 1 folder has the same two trees, but its commits were made durable in Badger's own logs (.mem).
// One that needed several transactions waited meanwhile in a file named after a tree, as gob.

// format1Change is one Badger entry of such a commit.
type format1Change struct {
	Key, Value []byte
	Kind       kind
	Delete     bool
}

func format1Journals(dir string) []string {
	return []string{filepath.Join(dir, indexLayout.name+".journal"), filepath.Join(dir, packsLayout.name+".journal")}
}

// readFormat1Journal returns what it could read, and whether that was all.
func readFormat1Journal(path string) (all []format1Change, whole bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	defer file.Close()
	for decoder := gob.NewDecoder(file); ; {
		var some []format1Change
		if err := decoder.Decode(&some); err != nil {
			return all, errors.Is(err, io.EOF), nil
		}
		all = append(all, some...)
	}
}

// readFormat1Journals adds their changes to the survey, as the newest versions.
func (s *survey) readFormat1Journals() error {
	for _, path := range format1Journals(s.dir) {
		changes, whole, err := readFormat1Journal(path)
		if err != nil {
			return err
		}
		if !whole {
			s.note(path, failsChecksum)
		}
		for _, change := range changes {
			t, v := &s.index, version{y.KeyWithTs(change.Key, math.MaxUint64), y.ValueStruct{UserMeta: change.Kind, Value: change.Value}}
			if isPack(change.Key) {
				t = &s.packs
			}
			if change.Delete {
				v.Meta = bitDelete
			}
			t.logged = append(t.logged, v)
		}
	}
	return nil
}

// finishFormat1 leaves all that a format 1 folder holds in sorted files.
func (e *Engine) finishFormat1(s *survey) error {
	for t, logged := range map[*tree][]version{e.index: s.index.logged, e.packs: s.packs.logged} {
		w := t.newWriter()
		for _, v := range logged {
			if y.ParseTs(v.key) == math.MaxUint64 { // Badger has read its logs itself
				c, _ := v.cell()
				w.put(y.ParseKey(v.key), c, true)
			}
		}
		if err := w.finish(); err != nil {
			return err
		}
		if len(logged) > 0 {
			if err := e.flush(t); err != nil {
				return err
			}
		}
	}
	e.index.findSplitKeys()
	for _, path := range format1Journals(e.dir) {
		if err := errors.Join(os.RemoveAll(path), os.RemoveAll(path+unfinishedSuffix)); err != nil {
			return err
		}
	}
	return nil
}

// readFormat1Tree reads a tree's logs, and reports whether its MANIFEST accounts for all of its files.
// Only a crash, which leaves a log behind, also leaves a file that is not listed, and then its keys are elsewhere too.
func (s *survey) readFormat1Tree(l *layout, listed manifest, present []uint64) (logged []version, accounted bool, err error) {
	dir := filepath.Join(s.dir, l.name)
	logs, err := logsIn(dir)
	if err != nil {
		return nil, false, err
	}
	for _, path := range logs {
		versions, whole, err := readLog(path)
		if err != nil {
			return nil, false, err
		}
		if !whole {
			s.note(path, failsChecksum)
		}
		logged = append(logged, versions...)
	}
	if len(logs) == 0 {
		return nil, !listed.torn && !slices.ContainsFunc(present, func(id uint64) bool { return !slices.Contains(listed.files, id) }), nil
	}
	var lastListed uint64
	var unlisted []uint64
	for _, id := range present {
		file, err := l.checkSorted(table.NewFilename(id, dir), false)
		if err != nil {
			return nil, false, err
		}
		if slices.Contains(listed.files, id) {
			lastListed = max(lastListed, file.maxVersion)
		} else {
			unlisted = append(unlisted, file.maxVersion)
		}
	}
	return logged, !slices.ContainsFunc(unlisted, func(last uint64) bool {
		return last > lastListed && (len(logged) == 0 || last < y.ParseTs(logged[0].key))
	}), nil
}

func logsIn(dir string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".mem" {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}

// readLog returns what is finished in one of Badger's logs. It is not whole if a transaction
// ends after an entry that fails its checksum: Badger would drop all from that entry on.
func readLog(path string) (versions []version, whole bool, err error) {
	const logHeaderBytes = 20
	rest, err := os.ReadFile(path)
	rest = rest[min(len(rest), logHeaderBytes):]
	finished, failed := 0, false
	whole = true
	for len(rest) > 2 {
		// Badger's byte, the kind, the lengths of key and value, the expiry, the key, the value, and a checksum.
		var numbers [3]uint64
		at := 2
		for i := range numbers {
			var n int
			numbers[i], n = binary.Uvarint(rest[at:])
			at += max(n, 0)
		}
		keyEnd := uint64(at) + min(numbers[0], math.MaxUint32)
		end := keyEnd + min(numbers[1], math.MaxUint32)
		if numbers[0] == 0 || end+4 > uint64(len(rest)) {
			break
		}
		switch {
		case checksum(rest[:end]) != binary.BigEndian.Uint32(rest[end:]):
			failed = true
		case rest[0]&bitEndsTxn != 0:
			finished, whole = len(versions), !failed
		default:
			versions = append(versions, version{rest[at:keyEnd], y.ValueStruct{Meta: rest[0], UserMeta: rest[1], Value: rest[keyEnd:end]}})
			if rest[0]&bitTxn == 0 { // an upgrade that was cut short wrote it, in no transaction
				finished, whole = len(versions), !failed
			}
		}
		rest = rest[end+4:]
	}
	return versions[:finished], whole, err
}
