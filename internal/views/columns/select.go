package columns

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Where chooses turns. A turn must start in the window and pass every test.
type Where struct {
	Window catalog.Window
	Tests  []Test
	// Among, unless it is nil, holds every turn that can match. It is sorted.
	Among []catalog.Ref
	// Unsure says that there is more to ask of each turn than the tests.
	Unsure bool
}

// Verdict is the result of a test.
type Verdict uint8

// The verdicts. Only a turn's spans can settle Maybe.
const (
	No Verdict = iota
	Maybe
	Yes
)

// Test asks one thing of a turn: of its texts in a column, of its scores, or of a measure. Its best verdict counts.
// The functions must be safe for concurrent use.
type Test struct {
	Column string
	Text   func(string) Verdict
	// Texts, unless it is nil, holds every text that can pass.
	Texts []string

	Score func(turn.Score) bool

	Measure Measure
	Number  func(float64) bool

	// Not asks for exactly the other turns.
	Not bool
}

// chosen is the rows of a block that match, in order.
type chosen struct {
	*block
	rows []uint32
	// unsure are those of rows that may not match after all.
	unsure []uint32
}

func (c *chosen) whole() bool { return len(c.rows) == c.block.rows }

func (s *Snapshot) choose(ctx context.Context, b *block, where *Where) (c chosen, err error) {
	c.block = b
	from, err := b.rowFrom(ctx, where.Window.From)
	to := b.rows
	if err == nil && where.Window.To != catalog.Always.To {
		to, err = b.rowFrom(ctx, where.Window.To)
	}
	if err != nil || from >= to {
		return c, err
	}
	live, err := b.live(ctx)
	from, _ = slices.BinarySearch(live, uint32(from))
	to, _ = slices.BinarySearch(live, uint32(to))
	if c.rows = live[from:to:to]; err == nil && where.Among != nil {
		var among []uint32
		among, _, err = b.find(ctx, where.Among)
		c.rows = slices.DeleteFunc(among, func(row uint32) bool { return !has(c.rows, row) })
	}
	var doubts []verdicts
	for i := 0; i < len(where.Tests) && len(c.rows) > 0 && err == nil; i++ {
		var v verdicts
		if v, err = s.judge(ctx, &c, &where.Tests[i]); err == nil {
			if c.rows = v.keep(c.rows, Maybe, Yes); slices.Contains(v.byCode, Maybe) {
				doubts = append(doubts, v)
			}
		}
	}
	for _, v := range doubts {
		c.unsure = append(slices.Clip(c.unsure), v.keep(c.rows, Maybe, Maybe)...)
	}
	slices.Sort(c.unsure)
	if c.unsure = slices.Compact(c.unsure); where.Unsure {
		c.unsure = c.rows
	}
	return c, err
}

func has(sorted []uint32, row uint32) bool {
	_, found := slices.BinarySearch(sorted, row)
	return found
}

// verdicts gives each row a code, and each code a verdict.
type verdicts struct {
	codes  *vector
	byCode []Verdict
}

// keep returns the rows whose verdict lies between two.
func (v verdicts) keep(rows []uint32, least, most Verdict) []uint32 {
	wanted, count := make([]uint8, len(v.byCode)), 0
	for code, verdict := range v.byCode {
		wanted[code] = uint8(one(verdict >= least && verdict <= most))
		count += int(wanted[code])
	}
	switch codes := v.codes; {
	case count == len(wanted):
		return rows
	case count == 0:
		return nil
	case codes.u8 != nil:
		if count == 1 && len(rows) > 0 {
			if kept, isRare := keepRare(rows, codes.u8, uint8(bytes.IndexByte(wanted, 1))); isRare {
				return kept
			}
		}
		return keep(rows, codes.u8, wanted)
	case codes.u16 != nil:
		return keep(rows, codes.u16, wanted)
	case codes.u32 != nil:
		return keep(rows, codes.u32, wanted)
	}
	return rows[:len(rows)*int(wanted[0])]
}

// keepRare is keep for one code, if few rows or all of them have it. It reads many bytes at a time.
func keepRare(rows []uint32, codes []uint8, code uint8) (kept []uint32, ok bool) {
	first, end := int(rows[0]), int(rows[len(rows)-1])+1
	count, gaps := bytes.Count(codes[first:end], []byte{code}), end-first-len(rows)
	if count == end-first || count > len(rows)/8 {
		return rows, count == end-first
	}
	kept = make([]uint32, 0, count)
	for row := first; count > 0; row, count = row+1, count-1 {
		row += bytes.IndexByte(codes[row:end], code)
		if gaps == 0 || has(rows[max(0, row-first-gaps):min(row-first+1, len(rows))], uint32(row)) {
			kept = append(kept, uint32(row))
		}
	}
	return kept, true
}

func keep[T unsigned](rows []uint32, codes []T, wanted []uint8) (kept []uint32) {
	var buffer [1024]uint32
	for part := range slices.Chunk(rows, len(buffer)) {
		count := uint(0)
		for _, row := range part {
			buffer[count%uint(len(buffer))] = row
			count += uint(wanted[codes[row]])
		}
		kept = append(kept, buffer[:count]...)
	}
	return kept
}

func (s *Snapshot) judge(ctx context.Context, c *chosen, test *Test) (v verdicts, err error) {
	switch {
	case test.Text != nil:
		v, err = c.judgeTexts(ctx, test)
	case test.Score != nil:
		var scores *column
		if scores, err = c.column(ctx, scoreColumn); err == nil {
			v = c.perRow()
			for cell := range uint32(scores.cells) {
				v.codes.u8[scores.rowOf(cell)] |= uint8(Yes) * uint8(one(test.Score(scores.scoreOf(cell))))
			}
		}
	default:
		var measure func(uint32) float64
		if measure, err = s.measure(ctx, c.block, test.Measure); err == nil {
			v = c.perRow()
			for _, row := range c.rows {
				number := measure(row)
				v.codes.u8[row] = uint8(Yes) * uint8(one(!math.IsNaN(number) && test.Number(number)))
			}
		}
	}
	for code := range v.byCode[:len(v.byCode)*one(test.Not)] {
		v.byCode[code] = Yes - v.byCode[code]
	}
	return v, err
}

// perRow returns verdicts whose codes are the verdicts themselves, all No.
func (b *block) perRow() verdicts {
	return verdicts{&vector{u8: make([]uint8, b.rows)}, []Verdict{No, Maybe, Yes}}
}

func (b *block) judgeTexts(ctx context.Context, test *Test) (verdicts, error) {
	c, err := b.column(ctx, test.Column)
	if err != nil {
		return verdicts{}, err
	}
	more := &column{}
	if isAttribute(test.Column) {
		if more, err = b.column(ctx, dialect.LabelMore); err != nil {
			return verdicts{}, err
		}
	}
	byCode, err := b.judgeCodes(ctx, c, test)
	switch {
	case err != nil:
		return verdicts{}, err
	case more.cells > 0:
		if byCode == nil {
			byCode = make([]Verdict, c.texts())
		}
	case byCode == nil || c.cells == 0:
		return verdicts{&vector{}, []Verdict{No}}, nil
	case c.rows == nil:
		return verdicts{&c.codes, byCode}, nil
	}
	v := b.perRow()
	for cell := range uint32(more.cells) {
		v.codes.u8[more.rowOf(cell)] = uint8(Maybe)
	}
	for cell := range uint32(c.cells) {
		row := c.rowOf(cell)
		v.codes.u8[row] = max(v.codes.u8[row], uint8(byCode[c.codes.at(cell)]))
	}
	return v, nil
}

// judgeCodes returns a verdict on each of a column's texts, or nil if all are No.
func (b *block) judgeCodes(ctx context.Context, c *column, test *Test) (byCode []Verdict, err error) {
	judge := func(code uint32) {
		if verdict := test.Text(nameIn(test.Column, c.text(code))); verdict != No {
			if byCode == nil {
				byCode = make([]Verdict, c.texts())
			}
			byCode[code] = verdict
		}
	}
	const fewTexts = 8
	if test.Texts == nil || test.Column == Model || c.texts() <= max(fewTexts, len(test.Texts)) {
		for code := range uint32(c.texts()) {
			judge(code)
		}
		return byCode, nil
	}
	texts, err := b.lookup(ctx, test.Column)
	for i := 0; i < len(test.Texts) && err == nil; i++ {
		if code, found := texts.find(test.Texts[i]); found {
			judge(code)
		}
	}
	return byCode, err
}

func isAttribute(column string) bool { return column != "" && column[0] != 0 }

// Selection is the turns that match.
type Selection struct {
	*Snapshot
	parts []chosen
}

// Select finds the turns that match. settle decides on those that the columns are unsure of, one at a time.
func (s *Snapshot) Select(ctx context.Context, where Where, settle func(catalog.Ref) (bool, error)) (*Selection, error) {
	blocks := s.overlapping(where.Window)
	parts := make([]chosen, len(blocks))
	err := inParallel(ctx, len(blocks), func(_, i int) (err error) {
		parts[i], err = s.choose(ctx, blocks[i], &where)
		return err
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = parts[i].settle(ctx, settle)
	}
	return &Selection{s, slices.DeleteFunc(parts, func(c chosen) bool { return len(c.rows) == 0 })}, err
}

func (s *Snapshot) overlapping(w catalog.Window) []*block {
	return slices.DeleteFunc(slices.Clone(s.blocks), func(b *block) bool { return b.last < w.From || !w.Holds(max(b.first, w.From)) })
}

func (c *chosen) settle(ctx context.Context, matches func(catalog.Ref) (bool, error)) error {
	if len(c.unsure) == 0 {
		return nil
	}
	refs, err := c.refs(ctx)
	c.rows = slices.DeleteFunc(slices.Clone(c.rows), func(row uint32) bool {
		ok := true
		if err == nil && has(c.unsure, row) {
			ok, err = matches(refs.of(row))
		}
		return !ok
	})
	return err
}

// Turns is how many there are.
func (s *Selection) Turns() (turns int64) {
	for i := range s.parts {
		turns += int64(len(s.parts[i].rows))
	}
	return turns
}
