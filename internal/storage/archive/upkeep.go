package archive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const upkeepEvery = time.Second

func (a *Archive) keepUp() {
	for sleep(a.background, upkeepEvery) == nil {
		a.report("upkeep", a.Upkeep(a.background))
	}
}

// Upkeep does one round of what is due: expiry, sealing, indexing, a repack, and freeing space.
func (a *Archive) Upkeep(ctx context.Context) error {
	a.boundOpenVolumes(ctx)
	err := a.eachInstance(ctx, func(in *Instance) error {
		if err := in.tend(ctx, false, nil); !errors.Is(err, errLeaseHeld) {
			return err
		}
		return nil
	})
	return errors.Join(err, a.reclaim(ctx, false))
}

// Compact repacks everything that can gain from it, and frees the space of all that was removed.
func (a *Archive) Compact(ctx context.Context, progress Progress) error {
	err := a.eachInstance(ctx, func(in *Instance) error {
		for {
			err := in.tend(ctx, true, progress)
			if !errors.Is(err, errLeaseHeld) {
				return err
			}
			if err := sleep(ctx, upkeepEvery); err != nil {
				return err
			}
		}
	})
	return errors.Join(err, a.reclaim(ctx, true))
}

// boundOpenVolumes seals the largest volumes being written until the rest fit in memory.
func (a *Archive) boundOpenVolumes(ctx context.Context) {
	type written struct {
		in    *Instance
		id    volumeID
		bytes int
	}
	a.mu.Lock()
	instances := slices.Collect(maps.Values(a.instances))
	a.mu.Unlock()
	open := make([]written, len(instances))
	for i, in := range instances {
		id, bytes := in.writing()
		open[i] = written{in, id, bytes}
	}
	slices.SortFunc(open, func(a, b written) int { return a.bytes - b.bytes })
	total := 0
	for _, v := range open {
		if total += v.bytes; total > openVolumeBytes {
			a.report("sealing a volume", v.in.sealAll(ctx, []volume{{ID: v.id}}))
		}
	}
}

func (in *Instance) sealAll(ctx context.Context, volumes []volume) error {
	for _, v := range volumes {
		in.stopWriting(v.ID)
		if err := in.seal(ctx, v); err != nil {
			return err
		}
	}
	_, err := in.catchUp(ctx)
	return err
}

func (in *Instance) tend(ctx context.Context, compact bool, progress Progress) error {
	in.upkeep.Lock()
	defer in.upkeep.Unlock()
	if err := in.expireAndSeal(ctx, compact); err != nil {
		return err
	}
	h, err := in.head(ctx)
	if err != nil {
		return err
	}
	sealed, err := in.sealed(ctx, h)
	if err != nil {
		return err
	}
	in.indexes.keepOnly(slices.Concat(sealed, h.Open))
	// Another process may have sealed the volume that this one still holds in memory.
	if id, _ := in.writing(); slices.ContainsFunc(sealed, func(v volume) bool { return v.ID == id }) {
		in.stopWriting(id)
	}
	p := in.plan(h, compact)
	if len(h.Garbage) == 0 && len(p.toRepack(sealed)) == 0 && !slices.ContainsFunc(sealed, lacksIndex) {
		return nil
	}
	return in.withLease(ctx, func() error { return in.rewrite(ctx, compact, progress) })
}

func lacksIndex(v volume) bool { return v.Shards == 0 }

func (in *Instance) expireAndSeal(ctx context.Context, compact bool) error {
	h, err := in.head(ctx)
	if err != nil {
		return err
	}
	retention := in.retention(h)
	interval := min(retention.Turns/20, time.Minute)
	if retention.MaxBytes > 0 {
		interval = 0
	}
	if (retention.Turns > 0 || retention.MaxBytes > 0) && (compact || in.options.Now().Sub(in.upkeep.expired) >= interval) {
		if err := in.expire(ctx); err != nil {
			return err
		}
		in.upkeep.expired = in.options.Now()
	}
	if volumes := in.plan(h, compact).toSeal(); len(volumes) > 0 {
		return in.sealAll(ctx, volumes)
	}
	return nil
}

// rewrite needs the lease. It plans again, since another process may have held that until now.
func (in *Instance) rewrite(ctx context.Context, compact bool, progress Progress) error {
	if err := in.dropGarbage(ctx); err != nil {
		return err
	}
	h, err := in.head(ctx)
	if err != nil {
		return err
	}
	sealed, err := in.sealed(ctx, h)
	if err != nil {
		return err
	}
	p := in.plan(h, compact)
	groups := p.toRepack(sealed)
	if !compact {
		groups = groups[:min(1, len(groups))] // expiry and the other instances get their turn
	}
	repacked := slices.Concat(groups...)
	for _, v := range sealed {
		if lacksIndex(v) && !slices.Contains(repacked, v) {
			if err := in.storeIndex(ctx, v); err != nil {
				return err
			}
		}
	}
	for i, group := range groups {
		progress.tell(int64(i), int64(len(groups)))
		if err := in.repack(ctx, group, p.effort()); err != nil {
			return err
		}
		progress.tell(int64(i+1), int64(len(groups)))
	}
	return nil
}

// reclaim has the engine rewrite its files, once for all the instances that need it.
func (a *Archive) reclaim(ctx context.Context, compact bool) error {
	heads, err := a.allHeads(ctx)
	heads = slices.DeleteFunc(heads, func(h *head) bool { return !a.Instance(h.Instance).plan(h, compact).reclaim() })
	if err != nil || len(heads) == 0 {
		return err
	}
	if err := a.engine.Reclaim(ctx); err != nil {
		return err
	}
	for _, before := range heads {
		if before.Removed == 0 && !before.Purge {
			continue
		}
		err = errors.Join(err, a.Instance(before.Instance).update(ctx, func(h *head, _ *store.Batch) error {
			h.Removed -= min(before.Removed, h.Removed)
			h.Purge = h.Purge && (len(before.Due)+len(before.Garbage)+len(h.Due) > 0 || h.Erasures != before.Erasures)
			return nil
		}))
	}
	return err
}
