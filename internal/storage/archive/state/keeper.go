package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Keeper reads and changes one instance's state.
type Keeper struct {
	Engine   store.Engine
	Instance string
	Space    store.Space
	Clock    func() time.Time
	// Default is the retention of an instance that has none of its own.
	Default Retention
	// Views gives the version of each view that this lenscol keeps.
	Views map[string]int

	updating wait.Lock
	// leased is held with the lease, as its term means nothing within a process.
	leased        sync.Mutex
	awaitingLease atomic.Int32
	latest        atomic.Pointer[decoded]
	sealed        atomic.Pointer[sealedList]
}

type decoded struct {
	value []byte
	state *State
}

// Change is one try at a write. If another process writes first it runs again, so what it reads from the
// engine is as good as a snapshot.
type Change func(*State, *store.Batch) error

// Now is in Unix milliseconds.
func (k *Keeper) Now() int64 { return k.Clock().UnixMilli() }

func (k *Keeper) key() []byte { return k.Space.Key(store.TableState) }

func (k *Keeper) stored(ctx context.Context) ([]byte, error) {
	value, err := store.GetOne(ctx, k.Engine, k.key())
	if errors.Is(err, store.ErrDamaged) {
		return nil, nil
	}
	return value, err
}

// Get returns the current state, which must not be changed.
func (k *Keeper) Get(ctx context.Context) (*State, error) {
	value, err := k.stored(ctx)
	if err != nil {
		return nil, err
	}
	if latest := k.latest.Load(); latest != nil && value != nil && bytes.Equal(latest.value, value) {
		return latest.state, nil
	}
	s, _, err := k.read(ctx, value)
	if err == nil {
		k.latest.Store(&decoded{value, s})
	}
	return s, err
}

// read starts a state if there is none. One that was lost asks for a repair.
func (k *Keeper) read(ctx context.Context, value []byte) (s *State, isNew bool, err error) {
	if s, err = decode(value); err == nil && value != nil {
		return s, false, nil
	}
	own, err := k.settings(ctx)
	if err != nil {
		return nil, false, err
	}
	if own != nil && value == nil { // it may have begun since it was read
		if value, err = k.stored(ctx); err != nil {
			return nil, false, err
		} else if value != nil {
			return k.read(ctx, value)
		}
	}
	s, _ = decode(nil)
	secret := content.NewSecret()
	// Versions go on from the clock, so that nothing cached under an earlier state's can match.
	s.Version, s.Secret, s.Generation = uint64(time.Now().UnixMicro()), secret[:], 1
	for name, version := range k.Views {
		s.Views[name] = View{Version: version}
	}
	if s.SealedVersion = s.Version; own != nil {
		s.Retention, s.Repair.Wanted = own.Retention, true
	}
	return s, own == nil, nil
}

// Update writes a change to the state together with a batch.
func (k *Keeper) Update(ctx context.Context, change Change) error {
	for {
		if lostRace, err := k.try(ctx, change); !lostRace {
			return err
		}
		if err := wait.For(ctx, rand.N(20*time.Millisecond)); err != nil {
			return err
		}
	}
}

// try holds the lock for one try only, so that this process's other updates get in between.
func (k *Keeper) try(ctx context.Context, change Change) (lostRace bool, err error) {
	if err := k.updating.Take(ctx); err != nil {
		return false, err
	}
	defer k.updating.Release()
	old, err := k.stored(ctx)
	if err != nil {
		return false, err
	}
	var batch store.Batch
	if err := k.prepare(ctx, old, change, &batch); err != nil {
		// Another process's write can make reads disagree.
		current, getErr := k.stored(ctx)
		return getErr == nil && !bytes.Equal(old, current), err
	}
	// After any other failure the write may have landed, and must not be made twice.
	err = k.Engine.Write(ctx, &batch)
	return errors.Is(err, store.ErrConflict), err
}

func (k *Keeper) prepare(ctx context.Context, old []byte, change Change, batch *store.Batch) error {
	s, isNew, err := k.read(ctx, old)
	if err != nil {
		return err
	}
	if s.Version++; isNew {
		k.putSettings(s, batch)
	}
	if err := change(s, batch); err != nil {
		return err
	}
	for _, changed := range batch.Changes {
		batch.Unsynced = batch.Unsynced && store.Table(changed.Key[0]).Derived()
	}
	batch.Swap(k.key(), old, marshal(s))
	return nil
}

// WantRepair has the index made again if an error says that it has gone astray, and then says so in its place.
func (k *Keeper) WantRepair(ctx context.Context, err error) error {
	if !errors.Is(err, ErrAstray) {
		return err
	}
	if err := k.Update(ctx, func(s *State, _ *store.Batch) error { s.Repair.Wanted = true; return nil }); err != nil {
		return err
	}
	return Rebuilding("the index", 0, 1)
}

var errBatchTooLarge = errors.New("a change is too large for one write")

// InPortions runs a change over items, up to that many in each update. One item is written however large its
// change is. After a lost race it takes fewer, or a process that makes small writes would always get in first.
func InPortions[T any](ctx context.Context, update func(context.Context, Change) error, items []T, most int,
	change func(s *State, batch *store.Batch, portion []T, last bool) error,
) error {
	const fewest = 8
	for size := most; ; size = min(size+size/4+1, most) {
		var portion []T
		tries := 0
		err := update(ctx, func(s *State, batch *store.Batch) error {
			if tries++; tries > 1 {
				size = min(size, max(size/2, fewest))
			}
			portion = items[:min(size, len(items))]
			err := change(s, batch, portion, len(portion) == len(items))
			if err == nil && len(portion) > 1 && !batch.Fits() {
				return errBatchTooLarge
			}
			return err
		})
		switch {
		case errors.Is(err, errBatchTooLarge):
			most = len(portion) / 2
		case err != nil || len(portion) == len(items):
			return err
		default:
			items = items[len(portion):]
		}
	}
}

func marshal(value any) []byte {
	encoded, _ := json.Marshal(value) // numbers and strings only
	return encoded
}

// Progress is told how far long work has come. It may be nil.
type Progress func(done, total int64)

// Tell passes the figures on.
func (p Progress) Tell(done, total int) {
	if p != nil {
		p(int64(done), int64(total))
	}
}
