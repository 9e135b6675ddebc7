package columns

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// counter is something that is summed for each group.
type counter int

// The first six are in the order of a cell's tokens.
const (
	inputTokens counter = iota
	outputTokens
	cacheReadTokens
	cacheWriteTokens
	reasoningTokens
	nanoUSD
	modelCalls
	unpricedCalls
	// withoutCost counts the turns or the calls that have no known cost, and billed all of them.
	withoutCost
	billed

	spans
	turnMicroseconds
	toolCalls
	failedCalls
	toolMicroseconds
	fetched
	judged
	used
	counters
)

// spending has a vector for each counter up to withoutCost.
type spending [withoutCost + 1]vector

func (s *spending) size() (size int) {
	for i := range s {
		size += s[i].size() + 96
	}
	return size
}

var spendingRooms = sync.Pool{New: func() any { return new([]uint64) }}

// spending prices a block's calls, and returns what each call spent, or else each turn.
func (s *Snapshot) spending(ctx context.Context, b *block, ofCalls bool) (*spending, error) {
	what := [...]string{"turns' spending", "calls' spending"}[one(ofCalls)]
	return cached(b.cache, cacheKey{b.id, what, s.prices}, func() (*spending, int, error) {
		calls, err := s.pricedCalls(ctx, b)
		if err != nil {
			return nil, 0, err
		}
		var sums [withoutCost + 1][]uint64
		length, room := [...]int{b.rows, calls.cells}[one(ofCalls)], spendingRooms.Get().(*[]uint64)
		defer spendingRooms.Put(room)
		*room = slices.Grow((*room)[:0], len(sums)*length)
		for i := range sums {
			sums[i] = (*room)[i*length : (i+1)*length]
			clear(sums[i])
		}
		for i := range sums[withoutCost] {
			sums[withoutCost][i] = 1
		}
		for cell := range uint32(calls.cells) {
			usage, bill := calls.bill(cell)
			at, t := cell, &usage.Tokens
			if !ofCalls {
				at = calls.rowOf(cell)
			}
			for i, count := range [...]int64{t.Input, t.Output, t.CacheRead, t.CacheWrite, t.Reasoning, bill.NanoUSD, bill.Calls, bill.Unpriced} {
				sums[i][at] += uint64(count)
			}
			if bill.Priced > 0 {
				sums[withoutCost][at] = 0
			}
		}
		spent := &spending{}
		for i := range sums {
			spent[i] = vectorOf(sums[i])
		}
		return spent, spent.size(), nil
	})
}

// pricedCalls is a block's model calls, with the tariff of each text.
type pricedCalls struct {
	*column
	starts  starts
	tariffs []*price.Tariff
}

func (s *Snapshot) pricedCalls(ctx context.Context, b *block) (calls pricedCalls, err error) {
	if calls.column, err = b.peek(ctx, Model, allNumbers&^(1<<callMicros|1<<callFailed|1<<callFirstToken)); err != nil {
		return calls, err
	}
	for code := range uint32(calls.texts()) {
		calls.tariffs = append(calls.tariffs, s.prices.Tariff(offerIn(calls.text(code))))
	}
	calls.starts, err = b.starts(ctx)
	return calls, err
}

// startOf returns when a call began, to the millisecond.
func (c *column) startOf(cell uint32, turns starts) int64 {
	return (turns.of(c.rowOf(cell))/nanosPerMilli + protowire.DecodeZigZag(c.number(callStart).at(cell))) * nanosPerMilli
}

func (c *pricedCalls) bill(cell uint32) (u price.Usage, bill price.Bill) {
	number := func(which int) int64 { return int64(c.number(which).at(cell)) }
	u = price.Usage{
		Minute: price.MinuteOf(c.startOf(cell, c.starts)), Basis: price.Basis(number(callBasis)), NoCall: number(callNoCall) != 0,
		ReportedNanoUSD: number(callReported),
		Tokens: turn.Tokens{
			Input: number(callTokens), Output: number(callTokens + 1), CacheRead: number(callTokens + 2), CacheWrite: number(callTokens + 3),
			Reasoning: number(callTokens + 4),
		},
	}
	if len(c.numbers) > callExtras {
		for i, count := range u.Extras.Counts() {
			*count = int32(number(callExtras + i))
		}
	}
	bill.Add(c.tariffs[c.codes.at(cell)], &u)
	return u, bill
}

// Durations are counted in bins. Bin 0 is for an unknown one, 1 for one under a microsecond, and bin n > 1 starts at
// 2^((n-2)/16) microseconds, so a bin's middle is within 2.2% of all that it holds.
const (
	binsPerDoubling = 16
	mostBins        = 2 + 64*binsPerDoubling
)

// binEdges are the fractions at which the bins of one doubling start, as the first bits of a number.
var binEdges = func() (edges [binsPerDoubling]uint64) {
	for i := range edges {
		edges[i] = uint64(math.Exp2(63 + float64(i)/binsPerDoubling))
	}
	return edges
}()

// binOf takes microseconds plus one, or 0.
func binOf(stored uint64) uint16 {
	if stored <= 1 {
		return uint16(stored)
	}
	zeros := bits.LeadingZeros64(stored - 1)
	fraction, step := (stored-1)<<zeros, 0
	for half := binsPerDoubling / 2; half > 0; half /= 2 {
		step += half * one(fraction >= binEdges[step+half])
	}
	return uint16(2 + (63-zeros)*binsPerDoubling + step)
}

func middleOf(bin int) time.Duration {
	if bin <= 1 {
		return 0
	}
	micros := math.Exp2((float64(bin) - 1.5) / binsPerDoubling)
	return time.Duration(min(micros, math.MaxInt64/1024) * float64(time.Microsecond))
}

// bins returns those of one of a column's durations. Usage that is no call of its own has none.
func (c *column) bins(which int) vector {
	all, durations, noCall := make([]uint16, c.cells), c.number(which), c.number(callNoCall)
	for cell := range uint32(c.cells) {
		if noCall.at(cell) == 0 {
			all[cell] = binOf(durations.at(cell))
		}
	}
	return vectorOf(all)
}

func (b *block) latencyBins(ctx context.Context) (*vector, error) {
	return cached(b.cache, cacheKey{b.id, "latency", nil}, func() (*vector, int, error) {
		turns, err := b.column(ctx, turnColumn)
		if err != nil {
			return nil, 0, err
		}
		return new(turns.bins(turnMicros)), 2 * b.rows, nil
	})
}

// callTimes is what totals need of the cells of Model or Tool.
type callTimes struct {
	latencyBins, firstTokenBins, failed vector
	// micros is only of tools.
	micros vector
}

func (b *block) callTimes(ctx context.Context, name string) (*callTimes, error) {
	return cached(b.cache, cacheKey{b.id, "call times", name}, func() (*callTimes, int, error) {
		c, err := b.peek(ctx, name, 1<<callMicros|1<<callFailed|1<<callFirstToken|1<<callNoCall)
		if err != nil {
			return nil, 0, err
		}
		t := &callTimes{latencyBins: c.bins(callMicros), firstTokenBins: c.bins(callFirstToken), failed: *c.number(callFailed)}
		if name == Tool {
			micros := make([]uint64, c.cells)
			for cell := range micros {
				micros[cell] = max(c.number(callMicros).at(uint32(cell)), 1) - 1
			}
			t.micros = vectorOf(micros)
		}
		return t, t.latencyBins.size() + t.firstTokenBins.size() + t.failed.size() + t.micros.size(), nil
	})
}

// Measure is a number that turns have. Besides these, ScoreMeasure and a score's name is that score's value.
type Measure string

// The measures. Durations are in whole milliseconds.
const (
	Duration   Measure = "duration"
	TokenCount Measure = "tokens"
	CostUSD    Measure = "cost"
	SpanCount  Measure = "spans"
	CallCount  Measure = "calls"
	// FirstToken is the longest wait for one among a turn's calls.
	FirstToken Measure = "firstToken"

	ScoreMeasure = "score."
)

// measure returns a function that gives a row's number, or NaN if that is not known.
func (s *Snapshot) measure(ctx context.Context, b *block, m Measure) (func(row uint32) float64, error) {
	millis := func(stored uint64) float64 {
		if stored == 0 {
			return math.NaN()
		}
		return float64((stored - 1) / 1000)
	}
	switch m {
	case Duration, SpanCount:
		turns, err := b.column(ctx, turnColumn)
		if m == SpanCount {
			return func(row uint32) float64 { return float64(turns.number(turnSpans).at(row)) }, err
		}
		return func(row uint32) float64 { return millis(turns.number(turnMicros).at(row)) }, err
	case TokenCount, CostUSD, CallCount:
		spent, err := s.spending(ctx, b, false)
		return map[Measure]func(uint32) float64{
			TokenCount: func(row uint32) float64 { return float64(spent[inputTokens].at(row) + spent[outputTokens].at(row)) },
			CallCount:  func(row uint32) float64 { return float64(spent[modelCalls].at(row)) },
			CostUSD: func(row uint32) float64 {
				if spent[withoutCost].at(row) != 0 {
					return math.NaN()
				}
				return float64(int64(spent[nanoUSD].at(row))) / 1e9
			},
		}[m], err
	case FirstToken:
		calls, err := b.column(ctx, Model)
		if err != nil {
			return nil, err
		}
		longest := make([]uint64, b.rows)
		for cell := range uint32(calls.cells) {
			row := calls.rowOf(cell)
			longest[row] = max(longest[row], calls.number(callFirstToken).at(cell))
		}
		return func(row uint32) float64 { return millis(longest[row]) }, nil
	}
	name := strings.TrimPrefix(string(m), ScoreMeasure)
	scores, err := b.column(ctx, scoreColumn)
	return func(row uint32) float64 {
		for cell, end := scores.cellsOf(row); cell < end; cell++ {
			if score := scores.scoreOf(cell); score.HasValue && strings.EqualFold(score.Name, name) {
				return score.Value
			}
		}
		return math.NaN()
	}, err
}

func (c *column) scoreOf(cell uint32) turn.Score {
	name, label, _ := strings.Cut(c.textOf(cell), separator)
	return turn.Score{Name: name, Label: label, HasValue: c.number(0).at(cell) != 0, Value: math.Float64frombits(c.number(1).at(cell))}
}
