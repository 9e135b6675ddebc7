package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

// field is the eligible candidates, and the scales that they are compared on.
type field struct {
	candidates []*candidate
	// bar is the chance that a candidate must be able to hope for.
	bar              float64
	dearest, slowest float64
}

func newField(all []*candidate) field {
	f := field{dearest: 1, slowest: 1}
	for _, c := range all {
		if c.excluded == "" {
			f.candidates = append(f.candidates, c)
			f.bar, f.dearest, f.slowest = max(f.bar, qualityBar*c.chance), max(f.dearest, float64(c.cost)), max(f.slowest, c.millis)
		}
	}
	return f
}

// Rank orders backends for a model call, as the mode orders them for a task's first attempt.
func (p *Planner) Rank(backends []*backend.Backend, mode task.Mode, known map[string]learn.Figures, inputTokens int64, now time.Time) []*backend.Backend {
	f := newField(slices.DeleteFunc(p.survey(known, inputTokens, now), func(c *candidate) bool { return !slices.Contains(backends, c.Backend) }))
	f.order(&task.Options{Mode: mode})
	ranked := make([]*backend.Backend, len(f.candidates))
	for i, c := range f.candidates {
		ranked[i] = c.Backend
	}
	return ranked
}

// order sorts the candidates for the options, and says by what.
func (f *field) order(o *task.Options) string {
	penalty, why := f.objective(o.Mode)
	below := func(c *candidate) bool { return c.hope < f.bar }
	slices.SortStableFunc(f.candidates, func(a, b *candidate) int {
		return cmp.Or(falseFirst(below(a), below(b)), cmp.Compare(penalty(a), penalty(b)), cmp.Compare(b.chance, a.chance))
	})
	p := o.Preferences
	if p.Weighted() {
		f.sortBy(func(c *candidate) float64 {
			return p.Cost*float64(c.cost)/f.dearest + p.Latency*c.millis/f.slowest - p.Quality*c.chance - p.Reliability*c.reliability
		})
		why = "it scores best on the caller's preferences"
	}
	if len(p.Providers) > 0 {
		f.sortBy(func(c *candidate) float64 { return float64(slices.Index(append(slices.Clip(p.Providers), c.ID), c.ID)) })
		if slices.Contains(p.Providers, f.candidates[0].ID) {
			why = "the caller prefers it"
		}
	}
	return why
}

func (f *field) sortBy(penalty func(*candidate) float64) {
	slices.SortStableFunc(f.candidates, func(a, b *candidate) int { return cmp.Compare(penalty(a), penalty(b)) })
}

func (f *field) objective(mode task.Mode) (penalty func(*candidate) float64, why string) {
	switch mode {
	case task.Cheapest:
		return func(c *candidate) float64 { return float64(c.cost) / c.reliability }, "it has the lowest expected cost among those that meet the quality bar"
	case task.Fastest:
		// An untimed backend goes first, and so gets timed.
		return func(c *candidate) float64 { return c.millis / c.reliability }, "it has the shortest expected time to a checked result"
	case task.Best:
		return func(c *candidate) float64 { return -c.chance }, "it has the highest chance of a right answer"
	default:
		// The dearest candidate must be 25 points better than a free one, and a very slow one 10 better than a quick one.
		const costWeight, latencyWeight, slowMillis = 0.25, 0.1, 10_000
		return func(c *candidate) float64 {
			return costWeight*float64(c.cost)/f.dearest + latencyWeight*c.millis/(c.millis+slowMillis) - c.chance
		}, "it best balances cost, quality and speed"
	}
}

// first returns the first candidate that is wanted and has not just failed, or else the first that is wanted.
func (f *field) first(wanted func(*candidate) bool) (found *candidate) {
	for _, c := range f.candidates {
		switch {
		case !wanted(c):
		case !c.fallback:
			return c
		case found == nil || c.retryAt.Before(found.retryAt):
			found = c
		}
	}
	return found
}

func (f *field) named(id string) *candidate {
	if c := f.first(func(c *candidate) bool { return c.ID == id }); c != nil && !c.fallback {
		return c
	}
	return nil
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// strongest returns the candidate with the highest chance. Of equals it is the one configured last.
func strongest(candidates []*candidate) (best *candidate) {
	for _, c := range candidates {
		if best == nil || c.chance > best.chance || c.chance == best.chance && c.position > best.position {
			best = c
		}
	}
	return best
}
