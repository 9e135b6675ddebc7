package badger

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// request is a batch on its way to a commit.
type request struct {
	batch *store.Batch
	bytes int64
	err   error
	done  chan struct{}
}

// groupBytes is the size at which a commit stops taking in more batches.
const groupBytes = 256 << 10

// Write shares a synced commit with the other batches that are waiting for the same tree.
func (e *Engine) Write(ctx context.Context, batch *store.Batch) error {
	if err := keyrange.Check(batch); err != nil || len(batch.Changes) == 0 {
		return err
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()

	req := &request{batch: batch, done: make(chan struct{})}
	t, spansTrees := e.treeOf(batch.Changes[0].Key), false
	for _, change := range batch.Changes {
		req.bytes += entryBytes(change.Key, change.Value)
		spansTrees = spansTrees || e.treeOf(change.Key) != t
	}
	if batch.Sheddable {
		if err := e.disk.admitNewData(req.bytes, e.index.tableBytes()); err != nil {
			return err
		}
	}
	if spansTrees {
		return e.holding(ctx, e.index, func() error {
			return e.holding(ctx, e.packs, func() error {
				e.commitGroup([]*request{req}, e.trees()...)
				return req.err
			})
		})
	}
	select {
	case t.requests <- req:
		<-req.done
		return req.err
	case <-ctx.Done():
		return heldBack(ctx)
	}
}

func heldBack(ctx context.Context) error {
	return fmt.Errorf("%w: it is busy: %w", store.ErrUnavailable, ctx.Err())
}

// holding runs do in the place of a tree's writer. Writes wait meanwhile.
func (e *Engine) holding(ctx context.Context, t *tree, do func() error) error {
	released := make(chan struct{})
	select {
	case t.holds <- released:
		defer close(released)
		if err := e.failed(); err != nil {
			return err
		}
		return do()
	case <-ctx.Done():
		return heldBack(ctx)
	}
}

func (e *Engine) runWriter(t *tree) {
	for {
		select {
		case released := <-t.holds:
			<-released
		case first, open := <-t.requests:
			if !open {
				return
			}
			e.commitGroup(t.gather(first), t)
		}
	}
}

func (t *tree) gather(first *request) []*request {
	group := []*request{first}
	for size := first.bytes; size < groupBytes; {
		select {
		case req := <-t.requests:
			group = append(group, req)
			size += req.bytes
		default:
			return group
		}
	}
	return group
}

// commitGroup writes each batch whose conditions hold after those before it. The caller is the trees' only writer.
func (e *Engine) commitGroup(group []*request, trees ...*tree) {
	s := e.snapshot(trees...)
	staged := make(map[string]store.Entry, len(group[0].batch.Changes))
	for _, req := range group {
		if req.err = e.checkConditions(s, staged, req.batch.Conditions); req.err == nil {
			for _, change := range req.batch.Changes {
				staged[string(change.Key)] = change
			}
		}
	}
	mutations, err := e.mutationsOf(s, staged)
	e.release(s)
	if err == nil {
		err = e.commit(mutations)
	}
	for _, req := range group {
		if err != nil { // a conflict may have been with a batch that is now lost
			req.err = err
		}
		close(req.done)
	}
}

func (e *Engine) checkConditions(s snapshot, staged map[string]store.Entry, conditions []store.Entry) error {
	for _, want := range conditions {
		have, isStaged := staged[string(want.Key)]
		if !isStaged {
			t := e.treeOf(want.Key)
			if !slices.ContainsFunc(s, func(r *reader) bool { return r.tree == t }) {
				return fmt.Errorf("the batch does not change the key %.20q of its condition", want.Key)
			}
			var err error
			if have.Value, err = t.get(s.of(t), want.Key); err != nil {
				return err
			}
		}
		if (have.Value == nil) != (want.Value == nil) || !bytes.Equal(have.Value, want.Value) {
			return store.ErrConflict
		}
	}
	return nil
}

func (e *Engine) mutationsOf(s snapshot, staged map[string]store.Entry) ([]mutation, error) {
	mutations := make([]mutation, 0, len(staged))
	// In key order, each insert finds the memtable's path in the processor's cache.
	for _, change := range slices.SortedFunc(maps.Values(staged), func(a, b store.Entry) int { return bytes.Compare(a.Key, b.Key) }) {
		t := e.treeOf(change.Key)
		var err error
		if mutations, err = t.appendMutations(mutations, s.of(t), change.Key, change.Value); err != nil {
			return nil, err
		}
	}
	return mutations, nil
}
