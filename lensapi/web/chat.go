package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
)

// beat is one block of a chat: what someone said, a tool's call with its result, a failure, or a whole aside.
type beat struct {
	Role, Name string
	Parts      []query.Part

	Call, Result *query.Part
	// Earlier says that the call was made in an earlier turn.
	Earlier bool
	// Given is the result as the model got it, if that differs.
	Given  string
	Failed bool
	Error  string
	// Open shows a call unfolded.
	Open bool

	// Aside is that which Inner are in.
	Aside *query.Aside
	Inner []beat
	// InAside says that the user is no person.
	InAside bool

	// Link leads to the span, and Item tells the beat from the others while they grow, where the chat is of a whole turn.
	Link, Item string
	// last is the place of the latest message that it draws on.
	last int
}

func (b *beat) identity() templ.Attributes {
	if b.Item == "" {
		return nil
	}
	return templ.Attributes{"data-item": b.Item}
}

func (b *beat) byPerson() bool { return b.Role == dialect.RoleUser && !b.InAside }

func (b *beat) speaker() string {
	if b.Role == dialect.RoleUser && b.InAside {
		return "Prompt"
	}
	return capital(oneLine(b.Role))
}

func (b *beat) isTool() bool { return b.Call != nil || b.Result != nil }

func (b *beat) isSystem() bool { return dialect.Message{Role: b.Role}.IsInstruction() }

func (b *beat) text() string {
	texts := make([]string, 0, len(b.Parts))
	for _, p := range b.Parts {
		if p.Type != dialect.PartReasoning && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// bytes is the size of all that a beat can show.
func (b *beat) bytes() int {
	bytes := len(b.Given) + len(b.Error)
	for _, p := range []*query.Part{b.Call, b.Result} {
		if p != nil {
			bytes += len(p.Text)
		}
	}
	for _, p := range b.Parts {
		bytes += len(p.Text) + len(p.URL)
	}
	for i := range b.Inner {
		const markup = 100
		bytes += markup + b.Inner[i].bytes()
	}
	return bytes
}

var asideNames = map[conversation.AsideKind]struct{ icon, title string }{
	conversation.SubAgent: {"agent", "Sub-agent"},
	conversation.Check:    {"shield", "Check"},
	conversation.SideCall: {"model", "Side call"},
	conversation.Template: {"chat", "Sent to the model as"},
}

// lastWords is the end of an aside, on one line.
func (b *beat) lastWords() string {
	for _, inner := range slices.Backward(b.Inner) {
		if text := cmp.Or(inner.Error, inner.text()); text != "" {
			return oneLine(text)
		}
	}
	return ""
}

// turnBeats folds each aside into a beat, and links each beat to its span.
func turnBeats(messages []query.Said, turnID string) []beat {
	beats := beatsOf(messages, func(result *query.Part, calls []*query.Part) int {
		return slices.IndexFunc(calls, func(call *query.Part) bool { return call.ID == result.ID })
	}, turnID)
	var folded []beat
	for _, b := range beats {
		if b.Aside == nil {
			folded = append(folded, b)
			continue
		}
		if n := len(folded); n == 0 || folded[n-1].Aside == nil || *folded[n-1].Aside != *b.Aside {
			folded = append(folded, beat{Aside: b.Aside, Item: string(b.Aside.Kind) + b.Aside.SpanID})
		}
		aside := &folded[len(folded)-1]
		b.Aside, b.InAside = nil, true
		aside.Inner, aside.Failed = append(aside.Inner, b), b.Failed
	}
	return folded
}

// plainBeats shows one prompt or reply.
func plainBeats(messages []query.Message) []beat {
	said := make([]query.Said, len(messages))
	for i, m := range messages {
		said[i].Message = m
	}
	return beatsOf(said, func(result *query.Part, calls []*query.Part) int {
		named := make([]dialect.Part, len(calls))
		for i, call := range calls {
			named[i] = dialect.Part{ID: call.ID, Name: call.Name}
		}
		return conversation.CallAnswered(dialect.Part{ID: result.ID, Name: result.Name}, named)
	}, "")
}

// unansweredCalls bounds how far back a result looks for its call.
const unansweredCalls = 256

// beatsOf moves each tool result to the call that callOf picks among those that have none.
func beatsOf(messages []query.Said, callOf func(result *query.Part, calls []*query.Part) int, turnID string) (beats []beat) {
	var open []*query.Part
	beatOf, items := map[*query.Part]int{}, map[string]int{}
	add := func(b beat, spanID string) {
		if kind := spanID + b.Role; turnID != "" {
			items[kind]++
			b.Item = keyOf(kind + strconv.Itoa(items[kind]))
		}
		beats = append(beats, b)
	}
	for i, m := range messages {
		next := beat{Role: m.Role, Name: m.Name, Aside: m.Aside, Failed: m.Failed, Error: m.Error, last: i}
		if turnID != "" {
			next.Link = turnLink(turnID, "span", m.SpanID)
		} else if m.Role == dialect.RoleAssistant && i > 0 && messages[i-1].Role != m.Role {
			open = nil // in a prompt, results follow their own calls
		}
		if len(m.Parts) == 0 && m.Failed {
			add(next, m.SpanID)
		}
		for j := range m.Parts {
			b, p := next, &m.Parts[j]
			switch p.Type {
			case dialect.PartToolCall:
				b.Call, b.Name = p, p.Name
				open, beatOf[p] = append(open[max(0, len(open)-unansweredCalls):], p), len(beats)
				add(b, m.SpanID)
			case dialect.PartToolResult:
				b.Result, b.Given, b.Name = p, m.Given, cmp.Or(p.Name, m.Name)
				if at := callOf(p, open); at >= 0 {
					call := &beats[beatOf[open[at]]]
					b.Call, b.Name, b.Item, b.Aside = call.Call, call.Name, call.Item, call.Aside
					*call, open = b, slices.Delete(open, at, at+1)
				} else {
					b.Call, b.Earlier = m.Call, m.Call != nil
					add(b, m.SpanID)
				}
			default:
				if n := len(beats); n == 0 || beats[n-1].last != i || beats[n-1].isTool() {
					add(b, m.SpanID)
				}
				beats[len(beats)-1].Parts = append(beats[len(beats)-1].Parts, *p)
			}
		}
	}
	return beats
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
