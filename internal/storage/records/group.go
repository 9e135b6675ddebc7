package records

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// Tx is what a transaction sees: the committed records, and its own writes.
type Tx struct {
	group     *group
	read      []*cell
	writes    []Encoded
	written   map[string]int // each key's index in writes
	committed []func()
	err       error
}

// Write is the second half of Put.
func (tx *Tx) Write(record Encoded) {
	if len(record.key) > keyrange.MaxKeyBytes {
		record.err = fmt.Errorf("a record's key has %d bytes, past the limit of %d", len(record.key), keyrange.MaxKeyBytes)
	}
	if record.err != nil {
		tx.err = record.err
	} else if at, again := tx.written[record.key]; again {
		tx.writes[at] = record
	} else {
		tx.written[record.key], tx.writes = len(tx.writes), append(tx.writes, record)
	}
}

// AfterCommit has the caller of Update run do once the transaction is durable.
func (tx *Tx) AfterCommit(do func()) { tx.committed = append(tx.committed, do) }

func (tx *Tx) get(key string) ([]byte, error) {
	if at, own := tx.written[key]; own {
		return tx.writes[at].value, nil
	}
	if len(key) > keyrange.MaxKeyBytes {
		return nil, nil
	}
	c := tx.group.cell(key)
	if !c.fetched && !c.changed {
		tx.group.fetch([]*cell{c})
	}
	if c.err != nil && !c.changed {
		tx.err = c.err
		return nil, c.err
	}
	tx.read = append(tx.read, c)
	return c.value, tx.group.err
}

// run keeps a fault in one transaction from ending the others, and the process.
func (tx *Tx) run(apply func(*Tx) error) (err error) {
	tx.read, tx.writes, tx.committed, tx.err = tx.read[:0], tx.writes[:0], nil, nil
	clear(tx.written)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a transaction panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := apply(tx); err != nil {
		return err
	}
	if len(tx.writes)+len(tx.read) > store.BatchEntries {
		return fmt.Errorf("a transaction touches more than %d records", store.BatchEntries)
	}
	return tx.err
}

// group is one try at committing several transactions, each of which sees those before it.
type group struct {
	ctx    context.Context
	engine store.Engine
	cells  map[string]*cell
	// changed holds the cells that the batch writes.
	changed   []*cell
	sheddable bool
	// err is a failure of the store, which fails every transaction.
	err error
}

// cell is one key: its value in the store, if that was fetched, and its value after the transactions so far.
type cell struct {
	key, stored, value []byte
	fetched, changed   bool
	// err says that the stored value is damaged.
	err error
}

func newGroup(ctx context.Context, engine store.Engine, updates []*update) *group {
	g := &group{ctx: ctx, engine: engine, cells: make(map[string]*cell, 2*len(updates))}
	var expected []*cell
	for _, u := range updates {
		for _, ref := range u.expected {
			if key := ref.storeKey(); g.cells[key] == nil && len(key) <= keyrange.MaxKeyBytes {
				expected = append(expected, g.cell(key))
			}
		}
	}
	g.fetch(expected)
	return g
}

func (g *group) cell(key string) *cell {
	c := g.cells[key]
	if c == nil {
		c = &cell{key: []byte(key)}
		g.cells[key] = c
	}
	return c
}

func (g *group) fetch(cells []*cell) {
	if len(cells) == 0 || g.err != nil {
		return
	}
	keys := make([][]byte, len(cells))
	for i, c := range cells {
		keys[i] = c.key
	}
	values, err := g.engine.Get(g.ctx, keys...)
	switch {
	case err == nil:
		for i, c := range cells {
			c.stored, c.value, c.fetched = values[i], values[i], true
		}
	case !errors.Is(err, store.ErrDamaged):
		g.err = err
	case len(cells) == 1:
		cells[0].err = err
	default:
		// Each is fetched alone when it is asked for, so that only the readers of the damaged one fail.
	}
}

// run applies as many updates as fit in a batch, and returns how many. Sheddable ones fail with lowDisk, if it is set.
func (g *group) run(updates []*update, lowDisk error) int {
	tx := &Tx{group: g, written: map[string]int{}}
	size := 0
	for n, u := range updates {
		if u.err = lowDisk; lowDisk == nil || !u.sheddable {
			u.err = tx.run(u.apply)
		}
		if u.err != nil {
			continue
		}
		for _, w := range tx.writes {
			size += len(w.key) + len(w.value)
		}
		if n > 0 && (size > store.BatchBytes || len(g.changed)+len(tx.writes)+len(tx.read) > store.BatchEntries) {
			return n
		}
		u.committed = tx.committed
		if len(tx.writes) > 0 {
			g.accept(tx)
			g.sheddable = g.sheddable || u.sheddable
		}
	}
	return len(updates)
}

func (g *group) accept(tx *Tx) {
	change := func(c *cell, value []byte) {
		if !c.changed {
			g.changed = append(g.changed, c)
		}
		c.value, c.changed = value, true
	}
	if !g.engine.Exclusive() {
		// An engine checks only the keys that a batch changes, so what was read is written back as it is.
		for _, c := range tx.read {
			change(c, c.value)
		}
	}
	for _, w := range tx.writes {
		change(g.cell(w.key), w.value)
	}
}

func (g *group) batch() *store.Batch {
	batch := &store.Batch{Sheddable: g.sheddable, Changes: make([]store.Entry, len(g.changed))}
	for i, c := range g.changed {
		batch.Changes[i] = store.Entry{Key: c.key, Value: c.value}
		if c.fetched && !g.engine.Exclusive() {
			batch.Conditions = append(batch.Conditions, store.Entry{Key: c.key, Value: c.stored})
		}
	}
	return batch
}
