package columns

import (
	"context"

	"github.com/lenscol/lenscol/internal/views/catalog"
)

// SessionStarts returns the first turn of each session, for the latest few to begin in a window, and how many began in it.
// It leaves out the turns that name no session.
func (s *Selection) SessionStarts(ctx context.Context, w catalog.Window, most int) (latest []catalog.Ref, all int, err error) {
	firsts := map[string]catalog.Ref{}
	for i := range s.parts {
		if err := s.parts[i].noteSessionStarts(ctx, firsts); err != nil {
			return nil, 0, err
		}
	}
	list := shortlist[catalog.Ref]{most: most, compare: func(a, b catalog.Ref) int { return b.Compare(a) }}
	for _, first := range firsts {
		if w.Holds(first.Start) {
			list.offer(first)
			all++
		}
	}
	return list.sorted(), all, nil
}

func (c *chosen) noteSessionStarts(ctx context.Context, firsts map[string]catalog.Ref) error {
	sessions, err := c.column(ctx, namedSession)
	if err != nil {
		return err
	}
	refs, err := c.refs(ctx)
	if err != nil {
		return err
	}
	seen := make([]bool, sessions.texts())
	for _, row := range c.rows {
		cell, end := sessions.cellsOf(row)
		if cell == end || seen[sessions.code(cell)] {
			continue
		}
		seen[sessions.code(cell)] = true
		session, ref := sessions.textOf(cell), refs.of(row)
		if first, known := firsts[session]; !known || ref.Compare(first) < 0 {
			firsts[session] = ref
		}
	}
	return nil
}
