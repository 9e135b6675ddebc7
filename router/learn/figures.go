// Package learn holds what an instance's tasks have shown of each backend, and fits the balanced
// cascade to it. It keeps no content.
package learn

import (
	"math"
	"time"

	"github.com/lenscol/lenscol/router/task"
)

// Mean is a weighted average, in which old observations fade.
type Mean struct {
	Sum    float64 `json:"sum"`
	Weight float64 `json:"weight"`
}

// Once is a single observation.
func Once(value float64) Mean { return Mean{value, 1} }

// Did is a single observation of a rate.
func Did(happened bool) Mean {
	if happened {
		return Once(1)
	}
	return Once(0)
}

// Or returns the average, or otherwise if nothing was observed.
func (m Mean) Or(otherwise float64) float64 {
	if m.Weight == 0 {
		return otherwise
	}
	return m.Sum / m.Weight
}

// Toward returns the average as if a prior had also been observed that many times.
func (m Mean) Toward(prior, times float64) float64 { return (m.Sum + times*prior) / (m.Weight + times) }

func (m Mean) scaled(factor float64) Mean { return Mean{m.Sum * factor, m.Weight * factor} }

func (m Mean) faded(age, halfLife time.Duration) Mean {
	// The floor keeps the average itself from being lost to underflow.
	const mostHalvings = 40
	return m.scaled(math.Exp2(-min(mostHalvings, float64(age)/float64(halfLife))))
}

// plus adds newer observations, and lets the older ones give way beyond a total weight.
func (m Mean) plus(newer Mean, most float64) Mean {
	if room := max(0, most-newer.Weight); m.Weight > room {
		m = m.scaled(room / m.Weight)
	}
	return Mean{m.Sum + newer.Sum, m.Weight + newer.Weight}
}

// Figures is what is known of one backend on one kind of task, as of At.
type Figures struct {
	At time.Time `json:"at"`
	// Calls and Verdicts count all attempts, and the outcomes that callers reported. They do not fade.
	Calls    int64 `json:"calls,omitzero"`
	Verdicts int64 `json:"verdicts,omitzero"`
	// Replied is the share of calls that got a reply, Passed of replies that passed their checks,
	// Agreed of compared answers that the others confirmed, and Right of judged answers that were right.
	Replied Mean `json:"replied,omitzero"`
	Passed  Mean `json:"passed,omitzero"`
	Agreed  Mean `json:"agreed,omitzero"`
	Right   Mean `json:"right,omitzero"`
	// Millis, Output and Cost are a reply's latency, output tokens and dollars.
	Millis Mean `json:"millis,omitzero"`
	Output Mean `json:"output,omitzero"`
	Cost   Mean `json:"cost,omitzero"`
}

// A backend that has lost its work can win it back only by being forgiven: soon for an outage, in days
// for failed checks, and slowly for answers reported wrong.
const (
	outageHalfLife = 30 * time.Minute
	checkHalfLife  = 24 * time.Hour
	skillHalfLife  = 14 * 24 * time.Hour

	// Speed and health follow the latest calls; rates of success need many.
	recentWeight  = 50
	lastingWeight = 10_000
)

// AsOf returns the figures with their weight faded to a later time.
func (f Figures) AsOf(now time.Time) Figures {
	if age := now.Sub(f.At); age > time.Second {
		f.At, f.Replied, f.Right = now, f.Replied.faded(age, outageHalfLife), f.Right.faded(age, skillHalfLife)
		f.Passed, f.Agreed = f.Passed.faded(age, checkHalfLife), f.Agreed.faded(age, checkHalfLife)
	}
	return f
}

func (f Figures) plus(newer Figures) Figures {
	f = f.AsOf(newer.At)
	return Figures{
		At: f.At, Calls: f.Calls + newer.Calls, Verdicts: f.Verdicts + newer.Verdicts,
		Replied: f.Replied.plus(newer.Replied, recentWeight), Millis: f.Millis.plus(newer.Millis, recentWeight),
		Passed: f.Passed.plus(newer.Passed, lastingWeight), Agreed: f.Agreed.plus(newer.Agreed, lastingWeight),
		Right: f.Right.plus(newer.Right, lastingWeight), Output: f.Output.plus(newer.Output, lastingWeight),
		Cost: f.Cost.plus(newer.Cost, lastingWeight),
	}
}

// Table holds figures by kind of task and then by backend. The zero value is empty.
type Table struct {
	Kinds map[string]map[string]Figures `json:"kinds"`
	// Version counts the writes of a stored table.
	Version int64 `json:"version"`
	// Trials counts the trials ever reported, so that a process knows when to fit again.
	Trials int64 `json:"trials,omitzero"`
}

// Empty reports whether the table holds nothing.
func (t *Table) Empty() bool { return len(t.Kinds) == 0 && t.Trials == 0 }

// Add notes newer figures.
func (t *Table) Add(kind, backend string, newer Figures) {
	if t.Kinds == nil {
		t.Kinds = map[string]map[string]Figures{}
	}
	if t.Kinds[kind] == nil {
		t.Kinds[kind] = map[string]Figures{}
	}
	t.Kinds[kind][backend] = t.Kinds[kind][backend].plus(newer)
}

// Merge adds all of a newer table.
func (t *Table) Merge(newer *Table) {
	t.Trials += newer.Trials
	for kind, backends := range newer.Kinds {
		for backend, figures := range backends {
			t.Add(kind, backend, figures)
		}
	}
}

// FromAttempt returns what an ended attempt shows of its backend.
func FromAttempt(a *task.Attempt) Figures {
	f := Figures{At: a.EndedAt, Calls: 1, Replied: Did(a.Status == task.Answered || a.Status == task.Rejected)}
	if f.Replied.Sum == 0 {
		return f
	}
	f.Passed, f.Millis, f.Cost = Did(a.Status == task.Answered), Once(a.Millis()), Once(a.Cost.USD())
	if a.Usage != nil {
		f.Output = Once(float64(a.Usage.Output))
	}
	return f
}
