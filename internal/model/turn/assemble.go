package turn

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Assemble reads a whole turn from its records, which are in the order that they arrived. It loads
// each once, except where a huge turn has log records to join or retrievals to judge. Twins are
// as for Tally.SetTwins.
func Assemble(id otlp.TraceID, records []Stored, twins ...Sighting) (*Turn, error) {
	a := assembly{whole: true, turn: &Turn{bodies: map[string]bodyPlace{}}}
	a.tally.SetTwins(twins)
	return a.run(id, records)
}

// Skim is Assemble without reading content: enough for the span tree, Span.Open and the previews.
// The turn has no Refs, Retrievals, Sources or Evidence, nor the findings that need content.
func Skim(id otlp.TraceID, records []Stored, twins ...Sighting) (*Turn, error) {
	a := assembly{turn: new(Turn)}
	a.tally.SetTwins(twins)
	return a.run(id, records)
}

type assembly struct {
	whole bool
	turn  *Turn
	tally Tally
	// spans maps the tally's nodes to the turn's, and stored to their records as they were given.
	spans  map[*node]*Span
	stored map[*node]Stored

	digester digester
	renderer dialect.Renderer
}

func (a *assembly) run(id otlp.TraceID, records []Stored) (*Turn, error) {
	a.spans, a.stored = make(map[*node]*Span, len(records)), map[*node]Stored{}
	loaded := records
	if a.whole {
		loaded = Hold(records)
	}
	for i := range records {
		r, err := loaded[i].Load()
		if err != nil {
			return nil, err
		}
		a.add(r, records[i], loaded[i])
	}
	a.tally.refresh()
	a.tally.settleAcrossTraces(id)
	a.buildTree()
	markRepeats(a.turn.Top)
	a.finishLists(id)
	if err := a.summarise(id); err != nil {
		return nil, err
	}
	for _, s := range a.turn.Spans {
		s.node = nil
	}
	return a.turn, nil
}

func (a *assembly) add(r *otlp.Record, stored, held Stored) {
	facts := dialect.Extract(r)
	id := r.SpanID
	if r.Signal == otlp.Logs {
		id = a.logID(&facts)
	}
	n := a.tally.add(id, &facts, held)
	if facts.StandIn {
		delete(a.spans, n)
		return
	}
	if len(facts.Scores) > 0 {
		for _, e := range dialect.Evaluations(r) {
			a.turn.Evaluations = append(a.turn.Evaluations, Evaluation{e, max(facts.Start, facts.End), r.SpanID})
		}
	}
	if r.Signal == otlp.Logs && !facts.Step {
		a.stored[n] = stored
		return
	}
	for _, link := range r.Links {
		a.turn.Linked = append(a.turn.Linked, link.TraceID)
	}
	content := dialect.Open(r)
	s := newSpan(n, content)
	s.stored, a.spans[n] = stored, s
	if a.whole {
		a.refer(s, content)
	}
}

// logID gives a log record an id of its own. It comes from what stays when content expires, so a
// link to a coding agent's step keeps working.
func (a *assembly) logID(f *dialect.Facts) (id otlp.SpanID) {
	number := mix(mix(mix(xxhash.Sum64String(f.Name+f.Model), uint64(f.Start)), uint64(f.End)), uint64(f.Op)<<32+uint64(f.Tokens.Output))
	for salt := uint64(len(a.tally.records)); ; number = mix(number, salt) {
		binary.BigEndian.PutUint64(id[:], number)
		if !id.IsZero() && a.tally.nodes[nodeKey{id, otlp.Logs}] == nil {
			return id
		}
		salt++
	}
}

func newSpan(n *node, content *dialect.Content) *Span {
	r, f := content.Record, n.facts
	s := &Span{
		ID: n.id, ParentID: f.Parent, Name: cmp.Or(dialect.Clip(content.Name(), limits.TextLength), "(unnamed)"),
		Kind: r.Kind, Status: r.Status, Start: f.Start, End: f.End, Facts: f, Members: content.Members(), node: n,
	}
	if r.Origin != nil {
		s.Scope = dialect.Clip(r.Origin.ScopeName, limits.IDLength)
	}
	if s.Kind < otlp.KindInternal || s.Kind > otlp.KindConsumer {
		s.Kind = otlp.KindInternal
	}
	if f.Errored {
		s.Status = otlp.StatusError
	} else if s.Status != otlp.StatusOK {
		s.Status = otlp.StatusUnset
	}
	return s
}

// refer hashes a span's bodies.
func (a *assembly) refer(s *Span, content *dialect.Content) {
	bodies, retrieval := content.BodiesAfter(&a.renderer), content.Retrieval()
	own := len(bodies)
	bodies = appendDocumentBodies(bodies, retrieval)
	s.all = make([]Ref, len(bodies))
	for i, body := range bodies {
		if body.Text != "" {
			s.all[i] = a.digester.ref(body)
		}
	}
	s.Refs = s.all[:own:own]
	if retrieval != nil {
		s.Retrieval = newRetrieval(s, retrieval, s.all[own:])
	}
}

func (a *assembly) buildTree() {
	t := a.turn
	for _, n := range a.tally.records {
		if s := a.spans[n]; s != nil {
			t.Spans = append(t.Spans, s)
		}
	}
	slices.SortFunc(t.Spans, func(x, y *Span) int { return compareStart(x.node, y.node) })
	t.Root = a.spans[a.tally.findRoot()]
	for _, s := range t.Spans {
		s.Parent = a.spans[s.node.parent]
		if s.Facts.Step && t.Root != nil && t.Root.Facts.Step && s != t.Root {
			s.Parent, s.ParentID, t.Root.End = t.Root, t.Root.ID, max(t.Root.End, s.End)
		}
		if s.Parent == nil {
			t.Top = append(t.Top, s)
		} else {
			s.Parent.Children = append(s.Parent.Children, s)
		}
		s.take(s.node)
		for _, log := range s.node.logs {
			s.take(log)
			s.logs = append(s.logs, a.stored[log])
		}
	}
}

// take adds what the span's own record, or one of its log records, gave to the turn.
func (s *Span) take(n *node) {
	s.CutOff = s.CutOff || n.facts.CutOff
	if s.Facts.Op < dialect.OpTool {
		s.HasPrompt, s.HasCompletion = s.HasPrompt || n.facts.HasPrompt, s.HasCompletion || n.facts.HasCompletion
	}
	if c, charged := n.charge(); charged {
		s.Charges, s.Tokens, s.Counted = append(s.Charges, c), s.Tokens.Plus(c.Tokens), s.Counted || n.counts.usage
	}
}

func (a *assembly) finishLists(id otlp.TraceID) {
	t := a.turn
	slices.SortFunc(t.Linked, func(x, y otlp.TraceID) int { return bytes.Compare(x[:], y[:]) })
	t.Linked = slices.DeleteFunc(slices.Compact(t.Linked), func(linked otlp.TraceID) bool { return linked == id || linked.IsZero() })

	slices.SortStableFunc(t.Evaluations, func(x, y Evaluation) int {
		return cmp.Or(cmp.Compare(x.Time, y.Time), cmp.Compare(x.Name, y.Name), bytes.Compare(x.SpanID[:], y.SpanID[:]))
	})
	if len(t.Evaluations) < 2 {
		return
	}
	// Some libraries put a score on the span and send it as a log record too.
	seen := map[Evaluation]bool{}
	t.Evaluations = slices.DeleteFunc(t.Evaluations, func(e Evaluation) bool {
		if !e.SpanID.IsZero() {
			e.Time = 0
		}
		twice := seen[e]
		seen[e] = true
		return twice
	})
}

func (a *assembly) summarise(id otlp.TraceID) (err error) {
	t := a.turn
	if !a.whole {
		t.Summary = a.tally.summary(id)
		return nil
	}
	for _, s := range t.Spans {
		if len(s.logs) > 0 {
			content, err := s.node.open()
			if err != nil {
				return err
			}
			a.refer(s, content)
		}
		for i, ref := range s.all {
			if ref.Hash != "" {
				t.bodies[ref.Hash] = bodyPlace{s, i}
			}
		}
		if s.Retrieval != nil {
			t.Retrievals = append(t.Retrievals, s.Retrieval)
		}
	}
	if t.Summary, _, err = a.tally.Summary(id); err != nil {
		return err
	}
	for _, f := range a.tally.context.fetches {
		a.spans[f.node].Retrieval.judge(&a.tally.context, f)
	}
	if t.Findings != 0 {
		t.Evidence = a.tally.evidence(t, a.spans)
	}
	return nil
}
