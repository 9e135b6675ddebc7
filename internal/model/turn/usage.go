package turn

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// marks say what lies below a span. They are only ever added, so each rises through a span once.
type marks uint8

const (
	anyTokens marks = 1 << iota
	anyCost
	anyCall
	// The rest stop at a tool or an agent: what lies beyond is another call, not the same one seen twice.
	nearModel
	nearEmbedding
	nearModelTokens
	nearEmbeddingTokens

	near = nearModel | nearEmbedding | nearModelTokens | nearEmbeddingTokens
)

// share says which of a record's facts are in the sums.
type share struct{ call, usage bool }

func tokensMark(op dialect.Operation) marks {
	if op == dialect.OpEmbedding {
		return nearEmbeddingTokens
	}
	return nearModelTokens
}

func callMark(op dialect.Operation) marks {
	if op == dialect.OpEmbedding {
		return nearEmbedding
	}
	return nearModel
}

// repeatsSpan reports that a log record tells no more of a model call's usage than its span does.
func (n *node) repeatsSpan() bool {
	if n.facts.Signal != otlp.Logs || n.facts.Step {
		return false
	}
	span := n.parent.facts
	return n.facts.Tokens == Tokens{} || span.Op.IsCall() && detail(span.Tokens, span.Extras) >= detail(n.facts.Tokens, n.facts.Extras)
}

// marksUp returns the marks that a record passes to its parent.
func (n *node) marksUp() marks {
	f, m := n.facts, n.below
	if n.repeatsSpan() {
		return 0
	}
	if f.Tokens != (Tokens{}) {
		m |= anyTokens | tokensMark(f.Op)
	}
	if f.HasCost {
		m |= anyCost
	}
	if f.Op.IsCall() {
		m |= anyCall | callMark(f.Op)
	}
	if f.Op == dialect.OpTool || f.Op == dialect.OpAgent {
		m &^= near
	}
	return m
}

func (t *Tally) raise(n *node) {
	for parent := n.parent; parent != nil; n, parent = parent, parent.parent {
		m := n.marksUp()
		if parent.below|m == parent.below {
			return
		}
		if parent.below |= m; !parent.shown() {
			return
		}
		t.twins.touch(parent)
		t.recount(parent)
	}
}

func (n *node) share() share {
	if n.countedElsewhere {
		return share{}
	}
	return n.shareInTurn()
}

func (n *node) shareInTurn() share {
	switch f := n.facts; n.fullest {
	case nil:
		return n.shareInTree()
	case n:
		return share{call: true, usage: f.Tokens != Tokens{} || f.HasCost}
	}
	return share{}
}

// wrapsOthers reports a span that is typed as a call, but has only the calls below it to show for that.
func (n *node) wrapsOthers() bool {
	return n.facts.Model == "" && n.facts.Tokens == Tokens{} && n.below&anyCall != 0
}

func (n *node) shareInTree() (s share) {
	f := n.facts
	switch {
	case n.repeatsSpan():
		return s
	case f.Tokens == Tokens{}:
		s.usage = f.HasCost && n.below&(anyTokens|anyCost) == 0
	case f.Op.IsCall() && !f.Guessed:
		s.usage = n.below&tokensMark(f.Op) == 0
	default:
		s.usage = n.below&anyTokens == 0
	}
	switch {
	case !f.Op.IsCall():
		s.call = s.usage && n.below&anyCall == 0
	case f.Guessed:
		s.call = n.below&(anyCall|anyTokens) == 0
	default:
		s.call = n.below&(nearModel|callMark(f.Op)|tokensMark(f.Op)) == 0 && !n.wrapsOthers()
	}
	return s
}

// recount brings a record's share of the sums up to date.
func (t *Tally) recount(n *node) {
	if n.counts = n.share(); n.counts != (share{}) {
		t.noteCall(n)
	}
}

// change returns what a count gains when a condition that it counts changes.
func change(was, is bool) int { return one(is) - one(was) }

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// entry returns a map's value for a key, making both if it must.
func entry[K comparable, V any](m *map[K]*V, key K) *V {
	value := (*m)[key]
	if value == nil {
		if *m == nil {
			*m = map[K]*V{}
		}
		value = new(V)
		(*m)[key] = value
	}
	return value
}

// Other names the sum of a turn's models, tools or sources past limits.NamesPerTurn.
const Other = "(other)"

// sortAndCap sorts uses, and folds those past the limit into other.
func sortAndCap[U any](uses []U, compare func(a, b U) int, other U, add func(sum *U, use U)) []U {
	slices.SortFunc(uses, compare)
	if len(uses) <= limits.NamesPerTurn {
		return uses
	}
	kept := make([]U, 0, limits.NamesPerTurn)
	for _, use := range uses {
		if len(kept) < limits.NamesPerTurn-1 && compare(use, other) != 0 {
			kept = append(kept, use)
		} else {
			add(&other, use)
		}
	}
	at, _ := slices.BinarySearchFunc(kept, other, compare)
	return slices.Insert(kept, at, other)
}

// noteTool counts a tool's call once, though a framework and a client may each wrap it in a span.
func (t *Tally) noteTool(n *node) {
	f, inner := n.facts, n.innerTools
	if n.innerTools = nil; f.Op != dialect.OpTool {
		return
	}
	if !slices.Contains(inner, f.Name) {
		t.countTool(n, true)
	}
	switch outer := n.parent; {
	case outer == nil:
	case !outer.shown():
		if last := len(outer.innerTools) - 1; last < 0 || outer.innerTools[last] != f.Name {
			outer.innerTools = append(outer.innerTools, f.Name)
		}
	case outer.countsTool && outer.facts.Name == f.Name:
		t.countTool(outer, false)
	}
}

func (t *Tally) countTool(n *node, counts bool) {
	f, sign := n.facts, change(n.countsTool, counts)
	n.countsTool = counts
	t.noteCall(n)
	use := entry(&t.tools, f.Name)
	use.Name = f.Name
	use.Calls += sign
	use.Errors += sign * one(f.Failed)
	use.Nanos += int64(sign) * min(max(f.End-f.Start, 0), int64(limits.ToolTime))
	t.trouble.countCall(f, sign)
}

func (t *Tally) toolUses() (uses []ToolUse) {
	for _, use := range t.tools {
		uses = append(uses, *use)
	}
	byName := func(a, b ToolUse) int { return cmp.Compare(a.Name, b.Name) }
	return sortAndCap(uses, byName, ToolUse{Name: Other}, func(sum *ToolUse, use ToolUse) {
		sum.Calls, sum.Errors, sum.Nanos = sum.Calls+use.Calls, sum.Errors+use.Errors, sum.Nanos+use.Nanos
	})
}
