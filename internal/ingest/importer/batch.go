package importer

import (
	"hash/maphash"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/tracefile"
)

// A request is large enough to be worth its synced commit, and small enough for most proxies.
const (
	batchBytes   = 4 << 20
	batchRecords = 10_000
	// framingBytes is more than the tags and lengths around a record and its origin.
	framingBytes = 32
)

// batch is the records of one request, which come from any number of a file's requests.
type batch struct {
	records  []*otlp.Record
	from, to tracefile.Place
	// fresh counts the file's records, and size their bytes.
	fresh, size int
	// copies counts each span by its id, and each log record by all that it holds.
	copies repeats
}

func (b *batch) signal() otlp.Signal { return b.records[0].Signal }

// mustFollow keeps the order of the file where it counts: the later of two copies of a span stands,
// and log records of one time have no other order.
func (b *batch) mustFollow(earlier *batch) bool {
	for id := range b.copies {
		if earlier.copies[id] > 0 {
			return true
		}
	}
	return b.signal() == otlp.Logs && earlier.signal() == otlp.Logs
}

// repeats counts records by a hash.
type repeats map[uint64]int

func (r *repeats) add(hash uint64) int {
	if *r == nil {
		*r = repeats{}
	}
	(*r)[hash]++
	return (*r)[hash]
}

func sizeAlone(r *otlp.Record) int {
	return framingBytes + len(r.Origin.RawResource) + len(r.Origin.RawScope) + len(r.Raw)
}

func (b *batch) fits(r *otlp.Record) bool {
	return b.size+sizeAlone(r) <= batchBytes && b.fresh < batchRecords
}

// add adds a record. inRequest counts the log records of the file's request so far.
func (b *batch) add(at tracefile.Place, r *otlp.Record, inRequest *repeats) {
	if b.fresh++; b.fresh == 1 {
		b.from = at
	}
	b.to, b.size = at, b.size+sizeAlone(r)
	if r.Signal == otlp.Traces {
		b.records = append(b.records, r)
		b.copies.add(maphash.Comparable(seed, [2]any{r.TraceID, r.SpanID}))
		return
	}
	// The store tells identical log records apart by their place among their like in a request. So the
	// nth of a request must be the nth of its batch too, however requests are joined and cut.
	hash := identify(r)
	for nth := inRequest.add(hash); b.copies[hash] < nth; b.copies.add(hash) {
		b.records = append(b.records, r)
	}
}

var seed = maphash.MakeSeed()

func identify(r *otlp.Record) uint64 {
	return maphash.Comparable(seed, [...]uint64{
		maphash.Bytes(seed, r.Origin.RawResource), maphash.Bytes(seed, r.Origin.RawScope), maphash.Bytes(seed, r.Raw),
	})
}
