package packs

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// Record is a stored span or log record. It holds no pack, so it is cheap to keep.
type Record struct {
	Placed
	shelf *Shelf
}

// Placed is where a record is, and what is known without loading it.
type Placed struct {
	content.Header
	At    content.Location
	Index int32
	// Expired says that its content is past the instance's retention.
	Expired bool
	// Start is a span's, or a log record's time.
	Start int64
	// Facts are known without loading it only just after it was appended.
	Facts *dialect.Facts
}

// RecordOf names one that is on this shelf.
func (s *Shelf) RecordOf(placed Placed) Record { return Record{placed, s} }

// Record names one of a block's.
func (s *Shelf) Record(at content.Location, records *content.Records, index int, expiredBefore int64) Record {
	header := records.Header(index)
	return s.RecordOf(Placed{Header: *header, At: at, Index: int32(index), Expired: header.Arrived < expiredBefore, Start: records.Start(index)})
}

// Key is the same for all copies of a record.
type Key struct {
	ID     otlp.SpanID
	Signal otlp.Signal
}

// Key returns the record's.
func (r *Record) Key() Key { return Key{r.ID, r.Signal} }

// Load rebuilds the record.
func (r *Record) Load() (*otlp.Record, error) {
	loaded, _, err := r.Read(context.Background())
	return loaded, err
}

// Read rebuilds the record. If it is not whole, markers stand for its content.
func (r *Record) Read(ctx context.Context) (loaded *otlp.Record, whole bool, err error) {
	records, err := r.shelf.Records(ctx, r.At)
	if err != nil {
		return nil, false, err
	}
	skeleton := records.Skeleton(int(r.Index))
	return r.Build(&skeleton, nil, r.shelf.Library(ctx))
}

// Build is Read from a skeleton that the caller has, into its buffer.
func (r *Record) Build(skeleton *content.Skeleton, buffer []byte, library content.Library) (loaded *otlp.Record, whole bool, err error) {
	loaded, whole, err = skeleton.Load(buffer, library)
	switch {
	case err != nil:
	case r.Expired && whole:
		loaded = r.shelf.Removal.Record(loaded, dialect.MarkerExpired)
	case r.Expired:
		loaded = r.shelf.Removal.Record(withoutLost(loaded), dialect.MarkerExpired)
	case !whole:
		loaded = MarkDamaged(loaded)
	}
	return loaded, whole, err
}

// withoutLost leaves other content to the removal, which may keep it.
func withoutLost(r *otlp.Record) *otlp.Record {
	return otlp.Rewrite(r, func(_ string, value otlp.Value) (otlp.Value, bool) {
		return otlp.StringValue(dialect.MarkerExpired), content.IsLost(value)
	})
}

// MarkDamaged returns a record that did not load whole, with markers for all its content.
func MarkDamaged(r *otlp.Record) *otlp.Record {
	return otlp.Rewrite(r, func(key string, value otlp.Value) (otlp.Value, bool) {
		if content.IsLost(value) {
			return otlp.StringValue(dialect.MarkerDamaged), true
		}
		return dialect.WithoutContent(key, value, dialect.MarkerDamaged)
	})
}

// LoadFacts fills in Facts, unless the record is lost.
func (r *Record) LoadFacts(ctx context.Context) error {
	if r.Facts != nil {
		return nil
	}
	loaded, _, err := r.Read(ctx)
	if err == nil {
		facts := dialect.Extract(loaded)
		r.Facts = &facts
	} else if IsLost(err) {
		return nil
	}
	return err
}

// InOrder sorts spans by their start. Log records follow them in the order that they are in, since those
// of one time have no other.
func InOrder(records []*Record) []*Record {
	slices.SortStableFunc(records, func(a, b *Record) int {
		if a.Signal == otlp.Logs || b.Signal == otlp.Logs {
			return cmp.Compare(a.Signal, b.Signal)
		}
		return cmp.Or(cmp.Compare(a.Start, b.Start), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return records
}

// LatestCopies puts records in order of arrival, and keeps the last of those that were sent more than once.
func LatestCopies(records []*Record) []*Record {
	slices.SortStableFunc(records, func(a, b *Record) int { return cmp.Compare(a.Arrived, b.Arrived) })
	latest := make(map[Key]*Record, len(records))
	for _, r := range records {
		latest[r.Key()] = r
	}
	if len(latest) == len(records) {
		return records
	}
	return slices.DeleteFunc(records, func(r *Record) bool { return latest[r.Key()] != r })
}
