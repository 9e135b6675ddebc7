package terminal

import (
	"slices"
	"strings"
)

const gap = 2

// Column describes a column of a table.
type Column struct {
	Title string
	// Right aligns numbers.
	Right bool
	// Shrinks lets the column be clipped so that the table fits. One that holds ids must not.
	Shrinks bool
	// Width is the least that the column takes.
	Width int
}

// Row is a cell for each column, and lines to print under them.
type Row struct {
	Cells []Text
	Notes [][]Text
}

// PrintTable prints rows under their columns' titles. It leaves out a column that is empty in every row.
func (s *Screen) PrintTable(columns []Column, rows []Row) {
	columns = slices.Clone(columns)
	total := -gap
	for i := range columns {
		c := &columns[i]
		for _, row := range rows {
			c.Width = max(c.Width, row.Cells[i].width())
		}
		if c.Width > 0 {
			c.Width = max(c.Width, Plain.Text(c.Title).width())
			total += c.Width + gap
		}
	}
	for ; s.columns > 0 && total > s.columns; total-- {
		widest := &Column{Width: narrowest}
		for i := range columns {
			if columns[i].Shrinks && columns[i].Width > widest.Width {
				widest = &columns[i]
			}
		}
		if !widest.Shrinks {
			break
		}
		widest.Width--
	}
	s.PrintTitles(columns)
	for _, row := range rows {
		s.PrintRow(columns, row)
	}
}

// PrintTitles starts a table whose columns have their widths already.
func (s *Screen) PrintTitles(columns []Column) {
	titles := make([]Text, len(columns))
	for i, c := range columns {
		titles[i] = Bold.Text(c.Title)
	}
	s.PrintRow(columns, Row{Cells: titles})
}

// PrintRow prints a row of such a table.
func (s *Screen) PrintRow(columns []Column, row Row) {
	var line []Text
	for i, c := range columns {
		if c.Width == 0 {
			continue
		}
		cell := row.Cells[i]
		if c.Shrinks {
			cell.safe = Clip(cell.safe, c.Width)
		}
		padding := max(0, c.Width-cell.width())
		if c.Right {
			line, padding = append(line, blank(padding)), 0
		}
		line = append(line, cell, blank(padding+gap))
	}
	s.Print(line...)
	for _, note := range row.Notes {
		s.PrintClipped(append([]Text{blank(gap)}, note...)...)
	}
}

func blank(columns int) Text { return Text{safe: strings.Repeat(" ", columns)} }
