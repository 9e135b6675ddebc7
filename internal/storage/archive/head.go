package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// head is an instance's state. Every write but a pack's is conditional on it.
type head struct {
	Instance string `json:"instance"`
	Version  uint64 `json:"version"`
	// Open lists the volumes whose seal has not been folded.
	Open []volume `json:"open,omitempty"`
	// SealedVersion is the Version that last changed the table of sealed volumes.
	SealedVersion uint64 `json:"sealedVersion,omitempty"`
	// Changes counts the folds that changed a turn.
	Changes uint64 `json:"changes,omitempty"`
	Turns   int64  `json:"turns,omitempty"`
	// Removed counts the turns removed since the engine last reclaimed its space.
	Removed  int64 `json:"removed,omitempty"`
	Erasures int64 `json:"erasures,omitempty"`
	// Dead counts each volume's locations that no turn names. It is at least 1 if a stream has expired records there.
	Dead map[volumeID]int `json:"dead,omitempty"`
	// Due holds the volumes that must be repacked, each with the time in Unix milliseconds when it became so.
	Due map[volumeID]int64 `json:"due,omitempty"`
	// Purge says that erased data may still be in the engine's files.
	Purge bool `json:"purge,omitempty"`
	// Garbage lists volumes that were replaced or never finished, until their keys are dropped.
	Garbage []volumeID `json:"garbage,omitempty"`
	// Reindex says that the derived tables are being dropped.
	Reindex   bool       `json:"reindex,omitempty"`
	Retention *Retention `json:"retention,omitempty"`
	Lease     lease      `json:"lease,omitzero"`
}

func decodeHead(value []byte) (*head, error) {
	h := &head{Dead: map[volumeID]int{}, Due: map[volumeID]int64{}}
	if value == nil {
		return h, nil
	}
	if err := json.Unmarshal(value, h); err != nil {
		return nil, fmt.Errorf("%w: an instance's head: %w", ErrDamaged, err)
	}
	return h, nil
}

func (h *head) open(id volumeID) *volume {
	for i := range h.Open {
		if h.Open[i].ID == id {
			return &h.Open[i]
		}
	}
	return nil
}

func (h *head) markDue(id volumeID, now int64) {
	if _, due := h.Due[id]; !due {
		h.Due[id] = now
	}
}

// markErased has a volume repacked, and the engine's files purged after that.
func (h *head) markErased(id volumeID, now int64) {
	h.markDue(id, now)
	h.Purge = true
}

// headCache spares each read the decoding of a head, and of the sealed volumes, that have not changed.
type headCache struct {
	updating sync.Mutex
	latest   atomic.Pointer[decodedHead]
	sealed   atomic.Pointer[sealedList]
}

type decodedHead struct {
	value []byte
	head  *head
}

func (in *Instance) headKey() []byte { return in.space.Key(store.TableHeads) }

// head returns the current head, which must not be changed.
func (in *Instance) head(ctx context.Context) (*head, error) {
	value, err := store.GetOne(ctx, in.engine, in.headKey())
	if err != nil {
		return nil, err
	}
	if latest := in.heads.latest.Load(); latest != nil && bytes.Equal(latest.value, value) {
		return latest.head, nil
	}
	h, err := decodeHead(value)
	if err == nil {
		in.heads.latest.Store(&decodedHead{value, h})
	}
	return h, err
}

// update writes a change to the head together with a batch. If another process changes the head first, the
// change runs again, so what it reads from the engine is as good as a snapshot.
func (in *Instance) update(ctx context.Context, change func(*head, *store.Batch) error) error {
	for {
		if lostRace, err := in.tryUpdate(ctx, change); !lostRace {
			return err
		}
		if err := sleep(ctx, rand.N(20*time.Millisecond)); err != nil {
			return err
		}
	}
}

// tryUpdate holds the lock for one try only, so that this process's other updates get in between.
func (in *Instance) tryUpdate(ctx context.Context, change func(*head, *store.Batch) error) (lostRace bool, err error) {
	in.heads.updating.Lock()
	defer in.heads.updating.Unlock()
	old, err := store.GetOne(ctx, in.engine, in.headKey())
	if err != nil {
		return false, err
	}
	err = in.replaceHead(ctx, old, change)
	return err != nil && in.lostRace(ctx, old, err), err
}

func (in *Instance) replaceHead(ctx context.Context, old []byte, change func(*head, *store.Batch) error) error {
	h, err := decodeHead(old)
	if err != nil {
		return err
	}
	h.Instance, h.Version = in.name, h.Version+1
	var batch store.Batch
	if err := change(h, &batch); err != nil {
		return err
	}
	batch.Swap(in.headKey(), old, marshal(h))
	return in.engine.Write(ctx, &batch)
}

// lostRace reports that a failure came from another process's update, which can also make reads disagree.
func (in *Instance) lostRace(ctx context.Context, old []byte, err error) bool {
	if errors.Is(err, store.ErrConflict) {
		return true
	}
	current, getErr := store.GetOne(ctx, in.engine, in.headKey())
	return getErr == nil && !bytes.Equal(old, current)
}

// portion is what one write of updateEach takes on.
type portion[T any] struct {
	items []T
	// turns is how many turns of any one stream it may change.
	turns int
	// last says that no items follow.
	last bool
	// unfinished is set by a change that needs the same items again.
	unfinished bool
}

var errBatchTooLarge = errors.New("a change is too large for one write")

// updateEach runs a change over items, as many in each update as one write takes. A single turn is
// written however large its change is. After a lost race it takes fewer, or a process that makes small
// writes would always get in first.
func updateEach[T any](ctx context.Context, in *Instance, items []T, change func(*head, *store.Batch, *portion[T]) error) error {
	const fewest = 8
	for size, most := 2000, 2000; ; size = min(size+size/4+1, most) {
		var p portion[T]
		err := in.update(ctx, func(h *head, batch *store.Batch) error {
			if lostRace := p.turns > 0; lostRace {
				size = min(size, max(size/2, fewest))
			}
			p = portion[T]{items: items[:min(size, len(items))], turns: size, last: size >= len(items)}
			err := change(h, batch, &p)
			if err == nil && size > 1 && !batch.Fits() {
				return errBatchTooLarge
			}
			return err
		})
		switch {
		case errors.Is(err, errBatchTooLarge):
			most = size / 2
		case err != nil || p.last && !p.unfinished:
			return err
		case !p.unfinished:
			items = items[len(p.items):]
		}
	}
}

func marshal(state any) []byte {
	value, _ := json.Marshal(state) // numbers and strings only
	return value
}
