package wordindex

import (
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive/directory"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Past these, listing every candidate costs more than testing turns in the order that they are wanted.
const (
	fewPages  = 256
	fewBodies = 20_000
	fewTurns  = 2000
	// mostUnindexed is how many sealed volumes a search indexes for itself, rather than say that it must wait.
	mostUnindexed = 16
)

var errCommon = errors.New("the word is too common to list its turns")

// Candidates is the turns whose records hold every word of a query, in new text or resent. It may include
// a few that do not. It is not safe for concurrent use.
type Candidates struct {
	index   *Index
	words   []uint64
	volumes state.Volumes
	// pages holds, for each volume and word, the pages that the index lists.
	pages   map[content.VolumeID][][]uint32
	offsets map[scanned][][]int
	answers map[question]bool

	refs []catalog.Ref
	few  bool
}

// Candidates looks a query's words up. current gives the state, with all that was acknowledged folded.
func (x *Index) Candidates(ctx context.Context, query string, current func(context.Context) (*state.State, error)) (*Candidates, error) {
	parsed, err := words.Parse(query)
	if err != nil {
		return nil, err
	}
	for {
		s, err := current(ctx)
		if err != nil {
			return nil, err
		}
		c := &Candidates{index: x, words: parsed.Words(), pages: map[content.VolumeID][][]uint32{}, offsets: map[scanned][][]int{}, answers: map[question]bool{}}
		if c.volumes, err = x.Keeper.Volumes(ctx, s); err != nil {
			return nil, err
		}
		if indexed := len(c.volumes.Where(IsStored)); len(c.volumes)-len(s.Open)-indexed > mostUnindexed {
			return nil, state.Rebuilding("the word index", indexed, len(c.volumes))
		}
		err = c.lookUp(ctx)
		if unreadable, is := errors.AsType[errUnreadable](err); is {
			err = x.Forget(ctx, func(v state.Volume) bool { return v.ID == unreadable.volume })
		} else if err == nil && !c.lostVolume(ctx) {
			return c, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// lostVolume reports that a repack has dropped a volume under the search.
func (c *Candidates) lostVolume(ctx context.Context) bool {
	var now state.Volumes
	s, err := c.index.Keeper.Get(ctx)
	if err == nil {
		now, err = c.index.Keeper.Volumes(ctx, s)
	}
	return err == nil && slices.ContainsFunc(c.volumes, func(v state.Volume) bool { return now.Find(v.ID) == nil })
}

// Refs returns all the candidates, if they are few. Otherwise each turn must be tested with Has.
func (c *Candidates) Refs() (refs []catalog.Ref, few bool) { return c.refs, c.few }

// Has reports whether a turn is a candidate.
func (c *Candidates) Has(ctx context.Context, id otlp.TraceID) (bool, error) {
	listings, err := c.index.Directory.Get(ctx, id)
	if err != nil || listings[0] == nil {
		return false, err
	}
	return c.turnHoldsAll(ctx, listings[0])
}

// Uses reports whether one of a turn's stored records may hold any of the words.
func (c *Candidates) Uses(ctx context.Context, stored turn.Stored) (bool, error) {
	r := stored.(interface{ Record() *packs.Record }).Record()
	records, err := c.index.Shelf.Records(ctx, r.At)
	for word := 0; err == nil && word < len(c.words); word++ {
		var holds bool
		if holds, err = c.recordHolds(ctx, r.At, records, int(r.Index), word); holds {
			return true, nil
		}
	}
	if packs.IsLost(err) {
		return true, nil
	}
	return false, err
}

func (c *Candidates) recordHolds(ctx context.Context, at content.Location, records *content.Records, index, word int) (bool, error) {
	for _, body := range records.Bodies(index) {
		if holds, err := c.bodyHolds(ctx, at.Body(body), word); holds || err != nil {
			return holds, err
		}
	}
	return false, nil
}

func (c *Candidates) turnHoldsAll(ctx context.Context, l *directory.Listing) (bool, error) {
	for word := range c.words {
		holds, err := c.turnHolds(ctx, l, word)
		if packs.IsLost(err) {
			continue // the turn was just repacked, or reading it will report the damage
		}
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (c *Candidates) turnHolds(ctx context.Context, l *directory.Listing, word int) (bool, error) {
	// The latest blocks come first, since a prompt holds the earlier ones.
	for _, at := range slices.Backward(l.Locations) {
		if c.cannotHold(at, word) {
			continue
		}
		records, err := c.index.Shelf.Records(ctx, at)
		if err != nil {
			return false, err
		}
		for i := range records.Len() {
			if l.Holds(records.Header(i), records.Start(i)) {
				if holds, err := c.recordHolds(ctx, at, records, i, word); holds || err != nil {
					return holds, err
				}
			}
		}
	}
	return false, nil
}

func (c *Candidates) lookUp(ctx context.Context) error {
	counts := make([]int, len(c.words))
	for _, v := range c.volumes {
		pages, err := c.index.lookUp(ctx, v, c.words)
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
	ids, err := c.turnsWith(ctx, rarest)
	if errors.Is(err, errCommon) {
		return nil
	}
	var listings []*directory.Listing
	if err == nil {
		err = c.index.Directory.Each(ctx, ids, func(l *directory.Listing) { listings = append(listings, l) })
	}
	for i := 0; err == nil && i < len(listings); i++ {
		holds := listings[i].Filed
		if holds && len(c.words) > 1 {
			holds, err = c.turnHoldsAll(ctx, listings[i])
		}
		if holds {
			c.refs = append(c.refs, listings[i].Ref())
		}
	}
	c.few = true
	return err
}

// spread follows a word from the text that holds it to every body that copies it.
type spread struct {
	*Candidates
	word    int
	holders map[content.BodyID]bool
	// found are the holders whose copiers have not been looked up.
	found  []content.BodyID
	owners directory.Owners
}

// turnsWith returns the turns that hold a word, or errCommon.
func (c *Candidates) turnsWith(ctx context.Context, word int) ([]otlp.TraceID, error) {
	s := spread{Candidates: c, word: word, holders: map[content.BodyID]bool{}}
	for _, v := range c.volumes {
		if err := s.visitPages(ctx, v, c.pages[v.ID][word], true); err != nil {
			return nil, err
		}
	}
	for len(s.found) > 0 {
		found := s.found
		s.found = nil
		for _, v := range c.volumes {
			var keys []uint64
			for _, id := range found {
				if id.Volume == v.ID || v.IsRaw() {
					keys = append(keys, copiersOf(id))
				}
			}
			if keys == nil {
				continue
			}
			pages, err := c.index.lookUp(ctx, v, keys)
			if err == nil {
				err = s.visitPages(ctx, v, slices.Compact(slices.Sorted(slices.Values(slices.Concat(pages...)))), false)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return c.index.Directory.Turns(ctx, &s.owners)
}

// visitPages visits the blocks whose text, or else whose start, may lie in pages of the index.
func (s *spread) visitPages(ctx context.Context, v state.Volume, pages []uint32, text bool) error {
	var blocks []content.Location
	for _, page := range pages {
		if page/packPages >= v.Packs {
			continue
		}
		first, last := page%packPages, page%packPages
		if text {
			first = 0
		}
		if last == packPages-1 {
			last = content.PackBlocks - 1
		}
		for block := first; block <= last; block++ {
			blocks = append(blocks, content.Location{Volume: v.ID, Pack: page / packPages, Block: block})
		}
	}
	slices.SortFunc(blocks, content.Location.Compare)
	for _, at := range slices.Compact(blocks) {
		if err := s.visit(ctx, at, !v.IsRetired()); err != nil && !packs.IsLost(err) {
			return err
		}
		if len(s.holders) > fewBodies || s.owners.Len() > fewTurns {
			return errCommon
		}
	}
	return nil
}

// visit finds a block's new holders, and if its records are live, their turns.
func (s *spread) visit(ctx context.Context, at content.Location, live bool) error {
	recipes, err := s.index.Shelf.Recipes(ctx, at)
	if err != nil {
		return err
	}
	before := len(s.found)
	for body := range uint32(recipes.Len()) {
		id, extents := at.Body(body), recipes.Extents(body)
		for i := 0; i < len(extents) && !s.holders[id]; i++ {
			if e := &extents[i]; e.Kind.IsOwn() || s.holders[e.Source] {
				holds, err := s.extentHolds(ctx, at, recipes, e, 0, e.Length, s.word)
				if err != nil && !packs.IsLost(err) {
					return err
				}
				if holds {
					s.holders[id], s.found = true, append(s.found, id)
				}
			}
		}
	}
	if !live || len(s.found) == before {
		return nil
	}
	records, err := s.index.Shelf.Records(ctx, at)
	for i := 0; err == nil && i < records.Len(); i++ {
		if slices.ContainsFunc(records.Bodies(i), func(body uint32) bool { return s.holders[at.Body(body)] }) {
			s.owners.Add(records, i)
		}
	}
	return err
}
