package query

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Tree returns a turn's spans, for one goroutine to open.
func (in *Instance) Tree(ctx context.Context, id otlp.TraceID) (*turn.Turn, error) {
	t, _, err := in.skim(ctx, id)
	return t, err
}

// CostOf prices some calls.
func (in *Instance) CostOf(charges []price.Charge) Cost { return costOf(in.bill(charges)) }

// Records loads those of a turn's records that are wanted. A turn that is not there has none.
func (in *Instance) Records(ctx context.Context, id otlp.TraceID, wanted func(otlp.Signal, otlp.SpanID) bool) (all []*otlp.Record, err error) {
	t, err := in.archive.Turn(ctx, id)
	if err != nil {
		if err = publicError(err); err == errNoTurn { //nolint:errorlint // publicError returns it bare.
			err = nil
		}
		return nil, err
	}
	for _, stored := range t.Records {
		if key := stored.(interface{ Record() *packs.Record }).Record().Key(); wanted(key.Signal, key.ID) {
			r, err := stored.Load()
			if err != nil {
				return nil, err
			}
			all = append(all, r)
		}
	}
	return all, nil
}

// TurnOfSpan looks for a span in the newest turns, as nothing lists spans by their ids.
func (in *Instance) TurnOfSpan(ctx context.Context, span otlp.SpanID) (id otlp.TraceID, err error) {
	opened := 0
	errMatch := in.EachMatch(ctx, Filter{WithExperiments: true}, func(e *catalog.Entry) bool {
		found, _ := in.Records(ctx, e.ID, func(signal otlp.Signal, id otlp.SpanID) bool { return signal == otlp.Traces && id == span }) // a damaged turn is passed over
		if opened++; found != nil {
			id = e.ID
		}
		return found == nil && opened < limits.TurnsOpened
	})
	if errMatch == nil && id.IsZero() {
		return id, fmt.Errorf("the span was %w in the newest %d turns", ErrNotFound, limits.TurnsOpened)
	}
	return id, errMatch
}

// WithFile returns a part with the file that it refers to inside it, if that was uploaded apart from its span.
func (in *Instance) WithFile(ctx context.Context, part dialect.Part) (dialect.Part, error) {
	named := dialect.AttachmentsNamedIn(part.URL)
	if named == nil {
		return part, nil
	}
	file, err := in.Attachment(ctx, named[0].ID)
	if err == nil {
		part.URL, part.MediaType = file.DataURL(), file.MediaType
	}
	return part, err
}

// Attachment returns a file from the newest turn that still has it.
func (in *Instance) Attachment(ctx context.Context, id string) (found *dialect.Attachment, err error) {
	f, err := ParseFilter(url.Values{"attr": {dialect.AttachmentIDKey + "=" + id}})
	if err != nil {
		return nil, err
	}
	f.WithExperiments = true
	errMatch := in.EachMatch(ctx, f, func(e *catalog.Entry) bool {
		var logs []*otlp.Record
		logs, err = in.Records(ctx, e.ID, func(signal otlp.Signal, _ otlp.SpanID) bool { return signal == otlp.Logs })
		return !slices.ContainsFunc(logs, func(r *otlp.Record) bool {
			found = dialect.AttachmentIn(r, id)
			return found != nil
		})
	})
	switch {
	case found != nil || errMatch != nil:
		return found, errMatch
	case err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("the file was %w: it was not uploaded or not kept, or it has expired or been erased", ErrNotFound)
}
