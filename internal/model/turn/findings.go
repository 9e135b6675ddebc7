package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// ByUrgency lists the findings in the order that they are worth reading.
var ByUrgency = []Findings{FindingUnrecoveredError, FindingCutOff, FindingRepeatedTool, FindingLostCache, FindingUnusedContext}

// repeatedCalls is how many calls of one tool with the same arguments make a finding. Two are a retry.
const repeatedCalls = 3

// trouble gathers what the findings need of facts alone.
type trouble struct {
	// calls counts each tool's calls by their arguments, and repeated how many counts may make a finding.
	calls    map[toolCall]int
	repeated int
	tools    []*node
	cutOff   bool
	// last holds the latest attempt at each thing, and failing those that ended in error.
	last    map[attempt]*node
	failing map[attempt]bool
	// replies holds when each model call started, in order.
	replies []int64
}

type toolCall struct {
	name      string
	arguments uint64
}

// attempt is what a later success makes up for: a tool with the same arguments, a source, or any model, since
// agents fall back to others.
type attempt struct {
	op dialect.Operation
	toolCall
}

func attemptOf(f *dialect.Facts) attempt { return attempt{f.Op, toolCall{f.Name, f.Arguments}} }

// successOf stands for any call of a tool that worked.
func successOf(tool string) attempt { return attempt{toolCall: toolCall{name: tool}} }

func (t *trouble) note(n *node) {
	f := n.facts
	if f.Op < dialect.OpEmbedding {
		return
	}
	if t.last == nil {
		t.last = map[attempt]*node{}
	}
	if f.Op == dialect.OpTool {
		t.tools = append(t.tools, n)
	}
	if f.Op == dialect.OpModel {
		at, _ := slices.BinarySearch(t.replies, f.Start)
		t.replies = slices.Insert(t.replies, at, f.Start)
	} else if key := successOf(f.Name); f.Op == dialect.OpTool && !f.Failed && (t.last[key] == nil || t.last[key].facts.Start < f.Start) {
		t.last[key] = n
	}
	key := attemptOf(f)
	if last := t.last[key]; last != nil && !endsAfter(n, last) {
		return
	}
	switch t.last[key] = n; {
	case !f.Failed:
		delete(t.failing, key)
	case t.failing == nil:
		t.failing = map[attempt]bool{key: true}
	default:
		t.failing[key] = true
	}
}

// endsAfter gives a tie to the success.
func endsAfter(n, other *node) bool {
	a, b := n.facts, other.facts
	return cmp.Or(cmp.Compare(max(a.Start, a.End), max(b.Start, b.End)), change(a.Failed, b.Failed), change(a.Errored, b.Errored),
		compareStart(n, other)) > 0
}

// unrecovered reports an attempt that last failed. A tool's success with other arguments makes up for that only
// if a model was asked in between, and so could correct them.
func (t *trouble) unrecovered(key attempt) bool {
	if !t.failing[key] || key.op != dialect.OpTool {
		return t.failing[key]
	}
	failure, success := t.last[key].facts, t.last[successOf(key.name)]
	next, _ := slices.BinarySearch(t.replies, max(failure.Start+1, failure.End))
	return success == nil || next == len(t.replies) || t.replies[next] > success.facts.Start
}

func (t *trouble) anyUnrecovered() bool {
	for key := range t.failing {
		if t.unrecovered(key) {
			return true
		}
	}
	return false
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

// loops returns the runs of a tool's calls with the same arguments, among which no call is one not made before.
// To run the tests again after each edit is no loop.
func (t *trouble) loops() (loops [][]*node) {
	if t.repeated == 0 {
		return nil
	}
	slices.SortFunc(t.tools, compareStart)
	made, runs := map[toolCall]bool{}, map[toolCall][]*node{}
	endRuns := func() {
		for _, run := range runs {
			if len(run) >= repeatedCalls {
				loops = append(loops, run)
			}
		}
		clear(runs)
	}
	for _, n := range t.tools {
		if !n.countsTool {
			continue
		}
		call := attemptOf(n.facts).toolCall
		if t.calls[call] < 2 || !made[call] {
			endRuns()
		}
		if t.calls[call] >= 2 {
			made[call], runs[call] = true, append(runs[call], n)
		}
	}
	endRuns()
	slices.SortFunc(loops, func(a, b []*node) int { return compareStart(a[0], b[0]) })
	return loops
}

// wasted reports a source of which it is known that nothing was used. To keep only the best results is healthy.
func (s SourceUse) wasted() bool { return s.Fetched > 0 && s.Judged == s.Fetched && s.Used == 0 }

func (t *Tally) findings(root *node, sources []SourceUse) (found Findings) {
	if len(t.trouble.loops()) > 0 {
		found |= FindingRepeatedTool
	}
	if t.trouble.cutOff {
		found |= FindingCutOff
	}
	if root != nil && root.facts.Failed || t.trouble.anyUnrecovered() {
		found |= FindingUnrecoveredError
	}
	if slices.ContainsFunc(sources, SourceUse.wasted) {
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

// evidence explains a turn's findings, by their urgency and then in the order of the spans.
func (t *Tally) evidence(turn *Turn, spans map[*node]*Span) (all []Evidence) {
	add := func(finding Findings, detail string, spans ...*Span) {
		all = append(all, Evidence{finding, detail, spans})
	}
	var cause *Span
	if turn.Root != nil && turn.Root.Facts.Failed {
		if cause = Cause(turn.Root); cause != turn.Root {
			add(FindingUnrecoveredError, fmt.Sprintf("%s failed, and the turn ended in error.", subjectOf(cause)), cause)
		}
	}
	for _, loop := range t.trouble.loops() {
		calls := make([]*Span, len(loop))
		for i, n := range loop {
			calls[i] = spans[n]
		}
		add(FindingRepeatedTool, fmt.Sprintf("%s was called %d times with the same arguments.", loop[0].facts.Name, len(loop)), calls...)
	}
	for _, s := range turn.Spans {
		f, n := s.Facts, s.node
		if s.CutOff && (!slices.ContainsFunc(s.Children, func(child *Span) bool { return child.CutOff })) {
			add(FindingCutOff, "The reply was cut off at the token limit.", s)
		}
		if key := attemptOf(f); s != cause && t.trouble.last[key] == n && t.trouble.unrecovered(key) && Cause(s) != cause {
			add(FindingUnrecoveredError, fmt.Sprintf("%s failed, and no retry succeeded.", subjectOf(s)), s)
		}
		if r := s.Retrieval; r != nil && r.use.wasted() && slices.ContainsFunc(turn.Sources, func(use SourceUse) bool {
			return use.wasted() && (use.Name == r.Source || use.Name == Other)
		}) {
			add(FindingUnusedContext, fmt.Sprintf("Nothing from %s reached a prompt, of %d fetched.", r.Source, r.use.Fetched), s)
		}
		if n.lostCache != "" {
			add(FindingLostCache, n.lostCache, spans[n.comparedWith], s)
		}
	}
	if cause != nil && cause == turn.Root {
		add(FindingUnrecoveredError, "The turn ended in error.", cause)
	}
	slices.SortStableFunc(all, func(a, b Evidence) int {
		return slices.Index(ByUrgency, a.Finding) - slices.Index(ByUrgency, b.Finding)
	})
	return all
}

func subjectOf(s *Span) string {
	if s.Facts.Op.IsCall() {
		return "The " + s.Facts.Op.String() + " call"
	}
	return cmp.Or(s.Facts.Name, s.Name)
}
