package estimate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func holds(e Estimate, truth float64) bool { return *e.Low <= truth && truth <= *e.High }

func pass(random *rand.Rand, chance float64) float64 {
	if random.Float64() < chance {
		return 1
	}
	return 0
}

func TestKnownValues(t *testing.T) {
	rate := Rate(81, 263) // Newcombe's example of 1998
	assert.InDelta(t, 0.2553, *rate.Low, 1e-4)
	assert.InDelta(t, 0.3662, *rate.High, 1e-4)
	assert.InDelta(t, 2.2622, t95(9), 1e-4)

	// Student's differences in sleep.
	sleep := Paired([]float64{1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4}, false)
	assert.InDelta(t, 0.7001, *sleep.Low, 1e-4)
	assert.InDelta(t, 2.4599, *sleep.High, 1e-4)
	assert.InDelta(t, 1./512, sleep.PRise, 1e-9, "nine signs agree by chance more often than t says")

	assert.InDelta(t, 11./1024, Paired(append(slices.Repeat([]float64{-1}, 9), 1, 0, 0), true).PFall, 1e-9)
	same := Paired(make([]float64, 5), true)
	assert.Equal(t, 1.0, same.PFall)
	assert.Less(t, *same.Low, -0.2, "five pairs that agree prove little")
	assert.Nil(t, Mean([]float64{3}).Low)

	assert.Equal(t, []bool{true, false, true}, Real([]float64{0.02, 0.5, 0.001}))
	assert.Equal(t, []bool{false, false}, Real([]float64{0.03, 0.04}))

	kappa, _ := Kappa(Verdicts{25, 20, 5}, Verdicts{25, 10, 15})
	assert.InDelta(t, 0.4, kappa, 1e-9)
	_, known := Corrected(Verdicts{Turns: 90}, Verdicts{10, 2, 8})
	assert.False(t, known, "nobody has looked at what the judge passes")
}

func TestEquallyGoodRunsSeldomDiffer(t *testing.T) {
	const trials = 4000
	for _, c := range []struct{ items, repeats, scores int }{{20, 1, 1}, {200, 1, 1}, {60, 3, 1}, {100, 1, 4}} {
		random, alarms, held := rand.New(rand.NewPCG(1, uint64(c.items))), 0, 0
		for range trials {
			var chances []float64
			for range c.scores {
				differences := make([]float64, c.items)
				for i := range differences {
					ease := random.Float64()
					for range c.repeats {
						differences[i] += pass(random, ease) - pass(random, ease)
					}
					differences[i] /= float64(c.repeats)
				}
				change := Paired(differences, true)
				if chances = append(chances, change.PFall); holds(change.Estimate, 0) {
					held++
				}
			}
			if slices.Contains(Real(chances), true) {
				alarms++
			}
		}
		assert.LessOrEqual(t, float64(alarms)/trials, 0.05, "%+v", c)
		assert.InDelta(t, 0.955, float64(held)/float64(trials*c.scores), 0.02, "%+v", c)
	}
}

func TestCorrectedRateHoldsTheTruth(t *testing.T) {
	const trials, turns = 2000, 1000
	for _, c := range []struct{ truth, passesGood, passesBad, labelsOfPassed, labelsOfFailed float64 }{
		{0.7, 0.95, 0.4, 0.1, 0.1}, {0.5, 0.7, 0.1, 0.05, 0.05}, {0.85, 0.9, 0.5, 0.05, 0.6},
	} {
		random, held, heldUncorrected := rand.New(rand.NewPCG(2, 3)), 0., 0.
		for range trials {
			var passed, failed Verdicts
			for range turns {
				good := pass(random, c.truth)
				verdicts, labels := &failed, c.labelsOfFailed
				if pass(random, good*c.passesGood+(1-good)*c.passesBad) == 1 {
					verdicts, labels = &passed, c.labelsOfPassed
				}
				if verdicts.Turns++; pass(random, labels) == 1 {
					verdicts.PeoplePassed += int(good)
					verdicts.PeopleFailed += 1 - int(good)
				}
			}
			corrected, known := Corrected(passed, failed)
			require.True(t, known)
			if holds(corrected, c.truth) {
				held++
			}
			if holds(Rate(float64(passed.Turns), turns), c.truth) {
				heldUncorrected++
			}
		}
		t.Logf("%+v: held %.1f%%, and %.1f%% uncorrected", c, 100*held/trials, 100*heldUncorrected/trials)
		assert.InDelta(t, 0.955, held/trials, 0.02, "%+v", c)
	}
}

func TestNoIntervalOfLatenciesGoesBelowZero(t *testing.T) {
	assert.Zero(t, *Mean([]float64{0, 0, 2}).Low)
}
