package plan

import (
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

// mostOpinions is how many answers a task collects before the strongest of them stands.
const mostOpinions = 3

const (
	lastModel = "the answer is from the last model of the cascade"
	noneAgree = "no two answers agree, and this is the strongest backend's"
)

// whyNoSecond says why a task's one answer got no second opinion.
func (d *decision) whyNoSecond() string {
	switch {
	case d.stopped != "":
		return d.stopped
	case slices.ContainsFunc(d.all, func(c *candidate) bool { return c.overBudget }):
		return "the budget cannot pay for a second answer"
	case len(d.Attempts) > 1:
		return "no other backend gave an answer that passed its checks"
	case len(d.candidates) > 0:
		return "no other backend is strong enough to be worth asking"
	}
	return "no other backend can do the task"
}

// seekAgreement plans a task that no direct check can judge: it asks until two answers agree, or the
// cascade's last model has spoken.
func (d *decision) seekAgreement(why string) Step {
	if agreeing := d.majority(); len(agreeing) > 1 {
		return d.deliver(strongest(agreeing), "")
	}
	o := d.Options
	byMode := o.Mode == task.Best || o.Mode == task.Fastest || o.Preferences.Weighted() || len(o.Preferences.Providers) > 0
	if step, ok := d.followFitted(); ok && !byMode {
		return step
	}
	if len(d.answered) >= mostOpinions {
		return d.deliver(strongest(d.answered), noneAgree)
	}
	var next *candidate
	switch {
	case !byMode:
		next, why = d.climb()
	case len(d.answered) == 0:
		next = d.first(anyCandidate)
	default:
		bar := qualityBar * strongest(d.answered).chance
		next, why = d.first(func(c *candidate) bool { return c.hope >= bar }), "it gives another opinion, since no direct check exists"
	}
	if next == nil && len(d.answered) == 1 {
		return d.deliver(d.answered[0], d.whyNoSecond())
	}
	if last := d.plannedLast(); next == nil && d.attempt[last] > 0 {
		return d.deliver(last, noneAgree)
	}
	return d.ask(next, why)
}

// climb asks the two cheapest backends that meet the bar, and then the strongest. It returns nil once
// the strongest has answered.
func (d *decision) climb() (*candidate, string) {
	last := strongest(slices.Concat(d.candidates, d.answered))
	if last == nil || len(d.answered) > 0 && d.attempt[last] > 0 && d.attempt[d.plannedLast()] > 0 {
		return nil, ""
	}
	d.sortBy(func(c *candidate) float64 { return float64(c.cost) })
	cheap := d.first(func(c *candidate) bool { return c != last && c.hope >= d.bar && c.cost <= last.cost })
	switch {
	case cheap != nil && !cheap.fallback && len(d.answered) == 0:
		return cheap, "no direct check exists, so the cheapest backends that meet the quality bar are asked until two agree"
	case cheap != nil && !cheap.fallback && len(d.answered) == 1:
		return cheap, "it is the cheapest that can confirm the first answer"
	}
	d.sortBy(func(c *candidate) float64 { return -c.chance })
	return d.first(anyCandidate), "it is the strongest, and ends the cascade"
}

// plannedLast is the strongest of the backends that the task could reach at its start.
func (d *decision) plannedLast() *candidate {
	if len(d.Placements) == 0 {
		return nil
	}
	var best task.Candidate
	for _, c := range d.Placements[0].Candidates {
		if c.Eligible && c.Score >= best.Score {
			best = c
		}
	}
	if at := slices.IndexFunc(d.all, func(c *candidate) bool { return c.ID == best.ID }); at >= 0 {
		return d.all[at]
	}
	return nil
}

// followFitted takes the next step of the cascade that was fitted to trials, if that can be followed.
func (d *decision) followFitted() (Step, bool) {
	fitted, kind := d.Cascade, d.Spec.Kind()
	if !fitted.Covers(kind) || len(d.Attempts) > 0 && d.Attempts[0].Backend != fitted.First {
		return Step{}, false
	}
	if at := slices.IndexFunc(d.answered, func(c *candidate) bool { return c.ID == fitted.Last }); at >= 0 {
		return d.deliver(d.answered[at], lastModel), true
	}
	next, why := fitted.Last, "it is the strongest on the trials, and ends the cascade"
	switch {
	case len(d.Attempts) == 0:
		next, why = fitted.First, fmt.Sprintf("it starts the cheapest cascade that matched %s on %d trials", fitted.Last, fitted.Trials)
	case len(d.Attempts) == 1 && len(d.answered) == 1:
		var output int64
		if usage := d.Attempts[0].Usage; usage != nil {
			output = usage.Output
		}
		switch fitted.After(kind, output) {
		case learn.Stop:
			return d.deliver(d.answered[0], "on the trials a second answer gained too little for its cost, so the cascade ends at its first model"), true
		case learn.Confirm:
			next, why = fitted.Second, "on the trials its agreement was worth its cost"
		}
	}
	if c := d.named(next); c != nil {
		return d.ask(c, why), true
	}
	return Step{}, false
}

// compare asks every eligible backend, and delivers the answer that most of them gave.
func (d *decision) compare() Step {
	if next := d.first(anyCandidate); next != nil || len(d.answered) == 0 {
		return d.ask(next, "a comparison asks every eligible backend")
	}
	if agreeing := d.majority(); len(agreeing) > 1 {
		return d.deliver(strongest(agreeing), "")
	}
	return d.deliver(strongest(d.answered), noneAgree)
}

// majority returns the largest set of backends whose answers agree.
func (d *decision) majority() (largest []*candidate) {
	groups := map[int][]*candidate{}
	for _, c := range d.answered {
		group := d.Attempts[d.attempt[c]-1].Group
		if groups[group] = append(groups[group], c); group != 0 && len(groups[group]) > len(largest) {
			largest = groups[group]
		}
	}
	return largest
}

func (d *decision) deliver(c *candidate, unconfirmed string) Step {
	return Step{Deliver: d.attempt[c], Unconfirmed: unconfirmed}
}
