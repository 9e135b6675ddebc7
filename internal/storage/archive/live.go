package archive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// sessions returns the live turns of the sources, by session and then by start.
func (r *repacking) sessions(ctx context.Context) (sessions [][]*entry, err error) {
	ids, damaged, err := r.in.turnsIn(ctx, r.sources, func(*content.Head) bool { return true })
	if err != nil {
		return nil, err
	}
	live, err := r.liveEntries(ctx, ids)
	if err != nil {
		return nil, err
	}
	sessionOf, err := r.sessionsOf(ctx, live)
	if err != nil {
		return nil, err
	}
	numbers := map[string]int{}
	for _, id := range ids {
		e, session := live[id], sessionOf[id]
		if e == nil {
			continue
		}
		if _, known := numbers[session]; !known {
			numbers[session], sessions = len(sessions), append(sessions, nil)
		}
		sessions[numbers[session]] = append(sessions[numbers[session]], e)
	}
	named := map[volumeID]int{}
	for _, turns := range sessions {
		slices.SortStableFunc(turns, func(a, b *entry) int { return cmp.Compare(a.firstRef().Start, b.firstRef().Start) })
		for _, e := range turns {
			for _, at := range e.locations {
				named[at.volume]++
			}
		}
	}
	return sessions, r.in.checkNamed(ctx, slices.DeleteFunc(slices.Clone(r.sources), func(v volume) bool { return damaged[v.ID] }), named)
}

// Look-ups and moves go in key order, so that each of the engine's blocks is read once.
const lookUpsAtOnce = 2000

func compareIDs(a, b otlp.TraceID) int { return bytes.Compare(a[:], b[:]) }

func (r *repacking) liveEntries(ctx context.Context, ids []otlp.TraceID) (map[otlp.TraceID]*entry, error) {
	live := make(map[otlp.TraceID]*entry, len(ids))
	for ids := range slices.Chunk(slices.SortedFunc(slices.Values(ids), compareIDs), lookUpsAtOnce) {
		entries, err := r.in.entries(ctx, ids...)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e != nil && slices.ContainsFunc(e.locations, r.inSources) {
				live[e.id] = e
			}
		}
	}
	return live, nil
}

func (r *repacking) sessionsOf(ctx context.Context, live map[otlp.TraceID]*entry) (map[otlp.TraceID]string, error) {
	sessions := make(map[otlp.TraceID]string, len(live))
	byStart := slices.SortedFunc(maps.Values(live), func(a, b *entry) int { return a.firstRef().Compare(b.firstRef()) })
	for entries := range slices.Chunk(byStart, lookUpsAtOnce) {
		refs := make([]catalog.Ref, len(entries))
		for i, e := range entries {
			refs[i] = e.firstRef()
		}
		summaries, err := r.in.catalog.Entries(ctx, refs...)
		if err != nil {
			return nil, err
		}
		for i, summary := range summaries {
			if summary != nil {
				sessions[entries[i].id] = summary.Session
			}
		}
	}
	return sessions, nil
}

var errTurnsMissing = fmt.Errorf("%w: the index lacks turns that are in the packs: run lenscol reindex", ErrDamaged)

// checkNamed compares how many of each volume's locations entries were just found to name with how many
// should be live. Without this, a repack would take the turns that a damaged index has lost for removed.
func (in *Instance) checkNamed(ctx context.Context, volumes []volume, named map[volumeID]int) error {
	h, err := in.head(ctx)
	if err == nil && slices.ContainsFunc(volumes, func(v volume) bool { return named[v.ID] < v.Locations-h.Dead[v.ID] }) {
		return errTurnsMissing
	}
	return err
}

func (e *entry) firstRef() catalog.Ref {
	if len(e.filed) == 0 {
		return catalog.Ref{ID: e.id}
	}
	return e.filed[0]
}
