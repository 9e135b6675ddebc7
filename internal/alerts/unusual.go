package alerts

import (
	"context"
	"math"
	"time"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/query"
)

const (
	// The usual level is that of the same time of day on usualDays before, of which leastDays must have turns.
	usualDays, leastDays = 7, 3
	// riseDeviations is passed by chance about once in 300,000 windows. A metric that also fires when it falls has twice
	// the chances, and needs eitherDeviations.
	riseDeviations, eitherDeviations = 4.5, 5.0
	// farFactor keeps a change that is certain but slight from firing where traffic is heavy.
	farFactor = 1.3
)

// sample is a value on a scale where chance moves it about equally at every level.
type sample struct{ value, scaled, variance float64 }

func (m *metric) sample(g *query.Group) (sample, bool) {
	if g == nil {
		g = &query.Group{}
	}
	known := m.read(&g.Figures)
	if known == nil {
		return sample{}, false
	}
	value, turns := *known, float64(g.Turns)
	if m.Score != "" {
		turns = float64(g.Scores[m.Score].Count)
	}
	switch m.kind() {
	case count: // Anscombe's transforms, for Poisson and binomial counts
		return sample{value, 2 * math.Sqrt(value+0.375), 1}, true
	case share:
		return sample{value, 2 * math.Asin(math.Sqrt(min(1, (value*turns+0.375)/(turns+0.75)))), 1 / (turns + 0.5)}, true
	case amount: // costs and times have long tails, so one turn is taken to vary by 2.5 times their level
		return sample{value, math.Log(value), 2.5 * 2.5 / turns}, value > 0 && turns > 0
	default:
		score := g.Scores[m.Score]
		spread := max(*score.Max-*score.Min, math.Abs(*score.Max), 1) / 2
		return sample{value, value, spread * spread / turns}, true
	}
}

// unusual returns a group's value, and its usual level if it is far from that. It tests the last window, and
// then the last three together, in which a smaller change shows.
func (j *judge) unusual(ctx context.Context, digest string, end time.Time) (value float64, usual *float64, err error) {
	for _, windows := range []int{1, 3} {
		length := time.Duration(windows) * j.length
		daysApart := int((length + units.Day - 1) / units.Day)
		var samples []sample
		for back := range usualDays + 1 {
			until := end.In(j.zone).AddDate(0, 0, -back*daysApart)
			found, err := j.between(ctx, until.Add(-length), until)
			if err != nil {
				return 0, nil, err
			}
			s, ok := j.metric.sample(found[digest])
			if back == 0 && !ok {
				return 0, nil, nil
			}
			if back == 0 || ok && found[digest] != nil && found[digest].Turns > 0 {
				samples = append(samples, s)
			}
		}
		if level, far := j.metric.isFar(samples[0], samples[1:]); far {
			if !j.metric.addsUp() {
				windows = 1
			}
			return samples[0].value / float64(windows), new(level / float64(windows)), nil
		}
	}
	return 0, nil, nil
}

func (m *metric) isFar(now sample, before []sample) (usual float64, far bool) {
	if len(before) < leastDays {
		return 0, false
	}
	days := float64(len(before))
	var centre, byChance, seen float64
	for _, s := range before {
		usual, centre, byChance = usual+s.value/days, centre+s.scaled/days, byChance+s.variance/days
	}
	for _, s := range before {
		seen += (s.scaled - centre) * (s.scaled - centre) / (days - 1)
	}
	// Days that differ by clearly more than chance, as weekends do, widen what is usual.
	betweenDays := max(0, seen-2*byChance)
	deviations := (now.scaled - centre) / math.Sqrt(now.variance+betweenDays+(byChance+betweenDays)/days)
	slight := m.kind() != mean && now.value < usual*farFactor && now.value > usual/farFactor
	if m.countsTrouble() || m.Unit == query.UnitMillis {
		return usual, !slight && deviations > riseDeviations
	}
	return usual, !slight && math.Abs(deviations) > eitherDeviations
}
