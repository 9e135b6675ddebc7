// Package upkeep decides what an instance needs as time passes, and has it done: expiry, sealing, repacks and rebuilds.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/fold"
	"github.com/lenscol/lenscol/internal/storage/archive/repack"
	"github.com/lenscol/lenscol/internal/storage/archive/repair"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/archive/writer"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

// Upkeep is one instance's. Its short work and its long work run apart, so that a repack holds up no expiry.
type Upkeep struct {
	*filing.Filer
	Fold   *fold.Fold
	Writer *writer.Writer
	Index  *wordindex.Index
	// Readers name those of the change log.
	Readers []string
	// Opened is when this process opened the store.
	Opened time.Time

	// tending is held during Tend, and guards what follows.
	tending sync.Mutex
	expiry  expiry
	// seen is where the log stood some time ago. Trimming lags by that, for those who watch it.
	seen        changelog.Position
	seenAt      time.Time
	ownersSwept time.Time
}

// Tend does the short work that is due. If thorough, it waits for nothing to be.
func (u *Upkeep) Tend(ctx context.Context, thorough bool) error {
	u.tending.Lock()
	defer u.tending.Unlock()
	s, err := u.Keeper.Get(ctx)
	if err != nil || s.Repairing() != nil {
		return err
	}
	for _, step := range []func(context.Context, *state.State, bool) error{u.expire, u.sealOld, u.trimLog, u.forgetOwners} {
		if err := step(ctx, s, thorough); err != nil {
			return u.Keeper.WantRepair(ctx, err)
		}
	}
	volumes, err := u.Keeper.Volumes(ctx, s)
	if err != nil {
		return u.Keeper.WantRepair(ctx, err)
	}
	writing, lastWrite := u.Writer.Status()
	if u.Index.Free(volumes, writing); time.Since(lastWrite) > 10*time.Minute {
		return u.Writer.Forget(ctx)
	}
	return nil
}

// sealOld seals the volumes that have lived long enough, or whose writer has stopped.
func (u *Upkeep) sealOld(ctx context.Context, s *state.State, thorough bool) error {
	writing, lastWrite := u.Writer.Status()
	old := state.Volumes(s.Open).Where(func(v state.Volume) bool {
		abandoned := u.Keeper.Engine.Exclusive() && v.ID != writing && v.ID.Born() < u.Opened.UnixMilli()
		return abandoned || v.ID.Born() < u.Keeper.Cutoff(volumeLife)
	})
	// While ingest goes on, its own fold will pass the seals, and file no running turn for that.
	return u.seal(ctx, old, thorough || time.Since(lastWrite) > time.Second)
}

func (u *Upkeep) seal(ctx context.Context, volumes state.Volumes, catchUp bool) error {
	if len(volumes) == 0 {
		return nil
	}
	ends := map[content.VolumeID]uint32{}
	for _, v := range volumes {
		u.Writer.Leave(v.ID)
		end, err := u.Directory.Shelf.Seal(ctx, v)
		if err != nil {
			return err
		}
		ends[v.ID] = end
	}
	err := u.Keeper.Update(ctx, func(s *state.State, _ *store.Batch) error {
		for i := range s.Open {
			s.Open[i].Written = max(s.Open[i].Written, ends[s.Open[i].ID])
		}
		return nil
	})
	if err == nil && catchUp {
		_, err = u.Fold.CatchUp(ctx)
	}
	return err
}

// trimLog trims what every named reader has passed.
func (u *Upkeep) trimLog(ctx context.Context, s *state.State, atOnce bool) error {
	const lag = 5 * time.Second
	bound, now := u.seen, u.Keeper.Clock()
	if atOnce {
		bound = s.Logged
	} else if now.Sub(u.seenAt) < lag {
		return nil
	}
	if u.seen, u.seenAt = s.Logged, now; bound <= s.Trimmed {
		return nil
	}
	upTo, err := u.Log.Slowest(ctx, u.Readers, bound)
	for trimmed := s.Trimmed; err == nil && trimmed < upTo; {
		err = u.Keeper.Update(ctx, func(s *state.State, batch *store.Batch) (err error) {
			var erasure bool
			if trimmed, erasure, err = u.Log.Trim(ctx, batch, s.Trimmed, max(upTo, s.Trimmed)); erasure {
				s.WantPurge(u.Keeper.Now())
			}
			s.Trimmed, batch.Unsynced = trimmed, true
			return err
		})
	}
	if err != nil || len(u.Readers) < 2 {
		return err
	}
	return u.blankErased(ctx, upTo, bound)
}

// blankErased keeps a slow reader from holding erased sessions' ids in the log. Only the first reader needs them.
func (u *Upkeep) blankErased(ctx context.Context, trimmed, bound changelog.Position) error {
	upTo, err := u.Log.Slowest(ctx, u.Readers[:1], bound)
	if err != nil || upTo <= trimmed {
		return err
	}
	if found, err := u.Log.BlankErased(ctx, new(store.Batch), trimmed, upTo); !found {
		return err
	}
	return u.Keeper.Update(ctx, func(s *state.State, batch *store.Batch) error {
		s.WantPurge(u.Keeper.Now())
		_, err := u.Log.BlankErased(ctx, batch, s.Trimmed, max(upTo, s.Trimmed))
		return err
	})
}

// Stop saves what the next process will want, and trims what it will not.
func (u *Upkeep) Stop(ctx context.Context) error {
	u.tending.Lock()
	defer u.tending.Unlock()
	// The next process would have to read back what this one still has in memory.
	saveErr := u.Writer.Stop(ctx)
	handedOver, err := u.Fold.Stop(ctx)
	if handedOver && err == nil {
		err = u.indexOpen(ctx)
	}
	saveErr = errors.Join(saveErr, err)
	s, err := u.Keeper.Get(ctx)
	if err == nil && u.Keeper.Engine.Exclusive() && s.Repairing() == nil {
		err = u.trimLog(ctx, s, true)
	}
	return errors.Join(saveErr, err)
}

// indexOpen seals the open volumes and stores their word indexes, without waiting for their last packs to be folded.
func (u *Upkeep) indexOpen(ctx context.Context) error {
	s, err := u.Keeper.Get(ctx)
	if err != nil {
		return err
	}
	unindexed := func(v state.Volume) bool { return !wordindex.IsStored(v) }
	if err := cmp.Or(u.Index.Warm(ctx), u.seal(ctx, state.Volumes(s.Open).Where(unindexed), false)); err != nil {
		return err
	}
	return u.Keeper.Update(ctx, func(s *state.State, _ *store.Batch) (err error) {
		for i := range s.Open {
			if v := &s.Open[i]; err == nil && unindexed(*v) {
				err = u.Index.Write(ctx, v)
			}
		}
		return err
	})
}

func (u *Upkeep) forgetOwners(ctx context.Context, s *state.State, _ bool) error {
	if s.OwnersErased == 0 || u.Keeper.Clock().Sub(u.ownersSwept) < time.Hour {
		return nil
	}
	u.ownersSwept = u.Keeper.Clock()
	return u.ForgetOwners(ctx)
}

func (u *Upkeep) plan(ctx context.Context, compact bool) (p plan, err error) {
	if p.state, err = u.Keeper.Get(ctx); err != nil {
		return p, err
	}
	_, lastWrite := u.Writer.Status()
	p.retention, p.now, p.volumeBytes, p.compact = u.Keeper.Retention(p.state), u.Keeper.Now(), int64(u.Writer.VolumeBytes), compact
	p.quiet = min(time.Since(lastWrite), u.Keeper.Clock().Sub(u.Opened)) >= quietAfter && !u.Fold.Reads.InBurst()
	if p.state.Repairing() == nil {
		p.volumes, err = u.Keeper.Volumes(ctx, p.state)
	}
	return p, err
}

func (p plan) unindexed() state.Volumes {
	return p.volumes.Where(func(v state.Volume) bool { return !wordindex.IsStored(v) && p.state.OpenVolume(v.ID) == nil })
}

func (p plan) hasGarbage() bool {
	return len(p.state.Garbage) > 0 || slices.ContainsFunc(p.volumes, func(v state.Volume) bool { return v.IsRetired() && !repack.IsPinned(v, p.volumes) })
}

// Rebuild makes again whatever derived data needs it. It fails with state.ErrLeaseHeld if another process is at work.
func (u *Upkeep) Rebuild(ctx context.Context, progress state.Progress) error {
	p, err := u.plan(ctx, false)
	if err != nil || !repair.Needed(u.Keeper, p.state) && len(p.unindexed()) == 0 {
		return u.Keeper.WantRepair(ctx, err)
	}
	return u.Keeper.WantRepair(ctx, u.Keeper.WithLease(ctx, func(lease state.Lease) error {
		if err := (&repair.Repairer{Filer: u.Filer, Fold: u.Fold, Lease: lease, Progress: progress}).Run(ctx); err != nil {
			return err
		}
		_, err := u.indexSealed(ctx, lease, nil)
		return err
	}))
}

// wantsRepack lets a view that cannot be rebuilt hold up only the repacks that can wait. A sweep needs the volumes to stay.
func (u *Upkeep) wantsRepack(p plan) bool {
	return p.state.Repairing() == nil && p.state.Sweep == nil && (p.mustRepack() || p.mayRepack() && !repair.Needed(u.Keeper, p.state))
}

// Repack runs one repack, if one is due, and reports whether it did. One that only saves space needs
// slot, unless that is nil. It fails with state.ErrLeaseHeld if another process is at work.
func (u *Upkeep) Repack(ctx context.Context, compact bool, progress state.Progress, slot *wait.Lock) (did bool, err error) {
	p, err := u.plan(ctx, compact)
	if err != nil || p.state.Repairing() != nil || !u.wantsRepack(p) && !p.hasGarbage() {
		return false, u.Keeper.WantRepair(ctx, err)
	}
	if !p.mustRepack() && slot != nil {
		if !slot.TryTake() {
			return false, nil
		}
		defer slot.Release()
	}
	err = u.Keeper.WithLease(ctx, func(lease state.Lease) error {
		repacker := &repack.Repacker{Filer: u.Filer, Index: u.Index, Lease: lease, VolumeBytes: u.Writer.VolumeBytes}
		if err := repacker.DropGarbage(ctx); err != nil {
			return err
		}
		// Another process may have held the lease until now.
		p, err := u.plan(ctx, compact)
		if did = err == nil && u.wantsRepack(p); !did {
			return err
		}
		if err := u.seal(ctx, p.state.Open, true); err != nil {
			return err
		}
		if p, err = u.plan(ctx, compact); err != nil {
			return err
		}
		sources := p.sources()
		return repacker.Run(ctx, repack.Order{Sources: sources, Urgent: p.holdsUnwanted, Effort: p.effort(), Pause: u.between(lease, sources, compact), Progress: progress})
	})
	return did, u.Keeper.WantRepair(ctx, err)
}

// between returns what a repack does after each pack. It stores the index of volumes that were sealed meanwhile,
// as it holds the lease. If nothing is waiting for it, it gives way to reads and to ingest.
func (u *Upkeep) between(lease state.Lease, sources state.Volumes, compact bool) func(context.Context) error {
	var canWait, hasLongBacklog bool
	var rests rests
	var looked time.Time
	resumed := time.Now()
	return func(ctx context.Context) (err error) {
		worked := time.Since(resumed)
		defer func() { resumed = time.Now() }()
		for again := true; again && err == nil; {
			if time.Since(looked) > time.Second {
				p, err := u.indexSealed(ctx, lease, sources)
				if err != nil {
					return err
				}
				looked, hasLongBacklog = time.Now(), p.hasBacklog(longBacklog)
				canWait = !compact && !p.hasDeadline() && len(p.state.Erased) == 0 && !repair.Needed(u.Keeper, p.state)
			}
			if !canWait || lease.IsAwaited() {
				return nil
			}
			_, lastWrite := u.Writer.Status()
			var rest time.Duration
			rest, again = rests.after(worked, load{time.Since(lastWrite), u.Fold.Reads.Since(), u.Fold.Reads.InBurst(), u.Writer.InHaste(), hasLongBacklog})
			if rest > 0 {
				err = wait.For(ctx, rest)
			}
		}
		return err
	}
}

// indexSealed stores the word index of each volume that has none and is no source.
func (u *Upkeep) indexSealed(ctx context.Context, lease state.Lease, sources state.Volumes) (plan, error) {
	p, err := u.plan(ctx, false)
	for _, v := range p.unindexed() {
		if err == nil && sources.Find(v.ID) == nil {
			err = u.Index.Store(ctx, lease, v)
		}
	}
	return p, err
}
