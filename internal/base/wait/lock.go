package wait

import (
	"context"
	"sync"
)

// Lock is a mutex for work that calls the store, whose holder may be held up for longer than a waiter has.
// The zero value is unlocked.
type Lock struct {
	made sync.Once
	held chan struct{}
}

func (l *Lock) slot() chan struct{} {
	l.made.Do(func() { l.held = make(chan struct{}, 1) })
	return l.held
}

// TryTake takes the lock if it is free.
func (l *Lock) TryTake() bool {
	select {
	case l.slot() <- struct{}{}:
		return true
	default:
		return false
	}
}

// Take returns nil with the lock, or the context's error without it.
func (l *Lock) Take(ctx context.Context) error {
	select {
	case l.slot() <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release gives the lock to the longest waiter.
func (l *Lock) Release() { <-l.held }
