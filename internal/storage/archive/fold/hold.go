package fold

import (
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
)

const (
	// longestHold, in milliseconds, and heldRecords bound what a round leaves for the next.
	longestHold = 15_000
	heldRecords = 150_000
	// heldBytes bounds the packs that a held record keeps unfolded: a kill has them all read again.
	heldBytes = 256 << 20
	// overtaking is how many milliseconds a turn's root may get ahead of its children, in another request.
	overtaking = 100
)

// hold takes out of the round the turns that are about to grow, since filing a turn twice costs more than twice as
// much. The volumes then advance only to the first pack that has a record of theirs.
func (r *round) hold(m manner) {
	_, own := r.fold.unfolded()
	records, since := int(r.fold.AllHeld.Load())-own, r.holdsSince()
	settled := r.newest
	if m == underLoad {
		settled -= overtaking
	}
	for i, arrivals := range slices.Backward(r.turns) {
		if records+len(arrivals) <= heldRecords && arrivals[0].Arrived >= since && goesOn(arrivals, settled) {
			r.held, records, r.turns[i] = append(r.held, arrivals), records+len(arrivals), nil
		}
	}
	r.turns = slices.DeleteFunc(r.turns, func(arrivals filing.Arrivals) bool { return arrivals == nil })
	for _, arrivals := range r.held {
		for _, record := range arrivals {
			for i := range r.advances {
				if a := &r.advances[i]; a.volume.ID == record.At.Volume {
					a.packs, a.sealed = a.packs[:min(len(a.packs), int(record.At.Pack-a.volume.Packs))], false
				}
			}
		}
	}
}

// holdsSince is when the oldest record that may be held arrived.
func (r *round) holdsSince() int64 {
	since, size := r.newest-longestHold, int64(0)
	for _, a := range slices.Backward(r.advances) {
		for _, counts := range slices.Backward(a.packs) {
			if size += counts.PlainBytes; size > heldBytes {
				return max(since, counts.Last+1)
			}
		}
	}
	return since
}

// goesOn takes a turn for ended if it has a root, and nothing of it came after a time.
func goesOn(arrivals filing.Arrivals, settled int64) bool {
	if dialect.IsStream(arrivals[0].Turn) {
		return false
	}
	return arrivals[len(arrivals)-1].Arrived > settled || !slices.ContainsFunc(arrivals, mayBeRoot)
}

func mayBeRoot(r *packs.Record) bool {
	return r.Signal == otlp.Traces && (r.Facts.Parent.IsZero() || r.Facts.Entry)
}

// Patience is about how long the held records take to file. A shorter pause in ingest is not worth filing them early.
func (f *Fold) Patience() time.Duration {
	_, held := f.unfolded()
	return time.Duration(held) * 10 * time.Microsecond
}

// setHeld needs the lock.
func (f *Fold) setHeld(held int) {
	f.AllHeld.Add(int64(held - f.held))
	f.held = held
}

// keepHeld leaves only the held records in the packs of a round that was written.
func (f *Fold) keepHeld(r *round) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range r.offers {
		f.waiting, p.records = f.waiting-len(p.records), nil
	}
	held := 0
	for _, arrivals := range r.held {
		for _, record := range arrivals {
			if p := f.offered[packID{record.At.Volume, record.At.Pack}]; p != nil { // a repair may have dropped it
				held, p.records = held+1, append(p.records, *record)
			}
		}
	}
	f.waiting += held
	f.setHeld(held)
}
