package archive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Retention says how long an instance keeps what arrives. A zero member sets no bound.
type Retention struct {
	// Turns counts from the arrival of a turn's latest record.
	Turns time.Duration `json:"turns,omitempty"`
	// Content counts from the arrival of each record.
	Content time.Duration `json:"content,omitempty"`
	// MaxBytes is the size past which the oldest turns go.
	MaxBytes int64 `json:"maxBytes,omitempty"`
}

// Validate names what is wrong with a retention.
func (r Retention) Validate() error {
	switch {
	case r.Turns < 0 || r.Content < 0 || r.MaxBytes < 0:
		return errors.New("a retention cannot be negative")
	case r.Turns > 0 && r.Content > r.Turns:
		return errors.New("content cannot be kept longer than its turns")
	}
	return nil
}

// Retention returns the instance's own retention, or else the archive's.
func (in *Instance) Retention(ctx context.Context) (Retention, error) {
	h, err := in.head(ctx)
	if err != nil {
		return Retention{}, err
	}
	return in.retention(h), nil
}

// HasOwnRetention reports that the archive's retention does not hold for the instance.
func (in *Instance) HasOwnRetention(ctx context.Context) (bool, error) {
	h, err := in.head(ctx)
	return err == nil && h.Retention != nil, err
}

// SetRetention gives the instance a retention of its own.
func (in *Instance) SetRetention(ctx context.Context, retention Retention) error {
	if err := retention.Validate(); err != nil {
		return err
	}
	return in.update(ctx, func(h *head, _ *store.Batch) error {
		h.Retention = &retention
		return nil
	})
}

func (in *Instance) retention(h *head) Retention { return *cmp.Or(h.Retention, &in.options.Retention) }

// cutoff returns the time of arrival before which a period has run out, or 0 for no period.
func (in *Instance) cutoff(period time.Duration) int64 {
	if period == 0 {
		return 0
	}
	return in.nowMillis() - period.Milliseconds()
}

func (in *Instance) contentCutoff(h *head) int64 { return in.cutoff(in.retention(h).Content) }

// turnBytes is about what the derived tables take for one turn.
const turnBytes = 200

// SizeCutoff returns the time of arrival, in Unix milliseconds, before which a cap would have turns go, or 0.
func (in *Instance) SizeCutoff(ctx context.Context, maxBytes int64) (int64, error) {
	h, volumes, err := in.currentVolumes(ctx)
	if err != nil {
		return 0, err
	}
	return in.sizeCutoff(ctx, h, volumes, maxBytes)
}

// sizeCutoff returns the time of arrival before which turns must go for the rest to fit, or 0.
func (in *Instance) sizeCutoff(ctx context.Context, h *head, volumes []volume, maxBytes int64) (int64, error) {
	room := float64(maxBytes)
	if room == 0 {
		return 0, nil
	}
	var liveLocations float64
	for _, v := range volumes {
		liveLocations += float64(v.Locations) * liveShare(h, v)
	}
	derivedPerLocation := turnBytes * float64(h.Turns) / max(liveLocations, 1)
	for _, v := range slices.SortedFunc(slices.Values(volumes), func(a, b volume) int { return cmp.Compare(b.Last, a.Last) }) {
		derived := derivedPerLocation * float64(v.Locations)
		size := (float64(v.Bytes) + derived) * liveShare(h, v)
		if size > room {
			return in.cutoffWithin(ctx, v, room, derived/float64(v.Records))
		}
		room -= size
	}
	return 0, nil
}

// cutoffWithin counts a volume's records from the latest back, each at its share of its pack, until the room is full.
func (in *Instance) cutoffWithin(ctx context.Context, v volume, room, derivedPerRecord float64) (int64, error) {
	sizes := map[int64]float64{}
	_, err := in.eachPack(ctx, v, func(pack section) {
		for i := range pack.records.Len() {
			sizes[pack.records.Head(i).Arrived] += derivedPerRecord + float64(pack.storedBytes)/float64(pack.records.Len())
		}
	})
	for _, arrived := range slices.Backward(slices.Sorted(maps.Keys(sizes))) {
		if room -= sizes[arrived]; room < 0 {
			return arrived + 1, err
		}
	}
	return v.First, err
}

func liveShare(h *head, v volume) float64 {
	return max(0, float64(v.Locations-h.Dead[v.ID])) / float64(max(v.Locations, 1))
}

// expire removes the turns that the retention no longer keeps.
func (in *Instance) expire(ctx context.Context) error {
	h, volumes, err := in.currentVolumes(ctx)
	if err != nil {
		return err
	}
	cutoff, err := in.sizeCutoff(ctx, h, volumes, in.retention(h).MaxBytes)
	if err != nil {
		return err
	}
	from, cutoff := in.upkeep.expiredBefore, max(in.cutoff(in.retention(h).Turns), cutoff)
	for _, v := range volumes {
		if v.First >= cutoff || v.Last < from {
			continue
		}
		// A turn comes up when its latest record passes the cutoff, if not before.
		ids, _, err := in.turnsIn(ctx, []volume{v}, func(head *content.Head) bool { return head.Arrived >= from && head.Arrived < cutoff })
		if err == nil && len(ids) > 0 {
			err = updateEach(ctx, in, ids, func(h *head, batch *store.Batch, p *portion[otlp.TraceID]) error {
				return in.remove(ctx, h, batch, p, func(e *entry) (choice, error) { return in.expiredOf(ctx, h, e, cutoff) })
			})
		}
		if err != nil {
			return err
		}
	}
	// A record can be acknowledged a little after its time of arrival, so the latest ones are looked at again.
	in.upkeep.expiredBefore = max(from, min(cutoff, in.cutoff(time.Minute)))
	return nil
}

// expiredOf chooses an entry's expired turns. A stream that goes on loses those before its first live one,
// and the packs that hold nothing else.
func (in *Instance) expiredOf(ctx context.Context, h *head, e *entry, cutoff int64) (choice, error) {
	if e.last < cutoff {
		return func(otlp.TraceID) bool { return true }, nil
	}
	if !dialect.IsStream(e.id) || len(e.filed) == 0 {
		return nil, nil
	}
	s, err := in.stream(ctx, h, e)
	if err != nil || s.lost != nil {
		return nil, err
	}
	firstLive := slices.IndexFunc(s.order, func(id otlp.TraceID) bool {
		return slices.ContainsFunc(s.turns[id], func(r *record) bool { return r.Arrived >= cutoff })
	})
	dealt := s.records
	if firstLive != 0 {
		e.expired.arrived, e.expired.ended = cutoff, math.MaxInt64
		if firstLive > 0 {
			e.expired.ended = s.opened[s.order[firstLive]]
		}
		if s, err = in.stream(ctx, h, e); err != nil {
			return nil, err
		}
	}
	used := map[location]bool{}
	for _, r := range s.records {
		used[r.at] = true
	}
	e.locations = slices.DeleteFunc(e.locations, func(at location) bool {
		if !used[at] {
			h.Dead[at.volume]++
		}
		return !used[at]
	})
	for _, r := range dealt {
		if e.expired.covers(r) { // its volume must be repacked in time, even if the pack is still used
			h.Dead[r.at.volume] = max(h.Dead[r.at.volume], 1)
		}
	}
	return func(id otlp.TraceID) bool { return s.turns[id] == nil }, nil
}

// turnsIn returns the turns of the chosen records of some volumes, in the order that they first appear,
// and the volumes in which it had to leave out a damaged pack.
func (in *Instance) turnsIn(ctx context.Context, volumes []volume, chosen func(*content.Head) bool) (ids []otlp.TraceID, damaged map[volumeID]bool, err error) {
	seen, damaged := map[otlp.TraceID]bool{}, map[volumeID]bool{}
	for _, v := range volumes {
		damaged[v.ID], err = in.eachPack(ctx, v, func(pack section) {
			for i := range pack.records.Len() {
				if head := pack.records.Head(i); !seen[head.Turn] && chosen(head) {
					seen[head.Turn], ids = true, append(ids, head.Turn)
				}
			}
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return ids, damaged, nil
}
