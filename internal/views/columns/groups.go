package columns

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Grouping asks for the totals of each text of a column, or of each pair of texts of two.
type Grouping struct {
	Columns []string
	Figures Figures
	// Sort is what the greatest groups are chosen and sorted by: one of the measures but FirstToken and scores, summed, or
	// TurnCount or FailedCount. Cost, tokens, calls and turns follow it.
	Sort Measure
	// Weigh, if it is set, stands in for Sort. It is given the figures Weighed, and returns NaN for a group that comes last.
	Weigh   func(*Totals) float64
	Weighed Figures
	// Rising puts the least first. Either way, groups of under LeastTurns follow the others.
	Rising     bool
	LeastTurns int64
	// Limit, unless it is 0, is how many to keep.
	Limit int
	// Wanted, if it is set, leaves out the groups whose first name fails it.
	Wanted func(name string) bool
	// Steps, if there are any, ask for a series in each group.
	Steps []Step
}

// What groups are sorted by, besides the measures of turns.
const (
	TurnCount   Measure = "turns"
	FailedCount Measure = "failed"
)

// Group is the totals of the turns that have some names. A turn with no text in a column has the name "".
type Group struct {
	Names []string
	Totals
	Series []Totals
}

// ErrTooManyGroups refuses two columns whose texts occur in very many pairs.
var ErrTooManyGroups = errors.New("too many groups")

// groupsAtOnce bounds the groups that histograms are kept for in one pass.
const groupsAtOnce = 1 << 14

// Groups returns the greatest groups in order, and how many more there are.
func (s *Selection) Groups(ctx context.Context, g Grouping) (groups []Group, more int, err error) {
	split, count, namesOf, err := s.splitBy(ctx, g.Columns)
	if err != nil {
		return nil, 0, err
	}
	figures := g.rankingFigures(count)
	ranked, err := s.sum(ctx, split, count, figures)
	if err != nil {
		return nil, 0, err
	}
	weigh, err := s.weigher(ctx, &g, split, ranked, figures)
	if err != nil {
		return nil, 0, err
	}
	kept, all := ranked.greatest(&g, weigh, namesOf)
	var totals, series []Totals
	if figures&(g.Figures|noOutcomes) == g.Figures {
		totals = ranked.totals(kept)
	} else if totals, err = s.totalsOf(ctx, split, count, kept, nil, g.Figures); err != nil {
		return nil, 0, err
	}
	if len(g.Steps) > 0 {
		series, err = s.totalsOf(ctx, split, count, kept, g.Steps, g.Figures)
	}
	groups = make([]Group, len(kept))
	for i := 0; i < len(kept) && err == nil; i++ {
		names := namesOf(kept[i])
		groups[i] = Group{names[:len(g.Columns)], totals[i], series[i*len(g.Steps):][:len(g.Steps)]}
	}
	return groups, all - len(kept), err
}

// rankingFigures returns what to add up for all of some groups. If they are many, or few will be kept, it is only what ranks them.
func (g *Grouping) rankingFigures(groups int) Figures {
	const leastLeftOut = 32 // for each that is kept
	figures := figureOf(g.Sort) | g.Weighed&(Cost|Tokens|Scores)
	if groups <= groupsAtOnce {
		if figures |= g.Weighed; g.Limit == 0 || groups <= leastLeftOut*g.Limit {
			return figures | g.Figures
		}
	}
	if g.Figures&Cost != 0 {
		figures |= dollars
	}
	if g.Figures&Tokens != 0 {
		figures |= inputAndOutput
	}
	if g.Weigh == nil && g.Sort != FailedCount {
		figures |= noOutcomes
	}
	return figures
}

func figureOf(m Measure) Figures {
	return map[Measure]Figures{Duration: timeSpent, TokenCount: Tokens, CostUSD: Cost, CallCount: Cost, SpanCount: Spans}[m]
}

// greatest returns the groups to keep, and how many there were to choose from.
func (s *sums) greatest(g *Grouping, weigh func(uint32) float64, namesOf func(uint32) [2]string) (kept []uint32, all int) {
	type weighed struct {
		weight float64
		group  uint32
		isFew  bool
	}
	ties := func(group uint32) []int64 {
		return []int64{s.count(nanoUSD, group), s.count(inputTokens, group) + s.count(outputTokens, group), s.count(toolCalls, group), s.turns(group)}
	}
	list := shortlist[weighed]{most: cmp.Or(g.Limit, math.MaxInt), compare: func(a, b weighed) int {
		if order := cmp.Or(one(a.isFew)-one(b.isFew), cmp.Compare(b.weight, a.weight)); order != 0 { // NaN is the least
			return order
		}
		if order := slices.Compare(ties(b.group), ties(a.group)); order != 0 {
			return order
		}
		x, y := namesOf(a.group), namesOf(b.group)
		return slices.Compare(x[:], y[:])
	}}
	sign := float64(1 - 2*one(g.Rising))
	for group := range uint32(s.groups) {
		if turns := s.turns(group); turns > 0 && (g.Wanted == nil || g.Wanted(namesOf(group)[0])) {
			list.offer(weighed{sign * weigh(group), group, turns < g.LeastTurns})
			all++
		}
	}
	for _, item := range list.sorted() {
		kept = append(kept, item.group)
	}
	return kept, all
}

// weigher returns what gives each group's weight. ranked has some figures of all of them.
func (s *Selection) weigher(ctx context.Context, g *Grouping, split splitter, ranked *sums, figures Figures) (_ func(uint32) float64, err error) {
	if g.Weigh == nil {
		return ranked.weigher(g.Sort), nil
	}
	weights := make([]float64, ranked.groups)
	used := slices.DeleteFunc(ascending(ranked.groups), func(group uint32) bool { return ranked.turns(group) == 0 })
	for part := range slices.Chunk(used, groupsAtOnce) {
		var totals []Totals
		if g.Weighed&^(figures|NoFigures) == 0 {
			totals = ranked.totals(part)
		} else if totals, err = s.totalsOf(ctx, split, ranked.groups, part, nil, g.Weighed); err != nil {
			return nil, err
		}
		for i, group := range part {
			weights[group] = g.Weigh(&totals[i])
		}
	}
	return func(group uint32) float64 { return weights[group] }, nil
}

func (s *sums) weigher(m Measure) func(group uint32) float64 {
	switch m {
	case TurnCount:
		return func(group uint32) float64 { return float64(s.turns(group)) }
	case FailedCount:
		return func(group uint32) float64 {
			return float64(s.histograms[byOutcome].count(int(turn.OutcomeFailed), group))
		}
	case TokenCount:
		return func(group uint32) float64 { return float64(s.count(inputTokens, group) + s.count(outputTokens, group)) }
	case Duration, SpanCount, CallCount:
		c := map[Measure]counter{Duration: turnMicroseconds, SpanCount: spans, CallCount: modelCalls}[m]
		return func(group uint32) float64 { return float64(s.count(c, group)) }
	default:
		return func(group uint32) float64 {
			if m == CostUSD && s.count(billed, group) == s.count(withoutCost, group) {
				return math.NaN()
			}
			return float64(s.count(nanoUSD, group))
		}
	}
}

// totalsOf adds up some of a splitter's groups, and with steps each of those in each step.
func (s *Selection) totalsOf(ctx context.Context, split splitter, count int, kept []uint32, steps []Step, figures Figures) (totals []Totals, err error) {
	each := max(1, len(steps))
	for part := range slices.Chunk(kept, max(1, groupsAtOnce/each)) {
		narrowed := regroup(split, renumbering(count, part))
		if len(steps) > 0 {
			narrowed = inSteps(steps, narrowed)
		}
		sums, err := s.sum(ctx, narrowed, len(part)*each, figures)
		if err != nil {
			return nil, err
		}
		totals = append(totals, sums.totals(ascending(len(part)*each))...)
	}
	return totals, nil
}

// renumbering gives the kept of some groups their places in that list, and the others nowhere.
func renumbering(groups int, kept []uint32) []uint32 {
	table := slices.Repeat([]uint32{nowhere}, groups)
	for i, group := range kept {
		table[group] = uint32(i)
	}
	return table
}

func regroup(split splitter, table []uint32) splitter {
	return func(ctx context.Context, b *block, rows []uint32, room *scratch, visit func(slice) error) error {
		return split(ctx, b, rows, room, func(in slice) error { return visit(in.regrouped(table, room)) })
	}
}

func (in *slice) cell(i int) uint32 {
	if in.cells == nil {
		return uint32(i)
	}
	return in.cells[i]
}

// regrouped moves each pick to the group that a table gives, or drops it.
func (in *slice) regrouped(table []uint32, room *scratch) slice {
	at, groups, cells, count := room.take(in.count), room.take(in.count), room.take(in.count), 0
	for i := range in.count * one(in.groups == nil && table[in.group] != nowhere) {
		cells[i], groups[i], count = uint32(i), table[in.group], i+1
	}
	for i, group := range in.groups { // with no branch, since which are kept cannot be foreseen
		cells[count], groups[count] = uint32(i), table[group]
		count += one(table[group] != nowhere)
	}
	for j, i := range cells[:count] {
		at[j], _ = in.pick(int(i))
		cells[j] = in.cell(int(i))
	}
	return slice{picks{at: at[:count], count: count, groups: groups[:count]}, in.part, cells[:count]}
}

func (s *Selection) splitBy(ctx context.Context, columns []string) (split splitter, groups int, namesOf func(uint32) [2]string, err error) {
	var splits [2]splitter
	var texts [2]textList
	for i, column := range columns {
		d, err := s.dimension(ctx, column)
		if err != nil {
			return nil, 0, nil, err
		}
		if splits[i], texts[i] = d.split, d.textList; len(columns) == 1 {
			return d.split, d.texts(), func(group uint32) [2]string { return [2]string{d.text(group)} }, nil
		}
	}
	for i := 0; i < 2 && texts[0].texts()*texts[1].texts() > groupsAtOnce; i++ {
		if splits[i], texts[i], err = s.withoutEmpty(ctx, splits[i], texts[i]); err != nil {
			return nil, 0, nil, err
		}
	}
	width := uint32(texts[1].texts())
	if groups = texts[0].texts() * texts[1].texts(); groups <= limits.GroupPairs {
		return crossed(splits, func(a, b uint32) uint32 { return a*width + b }), groups, func(group uint32) [2]string {
			return [2]string{texts[0].text(group / width), texts[1].text(group % width)}
		}, nil
	}
	pairs, numbers, err := s.occurring(ctx, splits)
	return crossed(splits, func(a, b uint32) uint32 { return numbers[[2]uint32{a, b}] }), len(pairs), func(group uint32) [2]string {
		return [2]string{texts[0].text(pairs[group][0]), texts[1].text(pairs[group][1])}
	}, err
}

// occurring numbers the pairs that some turn has. A user has one customer, so they are far fewer than those that could be.
func (s *Selection) occurring(ctx context.Context, splits [2]splitter) (pairs [][2]uint32, numbers map[[2]uint32]uint32, err error) {
	var mu sync.Mutex
	numbers = map[[2]uint32]uint32{}
	_, err = s.sum(ctx, crossed(splits, func(a, b uint32) uint32 {
		mu.Lock()
		defer mu.Unlock()
		pair := [2]uint32{a, b}
		if _, known := numbers[pair]; !known && len(pairs) <= limits.GroupPairs {
			numbers[pair], pairs = uint32(len(pairs)), append(pairs, pair)
		}
		return 0
	}), 1, noOutcomes)
	if len(pairs) > limits.GroupPairs {
		err = ErrTooManyGroups
	}
	return pairs, numbers, err
}

func (s *Selection) withoutEmpty(ctx context.Context, split splitter, texts textList) (splitter, textList, error) {
	counted, err := s.sum(ctx, split, texts.texts(), noOutcomes)
	kept := slices.DeleteFunc(ascending(texts.texts()), func(group uint32) bool { return counted.turns(group) == 0 })
	var keptTexts textList
	for _, group := range kept {
		keptTexts.addText(texts.text(group))
	}
	return regroup(split, renumbering(texts.texts(), kept)), keptTexts, err
}

// crossed puts a turn in each pair of one of its groups and one of its others. Of two parts, the first gives the figures.
func crossed(splits [2]splitter, numberOf func(first, second uint32) uint32) splitter {
	return func(ctx context.Context, b *block, rows []uint32, room *scratch, visit func(slice) error) error {
		return splits[0](ctx, b, rows, room, func(x slice) error {
			return splits[1](ctx, b, rows, room, func(y slice) error {
				size := max(x.count, y.count)
				out := slice{picks{at: room.take(size)[:0], groups: room.take(size)[:0]}, cmp.Or(x.part, y.part), room.take(size)[:0]}
				for i, from := 0, 0; i < x.count; i++ {
					row, group := x.pick(i)
					pairs := len(out.groups)
					for j := from; j < y.count; j++ {
						other, with := y.pick(j)
						if other > row {
							break
						} else if other < row {
							from = j + 1
						} else if pair := numberOf(group, with); x.part == "" || y.part == "" || !slices.Contains(out.groups[pairs:], pair) {
							out.at, out.groups = append(out.at, row), append(out.groups, pair)
							out.cells = append(out.cells, [...]uint32{x.cell(i), y.cell(j)}[one(x.part == "")])
						}
					}
				}
				out.count = len(out.at)
				return visit(out)
			})
		})
	}
}

// Step is the times in [Start, End), in Unix nanoseconds.
type Step struct {
	Start, End int64
}

// eachRun cuts some rows where their step changes.
func (b *block) eachRun(ctx context.Context, rows []uint32, stepOf func(at int64) Step, visit func(Step, []uint32) error) error {
	if step := stepOf(b.first); b.last < step.End {
		return visit(step, rows)
	}
	starts, err := b.starts(ctx)
	for len(rows) > 0 && err == nil {
		step := stepOf(starts.of(rows[0]))
		count := max(1, sort.Search(len(rows), func(i int) bool { return starts.of(rows[i]) >= step.End }))
		err, rows = visit(step, rows[:count]), rows[count:]
	}
	return err
}

// Steps returns those in which turns start, in order. Past a number of them it gives ErrTooManyGroups.
func (s *Selection) Steps(ctx context.Context, stepOf func(at int64) Step, most int) (steps []Step, err error) {
	seen := map[Step]bool{}
	for i := 0; i < len(s.parts) && err == nil; i++ {
		err = s.parts[i].eachRun(ctx, s.parts[i].rows, stepOf, func(step Step, _ []uint32) error {
			if !seen[step] {
				steps, seen[step] = append(steps, step), true
			}
			if len(steps) > most {
				return ErrTooManyGroups
			}
			return nil
		})
	}
	slices.SortFunc(steps, func(a, b Step) int { return cmp.Compare(a.Start, b.Start) })
	return steps, err
}

// inSteps splits each group by sorted steps, which must hold every turn.
func inSteps(steps []Step, split splitter) splitter {
	find := func(at int64) int {
		return sort.Search(len(steps), func(i int) bool { return steps[i].Start > at }) - 1
	}
	stepOf := func(at int64) Step {
		if i := find(at); i >= 0 {
			return steps[i]
		}
		return Step{at, at} // that of a row that was not chosen
	}
	return func(ctx context.Context, b *block, rows []uint32, room *scratch, visit func(slice) error) error {
		return b.eachRun(ctx, rows, stepOf, func(step Step, rows []uint32) error {
			number, used := uint32(find(step.Start)), len(room.numbers)
			defer func() { room.numbers = room.numbers[:min(used, len(room.numbers))] }()
			return split(ctx, b, rows, room, func(in slice) error {
				if in.group = in.group*uint32(len(steps)) + number; in.groups != nil {
					groups := room.take(in.count)
					for i, group := range in.groups {
						groups[i] = group*uint32(len(steps)) + number
					}
					in.groups = groups
				}
				return visit(in)
			})
		})
	}
}

// Series adds up the turns of each of some sorted steps, which must hold them all, and then all of the turns.
func (s *Selection) Series(ctx context.Context, steps []Step, figures Figures) ([]Totals, Totals, error) {
	sums, err := s.sum(ctx, inSteps(steps, inOneGroup), len(steps), figures)
	return sums.totals(ascending(len(steps))), sums.together().totals([]uint32{0})[0], err
}
