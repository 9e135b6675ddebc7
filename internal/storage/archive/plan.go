package archive

import (
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/content"
)

// When upkeep acts.
const (
	// volumeLife bounds how long a quiet instance's packs stay as they were committed.
	volumeLife = time.Hour
	// erasureDelay lets a series of erasures share one repack.
	erasureDelay = 20 * time.Second
	// quietAfter is the pause in ingest that a repack for size alone waits for, unless rawBacklog volumes do.
	quietAfter = 5 * time.Second
	rawBacklog = 12
	// A volume is repacked when less than this share of it is live.
	leastLive = 0.7
	// smallVolumes of under an eighth of the full size are merged.
	smallVolumes = 8
)

// plan decides what upkeep should do to an instance's volumes.
type plan struct {
	head        *head
	retention   Retention
	now         int64
	volumeBytes int64
	// quiet says that nothing is being appended.
	quiet bool
	// compact asks for everything at once.
	compact bool
}

func (in *Instance) plan(h *head, compact bool) plan {
	_, lastWrite := in.folder.state()
	return plan{
		head: h, retention: in.retention(h), now: in.nowMillis(), volumeBytes: int64(in.options.VolumeBytes),
		quiet: time.Since(lastWrite) >= quietAfter, compact: compact,
	}
}

func (p plan) past(at int64, period time.Duration) bool {
	return period > 0 && at < p.now-period.Milliseconds()
}

func (p plan) due(v volume) bool {
	since, due := p.head.Due[v.ID]
	return due && (p.compact || p.past(since, erasureDelay))
}

// toSeal returns the open volumes that have lived long enough. Under a retention they are sealed sooner,
// since only a sealed volume gives its space back.
func (p plan) toSeal() []volume {
	return slices.DeleteFunc(slices.Clone(p.head.Open), func(v volume) bool {
		born := v.ID.born()
		old := p.past(born, volumeLife) || p.past(born, p.retention.Turns/4) || p.past(born, p.retention.Content/4)
		large := p.retention.MaxBytes > 0 && v.Bytes > p.retention.MaxBytes/8
		return !p.compact && !p.due(v) && !old && !large
	})
}

// holdsUnwanted reports that a volume has enough dead records or expired content, or has had them long enough.
func (p plan) holdsUnwanted(v volume) bool {
	live, oldestContent := liveShare(p.head, v), max(v.First, v.StrippedBefore)
	hasContent := oldestContent <= v.Last
	if p.compact {
		return p.due(v) || live < 1 || hasContent && p.past(oldestContent, p.retention.Content)
	}
	return p.due(v) || live < leastLive || live < 1 && p.past(v.First, 2*p.retention.Turns) ||
		hasContent && (p.past(v.Last, p.retention.Content) || p.past(oldestContent, 2*p.retention.Content))
}

func (p plan) effort() content.Effort {
	if p.compact {
		return content.Utmost
	}
	return content.Thorough
}

// toRepack returns groups of sealed volumes, each to become one.
func (p plan) toRepack(sealed []volume) (groups [][]volume) {
	var raw, small int
	isSmall := func(v volume) bool { return v.PlainBytes < p.volumeBytes/smallVolumes }
	for _, v := range sealed {
		if v.Effort == content.Quick {
			raw++
		} else if isSmall(v) {
			small++
		}
	}
	// Merging mixes ages, which a retention would have to part again.
	merge := p.retention == Retention{} && (p.compact && len(sealed) > 1 || p.quiet && small >= smallVolumes)
	var groupBytes float64
	for _, v := range sealed {
		loose := v.Effort < p.effort() && (p.compact || p.quiet || raw >= rawBacklog)
		if !loose && !p.holdsUnwanted(v) && (!merge || !isSmall(v)) {
			continue
		}
		size := float64(v.PlainBytes) * liveShare(p.head, v)
		if groupBytes += size; len(groups) == 0 || groupBytes > 2*float64(p.volumeBytes) {
			groups, groupBytes = append(groups, nil), size
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], v)
	}
	return groups
}

// reclaim reports that the engine should rewrite its files: after an erasure has been repacked, or when
// many turns have gone.
func (p plan) reclaim() bool {
	h := p.head
	return p.compact || h.Purge && len(h.Due) == 0 && len(h.Garbage) == 0 || h.Removed > h.Turns/2
}
