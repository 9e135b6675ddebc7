package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

func row(cells ...string) (r terminal.Row) {
	for _, cell := range cells {
		r.Cells = append(r.Cells, plain(cell))
	}
	return r
}

// printList prints a table, or says that it is empty, and counts the rows that were left out.
func printList(s *terminal.Screen, rows []terminal.Row, more, texts int, titles ...string) {
	if len(rows) == 0 {
		s.Print(plain("There are none."))
		return
	}
	s.PrintTable(columnsOf(texts, titles), rows)
	printMore(s, more)
}

func printMore(s *terminal.Screen, more int) {
	if more > 0 {
		s.Print(plain(fmt.Sprintf("and %s more", humanize.Comma(int64(more)))))
	}
}

// Labels prints labels or values with their turns.
func Labels(s *terminal.Screen, list query.LabelList) {
	var rows []terminal.Row
	for _, item := range list.Items {
		rows = append(rows, row(item.Name, humanize.Comma(item.Turns)))
	}
	printList(s, rows, list.More, 1, "NAME", "TURNS")
}

// Explanation prints what sets some turns apart.
func Explanation(s *terminal.Screen, e query.Explanation) {
	s.Print(plain(fmt.Sprintf("%s against %s. %s", readable.Plural(e.Turns, "turn"), readable.Plural(e.Others, "other"), e.Note)))
	var rows []terminal.Row
	for _, d := range e.Items {
		rows = append(rows, row(traits(d.Where, " and "), humanize.Comma(d.Turns), percent(&d.Rate), percent(&d.OtherRate)))
		if d.Alike != nil {
			rows[len(rows)-1].Notes = [][]terminal.Text{{plain("the same turns: " + traits(d.Alike, ", "))}}
		}
	}
	printTable(s, rows, 1, "WHERE", "TURNS", "MATCH WITH IT", "WITHOUT")
}

func traits(all query.Traits, separator string) string {
	var parts []string
	for _, t := range all {
		parts = append(parts, string(t.Of)+"="+t.Name)
	}
	return strings.Join(parts, separator)
}

// Problems prints recurring errors.
func Problems(s *terminal.Screen, list query.ProblemList) {
	var rows []terminal.Row
	for _, p := range list.Items {
		rows = append(rows, recurrenceRow(p))
	}
	printList(s, rows, list.More, 1, "PROBLEM", "TURNS", "FAILED", "FIRST", "LAST")
}

// PromptVersions prints them with the first few of their changes.
func PromptVersions(s *terminal.Screen, list query.PromptVersionList) {
	const mostNotes = 7
	var rows []terminal.Row
	for _, version := range list.Items {
		line := recurrenceRow(version.Recurrence)
		for _, change := range version.Changes {
			if change.Change != conversation.Same && strings.TrimSpace(change.Text) != "" && len(line.Notes) < mostNotes {
				line.Notes = append(line.Notes, []terminal.Text{plain(readable.Spoken(change.Change) + ": " + strings.TrimSpace(change.Text))})
			}
		}
		rows = append(rows, line)
	}
	printList(s, rows, list.More, 1, "VERSION", "TURNS", "FAILED", "FIRST", "LAST")
}

func recurrenceRow(r query.Recurrence) terminal.Row {
	names := func(word string, counts []query.LabelCount) string {
		var all []string
		for _, count := range counts {
			all = append(all, count.Name)
		}
		if all == nil {
			return ""
		}
		return word + " " + strings.Join(all, ", ")
	}
	line := row(r.Name, humanize.Comma(r.Turns), humanize.Comma(r.Outcomes[lens.OutcomeFacetFAILED]), moment(r.FirstSeen), moment(r.LastSeen))
	line.Notes = [][]terminal.Text{{plain(joined("; ", "turn "+r.Examples[0], names("agent", r.Agents), names("release", r.Releases)))}}
	return line
}
