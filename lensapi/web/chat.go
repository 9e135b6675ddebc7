package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
)

// beat is one block of a chat: what someone said, or a tool's call with its result.
type beat struct {
	Role, Name string
	Parts      []query.Part

	Call, Result *query.Part
	Failed       bool
	// Open shows a call unfolded.
	Open bool

	// Link leads to the span, where the chat is of a whole turn.
	Link string
	// last is the place of the latest message that it draws on.
	last int
}

func (b *beat) isTool() bool { return b.Call != nil || b.Result != nil }

func (b *beat) isSystem() bool { return b.Role == dialect.RoleSystem || b.Role == "developer" }

func (b *beat) text() string {
	texts := make([]string, 0, len(b.Parts))
	for _, p := range b.Parts {
		if p.Type != dialect.PartReasoning && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// toolBytes is the size of a call and its result.
func (b *beat) toolBytes() (bytes int) {
	for _, p := range []*query.Part{b.Call, b.Result} {
		if p != nil {
			bytes += len(p.Text)
		}
	}
	return bytes
}

// unansweredCalls bounds how far back a result looks for its call.
const unansweredCalls = 256

// beatsOf moves each tool result to its call. With a turn's id, each beat links to its span.
func beatsOf(messages []query.Said, turnID string) (beats []beat) {
	var open []int
	for i, m := range messages {
		next := beat{Role: m.Role, Name: m.Name, Failed: m.Failed, last: i}
		if turnID != "" {
			next.Link = turnLink(turnID, "span", m.SpanID)
		}
		for j := range m.Parts {
			switch p := &m.Parts[j]; p.Type {
			case dialect.PartToolCall:
				call := next
				call.Call, call.Name = p, p.Name
				open, beats = append(open[max(0, len(open)-unansweredCalls):], len(beats)), append(beats, call)
			case dialect.PartToolResult:
				result := next
				result.Result, result.Name = p, cmp.Or(p.Name, m.Name)
				if at := slices.IndexFunc(open, func(at int) bool { return answers(p, beats[at].Call) }); at >= 0 {
					call := &beats[open[at]]
					result.Call, result.Name = call.Call, call.Name
					*call, open = result, slices.Delete(open, at, at+1)
				} else {
					beats = append(beats, result)
				}
			default:
				if n := len(beats); n == 0 || beats[n-1].last != i || beats[n-1].isTool() {
					beats = append(beats, next)
				}
				beats[len(beats)-1].Parts = append(beats[len(beats)-1].Parts, *p)
			}
		}
	}
	return beats
}

func answers(result, call *query.Part) bool {
	if result.ID != "" && call.ID != "" {
		return result.ID == call.ID
	}
	return result.Name == "" || result.Name == call.Name
}

func plainBeats(messages []query.Message) []beat {
	said := make([]query.Said, len(messages))
	for i, m := range messages {
		said[i].Message = m
	}
	return beatsOf(said, "")
}

// opened unfolds the calls among a few beats, which are then what the visitor came to see.
func opened(beats []beat) []beat {
	for i := range beats {
		beats[i].Open = len(beats) <= 3
	}
	return beats
}

// splitPrompt separates what the call before had from what is new. A call whose result is new is new.
func splitPrompt(p *query.Prompt) (repeated, fresh []beat) {
	for _, b := range plainBeats(p.Items) {
		if b.last < p.Repeated {
			repeated = append(repeated, b)
		} else {
			fresh = append(fresh, b)
		}
	}
	return repeated, fresh
}

// portion is a share of a prompt.
type portion struct {
	name, tone    string
	bytes         int
	offset, share float64
}

func portionsOf(c query.Composition) []portion {
	portions := slices.DeleteFunc([]portion{
		{name: "System", tone: "other", bytes: c.System},
		{name: "Tool definitions", tone: "embedding", bytes: c.ToolDefinitions},
		{name: "History", tone: "model", bytes: c.History},
		{name: "Tool results", tone: "tool", bytes: c.ToolResults},
		{name: "Retrieved", tone: "retrieval", bytes: c.Retrieved},
		{name: "Question", tone: "agent", bytes: c.Question},
	}, func(p portion) bool { return p.bytes == 0 })
	total, before := 0, 0
	for _, p := range portions {
		total += p.bytes
	}
	for i := range portions {
		p := &portions[i]
		p.offset, p.share = ratio(before, total), ratio(p.bytes, total)
		before += p.bytes
	}
	return portions
}
