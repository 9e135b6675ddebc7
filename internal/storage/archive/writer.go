package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// writer is the volume that this process appends to.
type writer struct {
	mu      sync.Mutex
	current *openVolume
	// started is set once a volume was opened, after which none is resumed.
	started bool
	// arrived never goes back, so that of two copies the later wins even if the clock is set back.
	arrived int64
}

type openVolume struct {
	id          volumeID
	encoder     *content.Encoder
	recordBytes int
	// waiting is the pack being built. It grows while the one before it is being written.
	waiting *commit
	writing bool
	// retired volumes take no more records, and are sealed after their last pack.
	retired bool
}

// commit is one synced write, shared by the requests whose records are in it.
type commit struct {
	facts []*dialect.Facts
	done  chan struct{}
	err   error
}

func (c *commit) finish(err error) {
	c.err = err
	close(c.done)
}

func (in *Instance) write(ctx context.Context, records []prepared) error {
	c, err := in.enqueue(ctx, records)
	if err != nil {
		return err
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", store.ErrUnavailable, ctx.Err())
	}
}

func (in *Instance) enqueue(ctx context.Context, records []prepared) (*commit, error) {
	w := &in.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		if err := in.startVolume(ctx); err != nil {
			return nil, err
		}
	}
	v := w.current
	if v.waiting == nil {
		v.waiting = &commit{done: make(chan struct{})}
	}
	c := v.waiting
	w.arrived = max(w.arrived, in.nowMillis())
	for _, r := range records {
		r.head.Arrived = w.arrived
		v.encoder.Add(r.head, r.record, r.outline)
		c.facts = append(c.facts, r.facts)
	}
	const mostPacks = 20_000 // of one span each, a volume would otherwise be millions of keys
	if max(v.encoder.TextBytes(), v.recordBytes) >= in.options.VolumeBytes || v.encoder.Number() >= mostPacks {
		in.retire(v)
	}
	in.startWriting(v)
	return c, nil
}

// startVolume resumes the volume that the last process left open, or else begins one.
func (in *Instance) startVolume(ctx context.Context) error {
	w := &in.writer
	if !w.started && in.engine.Exclusive() {
		if err := in.resumeVolume(ctx); err != nil && !isLost(err) {
			return err
		}
	}
	w.started = true
	if w.current != nil {
		return nil
	}
	id := newVolumeID(in.nowMillis())
	err := in.update(ctx, func(h *head, _ *store.Batch) error {
		if h.open(id) == nil {
			h.Open = append(h.Open, volume{ID: id})
		}
		return nil
	})
	if err == nil {
		w.current = &openVolume{id: id, encoder: content.NewEncoder()}
		w.arrived++
	}
	return err
}

func (in *Instance) resumeVolume(ctx context.Context) error {
	h, err := in.catchUp(ctx)
	if err != nil || len(h.Open) == 0 {
		return err
	}
	last := h.Open[len(h.Open)-1]
	texts := make([]*content.Text, last.Packs)
	recordBytes := int(last.PlainBytes)
	for number := range last.Packs {
		if texts[number], err = in.textAt(ctx, location{last.ID, number}); err != nil {
			return err
		}
		recordBytes -= len(texts[number].Bytes)
	}
	in.writer.current = &openVolume{id: last.ID, encoder: content.NewEncoder(texts...), recordBytes: recordBytes}
	in.writer.arrived = last.Last
	return nil
}

// retire and startWriting need the writer's lock.
func (in *Instance) retire(v *openVolume) {
	v.retired = true
	if in.writer.current == v {
		in.writer.current = nil
	}
}

func (in *Instance) startWriting(v *openVolume) {
	if !v.writing {
		v.writing = true
		in.running.Go(func() { in.writePacks(v) })
	}
}

// writePacks commits a volume's packs, one after another, until no request is waiting.
func (in *Instance) writePacks(v *openVolume) {
	w := &in.writer
	w.mu.Lock()
	for v.waiting != nil {
		c, plain := v.waiting, v.encoder.Finish()
		v.waiting = nil
		w.mu.Unlock()
		err := in.writePack(location{v.id, plain.Number}, plain, c.facts)
		w.mu.Lock()
		if err == nil {
			v.recordBytes += len(plain.Shapes) + len(plain.Numbers)
		} else {
			in.giveUp(v, plain.Number, err)
		}
		c.finish(err)
	}
	v.writing = false
	retired, next := v.retired, v.encoder.Number()
	w.mu.Unlock()
	if retired {
		in.report("sealing a volume", in.seal(in.background, volume{ID: v.id, Packs: next}))
		in.settleSoon()
	}
}

// giveUp also fails the pack after the one that failed, since it may use that one's text.
func (in *Instance) giveUp(v *openVolume, number uint32, err error) {
	v.encoder.Rewind(number)
	if v.waiting != nil {
		v.waiting.finish(err)
		v.waiting = nil
	}
	if errors.Is(err, store.ErrConflict) {
		in.retire(v)
	}
}

func (in *Instance) writePack(at location, plain content.Plain, facts []*dialect.Facts) error {
	stored := plain.Compress(content.Quick)
	batch := store.Batch{Sheddable: true}
	batch.Swap(in.packKey(at), nil, stored)
	ctx := context.WithoutCancel(in.background)
	if err := in.engine.Write(ctx, &batch); err != nil {
		return err
	}
	if err := in.checkStillOpen(ctx, at.volume); err != nil {
		return err
	}
	in.remember(at, plain, len(stored))
	in.folder.offer(at, facts)
	in.settleSoon()
	return nil
}

// checkStillOpen catches a pack written into a volume that was sealed, repacked and dropped, seal and all,
// while its writer was idle.
func (in *Instance) checkStillOpen(ctx context.Context, id volumeID) error {
	h, err := in.head(ctx)
	if err != nil || h.open(id) != nil {
		return err
	}
	return cmp.Or(in.update(ctx, func(h *head, _ *store.Batch) error {
		sealed, err := in.sealed(ctx, h)
		if !slices.ContainsFunc(sealed, func(v volume) bool { return v.ID == id }) {
			h.Garbage = append(h.Garbage, id)
		}
		return err
	}), store.ErrConflict)
}

// writing returns the id and the text size of the volume that this process appends to, or zeros.
func (in *Instance) writing() (volumeID, int) {
	in.writer.mu.Lock()
	defer in.writer.mu.Unlock()
	if v := in.writer.current; v != nil {
		return v.id, v.encoder.TextBytes()
	}
	return 0, 0
}

// stopWriting lets go of a volume, if this process appends to it. Packs in flight still go into it.
func (in *Instance) stopWriting(id volumeID) {
	in.writer.mu.Lock()
	defer in.writer.mu.Unlock()
	in.writer.started = true
	if v := in.writer.current; v != nil && v.id == id {
		in.writer.current = nil
	}
}
