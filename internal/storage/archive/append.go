package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Rejected counts the records of a request that can never be kept, and gives the first one's reason.
type Rejected struct {
	Count  int
	Reason string
}

func (r *Rejected) add(reason string) {
	if r.Count++; r.Count == 1 {
		r.Reason = reason
	}
}

// prepared is a record with all the work done on it that needs no lock.
type prepared struct {
	record  *otlp.Record
	head    content.Head
	outline content.Outline
	facts   *dialect.Facts
}

var outliners = sync.Pool{New: func() any { return &content.Outliner{IsContent: dialect.IsContent} }}

// Append stores one request's records, and returns when they are durable. It keeps no view of them.
func (in *Instance) Append(ctx context.Context, records []otlp.Record) (Rejected, error) {
	outliner := outliners.Get().(*content.Outliner)
	defer outliners.Put(outliner)
	outliner.Reset()

	accepted, rejected := prepare(records, outliner)
	if len(accepted) == 0 {
		return rejected, nil
	}
	if waiting, _ := in.folder.state(); waiting >= backlogRecords {
		if _, err := in.foldOwn(ctx, backlogRecords); err != nil {
			return rejected, fmt.Errorf("%w: earlier spans are still being summarised: %w", store.ErrUnavailable, err)
		}
	}
	// A volume can be sealed under its writer, by a repack or by another process.
	for range 3 {
		if err := in.write(ctx, accepted); !errors.Is(err, store.ErrConflict) {
			return rejected, err
		}
	}
	return rejected, fmt.Errorf("%w: volumes are being sealed as fast as they are opened", store.ErrUnavailable)
}

func prepare(records []otlp.Record, outliner *content.Outliner) (accepted []prepared, rejected Rejected) {
	accepted = make([]prepared, 0, len(records))
	var logs logIdentities
	for i := range records {
		r := &records[i]
		if r.Fault != "" {
			rejected.add(r.Fault)
			continue
		}
		turnID, ok := dialect.TurnOf(r)
		if !ok {
			rejected.add("a log record has no trace id and is no event of a known agent, so it belongs to no turn")
			continue
		}
		head := content.Head{Turn: turnID, ID: r.SpanID, Signal: r.Signal}
		if r.Signal == otlp.Logs {
			head.ID = logs.identify(r)
		}
		facts := dialect.Extract(r)
		accepted = append(accepted, prepared{r, head, outliner.Outline(r), &facts})
	}
	return accepted, rejected
}

// logIdentities names the log records of one request. Identical records stay apart, and a resent request
// gets the same names.
type logIdentities struct {
	origin     *otlp.Origin
	originHash uint64
	seen       map[uint64]uint64
}

func (l *logIdentities) identify(r *otlp.Record) (id otlp.SpanID) {
	if l.seen == nil {
		l.seen = map[uint64]uint64{}
	}
	if r.Origin != l.origin {
		l.origin, l.originHash = r.Origin, xxh3.HashSeed(r.Origin.RawScope, xxh3.Hash(r.Origin.RawResource))
	}
	hash := xxh3.HashSeed(r.Raw, l.originHash)
	binary.BigEndian.PutUint64(id[:], hash+l.seen[hash])
	l.seen[hash]++
	return id
}
