package filing

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/base/cpucache"
	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

const (
	// A turn's tally stays in memory from this many records on. A shorter one is quick to make from its running facts.
	longTurn = 32
	// A turn that has ended keeps running facts only if it has this many records, and grows all the same.
	longEndedTurn = 8
	// runningFor is how long after its latest record a turn is expected to go on.
	runningFor = 24 * time.Hour
)

// tally is a turn's running count.
type tally struct {
	turn.Tally
	// arrived holds when each record's counted copy came, since packs of two processes fold in any order.
	// A short turn, which is counted in one go, has none.
	arrived map[packs.Key]int64
	// listing is a digest of the listing that it was last written with.
	listing uint64
}

var idleTallies = sync.Pool{New: func() any { return new(tally) }}

// releaseTallies lets later writes use those of short turns.
func (w *write) releaseTallies() {
	for _, e := range w.edits {
		e.releaseTally()
	}
}

func (e *edit) releaseTally() {
	if t := e.tally; t != nil && t.arrived == nil {
		t.Reset()
		idleTallies.Put(t)
		e.tally = nil
	}
}

// Tallies holds the tallies of long turns, for all instances.
type Tallies struct{ cache *lru.Cache[turnKey, *tally] }

type turnKey struct {
	space store.Space
	id    otlp.TraceID
}

// NewTallies returns an empty cache.
func NewTallies() *Tallies {
	const records = 64_000
	return &Tallies{lru.New[turnKey, *tally](records)}
}

// take returns the tally that goes with a listing, or nil. It removes it, as it is about to change and that may fail.
func (ts *Tallies) take(space store.Space, l *directory.Listing) *tally {
	t, ok := ts.cache.Get(turnKey{space, l.ID})
	if ts.cache.Remove(turnKey{space, l.ID}); !ok || t.listing != xxh3.Hash(l.Encode()) {
		return nil
	}
	return t
}

func (ts *Tallies) keep(space store.Space, e *edit, listing []byte) {
	if t := e.tally; t != nil && t.arrived != nil && e.listing.Running.Count > 0 {
		t.listing = xxh3.Hash(listing)
		ts.cache.Put(turnKey{space, e.id}, t, len(t.arrived))
	}
}

// countAll shares the edits among the processor's cores.
func (w *write) countAll() error {
	const share = 64
	if len(w.edits) <= share {
		return w.countEach(w.edits)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for edits := range slices.Chunk(w.edits, share) {
		group.Go(func() error { return w.countEach(edits) })
	}
	return group.Wait()
}

// countEach also summarises each turn while its facts are in the processor's cache.
func (w *write) countEach(edits []*edit) error {
	fetchFacts(edits)
	for _, e := range edits {
		if err := w.count(e); err != nil {
			return err
		}
		if err := w.summarise(e); err != nil {
			return err
		}
		sightings, err := w.sightingsOf(e)
		if err != nil {
			return err
		}
		// A summary in which no other turn can have a say is final. The next turn reuses its tally's memory while that is warm.
		if isFinal := sightings == nil && e.stays() && len(e.listing.Twins) == 0; isFinal {
			e.releaseTally()
		}
	}
	return nil
}

// fetchFacts brings back into the processor's cache what has waited for the fold.
func fetchFacts(edits []*edit) {
	var fetcher cpucache.Fetcher
	for _, e := range edits {
		for _, r := range e.arrivals {
			cpucache.Fetch(&fetcher, r.Facts)
		}
	}
	for _, e := range edits {
		for _, r := range e.arrivals {
			if r.Facts != nil {
				fetcher.Text(string(r.Facts.Labels))
				fetcher.Text(r.Facts.Session)
			}
		}
	}
	fetcher.Done()
}

// count brings a turn's tally up to date.
func (w *write) count(e *edit) error {
	if !e.stays() {
		return nil
	}
	return w.orSetAside(e, func() error {
		l, t := e.listing, e.tally
		isNew := e.old == nil && !e.wasWaiting
		resent := t != nil && l.Running.Count > 2*len(t.arrived) // most of its facts are of earlier copies
		var counted []directory.Counted
		var err error
		switch e.counted = e.arrivals; {
		case e.reread || resent || !isNew && !l.Running.Usable():
			e.reread, t = true, nil
			e.counted, err = w.readAgain(e)
		case t == nil && !isNew:
			counted, err = w.Directory.LoadRunning(w.ctx, l)
		}
		for i := 0; err == nil && i < len(e.counted); i++ {
			err = e.counted[i].LoadFacts(w.ctx)
		}
		if err != nil {
			return err
		}
		if isLost := func(r *packs.Record) bool { return r.Facts == nil }; slices.ContainsFunc(e.counted, isLost) {
			e.counted = slices.DeleteFunc(slices.Clone(e.counted), isLost)
		}
		if e.tally = t; t == nil {
			if e.tally = idleTallies.Get().(*tally); len(counted)+len(e.counted) >= longTurn {
				e.tally.arrived = make(map[packs.Key]int64, len(counted)+len(e.counted))
			}
		}
		e.tally.add(counted, e.counted, &finder{directory: w.Directory, listing: l, expiredBefore: w.Keeper.ContentCutoff(w.s)})
		return nil
	})
}

// add counts records in the order that they arrived.
func (t *tally) add(counted []directory.Counted, records []*packs.Record, finder *finder) {
	type addition struct {
		key     packs.Key
		arrived int64
		facts   *dialect.Facts
		stored  turn.Stored
	}
	all, found := make([]addition, 0, longTurn), make([]foundRecord, len(counted))
	for i := range counted {
		found[i] = foundRecord{finder, counted[i].Key}
		all = append(all, addition{counted[i].Key, counted[i].Arrived, &counted[i].Facts, &found[i]})
	}
	for _, r := range records {
		all = append(all, addition{r.Key(), r.Arrived, r.Facts, r})
	}
	slices.SortStableFunc(all, func(a, b addition) int { return cmp.Compare(a.arrived, b.arrived) })
	for _, a := range all {
		if t.arrived != nil {
			if a.arrived < t.arrived[a.key] {
				continue
			}
			t.arrived[a.key] = a.arrived
		}
		t.Add(a.key.ID, a.facts, a.stored)
	}
}

// readAgain returns the latest copy of each of a turn's records. It forgets the blocks that hold only earlier
// copies, so that a request that is sent again and again costs the same each time.
func (w *write) readAgain(e *edit) ([]*packs.Record, error) {
	records, lost, err := w.Directory.Records(w.ctx, e.listing, w.Keeper.ContentCutoff(w.s))
	if err != nil {
		return nil, err
	}
	type position struct {
		at    content.Location
		index int32
	}
	known := make(map[position]*dialect.Facts, len(e.arrivals))
	for _, r := range e.arrivals {
		known[position{r.At, r.Index}] = r.Facts
	}
	copies := len(records)
	records = packs.LatestCopies(records)
	used := map[content.Location]bool{}
	for _, r := range records {
		if r.Facts = known[position{r.At, r.Index}]; len(records) < copies {
			used[r.At] = true
		}
	}
	if len(records) < copies {
		w.dropping.Lock()
		defer w.dropping.Unlock()
		e.listing.Drop(w.s, func(at content.Location) bool { return !used[at] && !slices.Contains(lost, at) })
	}
	return records, nil
}

// finder reads a turn's blocks when a summary first needs the text of a record that it knows only by its facts.
type finder struct {
	directory     *directory.Directory
	listing       *directory.Listing
	expiredBefore int64
	records       map[packs.Key]*packs.Record
}

type foundRecord struct {
	finder *finder
	key    packs.Key
}

// Load rebuilds the record.
func (r *foundRecord) Load() (*otlp.Record, error) {
	f := r.finder
	if f.records == nil {
		records, _, err := f.directory.Records(context.Background(), f.listing, f.expiredBefore)
		if err != nil {
			return nil, err
		}
		f.records = make(map[packs.Key]*packs.Record, len(records))
		for _, record := range packs.LatestCopies(records) {
			f.records[record.Key()] = record
		}
	}
	if record := f.records[r.key]; record != nil {
		return record.Load()
	}
	return nil, packs.ErrMissing
}

// summariseTwins makes again the summaries that other turns have a say in.
func (w *write) summariseTwins() error {
	for _, e := range w.edits {
		if e.entry != nil && !e.rematched {
			continue
		}
		if err := w.summarise(e); err != nil {
			return err
		}
	}
	return nil
}

func (w *write) summarise(e *edit) error {
	if !e.stays() || e.tally == nil {
		return nil
	}
	return w.orSetAside(e, func() (err error) {
		e.entry = &catalog.Entry{Arrived: e.listing.Last / 1000}
		e.tally.SetTwins(e.listing.Twins)
		e.entry.Summary, e.visible, err = e.tally.Summary(e.id)
		return err
	})
}

// orSetAside files a turn that cannot be summarised with only whose it is, so that it can be opened and erased.
func (w *write) orSetAside(e *edit, work func() error) error {
	err := guard(work)
	if _, isPanic := errors.AsType[panicked](err); !isPanic && !errors.Is(err, packs.ErrMissing) {
		return err
	}
	w.Logger.Error("A turn could not be summarised, and is listed without its figures", zap.Stringer("turn", e.id), zap.Error(err))
	s := turn.Summary{ID: e.id, Start: e.listing.First * int64(time.Millisecond)}
	if e.old != nil {
		if entries, err := w.Catalog.Entries(w.ctx, *e.old); err == nil && entries[0] != nil {
			s.Session, s.Agent, s.User, s.Start = entries[0].Session, entries[0].Agent, entries[0].User, e.old.Start
		}
	}
	for _, r := range slices.Concat(e.counted, e.arrivals) {
		if f := r.Facts; f != nil {
			s.Session, s.Agent, s.User = cmp.Or(s.Session, f.Session), cmp.Or(s.Agent, f.Agent), cmp.Or(s.User, f.User)
		}
	}
	s.Session, s.Agent = cmp.Or(s.Session, e.id.String()), cmp.Or(s.Agent, dialect.Unknown)
	s.Thread = s.Session
	e.tally, e.setAside = nil, true
	e.entry, e.visible = &catalog.Entry{Summary: s, Arrived: e.listing.Last / 1000}, true
	return nil
}

// keepRunning stores what was counted of a turn that is likely to grow.
func (w *write) keepRunning(e *edit) {
	l := e.listing
	wanted := len(e.arrivals) > 0 || l.Running.Count > 0
	ended, records := e.entry.Outcome != turn.OutcomeUnset, e.entry.Spans
	wanted = wanted && !e.setAside && (!ended || l.Ended && records >= longEndedTurn) && l.Newest > w.Keeper.Cutoff(runningFor)
	if l.Ended = ended; e.reread || !wanted {
		w.Directory.DropRunning(w.batch, l)
	}
	if wanted {
		w.Directory.AddRunning(w.batch, l, e.counted)
	}
}
