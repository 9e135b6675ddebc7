package badger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"go.uber.org/zap"
)

// checkAtStartBytes is the largest index that every start reads through.
const checkAtStartBytes = 8 << 20

// damageNote records that the index had a damaged block. Badger takes such a block for the end of its
// file, so the next compaction would leave a sound file that lacks keys, and no sign of it.
func (e *Engine) damageNote() string {
	return filepath.Join(e.dir, "index.damaged")
}

// noteIndexDamage reads the whole index. Damage that it has recorded is no error.
func (e *Engine) noteIndexDamage(ctx context.Context) (damaged bool, err error) {
	files, err := e.damagedFiles(ctx, e.index)
	if len(files) == 0 {
		return false, err
	}
	e.logger.Error("The index is damaged, and has lost keys: restore a backup, or run lenscol reindex", zap.Strings("files", files))
	return true, writeFile(e.damageNote(), func(w io.Writer) error {
		_, err := fmt.Fprintln(w, strings.Join(files, "\n"))
		return err
	})
}

// shedIndexDamage rewrites a damaged index. Until then Get finds keys behind a bad block that no scan reaches.
func (e *Engine) shedIndexDamage(ctx context.Context) error {
	if damaged, err := e.noteIndexDamage(ctx); !damaged || err != nil {
		return err
	}
	return e.withUpkeep(ctx, func() error { return e.purge(ctx, e.index) })
}

// CheckFiles reads every block of every file, and reports damage found now or in the index before.
func (e *Engine) CheckFiles(ctx context.Context) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	files, err := e.damagedFiles(ctx, e.packs)
	_, noteErr := e.noteIndexDamage(ctx)
	problems := []error{err, noteErr}
	for _, file := range files {
		problems = append(problems, fmt.Errorf("%s is damaged", file))
	}
	if _, err := os.Stat(e.damageNote()); err == nil {
		problems = append(problems, fmt.Errorf("the index is or was damaged, and has lost keys: restore a backup, "+
			"or run lenscol reindex and then delete %s, which names the files", e.damageNote()))
	}
	return errors.Join(problems...)
}

// damagedFiles stands in for Badger's VerifyChecksum, which panics on a block that does not decompress.
func (e *Engine) damagedFiles(ctx context.Context, t *tree) (paths []string, err error) {
	opts := t.db.Opts()
	for _, info := range t.db.Tables() {
		if err := e.interrupted(ctx); err != nil {
			return paths, err
		}
		path := table.NewFilename(info.ID, opts.Dir)
		content, err := os.ReadFile(path)
		if now, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && now.Size() == 0 {
			continue // compaction emptied and removed it meanwhile
		}
		if err != nil || !isSound(content, opts) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func isSound(content []byte, opts badgerdb.Options) (sound bool) {
	defer func() { _ = recover() }() // Badger slices by lengths that it has not checked yet
	file, err := table.OpenInMemoryTable(content, 0, &table.Options{Compression: opts.Compression, BlockSize: opts.BlockSize, ChkMode: options.OnBlockRead})
	if err != nil {
		return false
	}
	entries := file.NewIterator(table.NOCACHE)
	defer entries.Close()
	var count uint32
	for entries.Rewind(); entries.Valid(); entries.Next() {
		count++
	}
	return count == file.KeyCount()
}
