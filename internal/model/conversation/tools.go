package conversation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// toolCall is a call of a tool.
type toolCall struct {
	dialect.Part
	key key
	source
	// ran says that a span has answered it, and ranByID that the span had its id.
	ran, ranByID bool
	// resent says that a prompt has had it.
	resent bool
	result *line
}

// openCall is a call that a span or the next prompt may answer.
type openCall struct {
	*toolCall
	// dialogue is nil if only a tool's span tells of the call.
	dialogue     *dialogue
	scope, agent *turn.Span
}

// openCalls bounds how far back a result looks for its call.
const openCalls = 512

func (r *reader) keepOpen(call openCall) {
	r.open = append(r.open[max(0, len(r.open)-openCalls):], call)
}

// openByID returns the latest open call with an id, or the zero value.
func (r *reader) openByID(id string) openCall {
	for _, call := range slices.Backward(r.open) {
		if id != "" && call.ID == id {
			return call
		}
	}
	return openCall{}
}

// pendingFor returns the calls that a dialogue's next prompt may resend.
func (r *reader) pendingFor(d *dialogue) (calls []*toolCall) {
	for _, call := range r.open {
		if call.dialogue == d || call.dialogue == nil && call.scope == d.scope {
			calls = append(calls, call.toolCall)
		}
	}
	return calls
}

// close ends the calls of a dialogue that has had its next prompt.
func (r *reader) close(d *dialogue) {
	r.open = slices.DeleteFunc(r.open, func(call openCall) bool { return call.dialogue == d || call.resent })
}

// readTool adds a tool's result, and its call too unless a reply made it. A search that failed reads as a tool.
func (r *reader) readTool(s *turn.Span) error {
	content, err := s.Open()
	if err != nil {
		return err
	}
	from, scope, err := r.sourceOf(s)
	if err != nil {
		return err
	}
	bodies := content.Bodies()
	r.Missing = max(r.Missing, dialect.Lost(bodies))
	asked, result := toolTraffic(s, bodies)
	agent := r.tree.above[s].agent
	call, ambiguous := r.callRunBy(asked, scope, agent)
	switch {
	case call != nil:
		call.ran, call.ranByID, from.step = true, asked.ID != "" && asked.ID == call.ID, call.step
		call.ID = cmp.Or(call.ID, strings.Clone(asked.ID))
	case scope != nil && scope.Facts.Op >= dialect.OpTool && agent == r.tree.above[scope].agent:
		return nil // a tool's own step, or the same call seen by a second library
	case !ambiguous:
		call = r.add(from, dialect.Message{Role: dialect.RoleAssistant, Parts: []dialect.Part{asked}}, isNew, nil).parts[0].call
		call.ran = true
		r.keepOpen(openCall{call, nil, scope, agent})
	}
	if result.Text == "" && !s.Facts.Failed { // it may still come in the next prompt
		return nil
	}
	l := r.addResult(from, result, call)
	if l.failed = s.Facts.Failed; l.failed {
		l.reason = strings.Clone(content.ErrorMessage())
	}
	if call == nil {
		r.unclaimed = append(r.unclaimed[max(0, len(r.unclaimed)-openCalls):], l)
	}
	return nil
}

func toolTraffic(s *turn.Span, bodies []dialect.Body) (call, result dialect.Part) {
	call = dialect.Part{Type: dialect.PartToolCall, ID: s.Members.Text(dialect.GroupTool, "toolCallId"), Name: s.Facts.Name}
	result = dialect.Part{Type: dialect.PartToolResult, Name: call.Name}
	for _, body := range bodies {
		if messages := body.Messages(); len(messages) > 0 && body.Kind == dialect.KindToolResult {
			result.Text, call.ID = messages[0].Parts[0].Text, cmp.Or(messages[0].Parts[0].ID, call.ID)
		} else if len(messages) > 0 {
			call.Text = body.Text
		}
	}
	return call, result
}

// callRunBy finds the call that a tool's span ran. It reports whether, with none, it is one of several.
func (r *reader) callRunBy(asked dialect.Part, scope, agent *turn.Span) (call *toolCall, ambiguous bool) {
	var own, others []*toolCall
	for _, open := range r.open {
		switch {
		case open.ran || open.scope != scope:
		case open.agent == agent:
			own = append(own, open.toolCall)
		default:
			others = append(others, open.toolCall)
		}
	}
	for _, calls := range [...][]*toolCall{own, others} {
		if i := matchingCall(calls, asked); i >= 0 {
			return calls[i], false
		}
		ambiguous = ambiguous || len(possibleCalls(calls, asked)) > 0
	}
	return nil, ambiguous
}

func (r *reader) addResult(from source, result dialect.Part, call *toolCall) *line {
	l := r.add(from, dialect.Message{Role: dialect.RoleTool, Parts: []dialect.Part{result}}, isNew, nil)
	r.link(l, call)
	return l
}

func (r *reader) link(result *line, call *toolCall) {
	part := &result.parts[0]
	if part.call = call; call != nil {
		call.result = result
	}
	part.addTo(r.known)
	if call == nil || call.ran || call.resent {
		part.addTo(r.answered)
	}
}

// takeResult reports that a span has told the result that a prompt gives for a call. It notes how the two differ.
func (r *reader) takeResult(call *toolCall, text string, together []sentCall) bool {
	if call.result == nil {
		if i := slices.IndexFunc(r.unclaimed, func(l *line) bool { return l.tells(call.Name, text) }); i >= 0 {
			r.link(r.unclaimed[i], call)
			r.unclaimed = slices.Delete(r.unclaimed, i, i+1)
		}
		return call.result != nil
	}
	defer func() { call.result.confirmed = true }()
	if text == "" || call.result.tells(call.Name, text) {
		return true
	}
	// Of calls that are all alike, only the prompt can tell which span ran which.
	for _, other := range together {
		if other.key == call.key && !other.ranByID && other.result != nil && !other.result.confirmed && other.result.tells(call.Name, text) {
			own, theirs := call.result, other.result
			r.link(theirs, call)
			r.link(own, other.toolCall)
			return true
		}
	}
	if part := &call.result.parts[0]; part.Text == "" {
		part.Text = strings.Clone(text)
	} else {
		call.result.given = strings.Clone(text)
	}
	return true
}

// tells reports that a line is this result of this tool.
func (l *line) tells(tool, text string) bool {
	result := l.parts[0]
	return (tool == "" || result.Name == "" || result.Name == tool) && (result.Text == text || canonical(result.Text) == canonical(text))
}

// isAccountedFor reports a result, whose call nothing tells, that a span has told in these words or in others.
func (r *reader) isAccountedFor(result dialect.Part, unanswered []sentCall) bool {
	if i := slices.IndexFunc(r.unclaimed, func(l *line) bool { return l.tells(result.Name, result.Text) }); i >= 0 {
		r.unclaimed = slices.Delete(r.unclaimed, i, i+1)
		return true
	}
	possible := slices.DeleteFunc(slices.Clone(unanswered), func(call sentCall) bool { return !call.mayHave(result) })
	untold := func(call sentCall) bool { return call.result == nil || call.result.parts[0].Text == "" }
	return len(possible) > 0 && (result.Text == "" || !slices.ContainsFunc(possible, untold))
}
