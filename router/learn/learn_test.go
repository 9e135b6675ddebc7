package learn

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// trials makes tasks of which half are easy: the small model answers those briefly and rightly.
func trials(n int) (out []Trial) {
	random := rand.New(rand.NewPCG(1, 2))
	answer := func(backend int, chance float64) Answer {
		if random.Float64() < chance {
			return Answer{Group: 1, Right: true}
		}
		return Answer{Group: 2 + backend}
	}
	for i := range n {
		small, useless, large := answer(0, 0.99), answer(1, 0.1), answer(2, 0.9)
		if small.Output = 10; i%2 == 0 {
			small = answer(0, 0.1)
			small.Output = 500
		}
		small.Cost, useless.Cost, large.Cost = 1, 30, 100
		out = append(out, Trial{Kind: "choice", Answers: map[string]Answer{"small": small, "useless": useless, "large": large}})
	}
	return out
}

func TestFitStopsWhereTheCheapModelIsEnough(t *testing.T) {
	assert.Nil(t, Fit(trials(MinTrials-1)))
	cascade := Fit(trials(2000))
	require.True(t, cascade.Covers("choice"))
	assert.False(t, cascade.Covers("general"))
	assert.Equal(t, []string{"small", "large"}, []string{cascade.First, cascade.Last})
	assert.Equal(t, Stop, cascade.After("choice", 12))
	assert.NotEqual(t, Stop, cascade.After("choice", 400))
	assert.InDelta(t, 0.51, cascade.CostShare, 0.01)
}

func TestAnOutageIsForgottenSoonerThanSkill(t *testing.T) {
	var table Table
	start := time.Now()
	for range 20 {
		table.Add("kind", "b", Figures{At: start, Replied: Did(false), Right: Did(false)})
	}
	later := table.Kinds["kind"]["b"].AsOf(start.Add(6 * time.Hour))
	assert.Greater(t, later.Replied.Toward(1, 5), 0.99)
	assert.Less(t, later.Right.Toward(1, 5), 0.21)
}
