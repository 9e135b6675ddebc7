package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneMemory sets the garbage collector's pace, and has it work harder as the heap nears what the default
// limits need at most. The operator's own GOGC or GOMEMLIMIT turns it off.
func tuneMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector(pace{percent: 100, room: 320 << 20})
	}
}

// softLimit leaves the rest of 1 GiB to the program and its mapped files. It gives way a little to a large
// live heap, which would otherwise be collected without a pause.
func softLimit(live uint64) int64 { return int64(min(max(live+live/3, 768<<20), 896<<20)) }

// pace is what the last collection left.
type pace struct {
	percent, garbage uint64
	// room is the largest that the heap has been allowed to grow.
	room uint64
	at   time.Time
}

// paceCollector runs after each collection. Go lets garbage grow as large as the whole heap, but most of
// ours is text, which costs a collection nothing. So garbage may grow to a little more than the part with pointers. Within
// the room that the heap has had, it may also grow enough to keep collections a quarter of a second apart.
func paceCollector(last pace) {
	const leastGarbage, mostExtra, spacing, step = 32 << 20, 32 << 20, 250 * time.Millisecond, 5
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live, scanned := max(heap[0].Value.Uint64(), leastGarbage/2), heap[1].Value.Uint64()
	spaced := last.garbage * uint64(spacing) / uint64(max(time.Since(last.at), time.Millisecond))
	garbage := max(scanned+min(scanned, mostExtra), leastGarbage, min(spaced, last.room-min(live, last.room)))
	percent := min(max(100*garbage/live/step*step, 10), 400)
	if percent != last.percent { // each change stops the world
		debug.SetGCPercent(int(percent))
	}
	if limit := softLimit(live); limit != debug.SetMemoryLimit(-1) {
		debug.SetMemoryLimit(limit)
	}
	garbage = live * percent / 100
	runtime.AddCleanup(new(*byte), paceCollector, pace{percent, garbage, max(last.room, live+garbage), time.Now()})
}
