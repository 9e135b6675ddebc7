package wordindex

import (
	"context"
	"math"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/content"
)

// question asks whether some of a body holds a word.
type question struct {
	body     content.BodyID
	from, to uint32
	word     int
}

// scanned names the part of a block's page that lies in one page of the index.
type scanned struct {
	at        content.Location
	page      uint32
	indexPage uint32
}

// remembered bounds the memory of a search that passes over many turns.
const remembered = 200_000

func (c *Candidates) bodyHolds(ctx context.Context, id content.BodyID, word int) (bool, error) {
	return c.holds(ctx, question{id, 0, math.MaxUint32, word})
}

// cannotHold reports that a block copies only from its own volume, which lacks the word up to there.
func (c *Candidates) cannotHold(at content.Location, word int) bool {
	v := c.volumes.Find(at.Volume)
	if v == nil || v.IsRaw() {
		return false
	}
	listed := c.pages[v.ID][word]
	return len(listed) == 0 || listed[0]/packPages > at.Pack
}

// holds follows a body's recipe to the text that the index lists.
func (c *Candidates) holds(ctx context.Context, q question) (holds bool, err error) {
	at := q.body.Location()
	if v := c.volumes.Find(at.Volume); v == nil || at.Pack >= v.Packs {
		return true, nil // newer than the search
	}
	if c.cannotHold(at, q.word) {
		return false, nil
	}
	if holds, known := c.answers[q]; known {
		return holds, nil
	}
	recipes, err := c.index.Shelf.Recipes(ctx, at)
	if err != nil {
		return false, err
	}
	// The end of a prompt is its new text, and needs no other block.
	extents, end := recipes.Extents(q.body.Body), uint32(0)
	for i := range extents {
		end += extents[i].Length
	}
	for i := len(extents) - 1; i >= 0 && !holds && err == nil; i-- {
		e := &extents[i]
		if start := end - e.Length; start < q.to && end > q.from {
			holds, err = c.extentHolds(ctx, at, recipes, e, max(q.from, start)-start, min(q.to, end)-start, q.word)
		}
		if end -= e.Length; packs.IsLost(err) {
			err = nil
		}
	}
	if len(c.answers) >= remembered {
		clear(c.answers)
	}
	c.answers[q] = holds
	return holds, err
}

func (c *Candidates) extentHolds(ctx context.Context, at content.Location, recipes *content.Recipes, e *content.Extent, from, to uint32, word int) (bool, error) {
	switch e.Kind {
	case content.OwnText:
		return c.textHolds(ctx, at, recipes, uint32(e.Page), int(e.Offset+from), int(e.Offset+to), word)
	case content.Copied:
		return c.holds(ctx, question{e.Source, e.Offset + from, e.Offset + to, word})
	case content.Escaped, content.EscapedASCII:
		return c.holds(ctx, question{e.Source, e.Offset, e.Offset + e.SourceLength, word})
	default:
		return false, nil
	}
}

// textHolds reports whether a word starts between two offsets of a block's page.
func (c *Candidates) textHolds(ctx context.Context, at content.Location, recipes *content.Recipes, page uint32, from, to, word int) (bool, error) {
	listed, start := c.pages[at.Volume][word], recipes.PageStarts[page]
	next, _ := slices.BinarySearch(listed, pageOf(at, start+from))
	for ; next < len(listed) && listed[next] <= pageOf(at, start+to-1); next++ {
		offsets, err := c.scan(ctx, scanned{at, page, listed[next]}, start)
		if err != nil {
			return false, err
		}
		if first, _ := slices.BinarySearch(offsets[word], from); first < len(offsets[word]) && offsets[word][first] < to {
			return true, nil
		}
	}
	return false, nil
}

// scan returns where in its page each word starts. The page starts that far into its block's text.
func (c *Candidates) scan(ctx context.Context, part scanned, start int) ([][]int, error) {
	if offsets := c.offsets[part]; offsets != nil {
		return offsets, nil
	}
	page, err := c.index.Shelf.Page(ctx, part.at, int(part.page))
	if err != nil {
		return nil, err
	}
	number := int(part.indexPage % packPages)
	from, to := max(0, number-int(part.at.Block))*pageBytes-start, len(page.Bytes)
	if number < packPages-1 {
		to = from + pageBytes
	}
	offsets := make([][]int, len(c.words))
	page.Words(max(from, 0), to, func(found words.Word) {
		if word := slices.Index(c.words, found.Hash); word >= 0 {
			offsets[word] = append(offsets[word], found.Start)
		}
	})
	if len(c.offsets) >= remembered {
		clear(c.offsets)
	}
	c.offsets[part] = offsets
	return offsets, nil
}
