package lenstest

import (
	"testing"
	"time"
)

// Patience is far beyond what anything that a test waits for takes, even on a busy machine.
const Patience = 2 * time.Minute

// Await waits until a condition holds. It asks on the caller's goroutine, so the condition may fail the test.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	// The pause grows, so that a long wait leaves the processor to what is waited for.
	for began := time.Now(); !condition(); time.Sleep(min(5*time.Millisecond+time.Since(began)/10, 200*time.Millisecond)) {
		if time.Since(began) > Patience {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// AvoidMidnight waits for the next day in UTC if this one is about to end, for a test that counts on a day's
// budget or total.
func AvoidMidnight() {
	const day = 24 * time.Hour
	if left := time.Until(time.Now().Truncate(day).Add(day)); left < Patience {
		time.Sleep(left + time.Second)
	}
}
