package columns

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Figures is a set of things to add up. Turns and their outcomes are always counted.
type Figures uint16

// The figures.
const (
	Findings Figures = 1 << iota
	Latency
	Spans
	Tokens
	Cost
	Scores
	// Calls is the latency, the time to the first token and the errors of calls.
	Calls
	// NoFigures asks for none of these, where the empty set would ask for the usual ones.
	NoFigures
	// timeSpent is the sum of turns' durations.
	timeSpent
	// These are less than Cost and Tokens, and enough to rank groups by. noOutcomes counts all turns as of one outcome.
	dollars
	inputAndOutput
	noOutcomes
)

// Totals describe a set of turns. For a model, a tool or a source, those up to Scores describe the turns that used
// it, and the rest its own part in them.
type Totals struct {
	Turns int64
	// ByOutcome is indexed by turn.Outcome, and ByFinding by the bits of turn.Findings.
	ByOutcome [catalog.Outcomes]int64
	ByFinding [8]int64
	Latency   *Percentiles
	Scores    map[string]*ScoreTotals

	Spans  int64
	Tokens turn.Tokens
	// Bill's Priced counts turns or calls.
	Bill                    price.Bill
	CallLatency, FirstToken *Percentiles
	FailedCalls, ToolCalls  int64
	ToolTime                time.Duration
	Fetched, Judged, Used   int64
}

// Percentiles are the durations that 50, 90, 95 and 99 in a hundred did not exceed, each within 2.2%.
type Percentiles [4]time.Duration

// ScoreTotals describe the scores of one name. Sum, Min and Max are of those that have a value.
type ScoreTotals struct {
	Count, Valued int64
	Sum, Min, Max float64
	Labels        map[string]int64
}

// Add counts one more score.
func (t *ScoreTotals) Add(s turn.Score) {
	if t.merge(&ScoreTotals{1, int64(one(s.HasValue)), s.Value, s.Value, s.Value, nil}); s.Label != "" {
		t.label(s.Label, 1)
	}
}

func (t *ScoreTotals) merge(other *ScoreTotals) {
	if t.Valued == 0 {
		t.Min, t.Max = other.Min, other.Max
	} else if other.Valued > 0 {
		t.Min, t.Max = min(t.Min, other.Min), max(t.Max, other.Max)
	}
	t.Count, t.Valued, t.Sum = t.Count+other.Count, t.Valued+other.Valued, t.Sum+other.Sum
	for label, count := range other.Labels {
		t.label(label, count)
	}
}

func (t *ScoreTotals) label(label string, count int64) {
	if t.Labels == nil {
		t.Labels = map[string]int64{}
	}
	t.Labels[label] += count
}

// histogram has a count for each group in each bin that any of them uses.
type histogram [][]uint32

func (h *histogram) bin(bin, groups int) []uint32 {
	if bin >= len(*h) {
		*h = append(*h, make(histogram, bin+1-len(*h))...)
	}
	if (*h)[bin] == nil {
		(*h)[bin] = make([]uint32, groups)
	}
	return (*h)[bin]
}

func (h histogram) count(bin int, group uint32) int64 {
	if bin >= len(h) || h[bin] == nil {
		return 0
	}
	return int64(h[bin][group])
}

// percentiles leaves out bin 0. used lists the other bins that are not nil.
func (h histogram) percentiles(group uint32, used []int) *Percentiles {
	var total, below int64
	for _, bin := range used {
		total += int64(h[bin][group])
	}
	if total == 0 {
		return nil
	}
	var p Percentiles
	next, percents := 0, [...]int64{50, 90, 95, 99}
	for _, bin := range used {
		for below += int64(h[bin][group]); next < len(p) && below*100 >= total*percents[next]; next++ {
			p[next] = middleOf(bin)
		}
	}
	return &p
}

func (h histogram) used() (bins []int) {
	for bin, counts := range h {
		if bin > 0 && counts != nil {
			bins = append(bins, bin)
		}
	}
	return bins
}

// The histograms of sums.
const (
	byOutcome = iota
	byFindings
	byLatency
	byCallLatency
	byFirstToken
	histograms
)

// sums holds the totals of some groups, each figure in a slice that is made when it is first needed.
type sums struct {
	groups     int
	counters   [counters][]uint64
	histograms [histograms]histogram
	scores     map[uint32]map[string]*ScoreTotals
	// lastTurn tells for each group whether a turn is already counted in it.
	lastTurn []uint32
	turn     uint32
}

func (s *sums) counter(c counter) []uint64 {
	if s.counters[c] == nil {
		s.counters[c] = make([]uint64, s.groups)
	}
	return s.counters[c]
}

func (s *sums) count(c counter, group uint32) int64 {
	if s.counters[c] == nil {
		return 0
	}
	return int64(s.counters[c][group])
}

func (s *sums) turns(group uint32) (turns int64) {
	for outcome := range s.histograms[byOutcome] {
		turns += s.histograms[byOutcome].count(outcome, group)
	}
	return turns
}

func (s *sums) score(group uint32, name string) *ScoreTotals {
	if s.scores == nil {
		s.scores = map[uint32]map[string]*ScoreTotals{}
	}
	if s.scores[group] == nil {
		s.scores[group] = map[string]*ScoreTotals{}
	}
	if s.scores[group][name] == nil {
		s.scores[group][name] = &ScoreTotals{}
	}
	return s.scores[group][name]
}

// merge adds the groups of other to those from one on.
func (s *sums) merge(other *sums, from uint32) {
	for c, counts := range other.counters {
		if counts != nil {
			addEach(s.counter(counter(c))[from:], counts)
		}
	}
	for h := range other.histograms {
		for bin, counts := range other.histograms[h] {
			if counts != nil {
				addEach(s.histograms[h].bin(bin, s.groups)[from:], counts)
			}
		}
	}
	for group, scores := range other.scores {
		for name, totals := range scores {
			s.score(from+group, name).merge(totals)
		}
	}
}

// together returns the sums of all groups as one, which is right only if no turn is in two.
func (s *sums) together() *sums {
	all := &sums{groups: 1}
	for c, counts := range s.counters {
		all.counter(counter(c))[0] = sumOf(counts)
	}
	for h := range s.histograms {
		for bin, counts := range s.histograms[h] {
			if counts != nil {
				all.histograms[h].bin(bin, 1)[0] = sumOf(counts)
			}
		}
	}
	for _, scores := range s.scores {
		for name, totals := range scores {
			all.score(0, name).merge(totals)
		}
	}
	return all
}

func sumOf[T unsigned](counts []T) (sum T) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func addEach[T unsigned](sums, counts []T) {
	for i, count := range counts {
		sums[i] += count
	}
}

func (s *sums) totals(groups []uint32) []Totals {
	var usedBins [histograms][]int
	for h := range usedBins {
		usedBins[h] = s.histograms[h].used()
	}
	all := make([]Totals, len(groups))
	for i, group := range groups {
		count := func(c counter) int64 { return s.count(c, group) }
		percentiles := func(h int) *Percentiles { return s.histograms[h].percentiles(group, usedBins[h]) }
		t := &all[i]
		*t = Totals{
			Turns: s.turns(group), Latency: percentiles(byLatency), Scores: s.scores[group], Spans: count(spans),
			Tokens: turn.Tokens{
				Input: count(inputTokens), Output: count(outputTokens), CacheRead: count(cacheReadTokens), CacheWrite: count(cacheWriteTokens),
				Reasoning: count(reasoningTokens),
			},
			Bill:        price.Bill{NanoUSD: count(nanoUSD), Calls: count(modelCalls), Priced: count(billed) - count(withoutCost), Unpriced: count(unpricedCalls)},
			CallLatency: percentiles(byCallLatency), FirstToken: percentiles(byFirstToken), FailedCalls: count(failedCalls),
			ToolCalls: count(toolCalls), ToolTime: time.Duration(count(toolMicroseconds)) * time.Microsecond,
			Fetched: count(fetched), Judged: count(judged), Used: count(used),
		}
		for outcome := range t.ByOutcome {
			t.ByOutcome[outcome] = s.histograms[byOutcome].count(outcome, group)
		}
		for _, findings := range usedBins[byFindings] {
			for rest := uint8(findings); rest != 0; rest &= rest - 1 {
				t.ByFinding[bits.TrailingZeros8(rest)] += s.histograms[byFindings].count(findings, group)
			}
		}
	}
	return all
}

// picks are some rows or cells of a block, each with its group.
type picks struct {
	// at lists them. If it is nil, they are the count that begin with from.
	at          []uint32
	from, count int
	// groups is nil if all are in group.
	groups []uint32
	group  uint32
}

func (p *picks) pick(i int) (at, group uint32) {
	if at = uint32(p.from + i); p.at != nil {
		at = p.at[i]
	}
	if p.groups != nil {
		return at, p.groups[i]
	}
	return at, p.group
}

func (s *sums) add(c counter, v *vector, p *picks) {
	switch {
	case v.u8 != nil:
		add(s.counter(c), v.u8, p)
	case v.u16 != nil:
		add(s.counter(c), v.u16, p)
	case v.u32 != nil:
		add(s.counter(c), v.u32, p)
	case v.u64 != nil:
		add(s.counter(c), v.u64, p)
	}
}

func add[T unsigned](sums []uint64, values []T, p *picks) {
	var sum uint64
	switch groups := p.groups; {
	case groups != nil && p.at == nil:
		for i, value := range values[p.from:][:len(groups)] {
			sums[groups[i]] += uint64(value)
		}
		return
	case groups != nil:
		for i, at := range p.at[:len(groups)] {
			sums[groups[i]] += uint64(values[at])
		}
		return
	case p.at == nil:
		for _, value := range values[p.from:][:p.count] {
			sum += uint64(value)
		}
	default:
		for _, at := range p.at {
			sum += uint64(values[at])
		}
	}
	sums[p.group] += sum
}

func countPicks[T unsigned](counts []T, p *picks) {
	if p.groups == nil {
		counts[p.group] += T(p.count)
	}
	for _, group := range p.groups {
		counts[group]++
	}
}

func (s *sums) addBins(which int, v *vector, p *picks) {
	switch h := &s.histograms[which]; {
	case v.u8 != nil:
		addBins(h, s.groups, v.u8, p)
	case v.u16 != nil:
		addBins(h, s.groups, v.u16, p)
	case which == byOutcome:
		countPicks(h.bin(0, s.groups), p)
	}
}

func addBins[T uint8 | uint16](h *histogram, groups int, values []T, p *picks) {
	if p.groups == nil {
		var counts [mostBins]uint32
		for _, at := range p.at {
			counts[uint(values[at])%mostBins]++
		}
		for _, bin := range values[p.from:][:p.count*one(p.at == nil)] {
			counts[uint(bin)%mostBins]++
		}
		for bin, count := range counts[:min(mostBins, int(^T(0))+1)] {
			if count > 0 {
				h.bin(bin, groups)[p.group] += count
			}
		}
		return
	}
	all := *h
	for i, group := range p.groups {
		at := p.from + i
		if p.at != nil {
			at = int(p.at[i])
		}
		bin := int(values[at])
		if bin >= len(all) || all[bin] == nil {
			h.bin(bin, groups)
			all = *h
		}
		all[bin][group]++
	}
}

// slice is some of a block's turns, each in a group. A turn may be in several. They are in the order of their rows.
type slice struct {
	picks
	// part is Model, Tool or Source if the groups are of those. cells then has one for each pick.
	part  string
	cells []uint32
}

// addSlice adds figures of some turns.
func (s *Snapshot) addSlice(ctx context.Context, to *sums, b *block, in *slice, figures Figures, room *scratch) error {
	turns := in.picks
	if in.part != "" {
		turns = to.eachTurnOnce(&in.picks, room)
	}
	if err := addTurns(ctx, to, b, &turns, figures); err != nil {
		return err
	}
	own := picks{at: in.cells, count: in.count, groups: in.groups, group: in.group}
	switch in.part {
	case Tool:
		return addCalls(ctx, to, b, Tool, &own, figures)
	case Source:
		sources, err := b.column(ctx, Source)
		for i := sourceFetched; i <= sourceUsed && err == nil; i++ {
			to.add(fetched+counter(i), sources.number(i), &own)
		}
		return err
	case Model:
		if err := s.addSpending(ctx, to, b, &own, figures, true); err != nil {
			return err
		}
		return addCalls(ctx, to, b, Model, &own, figures)
	}
	if err := s.addSpending(ctx, to, b, &turns, figures, false); err != nil {
		return err
	}
	if figures&Spans != 0 {
		numbers, err := b.column(ctx, turnColumn)
		if err != nil {
			return err
		}
		to.add(spans, numbers.number(turnSpans), &turns)
	}
	if figures&Calls == 0 {
		return nil
	}
	calls, err := b.cellsOfPicks(ctx, Model, &turns, room)
	if err != nil {
		return err
	}
	return addCalls(ctx, to, b, Model, &calls, figures)
}

// eachTurnOnce drops a turn's further calls of one model or tool.
func (s *sums) eachTurnOnce(p *picks, room *scratch) picks {
	if s.lastTurn == nil {
		s.lastTurn = make([]uint32, s.groups)
	}
	rows, groups, count := room.take(p.count), room.take(p.count), 0
	for i := range p.count {
		row, group := p.pick(i)
		turn := s.turn + row + 1
		rows[count], groups[count] = row, group
		count += one(s.lastTurn[group] != turn)
		s.lastTurn[group] = turn
	}
	s.turn += mostRows
	return picks{at: rows[:count], count: count, groups: groups[:count]}
}

func addTurns(ctx context.Context, to *sums, b *block, turns *picks, figures Figures) error {
	numbers, err := b.column(ctx, turnColumn)
	if err != nil {
		return err
	}
	if figures&noOutcomes == 0 {
		to.addBins(byOutcome, numbers.number(turnOutcome), turns)
	} else {
		to.addBins(byOutcome, &vector{}, turns)
	}
	if figures&Findings != 0 {
		to.addBins(byFindings, numbers.number(turnFindings), turns)
	}
	if figures&timeSpent != 0 {
		to.add(turnMicroseconds, numbers.number(turnMicros), turns)
	}
	if figures&Latency != 0 {
		latency, err := b.latencyBins(ctx)
		if err != nil {
			return err
		}
		to.addBins(byLatency, latency, turns)
	}
	if figures&Scores == 0 {
		return nil
	}
	scores, err := b.column(ctx, scoreColumn)
	if err != nil || scores.cells == 0 {
		return err
	}
	offsets, err := b.offsets(ctx, scoreColumn)
	for i := 0; i < turns.count && err == nil; i++ {
		row, group := turns.pick(i)
		for cell := offsets[row]; cell < offsets[row+1]; cell++ {
			score := scores.scoreOf(cell)
			to.score(group, score.Name).Add(score)
		}
	}
	return err
}

// spentFor gives the figures that need each vector of spending.
var spentFor = [len(spending{})]Figures{Tokens | inputAndOutput, Tokens | inputAndOutput, Tokens, Tokens, Tokens, Cost | dollars, Cost, Cost, Cost}

func (s *Snapshot) addSpending(ctx context.Context, to *sums, b *block, p *picks, figures Figures, ofCalls bool) error {
	if figures&(Tokens|Cost|dollars|inputAndOutput) == 0 {
		return nil
	}
	spent, err := s.spending(ctx, b, ofCalls)
	if err != nil {
		return err
	}
	for c := range counter(len(spent)) {
		if figures&spentFor[c] != 0 {
			to.add(c, &spent[c], p)
		}
	}
	if figures&Cost != 0 {
		countPicks(to.counter(billed), p)
	}
	return nil
}

func addCalls(ctx context.Context, to *sums, b *block, name string, calls *picks, figures Figures) error {
	if figures&Calls == 0 && name != Tool {
		return nil
	}
	times, err := b.callTimes(ctx, name)
	if err != nil {
		return err
	}
	if to.add(failedCalls, &times.failed, calls); name == Tool {
		countPicks(to.counter(toolCalls), calls)
		to.add(toolMicroseconds, &times.micros, calls)
	}
	if figures&Calls != 0 {
		to.addBins(byCallLatency, &times.latencyBins, calls)
		to.addBins(byFirstToken, &times.firstTokenBins, calls)
	}
	return nil
}

// offsets returns where each row's cells begin, and where the last row's end.
func (b *block) offsets(ctx context.Context, name string) ([]uint32, error) {
	return cached(b.cache, cacheKey{b.id, "offsets", name}, func() ([]uint32, int, error) {
		c, err := b.peek(ctx, name, noNumbers)
		if err != nil {
			return nil, 0, err
		}
		return offsetsOf(b.rows, c.cells, c.rowOf), 4 * b.rows, nil
	})
}

func offsetsOf(rows, cells int, rowOf func(cell uint32) uint32) []uint32 {
	offsets := make([]uint32, rows+1)
	for cell := range uint32(cells) {
		offsets[rowOf(cell)+1]++
	}
	for row := range rows {
		offsets[row+1] += offsets[row]
	}
	return offsets
}

// cellsOfPicks returns the cells of some turns in a column, each in its turn's group.
func (b *block) cellsOfPicks(ctx context.Context, name string, turns *picks, room *scratch) (cells picks, err error) {
	offsets, err := b.offsets(ctx, name)
	if err != nil {
		return cells, err
	}
	for i := range turns.count {
		row, _ := turns.pick(i)
		cells.count += int(offsets[row+1] - offsets[row])
	}
	cells.at, cells.groups = room.take(cells.count)[:0], room.take(cells.count)[:0]
	for i := range turns.count {
		row, group := turns.pick(i)
		for cell := offsets[row]; cell < offsets[row+1]; cell++ {
			cells.at, cells.groups = append(cells.at, cell), append(cells.groups, group)
		}
	}
	return cells, nil
}

// scratch is memory that is used again for each block.
type scratch struct {
	numbers []uint32
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch {
	s := scratches.Get().(*scratch)
	s.numbers = s.numbers[:0]
	return s
}

func (s *scratch) take(count int) []uint32 {
	if s.numbers == nil || len(s.numbers)+count > cap(s.numbers) {
		s.numbers = make([]uint32, 0, 2*cap(s.numbers)+count)
	}
	s.numbers = s.numbers[:len(s.numbers)+count]
	return slices.Clip(s.numbers[len(s.numbers)-count:])
}

// splitter hands out some rows of a block in slices.
type splitter func(ctx context.Context, b *block, rows []uint32, room *scratch, visit func(slice) error) error

// sum adds up figures for each of the groups that a splitter makes.
func (s *Selection) sum(ctx context.Context, split splitter, groups int, figures Figures) (*sums, error) {
	count := workers(len(s.parts))
	all := make([]sums, count)
	for i := range all {
		all[i].groups = groups
	}
	err := inParallel(ctx, len(s.parts), func(worker, i int) error {
		c, to, room := &s.parts[i], &all[worker], newScratch()
		defer scratches.Put(room)
		return split(ctx, c.block, c.rows, room, func(in slice) error {
			if in.count == 0 {
				return nil
			}
			if in.groups != nil || in.part != "" || in.count != c.block.rows || !c.sealed() {
				return s.addSlice(ctx, to, c.block, &in, figures, room)
			}
			whole, err := s.sumOfBlock(ctx, c.block, figures, room)
			if err == nil {
				to.merge(whole, in.group)
			}
			return err
		})
	})
	for i := 1; i < count; i++ {
		all[0].merge(&all[i], 0)
	}
	return &all[0], err
}

// sumOfBlock returns the totals of all of a block's rows.
func (s *Snapshot) sumOfBlock(ctx context.Context, b *block, figures Figures, room *scratch) (*sums, error) {
	type key struct {
		figures Figures
		prices  *price.List
	}
	return cached(b.cache, cacheKey{b.id, "sums", key{figures, s.prices}}, func() (*sums, int, error) {
		whole := &sums{groups: 1}
		err := s.addSlice(ctx, whole, b, &slice{picks: picks{count: b.rows}}, figures, room)
		return whole, 32<<10 + 128*len(whole.scores[0]), err
	})
}

// pickRows takes rows that are in order, each once.
func pickRows(rows []uint32, group uint32) picks {
	if last := len(rows) - 1; last >= 0 && int(rows[last]-rows[0]) == last {
		return picks{from: int(rows[0]), count: len(rows), group: group}
	}
	return picks{at: rows, count: len(rows), group: group}
}

func inOneGroup(_ context.Context, _ *block, rows []uint32, _ *scratch, visit func(slice) error) error {
	return visit(slice{picks: pickRows(rows, 0)})
}

// Totals adds up all of the turns.
func (s *Selection) Totals(ctx context.Context, figures Figures) (Totals, error) {
	sums, err := s.sum(ctx, inOneGroup, 1, figures)
	return sums.totals([]uint32{0})[0], err
}
