// Package intake is the one way into the archive: it parses, masks, stores and notes what senders send.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

// ErrMalformed wraps the failure of a request that can never be stored. Any other may pass.
var ErrMalformed = errors.New("the request cannot be read")

// Intake takes in export requests.
type Intake struct {
	Masker      *mask.Masker
	Archive     *archive.Archive
	Scores      *scores.Keeper
	Diagnostics *diagnostics.Board

	busy atomic.Int64
}

// Busy adds up how long requests have taken since the start, for work that gives way to them.
func (in *Intake) Busy() time.Duration { return time.Duration(in.busy.Load()) }

// Receipt says how many records a request held, and how many of those were rejected.
type Receipt struct {
	Records int
	archive.Rejected
}

// Ingest masks and stores an export request in protobuf form.
// On return the records are durable, and the request's bytes are the caller's again.
func (in *Intake) Ingest(ctx context.Context, instance string, signal otlp.Signal, request []byte) (Receipt, error) {
	parsed, err := Parse(signal, request)
	if err != nil {
		return Receipt{}, err
	}
	defer parsed.Release()
	return in.IngestParsed(ctx, instance, parsed)
}

// IngestParsed is the second half of Ingest.
func (in *Intake) IngestParsed(ctx context.Context, instance string, parsed *Parsed) (receipt Receipt, err error) {
	if receipt.Records = len(parsed.Records); receipt.Records == 0 {
		return receipt, nil
	}
	defer func(began time.Time) { in.busy.Add(int64(time.Since(began))) }(time.Now())
	in.Masker.Apply(parsed.Records)
	if receipt.Rejected, err = in.store(ctx, instance, parsed.Records); err != nil {
		return receipt, err
	}
	in.Diagnostics.Stored(ctx, instance, parsed.Records)
	return receipt, nil
}

// store gives the archive all but the scores that are kept apart from it.
func (in *Intake) store(ctx context.Context, instance string, records []otlp.Record) (archive.Rejected, error) {
	var authored []dialect.Authored
	if records[0].Signal == otlp.Logs {
		records, authored = withoutAuthored(records)
	}
	rejected, err := in.Archive.Instance(instance).Append(ctx, records)
	if err != nil || len(authored) == 0 {
		return rejected, err
	}
	refused, err := in.Scores.Import(ctx, instance, authored)
	return archive.Rejected{Count: rejected.Count + refused.Count, Reason: cmp.Or(rejected.Reason, refused.Reason)}, err
}

// withoutAuthored copies the records only if some are such scores.
func withoutAuthored(records []otlp.Record) (rest []otlp.Record, authored []dialect.Authored) {
	rest = records
	for i := range records {
		a, isScore := dialect.AuthoredIn(&records[i])
		switch {
		case isScore && authored == nil:
			rest, authored = slices.Clone(records[:i]), []dialect.Authored{a}
		case isScore:
			authored = append(authored, a)
		case authored != nil:
			rest = append(rest, records[i])
		}
	}
	return rest, authored
}

// Parsed is a request's records, which are views of its bytes.
type Parsed struct {
	Records []otlp.Record
	// Size is the memory that they take besides. For many tiny records it is many times the request's.
	Size   int
	parser otlp.Parser
}

var (
	idle = sync.Pool{New: func() any { return new(Parsed) }}
	// parsing bounds the memory of requests whose Size is not known yet. They wait for nothing but a core.
	parsing = make(chan struct{}, runtime.GOMAXPROCS(0))
)

// Parse is the first half of Ingest. It fails with ErrMalformed.
func Parse(signal otlp.Signal, request []byte) (p *Parsed, err error) {
	parsing <- struct{}{}
	defer func() { <-parsing }()
	p = idle.Get().(*Parsed)
	if p.Records, err = p.parser.Request(signal, request); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	members := 0
	for i := range p.Records {
		r := &p.Records[i]
		members += len(r.Attrs) + len(r.Events) + len(r.Links)
		for j := range r.Events {
			members += len(r.Events[j].Attrs)
		}
		for j := range r.Links {
			members += len(r.Links[j].Attrs)
		}
		if i == 0 || r.Origin != p.Records[i-1].Origin {
			members += len(r.Origin.Resource) + len(r.Origin.ScopeAttrs)
		}
	}
	p.Size = len(p.Records)*int(unsafe.Sizeof(otlp.Record{})) + members*int(unsafe.Sizeof(otlp.Attr{}))
	return p, nil
}

// Release ends the use of the records.
func (p *Parsed) Release() {
	const largestKept = 4 << 20
	if p.Size <= largestKept {
		idle.Put(p)
	}
}
