// Package filing turns what happens to turns into one atomic write: their listings, their summaries in every
// view, and the change log.
package filing

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Filer files one instance's turns.
type Filer struct {
	Keeper    *state.Keeper
	Directory *directory.Directory
	Catalog   *catalog.Catalog
	Log       changelog.Log
	Views     []View
	// Amend, which may be nil, adds what the records do not hold to summaries that are about to be filed.
	Amend   func(ctx context.Context, instance string, entries []*catalog.Entry) error
	Tallies *Tallies
	Logger  *zap.Logger
	// Written is raised after each write.
	Written Signal
}

// How many turns one write takes. Those that must be read again take longer, and hold up ingest's fold.
const (
	Portion     = 2000
	readPortion = 128
)

// edit is what one write does to one turn.
type edit struct {
	id otlp.TraceID
	// listing is nil for a turn that has none, until records arrive for it.
	listing *directory.Listing
	// old is where it was filed, and wasWaiting says that it was listed but not filed.
	old        *catalog.Ref
	wasWaiting bool

	arrivals []*packs.Record
	// reread sets aside what was counted before.
	reread bool
	// silent keeps it out of the change log, as nothing has happened to the turn itself.
	silent bool
	// stripped says that some of its content has just expired.
	stripped bool
	// removal is Erased or Expired, or else Changed.
	removal changelog.Kind

	// rematched says that its twins in other turns have changed since it was summarised.
	rematched bool

	// setAside says that it could not be summarised.
	setAside bool

	// tally is nil once nothing more is needed of it.
	tally *tally
	// counted are the records that this write added to the tally.
	counted []*packs.Record
	entry   *catalog.Entry
	visible bool
}

func (e *edit) stays() bool { return e.listing != nil && e.removal == changelog.Changed }

// write is one try at filing.
type write struct {
	*Filer
	ctx   context.Context
	s     *state.State
	batch *store.Batch
	edits []*edit
	byID  map[otlp.TraceID]*edit
	// logged holds changes of no turn.
	logged []changelog.Change
	// dropping guards the state's counts of dead records while turns are counted side by side.
	dropping sync.Mutex
}

func (f *Filer) begin(ctx context.Context, s *state.State, batch *store.Batch) *write {
	batch.Unsynced = true // the packs can give it all again
	return &write{Filer: f, ctx: ctx, s: s, batch: batch, byID: map[otlp.TraceID]*edit{}}
}

// load starts an edit for each turn that has none yet, and returns those.
func (w *write) load(ids []otlp.TraceID) ([]*edit, error) {
	first, fresh := len(w.edits), make([]otlp.TraceID, 0, len(ids))
	edits := make([]edit, 0, len(ids))
	for _, id := range ids {
		if w.byID[id] == nil {
			edits, fresh = append(edits, edit{id: id}), append(fresh, id)
			w.byID[id], w.edits = &edits[len(edits)-1], append(w.edits, &edits[len(edits)-1])
		}
	}
	listings, err := w.Directory.Get(w.ctx, fresh...)
	for i, l := range listings {
		if edits[i].listing = l; l != nil && l.Filed {
			edits[i].old = new(l.Ref())
		} else {
			edits[i].wasWaiting = l != nil
		}
		if l != nil && l.Running.Count >= longTurn {
			edits[i].tally = w.Tallies.take(w.Keeper.Space, l)
		}
	}
	return w.edits[first:], err
}

// finish summarises the edited turns, and adds all that follows from that to the batch.
func (w *write) finish() error {
	defer w.releaseTallies()
	for _, step := range []func() error{w.countAll, w.eraseOwned, w.matchTwins, w.summariseTwins, w.amend, w.file} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (w *write) amend() error {
	var entries []*catalog.Entry
	for _, e := range w.edits {
		if e.stays() && e.visible {
			entries = append(entries, e.entry)
		}
	}
	if w.Amend == nil || entries == nil {
		return nil
	}
	return w.Amend(w.ctx, w.Keeper.Instance, entries)
}

func (w *write) file() error {
	sessions, err := w.sessionsOfRemoved()
	if err != nil {
		return err
	}
	const keysOfTurn = 7
	w.batch.Changes = slices.Grow(w.batch.Changes, keysOfTurn*len(w.edits))
	changes := make([]catalog.Change, 0, len(w.edits))
	for _, e := range w.edits {
		change, logged := catalog.Change{Old: e.old, Purge: e.stripped}, changelog.Change{Kind: e.removal, Turn: e.id, Session: sessions[e.id]}
		if e.stays() {
			if w.keep(e); e.visible {
				change.New, logged.Start = e.entry, e.entry.Start
			}
		} else if e.listing != nil {
			logged.Start = e.listing.Start
			w.remove(e)
		}
		if change.Old != nil {
			w.s.Turns--
		}
		if change.New != nil {
			w.s.Turns++
		}
		if change.Old != nil || change.New != nil {
			changes = append(changes, change)
		}
		if e.removal != changelog.Changed || change.New != nil && !e.silent {
			w.logged = append(w.logged, logged)
		}
	}
	if len(w.logged) > 0 {
		w.s.Logged++
		w.Log.Append(w.batch, w.s.Logged, w.logged)
	}
	return w.applyToViews(changes)
}

// keep writes the listing of a turn that stays.
func (w *write) keep(e *edit) {
	l := e.listing
	if !e.visible {
		w.Directory.PutWaiting(w.batch, directory.Waiting{ID: e.id, Session: e.entry.Session, User: e.entry.User})
	} else if e.wasWaiting {
		w.Directory.DeleteWaiting(w.batch, e.id)
	}
	l.Filed, l.Start = e.visible, e.entry.Start
	w.keepRunning(e)
	w.Tallies.keep(w.Keeper.Space, e, w.Directory.Put(w.batch, l))
}

// guard turns a panic into an error, so that one odd turn cannot end the process again at each start.
func guard(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = panicked{fmt.Sprint(reason), string(debug.Stack())}
		}
	}()
	return work()
}

type panicked struct{ reason, stack string }

func (p panicked) Error() string { return "a fault in lenscol: " + p.reason + "\n" + p.stack }

// each runs a change over turns, and says that it has written.
func (f *Filer) each(ctx context.Context, ids []otlp.TraceID, portion int, change func(*write, *edit)) error {
	if len(ids) == 0 {
		return nil
	}
	defer f.Written.Raise()
	err := state.InPortions(ctx, f.Keeper.Update, ids, portion, func(s *state.State, batch *store.Batch, ids []otlp.TraceID, _ bool) error {
		if err := s.Repairing(); err != nil {
			return err
		}
		w := f.begin(ctx, s, batch)
		edits, err := w.load(ids)
		if err != nil {
			return err
		}
		for _, e := range edits {
			change(w, e)
		}
		return w.finish()
	})
	return f.Keeper.WantRepair(ctx, err)
}

// leave takes a turn out of the write.
func (w *write) leave(e *edit) {
	*e = edit{id: e.id}
	delete(w.byID, e.id)
}

// Touch files turns again, as something that Amend adds to them has changed.
func (f *Filer) Touch(ctx context.Context, ids []otlp.TraceID) error {
	return f.each(ctx, ids, readPortion, func(*write, *edit) {})
}

// Strip summarises turns again without their expired content, from which labels are taken too.
func (f *Filer) Strip(ctx context.Context, ids []otlp.TraceID) error {
	return f.each(ctx, ids, readPortion, func(_ *write, e *edit) { e.reread, e.silent, e.stripped = true, true, true })
}

// Refresh summarises the chosen turns again from their records, without a word in the change log.
func (f *Filer) Refresh(ctx context.Context, ids []otlp.TraceID, chosen func(*directory.Listing) bool) error {
	return f.each(ctx, ids, readPortion, func(w *write, e *edit) {
		if e.reread, e.silent = true, true; e.listing != nil && !chosen(e.listing) {
			w.leave(e)
		}
	})
}
