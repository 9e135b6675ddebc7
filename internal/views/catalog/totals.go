package catalog

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// levels are the widths of the totals' buckets, widest first.
var levels = [...]time.Duration{24 * time.Hour, time.Hour, 5 * time.Minute}

// Floor rounds a time down to a multiple of step.
func Floor(at int64, step time.Duration) int64 {
	rest := at % int64(step)
	if rest < 0 {
		rest += int64(step)
	}
	if at-rest > at {
		return Always.From
	}
	return at - rest
}

func (c *Catalog) totalsKey(kind Kind, level int, start, hash []byte) []byte {
	return c.space.Key(store.TableTotals, []byte{byte(kind), byte(level)}, start, hash)
}

// buckets holds cells by the time that their bucket starts.
type buckets map[int64]Cells

func (b buckets) at(at int64, width time.Duration) Cells {
	start := Floor(at, width)
	if b[start] == nil {
		b[start] = Cells{}
	}
	return b[start]
}

// widen sums buckets into wider ones.
func (b buckets) widen(width time.Duration) buckets {
	wider := buckets{}
	for start, cells := range b {
		into := wider.at(start, width)
		for cell, counts := range cells {
			into.of(cell).Add(counts)
		}
	}
	return wider
}

// gain is what a batch adds to one stored cell. head is the start of its value.
type gain struct {
	key    []byte
	head   writer
	counts *Counts
}

// gains returns what the revisions add at each level, in key order, which the engine reads fastest.
func (c *Catalog) gains(revisions []revision) (gains []gain) {
	const finest = len(levels) - 1
	changed := buckets{}
	for _, r := range revisions {
		if r.old != nil {
			changed.at(r.old.Start, levels[finest]).count(r.old, -1)
		}
		if r.next != nil {
			changed.at(r.next.Start, levels[finest]).count(r.next, 1)
		}
	}
	for level := finest; level >= 0; level-- {
		if level < finest {
			changed = changed.widen(levels[level])
		}
		for start, cells := range changed {
			for cell, counts := range cells {
				if counts.isZero() {
					continue
				}
				head := make(writer, 0, 128)
				head.text(cell.Agent, cell.Name)
				gains = append(gains, gain{c.totalsKey(cell.Kind, level, timeBytes(start), hashOf(string(head))), head, counts})
			}
		}
	}
	slices.SortFunc(gains, func(a, b gain) int { return bytes.Compare(a.key, b.key) })
	return gains
}

func (c *Catalog) updateTotals(ctx context.Context, revisions []revision, batch *store.Batch) error {
	gains := c.gains(revisions)
	keys := make([][]byte, len(gains))
	for i, g := range gains {
		keys[i] = g.key
	}
	stored, err := getAll(ctx, c.engine, keys, func(_ int, value []byte) (*Counts, error) {
		_, counts, err := decodeCell(value)
		return counts, err
	})
	if err != nil {
		return err
	}
	for i, g := range gains {
		sum := g.counts
		if stored[i] != nil {
			sum = stored[i]
			sum.Add(g.counts)
		}
		if sum.isZero() {
			batch.Delete(g.key)
			continue
		}
		g.head.counts(sum)
		batch.Put(g.key, g.head)
	}
	return nil
}

func decodeCell(value []byte) (Cell, *Counts, error) {
	r := read(value)
	cell := Cell{Agent: r.text(), Name: r.text()}
	counts := r.counts()
	return cell, counts, r.close()
}

// Sum describes a reading of the totals.
type Sum struct {
	// Window bounds the turns' start times.
	Window Window
	// Step, unless it is 0, keeps apart the turns of different multiples of it.
	Step  time.Duration
	Kinds []Kind
	// Bucket receives the counts of whole buckets, and Turn the turns at the edges that no whole
	// bucket holds. Together they cover each turn once.
	Bucket func(start int64, cell Cell, counts *Counts)
	Turn   func(*Entry)
}

// Totals reads a window from the widest buckets that fit in it.
func (c *Catalog) Totals(ctx context.Context, sum Sum) error {
	return c.cover(ctx, &sum, sum.Window, 0)
}

func (c *Catalog) cover(ctx context.Context, sum *Sum, w Window, level int) error {
	if w.From >= w.To {
		return nil
	}
	if level == len(levels) {
		return c.Scan(ctx, Walk{Window: w}, func(e *Entry) bool {
			sum.Turn(e)
			return true
		})
	}
	width := levels[level]
	whole := w.inner(width)
	if sum.Step%width != 0 || whole.From >= whole.To {
		return c.cover(ctx, sum, w, level+1)
	}
	for _, kind := range sum.Kinds {
		prefix := c.totalsKey(kind, level, nil, nil)
		err := c.engine.Scan(ctx, during(prefix, whole), func(key, value []byte) error {
			cell, counts, err := decodeCell(value)
			cell.Kind = kind
			sum.Bucket(timeFrom(key[len(prefix):]), cell, counts)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := c.cover(ctx, sum, Window{w.From, whole.From}, level+1); err != nil {
		return err
	}
	return c.cover(ctx, sum, Window{whole.To, w.To}, level+1)
}

// inner shrinks a window to whole buckets. An open end stays open.
func (w Window) inner(width time.Duration) Window {
	if start := Floor(w.From, width); start != w.From {
		if start > Always.To-int64(width) {
			return Window{}
		}
		w.From = start + int64(width)
	}
	if w.To != Always.To {
		w.To = Floor(w.To, width)
	}
	return w
}
