package archive

import (
	"context"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Log is the instance's change log.
func (in *Instance) Log() changelog.Log { return in.filer.Log }

// LogPosition returns the end of the log, with everything acknowledged so far in it.
func (in *Instance) LogPosition(ctx context.Context) (changelog.Position, error) {
	s, err := in.current(ctx)
	if err != nil {
		return 0, err
	}
	return s.Logged, nil
}

// Changed returns a channel that is closed when this process next writes to the log. Others' writes must be polled for.
func (in *Instance) Changed() <-chan struct{} { return in.filer.Written.Wait() }

// Event is a change to a turn.
type Event struct {
	Kind changelog.Kind
	Turn otlp.TraceID
	// Entry is the turn as it is now, or nil if it was removed.
	Entry *catalog.Entry
}

// Watch sends every change to a turn after the call. It closes the channel when ctx ends, or when the reader
// has fallen so far behind that the log was trimmed past it.
func (in *Instance) Watch(ctx context.Context) <-chan Event {
	const buffered, poll = 256, 300 * time.Millisecond
	events := make(chan Event, buffered)
	seen, err := in.LogPosition(ctx)
	if err != nil {
		close(events)
		return events
	}
	go func() {
		defer close(events)
		for ctx.Err() == nil && in.archive.background.Err() == nil {
			changed, before := in.Changed(), seen
			var missed bool
			if seen, missed = in.send(ctx, seen, events); missed {
				return
			} else if seen != before {
				continue
			}
			select {
			case <-changed:
			case <-time.After(poll):
			case <-ctx.Done():
			}
		}
	}()
	return events
}

// send returns how far it came. After a failure the next poll tries again.
func (in *Instance) send(ctx context.Context, seen changelog.Position, events chan<- Event) (_ changelog.Position, missed bool) {
	const atOnce = 2000
	changes, next, err := in.Log().Read(ctx, seen, atOnce)
	if err != nil {
		return seen, false
	}
	if s, err := in.keeper.Get(ctx); err != nil || s.Trimmed > seen {
		return seen, err == nil
	}
	refs := make([]catalog.Ref, len(changes))
	for i, change := range changes {
		refs[i] = catalog.Ref{Start: change.Start, ID: change.Turn}
	}
	entries, err := in.filer.Catalog.Entries(ctx, refs...)
	if err != nil {
		return seen, false
	}
	for i, change := range changes {
		event := Event{Kind: change.Kind, Turn: change.Turn}
		if change.Kind == changelog.Changed {
			event.Entry = entries[i]
		}
		// A turn that is no longer where the change says has a later change.
		if change.Kind == changelog.SessionErased || change.Kind == changelog.Changed && event.Entry == nil {
			continue
		}
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	return next, false
}
