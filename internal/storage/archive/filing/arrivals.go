package filing

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Arrivals are new records of one turn or of one stream, in the order that they were written.
type Arrivals []*packs.Record

// LoadFacts reads a record's facts ahead of the write, which holds a lock. A fault is left for the write to meet.
func LoadFacts(ctx context.Context, r *packs.Record) {
	_ = guard(func() error { return r.LoadFacts(ctx) })
}

// Admit adds to a batch the filing of new records, which lie in open volumes. Admitting them again changes nothing.
func (f *Filer) Admit(ctx context.Context, s *state.State, batch *store.Batch, all []Arrivals) error {
	w := f.begin(ctx, s, batch)
	ids, streams := make([]otlp.TraceID, 0, len(all)), map[otlp.TraceID]Arrivals{}
	for _, arrivals := range all {
		if id := arrivals[0].Turn; dialect.IsStream(id) {
			streams[id] = append(streams[id], arrivals...)
		} else {
			ids = append(ids, id)
		}
	}
	if _, err := w.load(ids); err != nil {
		return err
	}
	for _, arrivals := range all {
		if e := w.byID[arrivals[0].Turn]; e != nil {
			e.arrivals = notListed(arrivals, e.listing)
			if len(e.arrivals) == 0 {
				w.leave(e)
			}
		}
	}
	for stream, arrivals := range streams {
		if err := w.deal(stream, arrivals); err != nil {
			return err
		}
	}
	if err := w.dropErased(); err != nil {
		return err
	}
	for _, e := range w.edits {
		w.list(e)
	}
	return w.finish()
}

// notListed leaves out the records that an earlier write filed, before it was cut short or overtaken. A stream's
// turn may have had only part of a block.
func notListed(arrivals Arrivals, l *directory.Listing) Arrivals {
	if l == nil || l.Window != nil {
		return slices.Clip(arrivals)
	}
	return slices.DeleteFunc(slices.Clone(arrivals), func(r *packs.Record) bool { return l.Has(r.At) })
}

// dropErased leaves out the records of turns that were erased, and has them leave the files.
func (w *write) dropErased() error {
	var unlisted []*edit
	var marks []otlp.TraceID
	for _, e := range w.edits {
		if w.s.Erasures == 0 || e.wasWaiting || e.old != nil {
			continue
		}
		unlisted, marks = append(unlisted, e), append(marks, e.id)
		if l := e.listing; l != nil && l.Window != nil && l.Window.Prompt == directory.NoPrompt {
			unlisted, marks = append(unlisted, e), append(marks, l.Window.Stream)
		}
	}
	erased, err := w.IsErased(w.ctx, marks...)
	for i, e := range unlisted {
		if err == nil && erased[i] {
			for _, r := range e.arrivals {
				w.s.MarkErased(r.At.Volume, w.Keeper.Now())
			}
			e.arrivals, e.listing = nil, nil
		}
	}
	return err
}

// list adds the blocks of a turn's arrivals to its listing.
func (w *write) list(e *edit) {
	if e.listing == nil && len(e.arrivals) > 0 {
		e.listing = &directory.Listing{ID: e.id}
	}
	if e.listing == nil {
		return
	}
	l := e.listing
	if len(l.Locations) == 0 && len(e.arrivals) == 0 { // a stream's turn that has lost all its records to another
		if e.old == nil && !e.wasWaiting {
			e.listing = nil
		} else {
			e.removal = changelog.Expired
		}
		return
	}
	var at content.Location
	for _, r := range e.arrivals {
		if len(l.Locations) == 0 {
			l.First, l.Last, l.Newest = r.Arrived, 0, 0
		}
		if r.At != at {
			if at = r.At; !l.Add(at) {
				e.reread = true // a write that was cut short had got this far
			} else if v := w.s.OpenVolume(at.Volume); v != nil {
				v.Locations++
			} else { // taken from another turn
				w.s.AddDead(at.Volume, -1)
			}
		}
		if l.First, l.Newest = min(l.First, r.Arrived), max(l.Newest, r.Arrived); !isScore(r) {
			l.Last = max(l.Last, r.Arrived)
		}
	}
	l.Last = max(l.Last, l.First)
}

func isScore(r *packs.Record) bool {
	return r.Signal == otlp.Logs && r.Facts != nil && len(r.Facts.Scores) > 0 && !r.Facts.Step
}

// deal hands a stream's new events to its turns. A prompt that comes late takes events from the turn before it.
func (w *write) deal(stream otlp.TraceID, arrivals Arrivals) error {
	first, last := arrivals[0].Start, arrivals[0].Start
	for _, r := range arrivals {
		first, last = min(first, r.Start), max(last, r.Start)
	}
	windows, err := w.Directory.Windows(w.ctx, stream, first, last)
	if err != nil {
		return err
	}
	before := make([]directory.Window, len(windows))
	for i, window := range windows {
		before[i] = *window
	}
	for _, r := range arrivals {
		if err := w.open(&windows, stream, r); err != nil {
			return err
		}
	}
	var changed []otlp.TraceID
	unchanged := map[directory.Window]bool{}
	for _, old := range before {
		if unchanged[old] = *windows.Find(old.From) == old; !unchanged[old] {
			changed = append(changed, old.Turn())
		}
	}
	for _, window := range windows {
		if !unchanged[*window] {
			w.Directory.PutWindow(w.batch, window)
		}
	}
	taken, leftovers, err := w.takeRecords(changed)
	if err != nil {
		return err
	}
	dealt := map[*directory.Window]Arrivals{}
	var ids []otlp.TraceID
	for _, r := range slices.Concat(taken, arrivals) {
		window := windows.Find(r.Start)
		if dealt[window] == nil {
			ids = append(ids, window.Turn())
		}
		dealt[window] = append(dealt[window], r)
	}
	if _, err := w.load(ids); err != nil {
		return err
	}
	for window, records := range dealt {
		e := w.byID[window.Turn()]
		if e.listing == nil {
			e.listing = &directory.Listing{ID: e.id}
		}
		e.listing.Window, e.arrivals = window, append(e.arrivals, records...)
		e.listing.Leave(leftovers...)
		slices.SortStableFunc(e.arrivals, func(a, b *packs.Record) int { return a.At.Compare(b.At) })
	}
	return nil
}

// open sees that some window holds an event, and that a prompt has its own.
func (w *write) open(windows *directory.Windows, stream otlp.TraceID, r *packs.Record) error {
	window := windows.Cover(stream, r.Start)
	if r.Facts == nil || !r.Facts.OpensTurn() || window.Prompt == r.Start {
		return nil
	}
	if window.Prompt == directory.NoPrompt {
		erased, err := w.IsErased(w.ctx, window.Turn(), stream)
		if err != nil || !erased[0] && !erased[1] { // the prompt takes what came before it, unless that was erased
			window.Prompt = r.Start
			return err
		}
	}
	windows.Split(window, r.Start)
	return nil
}

// takeRecords empties the listings of turns whose windows have changed, and returns their stream's records.
func (w *write) takeRecords(ids []otlp.TraceID) (taken Arrivals, leftovers []content.VolumeID, err error) {
	if _, err := w.load(ids); err != nil {
		return nil, nil, err
	}
	for _, id := range ids {
		e := w.byID[id]
		if e.listing == nil {
			continue
		}
		records, _, err := w.Directory.Records(w.ctx, e.listing, w.Keeper.ContentCutoff(w.s))
		if err != nil {
			return nil, nil, err
		}
		for _, r := range records {
			if r.Turn == id { // a score
				e.arrivals = append(e.arrivals, r)
			} else {
				taken = append(taken, r)
			}
		}
		had := e.listing.Leftovers
		e.listing.Drop(w.s, func(content.Location) bool { return true })
		e.listing.Leftovers, e.listing.Window, e.reread, leftovers = had, nil, true, append(leftovers, had...)
	}
	return taken, leftovers, nil
}
