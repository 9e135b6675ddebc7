package columns

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// names numbers the texts of one column across its blocks, so that grouping compares no text. It only grows, until
// the cache drops it. Number 0 is for a turn that has no text.
type names struct {
	serial uint64

	mu sync.Mutex
	textSet
	// spellings has, for a folded name, the numbers of its other spellings.
	spellings map[string][]uint32
}

func newNames() *names {
	n := &names{serial: newID(), spellings: map[string][]uint32{}}
	n.numberOf("")
	return n
}

func (n *names) size() int { return n.textBytes() + 4*len(n.slots) + 128*len(n.spellings) }

// anyCase are the columns whose texts are one name in any letter case.
var anyCase = map[string]bool{User: true, Model: true, Tool: true}

// IsPart reports a column whose cells have figures of their own, and that puts no turn in the group "".
func IsPart(column string) bool { return column == Model || column == Tool || column == Source }

func (n *names) number(column, text string) uint32 {
	if text = nameIn(column, text); text == dialect.ValueLong || text == dialect.ValueMany {
		text = turn.Other
	}
	known := n.texts()
	number := n.numberOf(text)
	if n.texts() > known && anyCase[column] {
		if folded := catalog.Fold(text); folded != text {
			n.spellings[folded] = append(n.spellings[folded], number)
		}
	}
	return number
}

// numbered is a block's column with the numbers of names in place of its texts. Unless it is one of the parts, a row
// with no cell gets one with number 0.
type numbered struct {
	// count is how many numbers there are. If it is 0 and several is not set, every row has the number only.
	count   int
	numbers vector
	only    uint32
	// several says that a row may have other than one cell, so that there are rows and offsets.
	several       bool
	rows, offsets vector
}

// numberedKey does not keep the names alive, as a pointer would.
type numberedKey struct {
	column string
	names  uint64
}

func (d *dimension) numbered(ctx context.Context, b *block) (*numbered, error) {
	return cached(b.cache, cacheKey{b.id, "numbered", numberedKey{d.column, d.names.serial}}, func() (*numbered, int, error) {
		c, err := b.peek(ctx, d.column, noNumbers)
		if err != nil {
			return nil, 0, err
		}
		byCode := make([]uint32, c.texts())
		d.names.mu.Lock()
		for code := range byCode {
			byCode[code] = d.names.number(d.column, c.text(uint32(code)))
		}
		d.names.mu.Unlock()
		n := c.numbered(b.rows, byCode, IsPart(d.column))
		return n, n.numbers.size() + n.rows.size() + n.offsets.size(), nil
	})
}

func (c *column) numbered(blockRows int, byCode []uint32, isPart bool) *numbered {
	room := newScratch()
	defer scratches.Put(room)
	numbers := room.take(c.cells + blockRows)[:0]
	switch {
	case isPart:
	case c.cells == 0:
		return &numbered{}
	case c.rows == nil && len(byCode) == 1:
		return &numbered{only: byCode[0]}
	case c.rows == nil:
		for _, code := range c.codes.widened(0, c.cells, room) {
			numbers = append(numbers, byCode[code])
		}
		return &numbered{count: blockRows, numbers: vectorOf(numbers)}
	}
	rows, offsets, codes := room.take(cap(numbers))[:0], room.take(blockRows + 1)[:1], c.codes.widened(0, c.cells, room)
	offsets[0] = 0
	for row, cell := uint32(0), uint32(0); int(row) < blockRows; row++ {
		first := len(numbers)
		for ; int(cell) < c.cells && c.rowOf(cell) == row; cell++ {
			if number := byCode[codes[cell]]; isPart || !slices.Contains(numbers[first:], number) {
				numbers, rows = append(numbers, number), append(rows, row)
			}
		}
		if len(numbers) == first && !isPart {
			numbers, rows = append(numbers, 0), append(rows, row)
		}
		offsets = append(offsets, uint32(len(numbers)))
	}
	n := &numbered{count: len(numbers), numbers: vectorOf(numbers), several: isPart || len(numbers) != blockRows}
	if n.several {
		n.rows, n.offsets = vectorOf(rows), vectorOf(offsets)
	}
	return n
}

// dimension splits turns by the texts of a column.
type dimension struct {
	column string
	names  *names
	// textList has the names by their numbers, as far as a selection's blocks use them.
	textList
	// merged, unless it is nil, gives the number that stands for each.
	merged []uint32
}

func (s *Selection) dimension(ctx context.Context, column string) (*dimension, error) {
	type namesKey struct {
		space  store.Space
		column string
	}
	key := cacheKey{0, "names", namesKey{s.space, column}}
	known, _ := cached(s.cache, key, func() (*names, int, error) {
		return newNames(), 0, nil
	})
	d := &dimension{column: column, names: known}
	err := inParallel(ctx, len(s.parts), func(_, i int) error {
		_, err := d.numbered(ctx, s.parts[i].block)
		return err
	})
	if err != nil {
		return nil, err
	}
	known.mu.Lock()
	d.textList = known.textList
	s.cache.Put(key, known, known.size())
	var alike [][]uint32
	for folded, others := range known.spellings {
		if number, found := known.find(folded); found {
			others = append(slices.Clip(others), number)
		}
		if len(others) > 1 {
			alike = append(alike, others)
		}
	}
	known.mu.Unlock()
	return d, s.mergeSpellings(ctx, d, alike)
}

// mergeSpellings has the commonest spelling of each name stand for the others.
func (s *Selection) mergeSpellings(ctx context.Context, d *dimension, alike [][]uint32) error {
	if len(alike) == 0 {
		return nil
	}
	counted, err := s.sum(ctx, d.split, d.texts(), noOutcomes)
	d.merged = ascending(d.texts())
	for _, numbers := range alike {
		commonest := slices.MaxFunc(numbers, func(a, b uint32) int {
			if more := counted.turns(a) - counted.turns(b); more != 0 {
				return int(more)
			}
			return strings.Compare(d.text(a), d.text(b))
		})
		for _, number := range numbers {
			d.merged[number] = commonest
		}
	}
	return err
}

func (d *dimension) split(ctx context.Context, b *block, rows []uint32, room *scratch, visit func(slice) error) error {
	n, err := d.numbered(ctx, b)
	if err != nil {
		return err
	}
	in := slice{picks: pickRows(rows, 0)}
	if IsPart(d.column) {
		in.part = d.column
	}
	switch {
	case !n.several && n.count == 0:
		in.group = n.only
	case !n.several && in.at == nil:
		in.groups = n.numbers.widened(in.from, in.count, room)
	case !n.several:
		in.groups = room.take(len(rows))
		for i, row := range rows {
			in.groups[i] = uint32(n.numbers.at(row))
		}
	case len(rows) == b.rows:
		in.picks = picks{at: n.rows.widened(0, n.count, room), count: n.count, groups: n.numbers.widened(0, n.count, room)}
	default:
		at, groups, cells := room.take(n.count)[:0], room.take(n.count)[:0], room.take(n.count)[:0]
		for _, row := range rows {
			for cell, end := uint32(n.offsets.at(row)), uint32(n.offsets.at(row+1)); cell < end; cell++ {
				at, groups, cells = append(at, row), append(groups, uint32(n.numbers.at(cell))), append(cells, cell)
			}
		}
		in.picks, in.cells = picks{at: at, count: len(at), groups: groups}, cells
	}
	if d.merged != nil {
		in = in.regrouped(d.merged, room)
	}
	return visit(in)
}
