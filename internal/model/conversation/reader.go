package conversation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// reader makes a transcript, span by span.
type reader struct {
	*Transcript
	turn    *turn.Turn
	tree    *tree
	frame   frame
	prompts dialect.PromptReader

	dialogues []*dialogue
	// recent are the dialogues that a call can go on with, the latest last.
	recent []*dialogue
	asides map[*turn.Span]*Aside // by scope
	// open are the tool calls that no prompt has resent yet, and unclaimed the results whose call nothing tells.
	open      []openCall
	unclaimed []*line
	// lostPrompt and lostReply say why the first prompt and the last reply have no text.
	lostPrompt, lostReply dialect.Availability
}

func newReader(t *turn.Turn) (*reader, error) {
	f, err := frameOf(t)
	r := &reader{Transcript: &Transcript{known: keySet{}, answered: keySet{}}, turn: t, tree: newTree(t), frame: f, asides: map[*turn.Span]*Aside{}}
	if lost := max(f.lostQuestion, f.lostAnswer); lost > dialect.NotCaptured { // what it did not capture, the calls may have
		r.Missing = lost
	}
	return r, err
}

func (r *reader) read(spans []*turn.Span) (*Transcript, error) {
	for _, s := range spans {
		var err error
		switch {
		case IsCall(s):
			err = r.readCall(s)
		case s.Facts.Op == dialect.OpTool, s.Facts.Op == dialect.OpRetrieval && s.Facts.Failed:
			err = r.readTool(s)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return r.Transcript, nil
}

// sourceOf returns where a span's lines were seen, and its scope.
func (r *reader) sourceOf(s *turn.Span) (source, *turn.Span, error) {
	scope, err := r.tree.scopeOf(s)
	if scope != nil && r.asides[scope] == nil {
		r.asides[scope] = r.tree.asideOf(scope, s)
	}
	return source{span: s.ID, aside: r.asides[scope]}, scope, err
}

func (r *reader) readCall(s *turn.Span) error {
	content, err := s.Open()
	if err != nil {
		return err
	}
	prompt, lostPrompt := r.prompts.Prompt(content)
	reply, lostReply := content.Completion(), dialect.Lost(content.CompletionBodies())
	from, scope, err := r.sourceOf(s)
	if err != nil {
		return err
	}
	if r.Missing = max(r.Missing, lostPrompt, lostReply); scope == nil {
		if len(r.dialogues) == 0 && len(prompt) == 0 {
			r.lostPrompt = max(r.lostPrompt, lostPrompt)
		}
		r.lostReply = lostReply
	}
	if len(prompt)+len(reply) == 0 && !s.Facts.Failed {
		return nil
	}
	start := slices.IndexFunc(prompt, func(m dialect.Message) bool { return !m.IsInstruction() })
	if start < 0 {
		start = len(prompt)
	}
	d := r.dialogueOf(s, scope, prompt[:start], prompt[start:])
	from.step = &step{span: s.ID, model: s.Facts.Model, start: s.Start, hasPrompt: len(prompt) > 0}
	for _, m := range prompt[:start] {
		r.add(from, m, mayBeHistory, func(p linePart) bool { return r.known[p.key] })
	}
	if start < len(prompt) {
		r.readPrompt(d, from, prompt[start:])
	}
	d.steps = append(d.steps, from.step)
	r.readReply(d, from, reply)
	if s.Facts.Failed {
		r.lines = append(r.lines, &line{source: from, role: dialect.RoleAssistant, failed: true, reason: strings.Clone(content.ErrorMessage())})
	}
	return nil
}

func (r *reader) readReply(d *dialogue, from source, reply []dialect.Message) {
	for _, m := range reply {
		l := r.add(from, m, isNew, nil)
		if l == nil {
			continue
		}
		for i := range l.parts {
			p := &l.parts[i]
			d.replied[p.key] = true
			switch p.Type {
			case dialect.PartToolCall:
				from.step.calledTools = true
				r.keepOpen(openCall{p.call, d, d.scope, d.agent})
			case dialect.PartToolResult: // of a tool that the provider ran
				p.call = r.openByID(p.ID).toolCall
			default:
			}
		}
		kept := l.message()
		wordings := wordingsOf(kept)
		if d.prefill != "" {
			wordings = append(wordings, wording{m.Role, d.prefill + joinParts(kept, "")})
		}
		d.wordings, r.wordings = append(d.wordings, wordings...), append(r.wordings, wordings...)
		from.step.reply = cmp.Or(spoken(kept), from.step.reply)
	}
}

// add adds a message less the parts that skip picks. It returns nil if there are no others.
func (r *reader) add(from source, m dialect.Message, doubt doubt, skip func(linePart) bool) *line {
	var kept []dialect.Part
	var keys []key
	for _, part := range m.Parts {
		p := linePart{Part: part, key: partKey(m.Role, part)}
		if part.Type == dialect.PartText && part.Text == "" || skip != nil && skip(p) {
			continue
		}
		kept, keys = append(kept, part), append(keys, p.key)
	}
	if m.Parts = kept; len(kept) == 0 {
		return nil
	}
	m = m.Clone()
	l := &line{source: from, role: m.Role, name: m.Name, finish: m.Finish, doubt: doubt, parts: make([]linePart, len(kept))}
	for i, part := range m.Parts {
		if l.parts[i] = (linePart{Part: part, key: keys[i]}); part.Type == dialect.PartToolCall {
			l.parts[i].call = &toolCall{Part: part, key: keys[i], source: from}
		}
		l.parts[i].addTo(r.known)
	}
	r.lines = append(r.lines, l)
	return l
}
