package catalog

import (
	"math"
	"time"

	"github.com/lenscol/lenscol/internal/model/turn"
)

// The flags of an entry.
const (
	entrySession = 1 << iota
	entryThread
	entryEnd
	entryExtras
	entryPrompt
	entryResponse
	entryPlain
	entryExperimental
)

const outcomeBits = 3

func encodeEntry(e *Entry) []byte {
	w := make(writer, 0, 128)
	set := flags(len(e.Session) != 2*len(e.ID) || e.Session != e.ID.String(), e.Thread != e.Session, e.End != 0,
		len(e.Sources)+len(e.Feedback)+len(e.Scores) > 0, e.HasPrompt, e.HasResponse, e.Plain, e.Experimental)
	w.int(set)
	if set&entrySession != 0 {
		w.text(e.Session)
	}
	if set&entryThread != 0 {
		w.text(e.Thread)
	}
	w.text(e.Agent, e.User)
	if set&entryEnd != 0 {
		w.int(e.End - e.Start)
	}
	w.int(e.Arrived-e.Start/int64(time.Second), int64(e.Outcome)|int64(e.Findings)<<outcomeBits)
	w.count(e.Spans)
	w.charges(e)
	w.count(len(e.Tools))
	for _, tool := range e.Tools {
		w.text(tool.Name)
		w.count(tool.Calls, tool.Errors)
		w.int(tool.Nanos)
	}
	if set&entryExtras != 0 {
		w.extras(e)
	}
	return w
}

func decodeEntry(ref Ref, value []byte) (*Entry, error) {
	r := read(value)
	set := r.int()
	e := &Entry{Summary: turn.Summary{ID: ref.ID, Start: ref.Start, HasPrompt: set&entryPrompt != 0, HasResponse: set&entryResponse != 0}}
	e.Plain, e.Experimental = set&entryPlain != 0, set&entryExperimental != 0
	if set&entrySession != 0 {
		e.Session = r.text()
	} else {
		e.Session = ref.ID.String()
	}
	e.Thread = e.Session
	if set&entryThread != 0 {
		e.Thread = r.text()
	}
	e.Agent, e.User = r.text(), r.text()
	if set&entryEnd != 0 {
		e.End = e.Start + r.int()
	}
	e.Arrived = e.Start/int64(time.Second) + r.int()
	verdict := r.int()
	e.Outcome, e.Findings = turn.Outcome(verdict&(1<<outcomeBits-1)), turn.Findings(verdict>>outcomeBits)
	if int(e.Outcome) >= Outcomes {
		return nil, errDamaged
	}
	e.Spans = r.count()
	r.charges(e)
	e.Tools = list[turn.ToolUse](&r)
	for i := range e.Tools {
		e.Tools[i] = turn.ToolUse{Name: r.text(), Calls: r.count(), Errors: r.count(), Nanos: r.int()}
	}
	if set&entryExtras != 0 {
		r.extras(e)
	}
	return e, r.close()
}

// extras are the parts that most turns lack.
func (w *writer) extras(e *Entry) {
	w.count(len(e.Sources))
	for _, source := range e.Sources {
		w.text(source.Name)
		w.count(source.Fetched, source.Judged, source.Used)
	}
	w.text(e.Feedback)
	w.count(len(e.Scores))
	for _, score := range e.Scores {
		w.text(score.Name, score.Label)
		w.int(flags(score.HasValue), int64(math.Float64bits(score.Value)))
	}
}

func (r *reader) extras(e *Entry) {
	e.Sources = list[turn.SourceUse](r)
	for i := range e.Sources {
		e.Sources[i] = turn.SourceUse{Name: r.text(), Fetched: r.count(), Judged: r.count(), Used: r.count()}
	}
	e.Feedback = r.text()
	e.Scores = list[turn.Score](r)
	for i := range e.Scores {
		e.Scores[i] = turn.Score{Name: r.text(), Label: r.text(), HasValue: r.int() != 0, Value: math.Float64frombits(uint64(r.int()))}
	}
}
