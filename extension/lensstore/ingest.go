package lensstore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lenscol/lenscol/internal/archive"
	"github.com/lenscol/lenscol/internal/otlp"
)

// ErrMalformed wraps the failure of a request that can never be stored. Any other may pass.
var ErrMalformed = errors.New("the request cannot be read")

// Receipt says how many records a request held, and how many of those were rejected.
type Receipt struct {
	Records int
	archive.Rejected
}

var parsers = sync.Pool{New: func() any { return new(otlp.Parser) }}

// Ingest masks and stores an export request in protobuf form. It is the one way in.
// On return the records are durable, and the request's bytes are the caller's again.
func (s *Store) Ingest(ctx context.Context, instance string, signal otlp.Signal, request []byte) (Receipt, error) {
	parser := parsers.Get().(*otlp.Parser)
	defer parsers.Put(parser)
	records, err := parser.Request(signal, request)
	if err != nil {
		return Receipt{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	receipt := Receipt{Records: len(records)}
	if len(records) == 0 {
		return receipt, nil
	}
	s.masker.Apply(records)
	if receipt.Rejected, err = s.archive.Instance(instance).Append(ctx, records); err != nil {
		return receipt, err
	}
	s.board.Stored(ctx, instance, records, receipt.Count, receipt.Reason)
	return receipt, nil
}
