package upkeep

import (
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/archive/repack"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// When upkeep acts.
const (
	// volumeLife bounds how long a quiet instance's packs stay as they were committed.
	volumeLife = time.Hour
	// erasureDelay lets a series of erasures share one repack, and purgeDelay one rewriting of the engine's files.
	erasureDelay = 15 * time.Second
	purgeDelay   = 10 * time.Second
	// quietAfter is the pause in ingest that a repack for size alone waits for, unless there is a backlog.
	quietAfter = 5 * time.Second
	// rawBacklog is in full volumes. Three times as many of any size are one too.
	rawBacklog = 12
	// A repack gives way to ingest until the backlog is this long.
	longBacklog = 4 * rawBacklog
	// A volume is worth repacking when less than this share of it is live.
	leastLive = 0.7
	// smallVolumes of under an eighth of the full size are merged.
	smallVolumes = 8
	// volumesAtOnce bounds the repacked volumes of one repack, but for those with erased records.
	volumesAtOnce = 4
	// A repack keeps its turns in memory, so it takes raw volumes up to one location for this many bytes of a full one.
	bytesForLocation = 256
)

// plan decides what to repack.
type plan struct {
	state *state.State
	// volumes are the sealed and the open ones.
	volumes     state.Volumes
	retention   state.Retention
	now         int64
	volumeBytes int64
	// quiet says that nothing is being appended, and that reads are in no burst.
	quiet bool
	// compact asks for everything at once.
	compact bool
}

func (p plan) past(at int64, period time.Duration) bool {
	return period > 0 && at < p.now-period.Milliseconds()
}

// holdsErased counts a volume that a repack left unsettled, as an erasure may not find the copies in it.
func (p plan) holdsErased(v state.Volume) bool {
	_, erased := p.state.Erased[v.ID]
	return erased || v.Unsettled
}

// holdsExpired reports that a volume has expired records or content, and whether it has enough of them, or
// has had them long enough, to be repacked for that alone.
func (p plan) holdsExpired(v state.Volume) (some, enough bool) {
	oldestContent := max(v.First, v.StrippedBefore)
	hasContent := v.Records > 0 && oldestContent <= v.Last
	turns, text := p.state.Expired[v.ID], hasContent && p.past(oldestContent, p.retention.Content)
	return turns || text, turns && (p.state.LiveShare(v) < leastLive || p.past(v.First, 2*p.retention.Turns)) ||
		text && (p.past(v.Last, p.retention.Content) || p.past(oldestContent, 2*p.retention.Content))
}

func (p plan) holdsUnwanted(v state.Volume) bool {
	expired, _ := p.holdsExpired(v)
	return expired || p.holdsErased(v)
}

// due reports that a volume must be repacked now, whatever the load.
func (p plan) due(v state.Volume) bool {
	since, erased := p.state.Erased[v.ID]
	_, expired := p.holdsExpired(v)
	return expired || v.Unsettled || erased && p.past(since, erasureDelay)
}

func (p plan) effort() content.Effort {
	if p.compact {
		return content.Utmost
	}
	return content.Thorough
}

// gaining returns the repacked volumes that would be smaller for another repack.
func (p plan) gaining() state.Volumes {
	repacked := p.volumes.Live().Where(func(v state.Volume) bool { return !v.IsRaw() })
	isSmall := func(v state.Volume) bool { return v.PlainBytes < p.volumeBytes/smallVolumes }
	small := len(repacked.Where(isSmall))
	// Merging mixes ages, which a retention would have to part again.
	merge := p.retention == state.Retention{} && (small >= smallVolumes || p.compact && small > 0 && len(p.volumes.Live()) > 1 && (small > 1 || p.hasRaw()))
	return repacked.Where(func(v state.Volume) bool {
		live := p.state.LiveShare(v)
		return live < leastLive || v.Effort < p.effort() || merge && isSmall(v) || p.compact && (live < 1 || p.holdsUnwanted(v))
	})
}

func (p plan) hasRaw() bool { return slices.ContainsFunc(p.volumes.Live(), state.Volume.IsRaw) }

// mustRepack reports that something must leave the files, or that raw volumes are piling up.
func (p plan) mustRepack() bool { return p.hasBacklog(rawBacklog) || p.hasDeadline() }

func (p plan) hasBacklog(volumes int) bool {
	count, size := p.sealedRaw()
	return count >= 3*volumes || size >= int64(volumes)*p.volumeBytes
}

// hasDeadline reports that something must leave the files.
func (p plan) hasDeadline() bool {
	return slices.ContainsFunc(p.volumes, func(v state.Volume) bool {
		if v.IsRetired() {
			return v.Retired.Urgent && repack.IsPinned(v, p.volumes)
		}
		return p.due(v)
	})
}

func (p plan) sealedRaw() (count int, plainBytes int64) {
	for _, v := range p.volumes.Live() {
		if v.IsRaw() && p.state.OpenVolume(v.ID) == nil {
			count, plainBytes = count+1, plainBytes+v.PlainBytes
		}
	}
	return count, plainBytes
}

// mayRepack reports that a repack would save space.
func (p plan) mayRepack() bool {
	if p.compact {
		return p.hasRaw() || len(p.gaining()) > 0
	}
	count, size := p.sealedRaw()
	for _, v := range p.volumes {
		if v.IsRetired() && count > 0 { // it goes when they do
			size += v.PlainBytes
		}
	}
	old := slices.ContainsFunc(p.volumes.Live(), func(v state.Volume) bool { return v.IsRaw() && p.past(v.ID.Born(), volumeLife) })
	return p.quiet && (old || size >= p.volumeBytes/2 || len(p.gaining()) > 0)
}

// sources are the oldest sealed raw volumes, and some of the repacked ones.
func (p plan) sources() state.Volumes {
	gaining, room := p.gaining(), volumesAtOnce*2*p.volumeBytes
	sealed := p.volumes.Live().Where(func(v state.Volume) bool { return p.state.OpenVolume(v.ID) == nil })
	chosen, locations := map[content.VolumeID]bool{}, 0
	for _, v := range sealed.Where(state.Volume.IsRaw) {
		chosen[v.ID], locations = int64(locations) < p.volumeBytes/bytesForLocation || p.due(v), locations+v.Locations
	}
	for _, wanted := range []func(state.Volume) bool{p.due, func(v state.Volume) bool { return gaining.Find(v.ID) != nil }} {
		for _, v := range sealed {
			if !v.IsRaw() && !chosen[v.ID] && room > 0 && wanted(v) {
				chosen[v.ID], room = true, room-v.PlainBytes
			}
		}
	}
	return sealed.Where(func(v state.Volume) bool { return chosen[v.ID] || p.holdsErased(v) })
}

// WantsReclaim reports that the engine should rewrite its files: a while after something erased was
// deleted from them, or when many turns have gone.
func WantsReclaim(s *state.State, now int64) bool {
	return s.Purge.Since != 0 && s.Purge.Since < now-purgeDelay.Milliseconds() || s.Removed > s.Turns/2 && s.Purge.Since == 0
}
