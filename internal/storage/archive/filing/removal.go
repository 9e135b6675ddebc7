package filing

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Erase removes turns, in order, and has any of their records that arrive later dropped.
func (f *Filer) Erase(ctx context.Context, ids []otlp.TraceID) error {
	return f.each(ctx, ids, Portion, (*write).erase)
}

// Expire removes those of the turns whose latest record arrived before a time.
func (f *Filer) Expire(ctx context.Context, ids []otlp.TraceID, cutoff int64) error {
	return f.each(ctx, ids, Portion, func(w *write, e *edit) {
		if e.listing == nil || e.listing.Last >= cutoff {
			w.leave(e)
			return
		}
		if e.removal = changelog.Expired; e.listing.Window != nil {
			w.Directory.DeleteWindow(w.batch, e.listing.Window)
		}
	})
}

// erase keeps a stream's window, so that late events of the turn still find its mark. It marks the stream too:
// once a repair has lost the window, events without a prompt are taken for what is left of an erased turn.
func (w *write) erase(e *edit) {
	e.removal = changelog.Erased
	if w.batch.Put(w.erasedKey(e.id), nil); e.listing != nil && e.listing.Window != nil {
		w.batch.Put(w.erasedKey(e.listing.Window.Stream), nil)
	}
	w.s.Erasures++
	w.s.WantPurge(w.Keeper.Now())
}

// eraseExpired has the volumes with expired turns repacked soon. Nothing says any more whose those turns were.
func (w *write) eraseExpired() {
	for volume := range w.s.Expired {
		w.s.MarkErased(volume, w.Keeper.Now())
	}
}

// remove leaves a turn's records dead, for a repack to leave behind.
func (w *write) remove(e *edit) {
	l := e.listing
	l.Drop(w.s, func(content.Location) bool { return true })
	for _, volume := range l.Leftovers {
		if e.removal == changelog.Erased {
			w.s.MarkErased(volume, w.Keeper.Now())
		} else {
			w.s.Expired[volume] = true
		}
	}
	if w.Directory.Delete(w.batch, l); e.wasWaiting {
		w.Directory.DeleteWaiting(w.batch, e.id)
	}
	w.s.Removed++
}

// sessionsOfRemoved gives none while the catalog is being rebuilt.
func (w *write) sessionsOfRemoved() (map[otlp.TraceID]string, error) {
	var refs []catalog.Ref
	sessions := map[otlp.TraceID]string{}
	for _, e := range w.edits {
		if e.removal != changelog.Changed && e.entry != nil {
			sessions[e.id] = e.entry.Session
		} else if e.removal != changelog.Changed && e.old != nil {
			refs = append(refs, *e.old)
		}
	}
	entries, err := w.Catalog.Entries(w.ctx, refs...)
	if packs.IsLost(err) {
		return sessions, nil
	}
	for _, entry := range entries {
		if entry != nil {
			sessions[entry.ID] = entry.Session
		}
	}
	return sessions, err
}

func (f *Filer) erasedKey(id otlp.TraceID) []byte {
	return f.Keeper.Space.Key(store.TableErased, id[:])
}

// IsErased says of each turn whether it was erased.
func (f *Filer) IsErased(ctx context.Context, ids ...otlp.TraceID) ([]bool, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys, erased := make([][]byte, len(ids)), make([]bool, len(ids))
	for i, id := range ids {
		keys[i] = f.erasedKey(id)
	}
	marks, err := f.Keeper.Engine.Get(ctx, keys...)
	for i, mark := range marks {
		erased[i] = mark != nil
	}
	return erased, err
}

// Owners are sessions, and users in any letter case.
type Owners struct{ Sessions, Users []string }

// ownersFor is how long the mark of an erased owner is kept. No turn takes that long to arrive.
const ownersFor = 7 * 24 * time.Hour

func (f *Filer) ownerKey(kind byte, id string) []byte {
	sum := sha256.Sum256(append([]byte{kind}, id...))
	return f.Keeper.Space.Key(store.TableOwners, sum[:len(otlp.TraceID{})])
}

func (f *Filer) sessionKey(id string) []byte { return f.ownerKey('s', id) }
func (f *Filer) userKey(id string) []byte    { return f.ownerKey('u', catalog.Fold(id)) }

// EraseOwners has each turn that has begun to arrive erased, if it later turns out to belong to one of these.
func (f *Filer) EraseOwners(ctx context.Context, owners Owners) error {
	type mark struct {
		key     []byte
		session string
	}
	var marks []mark
	for _, id := range owners.Sessions {
		marks = append(marks, mark{f.sessionKey(id), id})
	}
	for _, id := range owners.Users {
		marks = append(marks, mark{key: f.userKey(id)})
	}
	defer f.Written.Raise()
	return state.InPortions(ctx, f.Keeper.Update, marks, Portion, func(s *state.State, batch *store.Batch, marks []mark, _ bool) error {
		w := f.begin(ctx, s, batch)
		s.OwnersErased = f.Keeper.Now()
		w.eraseExpired()
		for _, m := range marks {
			if batch.Put(m.key, binary.AppendVarint(nil, s.OwnersErased)); m.session != "" {
				w.logged = append(w.logged, changelog.Change{Kind: changelog.SessionErased, Session: m.session})
			}
		}
		if err := s.Repairing(); err != nil {
			return err
		}
		return w.file()
	})
}

func markedAt(mark []byte) int64 {
	r := packed.NewReader(mark)
	return r.Varint()
}

// eraseOwned erases the turns that began to arrive before their session or user was erased.
func (w *write) eraseOwned() error {
	var keys [][]byte
	var suspects []*edit
	for _, e := range w.edits {
		if !e.stays() || len(e.arrivals) == 0 || e.listing.First >= w.s.OwnersErased {
			continue
		}
		keys, suspects = append(keys, w.sessionKey(e.entry.Session), w.userKey(e.entry.User)), append(suspects, e)
	}
	if keys == nil {
		return nil
	}
	marks, err := w.Keeper.Engine.Get(w.ctx, keys...)
	for i, mark := range marks {
		if e := suspects[i/2]; e.stays() && e.listing.First < markedAt(mark) {
			w.erase(e)
		}
	}
	return err
}

// ForgetOwners deletes the marks of erased owners that have served their time.
func (f *Filer) ForgetOwners(ctx context.Context) error {
	var batch store.Batch
	err := f.Keeper.Engine.Scan(ctx, store.Range{Prefix: f.Keeper.Space.Key(store.TableOwners)}, func(key, value []byte) error {
		if markedAt(value) < f.Keeper.Cutoff(ownersFor) {
			batch.Conditions = append(batch.Conditions, store.Entry{Key: slices.Clone(key), Value: slices.Clone(value)})
			batch.Delete(slices.Clone(key))
		}
		return store.StopIf(len(batch.Changes) == store.BatchEntries)
	})
	if err == nil {
		err = f.Keeper.Engine.Write(ctx, &batch)
	}
	if errors.Is(err, store.ErrConflict) { // another process swept or renewed one, and the next sweep takes the rest
		return nil
	}
	return err
}
