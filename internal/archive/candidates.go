package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/catalog"
	"github.com/lenscol/lenscol/internal/content"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/turn"
	"github.com/lenscol/lenscol/internal/words"
)

// Past these, listing every candidate costs more than testing turns in the order that they are wanted.
const (
	fewPacks       = 128
	fewOccurrences = 1000
	fewTurns       = 2000
)

var errCommon = errors.New("the word is too common to list its turns")

// Candidates is the turns whose records hold every word of a query, in new text or resent. It may include
// a few that do not. It is not safe for concurrent use.
type Candidates struct {
	in    *Instance
	words []uint64
	// packs holds, for each volume and word, the packs that the index lists.
	packs   map[volumeID][][]uint32
	volumes []volume
	// offsets holds, for each pack that was scanned and each word, where the word starts.
	offsets map[location][][]int

	refs []catalog.Ref
	few  bool
}

// Candidates looks a query's words up in the index.
func (in *Instance) Candidates(ctx context.Context, query string) (*Candidates, error) {
	parsed, err := words.Parse(query)
	if err != nil {
		return nil, err
	}
	// A repack can drop a volume under the search. A pack that is still missing after that is lost.
	var previous *head
	for {
		h, volumes, err := in.currentVolumes(ctx)
		if err != nil {
			return nil, err
		}
		c := &Candidates{in: in, words: parsed.Words(), volumes: volumes, packs: map[volumeID][][]uint32{}, offsets: map[location][][]int{}}
		if err = c.lookUp(ctx); !errors.Is(err, errNoPack) {
			return c, err
		}
		if previous != nil && previous.SealedVersion == h.SealedVersion {
			return nil, errors.Join(ErrDamaged, err)
		}
		previous = h
	}
}

// Refs returns all the candidates, if they are few. Otherwise each turn must be tested with Has.
func (c *Candidates) Refs() (refs []catalog.Ref, few bool) { return c.refs, c.few }

// Has reports whether a turn is a candidate.
func (c *Candidates) Has(ctx context.Context, id otlp.TraceID) (bool, error) {
	entries, err := c.in.entries(ctx, id)
	if err != nil || entries[0] == nil {
		return false, err
	}
	return c.holdsAll(ctx, entries[0])
}

// Uses reports whether one of a Turn's records may hold any of the words.
func (c *Candidates) Uses(ctx context.Context, stored turn.Stored) (bool, error) {
	r := stored.(movable).record
	if _, known := c.packs[r.at.volume]; !known {
		return true, nil
	}
	pack, err := c.in.recordsAt(ctx, r.at)
	for word := 0; err == nil && word < len(c.words); word++ {
		var uses bool
		if uses, err = c.uses(ctx, r.at.volume, pack.records, r.index, word); uses {
			return true, nil
		}
	}
	if isLost(err) {
		return true, nil
	}
	return false, err
}

func (c *Candidates) lookUp(ctx context.Context) error {
	counts := make([]int, len(c.words))
	for _, v := range c.volumes {
		packs, err := c.in.lookUp(ctx, v, c.words)
		if err != nil {
			return err
		}
		c.packs[v.ID] = packs
		for word := range packs {
			counts[word] += len(packs[word])
		}
	}
	rarest := slices.Index(counts, slices.Min(counts))
	if counts[rarest] > fewPacks {
		return nil
	}
	turns := map[otlp.TraceID]bool{}
	for _, v := range c.volumes {
		if err := c.addTurns(ctx, v, rarest, turns); errors.Is(err, errCommon) {
			return nil
		} else if err != nil {
			return err
		}
	}
	entries, err := c.in.entries(ctx, slices.Collect(maps.Keys(turns))...)
	for i := 0; err == nil && i < len(entries); i++ {
		holds := entries[i] != nil
		if holds && len(c.words) > 1 {
			holds, err = c.holdsAll(ctx, entries[i])
		}
		if holds {
			c.refs = append(c.refs, entries[i].filed...)
		}
	}
	c.few = true
	return err
}

// addTurns adds the turns that use a word in one volume, until they are too many.
func (c *Candidates) addTurns(ctx context.Context, v volume, word int, turns map[otlp.TraceID]bool) error {
	var holders []uint32
	var userKeys []uint64
	occurrences := 0
	for _, pack := range c.packs[v.ID][word] {
		offsets, err := c.offsetsIn(ctx, location{v.ID, pack})
		if err != nil {
			return err
		}
		if occurrences += len(offsets[word]); occurrences > fewOccurrences {
			return errCommon
		}
		if len(offsets[word]) > 0 {
			holders, userKeys = append(holders, pack), append(userKeys, usersOf(pack))
		}
	}
	if len(holders) == 0 {
		return nil
	}
	users, err := c.in.lookUp(ctx, v, userKeys)
	if err != nil {
		return err
	}
	packs := append(slices.Concat(users...), holders...)
	slices.Sort(packs)
	for _, number := range slices.Compact(packs) {
		pack, err := c.in.recordsAt(ctx, location{v.ID, number})
		if errors.Is(err, ErrDamaged) {
			continue
		}
		for i := 0; err == nil && i < pack.records.Len(); i++ {
			if id := pack.records.Head(i).Turn; !turns[id] {
				var uses bool
				if uses, err = c.uses(ctx, v.ID, pack.records, i, word); uses {
					turns[id] = true
				}
			}
		}
		if err != nil {
			return err
		}
		if len(turns) > fewTurns {
			return errCommon
		}
	}
	return nil
}

func (c *Candidates) holdsAll(ctx context.Context, e *entry) (bool, error) {
	for word := range c.words {
		holds, err := c.holds(ctx, e, word)
		if isLost(err) {
			continue // the turn was just repacked, or reading it will report the damage
		}
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (c *Candidates) holds(ctx context.Context, e *entry, word int) (bool, error) {
	// The latest packs come first, since a prompt holds the earlier ones.
	for _, at := range slices.Backward(e.locations) {
		packs, known := c.packs[at.volume]
		if !known {
			return true, nil
		}
		if len(packs[word]) == 0 || packs[word][0] > at.pack {
			continue
		}
		pack, err := c.in.recordsAt(ctx, at)
		if err != nil {
			return false, err
		}
		for i := range pack.records.Len() {
			if pack.records.Head(i).Turn == e.id {
				if uses, err := c.uses(ctx, at.volume, pack.records, i, word); uses || err != nil {
					return uses, err
				}
			}
		}
	}
	return false, nil
}

// uses reports whether one of a record's extents covers a word.
func (c *Candidates) uses(ctx context.Context, id volumeID, records *content.Records, index, word int) (uses bool, err error) {
	listed := c.packs[id][word]
	records.Extents(index, func(pack uint32, from, to int) bool {
		if _, found := slices.BinarySearch(listed, pack); !found {
			return true
		}
		var offsets [][]int
		if offsets, err = c.offsetsIn(ctx, location{id, pack}); err != nil {
			return false
		}
		next, _ := slices.BinarySearch(offsets[word], from)
		uses = next < len(offsets[word]) && offsets[word][next] < to
		return !uses
	})
	return uses, err
}

func (c *Candidates) offsetsIn(ctx context.Context, at location) ([][]int, error) {
	if offsets := c.offsets[at]; offsets != nil {
		return offsets, nil
	}
	offsets := make([][]int, len(c.words))
	text, err := c.in.textAt(ctx, at)
	if err == nil {
		text.Words(func(found words.Word) {
			if word := slices.Index(c.words, found.Hash); word >= 0 {
				offsets[word] = append(offsets[word], found.Start)
			}
		})
	} else if !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	c.offsets[at] = offsets
	return offsets, nil
}
