package conversation

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// promptReading adds what is new in one prompt of a dialogue.
type promptReading struct {
	*reader
	dialogue *dialogue
	from     source
	// pending are the calls that the prompt may resend, and sent those that it has had and not yet answered.
	pending []*toolCall
	sent    []sentCall
	results []pendingResult
	// introduced has the history that was not known before this prompt, which is shown as often as it has it.
	introduced keySet
	// movedOn says that the prompt has had a reply that no earlier one had, so that all after it is new.
	movedOn bool
	// resultsOnly says that it has no reply, as where the provider keeps the history.
	resultsOnly bool
}

type pendingResult struct {
	dialect.Part
	doubt    doubt
	position int
}

func (r *reader) readPrompt(d *dialogue, from source, prompt []dialect.Message) {
	p := promptReading{reader: r, dialogue: d, from: from, pending: r.pendingFor(d), introduced: keySet{}}
	shared := sharedMessages(d.prompt, prompt)
	p.resultsOnly = !slices.ContainsFunc(prompt, func(m dialect.Message) bool { return m.Role == dialect.RoleAssistant })
	prefill := ""
	if last := prompt[len(prompt)-1]; last.Role == dialect.RoleAssistant && len(last.Parts) == 1 {
		prefill = strings.Clone(last.Text())
	}
	switch {
	case d.prompt == nil:
		p.readFirst(prompt, prefill != "")
	case p.resultsOnly && prompt[0].Role == dialect.RoleTool && len(p.pending) > 0:
		shared = 0
		fallthrough
	case shared == len(d.prompt):
		for _, m := range prompt[shared:] {
			p.read(m, isNew, true, 0)
		}
	default:
		p.readRewritten(prompt, shared)
	}
	p.addResults()
	r.close(d)
	d.prompt, d.prefill, d.wordings = prompt, prefill, nil
	clear(d.replied)
}

func (p *promptReading) readFirst(prompt []dialect.Message, prefilled bool) {
	spokenBefore := prompt
	if prefilled {
		spokenBefore = prompt[:len(prompt)-1]
	}
	d := p.dialogue
	lastRun, tail := lastReplyIn(spokenBefore)
	d.hasHistory, d.opening = tail > 0, []key{messageKey(prompt[lastRun:tail]...)}
	if question, found := lastQuestion(prompt); found {
		d.question = spoken(question)
	}
	for i, m := range prompt {
		if i < tail {
			p.read(m, mayBeHistory, i >= lastRun, 0)
		} else {
			p.read(m, opensTurn, false, len(d.opening))
			d.opening = append(d.opening, messageKey(m))
		}
	}
}

// readRewritten reads a prompt that has trimmed or changed the history of the one before.
func (p *promptReading) readRewritten(prompt []dialect.Message, shared int) {
	lastRun, tail := lastReplyIn(prompt)
	start, _ := lastReplyIn(prompt[:shared]) // with the calls that its results answer
	for i := start; i < len(prompt); i++ {
		if i == lastRun {
			p.addResults()
			p.movedOn = false
		}
		if i >= tail && p.movedOn {
			p.read(prompt[i], isNew, false, 0)
		} else {
			p.read(prompt[i], mayBeHistory, i >= lastRun, 0)
		}
	}
}

// read adds a message, which may be the model's latest reply.
func (p *promptReading) read(m dialect.Message, doubt doubt, mayBeReply bool, position int) {
	own := m
	own.Parts = nil
	for _, part := range m.Parts {
		if part.Type == dialect.PartToolResult {
			p.results = append(p.results, pendingResult{part, doubt, position})
		} else {
			own.Parts = append(own.Parts, part)
		}
	}
	if len(own.Parts) == 0 {
		return
	}
	// Results come before what the user adds to them, and after the calls of an assistant's own message.
	if m.Role != dialect.RoleAssistant || len(own.Parts) == len(m.Parts) {
		p.addResults()
	}
	mayBeReply = mayBeReply && m.Role == dialect.RoleAssistant
	l := p.add(p.from, own, doubt, func(part linePart) bool {
		if mayBeReply && p.isReply(part) {
			p.movedOn = true
			part.addTo(p.known)
			return true
		}
		old := doubt == mayBeHistory && p.isOld(part)
		if old && part.Type == dialect.PartToolCall {
			call := dialect.Message{Parts: []dialect.Part{part.Part}}.Clone().Parts[0]
			p.sent = append(p.sent, sentCall{part.ID, &toolCall{Part: call, key: part.key, source: p.from}})
		}
		return old
	})
	if l == nil {
		return
	}
	l.position, p.movedOn = position, p.movedOn || mayBeReply
	for _, part := range l.parts {
		if part.call != nil {
			p.sent = append(p.sent, sentCall{part.ID, part.call})
		}
	}
	if doubt != mayBeHistory {
		p.wordings = append(p.wordings, wordingsOf(l.message())...)
	}
}

// isOld reports a part that the turn had before this prompt.
func (p *promptReading) isOld(part linePart) bool {
	if part.knownTo(p.known) && !p.introduced[part.key] {
		return true
	}
	p.introduced[part.key] = true
	return false
}

// isReply reports a part that the model has just said.
func (p *promptReading) isReply(part linePart) bool {
	if part.Type != dialect.PartToolCall {
		return p.dialogue.said(part)
	}
	i := matchingCall(p.pending, part.Part)
	if i < 0 && part.Text == "" { // a history of names alone
		i = slices.IndexFunc(p.pending, func(call *toolCall) bool { return call.Name == part.Name })
	}
	if i < 0 {
		return false
	}
	p.pending[i].resent = true
	p.sent = append(p.sent, sentCall{part.ID, p.pending[i]})
	p.pending = slices.Delete(p.pending, i, i+1)
	return true
}

// addResults adds the results that have come since the last call.
func (p *promptReading) addResults() {
	if len(p.results) == 0 {
		return
	}
	if p.resultsOnly {
		for _, call := range p.pending {
			p.sent = append(p.sent, sentCall{call.ID, call})
		}
	}
	parts := make([]dialect.Part, len(p.results))
	for i, result := range p.results {
		parts[i] = result.Part
	}
	calls, unanswered := pairResults(parts, p.sent)
	for i, result := range p.results {
		part := linePart{result.Part, partKey(dialect.RoleTool, result.Part), calls[i]}
		switch {
		case part.call != nil && p.takeResult(part.call, result.Text, p.sent):
		case part.call == nil && p.isAccountedFor(result.Part, unanswered):
		case result.doubt == mayBeHistory && (part.call == nil || !part.call.resent) && p.isOld(part):
		default:
			l := p.addResult(p.from, result.Part, part.call)
			if l.position = result.position; part.call == nil || !part.call.resent {
				l.doubt = result.doubt
			}
		}
		part.addTo(p.known)
	}
	p.sent, p.results = nil, nil
}
