package columns

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

const nowhere = math.MaxUint32

// origin is a row or a cell of one of the blocks that are being merged.
type origin struct {
	block, at uint32
}

// merge replaces blocks by one that holds their live rows, or by nil if there are none.
func (c *Columns) merge(ctx context.Context, old []*revised, batch *store.Batch) (*block, error) {
	origins, first, last, err := mergeRows(ctx, old)
	if err != nil {
		return nil, err
	}
	names, cells := map[string]bool{}, 0
	for _, r := range old {
		listed, err := r.directory(ctx)
		if err != nil {
			return nil, err
		}
		for name := range listed {
			names[name] = true
		}
		cells += r.liveCells()
	}
	var merged *block
	if len(origins) > 0 {
		w, m := c.newBlock(len(origins), cells, first, last, batch), newMerger(old, origins)
		for _, name := range slices.Sorted(maps.Keys(names)) {
			column, err := m.column(ctx, name)
			if err != nil {
				return nil, err
			} else if len(column.rows) > 0 {
				w.write(column)
			}
		}
		merged = w.close()
	}
	for _, r := range old {
		if err := r.remove(ctx, batch); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// mergeRows returns the live rows of some blocks in order, with the first start and the last.
func mergeRows(ctx context.Context, old []*revised) (origins []origin, first, last int64, err error) {
	all, unsorted := make([]catalog.Ref, 0, len(old)*old[0].rows), make([]origin, 0, len(old)*old[0].rows)
	for i, r := range old {
		refs, err := r.refs(ctx)
		if err != nil {
			return nil, 0, 0, err
		}
		for _, row := range liveRows(r.rows, r.died) {
			all, unsorted = append(all, refs.of(row)), append(unsorted, origin{uint32(i), row})
		}
	}
	order := orderOf(all)
	if len(order) == 0 {
		return nil, 0, 0, nil
	}
	origins = make([]origin, len(order))
	for row, i := range order {
		origins[row] = unsorted[i]
	}
	return origins, all[order[0]].Start, all[order[len(order)-1]].Start, nil
}

// merger gathers one column after another from some blocks.
type merger struct {
	old  []*revised
	rows int
	// moved gives each row of each block its new one, or nowhere.
	moved [][]uint32
	// next and cells are used again for each column.
	next  []uint32
	cells []origin
}

func newMerger(old []*revised, origins []origin) *merger {
	m := &merger{old: old, rows: len(origins), next: make([]uint32, len(origins)+1)}
	for _, r := range old {
		m.moved = append(m.moved, slices.Repeat([]uint32{nowhere}, r.rows))
	}
	for row, o := range origins {
		m.moved[o.block][o.at] = uint32(row)
	}
	return m
}

func (m *merger) column(ctx context.Context, name string) (_ *draftColumn, err error) {
	from, codes := make([]*column, len(m.old)), make([][]uint32, len(m.old))
	texts, textBytes, numbers := 0, 0, 0
	for i, r := range m.old {
		if from[i], err = r.peek(ctx, name, allNumbers); err != nil {
			return nil, err
		}
		codes[i] = slices.Repeat([]uint32{nowhere}, from[i].texts())
		texts, textBytes, numbers = texts+from[i].texts(), textBytes+len(from[i].blob), max(numbers, len(from[i].numbers))
	}
	cells := m.order(from)
	to := &draftColumn{name: name, rows: make([]uint32, len(cells)), codes: make([]uint32, len(cells))}
	to.blob, to.ends = make([]byte, 0, textBytes), make([]uint32, 0, texts)
	to.reserve(texts)
	for cell, o := range cells {
		c := from[o.block]
		code := c.code(o.at)
		if codes[o.block][code] == nowhere {
			codes[o.block][code] = to.numberOf(c.text(code))
		}
		to.rows[cell], to.codes[cell] = m.moved[o.block][c.rowOf(o.at)], codes[o.block][code]
	}
	vectors := make([]*vector, len(from))
	for which := range numbers {
		size := 0
		for i, c := range from {
			vectors[i] = c.number(which)
			size += vectors[i].size()
		}
		if size > 0 {
			values := to.number(which)
			for cell, o := range cells {
				values[cell] = vectors[o.block].at(o.at)
			}
		}
	}
	return to, nil
}

// order sorts the live cells of some columns by their new rows, by counting them.
func (m *merger) order(from []*column) []origin {
	clear(m.next)
	for i, c := range from {
		for cell := range uint32(c.cells) {
			if row := m.moved[i][c.rowOf(cell)]; row != nowhere {
				m.next[row+1]++
			}
		}
	}
	for row := range m.rows {
		m.next[row+1] += m.next[row]
	}
	m.cells = slices.Grow(m.cells[:0], int(m.next[m.rows]))[:m.next[m.rows]]
	for i, c := range from {
		for cell := range uint32(c.cells) {
			if row := m.moved[i][c.rowOf(cell)]; row != nowhere {
				m.cells[m.next[row]] = origin{uint32(i), cell}
				m.next[row]++
			}
		}
	}
	return m.cells
}

func (b *block) remove(ctx context.Context, batch *store.Batch) error {
	listed, err := b.directory(ctx)
	for name, l := range listed {
		if l.same == "" && len(l.data) == 0 {
			batch.Delete(b.key(keyColumn, name))
		}
		b.cache.Remove(cacheKey{b.id, "column", name})
	}
	if b.dead > 0 {
		batch.Delete(b.key(keyDead, ""))
	}
	batch.Delete(b.key(keyDirectory, ""))
	b.cache.Remove(cacheKey{b.id, "directory", nil})
	return err
}
