package repack

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/content"
)

const (
	// excerptBytes is how much of the sources is held in memory at once.
	excerptBytes = 80 << 20
	// recordBytes is what an excerpt takes for each record beside its plain bytes.
	recordBytes = 400
)

// excerpt is the records of some sessions, read in one pass over their blocks.
type excerpt struct {
	*content.Excerpt
	turns     map[*turn]*excerptedTurn
	skeletons map[*packs.Record]*content.Skeleton
}

type excerptedTurn struct {
	*turn
	records []*packs.Record
	// lost says that one of its blocks could not be read.
	lost bool
}

// sizeOf is about how much a turn takes of its volumes before compression, and of an excerpt.
func (j *job) sizeOf(t *turn) (plain, inExcerpt int) {
	for _, at := range t.locations {
		v := j.volumes.Find(at.Volume)
		plain += int(v.PlainBytes) / max(v.Locations, 1)
		inExcerpt += int(v.PlainBytes+recordBytes*v.Records) / max(v.Locations, 1)
	}
	return plain, inExcerpt
}

// readExcerpt reads the first of the turns, as many as fit.
func (j *job) readExcerpt(ctx context.Context, turns []*turn, expiredBefore int64) (*excerpt, error) {
	type need struct {
		at   content.Location
		turn *excerptedTurn
	}
	shelf := j.Directory.Shelf
	x := &excerpt{content.NewExcerpt(shelf.Library(ctx)), map[*turn]*excerptedTurn{}, map[*packs.Record]*content.Skeleton{}}
	var needs []need
	for i, size := 0, 0; i < len(turns) && size < excerptBytes; i++ {
		t := &excerptedTurn{turn: turns[i]}
		_, more := j.sizeOf(turns[i])
		x.turns[turns[i]], size = t, size+more
		for _, at := range turns[i].locations {
			needs = append(needs, need{at, t})
		}
	}
	slices.SortFunc(needs, func(a, b need) int { return a.at.Compare(b.at) })
	var pack *content.Pack
	var packErr error
	var previous content.Location
	var inBlock []*excerptedTurn
	for i, n := range needs {
		if inBlock = append(inBlock, n.turn); i+1 < len(needs) && needs[i+1].at == n.at {
			continue
		}
		if n.at.Volume != previous.Volume || n.at.Pack != previous.Pack {
			if pack, packErr = shelf.Fetch(ctx, n.at.Volume, n.at.Pack); packErr != nil && !packs.IsLost(packErr) {
				return nil, packErr
			}
		}
		if packErr != nil || x.addBlock(shelf, pack, n.at, inBlock, expiredBefore) != nil {
			for _, t := range inBlock {
				t.lost = true
			}
		}
		previous, inBlock = n.at, inBlock[:0]
	}
	return x, nil
}

func (x *excerpt) addBlock(shelf *packs.Shelf, pack *content.Pack, at content.Location, turns []*excerptedTurn, expiredBefore int64) error {
	block, err := packs.Decode(pack, at)
	if err != nil {
		return err
	}
	byID := make(map[otlp.TraceID][]*excerptedTurn, len(turns))
	for i, t := range turns {
		if byID[t.ID] = turns[i : i+1]; t.window != nil {
			byID[t.window.Stream] = append(byID[t.window.Stream], t)
		}
	}
	pages := make([]*content.Page, pack.Pages(at))
	page := func(number int) (_ *content.Page, err error) {
		if number >= len(pages) {
			return nil, content.ErrDamaged
		}
		if pages[number] == nil {
			pages[number], err = pack.Page(at, number)
		}
		return pages[number], err
	}
	for i := range block.Records.Len() {
		header := block.Records.Header(i)
		for _, t := range byID[header.Turn] {
			if t.listing().Holds(header, block.Records.Start(i)) {
				record := new(shelf.Record(at, block.Records, i, expiredBefore))
				t.records, x.skeletons[record] = append(t.records, record), new(x.Add(block.Records, i, block.Recipes, page))
			}
		}
	}
	return nil
}
