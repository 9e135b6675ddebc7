package archive

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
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

// UnderLoad appends records and folds as it does when ingest never pauses.
func (in *Instance) UnderLoad(ctx context.Context, records []otlp.Record) error {
	in.writer.Committed = in.fold.Offer
	defer func() { in.writer.Committed = in.settleSoon }()
	if _, err := in.Append(ctx, records); err != nil {
		return err
	}
	return in.fold.Ended(ctx)
}
