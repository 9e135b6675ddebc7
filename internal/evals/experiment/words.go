package experiment

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/evals/estimate"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// short writes a number with four digits that matter, and no exponent.
func short(value float64) string {
	if math.Abs(value) >= 1000 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return strconv.FormatFloat(math.Round(rounded*1e9)/1e9+0, 'f', -1, 64)
}

// Text writes a value of the measure.
func (m *Measure) Text(value float64) string {
	switch {
	case m.Rate:
		return fmt.Sprintf("%.2f%%", 100*value)
	case m.Name == Cost:
		return "$" + short(value)
	case m.Name == Latency:
		return short(value) + " ms"
	}
	return short(value)
}

func withInterval(e *estimate.Estimate, mean string, bound func(float64) string) string {
	if e.Low == nil {
		return mean
	}
	return fmt.Sprintf("%s (%s to %s)", mean, bound(*e.Low), bound(*e.High))
}

// EstimateText writes a mean of the measure with its interval. It is empty for none.
func (m *Measure) EstimateText(e *estimate.Estimate) string {
	if e == nil {
		return ""
	}
	return withInterval(e, m.Text(e.Mean), func(bound float64) string {
		if m.Rate {
			return fmt.Sprintf("%.1f", 100*bound)
		}
		return short(bound)
	})
}

// ChangeText writes the change from the baseline with its interval. It is empty for none.
func (m *Measure) ChangeText() string {
	if m.Change == nil {
		return ""
	}
	if m.Rate {
		points := func(value float64) string { return fmt.Sprintf("%+.1f", 100*value) }
		return withInterval(&m.Change.Estimate, points(m.Change.Mean)+" points", points)
	}
	signed := func(write func(float64) string) func(float64) string {
		return func(value float64) string {
			if value < 0 {
				return "-" + write(-value)
			}
			return "+" + write(value)
		}
	}
	return withInterval(&m.Change.Estimate, signed(m.Text)(m.Change.Mean), signed(short))
}

// PText writes the paired test's one-sided p.
func (m *Measure) PText() string {
	if m.P() < 0.001 {
		return "p < 0.001"
	}
	return fmt.Sprintf("p = %.3f", m.P())
}

// VerdictText writes what the comparison found.
func (m *Measure) VerdictText() string {
	switch m.Verdict {
	case "":
		return ""
	case Same:
		return "within noise"
	case TooFew:
		return "too few to tell"
	default:
		return string(m.Verdict) + ", " + m.PText()
	}
}

// Title names the measure, and how many of its fails were errors.
func (m *Measure) Title() string {
	if m.Errors > 0 {
		return fmt.Sprintf("%s (%d in error)", m.Name, m.Errors)
	}
	return m.Name
}

// Table returns the measures as rows of text, under a row of headings.
func (r *Report) Table() [][]string {
	rows := [][]string{{"Measure", r.Experiment.Name}}
	if r.Baseline != nil {
		rows[0] = append(rows[0], r.Baseline.Name, "Change", "Verdict")
	}
	for _, m := range r.Measures {
		row := []string{m.Title(), m.EstimateText(&m.Run), m.EstimateText(m.Baseline), m.ChangeText(), m.VerdictText()}
		rows = append(rows, row[:len(rows[0])])
	}
	return rows
}

// Heading says what was run.
func (r *Report) Heading() string {
	e := r.Experiment
	heading := fmt.Sprintf("%s: %s on %s, version %d, %s", e.Name, e.Model+e.Agent, e.Dataset, e.Version, readable.Plural(r.ItemCount, "item"))
	if e.Repeats > 1 {
		heading += fmt.Sprintf(", %d times each", e.Repeats)
	}
	if r.Baseline != nil {
		heading += fmt.Sprintf(". Against %s, %d regressed and %d improved", r.Baseline.Name, r.Regressed, r.Improved)
	}
	return heading + "."
}

// Said is a side's output and its error, on one line. An answer that a check could not judge has both.
func (s *Side) Said() string {
	if s == nil {
		return ""
	}
	said := s.Output
	if s.Error != "" && said == "" {
		said = "error: " + s.Error
	} else if s.Error != "" {
		const longestOutput = 60 // so that the error fits in a table's cell
		said = dialect.Clip(said, longestOutput) + " (error: " + s.Error + ")"
	}
	return strings.Join(strings.Fields(said), " ")
}

// Troubled returns the rows of the page that regressed or, with no baseline, that failed a check or got no answer.
func (r *Report) Troubled() (rows []Row) {
	for _, row := range r.Items {
		failed := row.Run.Values[Errors] > 0
		for _, m := range r.Measures {
			failed = failed || m.Gates && m.Rate && m.Name != Errors && row.Run.Values[m.Name] < 1
		}
		if row.Verdict == Regressed || r.Baseline == nil && failed {
			rows = append(rows, row)
		}
	}
	return rows
}

// Progress says how far it has come.
func (e *Experiment) Progress() string {
	text := fmt.Sprintf("%s at %d of %d", e.State, e.Done, e.Tries)
	if e.State == Finished {
		text = readable.Plural(e.Done, "answer")
	}
	if e.Errors > 0 {
		text += fmt.Sprintf(", %d in error", e.Errors)
	}
	return text
}

// Means lists each check's mean so far, or in a linked run each score's.
func (e *Experiment) Means() string {
	var means []string
	for _, c := range e.Checks {
		if e.Done > 0 {
			means = append(means, c.Name+" "+short(e.Sums[c.Name]/float64(e.Done)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Scored)) {
		means = append(means, name+" "+short(e.Sums[name]/float64(e.Scored[name])))
	}
	return strings.Join(means, ", ")
}
