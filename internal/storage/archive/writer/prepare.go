package writer

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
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

// prepared is a record with what can be read of it alone.
type prepared struct {
	record *otlp.Record
	header content.Header
	facts  *dialect.Facts
}

func prepare(records []otlp.Record) (accepted []prepared, rejected Rejected) {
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
		header := content.Header{Turn: turnID, ID: r.SpanID, Signal: r.Signal}
		if r.Signal == otlp.Logs {
			header.ID = logs.identify(r)
		}
		accepted = append(accepted, prepared{r, header, new(dialect.Extract(r))})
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
