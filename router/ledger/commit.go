package ledger

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// change is one atomic update. Its apply may run several times, and has no effect but through tx.
type change struct {
	// reads names keys that apply will ask for, so that a whole group needs one round trip.
	reads [][]byte
	apply func(tx *tx) error
	// sheddable marks new work, which a nearly full disk refuses.
	sheddable bool

	err  error
	done chan struct{}
}

// committer merges the changes that are waiting into one conditional batch, so that concurrent tasks
// share one sync, and do not conflict with each other over the day's budget.
type committer struct {
	engine store.Engine

	mu      sync.Mutex
	queue   []*change
	running bool
}

const (
	commitTimeout = 20 * time.Second
	maxGroup      = 512
)

// commit returns once the change is durable or has failed. It takes no context: a caller that left
// early could not know what it had reserved.
func (c *committer) commit(ch *change) error {
	ch.done = make(chan struct{})
	c.mu.Lock()
	c.queue = append(c.queue, ch)
	if !c.running {
		c.running = true
		go c.drain()
	}
	c.mu.Unlock()
	<-ch.done
	return ch.err
}

func (c *committer) drain() {
	for {
		// Tasks that are ready to run get the chance to join this group.
		runtime.Gosched()
		c.mu.Lock()
		group := c.queue
		c.queue, c.running = nil, len(group) > 0
		c.mu.Unlock()
		if len(group) == 0 {
			return
		}
		for len(group) > 0 {
			n := c.write(group[:min(len(group), maxGroup)])
			for _, ch := range group[:n] {
				close(ch.done)
			}
			group = group[n:]
		}
	}
}

// write commits as many of the group's first changes as fit in a batch, and returns how many.
func (c *committer) write(group []*change) int {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	var shed error
	for try := 1; ; try++ {
		batch, n, err := c.prepare(ctx, group, shed)
		if err == nil && len(batch.Changes) > 0 {
			err = c.engine.Write(ctx, batch)
		}
		switch {
		case err == nil:
			return n
		case errors.Is(err, store.ErrConflict) && ctx.Err() == nil:
			time.Sleep(rand.N(time.Duration(min(try, 20)) * time.Millisecond))
		case shed == nil && batch != nil && batch.Sheddable:
			// What has been accepted must still be settled.
			shed = err
		default:
			for _, ch := range group {
				ch.err = errors.Join(store.ErrUnavailable, err)
			}
			return len(group)
		}
	}
}

// prepare applies changes, each seeing those before it. If shed is set, the sheddable ones fail with it.
func (c *committer) prepare(ctx context.Context, group []*change, shed error) (*store.Batch, int, error) {
	t := &tx{ctx: ctx, engine: c.engine, cells: make(map[string]*cell, 3*len(group))}
	var keys [][]byte
	for _, ch := range group {
		keys = append(keys, ch.reads...)
	}
	t.fetch(keys...)
	batch := &store.Batch{}
	var touched []*cell
	n, size := 0, 0
	for _, ch := range group {
		if t.writes, ch.err = t.writes[:0], shed; shed == nil || !ch.sheddable {
			ch.err = ch.apply(t)
		}
		if ch.err != nil {
			n++
			continue
		}
		for _, w := range t.writes {
			size += len(w.Key) + len(w.Value)
		}
		if n > 0 && (size > store.BatchBytes || len(touched)+len(t.writes) > store.BatchEntries) {
			break
		}
		for _, w := range t.writes {
			cell := t.cell(w.Key)
			if !cell.dirty {
				touched = append(touched, cell)
			}
			cell.value, cell.dirty = w.Value, true
		}
		batch.Sheddable = batch.Sheddable || ch.sheddable
		n++
	}
	for _, cell := range touched {
		batch.Changes = append(batch.Changes, store.Entry{Key: cell.key, Value: cell.value})
		if cell.fetched && !c.engine.Exclusive() {
			batch.Conditions = append(batch.Conditions, store.Entry{Key: cell.key, Value: cell.stored})
		}
	}
	return batch, n, t.err
}

// tx is what a change sees. A key that it reads and then writes is written only if no other process
// has changed it. It does not see its own writes.
type tx struct {
	ctx    context.Context
	engine store.Engine
	cells  map[string]*cell
	writes []store.Entry
	// err is a failed read, which fails the whole group.
	err error
}

type cell struct {
	key, stored, value []byte
	fetched, dirty     bool
}

func (t *tx) cell(key []byte) *cell {
	c := t.cells[string(key)]
	if c == nil {
		c = &cell{key: key}
		t.cells[string(key)] = c
	}
	return c
}

func (t *tx) fetch(keys ...[]byte) {
	var missing [][]byte
	for _, key := range keys {
		if c := t.cell(key); !c.fetched && !c.dirty {
			c.fetched, missing = true, append(missing, key)
		}
	}
	if len(missing) == 0 || t.err != nil {
		return
	}
	var values [][]byte
	values, t.err = t.engine.Get(t.ctx, missing...)
	for i, value := range values {
		c := t.cell(missing[i])
		c.stored, c.value = value, value
	}
}

func (t *tx) get(key []byte) []byte {
	t.fetch(key)
	return t.cell(key).value
}

func (t *tx) put(key, value []byte) { t.writes = append(t.writes, store.Entry{Key: key, Value: value}) }

func (t *tx) delete(key []byte) { t.put(key, nil) }
