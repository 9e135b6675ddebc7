package mongo

import (
	"context"

	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Silence is how long a session may give no sign.
const Silence = silence

// WriteSlowly calls pause between a batch's writes and their commit.
func (e *Engine) WriteSlowly(ctx context.Context, batch *store.Batch, pause func()) error {
	p, err := planOf(batch)
	if err != nil {
		return err
	}
	return e.transact(ctx, func(ctx context.Context) error {
		defer pause()
		return e.apply(ctx, p)
	})
}

// Abandon leaves a batch's transaction open, as a process does that is killed inside it.
func (e *Engine) Abandon(ctx context.Context, batch *store.Batch) error {
	p, err := planOf(batch)
	if err != nil {
		return err
	}
	if err := e.transact(ctx, func(context.Context) error { return nil }); err != nil {
		return err
	}
	s := e.idle.take()
	if err := s.StartTransaction(); err != nil {
		return err
	}
	return e.apply(driver.NewSessionContext(ctx, s.Session), p)
}
