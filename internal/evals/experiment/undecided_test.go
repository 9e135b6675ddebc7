package experiment

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheGatePassesOnlyWhatItJudged(t *testing.T) {
	half, cheap := []Threshold{{Measure: "right", Bound: 0.5}}, []Threshold{{Measure: Latency, Bound: 1, Most: true}}
	for _, c := range []struct {
		baseline, run string
		unchecked     bool
		thresholds    []Threshold
		want          Outcome
		says          string
	}{
		{run: "uu", unchecked: true, want: Undecided, says: "The run has no check"},
		{baseline: "uu", run: "uu", unchecked: true, want: Undecided, says: "The gate is undecided"},
		{baseline: "uuuuuu", run: "ueeeee", unchecked: true, want: Failed, says: "errors regressed"},
		{run: "uu", unchecked: true, thresholds: cheap, want: Passed, says: "latency is 0 ms"},
		{run: "pf", want: Undecided, says: "nothing says how many must"},
		{run: "pf", thresholds: half, want: Passed, says: "at least 50.00%"},
		{run: "pp", want: Passed, says: "The gate passed"},
		{baseline: "ee", run: "pp", want: Passed, says: "no try of this run failed"},
		{baseline: "ee", run: "uu", unchecked: true, want: Undecided, says: "no try of this run failed"},
		{baseline: "ee", run: "pf", want: Failed, says: "Give each check a threshold"},
		{baseline: "ee", run: "pf", thresholds: cheap, want: Failed, says: "Give each check a threshold"},
		{baseline: "ee", run: "pf", thresholds: half, want: Passed, says: "the thresholds decide"},
		{baseline: "ee", run: "pff", thresholds: half, want: Failed, says: "under 50.00%"},
	} {
		own, baseline := runOf(c.run), runOf(c.baseline)
		if c.unchecked {
			for _, r := range []*run{own, baseline} {
				r.Checks, r.errors = nil, nil
				for _, item := range r.items {
					delete(item.Values, "right")
				}
			}
		}
		if c.baseline == "" {
			baseline = nil
		}
		report := compare(own, baseline, c.thresholds)
		assert.Equal(t, c.want, report.Gate.Outcome, "%+v", c)
		assert.Equal(t, c.want == Passed, report.Gate.Passed)
		assert.Contains(t, string(report.Markdown()), c.says)
	}
}

func TestAnAnswerShowsBesideTheErrorOfItsCheck(t *testing.T) {
	assert.Equal(t, "In Oslo. (error: tone: no verdict)", (&Side{Output: "In\nOslo.", Error: "tone: no verdict"}).Said())
	assert.Equal(t, "error: exit status 1", (&Side{Error: "exit status 1"}).Said())
}
