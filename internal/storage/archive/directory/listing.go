// Package directory says where each turn's records are.
package directory

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Listing is a turn's line in the directory. A record is live only while its turn's listing names its block.
type Listing struct {
	ID        otlp.TraceID
	Locations []content.Location
	// Leftovers are other volumes that hold dead copies of its records, which an erasure must reach.
	Leftovers []content.VolumeID
	// First and Newest are the times of arrival, in Unix milliseconds. Last, which retention counts from,
	// leaves out scores.
	First, Last, Newest int64
	// Filed is false while a turn has only logs that wait for their spans. Start is where it is filed.
	Filed bool
	Start int64
	// Ended says that it had an outcome when it was last summarised.
	Ended bool
	// Window is set if its records are log events that name only their conversation.
	Window  *Window
	Running Running
	// Sightings are its own, as the table of them keys and sums them, and Twins the other turns' of its calls.
	Sightings []byte
	Twins     []turn.Sighting
}

// The flags of a listing.
const (
	flagFiled = 1 << iota
	flagEnded
	flagRunning
	flagLeftovers
	flagScored
	flagWindow
	flagSightings
)

// Ref is where its summary is filed.
func (l *Listing) Ref() catalog.Ref { return catalog.Ref{Start: l.Start, ID: l.ID} }

// Holds reports whether a record in one of its blocks is its own.
func (l *Listing) Holds(header *content.Header, start int64) bool {
	return header.Turn == l.ID || l.Window != nil && header.Turn == l.Window.Stream && l.Window.holds(start)
}

// Has reports whether it names a block.
func (l *Listing) Has(at content.Location) bool {
	_, found := l.search(at)
	return found
}

func (l *Listing) search(at content.Location) (int, bool) {
	return slices.BinarySearchFunc(l.Locations, at, content.Location.Compare)
}

// Add keeps the locations in order, and reports whether this one is new.
func (l *Listing) Add(at content.Location) bool {
	i, found := l.search(at)
	if !found {
		l.Locations = slices.Insert(l.Locations, i, at)
	}
	return !found
}

// Drop forgets the chosen locations, whose records are dead from then on.
func (l *Listing) Drop(s *state.State, chosen func(content.Location) bool) {
	l.Locations = slices.DeleteFunc(l.Locations, func(at content.Location) bool {
		if !chosen(at) {
			return false
		}
		s.AddDead(at.Volume, 1)
		l.Leave(at.Volume)
		return true
	})
}

// Leave notes volumes that hold dead copies of its records.
func (l *Listing) Leave(volumes ...content.VolumeID) {
	for _, volume := range volumes {
		if !slices.Contains(l.Leftovers, volume) {
			l.Leftovers = append(l.Leftovers, volume)
		}
	}
}

func appendBytes(value, data []byte) []byte {
	return append(binary.AppendUvarint(value, uint64(len(data))), data...)
}

// Encode returns the listing as it is stored.
func (l *Listing) Encode() []byte {
	value := make([]byte, 1, 40+2*len(l.Locations)+len(l.Running.Tail)+len(l.Sightings))
	has := func(flag byte, set bool) bool {
		if set {
			value[0] |= flag
		}
		return set
	}
	if has(flagEnded, l.Ended); has(flagFiled, l.Filed) {
		value = binary.BigEndian.AppendUint64(value, uint64(l.Start))
	}
	value = binary.AppendVarint(binary.AppendVarint(value, l.First-l.startMillis()), l.Last-l.First)
	if has(flagScored, l.Newest != l.Last) {
		value = binary.AppendVarint(value, l.Newest-l.Last)
	}
	if has(flagRunning, l.Running.Count > 0) {
		value = l.Running.append(value)
	}
	if has(flagLeftovers, len(l.Leftovers) > 0) {
		value = binary.AppendUvarint(value, uint64(len(l.Leftovers)))
		for _, volume := range l.Leftovers {
			value = append(value, volume.Bytes()...)
		}
	}
	if has(flagWindow, l.Window != nil) {
		value = l.Window.append(binary.AppendVarint(append(value, l.Window.Stream[:]...), l.Window.From))
	}
	if has(flagSightings, len(l.Sightings) > 0) {
		value = binary.AppendUvarint(appendBytes(value, l.Sightings), uint64(len(l.Twins)))
		for i := range l.Twins {
			value = appendBytes(value, l.Twins[i].Append(nil))
		}
	}
	var previous content.Location
	for _, at := range l.Locations {
		if at.Volume != previous.Volume {
			value = binary.AppendUvarint(append(append(value, 0), at.Volume.Bytes()...), uint64(at.Number()))
		} else {
			value = binary.AppendUvarint(value, uint64(at.Number()-previous.Number()))
		}
		previous = at
	}
	return value
}

func (l *Listing) startMillis() int64 {
	if !l.Filed {
		return 0
	}
	return l.Start / int64(time.Millisecond)
}

func decodeListing(id otlp.TraceID, value []byte) (*Listing, error) {
	r := packed.NewReader(value)
	flags := r.Uvarint()
	l := &Listing{ID: id, Filed: flags&flagFiled != 0, Ended: flags&flagEnded != 0}
	if l.Filed {
		l.Start = int64(r.Uint64())
	}
	l.First = l.startMillis() + r.Varint()
	l.Last = l.First + r.Varint()
	if l.Newest = l.Last; flags&flagScored != 0 {
		l.Newest += r.Varint()
	}
	if flags&flagRunning != 0 {
		l.Running = readRunning(&r)
	}
	if flags&flagLeftovers != 0 {
		for range min(r.Count(), r.Len()) {
			l.Leftovers = append(l.Leftovers, content.VolumeID(r.Uint64()))
		}
	}
	if flags&flagWindow != 0 {
		var stream otlp.TraceID
		copy(stream[:], r.Bytes(len(stream)))
		l.Window = readWindow(&r, stream, r.Varint())
	}
	if flags&flagSightings != 0 {
		l.Sightings = r.Bytes(r.Count())
		for range min(r.Count(), r.Len()) {
			// One of an older layout is left out, until the sweep that a new layout brings.
			if twin, err := turn.ParseSighting(r.Bytes(r.Count())); err == nil {
				l.Twins = append(l.Twins, twin)
			}
		}
	}
	for at := (content.Location{}); r.More(); l.Locations = append(l.Locations, at) {
		if step := r.Uvarint(); step != 0 {
			at = content.LocationOf(at.Volume, at.Number()+uint32(step))
		} else {
			at = content.LocationOf(content.VolumeID(r.Uint64()), uint32(r.Uvarint()))
		}
	}
	if r.Failed() || len(l.Locations) == 0 {
		return nil, fmt.Errorf("%w: the listing of turn %s", state.ErrAstray, id)
	}
	return l, nil
}
