package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/archive/upkeep"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	upkeepEvery = time.Second
	// pause is the gap in ingest that the fold waits for.
	pause = 40 * time.Millisecond
	// rememberedAddresses bounds the writers' memory, over all instances.
	rememberedAddresses = 2 * content.RecentAddresses
)

// chore is background work that runs once at a time, and once more if it is asked for meanwhile.
type chore struct {
	mu             sync.Mutex
	running, again bool
}

func (c *chore) start(a *Archive, name string, work func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.again = c.running; c.running || a.background.Err() != nil {
		return
	}
	c.running = true
	a.goWork(name, func(ctx context.Context) error {
		for {
			err := work(ctx)
			c.mu.Lock()
			again := c.again && err == nil && ctx.Err() == nil
			c.running, c.again = again, false
			if c.mu.Unlock(); !again {
				return err
			}
		}
	})
}

// settleSoon has a pack that was just committed folded and indexed.
func (in *Instance) settleSoon(blocks []packs.Block, facts []*dialect.Facts) {
	in.fold.Offer(blocks, facts)
	in.index.Offer(blocks)
	in.folding.start(in.archive, "summarising turns", func(ctx context.Context) error {
		for began := time.Now(); ; {
			if err := wait.For(ctx, pause); err != nil {
				return err
			}
			if _, lastWrite := in.writer.Status(); time.Since(lastWrite) >= pause+in.fold.Patience() {
				return in.fold.Own(ctx)
			}
			if in.fold.Due(time.Since(began)) {
				if err := in.fold.Ended(ctx); err != nil {
					return err
				}
				began = time.Now()
			}
		}
	})
	in.indexing.start(in.archive, "indexing words", in.index.Warm)
}

// keepUp gives each instance goroutines of its own, so that none's upkeep holds up another's.
func (a *Archive) keepUp() {
	var shared chore
	for wait.For(a.background, upkeepEvery) == nil {
		shared.start(a, "upkeep", func(ctx context.Context) error { return errors.Join(a.boundMemory(ctx), a.reclaim(ctx, false)) })
		_ = a.eachInstance(a.background, func(in *Instance) error { // the chore above reports a store that fails
			in.tending.start(a, "upkeep", func(ctx context.Context) error { return in.upkeep.Tend(ctx, false) })
			in.rewriteSoon()
			return nil
		})
	}
}

func (in *Instance) rewriteSoon() {
	in.rewriting.start(in.archive, "repacking or rebuilding", in.rewrite)
}

func (in *Instance) rewrite(ctx context.Context) error {
	var rebuildErr error
	if now := in.keeper.Clock(); !now.Before(in.rebuildAt) {
		rebuildErr = in.upkeep.Rebuild(ctx, nil)
		// A view that breaks again as soon as it is rebuilt must not take all the time.
		if s, err := in.keeper.Get(ctx); rebuildErr == nil && err == nil && repair.Needed(in.keeper, s) {
			in.rebuildRest = min(2*in.rebuildRest+100*time.Millisecond, 10*time.Minute)
			in.rebuildAt = in.keeper.Clock().Add(in.rebuildRest)
		} else {
			in.rebuildRest = 0
		}
	}
	_, err := in.upkeep.Repack(ctx, false, nil, &in.archive.repacking)
	return cmp.Or(rebuildErr, err)
}

// Upkeep does one round of what is due, for an archive that is Manual.
func (a *Archive) Upkeep(ctx context.Context) error {
	err := a.eachInstance(ctx, func(in *Instance) error {
		if err := errors.Join(in.upkeep.Tend(ctx, false), in.rewrite(ctx)); !isBusy(err) {
			return err
		}
		return nil
	})
	return errors.Join(err, a.reclaim(ctx, false))
}

// boundMemory has the writers that remember most forget, until the rest fit.
func (a *Archive) boundMemory(ctx context.Context) (err error) {
	instances, sizes, total := a.inUse(), map[*Instance]int{}, 0
	for _, in := range instances {
		sizes[in] = in.writer.Remembered()
	}
	slices.SortFunc(instances, func(a, b *Instance) int { return sizes[a] - sizes[b] })
	for _, in := range instances {
		if total += sizes[in]; total > rememberedAddresses {
			err = errors.Join(err, in.writer.Forget(ctx))
		}
	}
	return err
}

// reclaim has the engine rewrite its files, once for all the instances that need it.
func (a *Archive) reclaim(ctx context.Context, always bool) error {
	before, wanted, began := map[*Instance]*state.State{}, always, a.options.Now().UnixMilli()
	err := a.eachInstance(ctx, func(in *Instance) error {
		s, err := in.keeper.Get(ctx)
		if err == nil && (s.Purge.Since != 0 || s.Removed > 0) {
			before[in], wanted = s, wanted || upkeep.WantsReclaim(s, began)
		}
		return err
	})
	if err != nil || !wanted {
		return err
	}
	if err := a.eachInstance(ctx, func(in *Instance) error { return in.purgeColumns(ctx) }); err != nil {
		return err
	}
	if err := a.engine.Reclaim(ctx); err != nil {
		return err
	}
	for in, was := range before {
		err = errors.Join(err, in.keeper.Update(ctx, func(s *state.State, _ *store.Batch) error {
			if s.Removed -= min(was.Removed, s.Removed); s.Purge.Count == was.Purge.Count {
				s.Purge.Since = 0
			} else {
				s.Purge.Since = began
			}
			return nil
		}))
	}
	return err
}
