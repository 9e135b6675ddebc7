package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// repeatedCalls is how many calls of one tool with the same arguments make a finding. Two are a retry.
const repeatedCalls = 3

// trouble gathers what the findings need of facts alone.
type trouble struct {
	// calls counts each tool's calls by their arguments, and repeated how many counts make a finding.
	calls    map[toolCall]int
	repeated int
	cutOff   bool
	// last holds the latest attempt at each thing, of which failing ended in error.
	last    map[attempt]*node
	failing int
}

type toolCall struct {
	name      string
	arguments uint64
}

// attempt is what a later success makes up for: a tool, a source, or any model, since agents fall back to others.
type attempt struct {
	op   dialect.Operation
	name string
}

func (t *trouble) note(n *node) {
	f := n.facts
	if f.Op < dialect.OpEmbedding {
		return
	}
	key := attempt{f.Op, f.Name}
	last := t.last[key]
	if last != nil && !endsAfter(n, last) {
		return
	}
	if t.last == nil {
		t.last = map[attempt]*node{}
	}
	t.last[key] = n
	t.failing += change(last != nil && last.facts.Failed, f.Failed)
}

// endsAfter gives a tie to the success.
func endsAfter(n, other *node) bool {
	a, b := n.facts, other.facts
	return cmp.Or(cmp.Compare(max(a.Start, a.End), max(b.Start, b.End)), change(a.Failed, b.Failed), change(a.Errored, b.Errored),
		compareStart(n, other)) > 0
}

func (t *trouble) countCall(f *dialect.Facts, sign int) {
	if f.Arguments == 0 {
		return
	}
	if t.calls == nil {
		t.calls = map[toolCall]int{}
	}
	call := toolCall{f.Name, f.Arguments}
	was := t.calls[call]
	t.calls[call] = was + sign
	t.repeated += change(was >= repeatedCalls, was+sign >= repeatedCalls)
}

func (t *Tally) findings(root *node, sources []SourceUse) (found Findings) {
	if t.trouble.repeated > 0 {
		found |= FindingRepeatedTool
	}
	if t.trouble.cutOff {
		found |= FindingCutOff
	}
	if t.trouble.failing > 0 || root != nil && root.facts.Failed {
		found |= FindingUnrecoveredError
	}
	if slices.ContainsFunc(sources, func(s SourceUse) bool { return s.Used < s.Judged }) {
		found |= FindingUnusedContext
	}
	if t.prompts.lost > 0 {
		found |= FindingLostCache
	}
	return found
}

// Evidence is one occurrence of a finding.
type Evidence struct {
	Finding Findings
	// Detail is one sentence, which quotes no content.
	Detail string
	Spans  []*Span
}

// evidence explains a turn's findings, in the order of Findings and then of the spans.
func (t *Tally) evidence(turn *Turn, spans map[*node]*Span) (all []Evidence) {
	add := func(finding Findings, detail string, spans ...*Span) {
		all = append(all, Evidence{finding, detail, spans})
	}
	same := map[toolCall][]*Span{}
	for _, s := range turn.Spans {
		if call := (toolCall{s.Facts.Name, s.Facts.Arguments}); call.arguments != 0 && s.node.countsTool {
			same[call] = append(same[call], s)
		}
	}
	for _, s := range turn.Spans {
		f, n := s.Facts, s.node
		if calls := same[toolCall{f.Name, f.Arguments}]; len(calls) >= repeatedCalls && calls[0] == s {
			add(FindingRepeatedTool, fmt.Sprintf("%s was called %d times with the same arguments.", f.Name, len(calls)), calls...)
		}
		if s.CutOff && (!slices.ContainsFunc(s.Children, func(child *Span) bool { return child.CutOff })) {
			add(FindingCutOff, "The reply was cut off at the token limit.", s)
		}
		if f.Failed && s == turn.Root {
			add(FindingUnrecoveredError, "The turn ended in error.", s)
		} else if f.Failed && t.trouble.last[attempt{f.Op, f.Name}] == n {
			add(FindingUnrecoveredError, fmt.Sprintf("%s failed, and no later call of it succeeded.", cmp.Or(f.Name, "The "+f.Op.String()+" call")), s)
		}
		if r := s.Retrieval; r != nil && r.use.Used < r.use.Judged {
			add(FindingUnusedContext, fmt.Sprintf("%d of %d results from %s reached no prompt.", r.use.Judged-r.use.Used, r.use.Judged, r.Source), s)
		}
		if n.lostCache != "" {
			add(FindingLostCache, n.lostCache, spans[n.comparedWith], s)
		}
	}
	slices.SortStableFunc(all, func(a, b Evidence) int { return cmp.Compare(a.Finding, b.Finding) })
	return all
}
