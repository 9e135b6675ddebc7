package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
)

// Archive returns the one that the instance is in.
func (in *Instance) Archive() *Archive { return in.archive }

// SpoilFacts has the facts of the next packs changed before they are folded.
func (in *Instance) SpoilFacts(spoil func(*dialect.Facts)) {
	in.writer.Committed = func(blocks []packs.Block, facts []*dialect.Facts) {
		for _, f := range facts {
			spoil(f)
		}
		in.settleSoon(blocks, facts)
	}
}

// Expire runs expiry without waiting for its interval.
func (in *Instance) Expire(ctx context.Context) error { return in.upkeep.Tend(ctx, true) }
