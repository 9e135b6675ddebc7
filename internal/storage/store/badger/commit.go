package badger

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	badgerdb "github.com/dgraph-io/badger/v4"
)

// entryBytes is no less than what Badger counts for an entry against a transaction's size.
func entryBytes(key, value []byte) int64 {
	return int64(len(key) + len(value) + 32)
}

// transaction is mutations that Badger applies atomically.
type transaction struct {
	tree      *tree
	mutations []mutation
}

// transactions reorders mutations and cuts them into as few transactions as Badger takes.
func (e *Engine) transactions(mutations []mutation) (all []transaction, totalBytes int64) {
	split := 0 // the index's mutations are moved before it
	for i, m := range mutations {
		if e.treeOf(m.Key) == e.index {
			mutations[split], mutations[i] = m, mutations[split]
			split++
		}
	}
	for _, rest := range []transaction{{e.index, mutations[:split]}, {e.packs, mutations[split:]}} {
		t, own := rest.tree, rest.mutations
		for len(own) > 0 {
			count, size := 0, entryBytes(nil, nil) // the mark that ends a transaction
			for count < len(own) && int64(count)+2 < t.db.MaxBatchCount() {
				next := entryBytes(own[count].Key, own[count].Value)
				if size+next >= t.db.MaxBatchSize() {
					break
				}
				count, size = count+1, size+next
			}
			all, own = append(all, transaction{t, own[:count]}), own[count:]
			totalBytes += size
		}
	}
	return all, totalBytes
}

// commit makes the mutations durable, then visible. If they need several transactions, a journal
// file holds them meanwhile, from which the next start finishes what a crash interrupted.
func (e *Engine) commit(mutations []mutation) error {
	all, size := e.transactions(mutations)
	if err := e.failed(); err != nil || len(all) == 0 {
		return err
	}
	if err := e.disk.require(reserveBytes + 2*size); err != nil {
		return err
	}
	var err error
	if len(all) == 1 {
		err = all[0].apply()
	} else {
		path := e.journalPath(all[0].tree)
		if err = writeFile(path, func(w io.Writer) error { return writeJournal(w, all) }); err == nil {
			err = applyJournaled(path, all)
		}
	}
	if err != nil {
		return e.fail(err)
	}
	e.publish(all)
	return nil
}

func (x transaction) apply() error {
	txn := x.tree.db.NewTransactionAt(x.tree.version, true)
	defer txn.Discard()
	for _, m := range x.mutations {
		var err error
		if m.Delete {
			err = txn.Delete(m.Key)
		} else {
			entry := badgerdb.NewEntry(m.Key, m.Value).WithMeta(m.Kind)
			if m.Replaces {
				entry = entry.WithDiscard()
			}
			err = txn.SetEntry(entry)
		}
		if err != nil {
			return err
		}
	}
	return txn.CommitAt(x.tree.version+1, nil)
}

func (e *Engine) publish(all []transaction) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, x := range all {
		if i == 0 || x.tree != all[i-1].tree {
			x.tree.version++
			x.tree.allowDiscard()
		}
	}
}

// journalPath names a journal after a tree whose writer is its author.
func (e *Engine) journalPath(t *tree) string {
	return filepath.Join(e.dir, t.name+".journal")
}

func writeJournal(w io.Writer, all []transaction) error {
	encoder := gob.NewEncoder(w)
	for _, x := range all {
		if err := encoder.Encode(x.mutations); err != nil {
			return err
		}
	}
	return nil
}

func readJournal(path string) ([]mutation, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var all []mutation
	for decoder := gob.NewDecoder(file); ; {
		var some []mutation
		if err := decoder.Decode(&some); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		all = append(all, some...)
	}
}

// applyJournaled removes the journal durably, or a replay could undo later commits.
func applyJournaled(path string, all []transaction) error {
	for _, x := range all {
		if err := x.apply(); err != nil {
			return err
		}
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (e *Engine) replayJournals() error {
	for _, t := range e.trees() {
		path := e.journalPath(t)
		if err := os.RemoveAll(path + unfinishedSuffix); err != nil {
			return err
		}
		mutations, err := readJournal(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		all, _ := e.transactions(mutations)
		if err := applyJournaled(path, all); err != nil {
			return err
		}
		e.publish(all)
	}
	return nil
}
