// Package conversation reads what was said in a turn: each message once, who it was between, and which of
// them are the question and the answer. Its functions are pure.
//
// Every prompt resends what came before it, so reading has two steps. Read gives a turn's Transcript, which
// still has the history of its first prompt. Transcript.Messages takes out what earlier turns have shown.
package conversation

import (
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Message is something said in a turn. A tool's result is a message of its own, and has the ID of its call
// unless nothing tells which that is. No two calls of a turn have the same ID.
type Message struct {
	dialect.Message
	// SpanID is the span that it was first seen in.
	SpanID otlp.SpanID
	// Aside is nil in the conversation with the person.
	Aside *Aside
	// Failed marks the result of a tool that failed or, with no parts, a step that did. Error is the reason given.
	Failed bool
	Error  string
	// Given is a tool's result as the model got it, where that is not what the tool returned.
	Given string
	// Call is the call that a result answers, where an earlier turn made it.
	Call *dialect.Part
}

// Aside is a part of a turn that the person had no part in. Its messages lie together.
type Aside struct {
	Kind AsideKind
	Name string
	// SpanID is the span that it starts at.
	SpanID otlp.SpanID
}

// AsideKind says what an aside is.
type AsideKind string

// The kinds of aside.
const (
	// SubAgent works for a tool, or for another agent.
	SubAgent AsideKind = "agent"
	// Check is a guardrail or a judge.
	Check AsideKind = "check"
	// SideCall is any other model call that did not give the answer, such as a second opinion.
	SideCall AsideKind = "call"
	// Template is what the application made of the person's question for the model.
	Template AsideKind = "template"
)

// Text is a question or an answer, whole. It is empty unless its availability has text.
type Text struct {
	Availability dialect.Availability
	Text         string
}

// Gist is what a turn was asked, and what it answered.
type Gist struct{ Question, Answer Text }

// Transcript is one turn's messages. It holds no view of the turn, never changes, and is safe for concurrent use.
type Transcript struct {
	Gist
	// FinalCall is the model call that gave the answer, or else the last in the conversation with the person
	// that has a prompt. It is zero if there is none.
	FinalCall otlp.SpanID
	// Missing says why some or all of its messages cannot be shown, or is Available.
	Missing dialect.Availability

	// hasAnswer says that Answer is no stand-in, such as a tool call.
	hasAnswer bool
	lines     []*line
	// known has all that the turn said or resent.
	known keySet
	// answered has the calls that it made and got a result for.
	answered keySet
	// opening is its first prompt from the model's last word on.
	opening []key
	// wordings are the texts of its questions and replies, of which later turns may resend a part.
	wordings []wording
}

// Bytes is about how much memory the transcript holds.
func (t *Transcript) Bytes() int {
	const keyBytes, partBytes = 24, 512
	size := partBytes + len(t.Question.Text) + len(t.Answer.Text) + (len(t.known)+len(t.answered))*keyBytes
	for _, l := range t.lines {
		size += partBytes + len(l.given) + len(l.reason)
		for _, p := range l.parts {
			size += partBytes + len(p.Text) + len(p.URL)
		}
	}
	return size
}

// Read returns a turn's transcript. It holds a few prompts at a time, however many the turn has.
func Read(t *turn.Turn) (*Transcript, error) {
	r, err := newReader(t)
	if err != nil {
		return nil, err
	}
	return r.read(inOrder(t.Spans))
}

func textOf(text string) Text { return Text{dialect.AvailabilityOf(text), text} }

// FinalMessages returns the prompt of the turn's final call, whose content is given, and then the turn's answer.
func (t *Transcript) FinalMessages(call *dialect.Content) []dialect.Message {
	prompt, reply := call.Prompt(), call.Completion()
	if !t.hasAnswer || lastWord(reply) == t.Answer.Text || len(reply) == 0 && lastWord(prompt) == t.Answer.Text {
		return append(prompt, reply...)
	}
	return append(prompt, replyOf(t.Answer.Text))
}
