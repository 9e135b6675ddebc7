package upkeep

import "time"

const (
	shortestRest, longestRest = 30 * time.Millisecond, 500 * time.Millisecond
	// restToWork is how many times as long as it has worked a repack rests, beside ingest or reads.
	restToWork = 4
	// burstPatience is how long one repack may stand still for bursts of reads, over all of them.
	burstPatience = time.Minute
)

// load is what else an instance is doing.
type load struct {
	sinceWrite, sinceRead time.Duration
	readsInBurst          bool
	inHaste, longBacklog  bool
}

// rests says how a repack that nothing waits for gives way.
type rests struct {
	// stood is how long it has stood still for bursts.
	stood time.Duration
}

// after returns how long to rest after some work, and whether to ask again before doing more.
func (r *rests) after(worked time.Duration, l load) (rest time.Duration, again bool) {
	switch {
	case l.readsInBurst && l.sinceWrite > time.Second && r.stood < burstPatience:
		r.stood += shortestRest
		return shortestRest, true
	case l.inHaste && !l.longBacklog:
		return shortestRest, true
	case l.longBacklog || min(l.sinceWrite, l.sinceRead) > shortestRest:
		return 0, false
	}
	return min(max(restToWork*worked, shortestRest), longestRest), false
}
