package turn

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// twins finds the calls that two libraries each recorded in one trace. The tree does not always tell:
// a framework's callbacks make no span active, so the span of the provider's client lands beside theirs.
type twins struct {
	library uint32
	// calls is nil while all come from one library. The first sorted of them are in order of start.
	calls  []*node
	sorted int
	// earliest is the first call that has arrived or changed since they were matched, or nil.
	earliest *node
}

// maxInFlight bounds how many calls that have not ended a span is compared with.
const maxInFlight = 1024

func mayBeTwin(n *node) bool { return n.shown() && n.facts.Library != 0 }

func (t *Tally) noteTwin(n *node) {
	switch w := &t.twins; {
	case !mayBeTwin(n):
	case w.calls != nil:
		w.add(n)
	case w.library == 0 || w.library == n.facts.Library:
		w.library = n.facts.Library
	default:
		for _, record := range t.records {
			if mayBeTwin(record) {
				w.add(record)
			}
		}
	}
}

func (w *twins) add(n *node) {
	w.calls = append(w.calls, n)
	w.touch(n)
}

func (w *twins) touch(n *node) {
	if w.calls != nil && mayBeTwin(n) {
		w.earliest = earlier(w.earliest, n)
	}
}

// unsettled returns the calls from the last idle moment before the earliest change, by start.
func (w *twins) unsettled() []*node {
	if w.earliest == nil {
		return nil
	}
	from, _ := slices.BinarySearchFunc(w.calls[:w.sorted], w.earliest, compareStart)
	slices.SortFunc(w.calls[from:], compareStart)
	for from > 0 && w.calls[from-1].busyUntil > w.calls[from].facts.Start {
		from--
	}
	var busyUntil int64
	for _, n := range w.calls[from:] {
		busyUntil = max(busyUntil, n.facts.End)
		n.busyUntil = busyUntil
	}
	w.sorted, w.earliest = len(w.calls), nil
	return w.calls[from:]
}

// recordings are the spans of one call.
type recordings struct {
	first Sighting
	spans []*node
}

// settleTwins leaves one span of each call in the sums. Calls that overlap are matched afresh, so that
// the order of arrival does not matter.
func (t *Tally) settleTwins() {
	calls := t.twins.unsettled()
	var inFlight []*recordings
	for _, n := range calls {
		n.fullest = nil
		inFlight = slices.DeleteFunc(inFlight, func(call *recordings) bool { return call.first.End <= n.facts.Start })
		seen := sightingOf(n)
		if call := bestMatch(inFlight, n, &seen); call != nil {
			call.add(n)
		} else {
			inFlight = append(inFlight[max(len(inFlight)-maxInFlight+1, 0):], &recordings{seen, []*node{n}})
		}
	}
	for _, n := range calls {
		t.recount(n)
	}
}

func bestMatch(inFlight []*recordings, n *node, seen *Sighting) (best *recordings) {
	sameLibrary := func(other *node) bool { return other.facts.Library == n.facts.Library }
	for _, call := range inFlight {
		if slices.ContainsFunc(call.spans, sameLibrary) {
			continue
		}
		switch seen.likeness(&call.first) {
		case sameReply:
			return call
		case sameMoment:
			// A wrapper that has yielded to the calls below it cannot be another one too.
			closer := best == nil || distance(seen.End, call.first.End) < distance(seen.End, best.first.End)
			if closer && n.countsInTree() && slices.ContainsFunc(call.spans, (*node).countsInTree) {
				best = call
			}
		default:
		}
	}
	return best
}

func (call *recordings) add(n *node) {
	call.spans = append(call.spans, n)
	if !slices.ContainsFunc(call.spans, (*node).countsInTree) {
		return
	}
	fullest := slices.MaxFunc(call.spans, compareDetail)
	for _, span := range call.spans {
		span.fullest = fullest
	}
}

func (n *node) countsInTree() bool { return n.shareInTree() != share{} }

// detail grows with how much a usage tells.
func detail(t Tokens, extras dialect.Extras) int64 {
	if t == (Tokens{}) {
		return 0
	}
	return 1 + t.CacheRead + t.CacheWrite + t.Reasoning + int64(one(extras != dialect.Extras{}))
}

// compareDetail ranks the spans of one call by how much they tell. Of equals, the later is nearer to the provider.
func compareDetail(a, b *node) int {
	x, y := a.facts, b.facts
	return cmp.Or(cmp.Compare(detail(x.Tokens, x.Extras), detail(y.Tokens, y.Extras)), one(a.countsInTree())-one(b.countsInTree()),
		one(x.HasCost)-one(y.HasCost), one(x.FirstToken != 0)-one(y.FirstToken != 0), compareStart(a, b))
}
