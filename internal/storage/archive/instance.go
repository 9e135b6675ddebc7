package archive

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/fold"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/archive/upkeep"
	"github.com/lenscol/lenscol/internal/storage/archive/writer"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/wordindex"
)

// Instance is one tenant's share of an archive.
type Instance struct {
	archive   *Archive
	keeper    *state.Keeper
	directory *directory.Directory
	filer     *filing.Filer
	fold      *fold.Fold
	writer    *writer.Writer
	index     *wordindex.Index
	upkeep    *upkeep.Upkeep

	folding, indexing, tending, rewriting chore
	// These belong to the chore of rewriting.
	rebuildAt   time.Time
	rebuildRest time.Duration
}

func newInstance(a *Archive, id string) *Instance {
	engine, space, options := a.engine, store.SpaceOf(id), a.options
	in := &Instance{archive: a}
	in.keeper = &state.Keeper{Engine: engine, Instance: id, Space: space, Clock: options.Now, Default: options.Retention, Views: map[string]int{}}
	for _, view := range a.views {
		// Every view is made of summaries, so it changes when they do.
		in.keeper.Views[view.Name] = 1000*turn.SummaryVersion + view.Version
	}
	shelf := &packs.Shelf{Engine: engine, Space: space, Cache: a.packs, Removal: options.Removal}
	in.directory = &directory.Directory{Engine: engine, Space: space, Shelf: shelf}
	in.filer = &filing.Filer{
		Keeper: in.keeper, Directory: in.directory, Catalog: catalog.New(engine, space), Log: changelog.New(engine, space),
		Views: a.views, Amend: options.Amend, Tallies: a.tallies, Logger: options.Logger.With(zap.String("instance", id)),
	}
	in.fold = &fold.Fold{Filer: in.filer, Shelf: shelf, AllHeld: &a.held}
	in.writer = &writer.Writer{Keeper: in.keeper, Shelf: shelf, HoldBack: in.fold.HoldBack, VolumeBytes: options.VolumeBytes, Go: a.goWork, Committed: in.settleSoon}
	in.fold.Committing = in.writer.Committing
	in.index = &wordindex.Index{Keeper: in.keeper, Shelf: shelf, Directory: in.directory}
	in.upkeep = &upkeep.Upkeep{Filer: in.filer, Fold: in.fold, Writer: in.writer, Index: in.index, Readers: options.Readers, Opened: a.opened}
	return in
}

// Append stores one request's records, and returns when they are durable. It keeps no view of them.
func (in *Instance) Append(ctx context.Context, records []otlp.Record) (Rejected, error) {
	return in.writer.Append(ctx, records)
}

// Erase removes turns at once, in order, and drops any of their records that arrive later. The next repack,
// which upkeep starts soon after, removes them from the files.
func (in *Instance) Erase(ctx context.Context, ids []otlp.TraceID) error {
	if _, err := in.current(ctx); err != nil {
		return err
	}
	return in.filer.Erase(ctx, ids)
}

// EraseOwners has each turn that has begun to arrive erased, if it later turns out to belong to one of these.
func (in *Instance) EraseOwners(ctx context.Context, owners Owners) error {
	if len(owners.Sessions)+len(owners.Users) == 0 {
		return nil
	}
	return in.filer.EraseOwners(ctx, owners)
}

// IsErased says of each turn whether it was erased.
func (in *Instance) IsErased(ctx context.Context, ids ...otlp.TraceID) ([]bool, error) {
	return in.filer.IsErased(ctx, ids...)
}

// Touch files turns again, as something that Options.Amend adds to them has changed. It passes over unknown ones.
func (in *Instance) Touch(ctx context.Context, ids []otlp.TraceID) error {
	if _, err := in.current(ctx); err != nil {
		return err
	}
	return in.filer.Touch(ctx, ids)
}

// Waiting returns the chosen turns of those that have only log records so far.
func (in *Instance) Waiting(ctx context.Context, chosen func(Waiting) bool) ([]Waiting, error) {
	if _, err := in.current(ctx); err != nil {
		return nil, err
	}
	turns, err := in.directory.Waiting(ctx, chosen)
	return turns, in.keeper.WantRepair(ctx, err)
}

// Candidates looks a query's words up in the index.
func (in *Instance) Candidates(ctx context.Context, query string) (*Candidates, error) {
	c, err := in.index.Candidates(ctx, query, func(ctx context.Context) (*state.State, error) { return in.current(ctx) })
	return c, in.keeper.WantRepair(ctx, err)
}

// Retention returns the instance's own retention, or else the archive's.
func (in *Instance) Retention(ctx context.Context) (Retention, error) {
	s, err := in.keeper.Get(ctx)
	if err != nil {
		return Retention{}, err
	}
	return in.keeper.Retention(s), nil
}

// HasOwnRetention reports that the archive's retention does not hold for the instance.
func (in *Instance) HasOwnRetention(ctx context.Context) (bool, error) {
	s, err := in.keeper.Get(ctx)
	return err == nil && s.Retention != nil, err
}

// SetRetention gives the instance a retention of its own.
func (in *Instance) SetRetention(ctx context.Context, retention Retention) error {
	return in.keeper.SetRetention(ctx, retention)
}

// SizeCutoff returns the time of arrival, in Unix milliseconds, before which a cap would have turns go, or 0.
func (in *Instance) SizeCutoff(ctx context.Context, maxBytes int64) (int64, error) {
	s, err := in.current(ctx)
	if err != nil {
		return 0, err
	}
	return in.upkeep.SizeCutoff(ctx, s, maxBytes)
}

// Usage is what an instance holds. It counts removed records until they are repacked away.
type Usage struct {
	Turns, Records int64
	// WireBytes is the size of the records as they were sent, and StoredBytes that of their packs.
	WireBytes, StoredBytes int64
}

// Usage sums the instance's volumes.
func (in *Instance) Usage(ctx context.Context) (Usage, error) {
	s, err := in.current(ctx)
	if err != nil {
		return Usage{}, err
	}
	volumes, err := in.keeper.Volumes(ctx, s)
	usage := Usage{Turns: s.Turns}
	for _, v := range volumes {
		if usage.StoredBytes += v.StoredBytes(); !v.IsRetired() {
			usage.Records += v.Records
			usage.WireBytes += v.WireBytes
		}
	}
	return usage, in.keeper.WantRepair(ctx, err)
}
