package conversation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// frame is what the steps around all of a turn's model calls say that they took and gave: the root, or else
// an agent inside it.
type frame struct {
	// question is the person's latest message, and asker the step that took it.
	question dialect.Message
	asker    *turn.Span
	// answer is what answerer gave. With isState it is no text for a person, but can tell which call gave that.
	answer   string
	answerer *turn.Span
	isState  bool
	// chains are the other steps around the calls. Their input may be the question, or any state.
	chains []*turn.Span
	// lostQuestion and lostAnswer say why a step's content has no text.
	lostQuestion, lostAnswer dialect.Availability
}

// frameDepth bounds how many nested steps are opened.
const frameDepth = 6

func frameOf(t *turn.Turn) (f frame, err error) {
	for _, s := range stepsAroundCalls(t) {
		if s.Facts.Op == dialect.OpOther && !s.HasPrompt && !s.HasCompletion {
			f.chains = append(f.chains, s)
			continue
		}
		if (f.asker != nil || !s.HasPrompt) && (f.saysAnswer() || !s.HasCompletion) {
			continue
		}
		content, err := s.Open()
		if err != nil {
			return f, err
		}
		if f.asker == nil {
			prompt, lost := new(dialect.PromptReader).Prompt(content)
			f.lostQuestion = max(f.lostQuestion, lost)
			if question, found := lastQuestion(prompt); found && !isState(question.Text()) {
				f.question, f.asker = question, s
			}
		}
		if !f.saysAnswer() {
			f.lostAnswer = max(f.lostAnswer, dialect.Lost(content.CompletionBodies()))
			if answer := lastWord(content.Completion()); answer != "" {
				f.answer, f.answerer, f.isState = strings.Clone(answer), s, isState(answer)
			}
		}
	}
	return f, nil
}

// stepsAroundCalls returns the root, and then each step below it that holds all the model calls.
func stepsAroundCalls(t *turn.Turn) (steps []*turn.Span) {
	holdsCall := map[*turn.Span]bool{}
	for _, s := range t.Spans {
		if IsCall(s) {
			for ; s != nil && !holdsCall[s]; s = s.Parent {
				holdsCall[s] = true
			}
		}
	}
	only := func(spans []*turn.Span) *turn.Span {
		if spans = slices.DeleteFunc(slices.Clone(spans), func(s *turn.Span) bool { return !holdsCall[s] }); len(spans) == 1 {
			return spans[0]
		}
		return nil
	}
	s := t.Root
	if s == nil {
		s = only(t.Top)
	}
	for ; s != nil && len(steps) < frameDepth && s.Facts.Op < dialect.OpTool && !IsCall(s); s = only(s.Children) {
		if s != t.Root && checkName.MatchString(s.Name) {
			break
		}
		steps = append(steps, s)
	}
	return steps
}

func (f *frame) saysAnswer() bool { return f.answer != "" && !f.isState }

// saysAll reports that no model call can change the gist. A question of several parts may be a function's
// arguments, of which only a prompt can tell the person's.
func (f *frame) saysAll() bool {
	return f.saysAnswer() && len(f.question.Parts) == 1 && spoken(f.question) != ""
}

// askChains takes a chain's input for the question if a prompt quotes it.
func (f *frame) askChains(prompted string) error {
	for _, s := range f.chains {
		content, err := s.Open()
		if err != nil {
			return err
		}
		if question, found := lastQuestion(content.Input()); found && quotes(prompted, spoken(question)) {
			f.question, f.asker = question, s
			break
		}
	}
	return nil
}

// Asked returns the place of the person's latest message in a prompt, if nothing has answered it, or -1.
func Asked(prompt []dialect.Message) int {
	for i, m := range slices.Backward(prompt) {
		if m.Role == dialect.RoleAssistant {
			break
		} else if isSpokenByUser(m) {
			return i
		}
	}
	return -1
}

// isSpokenByUser tells the user's own words from the tool results that some providers send in that role.
func isSpokenByUser(m dialect.Message) bool {
	return m.Role == dialect.RoleUser && slices.ContainsFunc(m.Parts, func(p dialect.Part) bool { return p.Type != dialect.PartToolResult })
}

// lastQuestion returns the user's latest message.
func lastQuestion(messages []dialect.Message) (question dialect.Message, found bool) {
	for _, m := range slices.Backward(messages) {
		if isSpokenByUser(m) {
			return m.Clone(), true
		}
	}
	return question, false
}

// lastWord returns the text that some messages end in, if that is the assistant's.
func lastWord(messages []dialect.Message) string {
	if len(messages) == 0 || messages[len(messages)-1].Role != dialect.RoleAssistant {
		return ""
	}
	m := messages[len(messages)-1]
	for i, p := range slices.Backward(m.Parts) {
		if p.Type == dialect.PartToolResult { // one message for all the steps of an agent
			m.Parts = m.Parts[i+1:]
			break
		}
	}
	return spoken(m)
}

// spoken returns a message's text, or "" if that is blank or withheld. A reply's parts are pieces of one text.
func spoken(m dialect.Message) string {
	text := m.Text()
	if m.Role == dialect.RoleAssistant {
		text = joinParts(m, "")
	}
	if text = strings.TrimSpace(text); dialect.Absence(text) != dialect.Available {
		return ""
	}
	return text
}

// isState reports a program's data, as JSON or as Python prints it.
func isState(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" || text[0] != '{' && text[0] != '[' {
		return printedValue.MatchString(text)
	}
	rest := strings.TrimSpace(text[1:])
	return rest != "" && strings.ContainsAny(rest[:1], `"'{[]}`) || text == "[object Object]"
}

// printedValue matches an object as Python prints it, and what a function gives that has nothing to say.
var printedValue = regexp.MustCompile(`^((null|None|undefined|true|false|True|False)$|[A-Z]\w*\(\w+=|<[\w.<> ]+ at 0x)`)
