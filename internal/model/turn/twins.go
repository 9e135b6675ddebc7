package turn

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// twins finds the calls that two libraries each recorded. The tree does not always tell: a framework's
// callbacks make no span active, so the span of the provider's client lands beside theirs.
type twins struct {
	library uint32
	// byOutput groups the calls by their output tokens. It is nil while all come from one library.
	byOutput map[int64][]*node
	changed  map[int64]bool
}

// twinRole overrules what a span's place in the tree says of its share.
type twinRole uint8

const (
	noTwin twinRole = iota
	lesserTwin
	fullestTwin
)

// twinReach bounds how many calls in flight a span is compared with.
const twinReach = 64

func mayBeTwin(n *node) bool {
	return n.shown() && n.facts.Library != 0 && n.facts.Tokens != Tokens{}
}

func (t *Tally) noteTwin(n *node) {
	switch w := &t.twins; {
	case !mayBeTwin(n):
	case w.byOutput != nil:
		w.add(n)
	case w.library == 0 || w.library == n.facts.Library:
		w.library = n.facts.Library
	default:
		w.byOutput, w.changed = map[int64][]*node{}, map[int64]bool{}
		for _, record := range t.records {
			if mayBeTwin(record) {
				w.add(record)
			}
		}
	}
}

func (w *twins) add(n *node) {
	output := n.facts.Tokens.Output
	w.byOutput[output] = append(w.byOutput[output], n)
	w.touch(n)
}

func (w *twins) touch(n *node) {
	if w.changed != nil && mayBeTwin(n) {
		w.changed[n.facts.Tokens.Output] = true
	}
}

// settleTwins leaves one span of each call in the sums. A group is matched afresh, so that the order of
// arrival does not matter.
func (t *Tally) settleTwins() {
	for output := range t.twins.changed {
		group := t.twins.byOutput[output]
		slices.SortFunc(group, compareStart)
		var calls [][]*node // each is one call's spans
		for _, n := range group {
			n.twin = noTwin
			recent := calls[max(len(calls)-twinReach, 0):]
			if i := slices.IndexFunc(recent, n.sameCallAs); i >= 0 {
				recent[i] = append(recent[i], n)
			} else {
				calls = append(calls, []*node{n})
			}
		}
		for _, spans := range calls {
			if len(spans) == 1 || !slices.ContainsFunc(spans, (*node).countsInTree) {
				continue
			}
			for _, n := range spans {
				n.twin = lesserTwin
			}
			slices.MaxFunc(spans, compareDetail).twin = fullestTwin
		}
		for _, n := range group {
			t.recount(n)
		}
	}
	clear(t.twins.changed)
}

// sameCallAs takes spans that started no later than n, and have as many output tokens.
func (n *node) sameCallAs(spans []*node) bool {
	a, b := n.facts, spans[0].facts
	// Some libraries give only the input that was not cached.
	sameInput := a.Tokens.Input == b.Tokens.Input || uncached(a.Tokens) == uncached(b.Tokens)
	return sameInput && a.Op == b.Op && a.Start < b.End &&
		!slices.ContainsFunc(spans, func(other *node) bool { return other.facts.Library == a.Library })
}

func (n *node) countsInTree() bool { return n.shareInTree().usage }

func uncached(t Tokens) int64 { return t.Input - t.CacheRead - t.CacheWrite }

// compareDetail ranks the spans of one call by how much they tell. Of equals, the later is nearer to the provider.
func compareDetail(a, b *node) int {
	parts := func(f *dialect.Facts) int64 { return f.Tokens.CacheRead + f.Tokens.CacheWrite + f.Tokens.Reasoning }
	return cmp.Or(cmp.Compare(parts(a.facts), parts(b.facts)), one(a.countsInTree())-one(b.countsInTree()),
		one(a.facts.HasCost)-one(b.facts.HasCost), compareStart(a, b))
}
