package badger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// request is a batch on its way to a commit. Its sender encodes it, to keep the writer free.
type request struct {
	conditions []store.Entry
	// changes lie in journaled.
	changes           run
	journaled, spared record
	unsynced          bool

	err  error
	done chan struct{}
}

// groupBytes is the size at which a sync stops taking in more batches.
const groupBytes = 1 << 20

// Write shares a sync of the journal with the other batches that are waiting.
func (e *Engine) Write(ctx context.Context, batch *store.Batch) error {
	if err := keyrange.Check(batch); err != nil || len(batch.Changes) == 0 {
		return err
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()

	changes := runOf(batch.Changes)
	if err := e.disk.admit(changes.bytes(), batch.Sheddable, e.index.bytes.Load()); err != nil {
		return err
	}
	if slices.ContainsFunc(changes, isLong) {
		return e.submitWithFiles(ctx, batch, changes)
	}
	return e.submit(ctx, batch, changes)
}

// submitWithFiles puts a reference in the place of each long pack.
func (e *Engine) submitWithFiles(ctx context.Context, batch *store.Batch, changes run) (err error) {
	var paths []string
	defer func() {
		if err != nil && e.failed() == nil { // or else the journal may have the commit
			e.removeSoon(paths)
		}
	}()
	for i, change := range changes {
		if !isLong(change) {
			continue
		}
		r := newReference(change.Value)
		paths, changes[i] = append(paths, r.path(e.dir, change.Key)), &store.Entry{Key: change.Key, Value: r}
		if err := e.long.write(change.Key, r, change.Value); err != nil {
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
	}
	return e.submit(ctx, batch, changes)
}

func (e *Engine) submit(ctx context.Context, batch *store.Batch, changes run) error {
	req := &request{conditions: batch.Conditions, journaled: recordOf(changes), done: make(chan struct{})}
	req.changes = req.journaled.changes()
	for _, condition := range batch.Conditions {
		if _, changed := req.changes.search(condition.Key); !changed {
			return fmt.Errorf("the batch does not change the key %.20q of its condition", condition.Key)
		}
	}
	truth := spared(req.changes)
	req.spared, req.unsynced = recordOf(truth), batch.Unsynced && len(truth) == 0
	select {
	case e.requests <- req:
		<-req.done
		if batch.Handover && req.err == nil {
			e.handedOver.Store(true)
		}
		return req.err
	case <-ctx.Done():
		return heldBack(ctx)
	}
}

func heldBack(ctx context.Context) error {
	return fmt.Errorf("%w: it is busy: %w", store.ErrUnavailable, ctx.Err())
}

func (e *Engine) runWriter() {
	for idle := time.NewTimer(idleAfter); ; {
		select {
		case <-idle.C:
			e.tidy(e.rest)
		case first, open := <-e.requests:
			if !open {
				return
			}
			e.answer(e.gather(first))
			idle.Reset(idleAfter)
		}
	}
}

func (e *Engine) answer(group []*request) {
	e.writing.Lock()
	err := e.commit(group)
	e.writing.Unlock()
	for _, req := range group {
		if err != nil { // a conflict may have been with a batch that is now lost
			req.err = err
		}
		close(req.done)
	}
}

func (e *Engine) gather(first *request) []*request {
	group := []*request{first}
	for size := len(first.journaled); size < groupBytes; {
		select {
		case req := <-e.requests:
			group = append(group, req)
			size += len(req.journaled)
		default:
			return group
		}
	}
	return group
}

// commit makes durable, and then visible, each batch whose conditions hold after those before it.
func (e *Engine) commit(group []*request) error {
	if err := e.makeRoom(); err != nil {
		return err
	}
	var accepted []*request
	s, release := e.snapshot(true)
	for _, req := range group {
		if req.err = s.check(req.conditions); req.err == nil {
			accepted = append(accepted, req)
			s.latest = s.latest.with(req.changes)
		}
	}
	release()
	if err := e.log(accepted); err != nil {
		return e.fail(err)
	}
	e.mu.Lock()
	e.latest = s.latest
	e.mu.Unlock()
	for _, req := range accepted {
		e.removeSoon(e.long.replace(req.changes))
	}
	return nil
}

func (s snapshot) check(conditions []store.Entry) error {
	for _, want := range conditions {
		have, err := s.get(want.Key)
		if err != nil {
			return err
		}
		if (have == nil) != (want.Value == nil) || !bytes.Equal(have, want.Value) {
			return store.ErrConflict
		}
	}
	return nil
}

// log writes to the spare only what the journal has synced, so a spare that is ahead proves a loss.
func (e *Engine) log(group []*request) error {
	for _, req := range group {
		if err := e.journal.append(req.journaled); err != nil {
			return err
		}
		e.latestBytes += len(req.journaled) + changeBytes*len(req.changes)
	}
	if !slices.ContainsFunc(group, func(req *request) bool { return !req.unsynced }) {
		return nil
	}
	if err := e.journal.sync(); err != nil {
		return err
	}
	for _, req := range group {
		if err := e.spare.append(req.spared.numbered(req.journaled.commit())); err != nil {
			return err
		}
	}
	return nil
}
