package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// How much is printed of a text that is neither the user's nor the model's reply.
const (
	excerptLines   = 6
	excerptColumns = 300
)

// Transcript prints messages.
type Transcript struct {
	*terminal.Screen
	// Full prints system prompts, reasoning, tool data and attributes whole.
	Full bool
}

// Session prints a session's figures.
func (t Transcript) Session(c query.Conversation) {
	fact(t.Screen, "Session", c.Session.SessionID)
	fact(t.Screen, "Agent", strings.Join(c.Session.AgentIDs, ", "))
	fact(t.Screen, "User", strings.Join(c.Session.UserIDs, ", "))
	fact(t.Screen, "Turns", number(int64(c.TurnCount)))
	fact(t.Screen, "Tokens", usage(c.Tokens))
	fact(t.Screen, "Cost", money(c.Cost))
}

// Heading introduces one turn of a session.
func (t Transcript) Heading(turn query.TurnItem) {
	thread := ""
	if turn.ThreadID != turn.SessionID {
		thread = "thread " + turn.ThreadID
	}
	line := []terminal.Text{
		dim("── "), bold(turn.TraceID), dim("  " + joined("  ", moment(turn.StartedAt), thread, duration(turn.DurationMs), money(turn.Cost)) + "  "),
		outcome(lens.OutcomeFacet(turn.Outcome)),
	}
	for _, finding := range turn.Findings {
		line = append(line, yellow(" ["+readable.Spoken(finding)+"]"))
	}
	t.Print()
	t.Print(line...)
}

// Exchange prints what was said in a turn.
func (t Transcript) Exchange(e query.Exchange) {
	var aside query.Aside
	for i, said := range e.Messages {
		switch {
		case said.Aside == nil && aside.Kind != "":
			t.Print(dim("└ end"))
			aside = query.Aside{}
		case said.Aside != nil && *said.Aside != aside:
			aside = *said.Aside
			t.Print(dim(joined(" ", "┌", asideNames[aside.Kind], terminal.Line(aside.Name))))
		}
		t.said(said, e.Messages[:i])
	}
	t.missing(e.Missing)
}

var asideNames = map[conversation.AsideKind]string{
	conversation.SubAgent: "sub-agent", conversation.Check: "check", conversation.SideCall: "side call", conversation.Template: "sent to the model as",
}

func (t Transcript) said(said query.Said, before []query.Said) {
	if said.Aside != nil && said.Role == dialect.RoleUser {
		said.Role = "prompt"
	}
	if said.Call != nil {
		t.message(query.Message{Parts: []query.Part{*said.Call}}, false)
	}
	if said.Role == dialect.RoleTool && len(said.Parts) == 1 {
		if result := said.Parts[0]; result.Text == "" && said.Failed {
			said.Parts = nil
		} else if call := earlierCall(before, result.ID); call != nil {
			t.excerpt(label(terminal.Dim, "for"), terminal.Dim, joined(" ", call.Name, call.Text))
		}
	}
	t.message(said.Message, said.Failed)
	if said.Failed && (len(said.Parts) == 0 || !strings.Contains(said.Parts[0].Text, said.Error)) {
		t.excerpt(label(terminal.Red, "failed"), terminal.Red, cmp.Or(said.Error, "no reason was given"))
	}
}

// earlierCall returns the call with an id, unless it is all of the message just before, which needs no reminder.
func earlierCall(before []query.Said, id string) *query.Part {
	for i, said := range slices.Backward(before) {
		at := slices.IndexFunc(said.Parts, func(p query.Part) bool { return p.Type == dialect.PartToolCall && p.ID == id })
		if at < 0 {
			continue
		}
		if i == len(before)-1 && at == len(said.Parts)-1 && (at == 0 || said.Parts[at-1].Type != dialect.PartToolCall) {
			break
		}
		return &said.Parts[at]
	}
	return nil
}

func (t Transcript) missing(why lens.Availability) {
	if why != "" && why != lens.AvailabilityAVAILABLE {
		t.Print(dim("(content: " + readable.Spoken(why) + ")"))
	}
}

func (t Transcript) message(m query.Message, failed bool) {
	for _, part := range m.Parts {
		switch {
		case part.Type == dialect.PartToolCall:
			t.excerpt(label(terminal.Yellow, "call"), terminal.Plain, joined(" ", part.Name, part.Text))
		case part.Type == dialect.PartToolResult && failed:
			t.excerpt(label(terminal.Red, "failed"), terminal.Red, part.Text)
		case part.Type == dialect.PartToolResult:
			t.excerpt(label(terminal.Yellow, "result"), terminal.Dim, part.Text)
		case part.Type == dialect.PartReasoning:
			t.excerpt(label(terminal.Dim, "reasoning"), terminal.Dim, part.Text)
		case part.Type == dialect.PartMedia && part.Text == "":
			t.PrintBlock(roleLabel(m.Role), terminal.Dim, "["+cmp.Or(part.MediaType, part.Modality, "media")+"]")
		case part.Type == dialect.PartText && (m.Role == dialect.RoleUser || m.Role == dialect.RoleAssistant):
			t.PrintBlock(roleLabel(m.Role), terminal.Plain, strings.TrimRight(part.Text, "\r\n"))
		default:
			t.excerpt(roleLabel(m.Role), terminal.Dim, part.Text)
		}
	}
}

func roleLabel(role string) terminal.Text {
	styles := map[string]terminal.Style{dialect.RoleUser: terminal.Cyan, dialect.RoleAssistant: terminal.Green}
	return label(cmp.Or(styles[role], terminal.Dim), role)
}

func (t Transcript) excerpt(label terminal.Text, style terminal.Style, text string) {
	text = strings.TrimRight(text, "\r\n")
	if !t.Full {
		lines := strings.Split(text, "\n")
		if len(lines) > excerptLines {
			lines = append(lines[:excerptLines-1], fmt.Sprintf("… %d more lines (--full shows them)", len(lines)-excerptLines+1))
		}
		for i, line := range lines {
			lines[i] = terminal.Clip(line, excerptColumns)
		}
		text = strings.Join(lines, "\n")
	}
	t.PrintBlock(label, style, text)
}
