package directory

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// The table of sightings finds a call that two libraries recorded in two traces. It is ordered by library
// and then by time, since twins are of different libraries: an instance with one library never reads it.

const (
	// mostLibraries are kept apart. Any more share otherLibraries.
	mostLibraries  = 32
	otherLibraries = 0
	// A listing has, for each sighting, its library[4], end[8] and span[8], and a digest[4] of the whole.
	sightingKeyBytes, sightingBytes = 20, 24
)

func (d *Directory) sightingKey(l *Listing, noted string) []byte {
	return d.Space.Key(store.TableSightings, []byte(noted[:sightingKeyBytes]), l.ID[:])
}

func libraryTime(library uint32, end int64) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, sightingBytes), library), sortableTime(end)...)
}

// PutSightings replaces a turn's, and writes only those that differ.
func (d *Directory) PutSightings(s *state.State, batch *store.Batch, l *Listing, sightings []turn.Sighting) {
	if len(sightings) == 0 && len(l.Sightings) == 0 {
		return
	}
	gone := map[string]bool{}
	for noted := range slices.Chunk(l.Sightings, sightingBytes) {
		gone[string(noted)] = true
	}
	l.Sightings = nil
	var puts []store.Entry
	for i := range sightings {
		value := sightings[i].Append(nil)
		noted := append(libraryTime(libraryOf(s, sightings[i].Library), sightings[i].End), sightings[i].Span[:]...)
		noted = binary.BigEndian.AppendUint32(noted, uint32(xxh3.Hash(value)))
		if l.Sightings = append(l.Sightings, noted...); !gone[string(noted)] {
			puts = append(puts, store.Entry{Key: d.sightingKey(l, string(noted)), Value: value})
		}
		delete(gone, string(noted))
	}
	for noted := range gone {
		if len(noted) == sightingBytes {
			batch.Delete(d.sightingKey(l, noted))
		}
	}
	batch.Changes = append(batch.Changes, puts...)
}

func libraryOf(s *state.State, library uint32) uint32 {
	if !slices.Contains(s.Libraries, library) && len(s.Libraries) >= mostLibraries {
		library = otherLibraries
	}
	if !slices.Contains(s.Libraries, library) {
		s.Libraries = append(s.Libraries, library)
	}
	return library
}

// SightingsNear returns the stored sightings of other libraries that end close to one of these.
func (d *Directory) SightingsNear(ctx context.Context, s *state.State, own []turn.Sighting) (near []turn.Sighting, err error) {
	const reach = int64(turn.TwinWindow)
	own = slices.SortedFunc(slices.Values(own), func(a, b turn.Sighting) int { return cmp.Compare(a.End, b.End) })
	for _, library := range s.Libraries {
		var spans [][2]int64
		for i := range own {
			if end := own[i].End; own[i].Library == library {
				continue
			} else if last := len(spans) - 1; last >= 0 && end-reach <= spans[last][1] {
				spans[last][1] = end + reach + 1
			} else {
				spans = append(spans, [2]int64{end - reach, end + reach + 1})
			}
		}
		for _, span := range spans {
			prefix := d.Space.Key(store.TableSightings)
			r := store.Range{Prefix: prefix, From: slices.Concat(prefix, libraryTime(library, span[0])), To: slices.Concat(prefix, libraryTime(library, span[1]))}
			err := d.Engine.Scan(ctx, r, func(_, value []byte) error {
				if sighting, err := turn.ParseSighting(value); err == nil { // else of an older layout, until its sweep
					near = append(near, sighting)
				}
				return nil
			})
			if err != nil {
				return nil, state.Astray(err)
			}
		}
	}
	return near, nil
}
