package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneMemory sets the garbage collector's pace, and a memory limit that follows the heap's size.
// The operator's own GOGC or GOMEMLIMIT turns it off.
func tuneMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector(pace{percent: 100, room: 320 << 20})
	}
}

// softLimit is the highest limit. It leaves the rest of 1 GiB to the program and its mapped files. It gives way a little to a large
// live heap, which would otherwise be collected without a pause.
func softLimit(live uint64) uint64 { return min(max(live+live/3, 768<<20), 896<<20) }

// A large heap costs more to collect, so its garbage may grow to half of it, while both fit in busyHeap.
const busyHeap = 400 << 20

// pace is what the last collection left.
type pace struct {
	percent, garbage uint64
	// room is the largest that the heap has been allowed to grow.
	room uint64
	at   time.Time
}

// paceCollector runs after each collection. Go lets garbage grow as large as the whole heap, but most of
// ours is text, which costs a collection nothing. So garbage may grow to a little more than the part with pointers. Within
// the room that the heap has had, it may also grow enough to keep collections some way apart.
func paceCollector(last pace) {
	const leastGarbage, mostExtra, spacing, step = 32 << 20, 32 << 20, 400 * time.Millisecond, 5
	live, scanned := max(bytesOf("/gc/heap/live"), leastGarbage/2), bytesOf("/gc/scan/heap")
	spaced := last.garbage * uint64(spacing) / uint64(max(time.Since(last.at), time.Millisecond))
	spare := max(last.room, min(live+live/2, busyHeap), live) - live
	garbage := max(scanned+min(scanned, mostExtra), leastGarbage, min(spaced, spare))
	percent := min(max(100*garbage/live/step*step, 10), 400)
	if percent != last.percent { // each change stops the world
		debug.SetGCPercent(int(percent))
	}
	garbage = live * percent / 100
	room := max(last.room, live+garbage)
	if limit := int64(min(limitFor(room), softLimit(live))); limit != debug.SetMemoryLimit(-1) {
		debug.SetMemoryLimit(limit)
	}
	runtime.AddCleanup(new(*byte), paceCollector, pace{percent, garbage, room, time.Now()})
}

// limitFor keeps the heap near its room. The percentage alone cannot: it is applied to what the next collection
// finds live, which may be twice as much.
func limitFor(room uint64) uint64 {
	const step = 32 << 20
	besides := bytesOf("/memory/classes/heap/unused", "/memory/classes/heap/stacks", "/memory/classes/metadata/other", "/memory/classes/metadata/mspan/inuse", "/memory/classes/other")
	return (room + room/16 + besides + step) / step * step
}

// bytesOf adds up some of the runtime's metrics.
func bytesOf(names ...string) (sum uint64) {
	samples := make([]metrics.Sample, len(names))
	for i, name := range names {
		samples[i].Name = name + ":bytes"
	}
	metrics.Read(samples)
	for _, s := range samples {
		sum += s.Value.Uint64()
	}
	return sum
}
