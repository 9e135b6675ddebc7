package repack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// A session's earlier turns are fetched from other volumes too, so that its history is kept once. One that is
// longer than this is not written again each time it grows: its later part starts anew.
const (
	gatheredTurns  = 2000
	gatheredBlocks = 64
)

// session is turns that are copied together, by their start.
type session struct {
	id    string
	turns []*turn
	// last is when its latest record arrived.
	last int64
}

// turn is what a repack keeps of a listing, of which there may be millions.
type turn struct {
	catalog.Ref
	// locations are the blocks to copy.
	locations    []content.Location
	last, newest int64
	window       *directory.Window
}

func turnOf(l *directory.Listing) *turn {
	return &turn{l.Ref(), l.Locations, l.Last, l.Newest, l.Window}
}

func (t *turn) listing() *directory.Listing {
	return &directory.Listing{ID: t.ID, Locations: t.locations, Window: t.window}
}

// sessions returns what is live in the sources, those that were left longest ago first.
func (j *job) sessions(ctx context.Context) ([]*session, error) {
	turns, err := j.liveTurns(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(turns, compareStart)
	var sessions []*session
	byID := map[string]*session{}
	const atOnce = 2000
	for turns := range slices.Chunk(turns, atOnce) {
		refs := make([]catalog.Ref, len(turns))
		for i, t := range turns {
			refs[i] = t.Ref
		}
		entries, err := j.Catalog.Entries(ctx, refs...)
		if packs.IsLost(err) { // they are only the less well packed
			entries = make([]*catalog.Entry, len(refs))
		} else if err != nil {
			return nil, err
		}
		for i, entry := range entries {
			var id string
			if entry != nil {
				id = entry.Session
			}
			s := byID[id]
			if s == nil || id == "" {
				s = &session{id: strings.Clone(id)} // which would keep all of the entry
				byID[s.id], sessions = s, append(sessions, s)
			}
			s.turns, s.last = append(s.turns, turns[i]), max(s.last, turns[i].last)
			j.step(ctx)
		}
	}
	slices.SortStableFunc(sessions, func(a, b *session) int { return cmp.Compare(a.last, b.last) })
	for some := range slices.Chunk(sessions, atOnce) {
		if err := cmp.Or(j.gather(ctx, some), j.Pause(ctx)); err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

// step pauses now and then while the turns are listed. A pause that fails here fails again after the first pack.
func (j *job) step(ctx context.Context) {
	const stepsForPause = 4000
	if j.steps++; j.steps%stepsForPause == 0 {
		_ = j.Pause(ctx)
	}
}

func compareStart(a, b *turn) int { return a.Compare(b.Ref) }

func (j *job) inSources(at content.Location) bool { return j.Sources.Find(at.Volume) != nil }

// liveTurns checks that the index accounts for every record that would be left behind. Turns that a
// damaged index has lost would otherwise be taken for removed.
func (j *job) liveTurns(ctx context.Context) (turns []*turn, _ error) {
	var ids []otlp.TraceID
	for _, v := range j.Sources {
		more, err := j.Directory.AllTurnsIn(ctx, v, func() { j.step(ctx) })
		if err != nil {
			return nil, err
		}
		ids = append(ids, more...)
	}
	named := map[content.VolumeID]int{}
	err := j.Directory.Each(ctx, ids, func(l *directory.Listing) {
		if j.step(ctx); slices.ContainsFunc(l.Locations, j.inSources) {
			turns = append(turns, turnOf(l))
		}
		for _, at := range l.Locations {
			named[at.Volume]++
		}
	})
	if err != nil {
		return nil, err
	}
	after, err := j.Keeper.Get(ctx)
	for i := 0; err == nil && i < len(j.Sources); i++ {
		err = state.CheckNamed(j.Sources[i], named[j.Sources[i].ID], j.began, after)
	}
	return turns, err
}

// gather adds the sessions' other turns, and leaves each turn with the blocks to copy.
func (j *job) gather(ctx context.Context, sessions []*session) error {
	repacked := func(at content.Location) bool {
		v := j.volumes.Find(at.Volume)
		return v != nil && !v.IsRaw() && !j.inSources(at)
	}
	others, err := j.otherTurns(ctx, sessions)
	for _, s := range sessions {
		outside := map[content.Location]bool{}
		for _, t := range slices.Concat(s.turns, others[s]) {
			for _, at := range t.locations {
				if repacked(at) {
					outside[at] = true
				}
			}
		}
		if len(outside) > gatheredBlocks {
			clear(outside)
		}
		s.turns = slices.DeleteFunc(append(s.turns, others[s]...), func(t *turn) bool {
			t.locations = slices.DeleteFunc(t.locations, func(at content.Location) bool { return !j.inSources(at) && !outside[at] })
			return len(t.locations) == 0
		})
		slices.SortFunc(s.turns, compareStart)
	}
	return err
}

func (j *job) otherTurns(ctx context.Context, sessions []*session) (map[*session][]*turn, error) {
	if len(j.volumes.Live()) == len(j.Sources) {
		return nil, nil
	}
	ids := make([]string, len(sessions))
	for i, s := range sessions {
		ids[i] = s.id
	}
	filed, err := j.Catalog.SessionsByID(ctx, ids...)
	sessionOf := map[otlp.TraceID]*session{}
	var wanted []otlp.TraceID
	for i := 0; err == nil && i < len(sessions); i++ {
		s := sessions[i]
		if filed[i] == nil || filed[i].Turns() <= len(s.turns) || filed[i].Turns() > len(s.turns)+gatheredTurns {
			continue
		}
		var refs []catalog.Ref
		refs, err = j.Catalog.SessionRefs(ctx, s.id)
		have := make(map[otlp.TraceID]bool, len(s.turns))
		for _, t := range s.turns {
			have[t.ID] = true
		}
		for _, ref := range refs {
			if !have[ref.ID] {
				sessionOf[ref.ID], wanted = s, append(wanted, ref.ID)
			}
		}
	}
	if err != nil && !packs.IsLost(err) {
		return nil, err
	}
	others := map[*session][]*turn{}
	err = j.Directory.Each(ctx, wanted, func(l *directory.Listing) {
		// One in the sources has changed its session since it was read, and is copied with the other.
		if !slices.ContainsFunc(l.Locations, j.inSources) {
			others[sessionOf[l.ID]] = append(others[sessionOf[l.ID]], turnOf(l))
		}
	})
	return others, err
}
