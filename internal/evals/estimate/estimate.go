// Package estimate says how sure a figure is: intervals, a paired test, and a judge's pass rate corrected by
// people's labels. Its functions are pure, and every interval is one of 95%.
package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// z95 is the normal quantile of a two-sided 95% interval.
const z95 = 1.959963984540054

// Estimate is a figure with its interval, which is absent where the data give none.
type Estimate struct {
	Mean float64  `json:"mean"`
	Low  *float64 `json:"low,omitzero"`
	High *float64 `json:"high,omitzero"`
}

func within(mean, centre, margin, least, most float64) Estimate {
	return Estimate{mean, new(min(mean, max(least, centre-margin))), new(max(mean, min(most, centre+margin)))}
}

// Rate estimates a share of trials, by Wilson's interval. There must be some.
func Rate(passes, trials float64) Estimate {
	rate, pull := passes/trials, z95*z95/trials
	margin := z95 * math.Sqrt(rate*(1-rate)/trials+pull/(4*trials))
	return within(rate, (rate+pull/2)/(1+pull), margin/(1+pull), 0, 1)
}

// AreRates reports whether all the values lie between 0 and 1.
func AreRates(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v < 0 || v > 1 })
}

// MeanRate estimates the mean of values between 0 and 1. None vary more than passes and fails do, so the
// interval of those holds, even where all are the same.
func MeanRate(values []float64) Estimate {
	mean, _ := moments(values)
	return Rate(mean*float64(len(values)), float64(len(values)))
}

// Mean estimates the mean of any values, by Student's t. There must be some. If none is below 0, as no cost is, the
// interval stops there.
func Mean(values []float64) Estimate {
	if slices.Min(values) >= 0 {
		return meanAbove(0, values)
	}
	return meanAbove(math.Inf(-1), values)
}

func meanAbove(least float64, values []float64) Estimate {
	mean, squares := moments(values)
	n := float64(len(values))
	if n < 2 {
		return Estimate{Mean: mean}
	}
	return within(mean, mean, t95(n-1)*math.Sqrt(squares/(n-1)/n), least, math.Inf(1))
}

// moments returns the mean, and the sum of squared distances from it.
func moments(values []float64) (mean, squares float64) {
	for _, v := range values {
		mean += v
	}
	mean /= float64(len(values))
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return mean, squares
}

func t95(freedom float64) float64 {
	return math.Sqrt(freedom * (1/mathext.InvRegIncBeta(freedom/2, 0.5, 0.05) - 1))
}

// tBelow is the chance of a value of Student's t that is at most t.
func tBelow(t, freedom float64) float64 {
	tail := mathext.RegIncBeta(freedom/2, 0.5, freedom/(freedom+t*t)) / 2
	if t > 0 {
		return 1 - tail
	}
	return tail
}
