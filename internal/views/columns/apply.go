package columns

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// revised is a block with the rows that are dead once a batch is written.
type revised struct {
	*block
	died []deadRow
}

func (r *revised) live() int { return r.rows - len(r.died) }

// Apply adds to batch the writes that make the changes, of which each turn has at most one. Nothing else may
// change the columns until the batch is written or given up.
func (c *Columns) Apply(ctx context.Context, changes []catalog.Change, batch *store.Batch) error {
	if len(changes) == 0 {
		return nil
	}
	blocks, _, err := c.manifest(ctx)
	if err != nil {
		return err
	}
	return c.apply(ctx, blocks, changes, slices.ContainsFunc(changes, purges), batch)
}

// Tainted reports that some blocks still hold dead rows that must leave the disk.
func (c *Columns) Tainted(ctx context.Context) (bool, error) {
	blocks, _, err := c.manifest(ctx)
	return slices.ContainsFunc(blocks, func(b *block) bool { return b.tainted }), err
}

// Purge adds to batch the writes that take those rows out of some of them, as Apply would.
func (c *Columns) Purge(ctx context.Context, batch *store.Batch) error {
	blocks, _, err := c.manifest(ctx)
	if err != nil {
		return err
	}
	return c.apply(ctx, blocks, nil, true, batch)
}

func purges(change catalog.Change) bool {
	return change.Old != nil && (change.New == nil || change.Purge)
}

// purgedAtOnce is how many rows one batch writes again for a purge. One user's turns may lie in every block.
const purgedAtOnce = sealedRows

func (c *Columns) apply(ctx context.Context, blocks []*block, changes []catalog.Change, purge bool, batch *store.Batch) error {
	old, err := supersede(ctx, blocks, changes)
	if err != nil {
		return err
	}
	var added []*catalog.Entry
	rows, cells := 0, 0
	for _, change := range changes {
		if change.New != nil {
			added, rows, cells = append(added, change.New), rows+1, cells+cellsIn(change.New)
		}
	}
	// As in a binary counter, a row is written again only when its block doubles.
	kept := len(old)
	for ; kept > 0 && len(added) > 0 && !old[kept-1].sealed(); kept-- {
		last := old[kept-1]
		if small := last.rows <= tailRows && last.cells <= sealedCells/64; !small && last.cells > 2*cells && rows+last.rows < sealedRows {
			break
		}
		rows, cells = rows+last.live(), cells+last.cells
	}
	blocks = nil
	var thinned []*revised
	room := purgedAtOnce * one(purge)
	for _, r := range slices.Backward(old[:kept]) {
		if r.tainted && room > 0 || len(r.died) > r.rows/4 {
			room -= r.live()
			thinned = append(thinned, r)
			continue
		}
		if len(r.died) != r.dead {
			r.dead = len(r.died)
			batch.Put(r.key(keyDead, ""), encodeDead(r.died))
		}
		blocks = append(blocks, r.block)
	}
	slices.Reverse(blocks)
	for _, part := range []struct {
		old   []*revised
		added []*catalog.Entry
	}{{thinned, nil}, {old[kept:], added}} {
		written, err := c.rewrite(ctx, part.old, part.added, batch)
		if err != nil {
			return err
		}
		blocks = append(blocks, written...)
	}
	// With the small blocks last, each is taken into a later one.
	slices.SortStableFunc(blocks, func(a, b *block) int { return one(b.sealed()) - one(a.sealed()) })
	if len(blocks) == 0 {
		batch.Delete(c.manifestKey())
	} else {
		batch.Put(c.manifestKey(), encodeManifest(blocks))
	}
	return nil
}

// supersede works out which rows the changes leave dead.
func supersede(ctx context.Context, blocks []*block, changes []catalog.Change) ([]*revised, error) {
	var old []catalog.Ref
	purged := map[uint64]bool{}
	for _, change := range changes {
		if change.Old != nil {
			if old = append(old, *change.Old); purges(change) {
				purged[turnDigest(*change.Old)] = true
			}
		}
	}
	slices.SortFunc(old, catalog.Ref.Compare)
	all := make([]*revised, len(blocks))
	for i, b := range blocks {
		dead, err := b.deadRows(ctx)
		if err != nil {
			return nil, err
		}
		rows, which, err := b.find(ctx, old)
		if err != nil {
			return nil, err
		}
		r := &revised{block: b, died: slices.Clip(dead)}
		if len(rows) > 0 {
			wasDead := make([]bool, b.rows)
			for _, d := range dead {
				wasDead[d.row] = true
			}
			for j, row := range rows {
				if !wasDead[row] {
					r.died = append(r.died, deadRow{row, turnDigest(old[which[j]])})
				}
			}
		}
		r.tainted = r.tainted || len(purged) > 0 && slices.ContainsFunc(r.died, func(d deadRow) bool { return purged[d.turn] })
		all[i] = r
	}
	return all, nil
}

// turnDigest may be the same for two turns, which only has a block written again sooner.
func turnDigest(ref catalog.Ref) uint64 {
	return binary.BigEndian.Uint64(ref.ID[:8]) ^ binary.BigEndian.Uint64(ref.ID[8:])
}

func encodeDead(dead []deadRow) (value []byte) {
	for _, d := range dead {
		value = binary.BigEndian.AppendUint64(appendCounts(value, int(d.row)), d.turn)
	}
	return value
}

// origin is where a row of a new block comes from: an entry, or else a row of an old block.
type origin struct {
	catalog.Ref
	entry      *catalog.Entry
	block, row uint32
	cells      int
}

// rewrite replaces blocks by as few as hold their live rows and some entries.
func (c *Columns) rewrite(ctx context.Context, old []*revised, added []*catalog.Entry, batch *store.Batch) (written []*block, err error) {
	var origins []origin
	cells := 0
	for i, r := range old {
		refs, err := r.refs(ctx)
		if err != nil {
			return nil, err
		}
		for _, row := range liveRows(0, r.rows, r.died) {
			origins = append(origins, origin{Ref: refs.of(row), block: uint32(i), row: row, cells: r.cells / r.rows})
			cells += r.cells / r.rows
		}
	}
	for _, e := range added {
		origins, cells = append(origins, origin{Ref: e.Ref(), entry: e, cells: cellsIn(e)}), cells+cellsIn(e)
	}
	slices.SortFunc(origins, func(a, b origin) int { return a.Compare(b.Ref) })
	parts := max(1, (len(origins)+mostRows-1)/mostRows, cells/(2*sealedCells))
	for part := range slices.Chunk(origins, max(1, (len(origins)+parts-1)/parts)) {
		b, err := c.build(ctx, old, part, batch)
		if err != nil {
			return nil, err
		}
		written = append(written, b)
	}
	for _, r := range old {
		if err := r.remove(ctx, batch); err != nil {
			return nil, err
		}
	}
	return written, nil
}

func (c *Columns) build(ctx context.Context, old []*revised, origins []origin, batch *store.Batch) (*block, error) {
	d := &draft{columns: map[string]*draftColumn{}}
	refs, moved := make([]catalog.Ref, len(origins)), make([][]uint32, len(old))
	for row, o := range origins {
		if refs[row] = o.Ref; o.entry == nil {
			if moved[o.block] == nil {
				moved[o.block] = slices.Repeat([]uint32{nowhere}, old[o.block].rows)
			}
			moved[o.block][o.row] = uint32(row)
		}
	}
	for i, r := range old {
		if moved[i] != nil {
			if err := d.addBlock(ctx, r.block, moved[i]); err != nil {
				return nil, err
			}
		}
	}
	for row, o := range origins {
		if o.entry != nil {
			d.addTurn(uint32(row), o.entry)
		}
	}
	return d.write(c, refs, batch), nil
}

func (b *block) remove(ctx context.Context, batch *store.Batch) error {
	listed, err := b.directory(ctx)
	for name, l := range listed {
		if l.home == name {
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
