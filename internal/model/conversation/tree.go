package conversation

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// IsCall reports the one span that tells a model call, however many record it.
func IsCall(s *turn.Span) bool { return s.Facts.Op == dialect.OpModel && !s.Repeats }

// inOrder sorts spans as they were taken. A clock of milliseconds can give a quick tool and the model call after
// it the same start, so of those the first to end is first, unless it is a step of the other.
func inOrder(spans []*turn.Span) []*turn.Span {
	end := func(s *turn.Span) int64 {
		if len(s.Children) > 0 && !IsCall(s) {
			return 0
		}
		return s.End
	}
	return slices.SortedStableFunc(slices.Values(spans), func(a, b *turn.Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(end(a), end(b)))
	})
}

// tree says whom each span works for.
type tree struct {
	root   *turn.Span
	above  map[*turn.Span]ancestors
	checks map[*turn.Span]*turn.Span
}

// ancestors are the nearest spans of their kinds above a span. Each may be nil.
type ancestors struct{ tool, agent *turn.Span }

func newTree(t *turn.Turn) *tree {
	tr := &tree{root: t.Root, above: make(map[*turn.Span]ancestors, len(t.Spans)), checks: map[*turn.Span]*turn.Span{}}
	for queue := slices.Clone(t.Top); len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		inner := tr.above[s]
		if s.Facts.Op == dialect.OpAgent {
			inner.agent = s
		} else if s.Facts.Op >= dialect.OpTool && s != t.Root {
			inner.tool = s
		}
		for _, child := range s.Children {
			tr.above[child] = inner
		}
		queue = append(queue, s.Children...)
	}
	return tr
}

func (tr *tree) servesTool(s *turn.Span) bool { return tr.above[s].tool != nil }

// scopeOf returns the tool, search or check that a span is a step of, or nil.
func (tr *tree) scopeOf(s *turn.Span) (*turn.Span, error) {
	tool := tr.above[s].tool
	var path []*turn.Span
	var check *turn.Span
	for step := s.Parent; step != nil && step != tool && step != tr.root; step = step.Parent {
		var known bool
		if check, known = tr.checks[step]; known {
			break
		}
		path = append(path, step)
		if is, err := isCheck(step); err != nil {
			return nil, err
		} else if is {
			check = step
			break
		}
	}
	for _, step := range path {
		tr.checks[step] = check
	}
	return cmp.Or(check, tool), nil
}

var checkName = regexp.MustCompile(`(?i)guardrail|moderation|(^|[^a-z])(guard|judge)($|[^a-z])`)

func isCheck(s *turn.Span) (bool, error) {
	if named := checkName.MatchString(s.Name); named || s.Facts.Op != dialect.OpOther {
		return named, nil
	}
	content, err := s.Open()
	return err == nil && content.IsCheck(), err
}

// asideOf names the aside of a scope after the agent that works in it, if s is a step of one.
func (tr *tree) asideOf(scope, s *turn.Span) *Aside {
	if scope.Facts.Op < dialect.OpTool {
		return &Aside{Check, scope.Name, scope.ID}
	}
	if agent := tr.above[s].agent; agent != tr.above[scope].agent {
		return &Aside{SubAgent, agentName(agent), scope.ID}
	}
	return &Aside{SubAgent, scope.Facts.Name, scope.ID}
}

func agentName(agent *turn.Span) string { return cmp.Or(agent.Facts.Agent, agent.Name) }
