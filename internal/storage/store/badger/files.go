package badger

import (
	"bytes"
	"errors"
	"math"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// treeFiles is a source that reads a tree's sorted files without opening its database, and needs no MANIFEST:
// of a key's versions, the highest counts, wherever it is.
type treeFiles struct {
	tables []*table.Table
	// certain are the tables but for one, which has the doubtful keys: those read from bruised blocks.
	certain  []*table.Table
	doubtful map[string]bool
}

func openFiles(l *layout, t surveyedTree) (_ *treeFiles, err error) {
	f := &treeFiles{doubtful: map[string]bool{}}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	loose, bruises := slices.Clone(t.logged), []version{}
	for _, file := range t.files {
		if file.state == sound {
			if err := f.mapFile(l, file.path); err != nil {
				return nil, err
			}
			continue
		}
		certain, doubtful, err := l.salvage(file.path)
		if err != nil {
			return nil, err
		}
		for _, v := range doubtful {
			f.doubtful[string(l.wholeKey(y.ParseKey(v.key)))] = true
		}
		loose, bruises = append(loose, certain...), append(bruises, doubtful...)
	}
	if err := f.keepInMemory(loose); err != nil {
		return nil, err
	}
	f.certain = slices.Clip(f.tables)
	return f, f.keepInMemory(bruises)
}

func (f *treeFiles) mapFile(l *layout, path string) error {
	mapped, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	opened, err := table.OpenTable(mapped, table.Options{ReadOnly: true, Compression: l.compression, BlockSize: l.blockBytes})
	if err == nil {
		f.tables = append(f.tables, opened)
	}
	return err
}

func (f *treeFiles) keepInMemory(versions []version) error {
	if len(versions) == 0 {
		return nil
	}
	slices.SortFunc(versions, func(a, b version) int { return y.CompareKeys(a.key, b.key) })
	opts := table.Options{BlockSize: 4 << 10, TableSize: 1 << 20}
	builder := table.NewTableBuilder(opts)
	defer builder.Close()
	for _, v := range slices.CompactFunc(versions, func(a, b version) bool { return bytes.Equal(a.key, b.key) }) {
		builder.Add(v.key, v.ValueStruct, 0)
	}
	built, err := table.OpenInMemoryTable(builder.Finish(), 0, &opts)
	if err == nil {
		f.tables = append(f.tables, built)
	}
	return err
}

// close unmaps the files. Releasing a table would delete its file.
func (f *treeFiles) close() {
	for _, t := range f.tables {
		if !t.IsInmemory {
			_ = errors.Join(z.Munmap(t.Data), t.Fd.Close()) // nothing was written
		}
	}
}

// cell returns a copy, which has no value if the version is a deletion.
func (v version) cell() (c cell, live bool) {
	if v.Meta&bitDelete != 0 {
		return cell{}, false
	}
	return cell{v.UserMeta, append([]byte{}, v.Value...)}, true
}

func (f *treeFiles) lookUp(key []byte) (c cell, found bool, err error) {
	hash := y.Hash(key)
	only := treeFiles{}
	for _, t := range f.tables {
		if !t.DoesNotHave(hash) {
			only.tables = append(only.tables, t)
		}
	}
	err = only.scan(keyrange.Bounds{From: key, To: append(bytes.Clone(key), 0)}, false, func(_ []byte, own cell) error {
		c, found = own, true
		return nil
	})
	return c, found, err
}

func (f *treeFiles) scan(bounds keyrange.Bounds, reverse bool, visit func(key []byte, c cell) error) error {
	start, direction := bounds.From, 0
	if reverse {
		start, direction = bounds.To, table.REVERSED
	}
	var each []y.Iterator
	for _, t := range f.tables {
		if bytes.Compare(y.ParseKey(t.Smallest()), bounds.To) < 0 && bytes.Compare(y.ParseKey(t.Biggest()), bounds.From) >= 0 {
			each = append(each, t.NewIterator(direction))
		}
	}
	if len(each) == 0 || len(start) == 0 {
		return nil
	}
	versions := table.NewMergeIterator(each, reverse)
	defer versions.Close()
	for versions.Seek(y.KeyWithTs(start, math.MaxUint64)); versions.Valid(); {
		first := bytes.Clone(versions.Key())
		key := y.ParseKey(first)
		if !bounds.Holds(key) && !bytes.Equal(key, start) {
			break
		}
		c, live := version{first, versions.Value()}.cell()
		for versions.Next(); versions.Valid() && y.SameKey(versions.Key(), first); versions.Next() {
			if reverse { // which meets the highest version last
				c, live = version{first, versions.Value()}.cell()
			}
		}
		if live && bounds.Holds(key) {
			if err := visit(key, c); err != nil {
				return err
			}
		}
	}
	return nil
}
