package fold

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/archive/packs"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

var errOvertaken = errors.New("another process folded these packs")

// round is the records of some packs that have not been folded, by turn.
type round struct {
	fold          *Fold
	repairing     bool
	expiredBefore int64
	advances      []advance
	records       int
	turns         []filing.Arrivals
	numbers       map[otlp.TraceID]int
	// newest is when its latest record arrived.
	newest int64
	// offers are its packs that this process committed. If there are no others, it may hold turns back.
	offers    []*pack
	hasOthers bool
	held      []filing.Arrivals
}

// advance is how far a round takes a volume: past that many more packs.
type advance struct {
	volume state.Volume
	packs  []state.Counts
	sealed bool
}

func (r *round) read(ctx context.Context, v state.Volume, ends map[content.VolumeID]uint32) error {
	const manyRecords = 8000
	a, widened := advance{volume: v}, false
	for ended := false; !ended && r.records < heldRecords+aheadRecords; {
		if !widened && r.hasOthers && r.records >= manyRecords && v.IsRaw() { // as after a kill
			widened = true
			defer r.fold.Shelf.Cache.Widen()()
		}
		number := v.Packs + uint32(len(a.packs))
		last := number >= v.Written
		counts, err := r.addPack(ctx, packID{v.ID, number}, last)
		switch {
		case err == nil:
			a.packs = append(a.packs, counts)
		case last && errors.Is(err, packs.ErrSealed):
			ended, a.sealed, ends[v.ID] = true, true, number+1
		case last && errors.Is(err, packs.ErrMissing):
			ended, ends[v.ID] = true, number
		case packs.IsLost(err):
			r.fold.Filer.Logger.Error("Damaged records were left out: run lenscol verify", zap.Stringer("pack", content.Location{Volume: v.ID, Pack: number}))
			a.packs = append(a.packs, counts)
		default:
			return err
		}
	}
	if len(a.packs) > 0 || a.sealed {
		r.advances = append(r.advances, a)
	}
	return nil
}

// addPack adds a pack, or what is left of it. One that may be the last counts as missing while this process is
// still committing it: it is not acknowledged, and will be offered.
func (r *round) addPack(ctx context.Context, id packID, mayBeLast bool) (_ state.Counts, err error) {
	var stored *content.Pack
	if r.fold.offerOf(id) == nil {
		if stored, err = r.fold.Shelf.Fetch(ctx, id.volume, id.number); err != nil {
			return state.Counts{}, err
		}
		if mayBeLast && r.fold.Committing(id.volume, id.number) {
			return state.Counts{}, packs.ErrMissing
		}
	}
	p := r.fold.offerOf(id)
	if p != nil {
		r.offers = append(r.offers, p)
	} else {
		p, err = r.readPack(ctx, stored)
		r.hasOthers = true
	}
	for i := range p.records {
		r.add(&p.records[i])
	}
	return p.counts, err
}

// readPack returns a pack with the error of a block that it had to leave out.
func (r *round) readPack(ctx context.Context, stored *content.Pack) (_ *pack, damage error) {
	p := &pack{counts: state.Counts{Bytes: int64(stored.Bytes)}}
	for _, at := range stored.Locations() {
		if block, err := packs.Decode(stored, at); err == nil {
			p.add(r.fold.Shelf, block)
		} else {
			damage = err
		}
	}
	for i := range p.records {
		p.records[i].Expired = p.records[i].Arrived < r.expiredBefore
		filing.LoadFacts(ctx, &p.records[i])
	}
	return p, cmp.Or(ctx.Err(), damage)
}

func (r *round) add(record *packs.Record) {
	if r.numbers == nil {
		const usualRecords = 4
		fresh, held := r.fold.unfolded()
		r.numbers = make(map[otlp.TraceID]int, (fresh+held)/usualRecords)
	}
	// A stream may have thousands of turns, which must not all fall in one write.
	const streamEvents = 64
	number, known := r.numbers[record.Turn]
	if !known || len(r.turns[number]) >= streamEvents && dialect.IsStream(record.Turn) {
		number, r.turns = len(r.turns), append(r.turns, make(filing.Arrivals, 0, 4))
		r.numbers[record.Turn] = number
	}
	r.turns[number], r.records, r.newest = append(r.turns[number], record), r.records+1, max(r.newest, record.Arrived)
}

// commit may stop part of the way. Folding the same packs again then changes only what it had not reached.
func (r *round) commit(ctx context.Context) error {
	filer := r.fold.Filer
	defer filer.Written.Raise()
	r.groupBySession()
	return state.InPortions(ctx, filer.Keeper.Update, r.turns, filing.Portion, func(s *state.State, batch *store.Batch, turns []filing.Arrivals, last bool) error {
		if s.Repair.Wanted || r.repairing != (s.Repair.Volumes > 0) {
			return cmp.Or(s.Repairing(), state.ErrLeaseHeld)
		}
		for _, a := range r.advances {
			if v := s.OpenVolume(a.volume.ID); v == nil || v.Packs != a.volume.Packs {
				return errOvertaken
			}
		}
		if err := filer.Admit(ctx, s, batch, turns); err != nil || !last {
			return err
		}
		for _, a := range r.advances {
			v := s.OpenVolume(a.volume.ID)
			for _, counts := range a.packs {
				v.Add(counts)
			}
			if v.Packs += uint32(len(a.packs)); a.sealed {
				filer.Keeper.PutSealed(s, batch, *v)
				s.Open = slices.DeleteFunc(s.Open, func(open state.Volume) bool { return open.ID == a.volume.ID })
			}
		}
		return nil
	})
}

// groupBySession puts a session's turns side by side, so that few of the round's writes change it.
func (r *round) groupBySession() {
	type named struct {
		session string
		turn    filing.Arrivals
		number  int
	}
	all := make([]named, len(r.turns))
	for i, arrivals := range r.turns {
		if all[i] = (named{turn: arrivals, number: i}); arrivals[0].Facts != nil {
			all[i].session = arrivals[0].Facts.Session
		}
	}
	slices.SortFunc(all, func(a, b named) int { return cmp.Or(cmp.Compare(a.session, b.session), a.number-b.number) })
	for i := range all {
		r.turns[i] = all[i].turn
	}
}
