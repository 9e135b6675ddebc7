package engine

import (
	"context"
	"errors"
	"time"

	"github.com/lenscol/lenscol/router/backend"
)

var errStalePlan = errors.New("the backend began to fail while the task waited for it")

// takeSlot waits until a backend has room for another task's call. Nothing is reserved until then, so a task
// that still waits when the router stops costs nothing.
func (r *run) takeSlot(b *backend.Backend) error {
	wasTripped := b.Tripped()
	if err := r.take(b.Tasks); err != nil {
		return err
	}
	if err := r.take(b.Calls); err != nil {
		b.Tasks.Free()
		return err
	}
	if r.slot = b; b.Tripped() && !wasTripped {
		r.freeSlot()
		return errStalePlan
	}
	return nil
}

func (r *run) take(slots backend.Slots) error {
	if slots.TryTake() {
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	if left := time.Until(r.deadline); r.timeUp.Stop() {
		defer func() {
			r.deadline = time.Now().Add(left)
			r.timeUp.Reset(left)
		}()
	}
	select {
	case slots <- struct{}{}:
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	case <-r.closed:
		return ErrClosed
	}
}

func (r *run) freeSlot() {
	if b := r.slot; b != nil {
		r.slot = nil
		b.Calls.Free()
		b.Tasks.Free()
	}
}
