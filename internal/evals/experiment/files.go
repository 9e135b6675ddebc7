package experiment

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the report as JUnit XML. Its cases are the gate's rules and not the items, so that it fails exactly
// when the gate does.
func (r *Report) JUnit() []byte {
	var items strings.Builder
	for _, row := range r.Troubled() {
		fmt.Fprintf(&items, "item %s, turn %s\n  input: %s\n  expected: %s\n  output: %s\n", row.ID, row.Run.TurnID, row.Input, row.Expected, row.Run.Said())
	}
	suite := junitSuite{Name: r.Experiment.Name, Tests: len(r.Gate.Findings)}
	for _, f := range r.Gate.Findings {
		c := junitCase{Name: f.Rule, Class: r.Experiment.Dataset}
		switch f.Outcome {
		case Failed:
			c.Failure, suite.Failures = &junitMessage{f.Detail, items.String()}, suite.Failures+1
		case Undecided:
			c.Skipped, suite.Skipped = &junitMessage{Message: f.Detail}, suite.Skipped+1
		case Passed:
			c.Output = f.Detail
		}
		suite.Cases = append(suite.Cases, c)
	}
	document, _ := xml.MarshalIndent(struct { // these types always encode
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	return append(append([]byte(xml.Header), document...), '\n')
}

// literal keeps users' text from being read as Markdown or HTML, and from naming someone in a pull request.
var literal = func() *strings.Replacer {
	pairs := []string{"@", "@&#8203;", "<", "&lt;", ">", "&gt;", "&", "&amp;"}
	for _, mark := range "\\`*_[]|~#$!" {
		pairs = append(pairs, string(mark), `\`+string(mark))
	}
	return strings.NewReplacer(pairs...)
}()

func markdownText(text string) string {
	return literal.Replace(strings.Join(strings.Fields(text), " "))
}

func writeMarkdownTable(out *strings.Builder, rows [][]string) {
	for i, row := range rows {
		for _, cell := range row {
			out.WriteString("| " + markdownText(cell) + " ")
		}
		if out.WriteString("|\n"); i == 0 {
			out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	out.WriteString("\n")
}

// ItemTable returns the troubled items as rows of text, under a row of headings, or nil if there are none.
func (r *Report) ItemTable() (rows [][]string) {
	const cellLength = 160
	for _, row := range r.Troubled() {
		if rows == nil {
			rows = [][]string{{"Item that failed", "Expected", r.Experiment.Name}}
			if r.Baseline != nil {
				rows[0] = []string{"Item that regressed", "Expected", r.Experiment.Name, r.Baseline.Name}
			}
		}
		cells := []string{row.Input, row.Expected, row.Run.Said(), row.Baseline.Said()}[:len(rows[0])]
		for i := range cells {
			cells[i] = dialect.Clip(cells[i], cellLength)
		}
		rows = append(rows, cells)
	}
	return rows
}

// Markdown returns the report for a pull request or a job's summary.
func (r *Report) Markdown() []byte {
	var out strings.Builder
	outcome := string(r.Gate.Outcome)
	if r.Gate.Outcome == Undecided {
		outcome = "is " + outcome
	}
	fmt.Fprintf(&out, "## The gate %s\n\n%s\n\n", outcome, markdownText(r.Heading()))
	writeMarkdownTable(&out, r.Table())
	for _, f := range r.Gate.Findings {
		fmt.Fprintf(&out, "- **%s**: %s\n", f.Outcome, markdownText(f.Detail))
	}
	out.WriteString("\nIntervals are of 95%.\n\n")
	writeMarkdownTable(&out, r.ItemTable())
	return []byte(strings.TrimSpace(out.String()) + "\n")
}
