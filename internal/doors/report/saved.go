package report

import (
	"strings"

	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/saved"
)

// Views prints saved views.
func Views(s *terminal.Screen, all []saved.View) {
	table := [][]string{{"VIEW", "QUERY"}}
	for _, v := range all {
		table = append(table, []string{v.Name, v.Query})
	}
	printTexts(s, 1, table)
}

// Dashboards prints dashboards.
func Dashboards(s *terminal.Screen, all []saved.Dashboard) {
	table := [][]string{{"DASHBOARD", "VIEWS"}}
	for _, d := range all {
		table = append(table, []string{d.Name, strings.Join(d.Views, ", ")})
	}
	printTexts(s, 1, table)
}

// DrawnView prints a view's total, then its groups or its turns, and its steps.
func DrawnView(s *terminal.Screen, v saved.DrawnView) {
	fact(s, "View", v.Name)
	if v.Chart == nil {
		fact(s, "Fault", v.Fault)
		return
	}
	c := v.Chart
	fact(s, "Shows", c.Title)
	fact(s, "In all", c.Text(c.Total, 0))
	titles := func(first string) [][]string {
		row := []string{first}
		for _, m := range c.Measures {
			row = append(row, strings.ToUpper(m.Title))
		}
		return [][]string{row}
	}
	cells := func(name string, d query.Datum) []string {
		row := []string{name}
		for i := range c.Measures {
			row = append(row, c.Text(d, i))
		}
		return row
	}
	steps := titles("FROM")
	if len(c.Groups) > 0 {
		groups := titles("GROUP")
		steps[0] = steps[0][:1]
		for _, g := range c.Groups {
			groups, steps[0] = append(groups, cells(g.Name(), g.Datum)), append(steps[0], g.Name())
		}
		s.Print()
		printTexts(s, 0, groups)
	}
	if len(c.Items) > 0 {
		s.Print()
		Turns(s, c.Items, "")
	}
	if c.Note != "" {
		s.Print(terminal.Dim.Text(c.Note))
	}
	for i, step := range c.Steps {
		row := cells(moment(step.From), c.Series[i])
		if len(c.Groups) > 0 {
			row = row[:1]
		}
		for _, g := range c.Groups {
			row = append(row, c.Text(g.Series[i], 0))
		}
		steps = append(steps, row)
	}
	if len(c.Steps) > 0 {
		s.Print()
		printTexts(s, len(steps[0]), steps)
	}
}
