package writer

import (
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/archive/addresses"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
)

const (
	// saveEvery bounds what a crash makes the next process store again.
	saveEvery = 5 * time.Minute
)

// memory is the addresses that the volumes of one generation may copy from.
type memory struct {
	generation uint32
	secret     content.Secret
	addresses  *content.Addresses
	stored     addresses.Table

	// These need the writer's lock.
	saved time.Time
	// toSave waits for the save that is under way.
	toSave []content.Known
	saving bool
}

func (w *Writer) newMemory(ctx context.Context, s *state.State) *memory {
	m := &memory{generation: s.Generation, secret: content.Secret(s.Secret), saved: time.Now(), addresses: content.NewAddresses(content.RecentAddresses)}
	var handed []content.Known
	if m.stored, handed = (addresses.Table{Keeper: w.Keeper}).TakeOver(ctx, s.Generation); !s.Repair.Wanted {
		m.addresses.Resume(handed)
	}
	return m
}

// written reports whether a body is outside the packs that wait. It needs the lock.
func written(waiting []*commit) func(content.BodyID) bool {
	return func(id content.BodyID) bool {
		return !slices.ContainsFunc(waiting, func(c *commit) bool {
			number := c.number
			if c.plain == nil {
				number = c.volume.encoder.Next().Pack
			}
			return c.volume.id == id.Volume && id.Location().Pack >= number
		})
	}
}

// saveAddresses follows a commit, and needs the lock. Other processes are told of each at once.
func (w *Writer) saveAddresses(c *commit) {
	m := c.volume.memory
	all := !w.Keeper.Engine.Exclusive() || time.Since(m.saved) >= saveEvery
	if all {
		m.saved = time.Now()
	}
	if m.toSave = append(m.toSave, m.addresses.TakeUnsaved(all, written(w.queue[1:]))...); len(m.toSave) == 0 || m.saving {
		return
	}
	m.saving = true
	w.Go("saving addresses", func(ctx context.Context) (err error) {
		for {
			w.mu.Lock()
			known := m.toSave
			m.toSave, m.saving = nil, len(known) > 0
			w.mu.Unlock()
			if len(known) == 0 {
				return err
			}
			err = w.save(context.WithoutCancel(ctx), m, known, addresses.Table.Save)
		}
	})
}

// saver is a way to store a generation's addresses.
type saver func(addresses.Table, context.Context, uint32, []content.Known) error

func (w *Writer) save(ctx context.Context, m *memory, known []content.Known, how saver) error {
	s, err := w.Keeper.Get(ctx)
	if err == nil && s.Generation == m.generation {
		err = how(m.stored, ctx, m.generation, known)
	}
	return err
}

// Remembered is how many addresses are in memory.
func (w *Writer) Remembered() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.memory == nil {
		return 0
	}
	return w.memory.addresses.Len()
}

// Forget saves the addresses that are in memory, and frees it.
func (w *Writer) Forget(ctx context.Context) error { return w.clear(ctx, addresses.Table.Save) }

// Stop keeps the addresses that are in memory for the next process.
func (w *Writer) Stop(ctx context.Context) error {
	if !w.Keeper.Engine.Exclusive() {
		return w.Forget(ctx)
	}
	return w.clear(ctx, addresses.Table.HandOver)
}

func (w *Writer) clear(ctx context.Context, how saver) error {
	w.mu.Lock()
	m := w.memory
	var known []content.Known
	if m != nil {
		known = m.addresses.TakeUnsaved(true, written(w.queue))
		m.addresses.Clear()
	}
	w.mu.Unlock()
	if len(known) == 0 {
		return nil
	}
	return w.save(ctx, m, known, how)
}
