package columns

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/views/catalog"
)

// SessionStarts returns the first turn of each session, for the latest few to begin in a window, and how many began in it.
// It leaves out the turns that name no session.
func (s *Selection) SessionStarts(ctx context.Context, w catalog.Window, most int) (latest []catalog.Ref, all int, err error) {
	sessions, err := s.dimension(ctx, namedSession)
	if err != nil {
		return nil, 0, err
	}
	firsts := make([]catalog.Ref, sessions.texts())
	for i := range s.parts {
		if err := s.parts[i].noteFirsts(ctx, sessions, firsts); err != nil {
			return nil, 0, err
		}
	}
	list := shortlist[catalog.Ref]{most: most, compare: func(a, b catalog.Ref) int { return b.Compare(a) }}
	// Sessions are numbered about as they began, so few are offered in vain from the end. Number 0 is no session.
	for _, first := range slices.Backward(firsts[1:]) {
		if !first.ID.IsZero() && w.Holds(first.Start) {
			list.offer(first)
			all++
		}
	}
	return list.sorted(), all, nil
}

// noteFirsts keeps the earliest turn of each of a dimension's groups.
func (c *chosen) noteFirsts(ctx context.Context, d *dimension, firsts []catalog.Ref) error {
	refs, err := c.refs(ctx)
	if err != nil {
		return err
	}
	room := newScratch()
	defer scratches.Put(room)
	return d.split(ctx, c.block, c.rows, room, func(in slice) error {
		for i := range in.count {
			row, group := in.pick(i)
			if ref := refs.of(row); firsts[group].ID.IsZero() || ref.Compare(firsts[group]) < 0 {
				firsts[group] = ref
			}
		}
		return nil
	})
}
