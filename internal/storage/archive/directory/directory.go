package directory

import (
	"bytes"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Tables are the directory's.
var Tables = []store.Table{store.TableListings, store.TableRunning, store.TablePrompts, store.TableSightings, store.TableWaiting}

// Directory is one instance's. It keeps no state of its own. What it finds damaged is a state.ErrAstray.
type Directory struct {
	Engine store.Engine
	Space  store.Space
	Shelf  *packs.Shelf
}

func (d *Directory) key(id otlp.TraceID) []byte { return d.Space.Key(store.TableListings, id[:]) }

// Get returns each turn's listing, or nil.
func (d *Directory) Get(ctx context.Context, ids ...otlp.TraceID) ([]*Listing, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = d.key(id)
	}
	values, err := d.Engine.Get(ctx, keys...)
	if err != nil {
		return nil, state.Astray(err)
	}
	listings := make([]*Listing, len(ids))
	for i, value := range values {
		if value != nil {
			if listings[i], err = decodeListing(ids[i], value); err != nil {
				return nil, err
			}
		}
	}
	return listings, nil
}

// CompareIDs orders turns as their listings are. Look-ups in that order read each of the engine's blocks once.
func CompareIDs(a, b otlp.TraceID) int { return bytes.Compare(a[:], b[:]) }

// Each visits the listings that there are of any number of turns. It reorders the ids.
func (d *Directory) Each(ctx context.Context, ids []otlp.TraceID, visit func(*Listing)) error {
	const atOnce = 2000
	slices.SortFunc(ids, CompareIDs)
	for ids := range slices.Chunk(slices.Compact(ids), atOnce) {
		listings, err := d.Get(ctx, ids...)
		if err != nil {
			return err
		}
		for _, l := range listings {
			if l != nil {
				visit(l)
			}
		}
	}
	return nil
}

// Put adds a listing to a batch, and returns it as it is stored.
func (d *Directory) Put(batch *store.Batch, l *Listing) []byte {
	value := l.Encode()
	batch.Put(d.key(l.ID), value)
	return value
}

// Delete adds the deletion of a listing, and of all that hangs on it, to a batch.
func (d *Directory) Delete(batch *store.Batch, l *Listing) {
	d.DropRunning(batch, l)
	batch.Delete(d.key(l.ID))
}

// Scan visits every listing.
func (d *Directory) Scan(ctx context.Context, visit func(*Listing)) error {
	prefix := d.Space.Key(store.TableListings)
	return state.Astray(d.Engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, value []byte) error {
		l, err := decodeListing(otlp.TraceID(key[len(prefix):]), bytes.Clone(value))
		if err == nil {
			visit(l)
		}
		return err
	}))
}

// Records returns every copy of a turn's records in its blocks, and the blocks that could not be read.
func (d *Directory) Records(ctx context.Context, l *Listing, expiredBefore int64) (records []*packs.Record, lost []content.Location, err error) {
	for _, at := range l.Locations {
		block, err := d.Shelf.Records(ctx, at)
		if packs.IsLost(err) {
			lost = append(lost, at)
			continue
		} else if err != nil {
			return nil, nil, err
		}
		for i := range block.Len() {
			if l.Holds(block.Header(i), block.Start(i)) {
				records = append(records, new(d.Shelf.Record(at, block, i, expiredBefore)))
			}
		}
	}
	return records, lost, nil
}

// ReadAhead fills the cache backwards from a turn's last block, or its 64th, for a reader who comes from its start. What fails here fails for that reader too.
func (d *Directory) ReadAhead(ctx context.Context, l *Listing) {
	defer func() { _ = recover() }() // it runs on its own, and would end the process
	const most = 64                  // more would push each other out of the cache
	warmer := content.Warmer{Library: d.Shelf.Library(ctx)}
	for _, withText := range []bool{false, true} {
		for _, at := range slices.Backward(l.Locations[:min(len(l.Locations), most)]) {
			block, err := d.Shelf.Records(ctx, at)
			if err != nil || ctx.Err() != nil {
				return
			}
			for i := range block.Len() {
				if !withText || !l.Holds(block.Header(i), block.Start(i)) {
					continue
				}
				for _, body := range block.Bodies(i) {
					warmer.Warm(at.Body(body))
				}
			}
		}
	}
}

// Owners gathers the turns that some records belong to.
type Owners struct {
	turns []otlp.TraceID
	seen  map[otlp.TraceID]bool
	// events holds the times of the records of each stream.
	events map[otlp.TraceID][]int64
}

// Add notes the record at an index.
func (o *Owners) Add(records *content.Records, index int) {
	if o.seen == nil {
		o.seen, o.events = map[otlp.TraceID]bool{}, map[otlp.TraceID][]int64{}
	}
	if id := records.Header(index).Turn; dialect.IsStream(id) {
		o.events[id] = append(o.events[id], records.Start(index))
	} else if !o.seen[id] {
		o.seen[id], o.turns = true, append(o.turns, id)
	}
}

// Len is how many turns and streams there are so far.
func (o *Owners) Len() int { return len(o.turns) + len(o.events) }

// Turns returns the owners, in about the order that they were first seen.
func (d *Directory) Turns(ctx context.Context, o *Owners) ([]otlp.TraceID, error) {
	for stream, times := range o.events {
		windows, err := d.Windows(ctx, stream, slices.Min(times), slices.Max(times))
		if err != nil {
			return nil, err
		}
		var last *Window
		for _, at := range times {
			if last != nil && last.holds(at) {
				continue
			}
			if last = windows.Find(at); last != nil && !o.seen[last.Turn()] {
				o.seen[last.Turn()], o.turns = true, append(o.turns, last.Turn())
			}
		}
	}
	clear(o.events)
	return o.turns, nil
}

// TurnsIn returns the turns of the chosen records of a volume. It leaves out a lost block.
func (d *Directory) TurnsIn(ctx context.Context, v state.Volume, chosen func(*content.Header) bool) ([]otlp.TraceID, error) {
	owners, _, err := d.ownersIn(ctx, v, chosen)
	if err != nil {
		return nil, err
	}
	return d.Turns(ctx, owners)
}

// AllTurnsIn returns every turn of a volume, also those of a lost block. It calls step for each record that it reads.
func (d *Directory) AllTurnsIn(ctx context.Context, v state.Volume, step func()) ([]otlp.TraceID, error) {
	owners, damaged, err := d.ownersIn(ctx, v, func(*content.Header) bool {
		step()
		return true
	})
	if err == nil && damaged { // only the listings know who was in it
		err = d.Scan(ctx, func(l *Listing) {
			if !owners.seen[l.ID] && slices.ContainsFunc(l.Locations, func(at content.Location) bool { return at.Volume == v.ID }) {
				owners.turns = append(owners.turns, l.ID)
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return d.Turns(ctx, owners)
}

func (d *Directory) ownersIn(ctx context.Context, v state.Volume, chosen func(*content.Header) bool) (owners *Owners, damaged bool, err error) {
	owners = new(Owners)
	damaged, err = d.Shelf.EachBlock(ctx, v, func(b packs.Block) error {
		for i := range b.Records.Len() {
			if chosen(b.Records.Header(i)) {
				owners.Add(b.Records, i)
			}
		}
		return nil
	})
	return owners, damaged, err
}
