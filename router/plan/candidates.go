package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
)

// candidate is a backend, weighed for the next attempt at one task.
type candidate struct {
	*backend.Backend
	// position is its index in the config.
	position int
	excluded string
	// overBudget is set when only the budget excludes it.
	overBudget bool
	// fallback marks one that has just failed, here or for other tasks. It goes last.
	fallback bool
	retryAt  time.Time
	cutAt    int64

	// maxTokens is the bound on output, and wanted what it would be with money enough.
	maxTokens, wanted int64
	worst, cost       task.Money
	millis            float64
	// reliability is the chance of a reply that passes its checks, and chance that of a right one.
	reliability, chance float64
	// hope is the chance if the backend is perfect wherever nothing shows otherwise.
	hope float64
}

const (
	// triesEach bounds the calls to one backend for one task.
	triesEach = 3
	// longestWait is the longest Retry-After that a task waits out.
	longestWait = time.Minute
	// assumedOutput is a reply's length in tokens until one has been seen.
	assumedOutput = 256
	// qualityBar is the share of the best candidate's chance that a backend must be able to hope for.
	qualityBar = 0.8
)

// assumeQuality ranks models by price, the only sign of skill that is known at the start.
func assumeQuality(backends []*backend.Backend) []float64 {
	const lowest, highest = 0.7, 0.9
	now := time.Now()
	priceOf := func(b *backend.Backend) task.Money {
		return b.Price.Worst(backend.Size{Input: 1000, Output: assumedOutput}, now)
	}
	var prices []task.Money
	for _, b := range backends {
		if b.Model != "" && !slices.Contains(b.Capabilities, backend.Embed) {
			prices = append(prices, priceOf(b))
		}
	}
	prices = slices.Compact(slices.Sorted(slices.Values(prices)))
	qualities := make([]float64, len(backends))
	for i, b := range backends {
		rank := 0.5
		if len(prices) > 1 {
			rank = float64(slices.Index(prices, priceOf(b))) / float64(len(prices)-1)
		}
		qualities[i] = cmp.Or(b.Quality, lowest+(highest-lowest)*rank)
	}
	return qualities
}

// survey returns every backend as a candidate, with what a prompt of that size is likely to cost there.
func (p *Planner) survey(known map[string]learn.Figures, inputTokens int64, now time.Time) []*candidate {
	// A backend that has not been asked yet is taken to write as much as the others.
	var outputs learn.Mean
	for _, figures := range known {
		outputs.Sum, outputs.Weight = outputs.Sum+figures.Output.Sum, outputs.Weight+figures.Output.Weight
	}
	candidates, all := make([]*candidate, len(p.backends)), make([]candidate, len(p.backends))
	for i, b := range p.backends {
		c, figures := &all[i], known[b.ID].AsOf(now)
		*c = candidate{Backend: b, position: i, millis: figures.Millis.Or(0)}
		c.estimate(figures, p.assumed[i])
		output := min(cmp.Or(b.MaxOutputTokens, math.MaxInt32), int64(math.Ceil(figures.Output.Or(outputs.Or(assumedOutput)))))
		c.cost = b.Price.Cost(llm.Usage{Tokens: dialect.Tokens{Input: inputTokens, Output: output}}, now)
		candidates[i] = c
	}
	return candidates
}

func (p *Planner) weigh(s *Situation) []*candidate {
	likely, most := backend.InputTokens(s.Spec)
	candidates := p.survey(s.Figures, likely, s.Now)
	for _, c := range candidates {
		var least int64
		c.excluded = cmp.Or(c.unfit(s), c.spent(s))
		if least, c.wanted = c.TaskOutput(s.Spec, c.cutAt); c.excluded == "" && least > c.wanted {
			c.excluded = fmt.Sprintf("the answer needs about %d tokens, and its output is bound to %d", least, c.wanted)
		} else if c.excluded == "" {
			c.fitBudget(s, most, min(c.wanted, max(least, int64(s.Figures[c.ID].Output.Or(0)))))
		}
	}
	excludeTripped(candidates)
	return candidates
}

func (c *candidate) estimate(figures learn.Figures, assumed float64) {
	// Falling below the bar takes more evidence than moving down the order.
	const trust, patience = 5, 10
	c.reliability = figures.Replied.Toward(1, trust) * figures.Passed.Toward(1, trust)
	c.chance = c.reliability * figures.Right.Toward(assumed*figures.Agreed.Toward(1, trust), trust)
	c.hope = figures.Replied.Toward(1, patience) * figures.Passed.Toward(1, patience) * figures.Right.Toward(figures.Agreed.Toward(1, patience), patience)
}

// unfit says why the task may never go to the backend.
func (c *candidate) unfit(s *Situation) string {
	o := s.Options
	switch reason := c.Declines(s.Spec); {
	case o.IsPrivate() && !c.Private:
		return "it is external, and the task is private"
	case reason != "":
		return reason
	case slices.Contains(o.Exclude, c.ID), len(o.Only) > 0 && !slices.Contains(o.Only, c.ID):
		return "the constraints leave it out"
	case o.MaxMillis > 0 && c.millis > float64(o.MaxMillis):
		return fmt.Sprintf("it takes about %.0f ms, over max_latency_ms", c.millis)
	}
	return ""
}

// spent says why the backend gets no further attempt at the task.
func (c *candidate) spent(s *Situation) string {
	tries := 0
	for i := range s.Attempts {
		a := &s.Attempts[i]
		if a.Backend != c.ID {
			continue
		}
		switch tries++; {
		case a.CutAt > 0 && c.cutAt == 0 && c.MaxOutputTokens == 0:
			// The bound was the router's guess, so the model gets one more try with a higher one.
			c.cutAt = a.CutAt
		case a.Status != task.Unavailable && a.Status != task.Interrupted:
			return "already tried: " + string(a.Status)
		case tries == triesEach:
			return fmt.Sprintf("failed %d times", tries)
		case a.RetryAt.Sub(s.Now) > longestWait:
			return "it asked for a longer wait than a task can give"
		}
		c.fallback, c.retryAt = a.Status == task.Unavailable, a.RetryAt
	}
	return ""
}

// fitBudget lowers the bound on output to what is left, and excludes the backend if that is too little.
func (c *candidate) fitBudget(s *Situation, inputTokens, neededOutput int64) {
	room, limit := max(0, s.TaskRoom), "the task's budget"
	if shared := s.Shared; shared.Left < room {
		room, limit = max(0, shared.Left), "the "+string(shared.Period)+"'s budget, which is renewed at "+shared.Period.End(s.Now).Format(budget.RenewalFormat)
	}
	if least := c.Worst(backend.Size{Input: inputTokens, Output: neededOutput}, s.Now); least > room {
		c.excluded, c.overBudget = fmt.Sprintf("it could cost %s, and %s is left of %s", least, room, limit), true
		return
	}
	c.maxTokens = c.Affordable(backend.Size{Input: inputTokens, Output: c.wanted}, 1, room, s.Now)
	c.worst = c.Worst(backend.Size{Input: inputTokens, Output: c.maxTokens}, s.Now)
}

// excludeTripped leaves out the backends whose breaker is open, unless no other is left: resting the
// only backend would turn a brief fault into an outage.
func excludeTripped(candidates []*candidate) {
	var tripped []*candidate
	healthy := false
	for _, c := range candidates {
		if c.excluded == "" && c.Tripped() {
			tripped = append(tripped, c)
		} else {
			healthy = healthy || c.excluded == ""
		}
	}
	for _, c := range tripped {
		if c.fallback = true; healthy {
			c.excluded = "its circuit breaker is open"
		}
	}
}

func (c *candidate) shown() task.Candidate {
	return task.Candidate{
		ID: c.ID, Eligible: c.excluded == "", ExcludedBecause: c.excluded, EstimatedCost: c.cost.USD(),
		EstimatedMillis: int64(math.Ceil(c.millis)), Score: math.Round(c.chance*1000) / 1000,
	}
}
