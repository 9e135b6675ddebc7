package turn

import (
	"cmp"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
)

// Timing is how a model call or a tool call went.
type Timing struct {
	// Start is Unix nanoseconds. Nanos is -1 if the call has not ended, and FirstToken 0 if it is not known.
	Start, Nanos, FirstToken int64
	Failed                   bool
}

// ToolCall is one call to a tool.
type ToolCall struct {
	Name string
	Timing
}

func timingOf(f *dialect.Facts) Timing {
	t := Timing{Start: f.Start, Nanos: -1, FirstToken: min(f.FirstToken, int64(limits.ToolTime)), Failed: f.Failed}
	if f.End != 0 {
		t.Nanos = min(f.End-f.Start, int64(limits.ToolTime))
	}
	return t
}

// spanOf returns the span that a record is, or is about.
func (n *node) spanOf() *node {
	if n.facts.Signal == otlp.Logs && !n.facts.Step && n.parent.shown() {
		return n.parent
	}
	return n
}

// charge returns what a record adds to the turn's bill, if anything. A call whose usage came in a log record is
// charged there.
func (n *node) charge() (c price.Charge, charged bool) {
	span := n.spanOf()
	if !n.counts.usage && (!n.counts.call || slices.ContainsFunc(n.logs, (*node).hasUsage)) {
		return c, false
	}
	f, named := n.usage(), n.usage()
	if f.Model == "" {
		named = span.facts
	}
	c.Offer = price.Offer{Model: cmp.Or(named.Model, f.Name, dialect.Unknown), Provider: named.Provider, Terms: cmp.Or(f.Terms, n.facts.Terms, span.facts.Terms)}
	c.Minute = price.MinuteOf(span.facts.Start)
	c.NoCall = !n.counts.call && (span == n || !span.counts.call || span.counts.usage || span.firstLogWithUsage() != n)
	switch {
	case !n.counts.usage && n.usageIsAbove():
		c.Basis = price.Covered
	case !n.counts.usage:
		c.Basis = price.Unmetered
	case f.HasCost:
		c.Basis, c.ReportedNanoUSD, c.Tokens = price.Reported, f.NanoUSD, f.Tokens
	default:
		c.Tokens, c.Extras = f.Tokens, f.Extras
	}
	return c, true
}

func (n *node) hasUsage() bool { return n.counts.usage }

func (n *node) firstLogWithUsage() (first *node) {
	for _, log := range n.logs {
		if log.counts.usage {
			first = earlier(first, log)
		}
	}
	return first
}

// usageIsAbove reports that a span near above gives tokens for the calls below it.
func (n *node) usageIsAbove() bool {
	const reach = 16
	for above, steps := n.parent, 0; above.shown() && steps < reach; above, steps = above.parent, steps+1 {
		if above.counts.usage && above.facts.Tokens != (Tokens{}) && (!above.facts.Op.IsCall() || !above.counts.call) {
			return true
		}
	}
	return false
}

func (t *Tally) noteCall(n *node) {
	if !n.inCalls {
		t.calls, n.inCalls = append(t.calls, n), true
	}
}

// listCalls fills in a summary's charges and calls, in the order that they began.
func (t *Tally) listCalls(s *Summary) {
	t.calls = slices.DeleteFunc(t.calls, func(n *node) bool {
		n.inCalls = n.counts != (share{}) || n.countsTool
		return !n.inCalls
	})
	counted := t.calls
	slices.SortFunc(counted, func(a, b *node) int {
		return cmp.Or(compareStart(a.spanOf(), b.spanOf()), cmp.Compare(a.facts.Signal, b.facts.Signal), compareStart(a, b))
	})
	for _, n := range counted {
		if c, charged := n.charge(); charged {
			if s.Charges == nil {
				s.Charges, s.Timings = make([]price.Charge, 0, len(counted)), make([]Timing, 0, len(counted))
			}
			s.Charges, s.Timings = append(s.Charges, c), append(s.Timings, timingOf(n.spanOf().usage()))
		}
		if n.countsTool {
			s.ToolCalls = append(s.ToolCalls, ToolCall{n.facts.Name, timingOf(n.facts)})
		}
	}
	s.SumCharges()
}

// SumCharges sets Models and Tokens from Charges.
func (s *Summary) SumCharges() {
	s.Models, s.Tokens = nil, Tokens{}
	byName := func(a, b ModelUse) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Provider, b.Provider))
	}
	add := func(sum *ModelUse, use ModelUse) {
		sum.Calls, sum.Tokens = sum.Calls+use.Calls, sum.Tokens.Plus(use.Tokens)
	}
	var uses []ModelUse
	for i := range s.Charges {
		c := &s.Charges[i]
		use := ModelUse{c.Model, c.Provider, one(!c.NoCall), c.Tokens}
		if s.Tokens = s.Tokens.Plus(c.Tokens); len(uses) > 0 && byName(uses[len(uses)-1], use) == 0 {
			add(&uses[len(uses)-1], use)
		} else {
			uses = append(uses, use)
		}
	}
	slices.SortFunc(uses, byName)
	merged := uses[:0]
	for _, use := range uses {
		if len(merged) > 0 && byName(merged[len(merged)-1], use) == 0 {
			add(&merged[len(merged)-1], use)
		} else {
			merged = append(merged, use)
		}
	}
	s.Models = sortAndCap(merged, byName, ModelUse{Model: Other}, add)
}
