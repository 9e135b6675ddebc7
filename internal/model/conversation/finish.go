package conversation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// finish settles who said what to whom, and adds what only the steps around the calls tell.
func (r *reader) finish() error {
	main, answering := r.setAside()
	var steps []*step
	for _, d := range main {
		steps = append(steps, d.steps...)
	}
	steps = slices.DeleteFunc(steps, func(s *step) bool { return s.aside != nil })
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.start, b.start) })
	for _, s := range slices.Backward(steps) {
		if s.hasPrompt && (answering == nil || s == answering || !answering.hasPrompt) {
			r.FinalCall = s.span
			break
		}
	}
	if err := r.addQuestion(main); err != nil {
		return err
	}
	if !slices.ContainsFunc(steps, func(s *step) bool { return s.reply != "" }) {
		if err := r.addOuterReplies(); err != nil {
			return err
		}
	}
	r.addAnswer(answering)
	if err := r.addFailure(); err != nil {
		return err
	}
	r.lines = groupAsides(r.lines)
	withheld := r.frame.lostQuestion != dialect.Available && r.Question.Text == "" || r.frame.lostAnswer != dialect.Available && !r.hasAnswer
	if len(r.lines) == 0 || withheld {
		r.Missing = max(r.Missing, dialect.NotCaptured)
	}
	return nil
}

// addQuestion puts the person's question before all that the turn did about it.
func (r *reader) addQuestion(main []*dialogue) error {
	var opening []*line // the user's messages that the first call had to answer
	var first *step
	prompted := ""
	if i := slices.IndexFunc(main, func(d *dialogue) bool { return d.opening != nil }); i >= 0 {
		d := main[i]
		first = d.steps[slices.IndexFunc(d.steps, func(s *step) bool { return s.hasPrompt })]
		r.opening, prompted = d.opening, d.question
		r.moveToStart(first)
		opening = slices.DeleteFunc(slices.Clone(r.lines), func(l *line) bool {
			return l.step != first || l.doubt != opensTurn || l.role != dialect.RoleUser
		})
	}
	for _, l := range r.lines {
		if l.doubt == opensTurn && l.step != first {
			l.doubt = isNew
		}
	}
	f := &r.frame
	if f.asker == nil && prompted != "" {
		if err := f.askChains(prompted); err != nil {
			return err
		}
	}
	if f.asker == nil && prompted == "" {
		if err := r.askOuterSteps(); err != nil {
			return err
		}
	}
	question := spoken(f.question)
	isQuestion := func(text string) bool {
		return text == question || slices.ContainsFunc(f.question.Parts, func(p dialect.Part) bool { return strings.TrimSpace(p.Text) == text })
	}
	switch sent := slices.IndexFunc(opening, func(l *line) bool { return isQuestion(spoken(l.message())) }); {
	case f.asker == nil:
		question = prompted
	case sent >= 0:
		question = spoken(opening[sent].message())
	case len(opening) > 0 || question != prompted:
		r.insertQuestion(opening)
	}
	r.Question = r.textOr(question, max(f.lostQuestion, r.lostPrompt), dialect.RoleUser)
	return nil
}

// moveToStart puts the prompt of the first call before the tools and checks that ran ahead of it.
func (r *reader) moveToStart(first *step) {
	rank := func(l *line) int {
		if l.step == first && l.doubt != isNew {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(r.lines, func(a, b *line) int { return cmp.Compare(rank(a), rank(b)) })
}

// insertQuestion adds the question that the frame took, before what the model got in its place.
func (r *reader) insertQuestion(inItsPlace []*line) {
	question := r.add(source{span: r.frame.asker.ID}, r.frame.question, isNew, nil)
	if question == nil {
		return
	}
	r.wordings = append(r.wordings, wordingsOf(r.frame.question)...)
	rest := r.lines[:len(r.lines)-1]
	at := slices.IndexFunc(rest, func(l *line) bool { return l.doubt != mayBeHistory || l.asideOrNil() != nil })
	if len(inItsPlace) > 0 {
		at = slices.Index(rest, inItsPlace[0])
		template := &Aside{Kind: Template, SpanID: inItsPlace[0].span}
		for _, l := range inItsPlace {
			l.aside = template
		}
	}
	if at >= 0 {
		r.lines = slices.Insert(rest, at, question)
	}
}

// outerTries bounds how many steps are opened in search of a question.
const outerTries = 8

// askOuterSteps looks for the question in any step that is no model call, and takes a program's data as a last resort.
func (r *reader) askOuterSteps() error {
	tries := 0
	for _, s := range r.turn.Spans {
		if IsCall(s) || !s.HasPrompt && !s.HasCompletion || r.tree.servesTool(s) {
			continue
		}
		content, err := s.Open()
		if err != nil {
			return err
		}
		r.lostPrompt = max(r.lostPrompt, dialect.Lost(content.PromptBodies(new(dialect.Renderer))))
		for _, messages := range [...][]dialect.Message{content.Prompt(), content.Completion()} {
			question, found := lastQuestion(messages)
			if plain := found && !isState(question.Text()); plain || found && r.frame.asker == nil {
				if r.frame.question, r.frame.asker = question, s; plain {
					return nil
				}
			}
		}
		if tries++; tries == outerTries {
			break
		}
	}
	return nil
}

// addOuterReplies adds what the steps that are no model calls gave, each where it ended.
func (r *reader) addOuterReplies() error {
	starts := make(map[otlp.SpanID]int64, len(r.turn.Spans))
	for _, s := range r.turn.Spans {
		starts[s.ID] = s.Start
	}
	ended := func(s *turn.Span) int64 { return max(s.Start, s.End) }
	for _, s := range slices.SortedStableFunc(slices.Values(r.turn.Spans), func(a, b *turn.Span) int { return cmp.Compare(ended(a), ended(b)) }) {
		if IsCall(s) || !s.HasCompletion || s == r.frame.answerer || r.tree.servesTool(s) {
			continue
		}
		content, err := s.Open()
		if err != nil {
			return err
		}
		r.lostReply = max(r.lostReply, dialect.Lost(content.CompletionBodies()))
		text := lastWord(content.Completion())
		isKnown := func(p linePart) bool { return !s.Facts.Step && (r.known[p.key] || isState(text)) }
		if reply := r.add(source{span: s.ID}, replyOf(text), isNew, isKnown); reply != nil {
			rest := r.lines[:len(r.lines)-1]
			if at := slices.IndexFunc(rest, func(l *line) bool { return l.doubt == isNew && starts[l.span] > ended(s) }); at >= 0 {
				r.lines = slices.Insert(rest, at, reply)
			}
		}
	}
	return nil
}

func replyOf(text string) dialect.Message {
	return dialect.Message{Role: dialect.RoleAssistant, Parts: []dialect.Part{{Type: dialect.PartText, Text: text}}}
}

// addAnswer adds what the frame gave, unless that is the last reply.
func (r *reader) addAnswer(answering *step) {
	f, last := &r.frame, ""
	for _, l := range slices.Backward(r.lines) {
		if l.role == dialect.RoleAssistant && l.doubt == isNew && l.asideOrNil() == nil {
			if last = spoken(l.message()); last != "" {
				break
			}
		}
	}
	answer := last
	if f.saysAnswer() || last == "" && answering == nil {
		answer = f.answer
	}
	if answer != last && answer != "" {
		r.add(source{span: f.answerer.ID}, replyOf(answer), isNew, nil)
		r.wordings = append(r.wordings, wording{dialect.RoleAssistant, answer})
	}
	if r.lostReply > dialect.NotCaptured && !f.saysAnswer() {
		answer = "" // an earlier reply is not the answer
	}
	r.hasAnswer = answer != ""
	r.Answer = r.textOr(answer, max(f.lostAnswer, r.lostReply), dialect.RoleAssistant)
}

// textOr returns a text, or else why there is none, or else whatever a role last had, such as a tool call.
func (r *reader) textOr(text string, lost dialect.Availability, role string) Text {
	if text != "" {
		return textOf(text)
	}
	if lost > dialect.NotCaptured {
		return Text{Availability: lost}
	}
	for _, l := range slices.Backward(r.lines) {
		if l.role != role || l.step == nil || l.doubt == mayBeHistory {
			continue
		}
		if text := l.message().FullText(); text != "" && dialect.Absence(text) == dialect.Available {
			return textOf(text)
		}
	}
	return Text{Availability: dialect.NotCaptured}
}

// addFailure ends a turn that failed with its reason, unless a call in it has given that.
func (r *reader) addFailure() error {
	root := r.turn.Root
	if root == nil || !root.Facts.Failed {
		return nil
	}
	for _, s := range slices.Compact([]*turn.Span{turn.Cause(root), root}) {
		content, err := s.Open()
		if err != nil {
			return err
		}
		reason := content.ErrorMessage()
		if !slices.ContainsFunc(r.lines, func(l *line) bool {
			return l.failed && l.asideOrNil() == nil && (l.span == s.ID || strings.Contains(l.reason, reason) || l.reason != "" && strings.Contains(reason, l.reason))
		}) && (reason != "" || s == root) {
			r.lines = append(r.lines, &line{source: source{span: s.ID}, role: dialect.RoleAssistant, failed: true, reason: strings.Clone(reason)})
		}
	}
	return nil
}
