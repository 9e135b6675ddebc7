package upkeep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// expiry is what this process remembers of an instance's.
type expiry struct {
	last time.Time
	// rest keeps it to a small share of the time.
	rest time.Time
	// before is the time of arrival up to which every turn has been looked at, in that state's Generation.
	before     int64
	generation uint32
}

// turnBytes is about what the derived tables take for one turn.
const turnBytes = 200

// SizeCutoff returns the time of arrival before which turns must go for the rest to fit, or 0.
func (u *Upkeep) SizeCutoff(ctx context.Context, s *state.State, maxBytes int64) (int64, error) {
	volumes, err := u.Keeper.Volumes(ctx, s)
	if err != nil || maxBytes == 0 {
		return 0, err
	}
	volumes = volumes.Live()
	var liveLocations float64
	for _, v := range volumes {
		liveLocations += float64(v.Locations) * s.LiveShare(v)
	}
	room, derivedPerLocation := float64(maxBytes), turnBytes*float64(s.Turns)/max(liveLocations, 1)
	slices.SortFunc(volumes, func(a, b state.Volume) int { return cmp.Compare(b.Last, a.Last) })
	for _, v := range volumes {
		derived := derivedPerLocation*float64(v.Locations) + float64(v.IndexBytes)
		size := (float64(v.Bytes) + derived) * s.LiveShare(v)
		if size > room {
			return u.cutoffWithin(ctx, v, room, derived/float64(v.Records))
		}
		room -= size
	}
	return 0, nil
}

// cutoffWithin counts a volume's records from the latest back, each at its share of its pack, until the room is full.
func (u *Upkeep) cutoffWithin(ctx context.Context, v state.Volume, room, derivedPerRecord float64) (int64, error) {
	sizes := map[int64]float64{}
	_, err := u.Directory.Shelf.EachBlock(ctx, v, func(b packs.Block) error {
		share := float64(b.Pack.Bytes) / float64(len(b.Pack.Locations())*b.Records.Len())
		for i := range b.Records.Len() {
			sizes[b.Records.Header(i).Arrived] += derivedPerRecord + share
		}
		return nil
	})
	for _, arrived := range slices.Backward(slices.Sorted(maps.Keys(sizes))) {
		if room -= sizes[arrived]; room < 0 {
			return arrived + 1, err
		}
	}
	return v.First, err
}

// expire removes the turns that the retention no longer keeps, and summarises again those that have lost their content.
func (u *Upkeep) expire(ctx context.Context, s *state.State, atOnce bool) error {
	retention, began := u.Keeper.Retention(s), time.Now()
	interval := min(cmp.Or(retention.Content, retention.Turns)/20, time.Minute)
	if retention.MaxBytes > 0 {
		interval = 0
	}
	if retention == (state.Retention{}) || !atOnce && (u.Keeper.Clock().Sub(u.expiry.last) < interval || u.Keeper.Clock().Before(u.expiry.rest)) {
		return nil
	}
	s, err := u.Fold.CatchUp(ctx)
	if err == nil {
		err = u.expireTurns(ctx, s, retention)
	}
	if err == nil && u.Keeper.ContentCutoff(s) > s.Stripped {
		err = u.expireContent(ctx, s)
	}
	u.expiry.last = u.Keeper.Clock()
	u.expiry.rest = u.expiry.last.Add(min(4*time.Since(began), 10*time.Second))
	return err
}

func (u *Upkeep) expireTurns(ctx context.Context, s *state.State, retention state.Retention) error {
	cutoff, err := u.SizeCutoff(ctx, s, retention.MaxBytes)
	if err != nil {
		return err
	}
	// A repack may have dropped a volume while it was being read, and a repair may have brought turns back.
	if cutoff = max(cutoff, u.Keeper.Cutoff(retention.Turns)); u.expiry.generation != s.Generation {
		u.expiry.before, u.expiry.generation = 0, s.Generation
	}
	// A turn comes up when its latest record passes the cutoff, if not before.
	err = u.eachArrived(ctx, s, u.expiry.before, cutoff, func(ids []otlp.TraceID) error { return u.Expire(ctx, ids, cutoff) })
	if err == nil { // a record can be acknowledged a little after its time of arrival, so the latest are looked at again
		u.expiry.before = max(u.expiry.before, min(cutoff, u.Keeper.Cutoff(time.Minute)))
	}
	return err
}

func (u *Upkeep) expireContent(ctx context.Context, s *state.State) error {
	cutoff, found := u.Keeper.ContentCutoff(s), false
	err := u.eachArrived(ctx, s, s.Stripped, cutoff, func(ids []otlp.TraceID) error {
		found = true
		return u.Strip(ctx, ids)
	})
	if err != nil || !found {
		return err
	}
	return u.Keeper.Update(ctx, func(now *state.State, _ *store.Batch) error {
		if now.Generation == s.Generation { // or else a repack may have moved some from under the pass
			now.Stripped = max(now.Stripped, cutoff)
		}
		return nil
	})
}

// eachArrived visits the turns that have a record which arrived in [from, to), a volume at a time.
func (u *Upkeep) eachArrived(ctx context.Context, s *state.State, from, to int64, visit func([]otlp.TraceID) error) error {
	volumes, err := u.Keeper.Volumes(ctx, s)
	for _, v := range volumes.Live() {
		if err != nil || v.First >= to || v.Last < from || s.LiveShare(v) == 0 {
			continue
		}
		var ids []otlp.TraceID
		ids, err = u.Directory.TurnsIn(ctx, v, func(h *content.Header) bool { return h.Arrived >= from && h.Arrived < to })
		if err == nil && len(ids) > 0 {
			err = visit(ids)
		}
	}
	return err
}
