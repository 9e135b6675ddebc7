package diagnostics

import (
	"math/rand/v2"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// samples is about how many records of a request have their facts read.
const samples = 4

// evidence is what a sender's sampled records had. A session, content and usage may each be on
// any record of a turn, so one counts as missing only while no record has had it.
type evidence struct {
	dialects                []string
	spans, roots, calls     int64
	session, content, usage bool
}

type findings struct {
	evidence
	service                          string
	droppedAttributes, droppedEvents int64
}

// examine reads a few records at random, and the first root, which is where a session is most often named.
func examine(records []otlp.Record) (found findings) {
	stride := (len(records) + samples - 1) / samples
	next, sawRoot := rand.IntN(stride), false
	for i := range records {
		r := &records[i]
		found.droppedAttributes += int64(min(r.DroppedAttrs, 1))
		found.droppedEvents += int64(min(r.DroppedEvents, 1))
		firstRoot := !sawRoot && isRoot(r)
		if sawRoot = sawRoot || firstRoot; i == next || firstRoot {
			found.sample(r)
		}
		if i == next {
			next += stride
		}
	}
	return found
}

func isRoot(r *otlp.Record) bool { return r.Signal == otlp.Traces && r.ParentID.IsZero() }

func (found *findings) sample(r *otlp.Record) {
	facts := dialect.Extract(r)
	found.service = facts.Resource.Service
	one := evidence{
		session: facts.Session != "" || facts.Resource.Session != "",
		content: facts.HasPrompt || facts.HasCompletion,
		usage:   facts.Tokens != dialect.Tokens{},
	}
	if name := dialect.Open(r).Dialect(); name != "" {
		one.dialects = []string{name}
	}
	if r.Signal == otlp.Traces {
		one.spans = 1
	}
	if isRoot(r) {
		one.roots = 1
	}
	if facts.Op == dialect.OpModel && !facts.Failed {
		one.calls = 1
	}
	found.add(one)
}

func (e *evidence) add(more evidence) {
	for _, name := range more.dialects {
		if at, known := slices.BinarySearch(e.dialects, name); !known {
			e.dialects = slices.Insert(e.dialects, at, name)
		}
	}
	e.spans, e.roots, e.calls = e.spans+more.spans, e.roots+more.roots, e.calls+more.calls
	e.session, e.content, e.usage = e.session || more.session, e.content || more.content, e.usage || more.usage
}

func (e *evidence) gaps() []Problem {
	problems := []Problem{}
	gap := func(code Code, had bool, among int64, detail string) {
		if !had && among > 0 {
			problems = append(problems, Problem{code, among, detail, fixes[code]})
		}
	}
	gap(UnknownDialect, len(e.dialects) > 0, e.spans, "no sampled span had the attributes of a known library")
	gap(NoSession, e.session, e.roots, "no sampled record named a session")
	gap(NoContent, e.content, e.calls, "no sampled model call had a prompt or a completion")
	gap(NoUsage, e.usage, e.calls, "no sampled model call had token counts")
	return problems
}
