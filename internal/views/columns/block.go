package columns

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// The sizes of blocks. One of either sealed size is no longer taken into the next.
const (
	sealedRows  = 4096
	sealedCells = 256 << 10
	mostRows    = 4 * sealedRows
	// tailRows is how many rows are written again with every new one, rather than left in a block of their own.
	tailRows = 64
)

// block is some turns' rows, in the order of their refs.
type block struct {
	*Columns
	id                uint64
	rows, cells, dead int
	// tainted says that its dead rows must leave the disk.
	tainted bool
	// first and last are the earliest start and the latest.
	first, last int64
	// listed holds the directory for as long as the snapshot lives.
	listed atomic.Pointer[directory]
}

func (b *block) sealed() bool { return b.rows >= sealedRows || b.cells >= sealedCells }

// The parts of a block's keys.
const (
	keyDirectory = iota
	keyDead
	keyColumn
)

func (b *block) key(part byte, name string) []byte {
	return b.space.Key(store.TableColumns, binary.BigEndian.AppendUint64(nil, b.id), []byte{part}, []byte(name))
}

func (b *block) get(ctx context.Context, part byte, name string) ([]byte, error) {
	value, err := store.GetOne(ctx, b.engine, b.key(part, name))
	if err == nil && value == nil {
		err = errGone
	}
	return value, err
}

// directory lists a block's columns by name.
type directory map[string]listing

type listing struct {
	rows, texts int
	// home is the name that its data is stored under, unless that is here. Two columns may have one home.
	home string
	data []byte
}

func (b *block) directory(ctx context.Context) (directory, error) {
	if d := b.listed.Load(); d != nil {
		return *d, nil
	}
	d, err := cached(b.cache, cacheKey{b.id, "directory", nil}, func() (directory, int, error) { return b.readDirectory(ctx) })
	if err == nil {
		b.listed.Store(&d)
	}
	return d, err
}

func (b *block) readDirectory(ctx context.Context) (d directory, size int, err error) {
	value, err := b.get(ctx, keyDirectory, "")
	if err != nil {
		return nil, 0, err
	}
	d = directory{}
	for r := packed.NewReader(value); r.More(); {
		name := string(r.Bytes(r.Count()))
		if d[name] = (listing{r.Count(), r.Count(), string(r.Bytes(r.Count())), r.Bytes(r.Count())}); r.Failed() {
			return nil, 0, errDamaged
		}
	}
	for _, name := range []string{startColumn, idColumn, turnColumn} {
		if d[name].rows != b.rows {
			return nil, 0, errDamaged
		}
	}
	return d, len(value) + 100*len(d), nil
}

// column is the cells of one name in a block.
type column struct {
	cells int
	// rows gives each cell's row. It is nil if each row has one cell.
	rows []uint32
	// codes gives each cell's text, by its number.
	codes   vector
	numbers []vector

	blob string
	ends []uint32
}

func (c *column) texts() int { return len(c.ends) }

func (c *column) text(code int) string {
	if code == 0 {
		return c.blob[:c.ends[0]]
	}
	return c.blob[c.ends[code-1]:c.ends[code]]
}

func (c *column) textOf(cell uint32) string { return c.text(int(c.codes.at(cell))) }

func (c *column) codeOf(text string) (int, bool) {
	return sort.Find(c.texts(), func(code int) int {
		switch found := c.text(code); {
		case text < found:
			return -1
		case text > found:
			return 1
		}
		return 0
	})
}

func (c *column) rowOf(cell uint32) uint32 {
	if c.rows == nil {
		return cell
	}
	return c.rows[cell]
}

// cellsOf returns the range of a row's cells.
func (c *column) cellsOf(row uint32) (from, to uint32) {
	if c.rows == nil {
		return min(row, uint32(c.cells)), min(row+1, uint32(c.cells))
	}
	first, _ := slices.BinarySearch(c.rows, row)
	count, _ := slices.BinarySearch(c.rows[first:], row+1)
	return uint32(first), uint32(first + count)
}

// number returns one of the numbers of all cells. Those that a column lacks are zero.
func (c *column) number(which int) *vector {
	if which >= len(c.numbers) {
		return &vector{}
	}
	return &c.numbers[which]
}

func (c *column) size() int {
	size := 4*len(c.rows) + c.codes.size() + len(c.blob) + 4*len(c.ends)
	for i := range c.numbers {
		size += c.numbers[i].size() + 96
	}
	return size
}

// column returns a column, which has no cells if the block lacks it.
func (b *block) column(ctx context.Context, name string) (*column, error) {
	if which, derived := ofTurnNumbers[name]; derived {
		return b.derivedColumn(ctx, name, which)
	}
	return cached(b.cache, cacheKey{b.id, "column", name}, func() (*column, int, error) {
		c, err := b.readColumn(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		return c, c.size(), nil
	})
}

// peek is column for a reader that keeps something else in the cache.
func (b *block) peek(ctx context.Context, name string) (*column, error) {
	if _, derived := ofTurnNumbers[name]; derived {
		return b.column(ctx, name)
	}
	if c, found := b.cache.Get(cacheKey{b.id, "column", name}); found {
		return c.(*column), nil
	}
	return b.readColumn(ctx, name)
}

func (b *block) readColumn(ctx context.Context, name string) (*column, error) {
	d, err := b.directory(ctx)
	if err == nil && name == Session {
		return b.sessions(ctx)
	}
	l, found := d[name]
	if err != nil || !found {
		return &column{}, err
	}
	if l.home != "" {
		if l.data, err = b.get(ctx, keyColumn, l.home); err != nil {
			return nil, err
		}
	}
	return b.decodeColumn(l)
}

func (b *block) decodeColumn(l listing) (*column, error) {
	const mostNumbers = 64
	r := packed.NewReader(l.data)
	c, numbers := &column{cells: r.Count()}, r.Count()
	if c.cells > b.cells || l.texts > c.cells || l.texts == 0 || numbers > mostNumbers {
		return nil, errDamaged
	}
	size := uint64(0)
	for _, length := range readVector(&r, l.texts) {
		size += min(length, math.MaxUint32)
		c.ends = append(c.ends, uint32(size))
	}
	if size > math.MaxInt32 {
		return nil, errDamaged
	}
	c.blob = string(readChunk(&r, int(size)))
	if c.cells != b.rows || l.rows != b.rows {
		rows := readVector(&r, c.cells)
		if c.rows = convert[uint32](rows); !slices.IsSorted(rows) || rows[c.cells-1] >= uint64(b.rows) {
			return nil, errDamaged
		}
	}
	codes := readVector(&r, c.cells)
	c.codes = vectorOf(codes)
	for range numbers {
		c.numbers = append(c.numbers, vectorOf(readVector(&r, c.cells)))
	}
	if r.Failed() || r.More() || slices.Max(codes) >= uint64(l.texts) {
		return nil, errDamaged
	}
	return c, nil
}

func (b *block) sessions(ctx context.Context) (*column, error) {
	named, err := b.readColumn(ctx, namedSession)
	if err != nil || named.cells == b.rows {
		return named, err
	}
	refs, err := b.refs(ctx)
	if err != nil {
		return nil, err
	}
	all := &draftColumn{index: map[string]uint32{}}
	for row := range uint32(b.rows) {
		if cell, end := named.cellsOf(row); cell < end {
			all.add(row, named.textOf(cell))
		} else {
			all.add(row, refs.of(row).ID.String())
		}
	}
	return b.decodeColumn(all.encode(b.rows))
}

var ofTurnNumbers = map[string]int{Outcome: turnOutcome, Finding: turnFindings, Kind: turnPlain}

// derivedColumn presents one of a turn's small numbers as a column whose texts are the digits.
func (b *block) derivedColumn(ctx context.Context, name string, which int) (*column, error) {
	return cached(b.cache, cacheKey{b.id, "column", name}, func() (*column, int, error) {
		turns, err := b.peek(ctx, turnColumn)
		if err != nil {
			return nil, 0, err
		}
		c := &column{blob: "01234567", ends: []uint32{1, 2, 3, 4, 5, 6, 7, 8}}
		var codes []uint8
		for row := range uint32(b.rows) {
			value := turns.number(which).at(row)
			if name != Finding {
				codes = append(codes, uint8(value%8))
				continue
			}
			for bit := range uint8(8) {
				if value&(1<<bit) != 0 {
					codes, c.rows = append(codes, bit), append(c.rows, row)
				}
			}
		}
		c.cells, c.codes = len(codes), vectorOf(codes)
		return c, c.size(), nil
	})
}

// Starts are stored with the top bit flipped, so that they rise.
const startBias = 1 << 63

type starts struct{ *vector }

func (s starts) of(row uint32) int64 { return int64(s.at(row) ^ startBias) }

func (b *block) starts(ctx context.Context) (starts, error) {
	c, err := b.column(ctx, startColumn)
	if err != nil {
		return starts{}, err
	}
	return starts{c.number(0)}, nil
}

// rowFrom returns the first row that starts at a time or later.
func (b *block) rowFrom(ctx context.Context, at int64) (int, error) {
	if at <= b.first || at > b.last {
		return b.rows * one(at > b.last), nil
	}
	starts, err := b.starts(ctx)
	if err != nil {
		return 0, err
	}
	return sort.Search(b.rows, func(row int) bool { return starts.of(uint32(row)) >= at }), nil
}

type refs struct {
	starts starts
	ids    *column
}

func (b *block) refs(ctx context.Context) (r refs, err error) {
	if r.starts, err = b.starts(ctx); err == nil {
		r.ids, err = b.column(ctx, idColumn)
	}
	return r, err
}

func (r refs) of(row uint32) catalog.Ref {
	ref := catalog.Ref{Start: r.starts.of(row)}
	binary.BigEndian.PutUint64(ref.ID[:8], r.ids.number(0).at(row))
	binary.BigEndian.PutUint64(ref.ID[8:], r.ids.number(1).at(row))
	return ref
}

// find returns the rows, dead ones too, of those of some sorted refs that the block has, and which of the refs they are.
func (b *block) find(ctx context.Context, wanted []catalog.Ref) (rows []uint32, which []int, err error) {
	from := sort.Search(len(wanted), func(i int) bool { return wanted[i].Start >= b.first })
	if from == len(wanted) || wanted[from].Start > b.last {
		return nil, nil, nil
	}
	refs, err := b.refs(ctx)
	for i := from; err == nil && i < len(wanted) && wanted[i].Start <= b.last; i++ {
		if row, found := sort.Find(b.rows, func(row int) int { return wanted[i].Compare(refs.of(uint32(row))) }); found {
			rows, which = append(rows, uint32(row)), append(which, i)
		}
	}
	return rows, which, err
}

// deadRow keeps part of its turn's id, by which an erasure finds it.
type deadRow struct {
	row  uint32
	turn uint64
}

// deadRows returns them in the order that they died. The list only grows, so its start is what the manifest counted.
func (b *block) deadRows(ctx context.Context) ([]deadRow, error) {
	if b.dead == 0 {
		return nil, nil
	}
	return cached(b.cache, cacheKey{b.id, "dead", b.dead}, func() ([]deadRow, int, error) {
		value, err := b.get(ctx, keyDead, "")
		if err != nil {
			return nil, 0, err
		}
		r, dead := packed.NewReader(value), make([]deadRow, b.dead)
		for i := range dead {
			if dead[i] = (deadRow{uint32(r.Count()), r.Uint64()}); r.Failed() || int(dead[i].row) >= b.rows {
				return nil, 0, errDamaged
			}
		}
		return dead, 16 * len(dead), nil
	})
}

// liveRows returns the rows in [from, to) that are not dead.
func liveRows(from, to int, dead []deadRow) []uint32 {
	if len(dead) == 0 {
		return everyRow[from:to:to]
	}
	isDead := make([]bool, to)
	for _, d := range dead {
		if int(d.row) < to {
			isDead[d.row] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(everyRow[from:to]), func(row uint32) bool { return isDead[row] })
}

// everyRow is shared by all lists of consecutive rows, which so must not be changed.
var everyRow = func() []uint32 {
	rows := make([]uint32, mostRows)
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}()
