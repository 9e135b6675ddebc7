// Package writer commits an instance's records. All the requests that are waiting share one pack, and one
// synced write.
package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Writer appends to one volume at a time.
type Writer struct {
	Keeper *state.Keeper
	Shelf  *packs.Shelf
	// HoldBack returns when there is room for more records.
	HoldBack func(context.Context) error
	// VolumeBytes is how much text seals a volume.
	VolumeBytes int
	// Go runs work that closing must wait for. It logs a failure under that name.
	Go func(name string, work func(context.Context) error)
	// Committed is given each pack once it is durable, with the facts of its records.
	Committed func([]packs.Block, []*dialect.Facts)

	mu     sync.Mutex
	volume *openVolume
	memory *memory
	// queue holds the packs that are not written yet, oldest first. Only the last can still grow.
	queue   []*commit
	writing bool
	// arrived never goes back, so that of two copies the later wins even if the clock is set back.
	arrived   int64
	lastWrite time.Time
	haste     haste
}

type openVolume struct {
	id      content.VolumeID
	encoder *content.Encoder
	memory  *memory
	bytes   int
}

// commit is one synced write, shared by the requests whose records are in it.
type commit struct {
	volume *openVolume
	facts  []*dialect.Facts
	// number and plain are set when it stops growing.
	number uint32
	plain  content.PlainPack
	// stored returns it compressed.
	stored func() []byte
	done   chan struct{}
	err    error
}

var outliners = sync.Pool{New: func() any { return &content.Outliner{IsSearchable: dialect.IsSearchable} }}

// Append stores one request's records, and returns when they are durable. It keeps no view of them.
func (w *Writer) Append(ctx context.Context, records []otlp.Record) (Rejected, error) {
	accepted, rejected := prepare(records)
	if len(accepted) == 0 {
		return rejected, nil
	}
	if err := w.HoldBack(ctx); err != nil {
		return rejected, fmt.Errorf("%w: earlier spans are still being summarised: %w", store.ErrUnavailable, err)
	}
	// A volume can be sealed under its writer, by a repack or by another process.
	for range 3 {
		if err := w.append(ctx, accepted); !errors.Is(err, store.ErrConflict) {
			return rejected, err
		}
	}
	return rejected, fmt.Errorf("%w: volumes are being sealed as fast as they are opened", store.ErrUnavailable)
}

func (w *Writer) append(ctx context.Context, records []prepared) error {
	w.mu.Lock()
	err := w.open(ctx)
	m := w.memory
	w.mu.Unlock()
	if err != nil {
		return err
	}
	outliner := outliners.Get().(*content.Outliner)
	outliner.Secret = m.secret
	outlines := make([]content.Outline, len(records))
	for i, r := range records {
		outlines[i] = outliner.Outline(r.record)
		outlines[i].NoHistory = r.facts.Op == dialect.OpTool
	}
	var c *commit
	err = m.addresses.Recall(outlines, &m.secret, !w.Keeper.Engine.Exclusive(), func(wanted []content.Address) ([]content.Known, error) {
		return m.stored.LookUp(ctx, m.generation, wanted)
	})
	if err == nil {
		c, err = w.enqueue(ctx, records, outlines)
	}
	outliner.Reset() // or the pool would keep the request's bytes
	if outliners.Put(outliner); err != nil {
		return err
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", store.ErrUnavailable, ctx.Err())
	}
}

// open begins a volume if there is none. It needs the lock.
func (w *Writer) open(ctx context.Context) error {
	if w.volume != nil {
		return nil
	}
	id := content.NewVolumeID(w.Keeper.Now())
	var opened *state.State
	err := w.Keeper.Update(ctx, func(s *state.State, _ *store.Batch) error {
		if opened = s; s.OpenVolume(id) == nil {
			s.Open = append(s.Open, state.Volume{ID: id, Generation: s.Generation})
		}
		return nil
	})
	if err != nil {
		return err
	}
	if m := w.memory; m == nil || m.generation != opened.Generation || !bytes.Equal(m.secret[:], opened.Secret) {
		w.memory = w.newMemory(ctx, opened)
	}
	w.volume = &openVolume{id: id, memory: w.memory}
	w.volume.rewind(0)
	w.arrived++
	return nil
}

func (v *openVolume) rewind(pack uint32) {
	v.encoder = content.NewEncoder(v.id, pack, content.Fine, v.memory.secret, v.memory.addresses)
}

func (w *Writer) enqueue(ctx context.Context, records []prepared, outlines []content.Outline) (*commit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.open(ctx); err != nil {
		return nil, err
	}
	v := w.volume
	if len(w.queue) == 0 || w.queue[len(w.queue)-1].plain != nil {
		w.queue = append(w.queue, &commit{volume: v, done: make(chan struct{})})
	}
	c := w.queue[len(w.queue)-1]
	w.arrived = max(w.arrived, w.Keeper.Now())
	v.encoder.InHaste = w.haste.holds(w.Keeper.Clock())
	for i, r := range records {
		r.header.Arrived = w.arrived
		v.encoder.Add(r.header, r.record, outlines[i])
		c.facts = append(c.facts, r.facts)
	}
	// A read fetches whole packs.
	const fullPack = 1 << 20
	if v.encoder.PackBytes() >= fullPack {
		w.finishPack()
		go c.stored() // while the packs before it are synced
	}
	if !w.writing {
		w.writing = true
		w.Go("writing packs", w.writeQueue)
	}
	return c, nil
}

// finishPack stops the last pack from growing. It and leave need the lock.
func (w *Writer) finishPack() {
	if len(w.queue) == 0 || w.queue[len(w.queue)-1].plain != nil {
		return
	}
	c := w.queue[len(w.queue)-1]
	encoder := c.volume.encoder
	c.volume.bytes += encoder.PackBytes()
	w.haste.add(w.Keeper.Clock(), encoder.PackBytes())
	c.number, c.plain = encoder.Next().Pack, encoder.Finish()
	compress := c.plain.Compress
	if encoder.InHaste {
		compress = c.plain.CompressInHaste
	}
	c.stored = sync.OnceValue(func() []byte { return compress(content.Making{Borrows: true}) })
}

// leave sends later records to another volume.
func (w *Writer) leave(v *openVolume) {
	if w.volume == v && v != nil {
		w.finishPack()
		w.volume = nil
	}
}

// writeQueue commits packs, one after another, until no request is waiting.
func (w *Writer) writeQueue(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; len(w.queue) > 0; w.queue = slices.Delete(w.queue, 0, 1) {
		c, v := w.queue[0], w.queue[0].volume
		if c.plain == nil {
			w.finishPack()
		}
		w.mu.Unlock()
		s, err := w.writePack(ctx, c)
		w.mu.Lock()
		if err != nil {
			w.giveUp(err)
			break
		}
		close(c.done)
		const mostPacks = 20_000 // of one span each, a volume would otherwise be millions of keys
		if v.bytes >= w.VolumeBytes || c.number >= mostPacks || s.Generation != v.memory.generation {
			w.leave(v)
		}
		w.saveAddresses(c)
		if w.volume != v && (len(w.queue) == 1 || w.queue[1].volume != v) {
			w.Go("sealing a volume", func(ctx context.Context) error { return w.seal(ctx, v.id, c.number+1) })
		}
	}
	w.queue, w.writing, w.lastWrite = nil, false, time.Now()
	return nil
}

func (w *Writer) seal(ctx context.Context, id content.VolumeID, end uint32) error {
	var batch store.Batch
	batch.Swap(w.Shelf.Key(id, end), nil, packs.SealMark)
	if err := w.Keeper.Engine.Write(ctx, &batch); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// giveUp fails every pack that waits, since each may use the text of the one before.
func (w *Writer) giveUp(err error) {
	w.finishPack()
	first, isWritten := w.queue[0], written(w.queue)
	for i, c := range w.queue {
		if i == 0 || c.volume.memory != w.queue[i-1].volume.memory {
			c.volume.memory.addresses.Keep(isWritten)
		}
		c.err = err
		close(c.done)
	}
	if v := w.volume; v == first.volume && !errors.Is(err, store.ErrConflict) {
		v.rewind(first.number) // if the write landed after all, the next one conflicts
	} else {
		w.volume = nil
	}
}

func (w *Writer) writePack(ctx context.Context, c *commit) (*state.State, error) {
	id, stored := c.volume.id, c.stored()
	batch := store.Batch{Sheddable: true}
	batch.Swap(w.Shelf.Key(id, c.number), nil, stored)
	if err := w.Keeper.Engine.Write(ctx, &batch); err != nil {
		return nil, err
	}
	s, err := w.checkStillOpen(ctx, c)
	pack := c.plain.Open(id, c.number, len(stored))
	blocks := make([]packs.Block, len(c.plain))
	for i, at := range pack.Locations() {
		if err == nil {
			blocks[i], err = packs.Decode(pack, at)
		}
	}
	if err == nil {
		w.Shelf.Offer(blocks)
		w.Committed(blocks, c.facts)
	}
	return s, err
}

// checkStillOpen catches a pack written into a volume that was sealed, repacked and dropped, seal and all,
// while its writer was idle.
func (w *Writer) checkStillOpen(ctx context.Context, c *commit) (*state.State, error) {
	s, err := w.Keeper.Get(ctx)
	if err != nil || s.OpenVolume(c.volume.id) != nil {
		return s, err
	}
	if s.Repair.Wanted { // nothing can say whether it was dropped, so the records are sent again
		return nil, store.ErrConflict
	}
	sealed, err := w.Keeper.Sealed(ctx, s)
	if v := sealed.Find(c.volume.id); err != nil || v != nil && c.number < v.Packs {
		return s, err
	}
	var batch store.Batch
	batch.Delete(w.Shelf.Key(c.volume.id, c.number))
	return nil, errors.Join(store.ErrConflict, w.Keeper.Engine.Write(ctx, &batch))
}

// Leave has the next records go to a new volume, if this one is being written. It returns once the packs
// that were waiting are written, so that a seal fails none of them.
func (w *Writer) Leave(id content.VolumeID) {
	w.mu.Lock()
	if w.volume != nil && w.volume.id == id {
		w.leave(w.volume)
	}
	var last *commit
	for _, c := range w.queue {
		if c.volume.id == id {
			last = c
		}
	}
	w.mu.Unlock()
	if last != nil {
		<-last.done
	}
}

// Committing reports that a pack is being written, or is written but not yet given to Committed.
func (w *Writer) Committing(volume content.VolumeID, pack uint32) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queue) > 0 && w.queue[0].volume.id == volume && w.queue[0].plain != nil && w.queue[0].number == pack
}

// Status returns the volume being written, or 0, and when records were last on their way to the disk.
func (w *Writer) Status() (id content.VolumeID, lastWrite time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.volume != nil {
		id = w.volume.id
	}
	if w.writing {
		return id, time.Now()
	}
	return id, w.lastWrite
}
