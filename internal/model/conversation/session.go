package conversation

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// rewordedLines bounds how many of the latest lines of a history are looked for inside earlier texts.
const rewordedLines = 32

// Messages returns what is new in a turn. earlier yields the turns before it, the one that it goes on from
// first, and is read only as far as need be.
func (t *Transcript) Messages(earlier iter.Seq2[*Transcript, error]) ([]Message, error) {
	lines := make([]line, len(t.lines))
	for i, l := range t.lines {
		lines[i] = *l
	}
	if slices.ContainsFunc(lines, t.mayBeLeftOver) || slices.ContainsFunc(lines, isDoubtful) {
		latest := true
		for before, err := range earlier {
			if err != nil {
				return nil, err
			}
			if latest {
				lines = slices.DeleteFunc(lines, func(l line) bool { return t.leftOverFrom(before, l) })
			}
			if lines, latest = before.dropKnown(lines), false; !slices.ContainsFunc(lines, isDoubtful) {
				break
			}
		}
	}
	return messagesOf(lines), nil
}

func isDoubtful(l line) bool { return l.doubt == mayBeHistory }

func (t *Transcript) mayBeLeftOver(l line) bool {
	return l.doubt == opensTurn && (l.isResult() || len(t.opening) > 2)
}

// leftOverFrom reports a line that the turn before had, and that no reply has come after: its last tool results, or
// the question that it failed on.
func (t *Transcript) leftOverFrom(before *Transcript, l line) bool {
	switch {
	case l.doubt != opensTurn:
		return false
	case l.isResult() && l.parts[0].knownTo(before.answered):
		return true
	case l.role == dialect.RoleAssistant && spoken(l.message()) == before.Answer.Text: // the model is asked to go on
		return true
	}
	resent := len(before.opening)
	return l.position < resent && resent < len(t.opening) && slices.Equal(before.opening, t.opening[:resent])
}

// dropKnown takes out of a later turn's history what this turn has.
func (t *Transcript) dropKnown(lines []line) []line {
	compared := 0
	for i := range slices.Backward(lines) {
		l := &lines[i]
		if !isDoubtful(*l) {
			continue
		}
		l.parts = slices.DeleteFunc(slices.Clone(l.parts), func(p linePart) bool {
			return p.knownTo(t.known) || compared < rewordedLines && repeats(l.role, p.Part, t.wordings)
		})
		compared++
	}
	return slices.DeleteFunc(lines, func(l line) bool { return isDoubtful(l) && len(l.parts) == 0 })
}

// messagesOf gives each call an id of its own, and each result that of its call.
func messagesOf(lines []line) []Message {
	ids, uses := map[*toolCall]string{}, map[string]int{}
	idOf := func(call *toolCall) string {
		if ids[call] == "" {
			uses[call.ID]++
			if ids[call] = call.ID; call.ID == "" || uses[call.ID] > 1 {
				ids[call] = cmp.Or(call.ID, "call") + "#" + strconv.Itoa(uses[call.ID])
			}
		}
		return ids[call]
	}
	messages := make([]Message, len(lines))
	for i, l := range lines {
		m := Message{Message: l.message(), SpanID: l.span, Aside: l.asideOrNil(), Failed: l.failed, Error: l.reason, Given: l.given}
		for j, p := range l.parts {
			switch shown := ids[p.call] != ""; {
			case p.call == nil && p.Type == dialect.PartToolResult && uses[p.ID] > 0:
				m.Parts[j].ID = ""
			case p.call == nil:
			case p.Type == dialect.PartToolResult && !shown:
				m.Call = &dialect.Part{Type: dialect.PartToolCall, ID: idOf(p.call), Name: p.call.Name, Text: p.call.Text}
				fallthrough
			default:
				m.Parts[j].ID, m.Parts[j].Name = idOf(p.call), p.call.Name
			}
		}
		messages[i] = m
	}
	return messages
}
