package turn

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Tally sums a turn as its records arrive. Any order gives the same Summary. Adding a record takes
// constant time, unless it replaces another or closes a cycle. The zero value is ready.
type Tally struct {
	nodes   map[nodeKey]*node
	records []*node // those that have facts, as they arrived
	// stale says that sums must be made again from records.
	stale bool
	// elsewhere are other turns' sightings of its calls, by their ends.
	elsewhere []Sighting
	sums
	// spare nodes are left from before a Reset.
	spare []*node
}

// Reset empties the tally, but keeps its memory for another turn. Summaries that it gave stay good.
func (t *Tally) Reset() {
	for _, n := range t.nodes {
		*n, t.spare = node{}, append(t.spare, n)
	}
	clear(t.nodes)
	clear(t.records)
	clear(t.calls)
	clear(t.trouble.last)
	kept := sums{calls: t.calls[:0], trouble: trouble{last: t.trouble.last, replies: t.trouble.replies[:0]}}
	*t = Tally{nodes: t.nodes, records: t.records[:0], spare: t.spare, sums: kept}
}

// sums is all that is derived from the records.
type sums struct {
	steps    int
	period   period
	agentic  bool    // some step is a model call, a tool call, a retrieval or an agent
	root     *node   // the first span without a parent
	entries  []*node // spans that may be the root while their parent is missing
	entry    *node   // the first of those whose parent is missing, unless that has just arrived
	identity identity
	iris     bool
	declared *node // the first to declare an outcome

	hasAgentStep, hasDetached bool
	crossed                   []*node // the calls whose share a twin in another turn has changed

	hasPrompt, hasResponse bool
	labels                 labelSet
	// calls holds each record that has counted as a call or for its usage, once.
	calls   []*node
	tools   map[string]*ToolUse
	scores  standing
	trouble trouble
	twins   twins
	prompts prompts
	context context
}

type nodeKey struct {
	id     otlp.SpanID
	signal otlp.Signal
}

// node is a record, or a span that has only been named as a parent.
type node struct {
	id     otlp.SpanID
	facts  *dialect.Facts // nil until the span arrives
	stored Stored
	// cyclic puts the span at the top level.
	cyclic bool
	links
}

// links is what a node derives from the others.
type links struct {
	parent *node
	logs   []*node
	tree   *node // leads to the top of its tree, in a union-find that detects cycles
	below  marks
	counts share
	// fullest is the span that counts for its call, if another library recorded that too.
	fullest *node
	// busyUntil is the latest end of the calls that started up to this one.
	busyUntil int64
	acrossTraces
	// innerTools names the tool calls among its children, until it arrives.
	innerTools []string
	countsTool bool
	inCalls    bool

	prompted     bool
	comparedWith *node
	lostCache    string
}

// Add takes in a record. The id is a span's, or a log record's own identity. A second record of
// one signal and id replaces the first. The tally keeps facts, which must not change.
func (t *Tally) Add(id otlp.SpanID, facts *dialect.Facts, stored Stored) {
	t.add(id, facts, stored)
}

func (t *Tally) add(id otlp.SpanID, facts *dialect.Facts, stored Stored) *node {
	n := t.node(nodeKey{id, facts.Signal})
	former := n.facts
	n.facts, n.stored = facts, stored
	switch {
	case former == nil:
		t.records = append(t.records, n)
		if !t.stale {
			t.link(n)
		}
	case t.readsContent() || !reflect.DeepEqual(former, facts):
		t.stale = true
		if former.Parent != facts.Parent || former.StandIn != facts.StandIn {
			t.reopenCycle(n, former.Parent)
		}
	}
	return n
}

func (t *Tally) readsContent() bool { return len(t.context.fetches) > 0 || t.prompts.cached }

func (t *Tally) node(key nodeKey) *node {
	n := t.nodes[key]
	if n == nil {
		if t.nodes == nil {
			t.nodes = map[nodeKey]*node{}
		}
		if last := len(t.spare) - 1; last >= 0 {
			n, t.spare = t.spare[last], t.spare[:last]
		} else {
			n = new(node)
		}
		n.id, t.nodes[key] = key.id, n
	}
	return n
}

// link adds a record to the sums.
func (t *Tally) link(n *node) {
	f := n.facts
	if f.StandIn {
		return
	}
	t.identity.note(n)
	t.noteScores(n)
	if f.Signal == otlp.Logs && !f.Step {
		if !f.Parent.IsZero() {
			n.parent = t.node(nodeKey{id: f.Parent})
			n.parent.logs = append(n.parent.logs, n)
			if n.parent.shown() {
				t.join(n)
			}
		}
		return
	}
	t.attach(n)
	t.steps++
	t.period.note(f.Start, f.End)
	t.agentic = t.agentic || f.Op != dialect.OpOther || f.Iris || f.Agent != ""
	t.hasAgentStep = t.hasAgentStep || f.Op == dialect.OpAgent || f.Op == dialect.OpTool
	t.hasDetached = t.hasDetached || f.Detached
	t.noteRoot(n)
	t.noteContent(n, f)
	t.noteTool(n)
	t.noteTwin(n)
	t.trouble.note(n)
	t.context.note(n)
	t.recount(n)
	t.raise(n)
	for _, log := range n.logs {
		t.join(log)
	}
}

// join adds a log record whose span has arrived.
func (t *Tally) join(log *node) {
	t.noteContent(log.parent, log.facts)
	t.recount(log)
	t.raise(log)
}

func (t *Tally) noteContent(span *node, f *dialect.Facts) {
	if span.facts.Op < dialect.OpTool {
		t.hasPrompt, t.hasResponse = t.hasPrompt || f.HasPrompt, t.hasResponse || f.HasCompletion
	}
	t.trouble.cutOff = t.trouble.cutOff || f.CutOff
	if f.HasPrompt && asksModel(span.facts) {
		t.context.rewind(t.prompts.note(span))
	}
}

// asksModel takes a step of an unknown kind for a model call if it has usage.
func asksModel(f *dialect.Facts) bool {
	return f.Op == dialect.OpModel || f.Op == dialect.OpOther && f.Tokens != Tokens{}
}

// attach gives a span its parent. If that closes a cycle, each span of the cycle goes to the top
// level, whichever came last.
func (t *Tally) attach(n *node) {
	parentID := n.facts.Parent
	if parentID.IsZero() || parentID == n.id || n.cyclic {
		return
	}
	parent := t.node(nodeKey{id: parentID})
	if top := parent.top(); top != n {
		n.parent, n.tree = parent, top
		return
	}
	for ; parent != nil; parent = parent.parent {
		parent.cyclic = true
	}
	t.stale = true
}

// reopenCycle undoes attach's finding, after one of the cycle's spans got another parent.
func (t *Tally) reopenCycle(n *node, parentID otlp.SpanID) {
	for n.cyclic {
		n.cyclic = false
		n = t.node(nodeKey{id: parentID})
		parentID = n.facts.Parent
	}
}

func (n *node) top() *node {
	for n.tree != nil {
		if n.tree.tree != nil {
			n.tree = n.tree.tree
		}
		n = n.tree
	}
	return n
}

func (n *node) shown() bool { return n != nil && n.facts != nil && !n.facts.StandIn }

// refresh makes the sums again if it must. A pass that finds cycles needs one more.
func (t *Tally) refresh() {
	for t.stale {
		t.stale, t.sums = false, sums{}
		// Facts come back one by one, as they did when they arrived.
		facts := make([]*dialect.Facts, len(t.records))
		for i, n := range t.records {
			facts[i], n.facts = n.facts, nil
		}
		for _, n := range t.nodes {
			n.links = links{}
		}
		for i, n := range t.records {
			n.facts = facts[i]
			t.link(n)
		}
	}
	t.settleTwins()
}

// compareStart orders records by their start. JavaScript's clock gives a parent and its child the same
// start, so the longer is first.
func compareStart(a, b *node) int {
	if a.facts.Start != b.facts.Start {
		return cmp.Compare(a.facts.Start, b.facts.Start)
	}
	return cmp.Or(cmp.Compare(b.facts.End, a.facts.End), bytes.Compare(a.id[:], b.id[:]))
}

// earlier returns the first of two records, of which best may be nil.
func earlier(best, n *node) *node {
	if best == nil || compareStart(n, best) < 0 {
		return n
	}
	return best
}

func (t *Tally) noteRoot(n *node) {
	f := n.facts
	t.iris = t.iris || f.Iris
	if f.Outcome != OutcomeUnset {
		t.declared = earlier(t.declared, n)
	}
	switch {
	case f.Guest, f.Step && f.Op != dialect.OpAgent:
	case f.Parent.IsZero():
		t.root = earlier(t.root, n)
	case f.Entry && n.orphan():
		t.entries = append(t.entries, n)
		t.entry = earlier(t.entry, n)
	}
}

func (n *node) orphan() bool { return n.parent != nil && !n.parent.shown() }

// findRoot returns the root, or nil while there is none.
func (t *Tally) findRoot() *node {
	if t.root != nil {
		return t.root
	}
	if t.entry != nil && !t.entry.orphan() {
		orphans := t.entries[:0]
		t.entry = nil
		for _, n := range t.entries {
			if n.orphan() {
				orphans, t.entry = append(orphans, n), earlier(t.entry, n)
			}
		}
		t.entries = orphans
	}
	return t.entry
}

func (t *Tally) outcome(root *node) Outcome {
	switch {
	case root != nil && root.facts.Outcome != OutcomeUnset:
		return root.facts.Outcome
	case t.declared != nil && (root == nil || !root.facts.Iris):
		return t.declared.facts.Outcome
	case root == nil || t.iris || root.facts.End == 0:
		return OutcomeUnset
	case root.facts.Step: // no event ends such a turn, so its latest model call tells
		if root = t.trouble.last[attempt{op: dialect.OpModel}]; root == nil {
			return OutcomeUnset
		}
	}
	if root.facts.Failed {
		return OutcomeFailed
	}
	return OutcomeCompleted
}

// Summary returns the sums so far. A turn is not visible while it has only log records that wait for
// their spans. Records are loaded only to judge retrievals and a fall in cache hits, and each
// judgement is kept.
func (t *Tally) Summary(id otlp.TraceID) (s Summary, visible bool, err error) {
	t.refresh()
	t.settleAcrossTraces(id)
	if err := t.context.judge(t.prompts.calls); err != nil {
		return Summary{}, false, err
	}
	if err := t.prompts.compare(); err != nil {
		return Summary{}, false, err
	}
	return t.summary(id), t.steps > 0, nil
}

func (t *Tally) summary(id otlp.TraceID) Summary {
	root := t.findRoot()
	s := Summary{
		ID: id, Outcome: t.outcome(root), Spans: t.steps,
		HasPrompt: t.hasPrompt, HasResponse: t.hasResponse,
		Tools: t.toolUses(), Sources: t.context.sourceUses(),
	}
	s.Start, s.End = t.period.ends()
	s.Plain = !t.agentic && !s.HasPrompt && !s.HasResponse && len(s.Models) == 0
	t.identity.fill(&s, root)
	t.listCalls(&s)
	s.setScores(t.scores)
	s.Labels = t.labels.of(t.records)
	s.Experimental = slices.ContainsFunc(s.Labels, func(l Label) bool { return l.Key == dialect.LabelExperiment })
	s.Findings = t.findings(root, s.Sources)
	return s
}
