package jobs

import (
	"context"

	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// changesAtOnce is about how many changes a reader is given in one call.
const changesAtOnce = 4096

// Reader follows change logs from positions that are stored under its name. List the name in
// archive.Options.Readers, so that no log is trimmed ahead of it.
type Reader struct {
	Name   string
	Engine store.Engine
}

// CatchUp passes to handle, in order, every change of an instance that the reader had not finished when it was
// called. A change comes again after a failure, or if two processes catch up at once.
func (r Reader) CatchUp(ctx context.Context, instance string, handle func([]changelog.Change) error) error {
	log := changelog.New(r.Engine, store.SpaceOf(instance))
	at, err := log.Position(ctx, r.Name)
	if err != nil {
		return err
	}
	last, err := log.Last(ctx)
	if err != nil {
		return err
	}
	for at < last {
		changes, next, err := log.Read(ctx, at, changesAtOnce)
		if err != nil || next == at {
			return err
		}
		if err := handle(changes); err != nil {
			return err
		}
		var batch store.Batch
		log.Advance(&batch, r.Name, next)
		if err := r.Engine.Write(ctx, &batch); err != nil {
			return err
		}
		at = next
	}
	return nil
}
