package estimate

import "math"

// Verdicts counts the turns that a judge gave one verdict, and what people said of those that they labelled.
type Verdicts struct {
	Turns        int `json:"turns"`
	PeoplePassed int `json:"peoplePassed"`
	PeopleFailed int `json:"peopleFailed"`
}

// Labelled is how many of the turns people labelled.
func (v Verdicts) Labelled() int { return v.PeoplePassed + v.PeopleFailed }

// Corrected estimates the share of turns that people would pass. Each of the judge's verdicts is weighed by how
// often people passed such a turn, so it does not matter if they looked mostly at the fails. It is not known
// until each verdict that the judge gave has a label.
func Corrected(passed, failed Verdicts) (_ Estimate, known bool) {
	turns := float64(passed.Turns + failed.Turns)
	var mean, centre, variance float64
	var rates [2]float64
	for i, v := range []Verdicts{passed, failed} {
		if v.Turns == 0 {
			continue
		} else if v.Labelled() == 0 {
			return Estimate{}, false
		}
		// Price and Bonett add a pass and a fail to each, for small counts.
		weight, labelled := float64(v.Turns)/turns, float64(v.Labelled())
		rates[i] = (float64(v.PeoplePassed) + 1) / (labelled + 2)
		mean += weight * float64(v.PeoplePassed) / labelled
		centre += weight * rates[i]
		variance += weight * weight * rates[i] * (1 - rates[i]) / (labelled + 2)
	}
	if turns == 0 {
		return Estimate{}, false
	}
	share, gap := float64(passed.Turns)/turns, rates[0]-rates[1]
	variance += gap * gap * share * (1 - share) / turns
	return within(mean, centre, z95*math.Sqrt(variance), 0, 1), true
}

// Kappa is Cohen's: 1 if the judge and people always agree, and 0 if they do as often as chance has it. It is not
// known while both have given only one verdict.
func Kappa(passed, failed Verdicts) (_ float64, known bool) {
	n := float64(passed.Labelled() + failed.Labelled())
	judge, people := float64(passed.Labelled())/n, float64(passed.PeoplePassed+failed.PeoplePassed)/n
	byChance := judge*people + (1-judge)*(1-people)
	return (float64(passed.PeoplePassed+failed.PeopleFailed)/n - byChance) / (1 - byChance), n > 0 && byChance < 1
}
