package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/content"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/store"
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

// sizeCutoff returns the time of arrival before which turns must go for the rest to fit, or 0.
func sizeCutoff(h *head, volumes []volume, maxBytes int64) int64 {
	if maxBytes == 0 {
		return 0
	}
	var liveLocations float64
	for _, v := range volumes {
		liveLocations += float64(v.Locations) * liveShare(h, v)
	}
	derivedPerLocation := turnBytes * float64(h.Turns) / max(liveLocations, 1)
	room := float64(maxBytes)
	for _, v := range slices.SortedFunc(slices.Values(volumes), func(a, b volume) int { return cmp.Compare(b.Last, a.Last) }) {
		size := float64(v.Bytes) + derivedPerLocation*float64(v.Locations)
		if size*liveShare(h, v) > room {
			// Taking arrivals as even over the volume's life, keep the share of it that fits.
			return v.Last - int64(float64(v.Last-v.First)*room/size)
		}
		room -= size * liveShare(h, v)
	}
	return 0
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
	retention := in.retention(h)
	from, cutoff := in.upkeep.expiredBefore, max(in.cutoff(retention.Turns), sizeCutoff(h, volumes, retention.MaxBytes))
	for _, v := range volumes {
		if v.First >= cutoff || v.Last < from || liveShare(h, v) == 0 {
			continue
		}
		// A turn comes up when its latest record passes the cutoff, if not before.
		ids, err := in.turnsIn(ctx, []volume{v}, func(head *content.Head) bool { return head.Arrived >= from && head.Arrived < cutoff })
		if err == nil && len(ids) > 0 {
			err = updateEach(ctx, in, ids, func(h *head, batch *store.Batch, ids []otlp.TraceID, _ bool) error {
				return in.remove(ctx, h, batch, ids, func(e *entry) bool { return e.last < cutoff })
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

// turnsIn returns the turns of the chosen records of some volumes, in the order that they first appear.
func (in *Instance) turnsIn(ctx context.Context, volumes []volume, chosen func(*content.Head) bool) (ids []otlp.TraceID, err error) {
	seen := map[otlp.TraceID]bool{}
	for _, v := range volumes {
		err := in.eachPack(ctx, v, func(records *content.Records) {
			for i := range records.Len() {
				if head := records.Head(i); !seen[head.Turn] && chosen(head) {
					seen[head.Turn], ids = true, append(ids, head.Turn)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}
