package writer

import (
	"runtime"
	"time"
)

const (
	// calmBytes of new text a second, for each core, take about a fifth of the processor to compress.
	calmBytes = 24 << 20
	// Haste begins when ingest is hasteLead ahead of that pace, and ends within hasteTail of its slowing down.
	hasteLead, hasteTail = 250 * time.Millisecond, time.Second
)

// haste tells when new text comes so fast that making it small is left to a repack. It goes by the text and not by
// the queue, which a slow disk lengthens too: larger packs would only slow that further.
type haste struct {
	// calmUntil is when the text so far would have ended at the calm pace.
	calmUntil time.Time
}

func (h *haste) add(now time.Time, plainBytes int) {
	takes := time.Duration(plainBytes) * time.Second / time.Duration(calmBytes*runtime.GOMAXPROCS(0))
	h.calmUntil = now.Add(min(max(h.calmUntil.Sub(now), 0)+takes, hasteLead+hasteTail))
}

func (h *haste) holds(now time.Time) bool { return h.calmUntil.Sub(now) > hasteLead }

// InHaste reports that it leaves work to a repack, to keep up with new text.
func (w *Writer) InHaste() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.haste.holds(w.Keeper.Clock())
}
