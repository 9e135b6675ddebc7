package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneMemory sets the garbage collector's pace, and has it work harder as the heap nears what the default
// limits need at most. The operator's own GOGC or GOMEMLIMIT turns it off.
func tuneMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(1 << 30)
		paceCollector(100)
	}
}

// paceCollector runs after each collection. Go lets garbage grow as large as the whole heap, but most of
// ours is text, which costs a collection nothing. So garbage may grow to twice the part with pointers.
func paceCollector(percent uint64) {
	const leastGarbage, step = 32 << 20, 5
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live, garbage := max(heap[0].Value.Uint64(), leastGarbage/2), max(2*heap[1].Value.Uint64(), leastGarbage)
	next := min(max(100*garbage/live/step*step, 10), 200)
	if next != percent { // each change stops the world
		debug.SetGCPercent(int(next))
	}
	runtime.AddCleanup(new(*byte), paceCollector, next)
}
