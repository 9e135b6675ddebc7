package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Level is the most that chance alone may explain of a change that is called real. It lies under 5%, so that
// a count of false alarms does too.
const Level = 0.045

// detectableErrors is how many standard errors a drop must be to be caught four times in five at Level.
const detectableErrors = 1.6954 + 0.8416

// Change is the mean of paired differences.
type Change struct {
	Estimate
	Pairs int `json:"pairs"`
	Fell  int `json:"fell"`
	Rose  int `json:"rose"`
	// PFall is the chance of so large a fall between two equally good runs, and PRise that of such a rise.
	PFall float64 `json:"pFall"`
	PRise float64 `json:"pRise"`
	// Detectable is the least drop in a rate that these pairs would show four times in five.
	Detectable float64 `json:"detectable,omitzero"`
}

// Paired tests differences, of which there must be some. ofRates says that each is between two values from 0 to 1.
func Paired(differences []float64, ofRates bool) Change {
	c, n := Change{Pairs: len(differences)}, float64(len(differences))
	mean, squares := moments(differences)
	var sizes []float64
	for _, d := range differences {
		if d < 0 {
			c.Fell++
		} else if d > 0 {
			c.Rose++
		}
		if d != 0 {
			sizes = append(sizes, math.Abs(d))
		}
	}
	if len(sizes) == 0 || slices.Min(sizes) == slices.Max(sizes) {
		// This is McNemar's exact test.
		c.PFall, c.PRise = atLeast(c.Fell, len(sizes)), atLeast(c.Rose, len(sizes))
	} else {
		// However alike a few differences are, their signs can all agree by chance.
		t, least := mean/math.Sqrt(squares/(n-1)/n), math.Exp2(-float64(len(sizes)))
		c.PFall, c.PRise = max(least, tBelow(t, n-1)), max(least, tBelow(-t, n-1))
	}
	if !ofRates {
		c.Estimate = meanAbove(math.Inf(-1), differences)
		return c
	}
	// Agresti and Min add half a pair of each kind, which keeps the interval honest where few pairs differ.
	centre := mean * n / (n + 2)
	standardError := math.Sqrt((squares+n*mean*mean+1)/(n+2)-centre*centre) / math.Sqrt(n+2)
	c.Estimate, c.Detectable = within(mean, centre, z95*standardError, -1, 1), min(1, detectableErrors*standardError)
	return c
}

// atLeast is the chance of so many heads or more.
func atLeast(heads, tosses int) float64 {
	if heads == 0 {
		return 1
	}
	return mathext.RegIncBeta(float64(heads), float64(tosses-heads+1), 0.5)
}

// Real says which of several tests stand, by Holm's method, so that Level holds for all of them together.
func Real(chances []float64) []bool {
	sorted, most := slices.Sorted(slices.Values(chances)), -1.0
	for i, p := range sorted {
		if p > Level/float64(len(sorted)-i) {
			break
		}
		most = p
	}
	stands := make([]bool, len(chances))
	for i, p := range chances {
		stands[i] = p <= most
	}
	return stands
}
