package query

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// transcript is one turn's messages in order, each once, with the history that its prompts resend.
type transcript struct {
	lines []line
	// held counts how often the turn has each part.
	held map[partKey]int
	// lost says why some of its content has no text, or is Available.
	lost dialect.Availability

	// inPrompt counts the parts of the current prompt.
	inPrompt map[partKey]int
	// open are the tool calls that no span has answered yet.
	open []dialect.Part
}

type line struct {
	dialect.Message
	span *turn.Span
	// resent has an entry for each part of a message that may be history, and is nil for one that cannot be.
	resent []occurrence
}

// partKey stands for a part: for its words or, as a tool's result is often respelled, for its call's id.
type partKey uint64

// occurrence is the nth part of a prompt with some key. It is history wherever that many are already held.
type occurrence []nthKey

type nthKey struct {
	key partKey
	nth int
}

func (o occurrence) heldIn(held map[partKey]int) bool {
	return slices.ContainsFunc(o, func(k nthKey) bool { return held[k.key] >= k.nth })
}

func keysOf(role string, p dialect.Part) []partKey {
	side := string(p.Type)
	if p.Type != dialect.PartToolCall && p.Type != dialect.PartToolResult {
		side += role
	}
	keys := []partKey{partKey(xxhash.Sum64String(side+p.URL) ^ cmp.Or(fingerprint(p.Text), xxhash.Sum64String(p.Text)))}
	if p.ID != "" {
		keys = append(keys, partKey(xxhash.Sum64String(side+"\x00"+p.ID)))
	}
	return keys
}

func transcribe(t *turn.Turn) (*transcript, error) {
	x := &transcript{held: map[partKey]int{}}
	// What the steps around model calls say is used only where the calls say nothing.
	var outer []line
	var reader bodyReader
	promptSeen, replySeen := false, false
	for _, s := range t.Spans {
		if s.Facts.Op == dialect.OpRetrieval || s.Facts.Op == dialect.OpEmbedding || s.Facts.Op == dialect.OpModel && !isCall(s) {
			continue
		}
		bodies, err := reader.read(s)
		if err != nil {
			return nil, err
		}
		for _, body := range bodies {
			x.lost = max(x.lost, dialect.Absence(body.Text))
		}
		switch s.Facts.Op {
		case dialect.OpTool:
			x.addTool(s, bodies)
		case dialect.OpModel:
			for _, body := range bodies {
				switch messages := body.Messages(); body.Kind {
				case dialect.KindPrompt:
					x.addPrompt(s, body, messages, !promptSeen)
					promptSeen = promptSeen || len(messages) > 0 && !body.System
				case dialect.KindCompletion:
					x.addReply(s, messages)
					replySeen = replySeen || len(messages) > 0
				default:
				}
			}
		default:
			outer = appendOuter(outer, s, bodies)
		}
	}
	x.addOuter(outer, promptSeen, replySeen)
	return x, nil
}

// addPrompt adds what the turn does not hold yet. The question of its first prompt cannot be history.
func (x *transcript) addPrompt(s *turn.Span, body freshBody, messages []dialect.Message, first bool) {
	counts := map[partKey]int{}
	if !body.System {
		if !body.continues || x.inPrompt == nil {
			x.inPrompt = counts
		}
		counts = x.inPrompt
	}
	asked := askedIn(messages)
	for i, m := range messages {
		l := line{Message: m, span: s}
		l.Parts = nil
		for _, part := range m.Parts {
			var o occurrence
			for _, key := range keysOf(m.Role, part) {
				counts[key]++
				o = append(o, nthKey{key, counts[key]})
			}
			if !o.heldIn(x.held) {
				l.Parts, l.resent = append(l.Parts, part), append(l.resent, o)
			}
			for _, k := range o {
				x.held[k.key] = max(x.held[k.key], k.nth)
			}
		}
		if i == asked && first {
			l.resent = nil
		}
		if len(l.Parts) > 0 {
			x.lines = append(x.lines, l)
		}
	}
}

func (x *transcript) add(s *turn.Span, m dialect.Message) {
	for _, part := range m.Parts {
		for _, key := range keysOf(m.Role, part) {
			x.held[key]++
		}
	}
	x.lines = append(x.lines, line{Message: m, span: s})
}

func (x *transcript) addReply(s *turn.Span, messages []dialect.Message) {
	for _, m := range messages {
		if len(m.Parts) > 0 {
			x.add(s, m)
		}
		for _, part := range m.Parts {
			if part.Type == dialect.PartToolCall {
				x.open = append(x.open[max(0, len(x.open)-openCalls):], part)
			}
		}
	}
}

// openCalls bounds how far back a tool span looks for the call that it answers.
const openCalls = 256

// addTool adds a tool's result, and its call too unless a reply made it.
func (x *transcript) addTool(s *turn.Span, bodies []freshBody) {
	call := dialect.Part{Type: dialect.PartToolCall, ID: s.Members.Text(dialect.GroupTool, "toolCallId"), Name: s.Facts.Name}
	result := dialect.Part{Type: dialect.PartToolResult, Name: call.Name}
	for _, body := range bodies {
		if messages := body.Messages(); len(messages) > 0 && body.Kind == dialect.KindToolResult {
			result.Text = messages[0].Parts[0].Text
		} else if len(messages) > 0 {
			call.Text = body.Text
		}
	}
	if i := x.callAnswered(call); i >= 0 {
		call = x.open[i]
		x.open = slices.Delete(x.open, i, i+1)
	} else if s.Parent == nil || s.Parent.Facts.Op != dialect.OpTool {
		x.add(s, dialect.Message{Role: dialect.RoleAssistant, Parts: []dialect.Part{call}})
	} else {
		return // a tool's own step, or the same call seen by a second library
	}
	// A result that the span lacks may still come in the next prompt.
	if result.ID = call.ID; result.Text != "" || s.Facts.Failed {
		x.add(s, dialect.Message{Role: dialect.RoleTool, Parts: []dialect.Part{result}})
	}
}

// callAnswered finds a tool span's call by its id, or else its name and arguments, or else its name.
func (x *transcript) callAnswered(call dialect.Part) int {
	arguments := fingerprint(call.Text)
	for _, same := range []func(dialect.Part) bool{
		func(p dialect.Part) bool { return p.ID != "" && p.ID == call.ID },
		func(p dialect.Part) bool { return p.Name == call.Name && fingerprint(p.Text) == arguments },
		func(p dialect.Part) bool { return p.Name == call.Name },
	} {
		if i := slices.IndexFunc(x.open, same); i >= 0 {
			return i
		}
	}
	return -1
}

// appendOuter keeps the question and the last word of a step that is no model call.
func appendOuter(outer []line, s *turn.Span, bodies []freshBody) []line {
	for _, body := range bodies {
		messages := body.Messages()
		if asked := askedIn(messages); body.Kind == dialect.KindPrompt && asked >= 0 {
			outer = append(outer, line{Message: messages[asked], span: s})
		} else if body.Kind == dialect.KindCompletion && len(messages) > 0 {
			outer = append(outer, line{Message: messages[len(messages)-1], span: s})
		}
	}
	return outer
}

// addOuter puts the first question before all else, and each answer where its step ended.
func (x *transcript) addOuter(outer []line, promptSeen, replySeen bool) {
	for _, l := range outer {
		isQuestion := l.Role == dialect.RoleUser
		isKnown := !slices.ContainsFunc(l.Parts, func(p dialect.Part) bool { return x.held[keysOf(l.Role, p)[0]] == 0 })
		if isKnown || isQuestion && promptSeen || !isQuestion && replySeen {
			continue
		}
		x.add(l.span, l.Message)
		rest := x.lines[:len(x.lines)-1]
		at := slices.IndexFunc(rest, func(other line) bool { return isQuestion || other.span.Start > max(l.span.Start, l.span.End) })
		if promptSeen = promptSeen || isQuestion; at >= 0 {
			x.lines = slices.Insert(rest, at, l)
		}
	}
}

// dropHeld removes the history that an earlier turn holds, and reports whether any may be left.
func dropHeld(lines []line, held map[partKey]int) (kept []line, doubtful bool) {
	for _, l := range lines {
		if l.resent != nil {
			parts, resent := l.Parts, l.resent
			l.Parts, l.resent = nil, nil
			for i, o := range resent {
				if !o.heldIn(held) {
					l.Parts, l.resent, doubtful = append(l.Parts, parts[i]), append(l.resent, o), true
				}
			}
		}
		if len(l.Parts) > 0 {
			kept = append(kept, l)
		}
	}
	return kept, doubtful
}
