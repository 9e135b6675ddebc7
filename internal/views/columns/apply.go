package columns

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// revised is a block with the rows that are dead once a batch is written.
type revised struct {
	*block
	died []uint16
}

func (r *revised) live() int { return r.rows - len(r.died) }

// liveCells is an estimate.
func (r *revised) liveCells() int { return r.cells * r.live() / r.rows }

// Apply adds to batch the writes that make the changes, of which each turn has at most one. Nothing else may
// change the columns until the batch is written or given up.
func (c *Columns) Apply(ctx context.Context, changes []catalog.Change, batch *store.Batch) error {
	if len(changes) == 0 {
		return nil
	}
	old, err := c.supersede(ctx, changes)
	if err != nil {
		return err
	}
	added := make([]*catalog.Entry, 0, len(changes))
	for _, change := range changes {
		if change.New != nil {
			added = append(added, change.New)
		}
	}
	return c.replace(ctx, old, dueMerges(old, slices.ContainsFunc(changes, purges)), c.build(added, batch), batch)
}

// Tidy adds to batch one step of the work that Apply puts off: first taking erased turns out of many blocks, and then
// merging the blocks that are small or have many dead rows.
func (c *Columns) Tidy(ctx context.Context, batch *store.Batch) error {
	old, err := c.supersede(ctx, nil)
	if err != nil {
		return err
	}
	merges := tidyMerges(old)
	return c.replace(ctx, old, merges[:min(1, len(merges))], nil, batch)
}

// TidySteps returns how often Tidy must run for the blocks that there are now.
func (c *Columns) TidySteps(ctx context.Context) (int, error) {
	old, err := c.supersede(ctx, nil)
	if err != nil {
		return 0, err
	}
	return len(tidyMerges(old)), nil
}

func tidyMerges(old []*revised) (merges [][]*revised) {
	for _, tainted := range []bool{true, false} {
		left := blocksWhere(old, func(r *revised) bool {
			return r.tainted == tainted && (tainted || !r.sealed() || len(r.died) > r.rows/16)
		})
		for len(left) > 0 {
			next := oneBlockOf(left)
			if left = left[len(next):]; len(next) > 1 || len(next[0].died) > 0 {
				merges = append(merges, next)
			}
		}
	}
	return merges
}

func purges(change catalog.Change) bool {
	return change.Old != nil && (change.New == nil || change.Purge)
}

// tiers sort the blocks that are not sealed by size, and say how many of each are left before some are merged. A busy
// server's blocks begin in the last, so their rows are written twice, the second time without those that soon died.
var tiers = [...]struct{ share, most int }{{64, 8}, {8, 8}, {1, 32}}

func (b *block) tier() int {
	for i, t := range tiers {
		if b.rows < sealedRows/t.share && b.cells < sealedCells/t.share {
			return i
		}
	}
	return len(tiers)
}

// rewrittenAtOnce bounds the rows that one batch writes again to be rid of dead ones. One user's turns may lie in every block.
const rewrittenAtOnce = sealedRows

// dueMerges returns sets of blocks, each of which is to become one.
func dueMerges(old []*revised, purge bool) (merges [][]*revised) {
	var others []*revised
	room := rewrittenAtOnce
	for _, r := range slices.Backward(old) {
		if r.live() == 0 || room > 0 && (purge && r.tainted || len(r.died) > r.rows/2 && r.sealed()) {
			merges, room = append(merges, []*revised{r}), room-r.live()
		} else {
			others = append(others, r)
		}
	}
	for i, t := range tiers {
		if alike := blocksWhere(others, func(r *revised) bool { return r.tier() == i }); len(alike) >= t.most {
			merges = append(merges, oneBlockOf(alike))
		}
	}
	return merges
}

func blocksWhere(all []*revised, test func(*revised) bool) []*revised {
	return slices.DeleteFunc(slices.Clone(all), func(r *revised) bool { return !test(r) })
}

// oneBlockOf returns the earliest of some blocks, as many as fit in one.
func oneBlockOf(blocks []*revised) []*revised {
	slices.SortStableFunc(blocks, func(a, b *revised) int { return cmp.Compare(a.first, b.first) })
	rows, cells := 0, 0
	for i, r := range blocks {
		if rows, cells = rows+r.live(), cells+r.liveCells(); i > 0 && (rows > mostRows || cells > mostCells) {
			return blocks[:i]
		}
	}
	return blocks
}

// replace makes the merges, and writes the dead rows of the other blocks and the manifest.
func (c *Columns) replace(ctx context.Context, old []*revised, merges [][]*revised, added []*block, batch *store.Batch) error {
	var blocks []*block
	merged := slices.Concat(merges...)
	for _, r := range old {
		if slices.Contains(merged, r) {
			continue
		}
		if len(r.died) != r.dead {
			r.dead = len(r.died)
			value, _ := binary.Append(nil, binary.BigEndian, r.died) // it fails only on other types
			batch.Put(r.key(keyDead, ""), value)
		}
		blocks = append(blocks, r.block)
	}
	for _, set := range merges {
		if b, err := c.merge(ctx, set, batch); err != nil {
			return err
		} else if b != nil {
			blocks = append(blocks, b)
		}
	}
	if blocks = append(blocks, added...); len(blocks) == 0 {
		batch.Delete(c.manifestKey())
	} else {
		batch.Put(c.manifestKey(), encodeManifest(blocks))
	}
	return nil
}

// supersede returns the blocks, with the rows that the changes leave dead.
func (c *Columns) supersede(ctx context.Context, changes []catalog.Change) ([]*revised, error) {
	blocks, _, err := c.manifest(ctx)
	var old []catalog.Ref
	purged := map[otlp.TraceID]bool{}
	for _, change := range changes {
		if change.Old != nil {
			if old = append(old, *change.Old); purges(change) {
				purged[change.Old.ID] = true
			}
		}
	}
	slices.SortFunc(old, catalog.Ref.Compare)
	all := make([]*revised, len(blocks))
	for i := 0; i < len(blocks) && err == nil; i++ {
		if all[i], err = blocks[i].without(ctx, old); err == nil && len(purged) > 0 {
			err = all[i].taint(ctx, purged)
		}
	}
	return all, err
}

func (b *block) without(ctx context.Context, sorted []catalog.Ref) (*revised, error) {
	dead, err := b.deadRows(ctx)
	if err != nil {
		return nil, err
	}
	r := &revised{b, slices.Clip(dead)}
	rows, _, err := b.find(ctx, sorted)
	if len(rows) > 0 {
		wasDead := marks(b.rows, dead)
		for _, row := range rows {
			if !wasDead[row] {
				r.died = append(r.died, uint16(row))
			}
		}
	}
	return r, err
}

// taint marks a block that has a dead row of one of some turns. That row may have another start than the turn's last.
func (r *revised) taint(ctx context.Context, purged map[otlp.TraceID]bool) error {
	if r.tainted || len(r.died) == 0 {
		return nil
	}
	refs, err := r.refs(ctx)
	r.tainted = err == nil && slices.ContainsFunc(r.died, func(row uint16) bool { return purged[refs.of(uint32(row)).ID] })
	return err
}
