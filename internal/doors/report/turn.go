package report

import (
	"fmt"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
)

// Turn prints a turn's figures, its tree of spans, and what was found in it and said of it.
func Turn(s *terminal.Screen, o query.Outline) {
	turn := o.Turn
	fact(s, "Turn", turn.TraceID)
	fact(s, "Session", turn.SessionID)
	if turn.ThreadID != turn.SessionID {
		fact(s, "Thread", turn.ThreadID)
	}
	fact(s, "Agent", turn.AgentID)
	fact(s, "User", turn.UserID)
	fact(s, "Started", moment(turn.StartedAt))
	fact(s, "Outcome", joined(" after ", readable.Spoken(turn.Outcome), duration(turn.DurationMs)))
	fact(s, "Tokens", usage(o.Usage))
	fact(s, "Cost", money(turn.Cost))
	for _, finding := range o.Findings {
		s.PrintBlock(label(terminal.Dim, "Finding"), terminal.Yellow, joined(" ", finding.Detail, terminal.Line(finding.Error)))
	}
	for _, e := range o.Evaluations {
		value := ""
		if e.Value != nil {
			value = readable.Short(*e.Value)
		}
		fact(s, "Feedback", joined(": ", joined(" ", e.Name, value, e.Label), e.Comment))
	}
	s.Print()
	tree(s, o.Steps)
}

// deepestIndent bounds the indent of a tree, which would otherwise grow with the square of its depth.
const deepestIndent = 20

func tree(s *terminal.Screen, steps []query.Step) {
	lastChild := map[string]string{}
	for _, step := range steps {
		lastChild[step.ParentSpanID] = step.SpanID
	}
	rows := make([]terminal.Row, len(steps))
	// rails holds, for each level above a step, the line to its later siblings or a blank.
	var rails []string
	for i, step := range steps {
		branch := ""
		if step.Depth > 0 {
			rails = rails[:min(step.Depth-1, len(rails))]
			joint, rail := "├─ ", "│  "
			if lastChild[step.ParentSpanID] == step.SpanID {
				joint, rail = "└─ ", "   "
			}
			if step.Depth > deepestIndent {
				joint += fmt.Sprintf("(level %d) ", step.Depth)
			}
			branch = strings.Join(rails[:min(len(rails), deepestIndent)], "") + joint
			rails = append(rails, rail)
		}
		rows[i] = stepRow(step, branch)
	}
	s.PrintTable([]terminal.Column{
		{Title: "SPAN"}, {Title: "STEP", Shrinks: true}, {Title: "TIME", Right: true},
		{Title: "IN", Right: true}, {Title: "OUT", Right: true}, {Title: "COST", Right: true}, {Title: "PROBLEM", Shrinks: true},
	}, rows)
}

func stepRow(step query.Step, branch string) terminal.Row {
	var tokens query.Tokens
	if step.Tokens != nil {
		tokens = *step.Tokens
	}
	name := step.Name
	for _, subject := range []string{step.Model, step.Subject} {
		if !strings.Contains(name, subject) {
			name += " (" + subject + ")"
		}
	}
	return terminal.Row{Cells: []terminal.Text{
		dim(step.SpanID), plain(branch + name), plain(duration(step.DurationMs)),
		plain(number(tokens.Input)), plain(number(tokens.Output)), plain(money(step.Cost)), red(terminal.Line(problem(step))),
	}}
}

func problem(step query.Step) string {
	switch {
	case step.Failed:
		return joined(": ", "failed", step.Error)
	case step.CutOff:
		return "cut off"
	}
	return ""
}
