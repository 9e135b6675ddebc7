package conversation

import (
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// dialogue is a series of model calls, each of which goes on from the one before.
type dialogue struct {
	first        *turn.Span
	scope, agent *turn.Span
	steps        []*step
	// instructions is that of the first call, and 0 if it had none.
	instructions key
	// question is the user's latest message in the first prompt, and hasHistory says that a reply came before it.
	question   string
	hasHistory bool
	opening    []key

	// prompt is the latest, less its instructions. It is nil once the dialogue is no longer recent.
	prompt []dialect.Message
	// prefill is how the prompt had the reply start.
	prefill string
	// replied and wordings have what the model has said since.
	replied  keySet
	wordings []wording
}

// recentDialogues is how many can take turns, each of which holds a prompt.
const recentDialogues = 16

// dialogueOf returns the dialogue that a call goes on with, which may be a new one.
func (r *reader) dialogueOf(s, scope *turn.Span, instructions, prompt []dialect.Message) *dialogue {
	d := &dialogue{first: s, scope: scope, agent: r.tree.above[s].agent, instructions: messageKey(instructions...), replied: keySet{}}
	best, bestFit := -1, noFit
	for i, earlier := range slices.Backward(r.recent) {
		if fit := r.fitOf(earlier, d, prompt); fit > bestFit {
			best, bestFit = i, fit
		}
	}
	if best >= 0 {
		d = r.recent[best]
		r.recent = slices.Delete(r.recent, best, best+1)
	} else if r.dialogues = append(r.dialogues, d); len(r.recent) == recentDialogues {
		r.recent[0].prompt, r.recent = nil, r.recent[1:]
	}
	r.recent = append(r.recent, d)
	return d
}

// fit is how surely a prompt goes on with a dialogue.
type fit uint8

const (
	noFit fit = iota
	// rewritesHistory has the same instructions, and some history.
	rewritesHistory
	// resendsReply has the last reply, after a history that was trimmed or changed.
	resendsReply
	// resendsPrompt has all of the last prompt, and maybe more.
	resendsPrompt
	resendsBoth
)

func (r *reader) fitOf(d, fresh *dialogue, prompt []dialect.Message) fit {
	if d.scope != fresh.scope {
		return noFit
	}
	if len(prompt) == 0 { // only its reply was captured
		if d.agent == fresh.agent {
			return rewritesHistory
		}
		return noFit
	}
	instructed := d.instructions == fresh.instructions
	shared := sharedMessages(d.prompt, prompt)
	lastRun, tail := lastReplyIn(prompt)
	hasReply := (lastRun >= shared || shared < len(d.prompt)) && r.holdsReply(d, prompt[lastRun:], lastRun == tail)
	switch extends := shared == len(d.prompt) && shared > 0; {
	case extends && hasReply:
		return resendsBoth
	case extends && (instructed || tail > shared):
		return resendsPrompt
	case hasReply:
		return resendsReply
	case instructed && (d.instructions != 0 || d.agent == fresh.agent && d.first.Parent == fresh.first.Parent) && tail > 0:
		return rewritesHistory
	}
	return noFit
}

// holdsReply reports that some messages have a dialogue's last reply. An API that keeps the history itself is sent
// only the results of that reply's calls.
func (r *reader) holdsReply(d *dialogue, messages []dialect.Message, resultsOnly bool) bool {
	for _, m := range messages {
		for _, p := range m.Parts {
			if m.Role == dialect.RoleAssistant && d.said(linePart{Part: p, key: partKey(m.Role, p)}) {
				return true
			}
			if resultsOnly && p.Type == dialect.PartToolResult && r.openByID(p.ID).dialogue == d {
				return true
			}
		}
	}
	return false
}

func (d *dialogue) said(p linePart) bool {
	return d.replied[p.key] || repeats(dialect.RoleAssistant, p.Part, d.wordings)
}

// lastReplyIn returns where a prompt's last run of the assistant's messages starts and ends. Both are 0 if it has none.
func lastReplyIn(prompt []dialect.Message) (start, end int) {
	for end = len(prompt); end > 0 && prompt[end-1].Role != dialect.RoleAssistant; {
		end--
	}
	for start = end; start > 0 && prompt[start-1].Role == dialect.RoleAssistant; {
		start--
	}
	return start, end
}
