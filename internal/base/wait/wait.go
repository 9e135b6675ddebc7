// Package wait sleeps in a way that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For returns nil after a duration, or the context's error as soon as that has ended.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}
