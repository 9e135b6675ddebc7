package directory

import (
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Running is what was counted of a turn that may still grow, so that a new span never has its records read
// again. The latest facts are in the listing itself, and the others in numbered segments.
type Running struct {
	Count, Segments int
	Tail            []byte
	layout          uint32
}

// Counted is one record's share of it.
type Counted struct {
	Key     packs.Key
	Arrived int64
	Facts   dialect.Facts
}

// tailBytes bounds what each new span has to write again.
const tailBytes = 2 << 10

// runningLayout changes with the facts' type and with what they mean.
var runningLayout = uint32(xxh3.HashStringSeed(packed.Layout(reflect.TypeFor[Counted]()), turn.SummaryVersion))

// Usable reports that it has every record of its turn, in the form that this lenscol reads.
func (r *Running) Usable() bool { return r.Count > 0 && r.layout == runningLayout }

func (r *Running) append(value []byte) []byte {
	for _, number := range [...]int{r.Count, r.Segments} {
		value = binary.AppendUvarint(value, uint64(number))
	}
	return appendBytes(binary.AppendUvarint(value, uint64(r.layout)), r.Tail)
}

func readRunning(r *packed.Reader) Running {
	return Running{Count: r.Count(), Segments: r.Count(), layout: uint32(r.Uvarint()), Tail: r.Bytes(r.Count())}
}

func (d *Directory) segmentKey(l *Listing, number int) []byte {
	return binary.BigEndian.AppendUint32(d.Space.Key(store.TableRunning, l.ID[:]), uint32(number))
}

var valueWriters = sync.Pool{New: func() any { return new(packed.ValueWriter) }}

// AddRunning appends records whose facts are known.
func (d *Directory) AddRunning(batch *store.Batch, l *Listing, records []*packs.Record) {
	if len(records) == 0 {
		return
	}
	w := valueWriters.Get().(*packed.ValueWriter)
	defer valueWriters.Put(w)
	w.Reset()
	counted := new(Counted)
	for _, r := range records {
		*counted = Counted{r.Key(), r.Arrived, *r.Facts}
		w.Write(counted)
	}
	r := &l.Running
	r.Count, r.layout, r.Tail = r.Count+len(records), runningLayout, appendBytes(slices.Clip(r.Tail), w.Bytes)
	if len(r.Tail) > tailBytes {
		batch.Put(d.segmentKey(l, r.Segments), r.Tail)
		r.Segments, r.Tail = r.Segments+1, nil
	}
}

// DropRunning forgets what was counted.
func (d *Directory) DropRunning(batch *store.Batch, l *Listing) {
	for number := range l.Running.Segments {
		batch.Delete(d.segmentKey(l, number))
	}
	l.Running = Running{}
}

// LoadRunning returns what was counted, in the order that it was added.
func (d *Directory) LoadRunning(ctx context.Context, l *Listing) ([]Counted, error) {
	var segments [][]byte
	if l.Running.Segments > 0 {
		keys := make([][]byte, l.Running.Segments)
		for number := range keys {
			keys[number] = d.segmentKey(l, number)
		}
		var err error
		if segments, err = d.Engine.Get(ctx, keys...); err != nil {
			return nil, state.Astray(err)
		}
	}
	all, failed := make([]Counted, 0, min(l.Running.Count, 1<<16)), false
	for _, segment := range append(segments, l.Running.Tail) {
		for additions := packed.NewReader(segment); additions.More(); {
			r := packed.ValueReader{Reader: packed.NewReader(additions.Bytes(additions.Count()))}
			for r.More() {
				all = append(all, Counted{})
				r.Read(&all[len(all)-1])
			}
			failed = failed || r.Failed()
		}
	}
	if failed || len(all) != l.Running.Count {
		return nil, fmt.Errorf("%w: the running summary of turn %s", state.ErrAstray, l.ID)
	}
	return all, nil
}
