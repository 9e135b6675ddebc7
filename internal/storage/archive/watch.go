package archive

import (
	"context"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// The latest folds leave the turns that they changed in a ring of keys, for watchers in any process.
const (
	ringSlots = 16
	slotTurns = 256
	watchPoll = 300 * time.Millisecond
)

func (in *Instance) slotKey(change uint64) []byte {
	return in.space.Key(store.TableChanges, []byte{byte(change % ringSlots)})
}

func (in *Instance) announce(h *head, batch *store.Batch, changes []catalog.Change) {
	var refs []catalog.Ref
	for _, change := range changes[max(0, len(changes)-slotTurns):] {
		if change.New != nil {
			refs = append(refs, change.New.Ref())
		}
	}
	if len(refs) > 0 {
		h.Changes++
		batch.Put(in.slotKey(h.Changes), appendRefs(nil, refs))
	}
}

// Watch sends the turns that change after the call, and closes the channel when ctx ends. It holds up
// nothing: a reader that falls behind, or ingest of thousands of turns a second, skips some.
func (in *Instance) Watch(ctx context.Context) <-chan catalog.Entry {
	turns := make(chan catalog.Entry, slotTurns)
	h, err := in.catchUp(ctx)
	if err != nil {
		close(turns)
		return turns
	}
	go func() {
		defer close(turns)
		for seen := h.Changes; ctx.Err() == nil && in.background.Err() == nil; {
			raised := in.watchers.wait()
			seen = in.sendChanges(ctx, seen, turns)
			select {
			case <-raised:
			case <-time.After(watchPoll):
			case <-ctx.Done():
			}
		}
	}()
	return turns
}

// sendChanges returns the last change that it sent. After a failure the next poll tries again.
func (in *Instance) sendChanges(ctx context.Context, seen uint64, turns chan<- catalog.Entry) uint64 {
	h, err := in.head(ctx)
	if err != nil {
		return seen
	}
	for seen = max(seen, h.Changes-min(h.Changes, ringSlots)); seen < h.Changes; seen++ {
		slot, err := store.GetOne(ctx, in.engine, in.slotKey(seen+1))
		if err != nil {
			break
		}
		entries, err := in.catalog.Entries(ctx, readRefs(slot)...)
		if err != nil {
			break
		}
		for _, entry := range entries {
			if entry == nil {
				continue
			}
			select {
			case turns <- *entry:
			case <-ctx.Done():
			}
		}
	}
	return seen
}

// signal wakes everyone who waits.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
