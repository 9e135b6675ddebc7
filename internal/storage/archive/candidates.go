package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Past these, listing every candidate costs more than testing turns in the order that they are wanted.
const (
	fewPages       = 256
	fewOccurrences = 1000
	fewTurns       = 2000
)

var errCommon = errors.New("the word is too common to list its turns")

// Candidates is the turns whose records hold every word of a query, in new text or resent. It may include
// a few that do not. It is not safe for concurrent use.
type Candidates struct {
	in    *Instance
	words []uint64
	// pages holds, for each volume and word, the pages that the index lists.
	pages   map[volumeID][][]uint32
	volumes []volume
	// offsets holds, for each page that was scanned and each word, where the word starts.
	offsets map[volumePage][][]int

	refs []catalog.Ref
	few  bool
}

type volumePage struct {
	volume volumeID
	page   uint32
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
		c := &Candidates{in: in, words: parsed.Words(), volumes: volumes, pages: map[volumeID][][]uint32{}, offsets: map[volumePage][][]int{}}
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
	if _, known := c.pages[r.at.volume]; !known {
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
		pages, err := c.in.lookUp(ctx, v, c.words)
		if err != nil {
			return err
		}
		c.pages[v.ID] = pages
		for word := range pages {
			counts[word] += len(pages[word])
		}
	}
	rarest := slices.Index(counts, slices.Min(counts))
	if counts[rarest] > fewPages {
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
	for _, page := range c.pages[v.ID][word] {
		offsets, err := c.offsetsIn(ctx, v.ID, page, word)
		if err != nil {
			return err
		}
		if occurrences += len(offsets); occurrences > fewOccurrences {
			return errCommon
		}
		for _, offset := range offsets {
			holders, userKeys = append(holders, page), append(userKeys, usersOf(page/packPages, offset))
		}
	}
	if len(holders) == 0 {
		return nil
	}
	users, err := c.in.lookUp(ctx, v, slices.Compact(userKeys))
	if err != nil {
		return err
	}
	packs := append(slices.Concat(users...), holders...)
	for i := range packs {
		packs[i] /= packPages
	}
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
		pages, known := c.pages[at.volume]
		if !known {
			return true, nil
		}
		if len(pages[word]) == 0 || pages[word][0]/packPages > at.pack {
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
	listed := c.pages[id][word]
	if len(listed) == 0 {
		return false, nil
	}
	records.Extents(index, func(pack uint32, from, to int) bool {
		if pack < listed[0]/packPages || pack > listed[len(listed)-1]/packPages {
			return true
		}
		next, _ := slices.BinarySearch(listed, pageOf(pack, from))
		for ; !uses && err == nil && next < len(listed) && listed[next] <= pageOf(pack, to-1); next++ {
			var offsets []int
			offsets, err = c.offsetsIn(ctx, id, listed[next], word)
			first, _ := slices.BinarySearch(offsets, from)
			uses = first < len(offsets) && offsets[first] < to
		}
		return !uses && err == nil
	})
	return uses, err
}

// offsetsIn returns where in its pack's text a word starts, within a page.
func (c *Candidates) offsetsIn(ctx context.Context, id volumeID, page uint32, word int) ([]int, error) {
	key := volumePage{id, page}
	if offsets := c.offsets[key]; offsets != nil {
		return offsets[word], nil
	}
	offsets := make([][]int, len(c.words))
	text, err := c.in.textAt(ctx, location{id, page / packPages})
	if err == nil {
		from, to := pageBounds(page)
		text.Words(from, to, func(found words.Word) {
			if word := slices.Index(c.words, found.Hash); word >= 0 {
				offsets[word] = append(offsets[word], found.Start)
			}
		})
	} else if !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	c.offsets[key] = offsets
	return offsets[word], nil
}
