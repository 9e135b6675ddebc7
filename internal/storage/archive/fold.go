package archive

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// The fold waits for a pause in ingest, so that a turn is summarised once rather than for every commit.
const (
	pause        = 40 * time.Millisecond
	longestFold  = 500 * time.Millisecond
	longestIndex = 3 * time.Second
	roundRecords = 16_000
	// backlogRecords is how far ingest may run ahead of the fold. It bounds memory, and how long a read waits.
	backlogRecords = 3 * roundRecords
)

// folder is the state of an instance's fold.
type folder struct {
	folding sync.Mutex
	// begun and done number the passes over every volume, so that readers who wait together share one.
	begun atomic.Uint64
	done  uint64
	head  *head

	mu sync.Mutex
	// offered holds the facts of this process's packs, which spares the fold from rebuilding their records.
	offered   map[location][]*dialect.Facts
	waiting   int
	lastWrite time.Time
	settling  bool
}

func (f *folder) offer(at location, facts []*dialect.Facts) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.offered == nil {
		f.offered = map[location][]*dialect.Facts{}
	}
	f.offered[at], f.waiting = facts, f.waiting+len(facts)
}

func (f *folder) factsAt(at location) []*dialect.Facts {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.offered[at]
}

// forget drops the facts of packs that are folded, by this process or another.
func (f *folder) forget(h *head) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for at, facts := range f.offered {
		if v := h.open(at.volume); v == nil || at.pack < v.Packs {
			delete(f.offered, at)
			f.waiting -= len(facts)
		}
	}
}

func (f *folder) state() (waiting int, lastWrite time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.waiting, f.lastWrite
}

// settleSoon has what was just written folded and indexed in the background.
func (in *Instance) settleSoon() {
	f := &in.folder
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastWrite = time.Now()
	if !f.settling {
		f.settling = true
		in.running.Go(in.settle)
	}
}

func (in *Instance) settle() {
	f, ctx := &in.folder, in.background
	for folded, indexed := time.Now(), time.Now(); sleep(ctx, pause) == nil; {
		waiting, lastWrite := f.state()
		idle := time.Since(lastWrite) >= pause
		if !idle && waiting < roundRecords && time.Since(folded) < longestFold {
			continue
		}
		h, err := in.foldOwn(ctx, 0)
		folded = time.Now()
		if err == nil && (idle || time.Since(indexed) >= longestIndex) {
			err, indexed = in.indexOwn(ctx, h), time.Now()
		}
		in.report("summarising turns", err)

		f.mu.Lock()
		f.settling = !idle || f.lastWrite != lastWrite
		settled := !f.settling
		f.mu.Unlock()
		if settled {
			return
		}
	}
}

// foldOwn folds this process's packs, if at least that many records wait. It leaves the packs of other
// processes to them, unless a read needs those sooner.
func (in *Instance) foldOwn(ctx context.Context, atLeast int) (*head, error) {
	in.folder.folding.Lock()
	defer in.folder.folding.Unlock()
	waiting, _ := in.folder.state()
	return in.fold(ctx, func(v volume) bool { return waiting >= atLeast && in.folder.factsAt(location{v.ID, v.Packs}) != nil })
}

// catchUp folds every pack that was acknowledged before the call, and returns the head after that.
func (in *Instance) catchUp(ctx context.Context) (*head, error) {
	f := &in.folder
	before := f.begun.Load()
	f.folding.Lock()
	defer f.folding.Unlock()
	if f.done > before {
		return f.head, nil
	}
	pass := f.begun.Add(1)
	h, err := in.fold(ctx, func(volume) bool { return true })
	if err == nil {
		f.done, f.head = pass, h
	}
	return h, err
}

var errOvertaken = errors.New("another process folded these packs")

func (in *Instance) fold(ctx context.Context, wanted func(volume) bool) (*head, error) {
	// ends holds where each volume ended when it was first read, so that steady ingest cannot keep a read waiting.
	ends := map[volumeID]uint32{}
	for {
		h, err := in.head(ctx)
		if err != nil {
			return nil, err
		}
		if h.Reindex {
			if err := in.restartIndex(ctx); err != nil {
				return nil, err
			}
			continue
		}
		r := round{in: in, expiredBefore: in.contentCutoff(h)}
		for _, v := range h.Open {
			if end, read := ends[v.ID]; read && v.Packs >= end || !read && !wanted(v) {
				continue
			}
			if err := r.read(ctx, v, ends); err != nil {
				return nil, err
			}
		}
		if len(r.advances) == 0 {
			in.folder.forget(h)
			return h, nil
		}
		if err := r.commit(ctx); err != nil && !errors.Is(err, errOvertaken) {
			return nil, err
		}
		if len(r.late) > 0 {
			if err := in.erase(ctx, r.late); err != nil {
				return nil, err
			}
		}
	}
}

// round is the records of some packs that have not been folded, by turn.
type round struct {
	in            *Instance
	expiredBefore int64
	advances      []advance
	records       int
	turns         []otlp.TraceID
	arrivals      map[otlp.TraceID][]*record
	// late are turns that turned out to be an erased owner's.
	late []otlp.TraceID
}

// advance is how far a round takes a volume.
type advance struct {
	from   uint32
	to     volume
	sealed bool
}

func (r *round) read(ctx context.Context, v volume, ends map[volumeID]uint32) error {
	a := advance{from: v.Packs, to: v}
	for ended := false; !ended && r.records < roundRecords; {
		at := location{v.ID, a.to.Packs}
		pack, err := r.in.recordsAt(ctx, at)
		switch {
		case err == nil:
			r.add(at, pack)
			a.to.count(pack)
		case errors.Is(err, ErrDamaged):
			r.in.options.Logger.Error("a damaged pack was left out: run lenscol verify", zap.Stringer("pack", at))
			a.to.Packs++
		case errors.Is(err, errSealed):
			ended, a.sealed, ends[v.ID] = true, true, at.pack+1
		case errors.Is(err, errNoPack):
			ended, ends[v.ID] = true, at.pack
		default:
			return err
		}
	}
	if a.to.Packs > a.from || a.sealed {
		r.advances = append(r.advances, a)
	}
	return nil
}

func (r *round) add(at location, pack section) {
	if r.arrivals == nil {
		r.arrivals = map[otlp.TraceID][]*record{}
	}
	facts := r.in.folder.factsAt(at)
	for i := range pack.records.Len() {
		arrival := r.in.recordAt(at, pack.records, i, r.expiredBefore)
		if facts != nil {
			arrival.facts = facts[i]
		}
		earlier := r.arrivals[arrival.Turn]
		if earlier == nil {
			r.turns = append(r.turns, arrival.Turn)
		}
		r.arrivals[arrival.Turn] = append(earlier, arrival)
	}
	r.records += pack.records.Len()
}

// commit may stop part of the way. Folding the same packs again then changes only what it had not reached.
func (r *round) commit(ctx context.Context) error {
	defer r.in.watchers.raise()
	return updateEach(ctx, r.in, r.turns, func(h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
		for _, a := range r.advances {
			if v := h.open(a.to.ID); v == nil || v.Packs != a.from {
				return errOvertaken
			}
		}
		if err := r.foldTurns(ctx, h, batch, p); err != nil || !p.last || p.unfinished {
			return err
		}
		for _, a := range r.advances {
			v := h.open(a.to.ID)
			a.to.Locations = v.Locations
			if *v = a.to; a.sealed {
				r.in.putSealed(h, batch, a.to)
				h.Open = slices.DeleteFunc(h.Open, func(open volume) bool { return open.ID == a.to.ID })
			}
		}
		return nil
	})
}

func (r *round) foldTurns(ctx context.Context, h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
	in, turns := r.in, p.items
	entries, err := in.entries(ctx, turns...)
	if err != nil {
		return err
	}
	erased, err := in.erasedAmong(ctx, h, turns)
	if err != nil {
		return err
	}
	changes := make([]catalog.Change, 0, len(turns))
	began := map[otlp.TraceID]int64{}
	for i, id := range turns {
		e, arrivals := entries[i], r.arrivals[id]
		if erased[id] && !dialect.IsStream(id) { // a stream goes on with new turns
			for _, arrival := range arrivals {
				h.markErased(arrival.at.volume, in.nowMillis())
			}
			continue
		}
		if e == nil {
			e = &entry{id: id, first: arrivals[0].Arrived}
		} else if e.id != id {
			continue // a sender chose the id of a turn of a stream
		}
		before := slices.Clone(e.locations)
		var f filing
		switch arrivals = admit(h, e, arrivals); {
		case dialect.IsStream(id):
			f, err = in.summariseStream(ctx, h, e, arrivals, p.turns)
		case len(arrivals) > 0:
			f, err = in.summarise(ctx, h, e, before, arrivals)
		default:
			continue
		}
		if err != nil {
			return err
		}
		p.unfinished = p.unfinished || f.unfinished
		changes = in.refile(h, batch, e, f, changes)
		batch.Put(in.entryKey(id), e.encode())
		if h.Erasures > 0 {
			began[id] = e.first
		}
	}
	late, err := in.ofErasedOwners(ctx, changes, began)
	if err != nil {
		return err
	}
	r.late = append(r.late, late...)
	if err := in.amend(ctx, changes); err != nil {
		return err
	}
	in.announce(h, batch, changes)
	return in.applyToViews(ctx, changes, batch)
}

// admit adds the records' packs to the entry, and returns the records of those that it lacked.
func admit(h *head, e *entry, arrivals []*record) (admitted []*record) {
	var at location
	var isNew bool
	for _, arrival := range arrivals {
		if arrival.at != at {
			at = arrival.at
			if isNew = e.add(at); isNew {
				h.open(at.volume).Locations++
			}
		}
		if isNew {
			admitted = append(admitted, arrival)
			e.first, e.last = min(e.first, arrival.Arrived), max(e.last, arrival.Arrived)
		}
	}
	return admitted
}
