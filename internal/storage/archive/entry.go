package archive

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// entry says where a turn's records are, and where its summary is filed. A record is live only while the
// entry of its turn names its pack.
//
// A stream of log events is kept as one turn and filed as several. Each of those has an entry that only
// points to the stream's.
type entry struct {
	id        otlp.TraceID
	locations []location
	// first and last are times of arrival in Unix milliseconds.
	first, last int64
	// filed is empty while a turn has only logs that wait for their spans.
	filed []catalog.Ref
	// stale counts those at the start of filed that the fold has yet to bring up to date.
	stale int
	// expired marks the records of a stream's expired turns, which may share a pack with live ones.
	expired expiry
	// stored is false for an entry that the fold is making.
	stored bool
}

// expiry is the records that both arrived and ended before some time, in Unix milliseconds and nanoseconds.
type expiry struct{ arrived, ended int64 }

func (x expiry) covers(r *record) bool { return r.Arrived < x.arrived && r.facts.End < x.ended }

// An entry starts with one of these.
const (
	entryFiledAsItself = iota
	entryFiledAsList
	entryPointer
)

func isPointer(value []byte) bool {
	return len(value) == 1+len(otlp.TraceID{}) && value[0] == entryPointer
}

func (in *Instance) entryKey(id otlp.TraceID) []byte {
	return in.space.Key(store.TableLocations, id[:])
}

func (e *entry) encode() []byte {
	value := make([]byte, 0, 32+3*len(e.locations))
	if len(e.filed) == 1 && e.filed[0].ID == e.id {
		value = binary.BigEndian.AppendUint64(append(value, entryFiledAsItself), uint64(e.filed[0].Start))
	} else {
		value = appendRefs(binary.AppendUvarint(append(value, entryFiledAsList), uint64(len(e.filed))), e.filed)
		value = binary.AppendUvarint(value, uint64(e.stale))
		value = binary.AppendVarint(binary.AppendVarint(value, e.expired.arrived), e.expired.ended)
	}
	value = binary.AppendVarint(binary.AppendVarint(value, e.first), e.last-e.first)
	var previous location
	for _, at := range e.locations {
		if at.volume != previous.volume {
			value = binary.BigEndian.AppendUint64(append(value, 0), uint64(at.volume))
			value = binary.AppendUvarint(value, uint64(at.pack))
		} else {
			value = binary.AppendUvarint(value, uint64(at.pack-previous.pack))
		}
		previous = at
	}
	return value
}

const refBytes = 8 + len(otlp.TraceID{})

func appendRefs(value []byte, refs []catalog.Ref) []byte {
	for _, ref := range refs {
		value = append(binary.BigEndian.AppendUint64(value, uint64(ref.Start)), ref.ID[:]...)
	}
	return value
}

func readRefs(value []byte) (refs []catalog.Ref) {
	for ; len(value) >= refBytes; value = value[refBytes:] {
		refs = append(refs, catalog.Ref{Start: int64(binary.BigEndian.Uint64(value)), ID: otlp.TraceID(value[8:refBytes])})
	}
	return refs
}

func decodeEntry(id otlp.TraceID, value []byte) (*entry, error) {
	e := &entry{id: id, stored: true}
	r := packed.NewReader(value)
	if r.Uvarint() == entryFiledAsItself {
		e.filed = []catalog.Ref{{Start: int64(r.Uint64()), ID: id}}
	} else {
		e.filed = readRefs(r.Bytes(r.Count() * refBytes))
		e.stale = min(r.Count(), len(e.filed))
		e.expired = expiry{r.Varint(), r.Varint()}
	}
	e.first = r.Varint()
	e.last = e.first + r.Varint()
	for at := (location{}); r.More(); e.locations = append(e.locations, at) {
		if step := r.Uvarint(); step != 0 {
			at.pack += uint32(step)
		} else {
			at = location{volumeID(r.Uint64()), uint32(r.Uvarint())}
		}
	}
	if r.Failed() {
		return nil, fmt.Errorf("%w: the entry of turn %s: run lenscol reindex", ErrDamaged, id)
	}
	return e, nil
}

// entries returns the entry that holds each turn's records, or nil.
func (in *Instance) entries(ctx context.Context, ids ...otlp.TraceID) ([]*entry, error) {
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = in.entryKey(id)
	}
	values, err := in.engine.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	entries, streams := make([]*entry, len(ids)), map[otlp.TraceID]*entry{}
	for i, value := range values {
		id := ids[i]
		pointer := isPointer(value)
		if pointer {
			id = otlp.TraceID(value[1:])
			if entries[i] = streams[id]; entries[i] != nil {
				continue
			}
			if value, err = store.GetOne(ctx, in.engine, in.entryKey(id)); err != nil {
				return nil, err
			}
		}
		if value != nil {
			if entries[i], err = decodeEntry(id, value); err != nil {
				return nil, err
			}
		}
		if pointer {
			streams[id] = entries[i]
		}
	}
	return entries, nil
}

func compareLocations(a, b location) int {
	return cmp.Or(cmp.Compare(a.volume, b.volume), cmp.Compare(a.pack, b.pack))
}

// add keeps the locations in order, and reports whether this one is new.
func (e *entry) add(at location) bool {
	i, found := slices.BinarySearchFunc(e.locations, at, compareLocations)
	if !found {
		e.locations = slices.Insert(e.locations, i, at)
	}
	return !found
}

func (e *entry) has(at location) bool {
	_, found := slices.BinarySearchFunc(e.locations, at, compareLocations)
	return found
}

func (e *entry) ref(id otlp.TraceID) (catalog.Ref, bool) {
	for _, ref := range e.filed {
		if ref.ID == id {
			return ref, true
		}
	}
	return catalog.Ref{}, false
}

// refile replaces what the entry is filed as, and returns the changes for the catalog.
func (in *Instance) refile(h *head, batch *store.Batch, e *entry, f filing, changes []catalog.Change) []catalog.Change {
	old := make(map[otlp.TraceID]*catalog.Ref, 1)
	for i, ref := range e.filed {
		old[ref.ID] = &e.filed[i]
	}
	kept := slices.Concat(f.stale, f.unchanged)
	for _, ref := range kept {
		delete(old, ref.ID)
	}
	wasWaiting := e.stored && len(e.filed) == 0
	h.Turns += int64(len(f.summaries) - len(old))
	e.filed, e.stale = kept, len(f.stale)
	for i := range f.summaries {
		id := f.summaries[i].ID
		if old[id] == nil && id != e.id {
			batch.Put(in.entryKey(id), append([]byte{entryPointer}, e.id[:]...))
		}
		e.filed = append(e.filed, f.summaries[i].Ref())
		changes = append(changes, catalog.Change{Old: old[id], New: &f.summaries[i]})
		delete(old, id)
	}
	for id, ref := range old {
		if id != e.id {
			batch.Delete(in.entryKey(id))
		}
		changes = append(changes, catalog.Change{Old: ref})
	}
	if len(e.filed) == 0 && f.waiting != nil {
		batch.Put(in.waitingKey(e.id), marshal(f.waiting))
	} else if wasWaiting {
		batch.Delete(in.waitingKey(e.id))
	}
	return changes
}
