package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// Sessions prints a table of sessions.
func Sessions(s *terminal.Screen, sessions []lens.SessionListItem, order query.SessionOrder) {
	const valueAt = 5
	showsValue := order.Measure().Title != "" && order.Measure().Name != "turns"
	rows := make([]terminal.Row, len(sessions))
	for i, session := range sessions {
		rows[i].Cells = []terminal.Text{
			plain(session.SessionID), plain(moment(session.LastSeen)), plain(strings.Join(session.AgentIDs, ",")),
			plain(strings.Join(session.UserIDs, ",")), plain(number(int64(session.TurnCount))), outcome(session.Outcomes...),
			dim(terminal.Line(session.FirstPromptPreview.Text)),
		}
		if showsValue {
			rows[i].Cells = slices.Insert(rows[i].Cells, valueAt, plain(order.Format(session.Value)))
		}
	}
	columns := []terminal.Column{
		{Title: "SESSION"}, {Title: "LAST SEEN"}, {Title: "AGENT", Shrinks: true}, {Title: "USER", Shrinks: true},
		{Title: "TURNS", Right: true}, {Title: "OUTCOME", Shrinks: true}, {Title: "FIRST PROMPT", Shrinks: true},
	}
	if showsValue {
		columns = slices.Insert(columns, valueAt, terminal.Column{Title: strings.ToUpper(terminal.Line(order.Measure().Title)), Right: true})
	}
	s.PrintTable(columns, rows)
}

// turnColumns have the widths for a table that is printed as it grows.
var turnColumns = []terminal.Column{
	{Title: "TURN", Width: 32}, {Title: "STARTED", Width: 19}, {Title: "OUTCOME", Width: 9},
	{Title: "TIME", Right: true, Width: 6}, {Title: "TOKENS", Right: true, Width: 7}, {Title: "COST", Right: true, Width: 8},
	{Title: "AGENT", Width: 5},
}

// Turns prints a table of turns, with their snippets. The terms of a search stand out in those.
func Turns(s *terminal.Screen, turns []query.TurnItem, search string) {
	rows := make([]terminal.Row, len(turns))
	for i, turn := range turns {
		rows[i] = turnRow(turn, search)
	}
	s.PrintTable(turnColumns, rows)
}

// TailTitles starts a table of turns that TailTurn adds to.
func TailTitles(s *terminal.Screen) { s.PrintTitles(turnColumns) }

// TailTurn prints one more turn.
func TailTurn(s *terminal.Screen, turn query.TurnItem, search string) {
	s.PrintRow(turnColumns, turnRow(turn, search))
}

func turnRow(turn query.TurnItem, search string) terminal.Row {
	row := terminal.Row{Cells: []terminal.Text{
		plain(turn.TraceID), plain(moment(turn.StartedAt)), outcome(lens.OutcomeFacet(turn.Outcome)),
		plain(duration(turn.DurationMs)), plain(number(turn.Tokens.Total)), plain(money(turn.Cost)), plain(turn.AgentID),
	}}
	var note []terminal.Text
	for _, finding := range turn.Findings {
		note = append(note, yellow("["+readable.Spoken(finding)+"] "))
	}
	if note = append(note, highlighted(turn.Snippet, search)...); len(note) > 0 {
		row.Notes = [][]terminal.Text{note}
	}
	return row
}

func highlighted(snippet, search string) (pieces []terminal.Text) {
	if snippet == "" {
		return nil
	}
	done := 0
	if terms, err := words.Parse(search); err == nil {
		matches := terms.Find(snippet)
		slices.SortFunc(matches, func(a, b words.Match) int { return cmp.Compare(a.Start, b.Start) })
		for _, m := range matches {
			if m.End > 0 && m.Start >= done {
				pieces, done = append(pieces, dim(snippet[done:m.Start]), bold(snippet[m.Start:m.End])), m.End
			}
		}
	}
	return append(pieces, dim(snippet[done:]))
}
