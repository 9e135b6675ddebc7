package catalog

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/model/turn"
)

// Kind is what a cell of the totals counts.
type Kind uint8

// The kinds of cell.
const (
	KindTurn Kind = iota
	KindModel
	KindTool
	KindSource
)

// Cell is one agent's turns, or its use of one model, tool or source.
type Cell struct {
	Kind        Kind
	Agent, Name string
}

// Findings is the number of bits of turn.Findings.
const Findings = 8

// Counts are the figures of a cell. The first group describes the turns that the cell had a part in.
type Counts struct {
	// ByOutcome is indexed by turn.Outcome, and ByFinding by the bits of turn.Findings.
	ByOutcome [Outcomes]int64
	ByFinding [Findings]int64
	Latency   Histogram

	// Spans is for turns, and Tokens for turns and models.
	Spans  int64
	Tokens turn.Tokens
	// The rest are as in turn.ToolUse and turn.SourceUse.
	Calls, Errors, Nanos  int64
	Fetched, Judged, Used int64
}

// Turns is how many turns were counted.
func (c *Counts) Turns() (turns int64) {
	for _, count := range c.ByOutcome {
		turns += count
	}
	return turns
}

const counters = 12 + Outcomes + Findings

// counters lists the numbers in the order that they are stored.
func (c *Counts) counters() [counters]*int64 {
	all := [counters]*int64{
		&c.Spans, &c.Calls, &c.Errors, &c.Nanos, &c.Fetched, &c.Judged, &c.Used,
		&c.Tokens.Input, &c.Tokens.Output, &c.Tokens.CacheRead, &c.Tokens.CacheWrite, &c.Tokens.Reasoning,
	}
	for i := range c.ByOutcome {
		all[counters-Findings-Outcomes+i] = &c.ByOutcome[i]
	}
	for i := range c.ByFinding {
		all[counters-Findings+i] = &c.ByFinding[i]
	}
	return all
}

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	from := other.counters()
	for i, counter := range c.counters() {
		*counter += *from[i]
	}
	for _, b := range other.Latency {
		c.Latency.add(b.index, b.turns)
	}
}

// Count adds a turn to the counts of whole turns.
func (c *Counts) Count(e *Entry) { c.count(e, 1) }

func (c *Counts) count(e *Entry, sign int64) {
	c.join(e, sign)
	c.Spans += sign * int64(e.Spans)
	addTokens(&c.Tokens, e.Tokens, sign)
}

// join counts a turn that the cell had a part in.
func (c *Counts) join(e *Entry, sign int64) {
	c.ByOutcome[e.Outcome] += sign
	for rest := uint8(e.Findings); rest != 0; rest &= rest - 1 {
		c.ByFinding[bits.TrailingZeros8(rest)] += sign
	}
	if took, ended := e.Duration(); ended {
		c.Latency.add(binOf(took), sign)
	}
}

// Cells is a set of cells being counted.
type Cells map[Cell]*Counts

// Count adds a turn to each cell that it has a part in.
func (cells Cells) Count(e *Entry) { cells.count(e, 1) }

func (cells Cells) of(cell Cell) *Counts {
	c := cells[cell]
	if c == nil {
		c = &Counts{}
		cells[cell] = c
	}
	return c
}

func (cells Cells) count(e *Entry, sign int64) {
	cells.of(Cell{Kind: KindTurn, Agent: e.Agent}).count(e, sign)
	for i := range e.Models {
		m := &e.Models[i]
		c := cells.of(Cell{KindModel, e.Agent, m.Model})
		if i == 0 || e.Models[i-1].Model != m.Model { // one model may be reached through two providers
			c.join(e, sign)
		}
		addTokens(&c.Tokens, m.Tokens, sign)
	}
	for _, tool := range e.Tools {
		c := cells.of(Cell{KindTool, e.Agent, tool.Name})
		c.join(e, sign)
		c.Calls += sign * int64(tool.Calls)
		c.Errors += sign * int64(tool.Errors)
		c.Nanos += sign * tool.Nanos
	}
	for _, source := range e.Sources {
		c := cells.of(Cell{KindSource, e.Agent, source.Name})
		c.join(e, sign)
		c.Fetched += sign * int64(source.Fetched)
		c.Judged += sign * int64(source.Judged)
		c.Used += sign * int64(source.Used)
	}
}

func (c *Counts) isZero() bool {
	all := c.counters()
	return len(c.Latency) == 0 && !slices.ContainsFunc(all[:], func(counter *int64) bool { return *counter != 0 })
}

func (w *writer) counts(c *Counts) {
	var mask int64
	all := c.counters()
	for i, counter := range all {
		if *counter != 0 {
			mask |= 1 << i
		}
	}
	w.int(mask)
	for _, counter := range all {
		if *counter != 0 {
			w.int(*counter)
		}
	}
	w.count(len(c.Latency))
	previous := 0
	for _, b := range c.Latency {
		w.int(int64(b.index-previous), b.turns)
		previous = b.index
	}
}

func (r *reader) counts() *Counts {
	c := &Counts{}
	mask := r.int()
	for i, counter := range c.counters() {
		if mask&(1<<i) != 0 {
			*counter = r.int()
		}
	}
	c.Latency = list[bin](r)
	index := 0
	for i := range c.Latency {
		index += r.count()
		c.Latency[i] = bin{index, r.int()}
	}
	return c
}

// Histogram counts durations in sorted bins. Bin 0 is for those under a microsecond, and bin n > 0
// starts at 2^((n-1)/16) microseconds, so a bin's middle is within 2.2% of all that it holds.
type Histogram []bin

type bin struct {
	index int
	turns int64
}

const binsPerDoubling = 16

func binOf(d time.Duration) int {
	if d < time.Microsecond {
		return 0
	}
	return 1 + int(binsPerDoubling*math.Log2(float64(d.Microseconds())))
}

func (h *Histogram) add(index int, turns int64) {
	i, found := slices.BinarySearchFunc(*h, index, func(b bin, index int) int { return b.index - index })
	if !found {
		*h = slices.Insert(*h, i, bin{index, turns})
	} else if (*h)[i].turns += turns; (*h)[i].turns == 0 {
		*h = slices.Delete(*h, i, i+1)
	}
}

// Percentile returns the duration that the given percentage of turns did not exceed.
func (h Histogram) Percentile(percent int64) time.Duration {
	var total int64
	for _, b := range h {
		total += b.turns
	}
	rank := (total*percent + 99) / 100
	for _, b := range h {
		if rank -= b.turns; rank <= 0 {
			return b.middle()
		}
	}
	return 0
}

func (b bin) middle() time.Duration {
	if b.index == 0 {
		return 0
	}
	micros := math.Exp2((float64(b.index) - 0.5) / binsPerDoubling)
	return time.Duration(min(micros, math.MaxInt64/1024) * float64(time.Microsecond))
}
