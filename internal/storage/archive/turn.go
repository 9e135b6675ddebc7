package archive

import (
	"context"
	"fmt"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Turn is a turn's records, each once: spans by their start, then log records by arrival.
// They stay loadable across a repack.
type Turn struct {
	ID otlp.TraceID
	// Version changes whenever the records, their twins or the expiry of their content do.
	Version uint64
	Ref     catalog.Ref
	Records []turn.Stored
	// Twins are other turns' sightings of its calls.
	Twins []turn.Sighting
	// Bytes is about how much memory the turn holds.
	Bytes int
	// HasLogs says that some records are log records, which must be joined to their spans.
	HasLogs bool

	in         *Instance
	readsAhead bool
	mu         sync.Mutex
	current    map[packs.Key]*packs.Record // set once a repack may have moved the records
}

// Turn returns one turn, or ErrNotFound.
func (in *Instance) Turn(ctx context.Context, id otlp.TraceID) (*Turn, error) {
	return (&Turn{ID: id, in: in}).open(ctx)
}

// WholeTurn is Turn for a caller who loads every record. Until ctx ends, another core decompresses some of them.
func (in *Instance) WholeTurn(ctx context.Context, id otlp.TraceID) (*Turn, error) {
	return (&Turn{ID: id, in: in, readsAhead: true}).open(ctx)
}

func (t *Turn) open(ctx context.Context) (*Turn, error) {
	records, err := t.find(ctx)
	if err != nil {
		return nil, err
	}
	movables := make([]movable, len(records))
	t.Records = make([]turn.Stored, len(records))
	for i, r := range records {
		movables[i] = movable{t, r}
		t.Records[i], t.HasLogs = &movables[i], t.HasLogs || r.Signal == otlp.Logs
	}
	const recordBytes = 128
	t.Bytes = len(records) * recordBytes
	return t, nil
}

// listings also returns the time of arrival before which content has expired.
func (in *Instance) listings(ctx context.Context, ids ...otlp.TraceID) ([]*directory.Listing, int64, error) {
	s, err := in.current(ctx)
	if err != nil {
		return nil, 0, err
	}
	listings, err := in.directory.Get(ctx, ids...)
	return listings, in.keeper.ContentCutoff(s), in.keeper.WantRepair(ctx, err)
}

// find sets what the listing says. It looks again while a repack is moving the turn's blocks.
func (t *Turn) find(ctx context.Context) ([]*packs.Record, error) {
	for {
		listings, expiredBefore, err := t.in.listings(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		l, previous := listings[0], t.Version
		if t.Version = version(l, expiredBefore); t.Version == 0 {
			return nil, ErrNotFound
		}
		t.Ref, t.Twins = l.Ref(), l.Twins
		if t.readsAhead {
			go t.in.directory.ReadAhead(ctx, l)
		}
		records, lost, err := t.in.directory.Records(ctx, l, expiredBefore)
		switch {
		case err != nil || lost == nil:
			return packs.InOrder(packs.LatestCopies(records)), err
		case t.Version == previous:
			return nil, fmt.Errorf("%w: a pack of turn %s cannot be read", ErrDamaged, t.ID)
		}
	}
}

// Versions returns each turn's Version, or 0 if there is no such turn. It reads no pack.
func (in *Instance) Versions(ctx context.Context, ids ...otlp.TraceID) ([]uint64, error) {
	listings, expiredBefore, err := in.listings(ctx, ids...)
	versions := make([]uint64, len(listings))
	for i, l := range listings {
		versions[i] = version(l, expiredBefore)
	}
	return versions, err
}

func version(l *directory.Listing, expiredBefore int64) uint64 {
	if l == nil || !l.Filed {
		return 0
	}
	return xxh3.HashSeed(l.Encode(), uint64(min(max(expiredBefore, l.First), l.Newest+1))) | 1
}

// movable is a record that is looked for again if a repack has dropped its block, or one that it copies from.
type movable struct {
	turn   *Turn
	record *packs.Record
}

// Record is where it was when the turn was read.
func (m *movable) Record() *packs.Record { return m.record }

// Load rebuilds the record.
func (m *movable) Load() (*otlp.Record, error) {
	for r := m.record; ; {
		loaded, whole, err := r.Read(context.Background())
		if whole || err != nil && !packs.IsLost(err) {
			return loaded, err
		}
		moved, findErr := m.turn.relocate(r)
		if findErr != nil {
			return nil, findErr
		}
		if moved.At == r.At {
			return loaded, err
		}
		r = moved
	}
}

func (t *Turn) relocate(missing *packs.Record) (*packs.Record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.current[missing.Key()]; known == nil || known == missing {
		records, err := (&Turn{ID: t.ID, in: t.in}).find(context.Background())
		if err != nil {
			return nil, err
		}
		t.current = make(map[packs.Key]*packs.Record, len(records))
		for _, r := range records {
			t.current[r.Key()] = r
		}
	}
	if found := t.current[missing.Key()]; found != nil {
		return found, nil
	}
	return nil, ErrNotFound
}
