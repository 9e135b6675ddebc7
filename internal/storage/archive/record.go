package archive

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// record is a stored span or log record. It holds no pack, so it is cheap to keep.
type record struct {
	in *Instance
	content.Head
	at    location
	index int
	start int64
	// expired says that its content is past the instance's retention.
	expired bool
	// facts are known without loading it only just after it was appended.
	facts *dialect.Facts
}

func (in *Instance) recordAt(at location, records *content.Records, index int, expiredBefore int64) *record {
	head := records.Head(index)
	return &record{in: in, Head: *head, at: at, index: index, start: records.Start(index), expired: head.Arrived < expiredBefore}
}

type recordKey struct {
	id     otlp.SpanID
	signal otlp.Signal
}

func (r *record) key() recordKey { return recordKey{r.ID, r.Signal} }

// Load rebuilds the record.
func (r *record) Load() (*otlp.Record, error) { return r.load(context.Background(), nil) }

func (r *record) load(ctx context.Context, buffer []byte) (*otlp.Record, error) {
	pack, err := r.in.recordsAt(ctx, r.at)
	if err != nil {
		return nil, err
	}
	loaded, whole, err := pack.records.Load(r.index, buffer, func(number uint32) (*content.Text, error) {
		return r.in.textAt(ctx, location{r.at.volume, number})
	})
	switch {
	case err != nil:
		return nil, err
	case r.expired:
		return r.in.options.Removal.Record(withoutLost(loaded), dialect.MarkerExpired), nil
	case !whole:
		return withoutContent(loaded, dialect.MarkerDamaged), nil
	}
	return loaded, nil
}

// withoutLost leaves other content to the removal, which may keep it.
func withoutLost(r *otlp.Record) *otlp.Record {
	return otlp.Rewrite(r, func(_ string, value otlp.Value) (otlp.Value, bool) {
		return otlp.StringValue(dialect.MarkerExpired), content.IsLost(value)
	})
}

func withoutContent(r *otlp.Record, marker string) *otlp.Record {
	return otlp.Rewrite(r, func(key string, value otlp.Value) (otlp.Value, bool) {
		if content.IsLost(value) {
			return otlp.StringValue(marker), true
		}
		return dialect.WithoutContent(key, value, marker)
	})
}

// loadFacts returns nil for a record that is lost.
func (r *record) loadFacts(ctx context.Context) (*dialect.Facts, error) {
	if r.facts != nil {
		return r.facts, nil
	}
	loaded, err := r.load(ctx, nil)
	if isLost(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	facts := dialect.Extract(loaded)
	return &facts, nil
}

// recordsIn returns a turn's records in these packs. lost is the error of a pack that could not be read.
func (in *Instance) recordsIn(ctx context.Context, id otlp.TraceID, locations []location, expiredBefore int64) (records []*record, lost, err error) {
	for _, at := range locations {
		pack, err := in.recordsAt(ctx, at)
		if isLost(err) {
			lost = err
			continue
		} else if err != nil {
			return nil, nil, err
		}
		for i := range pack.records.Len() {
			if pack.records.Head(i).Turn == id {
				records = append(records, in.recordAt(at, pack.records, i, expiredBefore))
			}
		}
	}
	return records, lost, nil
}

// putInOrder sorts spans by their start, or by its reverse if direction is -1. Log records follow them in the
// order that they are in, since those of one time have no other.
func putInOrder(records []*record, direction int) []*record {
	slices.SortStableFunc(records, func(a, b *record) int {
		if a.Signal == otlp.Logs || b.Signal == otlp.Logs {
			return cmp.Compare(a.Signal, b.Signal)
		}
		return direction * cmp.Or(cmp.Compare(a.start, b.start), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return records
}

// latestCopies puts records in order of arrival, and keeps the last of those that were sent more than once.
func latestCopies(records []*record) []*record {
	slices.SortStableFunc(records, func(a, b *record) int { return cmp.Compare(a.Arrived, b.Arrived) })
	latest := make(map[recordKey]*record, len(records))
	for _, r := range records {
		latest[r.key()] = r
	}
	if len(latest) == len(records) {
		return records
	}
	return slices.DeleteFunc(records, func(r *record) bool { return latest[r.key()] != r })
}
