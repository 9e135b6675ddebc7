package conversation

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// setAside tells the dialogues that are with the person from the others, and finds the call that gave the answer.
// Where nothing tells, a dialogue is taken to be with the person, so that it is not folded away.
func (r *reader) setAside() (main []*dialogue, answering *step) {
	candidates := slices.DeleteFunc(slices.Clone(r.dialogues), func(d *dialogue) bool { return d.scope != nil })
	answerer, answering := answeringStep(candidates, r.frame.answer)
	if answerer != nil {
		main = []*dialogue{answerer}
		if later := answerer.steps[slices.Index(answerer.steps, answering)+1:]; len(later) > 0 {
			setStepsAside(later, SideCall, later[0].model)
		}
	} else {
		main = r.likelyMain(candidates)
	}
	instructions := keySet{}
	for _, d := range main {
		instructions[d.instructions] = d.instructions != 0
	}
	return slices.DeleteFunc(candidates, func(d *dialogue) bool {
		late := answering != nil && d.first.Start > answering.start
		switch {
		case slices.Contains(main, d), instructions[d.instructions] && !late:
			return false
		case d.agent != nil && d.agent != r.turn.Root && !slices.ContainsFunc(main, func(m *dialogue) bool { return m.agent == d.agent }):
			setStepsAside(d.steps, SubAgent, agentName(d.agent))
		case d.first.Parent != nil && d.first.Parent != d.agent && d.first.Parent != r.turn.Root:
			setStepsAside(d.steps, SideCall, d.first.Parent.Name)
		default:
			setStepsAside(d.steps, SideCall, d.first.Facts.Model)
		}
		return true
	}), answering
}

func setStepsAside(steps []*step, kind AsideKind, name string) {
	aside := &Aside{kind, name, steps[0].span}
	for _, s := range steps {
		s.aside = aside
	}
}

// answeringStep finds the last call whose reply is the turn's answer, or else the last whose reply is most of it.
func answeringStep(dialogues []*dialogue, answer string) (*dialogue, *step) {
	for _, gave := range [...]func(reply string) bool{
		func(reply string) bool { return reply == answer },
		func(reply string) bool {
			return len(reply) > len(answer)/2 && strings.Contains(answer, reply) || len(answer) > len(reply)/2 && quotes(reply, answer)
		},
	} {
		for _, d := range slices.Backward(dialogues) {
			for _, s := range slices.Backward(d.steps) {
				if s.reply != "" && answer != "" && gave(s.reply) {
					return d, s
				}
			}
		}
	}
	return nil, nil
}

// comparedDialogues bounds how many single calls are searched for each other's texts.
const comparedDialogues = 16

// likelyMain picks the dialogues that are with the person where the turn does not say what it answered.
func (r *reader) likelyMain(candidates []*dialogue) []*dialogue {
	agents := map[otlp.SpanID]bool{}
	for _, d := range candidates {
		if d.agent != nil {
			agents[d.agent.ID] = true
		}
	}
	outer := slices.DeleteFunc(slices.Clone(candidates), func(d *dialogue) bool {
		employer := r.tree.above[d.agent].agent
		return employer != nil && agents[employer.ID]
	})
	if chats := slices.DeleteFunc(slices.Clone(outer), (*dialogue).isSingleCall); len(chats) > 0 {
		if last := outer[len(outer)-1]; !chats[len(chats)-1].hasAnswered() && last.isSingleCall() {
			chats = append(chats, last)
		}
		return chats
	}
	if len(outer) > comparedDialogues {
		return outer
	}
	return slices.DeleteFunc(slices.Clone(outer), func(d *dialogue) bool { return slices.ContainsFunc(outer, d.judges) })
}

// isSingleCall reports one request and its reply, with no tools and no history.
func (d *dialogue) isSingleCall() bool {
	replies := 0
	for _, s := range d.steps {
		if s.calledTools {
			return false
		} else if s.reply != "" {
			replies++
		}
	}
	return replies <= 1 && !d.hasHistory
}

func (d *dialogue) lastStep() *step { return d.steps[len(d.steps)-1] }

// hasAnswered is also true of a dialogue that ended in failure, which no other call then speaks for.
func (d *dialogue) hasAnswered() bool { return !d.lastStep().calledTools }

// verdictWords is the longest reply that reads as a verdict.
const verdictWords = 3

// judges reports a call that quotes another's question or reply, and gives no more than a verdict.
func (d *dialogue) judges(other *dialogue) bool {
	verdict, reply := d.lastStep().reply, other.lastStep().reply
	return verdict != "" && len(verdict) < len(reply) && len(strings.Fields(verdict)) <= verdictWords && d.question != other.question &&
		(quotes(d.question, reply) || d.first.Start < other.first.Start && quotes(d.question, other.question))
}

// groupAsides brings the lines of each aside together where it starts, or before the result of the tool that it served.
func groupAsides(lines []*line) []*line {
	groups, byTool := map[*Aside][]*line{}, map[otlp.SpanID]*Aside{}
	for _, l := range lines {
		if aside := l.asideOrNil(); aside != nil {
			groups[aside], byTool[aside.SpanID] = append(groups[aside], l), aside
		}
	}
	grouped := make([]*line, 0, len(lines))
	addGroup := func(aside *Aside) {
		grouped = append(grouped, groups[aside]...)
		delete(groups, aside)
	}
	for _, l := range lines {
		if aside := l.asideOrNil(); aside != nil {
			addGroup(aside)
			continue
		}
		if served := byTool[l.span]; l.role == dialect.RoleTool && served != nil && served.Kind == SubAgent {
			addGroup(served)
		}
		grouped = append(grouped, l)
	}
	return grouped
}
