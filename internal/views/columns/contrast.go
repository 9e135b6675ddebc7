package columns

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/lenscol/lenscol/internal/model/turn"
)

// Trait is a name in a column.
type Trait struct {
	Column, Name string
}

// Contrast is one trait, or two together, that is commoner in a set of turns than in the others.
type Contrast struct {
	Traits []Trait
	// Alike are other traits that exactly the same turns have as one of these.
	Alike []Trait
	// Turns have the traits, and InSet of them are in the set.
	Turns, InSet int64
}

// The bounds of a search for contrasts.
const (
	mostColumns     = 256
	mostCandidates  = 48
	traitsPerColumn = 4
	mostContrasts   = 8
	// leastTurns of the set must have a trait.
	leastTurns = 3
	// chance is about how often a set that was drawn at random is given any contrast.
	chance = 0.01
)

// Relevance says what becomes of a trait.
type Relevance uint8

const (
	// Telling traits may be reported.
	Telling Relevance = iota
	// Defining traits chose the set, so neither they nor their likes say anything new.
	Defining
	// Ignored traits are passed over.
	Ignored
)

// bitset has a bit for each row of some blocks.
type bitset []uint64

func (b bitset) mark(p *picks, group uint32) {
	for i := range p.count * one(p.groups == nil && p.group == group) {
		row, _ := p.pick(i)
		b[row/64] |= 1 << (row % 64)
	}
	for i, of := range p.groups {
		if of == group {
			row, _ := p.pick(i)
			b[row/64] |= 1 << (row % 64)
		}
	}
}

func (b bitset) and(other bitset, invert uint64) bitset {
	both := make(bitset, len(b))
	for i := range both {
		both[i] = b[i] & (other[i] ^ invert)
	}
	return both
}

// count is a number of turns, and how many of them are in the set.
type count struct {
	turns, inSet int64
}

func countBoth(a, b, set bitset) (c count) {
	for i, word := range a {
		word &= b[i]
		c.turns, c.inSet = c.turns+int64(bits.OnesCount64(word)), c.inSet+int64(bits.OnesCount64(word&set[i]))
	}
	return c
}

// surprise is how unlikely it is that so many of some turns, drawn at random from a whole, are in the set: the
// chance is at most e to the minus that. It is half the statistic of a G-test, and 0 unless they are more than expected.
func (c count) surprise(whole count) float64 {
	if c.inSet < leastTurns || float64(c.inSet)*float64(whole.turns) <= float64(whole.inSet)*float64(c.turns) {
		return 0
	}
	likelihood := func(c count) (sum float64) {
		for _, part := range [...]int64{c.inSet, c.turns - c.inSet} {
			if part > 0 {
				sum += float64(part) * math.Log(float64(part)/float64(c.turns))
			}
		}
		return sum
	}
	return likelihood(c) + likelihood(count{whole.turns - c.turns, whole.inSet - c.inSet}) - likelihood(whole)
}

type candidate struct {
	Trait
	of     *dimension
	number uint32
	count
	rows  bitset
	alike []Trait
}

// Contrasts returns what sets some of the turns apart from the others, best first. Each is more than chance would give
// among so many traits, and is still so without the turns of those before it.
func (s *Selection) Contrasts(ctx context.Context, set *Selection, relevance func(Trait) Relevance) ([]Contrast, error) {
	whole := count{s.Turns(), set.Turns()}
	candidates, tried, err := s.candidates(ctx, set, whole, relevance)
	if err != nil {
		return nil, err
	}
	words, first := 0, map[*block]int{}
	for i := range s.parts {
		first[s.parts[i].block], words = words, words+(s.parts[i].block.rows+63)/64
	}
	// mark sets the bits of the turns in each of some groups, in one pass.
	mark := func(in *Selection, split splitter, groups []uint32, marked []bitset) error {
		return inParallel(ctx, len(in.parts), func(_, i int) error {
			part, room := &in.parts[i], newScratch()
			defer scratches.Put(room)
			offset, shared := first[part.block]
			if !shared {
				return nil
			}
			return split(ctx, part.block, part.rows, room, func(found slice) error {
				for j, group := range groups {
					marked[j][offset:].mark(&found.picks, group)
				}
				return nil
			})
		})
	}
	everyone, inSet := make(bitset, words), make(bitset, words)
	err = cmp.Or(mark(s, inOneGroup, []uint32{0}, []bitset{everyone}), mark(set, inOneGroup, []uint32{0}, []bitset{inSet}))
	for i := 0; i < len(candidates) && err == nil; i++ {
		var groups []uint32
		var marked []bitset
		for _, c := range candidates[i:] {
			if c.of == candidates[i].of && c.rows == nil {
				c.rows = make(bitset, words)
				groups, marked = append(groups, c.number), append(marked, c.rows)
			}
		}
		if groups != nil {
			err = mark(s, candidates[i].of.split, groups, marked)
		}
	}
	if err != nil {
		return nil, err
	}
	return chooseContrasts(distinct(candidates, relevance), everyone, inSet, float64(tried)), nil
}

// candidates returns the most surprising single traits, and how many were tried.
func (s *Selection) candidates(ctx context.Context, set *Selection, whole count, relevance func(Trait) Relevance) (best []*candidate, tried int, err error) {
	columns, err := s.columnsToTry(ctx)
	if err != nil {
		return nil, 0, err
	}
	bySurprise := func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.surprise(whole), a.surprise(whole)), cmp.Compare(one(isAttribute(a.Column)), one(isAttribute(b.Column))),
			cmp.Compare(a.Column, b.Column), cmp.Compare(a.Name, b.Name))
	}
	for _, column := range columns {
		d, err := s.dimension(ctx, column)
		if err != nil {
			return nil, 0, err
		}
		all, allErr := s.sum(ctx, d.split, d.texts(), noOutcomes)
		own, ownErr := set.sum(ctx, d.split, d.texts(), noOutcomes)
		if err := cmp.Or(allErr, ownErr); err != nil {
			return nil, 0, err
		}
		list := shortlist[*candidate]{most: traitsPerColumn, compare: bySurprise}
		for number := range uint32(d.texts()) {
			c, name := count{all.turns(number), own.turns(number)}, d.text(number)
			tried += one(c.turns >= leastTurns)
			if trait := (Trait{column, name}); name != "" && name != turn.Other && c.surprise(whole) > 0 && relevance(trait) != Ignored {
				list.offer(&candidate{Trait: trait, of: d, number: number, count: c})
			}
		}
		best = append(best, list.sorted()...)
	}
	slices.SortFunc(best, bySurprise)
	return best[:min(len(best), mostCandidates)], tried, nil
}

// columnsToTry returns the commonest labels, but for those that are new on nearly every turn.
func (s *Selection) columnsToTry(ctx context.Context) ([]string, error) {
	labels := map[string]listing{}
	for i := range s.parts {
		listed, err := s.parts[i].directory(ctx)
		if err != nil {
			return nil, err
		}
		for name, l := range listed {
			if IsLabel(name) {
				labels[name] = listing{rows: labels[name].rows + l.rows, texts: labels[name].texts + l.texts}
			}
		}
	}
	maps.DeleteFunc(labels, func(_ string, l listing) bool { return l.rows > sealedRows && l.texts > l.rows*95/100 })
	names := slices.SortedFunc(maps.Keys(labels), func(a, b string) int { return cmp.Or(labels[b].rows-labels[a].rows, cmp.Compare(a, b)) })
	return append(names[:min(len(names), mostColumns)], Agent, User, Model, Tool, Source, Finding, Outcome), nil
}

// distinct keeps the first of candidates that the same turns have, and none if one of them is Defining.
func distinct(candidates []*candidate, relevance func(Trait) Relevance) (kept []*candidate) {
	for _, c := range candidates {
		if i := slices.IndexFunc(kept, func(k *candidate) bool { return k.count == c.count && slices.Equal(k.rows, c.rows) }); i >= 0 {
			kept[i].alike = append(kept[i].alike, c.Trait)
		} else {
			kept = append(kept, c)
		}
	}
	defining := func(t Trait) bool { return relevance(t) == Defining }
	return slices.DeleteFunc(kept, func(c *candidate) bool { return defining(c.Trait) || slices.ContainsFunc(c.alike, defining) })
}

func chooseContrasts(candidates []*candidate, everyone, set bitset, tried float64) (contrasts []Contrast) {
	// A single trait is a pair of one with itself.
	type pair struct {
		a, b  *candidate
		count count
	}
	var pairs []pair
	for i, a := range candidates {
		pairs = append(pairs, pair{a, a, a.count})
		for _, b := range candidates[:i] {
			// Each must add to the other.
			both, needed := countBoth(a.rows, b.rows, set), math.Log(mostCandidates*mostCandidates/chance)
			if both.surprise(a.count) > needed && both.surprise(b.count) > needed {
				pairs = append(pairs, pair{b, a, both})
			}
		}
	}
	for left := everyone; len(contrasts) < mostContrasts; {
		var best pair
		whole, most := countBoth(left, left, set), 0.0
		pairs = slices.DeleteFunc(pairs, func(p pair) bool {
			surprise := countBoth(p.a.rows.and(p.b.rows, 0), left, set).surprise(whole)
			if surprise <= math.Log([...]float64{tried * tried / 2, tried}[one(p.a == p.b)]/chance) {
				return true
			}
			if surprise > most {
				best, most = p, surprise
			}
			return false
		})
		if best.a == nil {
			break
		}
		contrast := Contrast{Traits: []Trait{best.a.Trait}, Alike: best.a.alike, Turns: best.count.turns, InSet: best.count.inSet}
		if best.a != best.b {
			contrast.Traits, contrast.Alike = append(contrast.Traits, best.b.Trait), slices.Concat(best.a.alike, best.b.alike)
		}
		contrasts, left = append(contrasts, contrast), left.and(best.a.rows.and(best.b.rows, 0), math.MaxUint64)
	}
	return contrasts
}
