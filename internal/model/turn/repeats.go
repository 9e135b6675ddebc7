package turn

import (
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// callsBelow is what a span holds of model calls, short of any tool or agent.
type callsBelow struct {
	// only is the call that they all record, unless there are several.
	only    *node
	several bool
	told    bool // one of them has messages
}

func (c *callsBelow) add(other callsBelow) {
	c.several = c.several || other.several || c.only != nil && other.only != nil && c.only != other.only
	c.told = c.told || other.told
	if c.only == nil {
		c.only = other.only
	}
}

func (s *Span) messages() int { return one(s.HasPrompt) + one(s.HasCompletion) }

// markRepeats leaves one span to tell each model call's messages. It joins the spans that counting
// joins: a wrapper with the call that it holds, and twins with each other.
func markRepeats(top []*Span) {
	parentsFirst := slices.Clone(top)
	for i := 0; i < len(parentsFirst); i++ {
		for _, child := range parentsFirst[i].Children {
			if len(child.Children) > 0 || child.Facts.Op == dialect.OpModel {
				parentsFirst = append(parentsFirst, child)
			}
		}
	}
	held, tellers := map[*Span]callsBelow{}, map[*node]*Span{}
	for _, s := range slices.Backward(parentsFirst) {
		below := held[s]
		if s.Facts.Op == dialect.OpModel {
			below = tell(s, below, tellers)
		}
		if s.Facts.Op != dialect.OpTool && s.Facts.Op != dialect.OpAgent && below.only != nil && s.Parent != nil && !s.Facts.Step {
			above := held[s.Parent]
			above.add(below)
			held[s.Parent] = above
		}
	}
}

// tell offers a model span as the teller of its call, and returns what its parent then holds.
func tell(s *Span, below callsBelow, tellers map[*node]*Span) callsBelow {
	n := s.node
	switch {
	case below.several:
		s.Repeats = below.told || s.messages() == 0
	case n.countedElsewhere && n.facts.Parent.IsZero(): // the turn is only a client's copy of another's call
		s.Repeats, s.HasPrompt, s.HasCompletion = true, false, false
	case below.only == nil && n.wrapsOthers():
		s.Repeats = true
	default:
		if below.only == nil {
			below.only = n
			if n.fullest != nil {
				below.only = n.fullest
			}
		}
		// Of equals the first stays, which is the deepest, and so the nearest to what the model was sent.
		if teller := tellers[below.only]; teller != nil && teller.messages() >= s.messages() {
			s.Repeats = true
		} else if tellers[below.only] = s; teller != nil {
			teller.Repeats = true
		}
	}
	below.told = below.told || s.messages() > 0
	return below
}
