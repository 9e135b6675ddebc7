package conversation

import (
	"slices"

	"github.com/lenscol/lenscol/internal/model/turn"
)

// endCalls is how many model calls at each end of a turn are read for its gist.
const endCalls = 4

// GistOf returns a turn's gist as Read does, but from its root or else from the calls at its ends, since a list
// asks for many.
func GistOf(t *turn.Turn) (Gist, error) {
	r, err := newReader(t)
	if err != nil {
		return Gist{}, err
	}
	if r.frame.saysAll() {
		return Gist{textOf(spoken(r.frame.question)), textOf(r.frame.answer)}, nil
	}
	calls := slices.DeleteFunc(inOrder(t.Spans), func(s *turn.Span) bool { return !IsCall(s) || !s.HasPrompt && !s.HasCompletion })
	if own := slices.DeleteFunc(slices.Clone(calls), r.tree.servesTool); len(own) > 0 {
		calls = own
	}
	if f := &r.frame; len(calls) > 0 && f.asker == nil && f.answerer == nil && f.chains == nil {
		if gist, told, err := gistOfLoop(calls[0], calls[len(calls)-1], t.Root); told || err != nil {
			return gist, err
		}
	}
	if len(calls) > 2*endCalls {
		calls = slices.Delete(calls, endCalls, len(calls)-endCalls)
	}
	transcript, err := r.read(calls)
	if err != nil {
		return Gist{}, err
	}
	return transcript.Gist, nil
}

// gistOfLoop tells the gist of the commonest turn, one agent's loop, whose last prompt starts with its first.
func gistOfLoop(first, last, root *turn.Span) (gist Gist, told bool, err error) {
	if first != root && (first.Parent != root || last.Parent != root) {
		return gist, false, nil
	}
	opening, err := first.Open()
	if err != nil {
		return gist, false, err
	}
	closing := opening
	if last != first {
		if closing, err = last.Open(); err != nil || !closing.Extends(opening) {
			return gist, false, err
		}
	}
	question, _ := lastQuestion(opening.Prompt())
	gist = Gist{textOf(spoken(question)), textOf(lastWord(closing.Completion()))}
	return gist, gist.Question.Text != "" && gist.Answer.Text != "", nil
}
