package conversation

import (
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// line is a message of a transcript.
type line struct {
	source
	role, name, finish string
	parts              []linePart
	doubt              doubt
	// position counts a line of the opening within it.
	position int

	failed        bool
	reason, given string
	// confirmed says that a prompt has given this result for its call.
	confirmed bool
}

// source is where a line was seen.
type source struct {
	span otlp.SpanID
	// step is that of the model call that it belongs to, or nil.
	step  *step
	aside *Aside
}

// step is one model call, as its lines and tool calls know it.
type step struct {
	span  otlp.SpanID
	model string
	start int64
	aside *Aside
	// reply is its text, and calledTools says that it had tool calls too.
	reply                  string
	calledTools, hasPrompt bool
}

func (s source) asideOrNil() *Aside {
	if s.aside == nil && s.step != nil {
		return s.step.aside
	}
	return s.aside
}

type linePart struct {
	dialect.Part
	key key
	// call is the call that the part is, or that it answers.
	call *toolCall
}

// doubt says how an earlier turn may have shown a line.
type doubt uint8

const (
	// isNew lines were made in this turn.
	isNew doubt = iota
	// mayBeHistory lines are shown unless an earlier turn knows them.
	mayBeHistory
	// opensTurn lines follow the model's last word in the first prompt. They are new even if the same was said
	// before, unless they are left over from the turn before.
	opensTurn
)

func (l *line) message() dialect.Message {
	m := dialect.Message{Role: l.role, Name: l.name, Finish: l.finish, Parts: make([]dialect.Part, len(l.parts))}
	for i, p := range l.parts {
		m.Parts[i] = p.Part
	}
	return m
}

func (l *line) isResult() bool { return len(l.parts) == 1 && l.parts[0].Type == dialect.PartToolResult }

// knownTo reports that a set has a part or, for a result, any result of its call.
func (p linePart) knownTo(known keySet) bool {
	return known[p.key] && (p.Type != dialect.PartToolResult || p.call == nil) ||
		p.Type == dialect.PartToolResult && p.call != nil && known[resultKey(p.call.key)]
}

// addTo adds a part to a set. Some histories keep only the name of a call, so that is added too.
func (p linePart) addTo(known keySet) {
	known[p.key] = true
	if p.call == nil {
		return
	}
	bare := partKey("", dialect.Part{Type: dialect.PartToolCall, Name: p.call.Name})
	if p.Type == dialect.PartToolResult {
		known[resultKey(p.call.key)], known[resultKey(bare)] = true, true
	} else {
		known[bare] = true
	}
}
