package fold

import (
	"sync"
	"time"
)

// A burst of reads has no pause this long. Past longestBurst, it counts as steady.
const burstPause, longestBurst = 100 * time.Millisecond, time.Minute

// Reads tells when reads asked the fold to catch up, for the work that gives way to them.
type Reads struct {
	mu          sync.Mutex
	last, burst time.Time
}

func (r *Reads) note() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.last) >= burstPause {
		r.burst = now
	}
	r.last = now
}

// Since is how long ago the last one came.
func (r *Reads) Since() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.last)
}

// InBurst reports that they are coming without a pause, and have not for long.
func (r *Reads) InBurst() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.last) < burstPause && time.Since(r.burst) < longestBurst
}
