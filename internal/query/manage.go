package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Erased says how much an erasure took.
type Erased struct {
	Turns int `json:"erasedTurns"`
}

// EraseSession erases a session's turns. Erasing what is not there succeeds, so that it can be retried.
func (in *Instance) EraseSession(ctx context.Context, id string) (Erased, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return Erased{}, err
	}
	aliases := in.service.store.Aliases(id)
	turns, err := in.waiting(ctx, func(w archive.Waiting) bool { return slices.Contains(aliases, w.Session) })
	if err != nil {
		return Erased{}, err
	}
	for _, alias := range aliases {
		more, err := cat.SessionTurns(ctx, alias)
		if err != nil {
			return Erased{}, err
		}
		turns = append(turns, more...)
	}
	return in.erase(ctx, turns, id)
}

// EraseUser erases the turns of a user, named in any letter case. In a session that names no other
// user it also erases the turns that name none, since their prompts resend what the user said.
func (in *Instance) EraseUser(ctx context.Context, id string) (Erased, error) {
	if id == "" {
		return Erased{}, invalid("userId", "must not be empty")
	}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return Erased{}, err
	}
	aliases := in.service.store.Aliases(id)
	isOther := func(user string) bool {
		return !slices.ContainsFunc(aliases, func(alias string) bool { return catalog.Fold(alias) == catalog.Fold(user) })
	}
	var theirs []catalog.Entry
	own := map[string]bool{} // the sessions that name no other user
	for _, alias := range aliases {
		sessions, err := cat.UserSessions(ctx, alias)
		if err != nil {
			return Erased{}, err
		}
		for _, session := range sessions {
			turns, err := cat.SessionTurns(ctx, session.ID)
			if err != nil {
				return Erased{}, err
			}
			if slices.ContainsFunc(memberIDs(session.Users), isOther) {
				turns = slices.DeleteFunc(turns, func(e catalog.Entry) bool { return isOther(e.User) })
			} else {
				own[session.ID] = true
			}
			theirs = append(theirs, turns...)
		}
	}
	waiting, err := in.waiting(ctx, func(w archive.Waiting) bool { return !isOther(w.User) || w.User == "" && own[w.Session] })
	if err != nil {
		return Erased{}, err
	}
	return in.erase(ctx, append(theirs, waiting...))
}

// waiting returns the chosen turns of those that have only log records so far.
func (in *Instance) waiting(ctx context.Context, chosen func(archive.Waiting) bool) ([]catalog.Entry, error) {
	waiting, err := in.archive.Waiting(ctx, chosen)
	turns := make([]catalog.Entry, len(waiting))
	for i, w := range waiting {
		turns[i].ID, turns[i].Session, turns[i].User = w.ID, w.Session, w.User
	}
	return turns, err
}

// erase takes turns that may be listed twice, and sessions that may have none yet, as a running task's has not.
func (in *Instance) erase(ctx context.Context, turns []catalog.Entry, sessions ...string) (Erased, error) {
	// Turns that name a user go last, as it is by them that a retry finds the rest.
	named := func(e catalog.Entry) int { return min(len(e.User), 1) }
	slices.SortFunc(turns, func(a, b catalog.Entry) int { return cmp.Or(named(a)-named(b), a.Ref().Compare(b.Ref())) })
	turns = slices.CompactFunc(turns, func(a, b catalog.Entry) bool { return a.ID == b.ID })
	ids := make([]otlp.TraceID, len(turns))
	for i := range turns {
		ids[i], sessions = turns[i].ID, append(sessions, turns[i].Session)
	}
	slices.Sort(sessions)
	if err := in.service.store.Erase(ctx, in.id, slices.Compact(sessions), ids); err != nil {
		return Erased{}, err
	}
	for i := range turns {
		key := turnKey{in.id, turns[i].ID}
		in.service.turns.Remove(key)
		in.service.previews.Remove(key)
	}
	return Erased{len(turns)}, nil
}

// Retention is how long an instance keeps things after they arrive. What is not set is not limited.
type Retention struct {
	Turns    Range `json:"turns,omitempty"`
	Content  Range `json:"content,omitempty"`
	MaxBytes int64 `json:"maxBytes,omitzero"`
}

// Retention returns the instance's retention.
func (in *Instance) Retention(ctx context.Context) (Retention, error) {
	r, err := in.archive.Retention(ctx)
	return Retention{rangeOf(r.Turns), rangeOf(r.Content), r.MaxBytes}, err
}

// SetRetention replaces the instance's retention.
func (in *Instance) SetRetention(ctx context.Context, r Retention) error {
	var faults Invalid
	period := func(pointer string, text Range) time.Duration {
		d, ok := text.Duration()
		if text != "" && (!ok || d == math.MaxInt64) {
			faults = append(faults, lens.FieldError{Pointer: pointer, Detail: rangeRule})
		}
		return d
	}
	kept := archive.Retention{Turns: period("/turns", r.Turns), Content: period("/content", r.Content), MaxBytes: r.MaxBytes}
	if kept.Turns != 0 && kept.Content > kept.Turns {
		faults = append(faults, lens.FieldError{Pointer: "/content", Detail: "must not be longer than turns"})
	}
	if r.MaxBytes < 0 {
		faults = append(faults, lens.FieldError{Pointer: "/maxBytes", Detail: "must not be negative"})
	}
	if faults != nil {
		return faults
	}
	return in.archive.SetRetention(ctx, kept)
}

// Usage is how much an instance holds.
type Usage struct {
	Turns int64 `json:"turns"`
	// Records counts spans and log records. They came as WireBytes, and are kept in StoredBytes.
	Records     int64     `json:"records"`
	WireBytes   int64     `json:"wireBytes"`
	StoredBytes int64     `json:"storedBytes"`
	OldestTurn  time.Time `json:"oldestTurn,omitzero"`
}

// Usage measures the instance.
func (in *Instance) Usage(ctx context.Context) (Usage, error) {
	held, err := in.archive.Usage(ctx)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{Turns: held.Turns, Records: held.Records, WireBytes: held.WireBytes, StoredBytes: held.StoredBytes}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return Usage{}, err
	}
	oldest, err := cat.Oldest(ctx)
	if oldest != nil {
		usage.OldestTurn = timeOf(oldest.Start)
	}
	return usage, err
}
