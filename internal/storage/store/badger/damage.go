package badger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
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
	isBruised     = "fails its checksum"
	hasOtherSize  = "is not of the size that was written"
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

// checkBeforeRewrite stops all writes if a file with keys under the prefixes has gone bad, which a start may not
// have seen. Rewriting it would drop the keys behind the damage, and every sign of it.
func (e *Engine) checkBeforeRewrite(ctx context.Context, t *tree, prefixes ...[]byte) error {
	for _, info := range t.db.Tables() {
		held := keyrange.Bounds{From: y.ParseKey(info.Left), To: append(bytes.Clone(y.ParseKey(info.Right)), 0)}
		if !slices.ContainsFunc(prefixes, func(prefix []byte) bool { return !keyrange.Of(store.Range{Prefix: prefix}).Within(held).Empty() }) {
			continue
		}
		if err := e.interrupted(ctx); err != nil {
			return err
		}
		path := table.NewFilename(info.ID, t.dir)
		file, err := t.checkSorted(path, true)
		if now, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && now.Size() == 0 {
			continue // compaction emptied and removed it meanwhile
		}
		if err != nil {
			return err
		}
		if file.state == broken {
			return e.fail(&DamageError{[]Damage{{path, failsChecksum}}})
		}
	}
	return nil
}
