// Package wait sleeps and locks in ways that a context can cut short, and reads how long a server asks for.
package wait

import (
	"context"
	"net/http"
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

// RetryAfter returns how long a reply asks its caller to wait, or 0. OpenAI and Azure also say it in milliseconds.
func RetryAfter(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return max(0, wait)
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return max(0, wait)
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
