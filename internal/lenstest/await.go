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
func AvoidMidnight() { AvoidMidnightIn(time.UTC) }

// AvoidMidnightIn is AvoidMidnight for the days of another zone.
func AvoidMidnightIn(zone *time.Location) {
	year, month, day := time.Now().In(zone).Date()
	if left := time.Until(time.Date(year, month, day+1, 0, 0, 0, 0, zone)); left < Patience {
		time.Sleep(left + time.Second)
	}
}
