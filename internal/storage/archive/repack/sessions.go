package repack

import (
	"cmp"
	"context"
	"slices"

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

// session is turns that are copied together, by their start. Their listings name only the blocks to copy.
type session struct {
	id    string
	turns []*directory.Listing
	// last is when its latest record arrived.
	last int64
}

// sessions returns what is live in the sources, those that were left longest ago first.
func (j *job) sessions(ctx context.Context) ([]*session, error) {
	listings, err := j.liveListings(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listings, compareStart)
	var sessions []*session
	byID := map[string]*session{}
	const atOnce = 2000
	for listings := range slices.Chunk(listings, atOnce) {
		refs := make([]catalog.Ref, len(listings))
		for i, l := range listings {
			refs[i] = l.Ref()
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
				s = &session{id: id}
				byID[id], sessions = s, append(sessions, s)
			}
			s.turns, s.last = append(s.turns, listings[i]), max(s.last, listings[i].Last)
		}
	}
	slices.SortStableFunc(sessions, func(a, b *session) int { return cmp.Compare(a.last, b.last) })
	for some := range slices.Chunk(sessions, atOnce) {
		if err := j.gather(ctx, some); err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

func compareStart(a, b *directory.Listing) int { return a.Ref().Compare(b.Ref()) }

func (j *job) inSources(at content.Location) bool { return j.Sources.Find(at.Volume) != nil }

// liveListings checks that the index accounts for every record that would be left behind. Turns that a
// damaged index has lost would otherwise be taken for removed.
func (j *job) liveListings(ctx context.Context) ([]*directory.Listing, error) {
	var ids []otlp.TraceID
	for _, v := range j.Sources {
		more, _, err := j.Directory.TurnsIn(ctx, v, nil)
		if err != nil {
			return nil, err
		}
		ids = append(ids, more...)
	}
	listings, err := j.Directory.GetAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	listings = slices.DeleteFunc(listings, func(l *directory.Listing) bool { return !slices.ContainsFunc(l.Locations, j.inSources) })
	named := map[content.VolumeID]int{}
	for _, l := range listings {
		l.Running, l.Sightings, l.Twins = directory.Running{}, nil, nil
		for _, at := range l.Locations {
			named[at.Volume]++
		}
	}
	after, err := j.Keeper.Get(ctx)
	for i := 0; err == nil && i < len(j.Sources); i++ {
		err = state.CheckNamed(j.Sources[i], named[j.Sources[i].ID], j.began, after)
	}
	return listings, err
}

// gather adds the sessions' other turns, and leaves each listing with the blocks to copy.
func (j *job) gather(ctx context.Context, sessions []*session) error {
	repacked := func(at content.Location) bool {
		v := j.volumes.Find(at.Volume)
		return v != nil && !v.IsRaw() && !j.inSources(at)
	}
	others, err := j.otherTurns(ctx, sessions)
	for _, s := range sessions {
		outside := map[content.Location]bool{}
		for _, l := range slices.Concat(s.turns, others[s]) {
			for _, at := range l.Locations {
				if repacked(at) {
					outside[at] = true
				}
			}
		}
		if len(outside) > gatheredBlocks {
			clear(outside)
		}
		s.turns = slices.DeleteFunc(append(s.turns, others[s]...), func(l *directory.Listing) bool {
			l.Locations = slices.DeleteFunc(l.Locations, func(at content.Location) bool { return !j.inSources(at) && !outside[at] })
			return len(l.Locations) == 0
		})
		slices.SortFunc(s.turns, compareStart)
	}
	return err
}

func (j *job) otherTurns(ctx context.Context, sessions []*session) (map[*session][]*directory.Listing, error) {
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
		for _, l := range s.turns {
			have[l.ID] = true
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
	listings, err := j.Directory.GetAll(ctx, wanted)
	others := map[*session][]*directory.Listing{}
	for _, l := range listings {
		// One in the sources has changed its session since it was read, and is copied with the other.
		if !slices.ContainsFunc(l.Locations, j.inSources) {
			others[sessionOf[l.ID]] = append(others[sessionOf[l.ID]], l)
		}
	}
	return others, err
}
