package learn

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/lenscol/lenscol/router/task"
)

// Trial is one task that every eligible backend was asked, and whose answers the caller judged.
// Only these show how backends do on the same tasks: a cascade sends its last model the hard ones.
type Trial struct {
	Kind    string            `json:"kind"`
	Answers map[string]Answer `json:"answers"`
}

// Answer is one backend's part in a trial.
type Answer struct {
	// Group is shared by answers that agree, and is 0 where the backend gave none.
	Group  int        `json:"group,omitzero"`
	Right  bool       `json:"right,omitzero"`
	Cost   task.Money `json:"cost,omitzero"`
	Output int64      `json:"output,omitzero"`
}

// Move is what a cascade does after its first answer.
type Move int

// The moves.
const (
	// Confirm asks the second backend, and the last if the two differ.
	Confirm Move = iota
	// Stop delivers the first answer.
	Stop
	// Escalate goes straight to the last backend.
	Escalate
	moves
)

// cell groups the tasks that get the same move. The length of the first reply tells both how hard the
// task is and what a dearer model would charge for it.
type cell struct {
	kind string
	size int
}

func cellOf(kind string, outputTokens int64) cell {
	return cell{kind, bits.Len64(uint64(outputTokens))}
}

// Cascade is the cheapest way found to be right as often as the strongest backend.
type Cascade struct {
	First  string `json:"first"`
	Second string `json:"second"`
	Last   string `json:"last"`
	Trials int    `json:"trials"`
	// CostShare is its cost on the trials, against that of Last alone.
	CostShare float64 `json:"cost_share"`

	kinds map[string]bool
	moves map[cell]Move
}

// Covers reports whether the cascade was fitted to tasks of that kind. It may be nil.
func (c *Cascade) Covers(kind string) bool { return c != nil && c.kinds[kind] }

// After returns the move for a first answer of that length.
func (c *Cascade) After(kind string, outputTokens int64) Move {
	return c.moves[cellOf(kind, outputTokens)]
}

const (
	// MinTrials is how many trials a fit needs.
	MinTrials = 200
	// shrinkage pulls each cell's gain toward the overall one, as if by that many trials.
	shrinkage = 50
	// margin is how far above the strongest backend a cascade aims, since a fit flatters itself.
	margin = 0.0025
)

// Fit replays the trials, newest first, under every choice of two backends before the strongest.
// It returns nil if they are too few. If no cascade is cheaper than the strongest alone, that is all three.
func Fit(trials []Trial) *Cascade {
	if len(trials) == 0 {
		return nil
	}
	panel := slices.Sorted(maps.Keys(trials[0].Answers))
	var rows []row
	kinds := map[string]bool{}
	right, cost := make([]float64, len(panel)), make([]float64, len(panel))
	for _, trial := range trials {
		r := row{kind: trial.Kind}
		for _, backend := range panel {
			if answer, ok := trial.Answers[backend]; ok {
				r.answers = append(r.answers, answer)
			}
		}
		if len(r.answers) < len(panel) {
			continue
		}
		rows, kinds[trial.Kind] = append(rows, r), true
		for i, answer := range r.answers {
			right[i], cost[i] = right[i]+Did(answer.Right).Sum, cost[i]+float64(answer.Cost)
		}
	}
	if len(rows) < MinTrials {
		return nil
	}
	last := slices.Index(right, slices.Max(right))
	best := &Cascade{First: panel[last], Second: panel[last], Last: panel[last], Trials: len(rows), CostShare: 1, kinds: kinds}
	for first := range panel {
		for second := range panel {
			if first == second || first == last {
				continue
			}
			needed := right[last] - right[first] + margin*float64(len(rows))
			if chosen, spent, ok := cheapest(replay(rows, first, second, last), needed); ok && spent/cost[last] < best.CostShare {
				best.First, best.Second, best.moves, best.CostShare = panel[first], panel[second], chosen, spent/cost[last]
			}
		}
	}
	return best
}

type row struct {
	kind    string
	answers []Answer
}

// tally sums, for each move in a cell, its cost and the right answers that it gains over stopping.
type tally struct {
	cell
	trials     float64
	gain, cost [moves]float64
}

func replay(rows []row, first, second, last int) []tally {
	var tallies []tally
	var overall [moves]float64
	places := map[cell]int{}
	for _, r := range rows {
		a, b, c := r.answers[first], r.answers[second], r.answers[last]
		escalated := Answer{Right: c.Right, Cost: a.Cost + c.Cost}
		confirmed := Answer{Right: c.Right, Cost: a.Cost + b.Cost + c.Cost}
		if second == last {
			confirmed = escalated
		} else if a.Group != 0 && a.Group == b.Group {
			confirmed = Answer{Right: a.Right, Cost: a.Cost + b.Cost}
		}
		stopped := a
		if a.Group == 0 {
			stopped, confirmed = escalated, escalated
		}
		key := cellOf(r.kind, a.Output)
		if _, ok := places[key]; !ok {
			places[key], tallies = len(tallies), append(tallies, tally{cell: key})
		}
		t := &tallies[places[key]]
		t.trials++
		for move, outcome := range [moves]Answer{Confirm: confirmed, Stop: stopped, Escalate: escalated} {
			gain := Did(outcome.Right).Sum - Did(a.Right).Sum
			t.gain[move], t.cost[move] = t.gain[move]+gain, t.cost[move]+float64(outcome.Cost)
			overall[move] += gain / float64(len(rows))
		}
	}
	for i := range tallies {
		t := &tallies[i]
		for move := range moves {
			t.gain[move] = t.trials * (t.gain[move] + shrinkage*overall[move]) / (t.trials + shrinkage)
		}
	}
	return tallies
}

// cheapest starts by stopping everywhere, and buys the change of move with the most gain for its cost
// until it has gained what is needed.
func cheapest(tallies []tally, needed float64) (chosen map[cell]Move, cost float64, ok bool) {
	chosen = map[cell]Move{}
	for _, t := range tallies {
		chosen[t.cell], cost, needed = Stop, cost+t.cost[Stop], needed-t.gain[Stop]
	}
	for needed > 0 {
		var best *tally
		var bestMove Move
		var bestGain, bestCost float64
		for i := range tallies {
			t := &tallies[i]
			for move := range moves {
				gain, extra := t.gain[move]-t.gain[chosen[t.cell]], t.cost[move]-t.cost[chosen[t.cell]]
				if gain > 0 && (best == nil || gain*bestCost > bestGain*extra) {
					best, bestMove, bestGain, bestCost = t, move, gain, extra
				}
			}
		}
		if best == nil {
			return nil, 0, false
		}
		chosen[best.cell], cost, needed = bestMove, cost+bestCost, needed-bestGain
	}
	return chosen, cost, true
}
