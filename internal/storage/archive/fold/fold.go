// Package fold files the packs that have been committed, many at a time. It waits for a pause in ingest, so
// that a turn whose spans came in many commits is summarised once. A read runs it first.
package fold

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
)

const (
	// roundRecords is how many new ones are worth a round.
	roundRecords = 32_000
	// aheadRecords is how far ingest may run ahead. With the held records, it bounds memory and how long a read waits.
	aheadRecords = 48_000
)

// Fold is one instance's.
type Fold struct {
	Filer *filing.Filer
	Shelf *packs.Shelf
	// Committing reports that this process is writing a pack. It stays true until the pack is offered.
	Committing func(volume content.VolumeID, pack uint32) bool
	// AllHeld counts the held records of every instance, which share one bound.
	AllHeld *atomic.Int64
	Reads   Reads

	folding wait.Lock
	// begun and done number the passes over every volume, so that readers who wait together share one.
	begun atomic.Uint64
	done  uint64
	state *state.State

	takingOver sync.Mutex
	tookOver   bool

	mu      sync.Mutex
	offered map[packID]*pack
	// waiting counts their records, and held those that the last round left.
	waiting, held int
}

type packID struct {
	volume content.VolumeID
	number uint32
}

// pack is what the fold needs of one.
type pack struct {
	records []packs.Record
	counts  state.Counts
}

func (p *pack) add(shelf *packs.Shelf, b packs.Block) {
	p.counts.AddBlock(b.Records)
	p.records = slices.Grow(p.records, b.Records.Len())
	for i := range b.Records.Len() {
		p.records = append(p.records, shelf.Record(b.At, b.Records, i, 0))
	}
}

// Offer hands over a pack that this process just committed, with the facts of its records, which spares
// the fold from reading them.
func (f *Fold) Offer(blocks []packs.Block, facts []*dialect.Facts) {
	p := &pack{records: make([]packs.Record, 0, len(facts)), counts: state.Counts{Bytes: int64(blocks[0].Pack.Bytes)}}
	for _, b := range blocks {
		p.add(f.Shelf, b)
	}
	for i := range p.records {
		p.records[i].Facts = facts[i]
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.offer(packID{blocks[0].At.Volume, blocks[0].At.Pack}, p)
}

// offer needs the lock.
func (f *Fold) offer(id packID, p *pack) {
	if f.offered == nil {
		f.offered = map[packID]*pack{}
	}
	f.offered[id], f.waiting = p, f.waiting+len(p.records)
}

func (f *Fold) offerOf(id packID) *pack {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.offered[id]
}

// forget drops the packs that are folded, by this process or another, or all if a repair will read them.
func (f *Fold) forget(s *state.State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, o := range f.offered {
		if v := s.OpenVolume(id.volume); v == nil || id.number < v.Packs || s.Repairing() != nil {
			delete(f.offered, id)
			f.waiting -= len(o.records)
		}
	}
	f.setHeld(min(f.held, f.waiting))
}

// unfolded counts this process's records that no round has seen, and those that the last one held.
func (f *Fold) unfolded() (fresh, held int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.waiting - f.held, f.held
}

// Due reports that enough waits for a round, or has waited long enough. A round goes over the held records
// again, so it comes later when there are many of those.
func (f *Fold) Due(sinceLast time.Duration) bool {
	const longestWait = 2 * time.Second
	fresh, held := f.unfolded()
	return fresh >= max(held/4, roundRecords) || sinceLast >= longestWait
}

// HoldBack returns when there is room for more records.
func (f *Fold) HoldBack(ctx context.Context) error {
	fresh, held := f.unfolded()
	room := aheadRecords
	if !f.Shelf.Engine.Exclusive() { // a round takes far longer there, so a burst also gets the room that held records leave
		room += heldRecords - held
	}
	if fresh < room {
		return nil
	}
	return f.own(ctx, underLoad, room)
}

// Own folds this process's packs, and the volumes that upkeep has sealed. It leaves other processes' packs to
// them, unless a read needs them sooner.
func (f *Fold) Own(ctx context.Context) error { return f.own(ctx, whole, 0) }

// Ended is Own while ingest goes on. It leaves out the turns that are about to grow.
func (f *Fold) Ended(ctx context.Context) error { return f.own(ctx, underLoad, 0) }

// manner says how much a fold takes, and when it may run.
type manner uint8

const (
	whole manner = iota
	underLoad
	stopping
	repairing
)

func (f *Fold) own(ctx context.Context, m manner, atLeast int) error {
	if err := f.folding.Take(ctx); err != nil {
		return err
	}
	defer f.folding.Release()
	if fresh, _ := f.unfolded(); fresh < atLeast {
		return nil
	}
	_, err := f.fold(ctx, m, func(v state.Volume) bool { return v.Written > 0 || f.offerOf(packID{v.ID, v.Packs}) != nil })
	if errors.Is(err, state.ErrRebuilding) {
		return nil
	}
	return err
}

// CatchUp folds every pack that was acknowledged before the call, and returns the state after that.
func (f *Fold) CatchUp(ctx context.Context) (*state.State, error) {
	before := f.begun.Load()
	f.Reads.note()
	if err := f.folding.Take(ctx); err != nil {
		return nil, err
	}
	defer f.folding.Release()
	if f.done > before {
		return f.state, nil
	}
	pass := f.begun.Add(1)
	s, err := f.fold(ctx, whole, func(state.Volume) bool { return true })
	if err == nil {
		f.done, f.state = pass, s
	}
	return s, err
}

// Again folds a volume for a repair, during which nothing else folds.
func (f *Fold) Again(ctx context.Context, id content.VolumeID) error {
	_, err := f.fold(ctx, repairing, func(v state.Volume) bool { return v.ID == id })
	return err
}

func (f *Fold) fold(ctx context.Context, m manner, wanted func(state.Volume) bool) (*state.State, error) {
	keeper := f.Filer.Keeper
	// ends holds where each volume ended when it was first read, so that steady ingest cannot keep a read waiting.
	var ends map[content.VolumeID]uint32
	for {
		s, err := keeper.Get(ctx)
		if err == nil {
			err = f.takeOver(ctx, keeper.ContentCutoff(s))
		}
		if err != nil {
			return nil, err
		}
		if f.forget(s); s.Repair.Wanted || m != repairing && s.Repairing() != nil {
			return nil, s.Repairing()
		}
		r := round{fold: f, repairing: m == repairing, expiredBefore: keeper.ContentCutoff(s)}
		for _, v := range s.Open {
			if end, read := ends[v.ID]; read && v.Packs >= end || !read && !wanted(v) {
				continue
			}
			if ends == nil {
				ends = map[content.VolumeID]uint32{}
			}
			if err := r.read(ctx, v, ends); err != nil {
				return nil, err
			}
		}
		if len(r.advances) == 0 {
			return s, nil
		}
		holds := m == underLoad || m == stopping
		if holds && !r.hasOthers {
			r.hold(m)
		}
		if err := r.commit(ctx); err != nil && !errors.Is(err, errOvertaken) {
			return nil, keeper.WantRepair(ctx, err)
		} else if err == nil {
			if f.keepHeld(&r); holds {
				return s, nil
			}
		}
	}
}
