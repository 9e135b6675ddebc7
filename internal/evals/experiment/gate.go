package experiment

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/evals/refusal"
)

// Threshold is a bound on a measure's mean.
type Threshold struct {
	Measure string  `json:"measure"`
	Bound   float64 `json:"bound"`
	// Most makes it an upper bound.
	Most bool `json:"most,omitzero"`
}

// Bar is what the gate holds a run to.
type Bar struct {
	Baseline   string      `json:"baseline,omitempty"`
	Thresholds []Threshold `json:"thresholds,omitempty"`
}

// or fills in what it leaves out from another.
func (b Bar) or(other Bar) Bar {
	if b.Baseline = cmp.Or(b.Baseline, other.Baseline); len(b.Thresholds) == 0 {
		b.Thresholds = other.Thresholds
	}
	return b
}

// ParseThreshold reads NAME=NUMBER, where the number may be a percentage.
func ParseThreshold(text string, most bool) (Threshold, error) {
	name, number, _ := strings.Cut(text, "=")
	number, percent := strings.CutSuffix(strings.TrimSpace(number), "%")
	bound, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(bound) || math.IsInf(bound, 0) {
		return Threshold{}, refusal.Invalid("a threshold is a name and a number, such as equals=0.9, cost=0.002 or latency=1500")
	} else if percent {
		bound /= 100
	}
	return Threshold{strings.TrimSpace(name), bound, most}, nil
}

// Gate says whether a run may ship.
type Gate struct {
	Passed bool `json:"passed"`
	// Outcome is Undecided if no rule failed, but none judged the answers either.
	Outcome  Outcome   `json:"outcome"`
	Findings []Finding `json:"findings"`
}

// Finding is the outcome of one of the gate's rules.
type Finding struct {
	Rule    string  `json:"rule"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Outcome is that of a rule. Only Failed shuts the gate.
type Outcome string

// The outcomes.
const (
	Passed    Outcome = "passed"
	Failed    Outcome = "failed"
	Undecided Outcome = "undecided"
)

func (g *Gate) add(rule string, outcome Outcome, format string, args ...any) {
	if g.Findings = append(g.Findings, Finding{rule, outcome, fmt.Sprintf(format, args...)}); outcome == Failed {
		g.Outcome = Failed
	}
}

func gate(r *Report, thresholds []Threshold) Gate {
	g, e := Gate{Outcome: Passed}, r.Experiment
	unchecked := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Errors == e.Done })
	switch {
	case e.State != Finished:
		g.add("the run", Failed, "The run has made %d of its %d tries%s.", e.Done, e.Tries, strings.TrimSuffix(": "+e.Reason, ": "))
	case e.Errors == e.Done:
		g.add("the run", Failed, "No try got an answer.")
	case unchecked >= 0:
		g.add("the run", Failed, "The check %s gave no verdict on any try.", r.Measures[unchecked].Name)
	default:
		g.add("the run", Passed, "%d of %d tries got an answer.", e.Done-e.Errors, e.Done)
	}
	if r.Baseline != nil {
		g.compare(r, thresholds)
	}
	for _, t := range thresholds {
		g.hold(r, t)
	}
	switch {
	case g.Outcome == Failed:
	case r.Baseline == nil && e.Bar.Baseline != "":
		g.leaveOpen(fmt.Sprintf("Its baseline, %s, has been deleted or replaced. Name one to compare with.", e.Bar.Baseline))
	case len(thresholds) > 0:
	case len(e.Checks) == 0:
		g.leaveOpen("The run has no check, so nothing says whether its answers are good. Add a check, or a threshold on a score.")
	case r.Baseline == nil && !r.meets(nil):
		g.leaveOpen("Not every try passed, and nothing says how many must. Give a baseline, or a threshold on a check.")
	}
	g.Passed = g.Outcome == Passed
	return g
}

func (g *Gate) leaveOpen(why string) {
	g.add("the answers", Undecided, "%s", why)
	g.Outcome = Undecided
}

// meets reports that a run needs no baseline: each measure that gates is as good as it can be, or is left to a threshold.
func (r *Report) meets(thresholds []Threshold) bool {
	return !slices.ContainsFunc(r.Measures, func(m Measure) bool {
		flawless := m.Rate && m.Run.Mean == 1
		if m.Name == Errors {
			flawless = m.Run.Mean == 0
		}
		return m.Gates && !flawless && !slices.ContainsFunc(thresholds, func(t Threshold) bool { return t.Measure == m.Name })
	})
}

// brokenBaseline says how it broke, if it did. Its errors count as fails, so any run would look good beside it.
func brokenBaseline(r *Report) string {
	b := r.Baseline
	if b.Errors == b.Done {
		return "No try of the baseline got an answer"
	}
	for _, c := range b.Checks {
		if _, scored := b.Sums[c.Name]; !scored && r.Experiment.hasCheck(c.Name) {
			return "The check " + c.Name + " gave no verdict on any try of the baseline"
		}
	}
	return ""
}

func (g *Gate) compare(r *Report, thresholds []Threshold) {
	const rule = "the baseline"
	b, broken := r.Baseline, brokenBaseline(r)
	// A run that left out all of the baseline's checks would be compared by its errors alone.
	compared := slices.ContainsFunc(r.Measures, func(m Measure) bool {
		return m.Gates && m.Change != nil && (m.Name != Errors || len(b.Checks) == 0)
	})
	switch {
	case b.State != Finished:
		g.add(rule, Failed, "The baseline has made %d of its %d tries.", b.Done, b.Tries)
	case r.ItemCount > 0 && !compared:
		g.add(rule, Failed, "The runs share no check on any item, so nothing was compared.")
	case broken != "" && r.meets(nil):
		g.add(rule, Passed, "%s, and no try of this run failed.", broken)
	case broken != "" && r.meets(thresholds):
		g.add(rule, Undecided, "%s, so the thresholds decide.", broken)
	case broken != "":
		g.add(rule, Failed, "%s, so it cannot show that this run is good enough, and not every try of this run passed. "+
			"Give each check a threshold, or take another baseline.", broken)
	case r.Unpaired > 0:
		g.add(rule, Undecided, "%d of %d items are new or have changed since the baseline, and are not compared.", r.Unpaired, r.ItemCount)
	}
	for _, c := range r.Baseline.Checks {
		if !r.Experiment.hasCheck(c.Name) {
			g.add(c.Name+" against the baseline", Undecided, "Only the baseline has the check %s.", c.Name)
		}
	}
	for _, m := range r.Measures {
		switch rule := m.Name + " against the baseline"; {
		case !m.Gates:
		case r.Experiment.changedCheck(b, m.Name):
			g.add(rule, Undecided, "The check %s has changed since the baseline, and is not compared.", m.Name)
		case m.Change == nil:
			g.add(rule, Undecided, "The baseline has no %s to compare with.", m.Name)
		case m.Verdict == Regressed:
			g.add(rule, Failed, "%s regressed: %s, which is more than noise (%s).", m.Name, m.ChangeText(), m.PText())
		case m.Verdict == TooFew && m.Rate:
			g.add(rule, Undecided, "The set is too small to tell for %s: with %d items, a drop of under %.0f points could go unseen.", m.Name, m.Change.Pairs, 100*m.Change.Detectable)
		case m.Verdict == TooFew:
			g.add(rule, Undecided, "The set is too small to tell for %s: it has %d items.", m.Name, m.Change.Pairs)
		default:
			g.add(rule, Passed, "%s did not drop by more than noise: %s.", m.Name, m.ChangeText())
		}
	}
}

// hold fails a threshold on what was not measured, which may be misspelt.
func (g *Gate) hold(r *Report, t Threshold) {
	// Sums of repeats' means are not exact.
	const rounding = 1e-9
	limit, broken, sign := "at least", "under", 1.0
	if t.Most {
		limit, broken, sign = "at most", "over", -1
	}
	rule := fmt.Sprintf("%s %s %v", t.Measure, limit, t.Bound)
	i := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Name == t.Measure })
	if i < 0 {
		g.add(rule, Failed, "The run has no figure for %s.", t.Measure)
	} else if m := &r.Measures[i]; sign*(m.Run.Mean-t.Bound) < -rounding*math.Abs(t.Bound) {
		g.add(rule, Failed, "%s is %s, which is %s %s.", m.Name, m.Text(m.Run.Mean), broken, m.Text(t.Bound))
	} else {
		g.add(rule, Passed, "%s is %s, which is %s %s.", m.Name, m.Text(m.Run.Mean), limit, m.Text(t.Bound))
	}
}
