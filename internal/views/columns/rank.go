package columns

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Order sorts turns by a measure, or with none by their start. The greatest come first unless it is Rising. Either
// way, those whose measure is not known come last.
type Order struct {
	Measure Measure
	Rising  bool
}

// Ranked is where a turn stands in an order.
type Ranked struct {
	Rank float64
	catalog.Ref
	// Unsure says that only its spans can tell whether it matches.
	Unsure bool
}

// Compare is negative if a comes before b.
func (o Order) Compare(a, b Ranked) int {
	if o.Measure == "" && o.Rising {
		return a.Compare(b.Ref)
	}
	return cmp.Or(cmp.Compare(b.Rank, a.Rank), b.Compare(a.Ref))
}

// shortlist keeps the first few of many items.
type shortlist[T any] struct {
	most    int
	compare func(a, b T) int
	items   []T
	// last is the worst item that is sure of a place, once the list has been full.
	last *T
}

func (l *shortlist[T]) offer(item T) {
	if l.last == nil || l.compare(item, *l.last) < 0 {
		if l.items = append(l.items, item); len(l.items)/2 >= l.most {
			l.sorted()
		}
	}
}

func (l *shortlist[T]) sorted() []T {
	if slices.SortFunc(l.items, l.compare); len(l.items) >= l.most {
		l.items = l.items[:l.most]
		l.last = new(l.items[l.most-1])
	}
	return l.items
}

// First returns up to count turns that may match, in order, from the one after a turn if that is given.
func (s *Snapshot) First(ctx context.Context, where Where, order Order, after *Ranked, count int) ([]Ranked, error) {
	if order.Measure == "" {
		return s.firstByTime(ctx, where, order, after, count)
	}
	blocks := s.overlapping(where.Window)
	lists := make([]shortlist[Ranked], workers(len(blocks)))
	for i := range lists {
		lists[i] = shortlist[Ranked]{most: count, compare: order.Compare}
	}
	// Of equals the newest is first, so fewer are offered in vain when the newest are read first.
	slices.Reverse(blocks)
	err := inParallel(ctx, len(blocks), func(worker, i int) error {
		return s.offerByMeasure(ctx, blocks[i], &where, order, after, &lists[worker])
	})
	for _, list := range lists[1:] {
		lists[0].items = append(lists[0].items, list.items...)
	}
	return lists[0].sorted(), err
}

func (s *Snapshot) offerByMeasure(ctx context.Context, b *block, where *Where, order Order, after *Ranked, list *shortlist[Ranked]) error {
	c, err := s.choose(ctx, b, where)
	if err != nil || len(c.rows) == 0 {
		return err
	}
	measure, err := s.measure(ctx, b, order.Measure)
	if err != nil {
		return err
	}
	var refs refs
	for _, row := range slices.Backward(c.rows) {
		rank := measure(row)
		if math.IsNaN(rank) {
			rank = -math.MaxFloat64
		} else if order.Rising {
			rank = -rank
		}
		if list.last != nil && (rank < list.last.Rank || rank == list.last.Rank && b.last < list.last.Start) || after != nil && rank > after.Rank {
			continue
		}
		if refs.ids == nil {
			if refs, err = b.refs(ctx); err != nil {
				return err
			}
		}
		if turn := (Ranked{rank, refs.of(row), has(c.unsure, row)}); after == nil || order.Compare(turn, *after) > 0 {
			list.offer(turn)
		}
	}
	return nil
}

// firstByTime reads blocks from one end, until none is left that could hold an earlier match.
func (s *Snapshot) firstByTime(ctx context.Context, where Where, order Order, after *Ranked, count int) ([]Ranked, error) {
	switch w := &where.Window; {
	case after == nil:
	case order.Rising:
		w.From = max(w.From, after.Start)
	case after.Start < w.To:
		w.To = after.Start + 1
	}
	lead := func(b *block) int64 { return [...]int64{-b.last, b.first}[one(order.Rising)] }
	blocks := s.overlapping(where.Window)
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(lead(a), lead(b)) })
	list := shortlist[Ranked]{most: count, compare: order.Compare}
	for _, b := range blocks {
		if list.last != nil && lead(b) > lead(&block{first: list.last.Start, last: list.last.Start}) {
			break
		}
		c, err := s.choose(ctx, b, &where)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		} else if len(c.rows) == 0 {
			continue
		}
		refs, err := b.refs(ctx)
		if err != nil {
			return nil, err
		}
		for i, offered := 0, 0; i < len(c.rows) && offered < count; i++ {
			row := c.rows[[...]int{len(c.rows) - 1 - i, i}[one(order.Rising)]]
			if turn := (Ranked{0, refs.of(row), has(c.unsure, row)}); after == nil || order.Compare(turn, Ranked{Ref: after.Ref}) > 0 {
				list.offer(turn)
				offered++
			}
		}
		list.sorted()
	}
	return list.items, nil
}
