package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Turn is a turn's records, each once: spans by their start, then log records by arrival.
// They stay loadable across a repack.
type Turn struct {
	ID otlp.TraceID
	// Version changes whenever the records, or the expiry of their content, do.
	Version uint64
	Ref     catalog.Ref
	Records []turn.Stored
	// Bytes is about how much memory the turn holds.
	Bytes int
	// HasLogs says that some records are log records, which must be joined to their spans.
	HasLogs bool

	in      *Instance
	mu      sync.Mutex
	current map[recordKey]*record // set once a repack has moved the records
}

// Turn returns one turn, or ErrNotFound.
func (in *Instance) Turn(ctx context.Context, id otlp.TraceID) (*Turn, error) {
	t := &Turn{ID: id, in: in}
	records, err := in.findTurn(ctx, t)
	if err != nil {
		return nil, err
	}
	t.Records = make([]turn.Stored, len(records))
	for i, r := range records {
		t.Records[i] = movable{t, r}
		t.HasLogs = t.HasLogs || r.Signal == otlp.Logs
	}
	const recordBytes = 128
	t.Bytes = len(records) * recordBytes
	return t, nil
}

// findTurn sets the turn's version and ref. It looks again while a repack is moving its packs.
func (in *Instance) findTurn(ctx context.Context, t *Turn) ([]*record, error) {
	for {
		h, err := in.catchUp(ctx)
		if err != nil {
			return nil, err
		}
		entries, err := in.entries(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		e, expiredBefore, previous := entries[0], in.contentCutoff(h), t.Version
		if t.Version = version(e, t.ID, expiredBefore); t.Version == 0 {
			return nil, ErrNotFound
		}
		t.Ref, _ = e.ref(t.ID)
		records, lost, err := in.liveRecords(ctx, h, e, expiredBefore, t.ID)
		switch {
		case err != nil || lost == nil:
			return putInOrder(records, 1), err
		case t.Version == previous:
			return nil, fmt.Errorf("%w: a pack of turn %s cannot be read", ErrDamaged, t.ID)
		}
	}
}

// liveRecords returns the latest copy of each record of an entry, or of one turn of a stream.
// lost is the error of a pack that could not be read.
func (in *Instance) liveRecords(ctx context.Context, h *head, e *entry, expiredBefore int64, id otlp.TraceID) (records []*record, lost, err error) {
	if !dialect.IsStream(e.id) {
		records, lost, err = in.recordsIn(ctx, e.id, e.locations, expiredBefore)
		return latestCopies(records), lost, err
	}
	s, err := in.stream(ctx, h, e)
	if err != nil {
		return nil, nil, err
	}
	shared := s.turns[id]
	if id == e.id {
		shared = latestCopies(slices.Concat(slices.Collect(maps.Values(s.turns))...))
	}
	for _, r := range shared {
		own := *r
		own.expired, records = r.Arrived < expiredBefore, append(records, &own)
	}
	return records, s.lost, nil
}

// Versions returns each turn's Version, or 0 if there is no such turn. It reads no pack.
func (in *Instance) Versions(ctx context.Context, ids ...otlp.TraceID) ([]uint64, error) {
	h, err := in.catchUp(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := in.entries(ctx, ids...)
	versions, expiredBefore := make([]uint64, len(entries)), in.contentCutoff(h)
	for i, e := range entries {
		versions[i] = version(e, ids[i], expiredBefore)
	}
	return versions, err
}

func version(e *entry, id otlp.TraceID, expiredBefore int64) uint64 {
	if e == nil {
		return 0
	}
	if _, filed := e.ref(id); !filed {
		return 0
	}
	return xxh3.HashSeed(e.encode(), uint64(min(max(expiredBefore, e.first), e.last+1))) | 1
}

// movable is a record that is looked for again if a repack has dropped its volume.
type movable struct {
	turn   *Turn
	record *record
}

// Load rebuilds the record.
func (m movable) Load() (*otlp.Record, error) {
	for r := m.record; ; {
		loaded, err := r.Load()
		if !errors.Is(err, errNoPack) {
			return loaded, err
		}
		if r, err = m.turn.relocate(r); err != nil {
			return nil, err
		}
	}
}

func (t *Turn) relocate(missing *record) (*record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.current[missing.key()]; known == nil || known == missing {
		records, err := t.in.findTurn(context.Background(), &Turn{ID: t.ID})
		if err != nil {
			return nil, err
		}
		t.current = make(map[recordKey]*record, len(records))
		for _, r := range records {
			t.current[r.key()] = r
		}
	}
	switch found := t.current[missing.key()]; {
	case found == nil:
		return nil, ErrNotFound
	case found.at == missing.at:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, errNoPack)
	default:
		return found, nil
	}
}
