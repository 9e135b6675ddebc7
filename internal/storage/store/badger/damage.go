package badger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/dgraph-io/badger/v4/table"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Damage is a file or folder that is not as it was written.
type Damage struct {
	Path string
	// Problem completes a sentence that starts with the path.
	Problem string
}

func (d Damage) String() string {
	return d.Path + " " + d.Problem
}

const (
	isMissing     = "is missing"
	failsChecksum = "is cut short or fails its checksum"
)

// DamageError names the damage in a data folder. It is a store.ErrDamaged.
type DamageError struct {
	Files []Damage
}

func (e *DamageError) Error() string {
	lines := []string{"the data folder is damaged: stop its server and run lenscol repair, or restore a backup"}
	for _, file := range e.Files {
		lines = append(lines, file.String())
	}
	return strings.Join(lines, "\n  ")
}

func (*DamageError) Unwrap() error {
	return store.ErrDamaged
}

// catchDamage is deferred around Badger's reads, which panic on some damage.
func catchDamage(err *error) {
	if recover() != nil {
		*err = fmt.Errorf("%w: a file of the data folder cannot be read: lenscol verify names it", store.ErrDamaged)
	}
}

// checkIndex stops all writes if a file of the index has gone bad since the start.
// Rewriting it would drop the keys behind the damage, and every sign of it.
func (e *Engine) checkIndex(ctx context.Context) error {
	for _, info := range e.index.db.Tables() {
		if err := e.interrupted(ctx); err != nil {
			return err
		}
		path := table.NewFilename(info.ID, e.index.dir)
		file, err := e.index.checkSorted(path, true)
		if now, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && now.Size() == 0 {
			continue // compaction emptied and removed it meanwhile
		}
		if err != nil {
			return err
		}
		if file.state != sound {
			return e.fail(&DamageError{[]Damage{{path, failsChecksum}}})
		}
	}
	return nil
}
