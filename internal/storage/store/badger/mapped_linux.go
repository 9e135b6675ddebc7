package badger

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// boundMapped keeps the sorted files out of the process's resident memory. Badger reads and writes them through
// memory maps, so that would otherwise grow to the size of the store. Their pages stay in the kernel's cache.
func (e *Engine) boundMapped() error {
	const allowedGrowth, every = 24 << 20, 100 * time.Millisecond
	self, err := procfs.Self()
	for least := uint64(0); err == nil; {
		select {
		case <-e.closing:
			return nil
		case <-time.After(every):
		}
		var memory procfs.ProcStatm
		if memory, err = self.Statm(); err != nil {
			break
		}
		mapped := memory.SHRBytes()
		if least = min(least, mapped); mapped > least+allowedGrowth {
			_, release := e.snapshot(true) // a purge waits for whoever holds files open
			least, err = mapped, errors.Join(e.index.unmap(self), e.packs.unmap(self))
			release()
		}
	}
	if errors.Is(err, os.ErrNotExist) { // there is no /proc
		return nil
	}
	return err
}

// unmap takes only files that an iterator holds open, as the addresses of any other could be given to new memory.
func (t *tree) unmap(self procfs.Proc) error {
	dir, err := filepath.Abs(t.dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	before := t.db.Tables()
	txn := t.db.NewTransactionAt(0, false)
	defer txn.Discard()
	holding := txn.NewIterator(badgerdb.IteratorOptions{})
	defer holding.Close()
	sightings := map[string]int{}
	for _, file := range append(before, t.db.Tables()...) {
		sightings[table.NewFilename(file.ID, dir)]++
	}
	maps, err := self.ProcMaps()
	for _, m := range maps {
		if sightings[m.Pathname] == 2 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED) // only advice
		}
	}
	return err
}
