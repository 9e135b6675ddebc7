package report

import (
	"fmt"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/review"
)

// printTexts prints rows of text under the first. The columns from one on are clipped to fit.
func printTexts(s *terminal.Screen, shrinksFrom int, table [][]string) {
	if len(table) == 0 {
		return
	}
	columns, rows := make([]terminal.Column, len(table[0])), make([]terminal.Row, len(table)-1)
	for i, title := range table[0] {
		columns[i] = terminal.Column{Title: terminal.Line(title), Shrinks: i >= shrinksFrom}
	}
	for i, row := range table[1:] {
		for _, cell := range row {
			rows[i].Cells = append(rows[i].Cells, plain(cell))
		}
	}
	s.PrintTable(columns, rows)
}

// Datasets prints data sets.
func Datasets(s *terminal.Screen, sets []dataset.Dataset) {
	table := [][]string{{"DATA SET", "ITEMS", "VERSION", "CHANGED", "DESCRIPTION"}}
	for _, set := range sets {
		table = append(table, []string{set.Name, strconv.Itoa(set.Items), strconv.Itoa(set.Version), set.Updated.Local().Format(time.DateTime), set.Description})
	}
	printTexts(s, 4, table)
}

// Items prints a data set's items.
func Items(s *terminal.Screen, items []dataset.Item) {
	table := [][]string{{"ID", "INPUT", "EXPECTED"}}
	for i, item := range items {
		table = append(table, []string{item.ID, experiment.Preview(&items[i]), dataset.Text(item.Expected)})
	}
	printTexts(s, 1, table)
}

// Evaluators prints evaluators.
func Evaluators(s *terminal.Screen, all []evaluator.Status) {
	table := [][]string{{"EVALUATOR", "VERSION", "CHECK", "MODEL", "SPENT TODAY", "SCORES"}}
	for _, e := range all {
		table = append(table, []string{e.Name, strconv.Itoa(e.Version), e.Kind, e.Model, e.Spending(), e.Scope()})
	}
	printTexts(s, 5, table)
}

// Agreement prints how an evaluator does.
func Agreement(s *terminal.Screen, a review.Agreement) {
	printTexts(s, 2, append([][]string{{"FIGURE", "VALUE", "FROM"}}, a.Table()...))
}

// Experiments prints runs.
func Experiments(s *terminal.Screen, all []experiment.Experiment) {
	table := [][]string{{"EXPERIMENT", "DATA SET", "RAN", "STATE", "MEANS"}}
	for _, e := range all {
		table = append(table, []string{e.Name, fmt.Sprintf("%s v%d", e.Dataset, e.Version), e.Model + e.Agent, e.Progress(), e.Means()})
	}
	printTexts(s, 4, table)
}

var outcomeStyles = map[experiment.Outcome]terminal.Style{experiment.Passed: terminal.Green, experiment.Failed: terminal.Red, experiment.Undecided: terminal.Yellow}

// Experiment prints how a run went.
func Experiment(s *terminal.Screen, r *experiment.Report) {
	s.Print(terminal.Bold.Text(r.Heading()))
	s.Print()
	if items := r.ItemTable(); items != nil {
		printTexts(s, 0, items)
		s.Print()
	}
	printTexts(s, 5, r.Table())
	s.Print()
	for _, f := range r.Gate.Findings {
		s.Print(outcomeStyles[f.Outcome].Text(terminal.Pad(string(f.Outcome), 10)), plain(f.Detail))
	}
}
