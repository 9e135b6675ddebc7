package experiment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/evals/estimate"
)

// The measures that every experiment has: the share of tries without an answer, and each one's dollars and milliseconds.
const (
	Errors  = "errors"
	Cost    = "cost"
	Latency = "latency"
)

var ownMeasures = []string{Errors, Cost, Latency}

// Verdict is what a comparison found.
type Verdict string

// The verdicts. Of a score that is no check's, it is not known which way is better, so it is Higher or Lower.
const (
	Regressed Verdict = "regressed"
	Improved  Verdict = "improved"
	Higher    Verdict = "higher"
	Lower     Verdict = "lower"
	// Same is no more change than noise gives, and TooFew the same where a large change could have gone unseen.
	Same   Verdict = "same"
	TooFew Verdict = "tooFew"
)

// largestUnseen is the largest drop in a rate that may go unseen before the items are called too few.
const largestUnseen = 0.1

// fewestPairs can differ by more than chance: the signs of four agree one time in sixteen.
const fewestPairs = 5

// Measure is a score, or one of the measures that every experiment has. Each item counts once, however often it ran.
type Measure struct {
	Name string `json:"name"`
	// Gates says that a drop in it fails the gate, and Rate that it lies between 0 and 1.
	Gates bool `json:"gates"`
	Rate  bool `json:"rate"`
	Items int  `json:"items"`
	// Errors counts the tries that have no verdict, and so count as fails.
	Errors   int                `json:"errors,omitzero"`
	Run      estimate.Estimate  `json:"run"`
	Baseline *estimate.Estimate `json:"baseline,omitzero"`
	// Change is from the baseline, over the items that both have.
	Change  *estimate.Change `json:"change,omitzero"`
	Verdict Verdict          `json:"verdict,omitempty"`
}

func compare(own, baseline *run, thresholds []Threshold) *Report {
	report := &Report{Experiment: own.Experiment, ItemCount: len(own.items)}
	if baseline != nil {
		report.Baseline = baseline.Experiment
	}
	names := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(own.items)) {
		row := Row{ID: id, Run: own.items[id]}
		for name := range row.Run.Values {
			names[name] = true
		}
		if baseline != nil {
			report.pair(&row, baseline.items[id])
		}
		report.Items = append(report.Items, row)
	}
	var ordered []string
	for _, c := range own.Checks {
		ordered = append(ordered, c.Name)
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return own.hasCheck(name) || slices.Contains(ownMeasures, name) })
	for _, name := range slices.Concat(ordered, others, ownMeasures) {
		if names[name] {
			report.Measures = append(report.Measures, report.measure(name, own))
		}
	}
	if baseline != nil {
		decide(report.Measures)
	}
	rank := map[Verdict]int{Regressed: -2, Improved: -1}
	slices.SortStableFunc(report.Items, func(a, b Row) int {
		return cmp.Or(rank[a.Verdict]-rank[b.Verdict], cmp.Compare(a.Run.total, b.Run.total))
	})
	report.Gate = gate(report, thresholds)
	return report
}

// pair sets an item beside the baseline's. It has regressed if any check fell, whatever else rose.
func (r *Report) pair(row *Row, before *Side) {
	if before == nil || before.digest != row.Run.digest {
		r.Unpaired++
		return
	}
	changes := []float64{before.Values[Errors] - row.Run.Values[Errors]}
	for _, c := range r.Experiment.Checks {
		if was, checked := before.Values[c.Name]; checked && !r.Experiment.changedCheck(r.Baseline, c.Name) {
			changes = append(changes, row.Run.Values[c.Name]-was)
		}
	}
	switch row.Baseline = before; {
	case slices.Min(changes) < 0:
		row.Verdict, r.Regressed = Regressed, r.Regressed+1
	case slices.Max(changes) > 0:
		row.Verdict, r.Improved = Improved, r.Improved+1
	default:
		row.Verdict = Same
	}
}

func (r *Report) measure(name string, own *run) Measure {
	var values, before, differences []float64
	alike := r.Baseline != nil && !own.changedCheck(r.Baseline, name)
	for _, row := range r.Items {
		value, has := row.Run.Values[name]
		if !has {
			continue
		}
		if values = append(values, value); alike && row.Baseline != nil {
			if was, had := row.Baseline.Values[name]; had {
				before, differences = append(before, was), append(differences, value-was)
			}
		}
	}
	// Errors count in every check, so they need a test of their own only where there is none.
	m := Measure{Name: name, Items: len(values), Errors: own.errors[name], Gates: own.hasCheck(name) || name == Errors && len(own.Checks) == 0}
	mean := estimate.Mean
	if m.Rate = name != Cost && name != Latency && estimate.AreRates(values) && estimate.AreRates(before); m.Rate {
		mean = estimate.MeanRate
	}
	if m.Run = mean(values); differences != nil {
		m.Baseline, m.Change = new(mean(before)), new(estimate.Paired(differences, m.Rate))
	}
	return m
}

// chances returns those of a change so far for the worse, and for the better.
func (m *Measure) chances() (worse, better float64) {
	if slices.Contains(ownMeasures, m.Name) {
		return m.Change.PRise, m.Change.PFall
	}
	return m.Change.PFall, m.Change.PRise
}

// P is the chance that two equally good runs differ so far in the direction that this one does.
func (m *Measure) P() float64 { return min(m.Change.PFall, m.Change.PRise) }

// decide tests the measures that gate as one family, so that more checks bring no more false alarms.
func decide(measures []Measure) {
	var family []*Measure
	for i := range measures {
		if m := &measures[i]; m.Change != nil && m.Gates {
			family = append(family, m)
		} else if m.Change != nil {
			decideTogether([]*Measure{m})
		}
	}
	decideTogether(family)
}

func decideTogether(family []*Measure) {
	worse, better := make([]float64, len(family)), make([]float64, len(family))
	for i, m := range family {
		worse[i], better[i] = m.chances()
	}
	fell, rose := estimate.Real(worse), estimate.Real(better)
	for i, m := range family {
		down, up := Lower, Higher
		if m.Gates || slices.Contains(ownMeasures, m.Name) {
			down, up = Regressed, Improved
		}
		switch {
		case fell[i]:
			m.Verdict = down
		case rose[i]:
			m.Verdict = up
		case m.Change.Detectable > largestUnseen, m.Change.Pairs < fewestPairs:
			m.Verdict = TooFew
		default:
			m.Verdict = Same
		}
	}
}
