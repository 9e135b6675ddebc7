package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// A shared database has no lock to show that a server is running, so each keeps changing this key.
var pulseKey = append([]byte{byte(store.TableMeta)}, "pulse"...)

func (a *Archive) pulse() {
	for wait.For(a.background, upkeepEvery) == nil {
		var batch store.Batch
		batch.Put(pulseKey, []byte(rand.Text()))
		_ = a.engine.Write(a.background, &batch) // upkeep reports a database that fails
	}
}

// RequireStopped fails if a server is running on the store. On a shared database it takes a few seconds.
func (a *Archive) RequireStopped(ctx context.Context) error {
	if a.engine.Exclusive() {
		return nil
	}
	before, err := store.GetOne(ctx, a.engine, pulseKey)
	if err == nil {
		err = wait.For(ctx, 3*upkeepEvery)
	}
	if err != nil {
		return err
	}
	after, err := store.GetOne(ctx, a.engine, pulseKey)
	if err == nil && !bytes.Equal(before, after) {
		return errors.New("a lenscol server is running on this database: stop every one first")
	}
	return err
}
